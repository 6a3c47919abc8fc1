"""Run any published method on raw values: set aside what is unknown, standardise, solve, and undo both."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Progress, silent
from rpca_cli.solvers.catalogue import Method
from rpca_cli.solvers.iteration import Limits
from rpca_cli.solvers.levelled import solve_levelled
from rpca_cli.solvers.online import Learner, Memory, Sample, first_memory, train
from rpca_cli.solvers.parameters import PIXELS
from rpca_cli.solvers.problem import Problem, row_blocks
from rpca_cli.solvers.projection import project
from rpca_cli.solvers.rank import chosen_rank, widespread_rank
from rpca_cli.solvers.statistics import evenly_spaced, known_median, typical_size
from rpca_cli.solvers.subspace import Subspace, canonical

_DRIVER_PARAMETERS = ("max_iterations", "tolerance", "mode", "rate")
_ORIGIN_SAMPLE = 15
# Standardised values are held within this, so that sums of their squares fit in float32.
_LARGEST_VALUE = 1e12


@dataclass(frozen=True)
class Request:
    """`params` are complete, as from `Method.completed`."""

    method: Method
    rank: int | None
    params: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0
    progress: Progress = silent

    @property
    def limits(self) -> Limits:
        return Limits(self.params.get("max_iterations", 1), self.params.get("tolerance", 0.0), self.progress)


@dataclass(frozen=True)
class Solution:
    """In the input's units. Axes are 0 at the pixels that were never `seen`."""

    subspace: Subspace
    seen: np.ndarray
    memory: Memory | None = None


def require_rank(rank: int | None, length: int, frames: int) -> None:
    most = min(length, frames - 1)
    if most < 1:
        raise InputError(
            f"learning needs at least 2 usable frames with a known value, not {frames * (length > 0)}"
        )
    if rank is not None and rank > most:
        raise InputError(
            f"{frames} frames of {length} values support rank {most} at most, not {rank}; lower --rank"
        )


def solve(
    request: Request,
    values: np.ndarray,
    pixel_weights: np.ndarray | None = None,
    frame_weights: np.ndarray | None = None,
    shape: tuple[int, ...] | None = None,
) -> Solution:
    """Run a batch method on `values`, M×N of any real type.

    `pixel_weights` is M×N and `frame_weights` (N,). `shape` is a column's shape, if it is an image.
    """
    assert request.method.solve is not None
    weights, shares = _normalised(pixel_weights, frame_weights, values.shape[1])
    used = shares > 0
    seen = np.ones(len(values), bool) if weights is None else (weights @ used.astype(np.float32)) > 0
    require_rank(request.rank, int(seen.sum()), int(used.sum()))
    known = None if weights is None else _part(weights, seen, used)
    known = None if known is None or known.min() == 1 else known
    data, origin, unit = standardised(_part(values, seen, used), known)
    grid = np.where(seen, np.cumsum(seen) - 1, -1).reshape(shape) if shape and len(shape) > 1 else None
    rule = widespread_rank if grid is not None and PIXELS in request.method.robust_to else chosen_rank
    rank, rng = request.rank or rule(data, known), np.random.default_rng(request.seed)
    problem = Problem(data, known, shares[used], rank, request.limits, rng, origin / unit, grid)
    run = partial(request.method.solve, **_solver_parameters(request.params))
    fit = (
        solve_levelled(run, problem) if grid is None and PIXELS in request.method.robust_to else run(problem)
    )
    scale = problem.scale_of(fit.factors) * _lost_freedom(rank, data.shape[1])

    mean, axes = np.zeros(len(values)), np.zeros((len(values), rank), np.float32)
    mean[seen], axes[seen] = origin + unit * fit.mean.astype(np.float64), fit.axes
    coefficients = np.zeros((rank, len(used)))
    coefficients[:, used] = unit * fit.coefficients.astype(np.float64)
    for frame in np.flatnonzero(~used):
        counted = seen if weights is None else weights[:, frame] * seen
        centred = np.where(counted, (values[:, frame] - mean) / unit, 0)
        coefficients[:, frame] = unit * project(axes.T, centred, counted).astype(np.float64)
    subspace = Subspace(
        mean,
        axes,
        fit.eigenvalues * unit**2,
        coefficients,
        fit.convergence,
        tuple(np.flatnonzero(used)[list(fit.rejected)].tolist()),
        None if fit.noise_variance is None else fit.noise_variance * unit**2,
        scale * unit,
    )
    return Solution(canonical(subspace), seen)


