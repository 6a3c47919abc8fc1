import os
import shutil
import subprocess
import sys
import time
from datetime import timedelta

import numpy as np
import pytest
from PIL import Image

from rpca_cli import models
from rpca_cli.core.records import Verdict
from rpca_cli.frames import Frame, Reader
from rpca_cli.results.catalogue import Results
from sample_data.generate import Camera
from tests.running import picture, refusal, rpca, snapshot


def with_block(pixels):
    changed = pixels.copy()
    changed[8:20, 10:24] = 255, 0, 255
    return changed


def test_it_waits_quietly_for_twenty_frames_and_loses_none_meanwhile(site):
    assert site.summary()["waiting"] == 0
    site.arrive(19)
    done = site.update()
    assert (done.out, done.err, site.model.exists()) == ("", "", False)
    assert site.summary()["waiting"] == 19
    (site.frames / "f0.png").unlink()
    site.arrive(1)
    assert site.summary()["new"]["frames"] == 20
    site.assert_each_once()
    assert not (site.results / ".rpca/update/waiting").exists()
    assert site.summary()["new"]["frames"] == 0


def test_a_camera_that_only_overwrites_one_file(site):
    for _ in range(23):
        site.arrive(1, "latest.png")
        site.update()
    site.update()
    site.assert_each_once()


def test_with_nothing_new_nothing_changes(running, tmp_path):
    before = snapshot(tmp_path)
    done = running.update()
    assert (done.out, done.err) == ("", "")
    assert snapshot(tmp_path) == before


def test_a_folder_that_is_copied_again_or_moved_is_not_new(running, tmp_path):
    model = running.model.read_bytes()
    running.frames = shutil.copytree(running.frames, tmp_path / "moved", copy_function=shutil.copyfile)
    running.update()
    running.assert_each_once()
    assert running.model.read_bytes() == model
    assert Results.open(running.results).inputs == [str(running.frames)]


def test_handled_files_are_not_opened_again(running, monkeypatch):
    monkeypatch.setattr("hashlib.sha256", None)
    assert running.summary()["new"]["frames"] == 0


def test_old_frames_and_masks_may_be_deleted(running):
    for path in [*running.frames.iterdir(), *(running.results / "masks").iterdir()]:
        path.unlink()
    running.update()
    running.arrive(1)
    running.update()
    assert [row["frame"] for row in running.rows()] == running.sent
    assert list(snapshot(running.results / "masks")) == ["f20.png"]


def test_a_half_uploaded_file_is_retried_silently(running):
    running.arrive(1)
    path = running.frames / "f20.png"
    whole = path.read_bytes()
    path.write_bytes(whole[:500])
    assert (running.update().err, len(running.rows())) == ("", 20)
    path.write_bytes(whole)
    running.update()
    running.assert_each_once()


def test_a_file_that_changes_while_it_is_read_waits_for_the_next_run(running, monkeypatch):
    read = Reader.read

    def overwritten(*arguments):
        running.put("latest.png", running.pictures[30], age=5)
        return read(*arguments)

    running.arrive(1, "latest.png")
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "read", overwritten)
        assert running.summary()["new"]["frames"] == 0
    running.update()
    running.assert_each_once()


@pytest.mark.parametrize("frames", [0, 20])
def test_an_old_broken_file_is_reported_once_and_handled_when_mended(site, frames):
    site.arrive(frames)
    broken = site.frames / "broken.png"
    broken.touch()
    os.utime(broken, (time.time() - 61,) * 2)
    assert "broken.png: the file is empty" in site.update().err
    assert site.update().err == ""
    site.arrive(20)
    site.put("broken.png", site.pictures[-1])
    site.update()
    first, second = (row for row in site.rows() if row["frame"] == "broken.png")
    assert (first["verdict"], second["name"]) == ("unreadable", "broken")


def test_a_stack_that_grows_gives_only_its_new_frames(site, tmp_path):
    site.frames = tmp_path / "stack.npy"
    for length in (5, 22, 25):
        np.save(site.frames, site.pictures[:length])
        site.update()
    site.sent = [str(index) for index in range(25)]
    site.assert_each_once()


def test_a_clip_among_stills(running):
    first, second = map(Image.fromarray, running.pictures[20:22])
    first.save(running.frames / "clip.tif", save_all=True, append_images=[second])
    running.update()
    running.update()
    assert [row["name"] for row in running.rows()[20:]] == ["clip/000000", "clip/000001"]


def test_every_counts_across_runs(site):
    for count in (39, 2, 1, 1):
        site.arrive(count)
        site.update("--every", 2)
    site.sent = site.sent[::2]
    site.assert_each_once()


def test_acting_on_objects(running, tmp_path):
    options = "--exit-code", "--collect", running.frames / "kept", "--masks", "objects", "--recursive"
    path = running.put("visitor.png", with_block(running.pictures[19]))
    running.update(*options, "--overlays", code=4)
    running.update(*options, code=0)
    assert (running.frames / "kept/visitor.png").read_bytes() == path.read_bytes()
    assert (running.results / "overlays/visitor.jpg").exists()
    running.put("again.png", with_block(running.pictures[18]))
    told = running.summary("--masks", "none")
    assert [found["frame"] for found in told["new"]["found"]] == ["again.png"]
    assert (told["frames"], (running.results / "masks/again.png").exists()) == (22, False)


