"""A result folder as a camera's lasting record: cards, labels, copies, alerts and the user's own columns."""

import errno
import fcntl
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import ANY, Mock

import numpy as np
import pytest
from PIL import Image

from rpca_cli import models
from rpca_cli.cli.console import Console
from rpca_cli.core.records import Verdict
from rpca_cli.frames import Reader
from rpca_cli.models.eigenspace import backend
from rpca_cli.results.catalogue import Label, Results, labels
from rpca_cli.results.store import locks
from rpca_cli.results.store.contents import holds
from rpca_cli.results.sync import driver, labelling, next_tables
from rpca_cli.results.sync.models import ModelTable
from sample_data.generate import save_image
from tests.running import results, rows, rpca, snapshot, summary
from tests.workflows.traps import ONLINE, Trap, pixels, stem


@pytest.fixture
def trap(tmp_path):
    return Trap(tmp_path)


def card(trap, day, marks):
    """A wiped card with the same file names as the last, and frames that are hours apart."""
    shutil.rmtree(trap.cam, ignore_errors=True)
    trap.cam.mkdir()
    for number, mark in enumerate(marks):
        exif = Image.Exif()
        exif[0x132] = f"2025:06:{day} {2 * number**2 % 23:02}:00:00"
        Image.fromarray(pixels(day + 7 * number, mark)).save(trap.cam / f"{number}.png", exif=exif)


def column(trap, name, table="frames.csv"):
    return [row[name] for row in rows(trap.out / table)]


def label(trap, given):
    """`given` has labels by the frames' places in frames.csv."""
    keys = [row.key for row in Results.open(trap.out).frames()]
    return labelling.label(trap.out, {"": {keys[at]: one for at, one in given.items()}}, "test", pytest.fail)


def with_copies(results):
    return [
        row
        for row in results.frames()
        if any(holds(str(one.path), one.content) for one in results.copies(row))
    ]


def judging(monkeypatch, change):
    plain = backend.judge_frame
    monkeypatch.setattr(backend, "judge_frame", lambda *given: change(plain(*given)))


def test_the_next_card_adds_to_the_last_until_it_is_replaced(trap):
    line = trap.line("detect-outliers", "--collect", trap.keep, "--exit-code")
    for day, marks, code in (10, "#.#", 4), (20, ".#", 4), (20, ".#", 4), (30, "..", 0):
        card(trap, day, marks)
        rpca(*line, code=code)
    assert column(trap, "name") == ["0", "1", "2", "0-2", "1-2", "0-3", "1-3"]
    assert trap.numbers() == "1.2.3.." and len(snapshot(trap.out / "masks")) == 7
    rpca(*line, "--replace")
    assert column(trap, "name") == ["0", "1"] and len(snapshot(trap.out / "masks")) == 2
    assert sorted(snapshot(trap.keep)) == ["0.png", "1.png", "2.png"]


def test_a_moved_file_is_the_same_frame_and_no_news(trap):
    trap.burst(0, "#.#")
    line = trap.line("update", "-r", "--exit-code", "--collect", trap.keep)
    rpca(*line, code=4)
    (trap.cam / "June").mkdir()
    for path in list(trap.cam.glob("*.png")):
        path.rename(trap.cam / "June" / path.name)
    rpca(*line)
    assert column(trap, "frame") == [f"June/{stem(second)}.png" for second in (0, 7, 14)]
    assert column(trap, "best_frame", "events.csv")[0].startswith("June/") and len(snapshot(trap.keep)) == 2


