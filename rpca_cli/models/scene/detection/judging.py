"""Judging frames: from their logits to a mask, objects, a score and a verdict."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from rpca_cli.core.imageops import enlarge
from rpca_cli.core.maps import pixel_weights
from rpca_cli.core.records import Criteria, Judgement, Observation, Verdict
from rpca_cli.core.sequence.neighbours import neighbourhoods
from rpca_cli.models.scene.detection.advice import advice_for, least_score
from rpca_cli.models.scene.detection.evidence import Surroundings, surroundings_of
from rpca_cli.models.scene.detection.masks import Found, find_objects
from rpca_cli.models.scene.detection.naming import MOST_CLOSE_UPS, Namer
from rpca_cli.models.scene.detection.particles import needs_particles, with_particles
from rpca_cli.models.scene.detection.tracing import Tracer
from rpca_cli.models.scene.detection.weighing import Weighed, Weigher
from rpca_cli.models.scene.placement import PlacedFrame, is_full_group, placed_frames
from rpca_cli.models.scene.registration.faults import DAMAGED, HAZY, UNKNOWN, ViewFault
from rpca_cli.models.scene.scene import Scene

REACH, FEATURE_REACH = 1, 4
_SURE = 0.8
# A visitor at the lens fills this share of the patches, and one elsewhere is this sure, in log odds.
_AT_THE_LENS, _SURELY_RECOGNISED = 0.25, 3.0
# Without its features, a frame is empty only under the first score, or under the second in a scene that shows
# less than this share of itself from frame to frame.
_SAFE_SCORE, _SAFE_SCORE_IF_RESTLESS, _LEAST_RECOGNISED = 0.36, 0.28, 0.2
_UNSETTLED = "pixels alone cannot rule out an animal here, and the pretrained weights were missing"


def reach_of(scene: Scene) -> int:
    return FEATURE_REACH if scene.weights else REACH


def judge(
    scene: Scene, frames: Iterable[Observation | None], wanted: range, criteria: Criteria
) -> Iterator[Judgement]:
    around = neighbourhoods(placed_frames(scene, frames), wanted, reach_of(scene))
    return judge_placed(
        ((frame, surroundings_of(frame, before, after)) for before, frame, after in around),
        criteria,
        1 if wanted.start else MOST_CLOSE_UPS,
    )


def judge_placed(
    frames: Iterable[tuple[PlacedFrame, Surroundings]], criteria: Criteria, close_ups: float
) -> Iterator[Judgement]:
    """Consecutive frames. `close_ups` is as for `Namer`.

    The detector runs on a group of frames at a time, which keeps its code and data in the cache.
    """
    tracer, weigher, namer = Tracer(), Weigher(), Namer(close_ups)
    for group in _groups(frames):
        for (frame, around), pixels in zip(group, tracer.logits(group), strict=True):
            yield _judgement(frame, weigher.weighed(frame, around, pixels), pixels.outline, namer, criteria)


def _groups(
    frames: Iterable[tuple[PlacedFrame, Surroundings]],
) -> Iterator[list[tuple[PlacedFrame, Surroundings]]]:
    group = []
    for frame, around in frames:
        group.append((frame, around))
        if is_full_group(frame.scene, len(group), math.prod(frame.observation.shape)):
            yield group
            group = []
    yield group


def _judgement(
    frame: PlacedFrame, weighed: Weighed, outline: np.ndarray, namer: Namer, criteria: Criteria
) -> Judgement:
    """outline: the detector's, aligned to the view."""
    size = frame.observation.shape[0], frame.observation.shape[1]
    least = criteria.min_size.pixels(size[1]) if criteria.min_size else 0
    weights = pixel_weights(frame.observation, size)
    found = find_objects(
        weighed.logits, criteria.sensitivity, size, least, None if weights is None else weights > 0
    )
    if needs_particles(frame.scene, criteria.min_size):
        found = with_particles(found, frame, least, criteria.sensitivity)
    named, fault = namer.named(frame, found, weighed), _standing_fault(frame, found, weighed)
    score = max(found.score, 0.5 if fault else least_score(frame.scene))
    verdict, reason = fault or (Verdict.OBJECTS if found.blobs else Verdict.EMPTY, "")
    safe = _SAFE_SCORE if frame.view.recognised >= _LEAST_RECOGNISED else _SAFE_SCORE_IF_RESTLESS
    if verdict == Verdict.EMPTY and frame.scene.lacks and score > safe:
        verdict, reason = Verdict.UNSURE, _UNSETTLED
    return Judgement(
        found.mask,
        verdict,
        score,
        named.blobs,
        reason,
        enlarge(weighed.logits.outline, size) if criteria.with_evidence else None,
        frame.number if frame.is_matched else None,
        named.advice or advice_for(frame, criteria, outline),
        found.near_misses,
        named.descriptor,
    )


def _standing_fault(frame: PlacedFrame, found: Found, weighed: Weighed) -> ViewFault | None:
    """The frame's fault, unless what was found in it accounts for that."""
    # Through fog the scene is still there to judge against, if less surely.
    if frame.fault == HAZY and found.score > _SURE:
        return None
    if frame.fault in (None, DAMAGED) or not found.blobs or weighed.recognised is None:
        return frame.fault
    hides_scene = (weighed.recognised > 0).mean() > _AT_THE_LENS
    return (
        None
        if hides_scene or (frame.fault == UNKNOWN and weighed.recognised.max() > _SURELY_RECOGNISED)
        else frame.fault
    )
