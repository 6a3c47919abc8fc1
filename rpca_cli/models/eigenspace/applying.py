"""Masks and reconstructions from a published method's model."""

import cv2
import numpy as np

from rpca_cli.core.maps import conformed, pixel_weights, resized, share
from rpca_cli.core.records import Blob, Criteria, Fill, Judgement, MinSize, Observation, Restoration, Verdict
from rpca_cli.models.eigenspace.space import Eigenspace, Projection
from rpca_cli.solvers.ppca import infer

_LEAST_OBJECT_PIXELS = 4
_LEAST_SCATTERED_SHARE = 0.005


def mask_limit(sensitivity: float) -> float:
    """An outlier's least error, in residual scales: 10 at sensitivity 0, 5 at 0.5 and 2.5 at 1."""
    return 10 * 0.25**sensitivity


def judge_frame(
    space: Eigenspace, frame: Observation, projection: Projection, criteria: Criteria
) -> Judgement:
    evidence, limit = _evidence(space, frame, projection, criteria), mask_limit(criteria.sensitivity)
    mask = _mask(evidence, limit, criteria.min_size)
    kept = evidence if criteria.with_evidence else None
    if projection.weights is not None and not projection.weights.any():
        return Judgement(mask, Verdict.SKIPPED, 0.0, reason="none of its pixels is known", evidence=kept)
    # Noise alone makes a stray pixel now and then; a feature's element has no neighbours to agree with it.
    any_size = mask.ndim == 1 or criteria.min_size
    least = 1 if any_size else _LEAST_OBJECT_PIXELS * mask.size / np.prod(space.layout.plane)
    blobs = _blobs(np.atleast_2d(mask), np.atleast_2d(evidence), limit, least)
    outlying = np.count_nonzero(mask) / mask.size
    found = bool(blobs) or outlying > _LEAST_SCATTERED_SHARE
    score = 0.5 + 0.5 * outlying**0.25 if found else 0.5 * min(float(evidence.max()) / limit, 1) ** 2 * 0.99
    return Judgement(mask, Verdict.OBJECTS if found else Verdict.EMPTY, score, blobs, evidence=kept)


def restore_frame(space: Eigenspace, frame: Observation, fill: Fill, criteria: Criteria) -> Restoration:
    projection, plane = space.project(frame), frame.shape[:2]
    built = conformed(space.built(projection.coefficients).reshape(space.layout.shape), frame.shape)
    replaced = np.full(plane, fill == "all")
    if fill == "outliers":
        evidence = _evidence(space, frame, projection, criteria)
        replaced = _mask(evidence, mask_limit(criteria.sensitivity), criteria.min_size) > 0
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
    return Restoration(built.astype(np.float32), projection.coefficients, posterior=_posterior(space, frame))


def _posterior(space: Eigenspace, frame: Observation) -> dict[str, np.ndarray]:
    """What a `ppca` model infers about a frame; nothing for any other."""
    if space.noise_variance is None:
        return {}
    weights = space.layout.weights(frame)
    weights = (space.counts > 0) * (1.0 if weights is None else weights)
    centred = space.layout.values(frame) - space.mean
    inferred = infer(space.components.T, space.eigenvalues, space.noise_variance, centred, weights)
    return {
        "posterior_mean": inferred.mean,
        "posterior_covariance": inferred.covariance,
        "log_likelihood": np.array(inferred.log_likelihood),
    }


def _mask(evidence: np.ndarray, limit: float, min_size: MinSize | None) -> np.ndarray:
    """255 where the evidence is over the limit, but for connected parts whose longer side is too short."""
    mask = (evidence > limit).astype(np.uint8) * np.uint8(255)
    if min_size is None or not mask.any():
        return mask
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask, connectivity=8)
    across = boxes[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)
    return mask * (across >= min_size.pixels(mask.shape[1]))[labels]


def _evidence(
    space: Eigenspace, frame: Observation, projection: Projection, criteria: Criteria
) -> np.ndarray:
    """Each pixel's largest residual over its usual one, at the frame's own size."""
    width, least = frame.shape[:2][-1], criteria.min_size
    evidence = space.evidence(
        projection, least.pixels(width) * space.layout.plane[-1] / width if least else None
    )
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
