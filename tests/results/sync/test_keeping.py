"""Nothing is lost to a pulled card, a retagged file, a changed setting or a catalogue from a backup."""

import errno
import fcntl
import os
import shutil
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image

from rpca_cli.core import disk
from rpca_cli.core.records import Verdict
from rpca_cli.frames import Reader
from rpca_cli.results.catalogue import Results
from rpca_cli.results.sync import dispatch
from sample_data.generate import save_image
from tests.results.sync.test_record import card, column, judging
from tests.running import results, rows, rpca, snapshot, summary
from tests.workflows.traps import ONLINE, Trap, pixels, retag, stem


@pytest.fixture
def trap(tmp_path):
    return Trap(tmp_path)


@contextmanager
def pulled(monkeypatch, folder, owner, name, calls, leaves_its_folder=False):
    """The card is out from the Nth call of a function until the block ends."""
    plain, left, away = getattr(owner, name), [calls], folder.with_name("pulled")

    def pulling(*given, **named):
        left[0] -= 1
        if not left[0]:
            folder.rename(away)
            if leaves_its_folder:
                folder.mkdir()
        return plain(*given, **named)

    with monkeypatch.context() as patch:
        patch.setattr(owner, name, pulling)
        yield
    away.rename(folder)


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
@pytest.mark.parametrize(
    "when", [(Reader, "read", 3), (Reader, "read", 1, True), (disk, "copy_atomically", 1)]
)
def test_a_pulled_card_fails_the_run_and_changes_nothing(trap, monkeypatch, command, when):
    trap.burst(0, "#.")
    rpca(*(line := trap.line(command, "-j", 1)))
    before = results(trap.out)
    trap.burst(900, "#..#")
    with pulled(monkeypatch, trap.cam, *when):
        assert "went away" in rpca(*line, "--collect", trap.keep, code=1).err
    assert results(trap.out) == before
    rpca(*line, "--collect", trap.keep)
    assert (len(column(trap, "frame")), len(snapshot(trap.keep))) == (6, 3)


def test_a_survey_fails_with_its_card_and_makes_lost_copies_again(trap, monkeypatch):
    trap.burst(0, "....#...", "north")
    line = "detect-outliers", trap.cam, "--per-camera", *ONLINE, "-o", trap.out, "--collect", trap.keep
    judging(monkeypatch, lambda found: replace(found, verdict=Verdict.OBJECTS))
    with pulled(monkeypatch, trap.cam / "north", Reader, "read", 2):
        assert "went away" in rpca(*line, code=1).err
    rpca(*line)
    copies = snapshot(trap.keep)
    shutil.rmtree(trap.keep)
    assert summary(*line)["unchanged"] == ["north"] and snapshot(trap.keep) == copies != {}


def test_a_file_that_fails_to_read_this_time_keeps_its_judgement(trap, monkeypatch):
    trap.burst(0, "#.#")
    rpca(*trap.line("detect-outliers"))
    before, read = results(trap.out), Reader.read
    cut = trap.cam.with_name("cut.png")
    cut.write_bytes(b"\x89PNG")

    def failing(reader, ref, *size):
        return read(reader, ref._replace(root=str(cut), file="") if stem(0) in ref.file else ref, *size)

    monkeypatch.setattr(Reader, "read", failing)
    assert "stay as they were" in rpca(*trap.line("detect-outliers")).err
    assert results(trap.out) == before


def test_a_run_on_the_copies_or_on_another_folder_drops_and_moves_no_row(trap, tmp_path):
    card(trap, 10, "#.")
    rpca(*trap.line("detect-outliers", "--collect", trap.keep))
    card(trap, 20, "#.")
    rpca(*trap.line("detect-outliers", "--collect", trap.keep))
    before = results(trap.out)
    rpca("detect-outliers", trap.keep, "-m", trap.model, "-o", trap.out)
    assert results(trap.out) == before
    trap.cam = tmp_path / "second reader"
    card(trap, 30, "#")
    rpca(*trap.line("detect-outliers"))
    assert trap.numbers() == "1.2.3"


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
def test_a_retagged_picture_keeps_its_row_label_and_one_copy(trap, tmp_path, command, suffix):
    path = save_image(trap.cam / f"{stem(0)}{suffix}", pixels(0, "#"))
    rpca(*(line := trap.line(command, "-r", "--collect", trap.keep)))
    (first,) = Results.open(trap.out).frames()
    retag(path, "fox")
    assert Results.open(trap.out).locate(first).path == str(path)
    rpca(*line)
    (tmp_path / "seen.csv").write_text(f"frame,label,kind\n{path.name},animal,fox\n")
    rpca("label", trap.out, tmp_path / "seen.csv")
    retag(path, "a fox")
    (trap.cam / "sorted").mkdir()
    path = path.rename(trap.cam / "sorted" / path.name)
    rpca(*line)
    (row,) = Results.open(trap.out).frames(key=first.key)
    assert (row.kind, row.first_key, column(trap, "frame")) == ("fox", first.key, [f"sorted/{path.name}"])
    assert [content for content, _ in snapshot(trap.keep).values()] == [path.read_bytes()]


