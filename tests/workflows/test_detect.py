import itertools
import json
import shutil
from datetime import timedelta

import numpy as np
import pytest
from PIL import Image

from rpca_cli.core.execution.processes import WorkerProcess
from sample_data.generate import START, Camera, save_image, save_shots
from tests.running import (
    QUICK,
    copy_frames,
    failing_write,
    picture,
    refusal,
    results,
    rows,
    rpca,
    snapshot,
    summary,
)


@pytest.fixture
def frames(captures, tmp_path):
    return copy_frames(captures, tmp_path / "in")


def detect(frames, out, *options, code=0):
    return rpca("detect-outliers", frames, "-o", out, *QUICK, *options, code=code)


def with_objects(out):
    return {row["frame"] for row in rows(out / "frames.csv") if row["verdict"] == "objects"}


def test_the_main_job_needs_no_flag_and_its_files_agree(captures, tmp_path):
    said = summary("detect-outliers", captures / "frames", "-o", tmp_path)
    table, boxes = rows(tmp_path / "frames.csv"), rows(tmp_path / "objects.csv")
    columns = "frame,time,verdict,outlier_fraction,objects,score,name,reason,event,width,height,time_source"
    assert ",".join(table[0]) == f"{columns},class,label,kind,kind_source,count,judged_by"
    assert {(row["width"], row["height"], row["time_source"]) for row in table} == {("80", "60", "name")}
    assert [row["frame"] for row in table] == sorted(path.name for path in (captures / "frames").iterdir())
    for row in table:
        with Image.open(tmp_path / f"masks/{row['name']}.png") as image:
            assert (image.mode, image.size) == ("L", (80, 60))
            mask = np.asarray(image)
        assert set(np.unique(mask)) <= {0, 255}
        assert float(row["outlier_fraction"]) == pytest.approx((mask > 0).mean(), abs=1e-6)
        assert int(row["objects"]) == sum(box["frame"] == row["frame"] for box in boxes)
    assert said["counts"]["objects"] == len(with_objects(tmp_path)) > 0
    assert len(said.pop("alerts")) == said["events"] and said.pop("alerting_frames") == said["with_objects"]
    assert json.loads((tmp_path / "run.json").read_text()) == {"format_version": 4, **said}
    times = {name: time for name, (_, time) in snapshot(tmp_path).items()}
    assert times["run.json"] == max(times.values())


def test_results_depend_on_neither_jobs_nor_saving_the_model(captures, tmp_path):
    for jobs in (1, 3):
        rpca("detect-outliers", captures / "frames", "-o", tmp_path / str(jobs), "--jobs", jobs)
    rpca("detect-outliers", captures / "frames", "-m", tmp_path / "1/model.npz", "-o", tmp_path / "saved")
    first = results(tmp_path / "1")
    assert results(tmp_path / "3") == first
    del first["model.npz"]
    assert results(tmp_path / "saved") == first


def test_a_long_run_uses_worker_processes_and_gives_the_same(captures, tmp_path, monkeypatch):
    rpca("detect-outliers", captures / "frames", "-o", tmp_path / "threads", "--overlays")
    tasks, call = [], WorkerProcess.__call__
    monkeypatch.setattr(WorkerProcess, "__call__", lambda self, task: tasks.append(task) or call(self, task))
    monkeypatch.setattr("rpca_cli.results.pipeline._LEAST_FRAMES_FOR_PROCESSES", 10)
    monkeypatch.setattr("rpca_cli.results.pipeline._FRAMES_PER_PROCESS", 10)
    monkeypatch.setattr("rpca_cli.results.pipeline.chunk_length", lambda shape, reach: 5)
    rpca("detect-outliers", captures / "frames", "-o", tmp_path / "processes", "--overlays", "--jobs", 2)
    assert tasks
    assert results(tmp_path / "processes") == results(tmp_path / "threads")


