"""Nothing of the user's is replaced, and no two commands write one thing at once."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from rpca_cli.results.catalogue import Results
from rpca_cli.results.store import locks
from rpca_cli.results.sync.copies import Copier
from sample_data.generate import save_image
from tests.running import refusal, rows, rpca, snapshot
from tests.workflows.traps import ONLINE, Trap, pixels, stem

FIRST = stem(0)


@pytest.fixture
def trap(tmp_path):
    trap = Trap(tmp_path)
    trap.burst(0, "#..#")
    return trap


def put(path, content=b"mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize(
    "command, name",
    [
        *[
            ("detect-outliers", name)
            for name in (f"masks/{FIRST}.png", "frames.csv", "run.json", "model.npz")
        ],
        *[("update", name) for name in (f"masks/{FIRST}.png", "masks", "events.csv", "run.json")],
        ("reconstruct", f"reconstructions/{FIRST}.png"),
        ("reconstruct", "eigenimages/mean.png"),
    ],
)
def test_a_users_file_is_named_before_any_learning_and_kept(trap, monkeypatch, command, name):
    put(trap.out / name)
    monkeypatch.setattr("rpca_cli.results.pipeline.learn", None)
    model = ("-m", trap.model) if command == "update" else ("--eigenimages", trap.out / "eigenimages")
    assert name in refusal(command, trap.cam, *model, "-o", trap.out, code=2)
    assert {name: content for name, (content, _) in snapshot(trap.out).items()} == {name: b"mine"}


def test_later_on_update_steps_around_what_is_in_its_way(trap):
    rpca(*trap.line("update", "-r"))
    put(trap.out / "masks/a.png")
    (trap.cam / f"{FIRST}.png").unlink()
    new = "a.png", "b.bmp", "b.png/c.png", f"{FIRST}.png/d.png"
    for second, name in enumerate(new, 100):
        save_image(trap.cam / name, pixels(second, "."))
    rpca(*trap.line("update", "-r"))
    table = rows(trap.out / "frames.csv")
    assert {row["frame"] for row in table[4:]} == set(new)
    assert all((trap.out / f"masks/{row['name']}.png").is_file() for row in table)
    assert (trap.out / "masks/a.png").read_bytes() == b"mine"


@pytest.mark.parametrize("first", ["detect-outliers", "reconstruct", "update"])
def test_a_folder_that_has_lost_its_records_keeps_working(trap, first):
    learning = trap.cam, *ONLINE, "-o", trap.out, "--eigenimages", trap.out / "e"
    rpca(*(trap.line(first) if first == "update" else (first, *learning)))
    for records in list(trap.out.rglob(".rpca")):
        shutil.rmtree(records)
    rpca("reconstruct" if first == "reconstruct" else "detect-outliers", *learning)
    assert (trap.out / "model.npz").exists()


@pytest.mark.parametrize("command", ["detect-outliers", "reconstruct"])
@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_users_model_is_not_ours_for_having_been_applied_in_its_folder(trap, command, is_rebuilt):
    put(model := trap.out / "model.npz", learnt := trap.model.read_bytes())
    rpca("detect-outliers", trap.cam, "-m", model, "-o", trap.out)
    if is_rebuilt:
        (trap.out / "catalogue.sqlite").unlink()
    assert "model.npz would be replaced" in rpca(command, trap.cam, *ONLINE, "-o", trap.out, code=2).err
    assert model.read_bytes() == learnt


@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_a_model_that_one_command_learnt_may_be_replaced_by_the_other(trap, is_rebuilt):
    for command in "detect-outliers", "reconstruct", "detect-outliers", "detect-outliers":
        rpca(command, trap.cam, *ONLINE, "-o", trap.out)
        if is_rebuilt:
            (trap.out / "catalogue.sqlite").unlink(missing_ok=True)
    rpca("update", trap.cam, "-m", trap.out / "model.npz", "-o", trap.out)
    assert "model.npz" in rpca("reconstruct", trap.cam, *ONLINE, "-o", trap.out, code=2).err


def test_a_batch_keeps_what_update_judged_and_it_cannot(trap):
    rpca(*trap.line("update", "--overlays"))
    save_image(trap.cam / f"{FIRST}.png", pixels(99, "."))
    trap.burst(0, "#..#", "../survey/north")
    survey = trap.cam.with_name("survey")
    assert "record of one camera" in refusal(
        "detect-outliers", survey, "--per-camera", "-o", trap.out, code=2
    )
    rpca(*trap.line("detect-outliers"))
    assert [row["name"] for row in rows(trap.out / "frames.csv")][:2] == [FIRST, f"{FIRST}-2"]
    assert list(snapshot(trap.out / "overlays")) == [f"{FIRST}.jpg"]


@pytest.mark.parametrize("command", ["detect-outliers", "reconstruct", "update", "learn"])
def test_one_lock_holds_across_the_commands(trap, command):
    is_learning = command == "learn"
    line = ("learn", trap.cam, *ONLINE, "-o", trap.model) if is_learning else trap.line(command)
    held = locks.holding_model(trap.model) if is_learning else locks.holding_folder(trap.out)
    with held, ThreadPoolExecutor() as other:
        assert "another run" in other.submit(refusal, *line, code=75).result()
    rpca(*line)


def test_a_backup_keeps_the_copies_that_it_had(trap):
    shutil.copytree(trap.cam, trap.keep)
    before = snapshot(trap.keep)
    for options in (), ("--min-size", 20):
        rpca(*trap.line("detect-outliers", "--collect", trap.keep, *options))
    assert snapshot(trap.keep) == before


def test_copies_inside_the_input_are_never_read(trap):
    put(trap.cam / "keep/.DS_Store")
    for _ in range(2):
        rpca(*trap.line("update", "-r", "--collect", trap.cam / "keep"))
    assert len(rows(trap.out / "frames.csv")) == 4
    trap.burst(100, ".", "mine")
    assert "holds frames" in refusal(*trap.line("update", "-r", "--collect", trap.cam / "mine"), code=2)


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
def test_only_the_picture_that_was_judged_is_collected(trap, monkeypatch, command):
    add = Copier.add

    def too_late(copier, seconds):
        save_image(trap.cam / f"{FIRST}.png", pixels(99, "."))
        (trap.cam / f"{stem(21)}.png").unlink(missing_ok=True)
        add(copier, seconds)

    monkeypatch.setattr(Copier, "add", too_late)
    assert rpca(*trap.line(command, "--collect", trap.keep)).err.count("not collected") == 2
    assert not snapshot(trap.keep)


def test_a_frame_that_is_found_again_is_known_to_be_the_one_judged_or_not(trap):
    rpca(*trap.line("detect-outliers", "--collect", trap.keep))
    save_image(trap.cam / f"{FIRST}.png", pixels(99, "."))
    results = Results.open(trap.out)
    reused, untouched, *_ = (
        [(ref.root, same) for ref, same in results.find(row)] for row in results.frames()
    )
    assert reused == [(str(trap.cam), False), (str(trap.keep), True)]
    assert untouched == [(str(trap.cam), True)]


@pytest.mark.parametrize("has_records", [True, False])
def test_the_next_card_with_the_same_names_is_new(trap, has_records):
    def card(day):
        for number in range(3):
            exif, path = Image.Exif(), trap.cam / f"IMG_{number}.JPG"
            exif[0x132] = f"2025:06:{day} 12:00:0{number}"
            Image.fromarray(pixels(day + number, ".")).save(path, exif=exif)
            os.utime(path, (time.time() - 3600,) * 2)

    card(10)
    rpca(*trap.line("detect-outliers"))
    if not has_records:
        shutil.rmtree(trap.out / ".rpca")
    card(20)
    rpca(*trap.line("update"))
    assert len(rows(trap.out / "frames.csv")) == 4 + 3 + 3


def test_the_first_copy_of_an_overwritten_file_has_its_time(trap):
    for second, mark in enumerate(".#", 100):
        save_image(trap.cam / "latest.png", pixels(second, mark))
        rpca(*trap.line("update", "--collect", trap.keep))
    assert [path.stem for path in trap.keep.glob("latest*")] == [rows(trap.out / "frames.csv")[-1]["name"]]


@pytest.mark.parametrize("at_once", [True, False])
def test_two_input_folders_share_no_frame(trap, tmp_path, at_once):
    one, two = tmp_path / "one", tmp_path / "two"
    two.mkdir()
    line = "update", one, two, "-m", trap.model, "-o", trap.out
    save_image(one / "f.png", pixels(1, "."))
    if not at_once:
        rpca(*line)
        (one / "f.png").unlink()
    save_image(two / "f.png", pixels(2, "."))
    rpca(*line)
    os.utime(two / "f.png", (1e9, 1e9))
    rpca(*line)
    results = Results.open(trap.out)
    assert [row.frame for row in results.frames()] == ["one/f.png" if at_once else "f.png", "two/f.png"]
    assert any(same for _, same in results.find(list(results.frames())[-1]))


def test_a_video_that_is_seen_while_it_uploads_gets_each_row_once(trap, tmp_path):
    av = pytest.importorskip("av")
    with av.open(str(tmp_path / "whole.ts"), "w") as file:
        stream = file.add_stream("libx264", rate=10, width=32, height=24, options={"crf": "1"})
        for second in range(20):
            frame = av.VideoFrame.from_ndarray(np.dstack([pixels(second, "#")] * 3), "rgb24")
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    whole = (tmp_path / "whole.ts").read_bytes()
    for tenths in 3, 5, 7, 10:
        put(trap.cam / "a.ts", whole[: len(whole) * tenths // 10])
        rpca(*trap.line("update"))
    assert [row["frame"] for row in rows(trap.out / "frames.csv")][4:] == [f"a.ts#{n}" for n in range(20)]
