"""`reconstruct --plate`, on a generated scene whose empty picture is known."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from rpca_cli.frames import open_frames
from rpca_cli.models.plate import make_plate, sampling
from tests.running import picture, refusal, rpca, summary

HEIGHT, WIDTH = 96, 128


def texture(seed, blur=1.2, contrast=25):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(HEIGHT, WIDTH, 3)), (0, 0), blur)
    return contrast * noise / noise.std()


SCENE = (130 + texture(0)).clip(0, 255)


def with_people(places, seed=1):
    """A frame with a dark figure at each x."""
    frame = SCENE.copy()
    for x in places:
        frame[30:80, x : x + 20] = 30 + texture(seed, contrast=6)[:50, :20]
    return frame


def save(folder, frames):
    folder.mkdir()
    for number, frame in enumerate(frames):
        noisy = frame + np.random.default_rng(number).normal(0, 1, frame.shape)
        Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8)).save(folder / f"{number:03}.png")
    return folder


def plate_of(folder, *options):
    said = summary("reconstruct", folder, "--plate", *options, "-o", folder.with_suffix(".png"))
    return picture(folder.with_suffix(".png")), said["never_seen"]


def test_someone_who_stands_still_most_of_the_time_is_removed(tmp_path):
    frames = [with_people([20])] * 7 + [with_people([x]) for x in (50, 75, 100)]
    plate, unseen = plate_of(save(tmp_path / "in", frames))
    assert np.abs(plate - SCENE).max() < 12 and unseen == 0


def test_the_plate_is_in_daylight_and_evenly_exposed(tmp_path):
    days = [with_people([12 * n], n) * gain for n, gain in enumerate((1, 0.85, 1.15, 0.9, 1.1, 1))]
    plate, _ = plate_of(save(tmp_path / "in", days + [SCENE * 0.15] * 5))
    assert np.abs(plate - SCENE).mean() < 4


def test_a_shaken_camera_gives_a_sharp_plate(tmp_path):
    shifts = [(0, 0), (2, -1), (-3, 2), (1, 3), (-2, -2)]
    frames = [np.roll(with_people([22 * n], n), shift, (0, 1)) for n, shift in enumerate(shifts)]
    plate, _ = plate_of(save(tmp_path / "in", frames))
    assert min(np.abs(plate - np.roll(SCENE, shift, (0, 1)))[8:-8, 8:-8].mean() for shift in shifts) < 2


def test_a_place_that_is_always_covered_is_reported(tmp_path):
    frames = [SCENE.copy() for _ in range(6)]
    for number, frame in enumerate(frames):
        frame[24:72, 32:96] = (40 + 35 * number + texture(number + 1))[:48, :64]
    done = rpca("reconstruct", save(tmp_path / "in", frames), "--plate", "-o", tmp_path / "a.jpg")
    assert "never seen" in done.err
    assert plate_of(tmp_path / "in")[1] == pytest.approx(0.25, abs=0.06)


def test_gaps_are_filled_from_any_frame_and_the_sample_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_SAMPLED", 4)
    stack = np.repeat(280 + SCENE[None, ..., 0] / 10, 30, axis=0).astype(np.float32)
    stack[np.arange(30) != 13, 40:60, 40:60] = np.nan
    stack[:, :8, :8] = np.nan
    np.save(tmp_path / "a.npy", stack)
    said = summary("reconstruct", tmp_path / "a.npy", "--plate", "-o", tmp_path / "a.tif")
    plate = tifffile.imread(tmp_path / "a.tif")
    assert said["sampled"] <= 6 and said["never_seen"] == pytest.approx(64 / plate.size, abs=0.002)
    assert np.nanmax(np.abs(plate - stack[13])) < 0.3 and plate.min() > 280 and plate.max() < 306
    assert ".tif" in refusal("reconstruct", tmp_path / "a.npy", "--plate", "-o", tmp_path / "a.png", code=2)


@pytest.mark.parametrize("frames", [[SCENE], [SCENE * 0] * 2, [SCENE[:3, :5]] * 3])
def test_the_least_inputs_give_themselves(tmp_path, frames):
    plate = make_plate(open_frames([save(tmp_path / "in", frames)]))
    assert np.abs(plate.pixels - frames[0]).max() < 6


def test_no_frame_is_overwritten(tmp_path):
    first, *others = sorted(save(tmp_path / "in", [SCENE] * 3).iterdir())
    before = first.read_bytes()
    assert "input" in refusal("reconstruct", first.parent, "--plate", "-o", first, code=2)
    assert "among the frames" in refusal("reconstruct", "--plate", "-o", first, *others, code=2)
    assert "names a picture" in refusal(
        "reconstruct", first.parent, "--plate", "-o", tmp_path / "out", code=2
    )
    assert first.read_bytes() == before
