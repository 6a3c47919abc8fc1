"""Measuring, on some of the frames that a model was learnt from, how large its errors usually are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rpca_cli.core.records import DEFAULT_SENSITIVITY
from rpca_cli.models.eigenspace import misfit
from rpca_cli.models.eigenspace.applying import mask_limit
from rpca_cli.models.eigenspace.space import Eigenspace
from rpca_cli.solvers.cells import feature_scales
from rpca_cli.solvers.online import Sample
from rpca_cli.solvers.projection import project
from rpca_cli.solvers.statistics import evenly_spaced

_FRAMES = (32, 500)
_EDGE_FRAMES = 12
_VALUES = 100_000


def calibration_frames(length: int) -> int:
    """How many frames of `length` values are enough."""
    return int(np.clip(_VALUES // length, *_FRAMES))


def calibrated(space: Eigenspace, samples: Sequence[Sample], coefficients: np.ndarray | None) -> Eigenspace:
    """The model with its `scales` or `patch_scale`. `coefficients` are the samples', N×k, if known."""
    layout, unit = space.layout, space.residual_scale
    if not samples or not (layout.is_table or layout.size):
        return space
    centred = np.empty((len(samples), layout.length), np.float32)
    known = np.empty(centred.shape, bool)
    for at, sample in enumerate(samples):
        known[at] = space.counts > 0 if sample.known is None else (space.counts > 0) & (sample.known > 0)
        centred[at] = np.clip((sample.values - space.mean) / unit, -1e15, 1e15) * known[at]
    if layout.is_table:
        weights = known * [
            np.ones(layout.length) if s.known is None else s.known / s.known.max() for s in samples
        ]
        scales = feature_scales(space.loadings, centred.astype(np.float64), weights)
        return replace(space, scales=scales.astype(np.float32))
    if coefficients is None:
        fitted = np.array([project(space.components, *pair) for pair in zip(centred, known, strict=True)])
    else:
        fitted = (coefficients / unit).astype(np.float32)
    for row, counted, along in zip(centred, known, fitted, strict=True):
        row -= (along @ space.components) * counted
    shape = (-1, *layout.plane, layout.channels)
    residuals, known = centred.reshape(shape), known.reshape(shape)
    few = evenly_spaced(len(samples), _EDGE_FRAMES)
    built = fitted[few] @ space.components + ((space.mean - space.mean.mean()) / unit).astype(np.float32)
    if misfit.is_fixed_scene(built.reshape(shape), residuals[few], known[few]):
        return space
    return replace(space, patch_scale=misfit.patch_scale(residuals, known, mask_limit(DEFAULT_SENSITIVITY)))