@pytest.mark.parametrize("half_life, expected", [("4", [0.25] * 3), ("1h20m", [0, 0.375, 1])])
def test_half_life_in_frames_or_in_time(running, monkeypatch, half_life, expected):
    running.put("a_20300101_000000.png", running.pictures[20])
    running.update()
    for number, stamp in enumerate(["20291231_235000", "20300101_002000", "20300601_000000"]):
        running.put(f"b{number}_{stamp}.png", running.pictures[21 + number])
    advance, given = models.advance, []
    monkeypatch.setattr(
        models, "advance", lambda *arguments: given.extend(arguments[2]) or advance(*arguments)
    )
    running.update("--half-life", half_life)
    assert given == expected


def test_a_backlog_under_a_half_life_fades_as_it_would_have_live(site):
    site.arrive(60)
    for number in range(20):
        site.put(f"parked{number}.png", with_block(site.pictures[60 + number % 10]))
    site.update("--half-life", 3)
    covered = [picture(site.results / f"masks/parked{number}.png")[8:20, 10:24].mean() for number in (0, 19)]
    assert covered[0] > 200 and covered[1] < 50


@pytest.mark.parametrize(
    "option, text", [("--half-life", "0"), ("--half-life", "3 moons"), ("--stale-after", "5")]
)
def test_a_bad_duration_is_wrong_usage(site, option, text):
    assert "12h or 7d" in refusal(*site.command, option, text, code=2)


def test_stale_warns_once_and_is_armed_again_by_new_frames(site):
    site.arrive(20, age=4000)
    assert "no frame has arrived" in site.update("--stale-after", "1h").err
    assert site.update("--stale-after", "1h").err == ""
    assert site.summary("--stale-after", "1h")["stale"]
    site.arrive(1, age=100)
    assert site.update("--stale-after", "1h").err == ""
    assert "no frame has arrived" in site.update("--stale-after", "1m").err


def test_a_frozen_picture_is_stale_although_its_clock_ticks(site):
    frozen = Camera(size=(30, 40), objects=0).shots(20)[-1].frame
    site.arrive(19, age=4000)
    site.put("last.png", frozen, age=4000)
    site.update("--sensitivity", 0)
    frozen[0, :3] += 1
    site.put("frozen.png", frozen)
    assert "frozen since" in site.update("--stale-after", "1h", "--sensitivity", 0).err
    site.arrive(1)
    assert not site.summary("--stale-after", "1h")["stale"]


def test_a_method_that_cannot_be_updated_is_refused_by_name(site):
    site.arrive(5)
    site.learning = ()
    assert "auto" in refusal(*site.command, "--method", "pca", code=2)
    rpca("learn", site.frames, "--method", "pca", "--rank", 1, "-o", site.model, "-q")
    assert "pca models cannot be updated" in refusal(*site.command, code=3)


def test_options_cannot_change_a_model_that_exists(running):
    assert "--rank" in refusal(*running.command, "--rank", 3, code=2)


def test_a_lasting_new_shape_is_learnt_and_told_once(site):
    site.learning = ()
    for number, shot in enumerate(Camera(size=(48, 64), objects=0).shots(20)):
        site.put(f"a{number}.png", shot.frame)
    site.update()
    for number, shot in enumerate(Camera(size=(36, 64), objects=0).shots(20, every=timedelta(minutes=1))):
        site.put(f"b{number}.png", shot.frame)
        if number == 2:
            assert site.summary()["new"]["counts"]["skipped"] == 3
    assert site.update().err.count("another shape") == 1
    assert {row["verdict"] for row in site.rows()[20:]} == {"empty"}
    assert picture(site.results / "masks/b19.png").shape == (36, 64)


def test_crons_bare_environment_and_a_read_only_input(site, tmp_path):
    site.arrive(21)
    before = snapshot(site.frames)
    site.frames.chmod(0o555)
    command = [sys.executable, "-m", "rpca_cli", *map(str, site.command)]
    done = subprocess.run(command, env={"HOME": str(tmp_path / "absent")}, capture_output=True, cwd="/")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    site.assert_each_once()
    assert snapshot(site.frames) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == [".cam.npz.lock", "cam", "cam.npz", "results"]


def test_a_run_from_cron_loads_only_what_it_needs(site):
    site.learning = ()
    site.arrive(3)
    rpca("learn", site.frames, "-o", site.model)
    command = [sys.executable, "-X", "importtime", "-m", "rpca_cli", *map(str, site.command)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "rpca_cli.results.pipeline" in imported
    assert not imported & {
        "rpca_cli.solvers.catalogue",
        "rpca_cli.outputs.report",
        "scipy",
        "rich",
        "jinja2",
        "imageio",
    }


def test_a_sound_file_that_we_failed_on_is_reported_once_and_tried_again(running, monkeypatch):
    def failed(self, ref, at_least=None):
        return Frame(ref, None, None, Verdict.UNREADABLE, "our fault", may_be_sound=True)

    running.arrive(1, age=100)
    with monkeypatch.context() as patch:
        patch.setattr(Reader, "read", failed)
        assert ["our fault" in running.update().err for _ in range(2)] == [True, False]
    running.update()
    assert [row["verdict"] == "unreadable" for row in running.rows()[20:]] == [False]
