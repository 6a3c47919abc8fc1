"""The benchmarks of quality reach into the stages of `auto`, so they must be kept in step with them."""

import sys

import cv2
import numpy as np
import pytest

from benchmarks import field, quality
from benchmarks.ablations import without
from benchmarks.labelled import Labelled
from tests.scenes import scene


def labelled(count, minutes, car_stays=0, shade=0, **settings):
    """A red car stands in the first `car_stays` frames. `shade` darkens each frame unevenly."""
    frames, truth, _ = scene(count, minutes, **{"size": (60, 80), "objects": 0.8, **settings})
    car = np.s_[:car_stays, 36:52, 10:34]
    frames[car], truth[car] = frames[car].mean((1, 2), keepdims=True) * (1.8, 0.4, 0.4), True
    for frame, knots in zip(frames, np.random.default_rng(0).random((count, 3, 3)), strict=True):
        frame[:] = frame * np.exp(-shade * cv2.resize(knots, frame.shape[1::-1]))[..., None]
    return Labelled("", list(frames), {place: mask * np.uint8(255) for place, mask in enumerate(truth)})


SHAKY_NIGHT = {"count": 16, "minutes": 80, "car_stays": 7, "night": True, "shake": 1.5, "seed": 4}
PARKED_CAR = {"count": 16, "minutes": 80, "car_stays": 11, "seed": 4}
BURST = {"count": 8, "minutes": 1 / 60, "objects": 1, "seed": 6}
WORK_FOR = {
    "alignment": SHAKY_NIGHT,
    "states": {"count": 20, "minutes": 70, "infrared": True, "size": (120, 160), "objects": 0.6, "seed": 5},
    "initialisation": PARKED_CAR,
    "ghosts": PARKED_CAR,
    "gain": {"count": 12, "minutes": 20, "shade": 3, "seed": 4},
    "reinclusion": SHAKY_NIGHT,
    "neighbours": BURST,
    "network": BURST,
}


@pytest.mark.parametrize("stage", WORK_FOR)
def test_switching_a_stage_off_makes_the_masks_worse(stage):
    sequence = labelled(**WORK_FOR[stage])
    with without(stage):
        worse = quality.score(sequence, quality.masks_of(sequence, "pixels"))
    assert quality.score(sequence, quality.masks_of(sequence, "pixels")) > worse + 0.02


def test_the_benchmark_prints_a_row_and_draws_a_sheet(captures, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["quality", str(captures), "--sheet", str(tmp_path / "worst.jpg")])
    quality.main()
    assert float(capsys.readouterr().out.splitlines()[-1].split("|")[2]) > 0.8
    assert (tmp_path / "worst.jpg").exists()


def test_the_field_benchmark_counts_frames_and_boxes(labelled_data, monkeypatch, capsys):
    monkeypatch.setattr(
        sys, "argv", ["field", str(labelled_data), "--manifest", str(labelled_data / "m.toml")]
    )
    field.main()
    split, _, _, cameras, *figures = (
        capsys.readouterr().out.splitlines()[-1].strip("| ").replace("|  |", "| - |").split(" | ")
    )
    assert (split, cameras) == ("train", "1") and all(float(figure.split()[0]) > 0.6 for figure in figures)
