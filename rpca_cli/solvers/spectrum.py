"""Leading singular vectors without an M×M matrix, and the rule for the rank."""

import numpy as np

from rpca_cli.solvers.statistics import evenly_spaced
from rpca_cli.solvers.subspace import orthonormal

LARGEST_EXACT_SIDE = 1500
MOST_CHOSEN_RANK = 16
_RANK_SAMPLE = 256
_GAP_SAMPLE = 2048
_FILLING_SWEEPS = 12
_GRAM_BLOCK = 2048
_SPARE_AXES = 10
_MOST_POWER_STEPS = 60


def gram(tall: np.ndarray) -> np.ndarray:
    """XᵀX in float64, since squaring would lose the weak axes in float32."""
    total = np.zeros((tall.shape[1], tall.shape[1]))
    for start in range(0, len(tall), _GRAM_BLOCK):
        block = tall[start : start + _GRAM_BLOCK].astype(np.float64)
        total += block.T @ block
    return total


def leading_axes(centred: np.ndarray, rank: int) -> np.ndarray:
    """The leading left singular vectors, from the smaller of the two product matrices (Algorithm 1)."""
    if min(centred.shape) > LARGEST_EXACT_SIDE:
        return _by_subspace_iteration(centred, rank)
    if centred.shape[0] <= centred.shape[1]:
        return _leading_eigenvectors(gram(centred.T), rank)
    # Orthonormalising does step 9's division, and is also safe where an eigenvalue is 0.
    return orthonormal(centred @ _leading_eigenvectors(gram(centred), rank))


def refined_axes(centred: np.ndarray, axes: np.ndarray, shares: np.ndarray | float = 1.0) -> np.ndarray:
    """One step of subspace iteration, from the axes of a similar matrix. `shares` scale the columns."""
    right = np.linalg.svd(axes.T @ centred * shares, full_matrices=False)[2]
    return orthonormal(centred @ (right * shares).T)


def rough_axes(
    centred: np.ndarray, rank: int, rng: np.random.Generator, shares: np.ndarray | float = 1.0
) -> np.ndarray:
    """Nearly the leading axes, for a start, at a fraction of the cost."""
    width = min(rank + _SPARE_AXES, *centred.shape)
    axes = orthonormal(centred @ (rng.standard_normal((width, centred.shape[1]), np.float32) * shares).T)
    return refined_axes(centred, refined_axes(centred, axes, shares), shares)[:, :rank]


def _leading_eigenvectors(symmetric: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.eigh(symmetric)[1][:, ::-1][:, :count].astype(np.float32)


def _by_subspace_iteration(centred: np.ndarray, rank: int) -> np.ndarray:
    axes = rough_axes(centred, min(2 * rank + _SPARE_AXES, *centred.shape), np.random.default_rng(0))
    for _ in range(_MOST_POWER_STEPS):
        before, axes = axes, refined_axes(centred, axes)
        if _turn(before[:, :rank], axes[:, :rank]) < 1e-4:
            break
    return axes[:, :rank]


def _turn(before: np.ndarray, after: np.ndarray) -> float:
    """The sine of the largest angle between the spans of two orthonormal bases."""
    return float(np.sqrt(np.linalg.eigvalsh(gram(after - before @ (before.T @ after)))[-1].clip(0)))


def chosen_rank(data: np.ndarray, known: np.ndarray | None) -> int:
    """The number of singular values that stand above the noise, from 1 to 16.

    The threshold is Gavish and Donoho's for noise of unknown size: a multiple of the median singular value.
    """
    columns = evenly_spaced(data.shape[1], _RANK_SAMPLE)
    sample = data[:, columns]
    counted = np.ones(sample.shape, bool) if known is None else known[:, columns] > 0
    mean = (sample * counted).sum(axis=1) / np.maximum(counted.sum(axis=1), 1).astype(np.float32)
    sample = (sample - mean[:, None]) * counted
    varying = np.flatnonzero(sample.any(axis=1))
    most = _count_above_noise(sample[varying])
    if counted.all():
        return most
    # Gaps left at the mean pass for further axes. The rank is the first that, filling them, leaves none over.
    rows = varying[evenly_spaced(len(varying), _GAP_SAMPLE)]
    filled, gaps = sample[rows], ~counted[rows]
    for rank in range(1, most):
        axes = leading_axes(filled, rank)
        for _ in range(_FILLING_SWEEPS):
            filled -= filled.mean(axis=1, keepdims=True)
            axes = refined_axes(filled, axes)
            np.copyto(filled, axes @ (axes.T @ filled), where=gaps)
        if _count_above_noise(filled - filled.mean(axis=1, keepdims=True)) <= rank:
            return rank
    return most


def _count_above_noise(centred: np.ndarray) -> int:
    short, long = sorted((len(centred), centred.shape[1] - 1))
    if short < 2:
        return 1
    product = gram(centred if len(centred) > centred.shape[1] else centred.T)
    values = np.sqrt(np.linalg.eigvalsh(product)[::-1][:short].clip(0))
    aspect = short / long
    factor = 0.56 * aspect**3 - 0.95 * aspect**2 + 1.82 * aspect + 1.43
    threshold = max(factor * np.median(values), 1e-5 * values[0])
    return int(np.clip((values > threshold).sum(), 1, MOST_CHOSEN_RANK))
