import cv2
import numpy as np
import pytest

import rpca_cli
from tests.scenes import detected, f_measure, scene


def noise(frame, mean, spread):
    return np.random.default_rng(0).normal(mean, spread, frame.shape)


def fogged(frame):
    return 0.2 * frame + 160


def turned(frame):
    return cv2.warpAffine(
        frame, cv2.getRotationMatrix2D((90, 60), 2, 1), (160, 120), borderMode=cv2.BORDER_REFLECT
    )


CHANGES = {
    "darker": (lambda frame: 0.4 * frame, "empty"),
    "warmer": (lambda frame: frame * (1.15, 1, 0.7), "empty"),
    "grey": (lambda frame: frame.mean(-1, keepdims=True).repeat(3, -1), "empty"),
    "nudged": (lambda frame: np.pad(frame, ((2, 0), (3, 0), (0, 0)), "edge")[:120, :160], "empty"),
    "turned by two degrees": (turned, "empty"),
    "covered": (lambda frame: noise(frame, 90, 2), "obstructed"),
    "covered, dark and noisy": (lambda frame: noise(frame, 8, 4), "obstructed"),
    "blinded": (lambda frame: np.full_like(frame, 255), "obstructed"),
    "fogged": (fogged, "obstructed"),
    "smeared": (lambda frame: cv2.GaussianBlur(frame, (0, 0), 7), "obstructed"),
    "knocked": (lambda frame: np.roll(frame, (12, 30), (0, 1)), "camera-moved"),
    "turned over": (lambda frame: frame[::-1], "camera-moved"),
}


@pytest.mark.parametrize(("change", "verdict"), CHANGES.values(), ids=CHANGES)
def test_the_verdict_names_the_cause(day, change, verdict):
    found = rpca_cli.detect_outliers(day.model, change(day.clean[20]).clip(0, 255).astype(np.uint8)[None])
    assert found.verdict == [verdict]
    assert bool(found.reason[0]) == (verdict != "empty")


def test_a_spell_of_fog_is_not_learnt(day):
    frames, clear = day.frames.copy(), np.r_[:12, 22:40]
    frames[12:22] = fogged(frames[12:22])
    found = detected(frames)
    assert found.verdict[12:22] == ["objects" if mask.any() else "obstructed" for mask in day.truth[12:22]]
    assert f_measure(found.mask[clear], day.truth[clear]) > 0.9


def test_nights_are_not_mistaken_for_trouble():
    frames, _, _ = scene(40, 50, infrared=True, noise=4, seed=7)
    assert set(detected(frames).verdict) == {"empty", "objects"}


def test_frames_with_objects_score_above_empty_ones(day):
    scores, area = rpca_cli.detect_outliers(day.model, day.frames).score, day.truth.sum((1, 2))
    assert 0 <= scores[area == 0].max() < 0.5 < scores[area > 50].min() <= 1


@pytest.mark.parametrize("filling", [lambda frame: frame[69], lambda frame: 128], ids=["smeared", "grey"])
def test_a_minority_of_damaged_frames_is_named_and_not_learnt(day, filling):
    frames, damaged = day.frames[:24].copy(), np.arange(24) % 5 == 1
    for place in np.flatnonzero(damaged):
        frames[place, 70:] = filling(frames[place])
    found = detected(frames)
    assert [verdict == "obstructed" for verdict in found.verdict] == damaged.tolist()
    assert "damaged" in found.reason[1] and not found.mask[damaged, 70:].any()
    assert f_measure(found.mask[~damaged], day.truth[:24][~damaged]) > 0.88


def test_fog_does_not_hide_a_visitor(day):
    place = day.truth.sum((1, 2)).argmax()
    found = rpca_cli.detect_outliers(day.model, fogged(day.frames[[place]]).astype(np.uint8))
    assert found.verdict == ["objects"] and f_measure(found.mask[0], day.truth[place]) > 0.7


def test_among_four_frames_none_is_surely_empty(day):
    frames = day.frames[[day.truth.sum((1, 2)).argmax()] * 4]
    with pytest.warns(UserWarning, match="so few frames"):
        found = detected(frames)
    assert set(found.verdict) == {"empty"} and 0.35 < found.score.min() < 0.5


def test_a_scene_that_changes_too_much_names_the_default(day, recwarn):
    rpca_cli.detect_outliers(day.model, day.frames[:2])
    assert not recwarn.list
    seasons = np.random.default_rng(0).normal(0, 0.5, (12, 120, 160))
    frames = day.clean[0] * np.exp([cv2.blur(one, (3, 3)) for one in seasons])[..., None]
    detected(frames.clip(0, 255).astype(np.uint8))
    assert ["leave out --method pixels" in str(warning.message) for warning in recwarn] == [True]
