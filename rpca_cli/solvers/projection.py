"""A new frame's coefficients: weighted (Eq. 6), with gaps (Eq. 15), or robust."""

import numpy as np

from rpca_cli.solvers.statistics import evenly_spaced, robust_scale

_RIDGE = 1e-7
_MOST_ROUNDS = 12
_SCALE_SAMPLE = 4096
_CUT = 4.0


def project(components: np.ndarray, centred: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """The a that minimises Σ w_i (x̂_i − u_iᵀa)². `components` is Uᵀ, k×M, with orthonormal rows."""
    if weights is None:
        return components @ centred
    weighted = components * weights
    normal = (weighted @ components.T).astype(np.float64)
    # An axis that the known values do not determine gets the coefficient 0.
    normal += (_RIDGE * np.trace(normal) / len(normal) + 1e-30) * np.eye(len(normal))
    return np.linalg.solve(normal, weighted @ centred).astype(np.float32)


def project_robustly(components: np.ndarray, centred: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Repeat the projection without the outliers of the last. `centred` is in units of the model's scale.

    The cut follows the frame's own robust scale down to the model's, so a fit that outliers have pulled
    away is not mistaken for outliers everywhere.
    """
    given = np.ones(len(centred), np.float32) if weights is None else weights
    known = np.flatnonzero(given)
    sample = known[evenly_spaced(len(known), _SCALE_SAMPLE)]
    # Values far from the mean count for less at first, so that no single one can capture the fit.
    reach = _CUT * max(robust_scale(centred[sample]), 1.0)
    coefficients = project(components, centred, given * (reach / np.maximum(np.abs(centred), reach)) ** 2)
    inliers = None
    for _ in range(_MOST_ROUNDS):
        sizes = np.abs(centred - coefficients @ components)
        before, inliers = inliers, sizes <= _CUT * max(robust_scale(sizes[sample]), 1.0)
        if before is not None and np.count_nonzero(before != inliers) <= len(known) // 2000:
            break
        coefficients = project(components, centred, given * inliers)
    return coefficients