def test_another_picture_with_the_old_name_size_and_date_is_new(trap):
    for mark in ".#":
        os.utime(save_image(trap.cam / "a.bmp", pixels(0, mark)), (1e9, 1e9))
        rpca(*trap.line("update"))
    assert column(trap, "verdict") == ["empty", "objects"]


def test_reprocessing_is_asked_for_once_and_raises_no_alert(trap, monkeypatch):
    trap.burst(0, "#.#.")
    line = trap.line("update", "--collect", trap.keep, "--exit-code", "-q")
    rpca(*line, "--min-size", 20)
    (trap.cam / f"{stem(0)}.png").rename(trap.cam.with_name("away"))
    assert ["--reprocess" in rpca(*line).err for _ in range(2)] == [True, False]
    model = trap.model.read_bytes()
    for expected in (3, 1, 1), (0, 0, 1):
        said = summary(*line, "--reprocess")
        assert (tuple(said["reprocessed"].values()), said["new"]["frames"]) == (expected, 0)
    assert (trap.numbers(), list(snapshot(trap.keep))) == ("..1.", [f"{stem(14)}.png"])
    trap.cam.with_name("away").rename(trap.cam / f"{stem(0)}.png")
    assert summary(*line, "--reprocess")["reprocessed"] == {"frames": 1, "changed": 1, "missing": 0}
    assert len(set(column(trap, "judged_by"))) == 1 and trap.model.read_bytes() == model
    monkeypatch.setattr("rpca_cli.results.sync.judge.DETECTOR_VERSION", 99)
    assert "--reprocess" in rpca(*line).err


def test_reprocessing_spares_the_rows_of_a_scene_that_the_model_does_not_know(trap, monkeypatch):
    trap.burst(0, "#.")
    rpca(*trap.line("update"))
    before, judged = results(trap.out), []
    judging(monkeypatch, lambda found: judged.append(1) or replace(found, verdict=Verdict.CAMERA_MOVED))
    for _ in range(2):
        assert (
            summary(*trap.line("update", "--sensitivity", 0.9, "--reprocess"))["reprocessed"]["missing"] == 2
        )
    assert results(trap.out) == before and len(judged) == 2


