"""Applying a scene to frames: align, explain the light, weigh the cues, cut the mask."""

from collections.abc import Iterator, Sequence

import numpy as np

from rpca_cli.background.alignment import find_shifts, moved, signatures
from rpca_cli.background.detector import CERTAIN, object_odds
from rpca_cli.background.masks import blobs_of, full_size_mask, threshold, tidy_margin, worth
from rpca_cli.background.scene import Scene
from rpca_cli.background.stacks import enlarge
from rpca_cli.background.verdicts import Trouble, troubles
from rpca_cli.background.view import Placed
from rpca_cli.maps import pixel_weights
from rpca_cli.records import Judgement, Observation, Verdict

# Frames are worked on together to spare calls, but only as many as stay in the processor's cache.
_PIXELS_AT_ONCE = 160 * 120 * 16


def placed_frames(scene: Scene, frames: Sequence[Observation]) -> Iterator[tuple[int, np.ndarray, Placed]]:
    """Groups of frames with the view that they match best: the view's number, their places, and the fit."""
    step = max(1, _PIXELS_AT_ONCE // scene.stamp.size)
    for start in range(0, len(frames), step):
        planes, known = scene.space.encode(frames[start : start + step])
        known *= ~scene.stamp
        marks = signatures(planes[:, 0], known > 0)
        shifts = [find_shifts(marks, view.signature) for view in scene.views]
        best = np.argmax([one.clarity * (1 + 9 * one.steady(scene.space.size)) for one in shifts], axis=0)
        for number in sorted(set(best.tolist())):
            own = np.flatnonzero(best == number)
            yield number, start + own, scene.views[number].place(planes[own], known[own], shifts[number][own])


def odds_of(scene: Scene, number: int, placed: Placed) -> list[np.ndarray]:
    """Each frame's log odds of an object, where the frame itself has its pixels."""
    odds = object_odds(scene.views[number], placed)
    return [
        moved(one, offset, outside=-CERTAIN) for one, offset in zip(odds, placed.shifts.offsets, strict=True)
    ]


def judge(
    scene: Scene, frames: Sequence[Observation], sensitivity: float = 0.5, with_evidence: bool = False
) -> list[Judgement]:
    found = {}
    for number, places, placed in placed_frames(scene, frames):
        results = zip(
            places, odds_of(scene, number, placed), troubles(scene.views[number], placed), strict=True
        )
        for place, odds, trouble in results:
            found[place] = _judgement(frames[place], odds, trouble, number, sensitivity, with_evidence)
    return [found[place] for place in range(len(frames))]


def _judgement(
    frame: Observation,
    odds: np.ndarray,
    trouble: Trouble | None,
    view: int,
    sensitivity: float,
    with_evidence: bool,
) -> Judgement:
    size = frame.shape[0], frame.shape[1]
    margin, evidence = tidy_margin(odds, threshold(sensitivity))
    mask = full_size_mask(margin, size)
    weights = pixel_weights(frame, size)
    if weights is not None:
        mask[weights == 0] = 0
    blobs = blobs_of(mask, margin)
    verdict, reason = trouble or (Verdict.OBJECTS if blobs else Verdict.EMPTY, "")
    score = 0.5 if trouble else worth(evidence)
    return Judgement(
        mask, verdict, score, blobs, reason, enlarge(odds, size) if with_evidence else None, view
    )
