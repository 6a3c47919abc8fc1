"""What the pipeline promises a backend, and what it does with the backend's answers."""

from dataclasses import replace

import numpy as np
import pytest

import rpca_cli
from rpca_cli.core.execution import executor
from rpca_cli.core.records import Reach
from rpca_cli.core.sequence.neighbours import neighbourhoods
from rpca_cli.models.eigenspace.backend import EigenspaceBackend
from sample_data.generate import save_image
from tests.running import picture, refusal, rows, rpca, summary

ONLINE = ("--method", "oja", "--rank", 2, "--param", "tolerance=1000")


def noise(count):
    return np.random.default_rng(0).integers(100, 104, (count, 30, 40), np.uint8)


@pytest.fixture
def cam(tmp_path):
    """22 frames, named by the minute, of which the one at minute 5 is damaged."""
    for minute, frame in enumerate(noise(22)):
        save_image(tmp_path / f"cam/20250601_12{minute:02}00.png", frame)
    (tmp_path / "cam/20250601_120500.png").write_bytes(b"damaged")
    return tmp_path / "cam"


@pytest.mark.parametrize("length", [1, 5])
def test_a_backend_sees_the_adjacent_frames_and_their_times(cam, tmp_path, monkeypatch, length):
    alone = EigenspaceBackend.judge

    def judge(self, frames, wanted, criteria):
        for before, frame, after in neighbourhoods(frames, wanted, 1):
            gaps = [other and other.time - frame.time for other in before + after]
            yield replace(next(alone(self, [frame], range(1), criteria)), reason=str(gaps))

    monkeypatch.setattr(EigenspaceBackend, "judge", judge)
    monkeypatch.setattr(EigenspaceBackend, "reach", Reach(judging=1))
    monkeypatch.setattr(executor, "_CHUNK_FRAMES", length)
    rpca("detect-outliers", cam, *ONLINE, "-o", tmp_path / "out")
    seen = [row["reason"] for row in rows(tmp_path / "out/frames.csv") if row["verdict"] != "unreadable"]
    first, middle, last = "[None, 60.0]", "[-60.0, 60.0]", "[-60.0, None]"
    across_the_damaged = "[-60.0, 120.0]", "[-120.0, 60.0]"
    assert seen == [first, *[middle] * 3, *across_the_damaged, *[middle] * 14, last]


def test_advice_is_given_once_in_a_run_and_under_update_once_in_a_models_life(cam, tmp_path, monkeypatch):
    from rpca_cli.models.eigenspace import backend

    plain = backend.judge_frame
    monkeypatch.setattr(backend, "judge_frame", lambda *given: replace(plain(*given), advice="try another"))
    assert rpca("detect-outliers", cam, *ONLINE, "-o", tmp_path / "batch").err.count("try another") == 1
    update = "update", cam, *ONLINE, "-m", tmp_path / "m.npz", "-o", tmp_path / "out", "-q"
    assert rpca(*update).err.count("try another") == 1
    save_image(cam / "later.png", noise(1)[0])
    assert not rpca(*update).err
    with pytest.warns(UserWarning, match="try another") as told:
        rpca_cli.detect_outliers(rpca_cli.load_model(tmp_path / "m.npz"), noise(3))
    assert len(told) == 1


@pytest.mark.parametrize("min_size, widths", [(None, [3, 8]), (1, [1, 3, 8]), (4, [8]), ("25%", [])])
def test_min_size_leaves_out_smaller_things(min_size, widths):
    frame = noise(1)
    frame[0, 2, 2] = frame[0, 6:9, 6:9] = frame[0, 15:17, 20:28] = 250
    asked = rpca_cli.detect_outliers(rpca_cli.learn(noise(9), method="pca", rank=1), frame, min_size=min_size)
    learnt = rpca_cli.detect_outliers(
        rpca_cli.learn(noise(9), method="pca", rank=1, min_size=min_size), frame
    )
    assert asked.objects == learnt.objects
    assert sorted(blob.width for blob in asked.objects[0]) == widths
    assert asked.verdict == ["objects" if widths else "empty"]


def test_min_size_is_taken_with_a_saved_model(cam, tmp_path):
    rpca("learn", cam, *ONLINE, "-o", tmp_path / "m.npz")
    frame = noise(1)[0]
    frame[6:9, 6:9] = 250
    save_image(tmp_path / "new/a.png", frame)
    command = tmp_path / "new", "-m", tmp_path / "m.npz", "-o", tmp_path / "out", "--min-size"
    assert summary("detect-outliers", *command, "10%")["counts"]["empty"] == 1
    rpca("reconstruct", *command, 4, "--fill", "outliers")
    assert (picture(tmp_path / "out/reconstructions/a.png") == frame).all()
    for wrong in ("0", "-1", "150%", "nan", "small"):
        assert "such as 2%" in refusal("detect-outliers", *command, wrong, code=2)
