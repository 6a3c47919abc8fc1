"""When `auto` uses the features, and what it does without them. The weights are random, or missing."""

import numpy as np
import pytest

import rpca_cli
from benchmarks.labelled import Labelled
from rpca_cli.core.records import Observation
from rpca_cli.models import advance, can_settle, judge_each, to_arrays
from rpca_cli.models.scene.detection import evidence, tracing
from rpca_cli.models.scene.features import extraction
from rpca_cli.models.scene.footage import SampleTimes, is_filmed
from rpca_cli.models.scene.learning.learn_scene import learn_scene
from rpca_cli.models.scene.placement import placed_frames
from tests.scenes import f_measure, scene


@pytest.fixture
def with_weights(random_weights, monkeypatch):
    return lambda: monkeypatch.setenv("RPCA_WEIGHTS", str(random_weights))


@pytest.fixture
def passes(monkeypatch):
    """The sizes of the pictures that go through the transformer."""
    sizes, compute = [], extraction.unit_tokens
    monkeypatch.setattr(
        extraction,
        "unit_tokens",
        lambda net, picture: sizes.append(picture.shape[:2]) or compute(net, picture),
    )
    extraction._learnt.clear()
    extraction._recent.clear()
    return sizes


def observed(frames):
    return [Observation(frame, frame.shape) for frame in frames]


def judged(model, frames):
    return list(judge_each(model, observed(frames), range(len(frames))))


def test_without_weights_only_what_is_plainly_empty_is_called_so(day):
    model = rpca_cli.learn(day.clean[:4])
    with pytest.warns(UserWarning, match="`unsure` until a run has the pretrained weights"):
        found = rpca_cli.detect_outliers(model, day.clean[:3])
    assert found.verdict == ["unsure"] * 3
    assert "weights were missing" in found.reason[0] and not can_settle(model)


def test_a_model_learnt_without_weights_gains_features_once_they_are_there(day, with_weights):
    model = rpca_cli.learn(day.frames[:8])
    assert "features_mean" not in to_arrays(model)[0]
    with_weights()
    assert can_settle(model)
    assert all(one.descriptor and one.verdict != "unsure" for one in judged(model, day.frames[:2]))
    arrays, meta = to_arrays(advance(model, observed(day.frames[8:10]), [0.01] * 2)[0])
    assert np.count_nonzero(arrays["memory_weights"]) >= 8 and "features_mean" in arrays and meta["weights"]


def test_pixels_never_uses_the_weights(day, with_weights, passes):
    with_weights()
    assert {one.verdict for one in judged(day.model, day.frames[:12])} == {"empty", "objects"} and not passes


def test_each_still_goes_through_the_transformer_once(day, with_weights, passes):
    with_weights()
    model = rpca_cli.learn(day.frames[:8])
    judgements = judged(model, day.frames[:10])
    advance(model, observed(day.frames[10:16]), [0.2] * 6)
    assert passes.count(extraction.picture_size((120, 160))) == 16
    assert all(blob.object_class for one in judgements for blob in one.blobs)


def test_steady_video_gets_classes_from_a_few_close_ups(day, with_weights, passes):
    with_weights()
    frames = day.clean[:1].clip(0, 250).repeat(60, 0) + np.random.default_rng(0).integers(
        0, 3, (60, 120, 160, 1), np.uint8
    )
    for step in range(20):
        frames[30 + step, 70:100, 20 + 4 * step : 40 + 4 * step] = 250, 30, 200
    model = rpca_cli.learn(frames)
    blobs = [one.blobs for one in judged(model, frames)]
    assert model.meta["footage"] == "steady" and [len(one) for one in blobs] == [0] * 30 + [1] * 20 + [0] * 10
    assert any(blob.object_class for one in blobs for blob in one) and 1 <= len(passes) <= 3


def test_a_microscope_stack_is_left_to_pixels(day, with_weights, passes):
    with_weights()
    stack = (day.frames[:12].mean(-1) * 11).astype(np.uint16)
    assert any(one.blobs for one in judged(rpca_cli.learn(stack), stack)) and not passes


@pytest.mark.parametrize(
    ("intervals", "is_a_clip", "is_steady"),
    [([0.04], True, True), ([0.1], False, True), ([0, 1, 0, 1, 900], False, False), ([60], False, False)],
    ids=["a clip", "a clip's frames", "bursts", "a time-lapse"],
)
def test_stills_in_one_light_still_need_features(intervals, is_a_clip, is_steady):
    timing = SampleTimes(np.cumsum(np.resize(intervals, 60)), is_a_clip)
    assert is_filmed(timing, range(60), lambda: np.zeros((60, 8, 8), bool)) == is_steady


