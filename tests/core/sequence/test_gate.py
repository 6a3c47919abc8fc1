"""Skipping unchanged frames must lose nothing that judging each one finds."""

from functools import partial

import cv2
import numpy as np
import pytest

import rpca_cli
from rpca_cli import models
from rpca_cli.core.records import Judgement, Observation, Verdict
from rpca_cli.core.sequence.gate import judge_changes
from rpca_cli.core.sequence.neighbours import neighbourhoods
from rpca_cli.results.store.sequence_files import write_film
from tests.running import rows, rpca

SIZE, RATE = (72, 96), 4
GROUND = cv2.resize(np.random.default_rng(0).uniform(60, 160, (12, 16, 3)), SIZE[::-1])


def film(length, draw=lambda frame, at: None, seed=1):
    frames = GROUND + np.random.default_rng(seed).normal(0, 1.5, (length, *SIZE, 3))
    for at, frame in enumerate(frames):
        draw(frame, at)
    return frames.clip(0, 255).astype(np.uint8)


def observed(frames, is_video=True):
    return [
        Observation(frame, frame.shape, time=at / RATE, offset=at / RATE if is_video else None)
        for at, frame in enumerate(frames)
    ]


def gated(judge, frames, reach=1, wanted=None):
    """The judgements, and how many of them `judge` made."""
    asked = []

    def counted(some, places):
        for judgement in judge(some, places):
            asked.append(judgement)
            yield judgement

    wanted = wanted or range(len(frames))
    return list(judge_changes(counted, reach, SIZE, False, iter(frames), wanted)), len(asked)


@pytest.fixture(scope="module")
def judge():
    return partial(models.judge_each, rpca_cli.learn(film(30, seed=2), method="pixels"))


def for_three_frames(frame, at):
    if 40 <= at < 43:
        frame[30:44, 40:52] *= 1.5


def creeping_in(frame, at):
    """For a minute, by a twentieth of a pixel a frame."""
    cover = np.clip(at / 20 - np.arange(SIZE[1]) - 6, 0, 1)[:, None]
    frame[30:50] *= 1 - 0.6 * cover


def small_at_the_edge(frame, at):
    if 50 <= at < 54:
        frame[-6:, 60:66] = 230, 220, 40


@pytest.mark.parametrize(
    "draw, length", [(for_three_frames, 90), (creeping_in, 60 * RATE), (small_at_the_edge, 90)]
)
def test_every_visitor_has_the_same_masks_for_far_less_work(judge, draw, length):
    frames = observed(film(length, draw))
    each = list(judge(frames, range(length)))
    skipping, asked = gated(judge, frames)
    occupied = sum(one.has_objects for one in each)
    assert occupied >= 3 and asked < occupied + 0.7 * (length - occupied)
    assert [one.verdict for one in skipping] == [one.verdict for one in each]
    assert np.array_equal([one.mask for one in skipping], [one.mask for one in each])


def by_time(occupied, reach, frames, wanted):
    """A judge that sees what no tile shows, and tells which neighbours it was given."""
    for before, frame, after in neighbourhoods(frames, wanted, reach):
        verdict = Verdict.OBJECTS if frame.time * RATE in occupied else Verdict.EMPTY
        around = [one and one.time for one in before + after] if verdict == Verdict.OBJECTS else ""
        yield Judgement(np.zeros(1), verdict, 0, reason=str(around))


@pytest.mark.parametrize("reach", [0, 1, 4])
def test_skipped_frames_are_judged_after_all_if_the_next_one_is_not_empty(reach):
    frames = observed(film(1).repeat(140, axis=0))
    frames[3] = frames[4] = frames[60] = frames[134] = None
    judge, wanted = partial(by_time, [*range(50, 90), 135], reach), range(4, 136)
    skipping, _ = gated(judge, frames, reach, wanted)
    assert [(one.verdict, one.reason) for one in skipping] == [
        (one.verdict, one.reason) for one in judge(frames, wanted)
    ]


def test_stills_are_all_judged_and_a_quiet_video_hardly_at_all():
    frames, judge = film(124), partial(by_time, [], 1)
    assert gated(judge, observed(frames, is_video=False))[1] == 124
    assert gated(judge, observed(frames))[1] <= 8


def test_a_run_skips_the_quiet_frames_of_a_video(tmp_path, monkeypatch):
    write_film(tmp_path / "a.mp4", iter(film(130, for_three_frames)), RATE)
    judged, judge_each = [], models.judge_each

    def counted(model, frames, wanted, criteria):
        for judgement in judge_each(model, frames, wanted, criteria):
            judged.append(judgement)
            yield judgement

    monkeypatch.setattr(models, "judge_each", counted)
    rpca("detect-outliers", tmp_path / "a.mp4", "--method", "pixels", "-o", tmp_path / "out")
    found = [int(row["frame"]) for row in rows(tmp_path / "out/frames.csv") if row["verdict"] != "empty"]
    assert found == [40, 41, 42] and len(judged) < 80


def test_a_long_event_is_judged_in_one_go_and_the_quiet_after_it_is_skipped():
    starts = []

    def judge(frames, wanted):
        starts.append(wanted)
        return by_time(range(300), 1, frames, wanted)

    judgements, made = gated(judge, observed(film(500)))
    assert [one.verdict == Verdict.OBJECTS for one in judgements] == [at < 300 for at in range(500)]
    assert made < 360 and sum(len(wanted) >= 32 for wanted in starts) == 1