def test_labels_change_verdicts_events_and_copies_and_outlast_a_rerun(trap):
    card(trap, 10, "#.#")
    line = trap.line("detect-outliers", "--collect", trap.keep)
    rpca(*line)
    said = label(trap, {0: Label("empty"), 1: Label("occupied", "person", (("=Ann", 2),))})
    assert (said["copied"], said["withdrawn"]) == (1, 1)
    for _ in range(2):
        assert column(trap, "verdict") == ["empty", "objects", "objects"]
        assert [(row["class"], row["kind"], row["count"]) for row in rows(trap.out / "events.csv")] == [
            ("person", "./=Ann", "2"),
            ("", "", ""),
        ]
        assert column(trap, "frame", "objects.csv") == ["2.png"]
        assert sorted(snapshot(trap.keep)) == ["1.png", "2.png"]
        rpca(*line, "--every", 2)
    shutil.rmtree(trap.cam)
    label(trap, {2: Label("empty")})
    assert "2.png" in snapshot(trap.keep), "the only picture that is left"
    (trap.out / "catalogue.sqlite").unlink()
    rebuilt = [(row.label, row.kind, row.unlabelled_verdict) for row in Results.open(trap.out).frames()]
    assert rebuilt == [("empty", "", "objects"), ("occupied", "=Ann", "empty"), ("empty", "", "objects")]


@pytest.mark.parametrize("command", ["update", "detect-outliers", "label"])
def test_a_catalogue_from_a_backup_takes_what_only_the_tables_have(trap, command):
    line, path = trap.line("detect-outliers", "--collect", trap.keep), trap.out / "catalogue.sqlite"
    card(trap, 10, "#.")
    rpca(*line)
    label(trap, {0: Label(kinds=(("cat", None),))})
    backup = path.read_bytes()
    card(trap, 20, ".#")
    rpca(*line)
    label(trap, {0: Label(kinds=(("fox", None),)), 2: Label("occupied")})
    card(trap, 30, "")
    before = results(trap.out)
    path.write_bytes(backup)
    assert [row.kind for row in Results.open(trap.out).frames()] == ["fox", "", "", ""]
    if command == "label":
        labelling.publish(trap.out, (said := []).append)
        assert "older than the tables" in said[0]
        assert results(trap.out) == before
    card(trap, 30, ".")
    rpca(*trap.line("update" if command == "label" else command, "--exit-code"))
    assert (column(trap, "name"), trap.numbers()) == (["0", "1", "0-2", "1-2", ANY], "1.23.")
    assert (column(trap, "kind")[0], column(trap, "frame", "objects.csv")) == ("fox", ["0.png", "1.png"])
    assert [row.name for row in with_copies(Results.open(trap.out))] == ["0", "0-2", "1-2"]


@pytest.mark.parametrize("saved", [(b",0,,1,", b",00,,1,"), (b"empty", b"Gegenst\xe4nde")])
def test_a_copied_folder_is_not_taken_for_newer_than_its_catalogue(trap, tmp_path, saved):
    card(trap, 10, "#.")
    rpca(*trap.line("update"))
    before = results(trap.out)
    assert saved[0] in before["frames.csv"]
    (trap.out / "frames.csv").write_bytes(before["frames.csv"].replace(*saved))
    trap.out = shutil.copytree(trap.out, tmp_path / "copy", copy_function=shutil.copyfile)
    assert "rpca label" in rpca(*trap.line("update")).err
    assert results(trap.out) == before | {"frames.edited.csv": before["frames.csv"].replace(*saved)}


def test_a_catalogue_from_before_a_replace_gives_no_name_twice(trap):
    card(trap, 10, "#.")
    rpca(*trap.line("detect-outliers"))
    backup = (trap.out / "catalogue.sqlite").read_bytes()
    card(trap, 20, ".#")
    rpca(*trap.line("detect-outliers", "--replace"))
    before = results(trap.out)
    card(trap, 30, "")
    (trap.out / "catalogue.sqlite").write_bytes(backup)
    rpca(*trap.line("update"))
    assert results(trap.out) == before


