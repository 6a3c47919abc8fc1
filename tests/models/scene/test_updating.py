from datetime import timedelta

import numpy as np

import rpca_cli
from rpca_cli.core.records import Observation
from rpca_cli.models import advance, to_arrays
from sample_data.camera import START
from tests.scenes import f_measure, scene


def fed(model, frames, half_life, at_once=8):
    verdicts, masks, notices = [], [], []
    for start in range(0, len(frames), at_once):
        new = [Observation(frame, frame.shape) for frame in frames[start : start + at_once]]
        model, judgements, said = advance(model, new, [1 / half_life] * len(new))
        verdicts += [one.verdict for one in judgements]
        masks += [one.mask > 0 for one in judgements]
        notices += said
    return model, verdicts, np.array(masks), notices


def minutes(count):
    return START + timedelta(minutes=count)


def test_a_parked_car_is_reported_then_learnt_and_leaves_no_ghost():
    frames, _, _ = scene(68, 1, size=(60, 80), objects=0, seed=1, parked=(minutes(20), minutes(43.5)))
    _, verdicts, _, _ = fed(rpca_cli.learn(frames[:20], method="pixels"), frames[20:], half_life=10)
    assert set(verdicts[:5]) == {"objects"}
    assert set(verdicts[20:24]) == set(verdicts[-8:]) == {"empty"}


def test_a_lasting_view_is_learnt_with_one_notice():
    frames, truth, _ = scene(60, 5, seed=2, reaimed_at=minutes(149))
    _, verdicts, masks, notices = fed(
        rpca_cli.learn(frames[:30], method="pixels"), frames[30:], half_life=300, at_once=1
    )
    assert set(verdicts[:12]) == {"camera-moved"} and "camera-moved" not in verdicts[12:]
    assert len(notices) == 1 and f_measure(masks[12:], truth[42:]) > 0.85


def test_obstructed_frames_change_nothing(day):
    model, verdicts, _, _ = fed(day.model, (0.15 * day.clean[:16] + 170).astype(np.uint8), half_life=5)
    assert set(verdicts) == {"obstructed"}
    before, after = to_arrays(day.model)[0], to_arrays(model)[0]
    assert all(np.array_equal(before[name], after[name], equal_nan=True) for name in before)


def test_last_night_is_known_when_night_comes_again():
    frames, truth, _ = scene(72, 40, infrared=True, seed=8)
    _, verdicts, masks, _ = fed(rpca_cli.learn(frames[:20], method="pixels"), frames[20:], half_life=300)
    assert set(verdicts) == {"empty", "objects"} and f_measure(masks[-16:], truth[-16:]) > 0.85
