"""Leading singular vectors without an M×M matrix."""

import numpy as np

from rpca_cli.solvers.subspace import orthonormal

LARGEST_EXACT_SIDE = 1500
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
    centred: np.ndarray, rank: int, rng: "np.random.Generator", shares: np.ndarray | float = 1.0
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