def test_bad_frames_are_named_once_and_the_run_goes_on(frames, tmp_path):
    (frames / "cut.png").write_bytes(min(frames.iterdir()).read_bytes()[:200])
    save_image(frames / "logo.png", np.zeros((10, 90, 3), np.uint8))
    done = detect(frames, tmp_path / "out", "-q")
    assert not done.out
    assert sorted(line.split(": ")[2] for line in done.err.splitlines()) == ["cut.png", "logo.png"]
    bad = rows(tmp_path / "out/frames.csv")[-2:]
    assert [row["verdict"] for row in bad] == ["unreadable", "skipped"]
    assert all(row["reason"] for row in bad)
    assert len(list((tmp_path / "out/masks").iterdir())) == 8


def test_a_rerun_leaves_nothing_stale_and_touches_nothing_else(frames, tmp_path):
    out = tmp_path / "out"
    detect(frames, out, "--overlays")
    assert picture(min((out / "overlays").iterdir())).shape == (60, 80, 3)
    rpca("reconstruct", frames, "-m", out / "model.npz", "-o", out)
    (out / "masks/drawn.png").write_bytes(b"mine")
    others = {name: file for name, file in snapshot(out).items() if "recon" in name or "drawn" in name}
    rpca("detect-outliers", frames, "-m", out / "model.npz", "-o", out, "--every", 4, "--format", "npz")
    masks = {f"masks/{path.stem}.npz" for path in sorted(frames.iterdir())[::4]}
    tables = "frames.csv", "objects.csv", "events.csv", "near_misses.csv", "tracks.csv"
    assert snapshot(out).keys() == {*others, *masks, *tables, "run.json", "model.npz"}
    assert others.items() <= snapshot(out).items()


def test_a_full_disk_at_any_write_leaves_one_run_or_the_other(captures, tmp_path, monkeypatch):
    frames = copy_frames(captures, tmp_path / "in", 3)
    detect(frames, tmp_path / "before", "--format", "npz")
    detect(frames, tmp_path / "after")
    before, after = (results(tmp_path / name) for name in ("before", "after"))
    for step in itertools.count(1):
        out = shutil.copytree(tmp_path / "before", tmp_path / str(step))
        with failing_write(monkeypatch, step) as tried:
            done = detect(frames, out, code=None)
        if len(tried) < step:
            break
        assert not done.code or ((done.code, done.err.count("\n")) == (1, 1) and "No space left" in done.err)
        # Among the final moves there is a mixture, which lacks run.json.
        assert results(out) in (before, after) or not (out / "run.json").exists()
        if step % 4 == 0:
            detect(frames, out)
            assert results(out) == after
    assert step > 20


def test_inputs_survive_when_the_output_is_their_folder(frames):
    before = snapshot(frames)
    for _ in range(2):
        detect(
            frames, frames, "-r", "--overlays", "--collect", frames / "keep", "--eigenimages", frames / "e"
        )
    assert before.items() <= snapshot(frames).items()
    assert len(rows(frames / "frames.csv")) == len(before)


def test_masks_that_are_this_runs_input_are_not_overwritten(frames, tmp_path):
    out = tmp_path / "out"
    detect(frames, out)
    before = snapshot(out)
    assert "is an input" in refusal("detect-outliers", out / "masks", "-o", out, *QUICK, code=2)
    last = max((out / "masks").iterdir())
    command = "detect-outliers", frames, "-m", out / "model.npz", "-o", out
    assert last.name in refusal(*command, "--ignore", last, code=2)
    assert snapshot(out) == before


@pytest.fixture
def visits(tmp_path):
    """A still scene with a square in two frames, and the command that applies a model of it."""
    rng = np.random.default_rng(0)
    scene = rng.integers(80, 120, (30, 40, 3))
    for number in range(12):
        frame = (scene + rng.integers(0, 4, scene.shape)).astype(np.uint8)
        if number in (9, 11):
            frame[5:20, 5:20] = 250
        save_image(tmp_path / f"{'quiet' if number < 8 else 'card/DCIM'}/{number}.png", frame)
    rpca("learn", tmp_path / "quiet", *QUICK, "-o", tmp_path / "model.npz")
    return "detect-outliers", "-r", "-m", tmp_path / "model.npz", "-o", tmp_path / "out"