def test_a_grey_webcam_that_began_in_one_light_does_not_stay_a_microscope():
    frames = scene(50, minutes=29, objects=0, night=True)[0].mean(-1).astype(np.uint8)
    first = frames[:1].clip(0, 250) + np.random.default_rng(0).integers(0, 3, frames[:20].shape, np.uint8)
    model = rpca_cli.learn(first)
    assert model.meta["footage"] == "microscope"
    assert advance(model, observed(frames), [0.02] * 50)[0].meta["footage"] == "changing"


def test_a_moth_in_one_frame_of_a_night_clip_is_no_object_and_a_visitor_in_three_is(day):
    frames = (0.4 * day.clean[:1].mean(-1)).astype(np.uint8).repeat(30, 0)
    frames += np.random.default_rng(0).integers(0, 3, frames.shape, np.uint8)
    frames[8, 70:84, 40:70] = 240
    for step in range(3):
        frames[20 + step, 70:84, 40 + 6 * step : 70 + 6 * step] = 240
    clip = [Observation(one, one.shape, time=at / 10, offset=at / 10) for at, one in enumerate(frames)]
    judgements = judge_each(rpca_cli.learn(frames, method="pixels"), clip, range(30))
    assert [at for at, one in enumerate(judgements) if one.blobs] == [20, 21, 22]


def test_a_scene_that_never_matches_itself_is_not_called_moved():
    frames, _, _ = scene(24, objects=0, seed=5)
    for seed, frame in enumerate(frames):
        frame[:] = np.random.default_rng(seed).integers(60, 200, (120, 160, 1))
    assert learn_scene(Labelled("", list(frames), {})).views[0].recognised < 0.2
    assert "camera-moved" not in {
        one.verdict for one in judged(rpca_cli.learn(frames, method="pixels"), frames)
    }


def test_the_tracer_spares_the_detector_during_an_event_and_changes_no_verdict(day, monkeypatch):
    frames = day.clean[:1].clip(0, 250).repeat(64, 0) + np.random.default_rng(0).integers(
        0, 3, (64, 120, 160, 1), np.uint8
    )
    truth = np.zeros(frames.shape[:3], bool)
    for step in range(30):
        truth[20 + step, 66:100, 10 + 4 * step : 32 + 4 * step] = True
    frames[truth] = 250, 30, 200
    model, detected, detect = rpca_cli.learn(frames, method="pixels"), [], evidence.detect
    monkeypatch.setattr(evidence, "detect", lambda inputs: detected.append(1) or detect(inputs))
    masks = np.stack([one.mask > 0 for one in judged(model, frames)])
    assert np.array_equal(masks.any((1, 2)), truth.any((1, 2))) and f_measure(masks, truth) > 0.93
    assert len(detected) < 64 - 20


@pytest.mark.parametrize("tint", [(0.6, 0.6, 0.6), (1.3, 0.8, 1.2)], ids=["darker", "another colour"])
def test_the_tracer_draws_part_of_the_frame_and_a_second_visitor_elsewhere(day, monkeypatch, tint):
    noise = np.random.default_rng(0).integers(0, 3, (64, 120, 160, 1), np.uint8)
    frames = day.clean[:1].clip(0, 190).repeat(64, 0) + noise
    model, areas, trace = rpca_cli.learn(frames, method="pixels"), [], tracing.trace
    for step in range(20):
        frames[step, 76:110, 5 + step : 27 + step] = 250, 30, 200
    frames[12:15, 30:54, 130:150] = frames[12:15, 30:54, 130:150] * tint
    monkeypatch.setattr(tracing, "trace", lambda inputs: areas.append(inputs[0].size) or trace(inputs))
    shown = [one.mask[30:54, 130:150].mean() > 127 for one in judged(model, frames[:20])]
    assert shown == [12 <= at < 15 for at in range(20)]
    assert len(areas) > 15 and np.median(areas) < 120 * 160 / 3


@pytest.mark.parametrize(
    ("upset", "alone"),
    [
        (lambda frame: frame, set()),
        (lambda frame: np.roll(frame, 2, 1), {5}),
        (lambda frame: (frame * 0.8).astype(np.uint8), {5}),
        (lambda frame: frame // 50 + 20, {5}),
    ],
    ids=["still", "a jolt", "a dip in the light", "a covered lens"],
)
def test_in_steady_video_only_keys_and_upset_frames_are_placed_on_their_own(day, upset, alone):
    noise = np.random.default_rng(0).integers(0, 3, (64, 120, 160, 1), np.uint8)
    frames = day.clean[:1].clip(0, 250).repeat(64, 0) + noise
    scene = learn_scene(Labelled("", list(frames), {}))
    frames[5] = upset(frames[5])
    for step in range(16):
        frames[step, 90:100, step : 10 + step] = 250, 30, 200
    placed = list(placed_frames(scene, observed(frames[:16])))
    assert {at for at, frame in enumerate(placed) if not frame.key} == {0, 15} | alone
    assert np.abs(placed[11].aligned.planes[0] - placed[11].background)[:, 91:99, 19:21].mean() > 0.2