def test_frames_that_the_model_has_forgotten_are_reprocessed_by_one_of_their_own(trap, monkeypatch):
    trap.burst(0, "." * 20)
    rpca(*trap.line("update"))
    np.save(
        quiet := trap.cam.with_name("quiet.npy"),
        [pixels(n, ".")[::-1] // 2 + 99 * np.eye(24, 32, dtype="u1") for n in range(30)],
    )
    rpca("learn", quiet, *ONLINE, "-o", trap.model)
    monkeypatch.setattr(dispatch, "_REMEMBERED", 5)
    said = summary(*trap.line("update", "--sensitivity", 0.4, "--reprocess"))
    assert said["reprocessed"] == {"frames": 20, "changed": 0, "missing": 0}


def view(camera, second, has_object):
    scene = np.kron(np.random.default_rng(camera).integers(60, 160, (12, 16)), np.ones((4, 4)))
    frame = scene + np.random.default_rng(second).integers(0, 3, scene.shape)
    frame[8:24, 8:24] = 250 if has_object else frame[8:24, 8:24]
    return frame.astype(np.uint8)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_second_camera_that_comes_a_few_frames_at_a_time_gets_a_model(tmp_path, is_named):
    def send(seconds, cameras):
        for second, camera in ((second, camera) for second in seconds for camera in cameras):
            exif = Image.Exif()
            exif.update({0x110: f"Model {camera}"} if is_named else {})
            name = f"{stem(600 * second)}_{camera}" if is_named else f"{'ab'[camera]}_{stem(600 * second)}"
            Image.fromarray(view(camera, second, second == 22)).save(tmp_path / f"in/{name}.png", exif=exif)
        return summary(
            "update", tmp_path / "in", "--method", "pixels", "-m", tmp_path / "m.npz", "-o", tmp_path / "out"
        )

    (tmp_path / "in").mkdir()
    send(range(20), [0])
    counts = [send(range(first, first + 4), [0, 1]) for first in range(20, 36, 4)][-1]["counts"]
    assert (counts["objects"], counts["empty"]) == (2, 50)


def test_a_rebuilt_catalogue_knows_the_models_of_further_cameras_as_its_own(tmp_path):
    for second, turn in ((second, turn) for second in range(6) for turn in (0, 1)):
        save_image(tmp_path / f"in/{turn}_{second}.png", np.rot90(view(0, second, False), turn))
    line = "detect-outliers", tmp_path / "in", *ONLINE, "-o", tmp_path / "out"
    rpca(*line)
    (model,) = snapshot(tmp_path / "out/models")
    (tmp_path / "out/models/mine.npz").write_bytes(b"mine")
    (tmp_path / "out/catalogue.sqlite").unlink()
    rpca(*line)
    assert snapshot(tmp_path / "out/models").keys() == {model, "mine.npz"}


def test_frames_of_an_unknown_view_stay_out_of_the_model_and_still_teach_it(tmp_path):
    line = "update", tmp_path / "in", "--method", "pixels", "-m", tmp_path / "m.npz", "-o", tmp_path / "out"
    for seconds, camera in (range(20), 0), (range(20, 27), 1), (range(27, 34), 1):
        for second in seconds:
            save_image(tmp_path / f"in/{stem(600 * second)}.png", view(camera, second, False))
        said = rpca(*line).err
        assert not any(name.startswith("strangers") for name in np.load(tmp_path / "m.npz"))
    assert "learnt the new one" in said


def test_a_mask_that_was_replaced_after_a_snapshot_is_not_given_for_its_row(trap):
    card(trap, 10, "#.")
    rpca(*trap.line("detect-outliers"))
    reading = Results.open(trap.out)
    save_image(trap.cam / "0.png", pixels(3, "#"))
    rpca(*trap.line("detect-outliers", "--replace"))
    assert reading.mask("0") is None and reading.mask("1") is not None
    assert Results.open(trap.out).mask("0").any()


def test_a_rebuilt_catalogue_says_so_and_knows_every_folder_of_copies(trap, tmp_path):
    for day in 10, 20:
        card(trap, day, "#")
        rpca(*trap.line("detect-outliers", "--collect", tmp_path / f"june {day}"))
    (trap.out / "catalogue.sqlite").unlink()
    card(trap, 30, "")
    assert "made again from the tables" in rpca(*trap.line("update")).err
    rebuilt = Results.open(trap.out)
    assert [rebuilt.locate(row).root[-7:] for row in rebuilt.frames()] == ["june 10", "june 20"]
    assert not list(trap.out.glob("*.edited.csv"))


@pytest.mark.parametrize("later", [("--min-size", 20, "--reprocess"), ("--collect", "keep")])
def test_a_catalogue_from_a_backup_takes_later_judgements_and_copies(trap, later, monkeypatch, tmp_path):
    def facts():
        opened = Results.open(trap.out)
        return [(row.verdict, row.judged_by, len(opened.copies(row))) for row in opened.frames()]

    monkeypatch.chdir(tmp_path)
    trap.burst(0, "#.")
    rpca(*trap.line("update"))
    backup, before = (trap.out / "catalogue.sqlite").read_bytes(), facts()
    rpca(*trap.line("update", *later))
    after = facts()
    (trap.out / "catalogue.sqlite").write_bytes(backup)
    assert facts() == after != before


def test_a_surveys_catalogue_from_a_backup_loses_no_camera(trap):
    line, path = (
        ("detect-outliers", trap.cam, "--per-camera", *ONLINE, "-o", trap.out),
        trap.out / "catalogue.sqlite",
    )
    trap.burst(0, "......", "north")
    rpca(*line)
    backup = path.read_bytes()
    trap.burst(0, "......", "south")
    rpca(*line)
    shutil.rmtree(trap.cam / "south")
    path.write_bytes(backup)
    assert Results.open(trap.out).cameras == ["north", "south"]
    assert "older than the tables" in rpca(*line).err
    assert {row["camera"] for row in rows(trap.out / "frames.csv")} == {"north", "south"}


def test_on_macos_a_copy_is_flushed_out_of_the_drives_cache(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(b"a picture")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", flush := Mock(side_effect=OSError(errno.ENOTSUP, "a share")))
    disk.copy_atomically(tmp_path / "a", tmp_path / "b")
    assert flush.call_args.args[1] == 51 and (tmp_path / "b").read_bytes() == b"a picture"


def test_reprocessing_says_why_a_frame_was_left(trap):
    trap.burst(0, "#.")
    rpca(*trap.line("update"))
    (trap.cam / f"{stem(0)}.png").unlink()
    said = rpca(*trap.line("update", "--sensitivity", 0.9, "--reprocess")).out
    assert "1 not judged again (no file or copy is left" in said
