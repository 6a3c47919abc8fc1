"""The default, with the real weights, on generated scenes that no network was trained on."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import rpca_cli
from benchmarks.labelled import Labelled, load
from rpca_cli.core.records import LearnSettings
from rpca_cli.models import judge_each, learn_model
from rpca_cli.models.networks import runtime
from rpca_cli.models.scene.detection import head
from rpca_cli.models.scene.detection.masks import find_objects
from rpca_cli.models.scene.detection.network import Logits
from sample_data.figures import sprite
from tests.scenes import f_measure

SAMPLE = Path(__file__).parents[3] / "sample_data"


@pytest.fixture
def with_weights(real_weights, monkeypatch):
    monkeypatch.setenv("RPCA_WEIGHTS", str(real_weights))


def judged(frames, seconds_apart):
    source = Labelled("", list(frames), {}, times=[1e9 + seconds_apart * at for at in range(len(frames))])
    model = learn_model(source, LearnSettings())
    return list(judge_each(model, source.read(range(len(frames))), range(len(frames))))


def stills(day, count):
    noise = np.random.default_rng(0).integers(0, 3, (count, 120, 160, 1), np.uint8)
    return day.clean[:1].clip(0, 250).repeat(count, 0) + noise


def with_deer(frames, left=50):
    colour, cover = sprite("deer", 5, 1.0, 20)
    place = frames[:, 112 - len(cover) : 112, left : left + cover.shape[1]]
    place[:] = colour + (1 - cover[..., None]) * place


def test_the_sample_datas_visitors_are_found_and_outlined(with_weights):
    sample = load(SAMPLE, SAMPLE).only(range(0, 60, 2))
    frames, truth = np.stack(sample.frames), np.stack([sample.truth[at] > 200 for at in range(30)])
    found = rpca_cli.detect_outliers(rpca_cli.learn(frames), frames)
    assert found.keep[truth.sum((1, 2)) > 50].all() and found.keep[~truth.any((1, 2))].sum() <= 1
    assert f_measure(found.mask, truth) > 0.88


def test_an_animal_that_keeps_still_in_most_frames_is_found_and_its_place_is_not(day, with_weights):
    frames = stills(day, 24)
    with_deer(frames[4:20])
    assert [len(one.blobs) for one in judged(frames, 60)] == [0] * 4 + [1] * 16 + [0] * 4


def test_what_never_moves_in_a_day_is_scenery(day, with_weights):
    frames = stills(day, 10)
    with_deer(frames)
    assert {one.verdict for one in judged(frames, 3600)} == {"empty"}


def test_snow_on_the_lens_is_no_object(day, with_weights):
    frames, rng = day.clean[:16].copy(), np.random.default_rng(0)
    for frame in frames[6:10]:
        frame[:] = cv2.resize(rng.normal(205, 8, (4, 5)), (160, 120), interpolation=cv2.INTER_CUBIC)[
            ..., None
        ]
    assert {(one.verdict, one.blobs) for one in judged(frames, 3600)[6:10]} == {("obstructed", ())}


def test_the_body_parts_objects_that_touch_and_joins_the_pieces_of_one():
    def objects(outline, body):
        outline, body = (np.where(flags, np.float32(6), np.float32(-6)) for flags in (outline, body))
        presence = np.where(whole, np.float32(6), np.float32(-6))
        return len(find_objects(Logits(outline, presence), 0.5, (40, 60), body=body).blobs)

    whole = np.zeros((40, 60), bool)
    whole[10:30, 10:50] = True
    parted = whole & (np.abs(np.arange(60) - 30) > 2)
    assert (objects(whole, parted), objects(parted, whole)) == (2, 1)


@pytest.mark.skipif(cv2.__version__ < "5", reason="older versions cannot run the networks")
def test_opencv_runs_the_head_as_onnx_runtime_does(monkeypatch):
    rng = np.random.default_rng(0)
    inputs = head.head_inputs(rng.normal(0, 0.3, (3, 60, 84)).astype(np.float32), (5, 7), None, None)
    wanted = head.see(inputs)
    monkeypatch.setattr(head, "session_of", lambda path: runtime._OpenCvSession(path.read_bytes()))
    for got, one in zip(head.see(inputs), wanted, strict=True):
        np.testing.assert_allclose(got, one, atol=1e-2)