@pytest.mark.parametrize("command", ["update", "detect-outliers"])
@pytest.mark.parametrize("seconds", [10, -1])
def test_a_row_has_its_copy_from_the_moment_that_it_counts(trap, command, seconds, monkeypatch):
    card(trap, 10, "#.")
    with monkeypatch.context() as patch:
        patch.setattr(ModelTable, "place", Mock(side_effect=KeyboardInterrupt))
        patch.setattr(driver, "_COPYING_SECONDS", seconds)
        rpca(*trap.line(command, "--collect", trap.keep), code=130)
    card(trap, 20, ".")
    assert not rpca(*trap.line(command, "--collect", trap.keep, "-q")).err
    assert (column(trap, "verdict")[0], list(snapshot(trap.keep))) == ("objects", ["0.png"])


def test_undoing_leaves_what_a_later_change_said(trap):
    card(trap, 10, "##")
    rpca(*trap.line("detect-outliers"))
    with Results.open(trap.out, live=True) as live:
        catalogue, (one, two) = live.catalogue, [row.key for row in live.frames()]
        first = labels.store(
            catalogue, {one: Label(kinds=(("fox", None),)), two: Label(kinds=(("fox", None),))}, "a tab"
        )
        second = labels.store(catalogue, {two: Label("empty")}, "another tab")
        assert labels.undo(catalogue, first) == 1
        assert [row.label for row in live.frames()] == ["", "empty"]
        labels.undo(catalogue, second)
        assert [row.kind for row in live.frames()] == ["", "fox"]
        assert [row["source"] for row in labels.history(catalogue, two)] == ["a tab", "another tab", "undo"]


def test_a_reader_keeps_its_state_and_labelling_needs_no_lock_of_a_run(trap):
    trap.burst(0, "#.")
    rpca(*trap.line("update"))
    reading = Results.open(trap.out)
    trap.burst(9000, "#")
    rpca(*trap.line("update"))
    with locks.holding_folder(trap.out), ThreadPoolExecutor() as other:
        other.submit(label, trap, {0: Label("empty")}).result()
    assert trap.numbers() == "..1"
    assert ([row.event for row in reading.frames()], len(reading.events())) == ([1, None], 1)


def test_a_table_that_only_grows_is_not_written_again(trap):
    trap.burst(0, "#.")
    rpca(*trap.line("update"))
    file = (trap.out / "frames.csv").stat().st_ino
    trap.burst(9000, ".")
    rpca(*trap.line("update"))
    assert ((trap.out / "frames.csv").stat().st_ino, trap.numbers()) == (file, "1..")


def test_tables_that_keep_their_first_rows_equal_whole_ones(trap, monkeypatch):
    monkeypatch.setattr(next_tables, "_BOOKMARK_ROWS", 2)
    trap.burst(0, "#.#..")
    rpca(*trap.line("update", "--event-gap", "20s"))
    for second, marks in (30, "#."), (9000, ".#"), (5000, "#"):
        trap.burst(second, marks)
        rpca(*trap.line("update", "--event-gap", "20s"))
    grown = results(trap.out)
    for table in trap.out.glob("*.csv"):
        table.unlink()
    rpca(*trap.line("update", "--event-gap", "20s"))
    assert results(trap.out) == grown and trap.numbers() == "111111..32"


@pytest.mark.parametrize("delimiter, encoding", [(",", "utf-8"), (";", "utf-8-sig")])
def test_an_edited_table_is_moved_aside_and_label_stores_its_columns(trap, delimiter, encoding):
    trap.burst(0, "#.")
    rpca(*trap.line("update"))
    lines = zip(["note", "Bär", "=1+1"], (trap.out / "frames.csv").read_text().splitlines(), strict=True)
    saved = "".join(f"{note},{line}\r\n".replace(",", delimiter) for note, line in lines).encode(encoding)
    for kept in "frames.edited.csv", "frames.edited-2.csv":
        (trap.out / "frames.csv").write_bytes(saved)
        assert kept in rpca(*trap.line("update")).err and (trap.out / kept).read_bytes() == saved
    rpca("label", trap.out, trap.out / "frames.edited.csv")
    for second, command in (20, "update"), (9000, "update"), (19500, "detect-outliers"):
        trap.burst(second, "#")
        assert not rpca(*trap.line(command, "-q")).err
    assert column(trap, "note") == ["Bär", "./=1+1", "", "", ""]


