"""The weighted least-squares core: many small problems that share one design matrix (Eq. 7 and 8)."""

import numpy as np

_BLOCK_ROWS = 2048
_BLOCK_VALUES = 1 << 18
_LEAST_BLOCK_ROWS = 64
_RELATIVE_RIDGE = 1e-6


def solve_rows(
    design: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float | np.ndarray = 0.0
) -> np.ndarray:
    """For each row i, the z that minimises Σ_j weights[i, j] (targets[i, j] − design[j]·z)² + Σ ridge z².

    `design` is n×k and `weights` m×n. `targets` is m×n, giving m×k, or c×m×n for c channels that share
    the weights, giving c×m×k. The M-step is `solve_rows(A.T, X, W)` and the E-step `solve_rows(U, X.T, W.T)`.
    """
    design = np.asarray(design, np.float32)
    channels = targets if targets.ndim == 3 else targets[None]
    solution = np.empty((len(channels), len(weights), design.shape[1]), np.float32)
    products = _column_products(design)
    for start in range(0, len(weights), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        block = np.asarray(weights[rows], np.float32)
        sides = np.stack([design.T @ (block * channel[rows]).T for channel in channels], axis=1)
        solution[:, rows] = solve_packed(products @ block.T, sides, ridge).transpose(1, 2, 0)
    return solution if targets.ndim == 3 else solution[0]


def solve_columns(
    design: np.ndarray, targets: np.ndarray, weights: np.ndarray, offset: np.ndarray
) -> np.ndarray:
    """`solve_rows(design, (targets − offset).T, weights.T).T`, in blocks, with no copy of `targets`."""
    rank, count = design.shape[1], targets.shape[1]
    triangles, sides = (
        np.zeros((rank * (rank + 1) // 2, count), np.float32),
        np.zeros((rank, count), np.float32),
    )
    step = max(_BLOCK_VALUES // count, _LEAST_BLOCK_ROWS)
    for start in range(0, len(targets), step):
        rows = slice(start, start + step)
        part, block = np.asarray(design[rows], np.float32), targets[rows] - offset[rows, None]
        block *= weights[rows]
        triangles += _column_products(part) @ weights[rows]
        sides += part.T @ block
    return solve_packed(triangles, sides[:, None])[:, 0]


def _column_products(design: np.ndarray) -> np.ndarray:
    """The upper triangle of each design row's outer product, packed as k(k+1)/2 × n."""
    first, second = np.triu_indices(design.shape[1])
    columns = np.ascontiguousarray(design.T)
    return columns[first] * columns[second]


def solve_packed(triangles: np.ndarray, sides: np.ndarray, ridge: float | np.ndarray = 0.0) -> np.ndarray:
    """Solve m symmetric k×k systems, given as packed upper triangles × m, for right sides k×c×m.

    Both arguments are overwritten. Eliminating along the batch axis is several times faster than a LAPACK
    call per system. An unknown that the data do not determine comes out as zero.
    """
    rank = len(sides)
    starts = np.concatenate([[0], np.cumsum(np.arange(rank, 0, -1))])
    rows = [triangles[starts[i] : starts[i + 1]] for i in range(rank)]
    least_pivots = _RELATIVE_RIDGE * triangles[starts[:-1]] + np.float32(1e-30)
    triangles[starts[:-1]] += least_pivots + np.reshape(ridge, (-1, 1)).astype(np.float32)
    for i, row in enumerate(rows):
        row[0] = np.where(row[0] > least_pivots[i], row[0], np.inf)
        factors = row[1:] / row[0]
        for j, factor in enumerate(factors, 1):
            rows[i + j] -= factor * row[j:]
        sides[i + 1 :] -= factors[:, None] * sides[i]
    for i in reversed(range(rank)):
        sides[i] -= np.einsum("jm,jcm->cm", rows[i][1:], sides[i + 1 :])
        sides[i] /= rows[i][0]
    return sides