def test_masks_and_overlays_can_be_limited_to_objects(visits, tmp_path):
    def written():
        return {name for name in snapshot(tmp_path / "out") if "/" in name}

    rpca(*visits, tmp_path / "card/DCIM", "--masks", "objects", "--overlays")
    assert written() == {"masks/9.png", "masks/11.png", "overlays/9.jpg", "overlays/11.jpg"}
    rpca(*visits, tmp_path / "card", "--masks", "none")
    assert not written()


def test_the_exit_code_tells_whether_objects_were_found(visits, tmp_path):
    assert rpca(*visits, tmp_path / "quiet", "--exit-code", code=None).code == 0
    assert rpca(*visits, tmp_path / "card", code=None).code == 0
    assert json.loads(rpca(*visits, tmp_path / "card", "--exit-code", "--json", code=4).out)["judged"] == 4


def test_collected_copies_follow_a_rerun_while_their_originals_exist(visits, tmp_path):
    card, keep = tmp_path / "card", tmp_path / "keep"
    for _ in range(2):
        rpca(*visits, card, "--collect", keep)
    assert snapshot(keep) == {name: snapshot(card)[name] for name in ("DCIM/9.png", "DCIM/11.png")}
    (card / "DCIM/9.png").unlink()
    (keep / "DCIM/10.png").write_bytes((card / "DCIM/10.png").read_bytes())
    rpca(*visits, card, "--collect", keep, "--ignore", "0,0,25,25")
    assert snapshot(keep).keys() == {"DCIM/9.png", "DCIM/10.png"}


def test_a_new_card_with_the_same_names_overwrites_no_copy(visits, tmp_path):
    card, keep = tmp_path / "card/DCIM", tmp_path / "keep"
    rpca(*visits, card, "--collect", keep)
    first = snapshot(keep)
    save_image(card / "9.png", picture(card / "11.png") + 1)
    rpca(*visits, card, "--collect", keep)
    assert snapshot(keep) == first | {"9-2.png": snapshot(card)["9.png"]}


def test_frames_of_a_stack_are_collected_as_pictures(visits, tmp_path):
    stack = np.stack([picture(tmp_path / f"card/DCIM/{number}.png") for number in (8, 9)])
    np.save(tmp_path / "stack.npy", stack)
    rpca(*visits, tmp_path / "stack.npy", "--collect", tmp_path / "keep")
    assert snapshot(tmp_path / "keep").keys() == {"000001.png"}
    assert (picture(tmp_path / "keep/000001.png") == stack[1]).all()


def test_a_model_for_another_shape_is_refused(visits, tmp_path):
    save_image(tmp_path / "tall/0.png", np.zeros((40, 20, 3), np.uint8))
    assert "20×40" in refusal(*visits, tmp_path / "tall", code=3)
    assert not (tmp_path / "out").exists()


def test_feature_vectors_get_their_masks_as_arrays(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(9, 12)))
    detect(tmp_path / "x.npy", tmp_path / "out", "--overlays")
    with np.load(tmp_path / "out/masks/000008.npz") as arrays:
        assert (arrays["mask"].dtype, arrays["mask"].shape) == (bool, (12,))
        assert arrays["evidence"].dtype == np.float32


def test_a_camera_that_was_re_aimed_is_told_once(tmp_path):
    shots = Camera(size=(60, 80), reaimed_at=START + timedelta(minutes=195)).shots(40)
    paths = save_shots(shots, tmp_path / "in")
    done = rpca("detect-outliers", tmp_path / "in", "-o", tmp_path / "out", "-q")
    moved = [row["frame"] for row in rows(tmp_path / "out/frames.csv") if row["verdict"] == "camera-moved"]
    assert moved == [paths[20].name]
    assert done.err.count("the camera moved") == 1
    assert (tmp_path / f"out/masks/{paths[20].stem}.png").exists()