def test_an_event_alerts_once_when_a_person_joins_it(trap, monkeypatch):
    classes, said = iter(["animal", "person", "person", ""]), []
    judging(
        monkeypatch,
        lambda found: replace(found, blobs=(replace(found.blobs[0], object_class=next(classes)),)),
    )
    for second in (0, 7, 14, 9000):
        trap.burst(second, "#")
        line = trap.line("update", "--exit-code", "--alert-on", "event", "--alert-for", "Person", "--json")
        done = rpca(*line, code=None)
        said.append(
            (done.code, [(one["class"], one["picture"]) for one in json.loads(done.out)["new"]["alerts"]])
        )
    pictures = [str(trap.cam / f"{stem(second)}.png") for second in (7, 9000)]
    assert said == [(0, []), (4, [("person", pictures[0])]), (0, []), (4, [("", pictures[1])])]


def test_a_word_that_can_raise_no_alert_is_named(trap, tmp_path):
    trap.burst(0, "#")
    words = "--alert-for", "people", "--alert-for", "Fox", "--alert-for", "Person"
    first, second = (rpca(*trap.line("update", *words)).err for _ in range(2))
    assert "'people'" in first and "'fox'" in first and "'person'" not in first and not second
    (tmp_path / "seen.csv").write_text(f"frame,label,kind\n{stem(0)}.png,animal,FOX\n")
    rpca("label", trap.out, tmp_path / "seen.csv")
    assert rpca(*trap.line("detect-outliers", *words)).err.count("--alert-for") == 1


def test_an_alert_that_could_not_be_printed_is_given_again(trap, monkeypatch):
    trap.burst(0, "#")
    line = trap.line("update", "--exit-code", "--alert-on", "event")
    with monkeypatch.context() as patch:
        patch.setattr(Console, "answer", lambda *said: os.write(-1, b""))
        rpca(*line, code=1)
    assert [rpca(*line, code=None).code for _ in range(2)] == [4, 0]


def test_a_stuck_clock_silences_no_alert(trap):
    exif, codes = Image.Exif(), []
    exif[0x132] = "2025:06:10 12:00:00"
    trap.cam.mkdir()
    for first, marks in (0, "." * 12), (12, "##."), (15, "#"):
        for number, mark in enumerate(marks, first):
            Image.fromarray(pixels(7 * number, mark)).save(trap.cam / f"{number}.png", exif=exif)
        codes.append(rpca(*trap.line("update", "--exit-code", "--alert-on", "event"), code=None).code)
    assert codes == [0, 4, 4]


def test_unsure_frames_are_kept_without_an_alert_and_settled_later(trap, monkeypatch):
    line = trap.line("update", "--exit-code", "--collect", trap.keep)
    with monkeypatch.context() as patch:
        judging(patch, lambda found: replace(found, verdict=Verdict.UNSURE, advice="no weights"))
        for second, mark, warnings in (0, "#", 1), (7, ".", 0):
            trap.burst(second, mark)
            assert rpca(*line).err.count("no weights") == warnings
    assert (trap.numbers(), len(snapshot(trap.keep))) == ("..", 2)
    (trap.cam / f"{stem(0)}.png").unlink()
    monkeypatch.setattr(models, "can_settle", lambda model: True)
    rpca(*line, code=4)
    assert (column(trap, "verdict"), list(snapshot(trap.keep))) == (["objects", "empty"], [f"{stem(0)}.png"])


