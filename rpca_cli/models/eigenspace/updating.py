"""Folding new frames into an online method's model, with older frames weighing less."""

from dataclasses import replace
from typing import Any

import numpy as np

from rpca_cli.core.records import Observation
from rpca_cli.models.eigenspace.applying import mask_limit
from rpca_cli.models.eigenspace.space import Eigenspace, Projection
from rpca_cli.solvers.catalogue import Method
from rpca_cli.solvers.online import KEPT_COEFFICIENTS, Memory, Sample
from rpca_cli.solvers.solve import resumed
from rpca_cli.solvers.statistics import robust_scale
from rpca_cli.solvers.subspace import Subspace, canonical

_HALF_LIVES_TO_SETTLE = 1.0
_LARGEST_SHARE = 0.5


def least_scale(values: np.ndarray) -> float:
    """The residual that rounding alone can leave in such values."""
    if values.dtype.kind != "f":
        return 0.5
    return float(np.finfo(values.dtype).eps) * 4 * float(np.abs(values).max()) or 1e-30


def folded(
    space: Eigenspace,
    method: Method,
    params: dict[str, Any],
    frame: Observation,
    projection: Projection,
    elapsed: float,
    sensitivity: float,
) -> Eigenspace:
    """The frame joins without its outliers, except those that have lasted a half-life: they are scene."""
    unit, layout = space.residual_scale, space.layout
    given = layout.weights(frame)
    known = np.ones(layout.length, bool) if given is None else given > 0
    if not known.any() or not frame.frame_weight:
        return space
    outlying = layout.per_value(space.evidence(projection) > mask_limit(sensitivity))
    before = 0 if space.outlying_for is None else space.outlying_for
    # The count runs down while a pixel fits, so one that is half learnt goes on being admitted.
    step = np.float32(min(elapsed, _HALF_LIVES_TO_SETTLE / 3))
    outlying_for = np.clip(before + np.where(outlying, step, -step / 4), 0, 2 * _HALF_LIVES_TO_SETTLE)
    admitted = known & (~outlying | (outlying_for >= _HALF_LIVES_TO_SETTLE))

    counts = np.where(space.counts > 0, np.maximum(space.counts * 0.5**elapsed, 1e-6), 0)
    errors = np.zeros(0) if space.errors is None else space.errors / unit**2
    memory = Memory(space.mean, space.components, space.eigenvalues / unit**2, counts, unit, errors)
    share = min(frame.frame_weight / (float(counts.max()) + frame.frame_weight), _LARGEST_SHARE)
    learner = resumed(method, params, memory)
    learner.observe(
        Sample(0, layout.values(frame), admitted.astype(np.float32)), share, weight=frame.frame_weight
    )
    memory = learner.memory()

    recent = np.vstack([space.coefficients[1 - KEPT_COEFFICIENTS :], projection.coefficients]).T
    carried = (memory.components @ space.components.T) @ recent
    carried += (memory.components @ (space.mean - memory.mean))[:, None]
    fit = canonical(Subspace(memory.mean, memory.components.T, memory.variances * unit**2, carried))
    scale = max(
        unit + share * (min(robust_scale(projection.residual[known]), 3) - 1) * unit,
        least_scale(frame.pixels),
    )
    return replace(
        space,
        mean=fit.mean,
        components=np.ascontiguousarray(fit.axes.T),
        eigenvalues=fit.eigenvalues,
        coefficients=fit.coefficients.T,
        residual_scale=scale,
        counts=memory.counts.astype(np.float32),
        errors=None if space.errors is None else memory.errors * unit**2,
        outlying_for=outlying_for,
    )
