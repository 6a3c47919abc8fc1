"""`verify` says yes only if wiping the card loses no kept picture."""

import csv
import json
import os
import shutil

import numpy as np
import pytest

from rpca_cli.results.catalogue import Results
from rpca_cli.results.store import contents
from rpca_cli.results.verify import verify
from tests.running import refusal, rows, rpca
from tests.workflows.traps import Trap, pixels, stem

FIRST, SECOND = f"{stem(0)}.png", f"{stem(7)}.png"


@pytest.fixture
def trap(tmp_path):
    trap = Trap(tmp_path)
    trap.card, trap.cam = tmp_path / "sd", tmp_path / "sd/DCIM/100MEDIA"
    trap.burst(0, "#..#")
    return trap


def collect(trap, *options, command="detect-outliers"):
    return rpca(*trap.line(command, "--collect", trap.keep, *options))


def at_risk(trap):
    done = rpca("verify", trap.out, trap.cam, "--json", code=None)
    risks = {one["path"].rpartition("/")[2]: one["reason"] for one in json.loads(done.out)["at_risk"]}
    assert done.code == (5 if risks else 0)
    return risks


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def test_indexes_settings_and_previews_are_passed_over_and_pictures_never(trap):
    picture = (trap.cam / FIRST).read_bytes()
    collect(trap)
    harmless = ".Spotlight-V100/store.db", "MISC/AUTPRINT.MRK", "SETTINGS.TXT", ".DS_Store"
    for name in harmless:
        put(trap.card / name, b"text")
    put(trap.cam / f"{stem(0)}.THM", picture[:-1])
    done = rpca("verify", trap.out, trap.card).out
    assert "2 copied, 2 empty, 5 passed over, 0 at risk" in done and "looked at 2 empty frames" in done
    hidden = "IMG.DAT", "camera.cfg", ".Trashes/501/old.png", "DCIM/101MEDIA/a.png", "alone.THM"
    for name in hidden:
        put(trap.card / name, picture + b"other")
    put(trap.card / "notes.txt", b"a marten's den")
    assert at_risk(trap).keys() == {"notes.txt", *(name.rpartition("/")[2] for name in hidden)}
    shutil.copy(trap.card / "IMG.DAT", trap.keep / "saved by hand")
    assert at_risk(trap).keys() == {"notes.txt"}


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
def test_a_copy_that_is_damaged_where_no_sample_looks_is_found_and_made_again(trap, monkeypatch, command):
    monkeypatch.setattr(contents, "_BLOCK", 16)
    monkeypatch.setattr(contents, "_MOST_BLOCKS", 2)
    collect(trap, command=command)
    damaged = bytearray((trap.keep / FIRST).read_bytes())
    damaged[100] ^= 1
    (trap.keep / FIRST).write_bytes(damaged)
    (trap.keep / f"{stem(21)}.png").unlink()
    assert ["differs" in reason for reason in at_risk(trap).values()] == [True, False]
    (warning,) = (line for line in collect(trap, command=command).err.splitlines() if "damaged" in line)
    assert str(trap.keep / FIRST) in warning and str(trap.keep / f"{stem(0)}-2.png") in warning
    assert not at_risk(trap) and "damaged" not in collect(trap, command=command).err


def test_what_could_not_be_read_or_was_left_out_is_at_risk_without_a_copy(trap):
    put(trap.cam / "cut.jpg", b"\xff\xd8\xff")
    rpca(*trap.line("detect-outliers", "--every", 2))
    risks = at_risk(trap)
    assert risks.keys() == {"cut.jpg", FIRST, f"{stem(7)}.png", f"{stem(21)}.png"}
    assert "unreadable" in risks["cut.jpg"]
    collect(trap)
    assert not at_risk(trap)


def test_a_stack_is_empty_only_if_all_of_its_frames_were_judged(trap):
    shutil.rmtree(trap.cam)
    put(stack := trap.cam / "stack.npy", b"")
    np.save(stack, [pixels(second, mark) for second, mark in enumerate(".#..")])
    rpca("detect-outliers", stack, "-m", trap.model, "-o", trap.out, "--every", 2)
    assert "in full" in at_risk(trap)["stack.npy"]


def test_the_next_cards_clip_is_not_the_last_ones_for_starting_and_ending_in_black(trap):
    black, trap.cam = np.zeros_like(pixels(0, ".")), trap.cam / "clip.npy"
    for mark in ".#":
        np.save(trap.cam, [black, pixels(7, mark), black])
        collect(trap, command="update")
    assert [row["verdict"] for row in rows(trap.out / "frames.csv")][1::3] == ["empty", "objects"]


def test_copies_on_the_card_do_not_count_however_they_are_reached(trap, tmp_path, monkeypatch):
    (trap.card / "animals").mkdir()
    trap.keep.symlink_to(trap.card / "animals")
    assert "would be lost" in collect(trap).err
    assert "on the card itself" in at_risk(trap)[FIRST]
    monkeypatch.setattr(os.path, "ismount", lambda path: path == trap.card)
    for command in "detect-outliers", "update":
        assert "on the card itself" in refusal(*trap.line(command, "--collect", trap.keep), code=2)
    trap.keep = tmp_path / "elsewhere"
    collect(trap, command="update")
    assert not at_risk(trap)