def test_all_but_empty_and_blank_frames_are_collected_and_follow_the_results(trap, monkeypatch, tmp_path):
    judging(monkeypatch, lambda found: replace(found, verdict=Verdict.OBSTRUCTED, blobs=()))
    trap.burst(0, "#")
    save_image(trap.cam / "night.png", np.zeros((24, 32), np.uint8))
    (trap.cam / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    project = tmp_path / "project"
    rpca("detect-outliers", trap.cam, "-m", trap.model, "-o", project / "out", "--collect", project / "keep")
    shutil.rmtree(trap.cam)
    moved = Results.open(project.rename(tmp_path / "moved") / "out")
    assert {row.frame for row in with_copies(moved)} == {
        f"{stem(0)}.png",
        "cut.jpg",
    }


def test_a_frame_of_weight_zero_is_not_learnt_after_the_first_run(trap, tmp_path):
    trap.burst(0, "#")
    (tmp_path / "w.csv").write_text(f"frame,weight\n{stem(0)}.png,0\n")
    before = dict(np.load(trap.model))["mean"]
    rpca(*trap.line("update", "--frame-weights", tmp_path / "w.csv"))
    assert (dict(np.load(trap.model))["mean"] == before).all() and trap.numbers() == "1"


def test_an_interrupted_batch_goes_on_where_it_stopped(trap, monkeypatch, tmp_path):
    trap.burst(0, "#..#.#..#.")
    monkeypatch.setattr("rpca_cli.results.pipeline.chunk_length", lambda *shape_and_reach: 2)
    line, read, seen = ("detect-outliers", trap.cam, *ONLINE, "-o"), Reader.read, []
    rpca(*line, tmp_path / "whole")

    def stopping(*given):
        if (found := plain(*given)) and len(seen) == 6:
            raise KeyboardInterrupt
        seen.append(found)
        return found

    with monkeypatch.context() as patch:
        plain = backend.judge_frame
        patch.setattr(backend, "judge_frame", stopping)
        rpca(*line, trap.out, code=130)
    assert not snapshot(trap.out)
    assert "has not finished" in rpca("report", trap.out, "-o", tmp_path / "a.html", code=3).err
    seen.clear()
    monkeypatch.setattr("rpca_cli.cli.console._ProgressLines.__call__", shown := Mock())
    monkeypatch.setattr(
        Reader, "read", lambda self, ref, *size: seen.append(ref.file) or read(self, ref, *size)
    )
    rpca(*line, trap.out)
    assert seen == [f"{stem(7 * number)}.png" for number in range(6, 10)]
    assert shown.call_args_list[0].args == ("going on where the last run stopped", 6, 10)
    assert results(trap.out) == results(tmp_path / "whole")


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_folder_that_moves_to_a_share_without_locks(trap, monkeypatch, number):
    def refuse(*given):
        raise OSError(number, "no locks")

    trap.burst(0, "#")
    rpca(*trap.line("update"))
    for call in "flock", "lockf":
        monkeypatch.setattr(fcntl, call, refuse)
    monkeypatch.setattr(locks, "_record_locks", {})
    (left := trap.out / "catalogue.sqlite.lock").mkdir()
    os.utime(left, (1e9, 1e9))
    trap.burst(9000, "#")
    assert summary(*trap.line("update"))["events"] == len(Results.open(trap.out).events()) == 2


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
def test_each_view_in_the_input_gets_a_model_and_events_of_its_own(tmp_path, command):
    def send(camera):
        scene = np.kron(np.random.default_rng(len(camera)).integers(60, 160, (12, 16)), np.ones((4, 4)))
        for second in range(21):
            frame = scene + np.random.default_rng(second).integers(0, 3, scene.shape)
            frame[8:24, 8:24] = 250 if second == 15 else frame[8:24, 8:24]
            save_image(tmp_path / f"in/{camera}/{stem(second)}.png", frame.astype(np.uint8))

    line = command, tmp_path / "in", "-r", "--method", "pixels", "-o", tmp_path / "out"
    send("gate")
    if command == "update":
        rpca(*(line := (*line, "-m", tmp_path / "m.npz")))
    send("orchard")
    said = summary(*line)
    assert (said["counts"]["empty"], said["events"], len(snapshot(tmp_path / "out/models"))) == (40, 2, 1)