def solve_online(
    request: Request, preview: list[Sample], samples: Callable[[], Iterator[Sample]], frames: int
) -> Solution:
    """Run an online method. The units, the rank and the start come from `preview`, a few of the frames."""
    require_rank(
        request.rank, len(preview[0].values) if preview else 0, frames if len(preview) > 1 else len(preview)
    )
    values = np.column_stack([sample.values for sample in preview])
    known = np.column_stack([np.ones(len(values), bool) if s.known is None else s.known > 0 for s in preview])
    data, origin, unit = standardised(values, known)
    seen, rank = np.asarray(known.any(axis=1)), request.rank or chosen_rank(data, known)
    require_rank(rank, int(seen.sum()), frames)
    first = first_memory(data, origin, unit, seen, rank, np.random.default_rng(request.seed))
    learner = resumed(request.method, request.params, first)
    fit, memory = train(learner, samples, frames, request.params["rate"], request.limits)
    fit = replace(fit, residual_scale=fit.residual_scale * _lost_freedom(rank, frames))
    return Solution(canonical(fit), memory.counts > 0, memory)


def resumed(method: Method, params: Mapping[str, Any], memory: Memory) -> Learner:
    assert method.learner is not None
    return method.learner(
        memory, **{key: value for key, value in _solver_parameters(params).items() if key != "start"}
    )


def standardised(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, float]:
    """(values − origin) / unit in float32 and 0 where unknown, with that origin and unit.

    Both are medians, and the subtraction is exact, so neither an outlier nor a large offset costs digits.
    """
    columns = evenly_spaced(values.shape[1], _ORIGIN_SAMPLE)
    sample = values[:, columns]
    known = np.ones(sample.shape, bool) if weights is None else weights[:, columns] > 0
    origin = known_median(sample, known)
    if weights is not None:
        rare = np.flatnonzero(np.isnan(origin))
        origin[rare] = np.nan_to_num(known_median(values[rare], weights[rare] > 0))
    # The origin is one of the values, so for 8 and 16 bits float32 is exact too, and faster.
    exact_origin = origin.astype(np.float32) if values.dtype in (np.uint8, np.uint16) else origin

    def centred(rows: slice) -> np.ndarray:
        block = values[rows] - exact_origin[rows, None]
        return block if weights is None else np.where(weights[rows] > 0, block, 0)

    unit = typical_size(np.where(known, sample - origin[:, None], 0))
    unit = unit or max(float(np.abs(centred(rows)).max()) for rows in row_blocks(values))
    unit = unit or float(np.abs(origin).max()) or 1.0
    data = np.empty(values.shape, np.float32)
    for rows in row_blocks(values):
        data[rows] = np.clip(centred(rows) / unit, -_LARGEST_VALUE, _LARGEST_VALUE)
    return data, origin, unit


def _normalised(
    pixel_weights: np.ndarray | None, frame_weights: np.ndarray | None, frames: int
) -> tuple[np.ndarray | None, np.ndarray]:
    """The same products w_ij t_j, up to a factor, with each frame's largest w and the largest t being 1."""
    shares = np.ones(frames) if frame_weights is None else frame_weights.astype(np.float64)
    if pixel_weights is not None:
        peaks = pixel_weights.max(axis=0)
        shares *= peaks
        if not np.isin(peaks, (0, 1)).all():
            pixel_weights = pixel_weights / np.where(peaks > 0, peaks, 1)
        pixel_weights = np.ascontiguousarray(pixel_weights, np.float32)
    shares /= shares.max() or 1
    # A frame this light changes nothing, and its weight's products would underflow.
    return pixel_weights, np.where(shares > 1e-20, shares, 0).astype(np.float32)


def _part(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix if rows.all() and columns.all() else matrix[np.ix_(rows, columns)]


def _solver_parameters(params: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key not in _DRIVER_PARAMETERS}


def _lost_freedom(rank: int, frames: int) -> float:
    """√(N / (N − k − 1)): corrects the residual scale for the degrees of freedom that the fit used."""
    return (frames / max(frames - rank - 1, 1)) ** 0.5