def test_no_card_and_a_card_that_is_swapped_meanwhile_are_no_yes(trap):
    collect(trap)

    def swap(stage, done, total):
        if done == total - 1:
            put(trap.cam / FIRST, b"another")

    assert [one.path[-19:] for one in verify(Results.open(trap.out), trap.card, swap).at_risk] == [FIRST]
    shutil.rmtree(trap.card / "DCIM")
    assert "holds no files" in refusal("verify", trap.out, trap.card, code=3)


def type_into(table, **cells):
    """Edit the first row of the second frame, which was judged empty."""
    typed = rows(table)
    next(row for row in typed if row["frame"].endswith(SECOND)).update(cells)
    with table.open("w", newline="") as file:
        (writer := csv.DictWriter(file, typed[0] | cells)).writeheader()
        writer.writerows(typed)


def label_empty(trap, frame=SECOND):
    (table := trap.out.with_name("labels.csv")).write_text(f"frame,label\n{frame},empty\n")
    rpca("label", trap.out, table)


@pytest.mark.parametrize("cells", [{"label": "occupied"}, {"kind": "fox"}, {"label": "unsure"}], ids=str)
def test_a_typed_label_puts_its_file_at_risk_until_it_is_stored(trap, cells):
    collect(trap)
    type_into(trap.out / "frames.csv", **cells)
    assert f"rpca label {trap.out} {trap.out / 'frames.csv'}" in at_risk(trap)[SECOND]
    collect(trap)
    risks, moved = at_risk(trap), trap.out / "frames.edited.csv"
    assert risks.keys() == {SECOND} and f"rpca label {trap.out} {moved}" in risks[SECOND]
    rpca("label", trap.out, moved)
    assert not at_risk(trap) and (trap.keep / SECOND).exists()
    label_empty(trap)
    assert not at_risk(trap) and not (trap.keep / SECOND).exists()
    type_into(trap.out / "frames.csv", label="occupied")
    os.utime(trap.out / "frames.csv", (later := moved.stat().st_mtime + 60, later))
    assert at_risk(trap).keys() == {SECOND}


def test_a_table_that_was_saved_under_another_name_counts_too(trap):
    collect(trap)
    saved = shutil.copy(trap.out / "frames.csv", trap.out / "checked.CSV")
    for name in "objects.csv", "events.csv":
        shutil.copy(trap.out / name, trap.out / f"old {name}")
    assert not at_risk(trap)
    type_into(saved, kind="fox")
    assert at_risk(trap).keys() == {SECOND}
    rpca("label", trap.out, saved)
    assert not at_risk(trap)
    put(trap.out / "frames.xlsx", b"PK\3\4\0\0\xff")
    assert "frames.xlsx is not a text table" in at_risk(trap)[f"{stem(14)}.png"]


@pytest.mark.parametrize("word", ["objects", "fox"])
def test_a_typed_verdict_puts_its_file_at_risk_until_it_is_overruled(trap, word):
    collect(trap)
    type_into(table := trap.out / "frames.csv", verdict=word)
    os.utime(table, (earlier := table.stat().st_mtime - 2, earlier))
    assert at_risk(trap).keys() == {SECOND}
    label_empty(trap)
    assert not at_risk(trap)


def test_a_harmless_edit_is_no_risk_and_a_table_that_cannot_be_read_is(trap):
    collect(trap)
    for cells in {"notes": ""}, {"notes": "fog"}, {"label": "empty"}:
        type_into(trap.out / "frames.csv", **cells)
        assert not at_risk(trap)
    type_into(trap.out / "frames.csv", label="ocupied")
    assert "'ocupied' is not a label" in at_risk(trap)[SECOND]
    (trap.out / "frames.csv").write_bytes(b"PK\3\4\0\0\xff")
    assert at_risk(trap).keys() == {SECOND, f"{stem(14)}.png"}


@pytest.mark.parametrize("edited", ["", "north"])
def test_a_surveys_tables_and_its_cameras_both_count(tmp_path, edited):
    trap = Trap(tmp_path)
    trap.burst(0, "#..#" + "." * 20, "north")
    options = "--per-camera", "--method", "pixels", "--jobs", 1, "--collect", trap.keep
    rpca("detect-outliers", trap.cam, "-o", survey := trap.out, *options)
    assert not at_risk(trap)
    type_into(table := survey / edited / "frames.csv", label="occupied")
    for trap.out in survey, survey / "north":
        assert at_risk(trap).keys() == {SECOND}
    rpca("label", table.parent, table)
    assert not at_risk(trap)


def test_a_stored_table_of_events_is_no_risk_once_it_is_overruled(trap):
    collect(trap)
    (event, *_) = rows(table := trap.out / "events.csv")
    table.write_text(f"event,start,best_frame,kind\n1,,{event['best_frame']},fox\n")
    rpca("label", trap.out, table)
    label_empty(trap, event["best_frame"])
    assert (trap.out / "events.edited.csv").exists() and not at_risk(trap)
