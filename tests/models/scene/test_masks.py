"""What `auto` must handle with no options. None of these seeds is among those the detector was fitted to."""

from datetime import timedelta

import cv2
import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes

import rpca_cli
from rpca_cli.models.scene.registration.alignment import Shifts
from sample_data.camera import START
from tests.scenes import detected, f_measure, scene


def hours(count):
    return START + timedelta(hours=count)


SCENES = {
    "objects in every frame": {"objects": 1},
    "a day and a night": {"night": True, "count": 30, "minutes": 60},
    "infrared": {"infrared": True, "count": 20, "minutes": 70},
    "a burst": {"count": 5, "minutes": 0.12, "objects": 1},
    "shake": {"shake": 2},
    "shadows": {"shadows": True},
    "a clock": {"clock": True, "size": (240, 320)},
    "a car for the first two thirds": {"parked": (hours(-1), hours(4.5))},
    "re-aimed halfway": {"reaimed_at": hours(3.3)},
}


@pytest.mark.parametrize("settings", SCENES.values(), ids=SCENES)
def test_masks_are_good(settings):
    frames, truth, _ = scene(seed=5, **settings)
    assert f_measure(detected(frames).mask, truth) > 0.85


@pytest.mark.parametrize(
    "settings", [{}, {"clock": True, "size": (240, 320)}, {"night": True, "minutes": 45}], ids=str
)
def test_an_empty_scene_is_empty(settings):
    frames, _, _ = scene(seed=3, objects=0, **settings)
    assert detected(frames).verdict.count("empty") >= len(frames) - 1


@pytest.mark.parametrize(
    "frames",
    [
        np.tile(np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8), (6, 1, 1, 1)),
        np.zeros((4, 30, 40), np.uint8),
        np.full((4, 30, 40), 3.5, np.float32),
        np.random.default_rng(0).normal(100, 20, (20, 60, 80)).astype(np.float32),
        np.full((3, 1, 1), 9, np.uint8),
    ],
    ids=["identical", "black", "flat", "noise", "one pixel"],
)
def test_frames_with_nothing_in_them_are_empty(frames):
    found = detected(frames)
    assert set(found.verdict) == {"empty"} and not found.mask.any()


@pytest.mark.parametrize("tone", [(200, 200, 200), (20, 20, 20), (100, 120, 70)])
def test_an_object_that_fills_half_the_frame_has_no_holes(day, tone):
    frame, grain = day.clean[8].copy(), np.random.default_rng(0).normal(0, 30, (80, 120))
    frame[30:110, 20:140] = (tone + cv2.GaussianBlur(grain, (0, 0), 1.5)[..., None]).clip(0, 255)
    found = rpca_cli.detect_outliers(day.model, frame[None])
    assert found.verdict == ["objects"] and found.mask[0, 30:110, 20:140].mean() > 0.9
    assert np.array_equal(binary_fill_holes(found.mask[0]), found.mask[0])


@pytest.mark.parametrize("tone", [(40, 50, 120), (170, 170, 170)])
def test_an_object_that_rests_is_found_in_each_frame_of_its_stay(tone):
    frames = scene(32, 1, objects=0, seed=4)[0].copy()
    frames[10:15, 60:100, 30:100] = tone
    found = detected(frames)
    assert found.verdict == ["empty"] * 10 + ["objects"] * 5 + ["empty"] * 17
    assert found.mask[10:15, 60:100, 30:100].mean() > 0.9


@pytest.mark.parametrize("factor", [np.uint16(16), np.float32(1 / 255)], ids=["12 bits", "float"])
def test_the_units_do_not_matter(day, factor):
    assert f_measure(detected(day.frames * factor).mask, day.truth) > 0.9


def test_sensitivity_grows_the_masks_steadily(day):
    masks = [
        rpca_cli.detect_outliers(day.model, day.frames, sensitivity=s).mask for s in np.linspace(0, 1, 5)
    ]
    areas, recalls = [mask.sum() for mask in masks], [mask[day.truth].mean() for mask in masks]
    assert (np.diff(areas) > 0).all() and (np.diff(recalls) >= 0).all()


@pytest.mark.parametrize("box", [np.s_[60:110, 20:140], np.s_[75:100, 60:90]], ids=["wide", "narrow"])
def test_a_region_restricts_the_masks_and_no_more(day, box):
    region = np.zeros((120, 160), bool)
    region[box] = True
    found = detected(day.frames, region=region)
    assert not found.mask[:, ~region].any() and set(found.verdict) == {"empty", "objects"}
    assert f_measure(found.mask, day.truth & region) > 0.9


def test_the_values_of_missing_pixels_do_not_matter(day):
    missing = np.random.default_rng(0).random(day.truth.shape) < 0.2
    black, white = (np.where(missing[..., None], np.uint8(value), day.frames) for value in (0, 255))
    masks = detected(black, missing=missing).mask
    assert np.array_equal(masks, detected(white, missing=missing).mask)
    assert f_measure(masks, day.truth & ~missing) > 0.88


def test_a_frame_depends_on_its_two_neighbours_and_no_others(day):
    together = rpca_cli.detect_outliers(day.model, day.frames).evidence[17]
    among_three = rpca_cli.detect_outliers(day.model, day.frames[16:19]).evidence[1]
    assert np.abs(together - among_three).mean() < 0.01


def test_the_border_of_an_ignored_part_is_no_object_at_night():
    frames, _, _ = scene(30, 50, infrared=True, objects=0, seed=9)
    frames[:, :20], region = 255, np.ones((120, 160), bool)
    frames[:, :20, ::4], region[:20] = 0, False
    assert not detected(frames, region=region).mask[:, :30].any()


def test_a_spot_on_a_blank_16_bit_field_is_the_only_object():
    light = np.full((24, 128, 128), 5, np.float32)
    for index in range(1, 24, 4):
        cv2.circle(light[index], (30 + index, 60 + index), 4, 900, -1)
    found = detected((100 + np.random.default_rng(0).poisson(light)).astype(np.uint16))
    assert found.verdict == ["objects" if index % 4 == 1 else "empty" for index in range(24)]
    assert found.mask.mean((1, 2)).max() < 0.02


def test_auto_refuses_to_pass_a_given_memory_limit(day):
    with pytest.raises(rpca_cli.InputError, match="--scale"):
        rpca_cli.learn(day.frames, max_memory=5_000_000)


@pytest.mark.parametrize(("side", "peak", "shift"), [(20, 12, 0), (20, 40, 3), (100, 12, 3)])
def test_a_small_region_that_a_car_may_fill_needs_a_surer_match_to_be_shifted(side, peak, shift):
    known = np.zeros((1, 120, 160))
    known[:, :side, :side] = 1
    assert Shifts(np.array([[3.0, 0, 0, 0]]), np.array([peak])).within(known).offsets[0, 0] == shift
