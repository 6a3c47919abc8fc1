"""Feeding frames to a published method: as one matrix, or as a stream."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.records import FrameSource, LearnSettings, Observation, Progress
from rpca_cli.models.eigenspace.calibration import calibrated, calibration_frames
from rpca_cli.models.eigenspace.layout import VectorLayout
from rpca_cli.models.eigenspace.memory import preview_frames, require_memory
from rpca_cli.models.eigenspace.space import Eigenspace
from rpca_cli.models.eigenspace.updating import least_scale
from rpca_cli.solvers.catalogue import (
    FRAME_WEIGHTS,
    METHODS,
    MISSING,
    PIXEL_WEIGHTS,
    Method,
    methods_that_take,
)
from rpca_cli.solvers.online import Sample
from rpca_cli.solvers.solve import Request, Solution, require_rank, solve, solve_online
from rpca_cli.solvers.statistics import evenly_spaced


class _Learnt(NamedTuple):
    """`rejected` are the frames' indices. `samples` are a few frames, with their `coefficients` if known."""

    solution: Solution
    rejected: list[int]
    samples: list[Sample]
    coefficients: np.ndarray | None


class _Reader:
    """Turns frames into vectors, checks that the method can honour them, and notes what it meets."""

    def __init__(self, source: FrameSource, layout: VectorLayout, method: Method) -> None:
        self.source, self.layout, self.method = source, layout, method
        self.empty: set[int] = set()
        self.unusable: set[int] = set()
        self.looked_at = np.zeros(layout.length, bool)
        self.least_scale = 0.0

    def read(self, indices: Sequence[int]) -> Iterator[Sample]:
        for index, frame in zip(indices, self.source.read(indices, self.layout.size), strict=True):
            if frame is None:
                self.unusable.add(index)
                continue
            self._require_support(frame)
            weights, values = self.layout.weights(frame), self.layout.values(frame)
            region = self.layout.weights(Observation(frame.pixels, frame.shape, region=frame.region))
            self.looked_at |= True if region is None else region > 0
            if weights is not None and not weights.any():
                self.empty.add(index)
            elif not self.least_scale:
                self.least_scale = least_scale(
                    frame.pixels if frame.pixels.dtype.kind != "f" else _known(values, weights)
                )
            if weights is not None and PIXEL_WEIGHTS not in self.method.takes:
                weights = (weights > 0.999).astype(np.float32)
            yield Sample(index, values, weights)

    def read_known(self, indices: Sequence[int]) -> Iterator[Sample]:
        return (sample for sample in self.read(indices) if sample.frame not in self.empty)

    def _require_support(self, frame: Observation) -> None:
        name, takes = self.method.name, self.method.takes
        if frame.weights is not None and PIXEL_WEIGHTS not in takes:
            # Weights of only 0 and 1 say no more than which pixels are missing.
            allowed = (0, 1) if MISSING in takes else (1,)
            if not np.isin(frame.weights, allowed).all():
                raise UsageError(_refusal(name, PIXEL_WEIGHTS))
        if frame.missing is not None and MISSING not in takes and frame.missing.any():
            raise InputError(_refusal(name, MISSING))


def _known(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values if weights is None else values[weights > 0]


def _refusal(name: str, need: str) -> str:
    return f"{name} cannot learn with {need}; use one of: {methods_that_take(need)}, auto"


def learn_eigenspace(
    source: FrameSource, settings: LearnSettings, frame_weights: np.ndarray | None, progress: Progress
) -> tuple[Eigenspace, dict[str, Any]]:
    """The model, and the account of its learning for `meta`."""
    method = METHODS[settings.method]
    params, layout = dict(settings.params), VectorLayout.of(source.shape, settings.scale, settings.grey)
    if frame_weights is not None and FRAME_WEIGHTS not in method.takes and (frame_weights != 1).any():
        raise UsageError(_refusal(method.name, FRAME_WEIGHTS))
    require_rank(settings.rank, layout.length, len(source))
    streams = method.streams(params)
    require_memory(method, settings, layout.length, len(source))
    reader, request = (
        _Reader(source, layout, method),
        Request(method, settings.rank, params, settings.seed, progress),
    )
    solution, rejected, samples, coefficients = (
        _streamed(reader, request) if streams else _whole(reader, request, frame_weights)
    )
    fit, seen, memory = solution.subspace, solution.seen, solution.memory
    frames = len(source) - len(reader.unusable)
    require_rank(len(fit.eigenvalues), int(seen.sum()), frames - len(reader.empty))
    space = Eigenspace(
        tuple(source.shape),
        layout,
        np.where(seen, fit.mean, fit.mean[seen].mean()),
        np.ascontiguousarray(fit.axes.T),
        fit.eigenvalues,
        np.ascontiguousarray(fit.coefficients.T),
        max(fit.residual_scale, reader.least_scale),
        bool(method.robust_to),
        (seen * frames if memory is None else memory.counts).astype(np.float32),
        fit.noise_variance,
        memory.errors * memory.unit**2 if memory and method.robust_to else None,
    )
    return calibrated(space, samples, coefficients), {
        "frames": frames,
        "iterations": fit.convergence.iterations,
        "converged": bool(fit.convergence.converged),
        "rejected_frames": rejected,
        "empty_frames": sorted(reader.empty),
        "unseen_pixels": int(layout.per_pixel(reader.looked_at & ~seen).sum()),
    }


def _whole(reader: _Reader, request: Request, frame_weights: np.ndarray | None) -> _Learnt:
    total, length = len(reader.source), reader.layout.length
    indices: list[int] = []
    columns, weights = [], None
    for sample in reader.read(range(total)):
        if sample.known is not None:
            weights = np.ones((length, total), np.float32) if weights is None else weights
            weights[:, len(indices)] = sample.known
        indices.append(sample.frame)
        columns.append(sample.values)
        request.progress("reading", sample.frame + 1, total)
    require_rank(request.rank, length, len(indices))
    values = np.stack(columns).T
    columns.clear()
    solution = solve(
        request,
        values,
        None if weights is None else weights[:, : len(indices)],
        None if frame_weights is None else frame_weights[indices],
        reader.layout.shape,
    )
    fit = solution.subspace
    counted = np.ones(len(indices), bool) if frame_weights is None else frame_weights[indices] > 0
    counted &= ~np.isin(indices, list(reader.empty))
    counted[list(fit.rejected)] = False
    chosen = np.flatnonzero(counted)[evenly_spaced(int(counted.sum()), calibration_frames(length))]
    samples = [
        Sample(at, values[:, at], None if weights is None else weights[:, at]) for at in chosen.tolist()
    ]
    return _Learnt(solution, [indices[at] for at in fit.rejected], samples, fit.coefficients[:, chosen].T)


def _streamed(reader: _Reader, request: Request) -> _Learnt:
    total = len(reader.source)
    preview = list(reader.read_known(evenly_spaced(total, preview_frames(reader.layout.length)).tolist()))
    solution = solve_online(request, preview, lambda: reader.read_known(range(total)), total)
    return _Learnt(solution, list(solution.subspace.rejected), preview, None)
