"""Masks and reconstructions from a published method's model."""

import cv2
import numpy as np

from rpca_cli.maps import pixel_weights, resized, share
from rpca_cli.model.eigenspace import Eigenspace, Projection
from rpca_cli.model.layout import conformed
from rpca_cli.records import Blob, Fill, Judgement, Observation, Restoration, Verdict

DEFAULT_SENSITIVITY = 0.5
_LEAST_OBJECT_PIXELS = 4
_LEAST_SCATTERED_SHARE = 0.005


def mask_limit(sensitivity: float) -> float:
    """An outlier's least error, in residual scales: 10 at sensitivity 0, 5 at 0.5 and 2.5 at 1."""
    return 10 * 0.25**sensitivity


def judge_frame(
    space: Eigenspace, frame: Observation, projection: Projection, sensitivity: float, with_evidence: bool
) -> Judgement:
    evidence, limit = _evidence(space, frame, projection), mask_limit(sensitivity)
    mask = (evidence > limit).astype(np.uint8) * np.uint8(255)
    kept = evidence if with_evidence else None
    if projection.weights is not None and not projection.weights.any():
        return Judgement(mask, Verdict.SKIPPED, 0.0, reason="none of its pixels is known", evidence=kept)
    # Noise alone makes a stray pixel now and then; a feature's element has no neighbours to agree with it.
    least = 1 if mask.ndim == 1 else _LEAST_OBJECT_PIXELS * mask.size / np.prod(space.layout.plane)
    blobs = _blobs(np.atleast_2d(mask), np.atleast_2d(evidence), limit, least)
    outlying = np.count_nonzero(mask) / mask.size
    found = bool(blobs) or outlying > _LEAST_SCATTERED_SHARE
    score = 0.5 + 0.5 * outlying**0.25 if found else 0.5 * min(float(evidence.max()) / limit, 1) ** 2 * 0.99
    return Judgement(mask, Verdict.OBJECTS if found else Verdict.EMPTY, score, blobs, evidence=kept)


def restore_frame(space: Eigenspace, frame: Observation, fill: Fill) -> Restoration:
    projection, plane = space.project(frame), frame.shape[:2]
    built = conformed(space.built(projection.coefficients).reshape(space.layout.shape), frame.shape)
    replaced = np.full(plane, fill == "all")
    if fill == "outliers":
        replaced = _evidence(space, frame, projection) > mask_limit(DEFAULT_SENSITIVITY)
    if space.seen is not None:
        # The model has nothing to say where it never saw anything.
        replaced &= share(space.layout.per_pixel(space.seen) == 0, plane) == 0
    if frame.region is not None:
        replaced &= share(frame.region, plane) >= 0.5
    if frame.missing is not None:
        replaced |= share(frame.missing, plane) > 0
    if not replaced.all():
        replaced = replaced if built.ndim < 3 else replaced[..., None]
        built = np.where(replaced, built, conformed(frame.pixels, frame.shape))
    return Restoration(built.astype(np.float32), projection.coefficients)


def _evidence(space: Eigenspace, frame: Observation, projection: Projection) -> np.ndarray:
    """Each pixel's largest residual, in residual scales, at the frame's own size."""
    evidence = space.layout.per_pixel(np.abs(projection.residual))
    if evidence.shape == frame.shape[:2]:
        return evidence
    size = (frame.shape[0], frame.shape[1])
    weights = pixel_weights(frame, size)
    return resized(evidence, size) if weights is None else resized(evidence, size) * (weights > 0)


def _blobs(mask: np.ndarray, evidence: np.ndarray, limit: float, least_area: float) -> tuple[Blob, ...]:
    if not mask.any():
        return ()
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    inside = mask > 0
    totals = np.bincount(labels[inside], evidence[inside], count)
    return tuple(
        Blob(x, y, width, height, area, 1 - limit * area / total)
        for (x, y, width, height, area), total in zip(boxes[1:].tolist(), totals[1:].tolist(), strict=True)
        if area >= least_area
    )
