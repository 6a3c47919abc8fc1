"""Judging frames: from their logits to a mask, objects, a score and a verdict."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from rpca_cli.core.imageops import enlarge
from rpca_cli.core.maps import pixel_weights
from rpca_cli.core.records import Blob, Criteria, Judgement, ObjectClass, Observation, Verdict
from rpca_cli.models.scene.detection.advice import advice_for, least_score
from rpca_cli.models.scene.detection.evidence import Surroundings, with_surroundings
from rpca_cli.models.scene.detection.masks import find_objects
from rpca_cli.models.scene.detection.naming import FRAMES_PER_CLOSE_UP, Namer
from rpca_cli.models.scene.detection.particles import needs_particles, with_particles
from rpca_cli.models.scene.detection.tracing import Tracer
from rpca_cli.models.scene.detection.weighing import Weighed, Weigher
from rpca_cli.models.scene.placement import PlacedFrame, is_full_group, placed_frames
from rpca_cli.models.scene.registration.faults import DAMAGED, HAZY
from rpca_cli.models.scene.scene import Scene

_SURE = 0.8
# Without its features, a frame is empty only under the first score, or under the second in a scene that shows
# less than this share of itself from frame to frame.
_SAFE_SCORE, _SAFE_SCORE_IF_RESTLESS, _LEAST_RECOGNISED = 0.36, 0.28, 0.2
_UNSETTLED = "pixels alone cannot rule out an animal here, and the pretrained weights were missing"


def judge(
    scene: Scene, frames: Iterable[Observation | None], wanted: range, criteria: Criteria
) -> Iterator[Judgement]:
    around = with_surroundings(placed_frames(scene, frames), wanted)
    return judge_placed(around, criteria, FRAMES_PER_CLOSE_UP // 2 if wanted.start else 0)


def judge_placed(
    frames: Iterable[tuple[PlacedFrame, Surroundings]], criteria: Criteria, wait: int
) -> Iterator[Judgement]:
    """Consecutive frames. `wait` is as for `Namer`.

    The detector runs on a group of frames at a time, which keeps its code and data in the cache.
    """
    tracer, weigher, namer = Tracer(), Weigher(), Namer(wait)
    for group in _groups(frames):
        for (frame, around), detected in zip(group, tracer.detected(group), strict=True):
            weighed = weigher.weighed(frame, around, detected)
            yield _judgement(frame, weighed, detected.logits.outline, namer, criteria)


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
    known, body = None if weights is None else weights > 0, weighed.sight.body if weighed.sight else None
    found = find_objects(weighed.logits, criteria.sensitivity, size, least, known, body)
    if needs_particles(frame.scene, criteria.min_size):
        found = with_particles(found, frame, least, criteria.sensitivity)
    named, fault = namer.named(frame, found, weighed), frame.fault
    # A visitor can hide the scene, or stand in fog. Only the head tells one at the lens from snow on it.
    if found.score > _SURE and (fault == HAZY or (fault != DAMAGED and _has_visitor(named.blobs, weighed))):
        fault = None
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
        named.near_misses,
        named.descriptor,
    )


def _has_visitor(blobs: Iterable[Blob], weighed: Weighed) -> bool:
    return bool(weighed.sight) and any(blob.object_class != ObjectClass.OTHER for blob in blobs)
