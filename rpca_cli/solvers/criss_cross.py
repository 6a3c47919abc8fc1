"""Criss-cross regressions (survey §5.4): one dyad u aᵀ at a time, cycling until all settle."""

import numpy as np

from rpca_cli.solvers.iteration import iterate
from rpca_cli.solvers.problem import Problem, fit_coefficients, row_blocks, squared_error
from rpca_cli.solvers.starts import first_axes, resistant_start
from rpca_cli.solvers.statistics import weighted_median
from rpca_cli.solvers.subspace import Factors, Subspace, Sweeps, principal_form, with_ones


def criss_cross(problem: Problem, *, start: str) -> Subspace:
    """Gabriel and Zamir: minimise Σ w_ij (x̂_ij − u_iᵀa_j)² by weighted rank-1 regressions."""

    def sweeps(factors: Factors) -> Sweeps:
        weights = problem.weights
        weighted = problem.centred() * weights
        while True:
            left, right = factors.axes.T.copy(), factors.coefficients.copy()
            for dyad in range(problem.rank):
                right[dyad] = _regressed(dyad, left, right, weighted, weights)
                left[dyad] = _regressed(dyad, right, left, weighted.T, weights.T)
            # The same fit in principal form: nearly orthogonal dyads hardly disturb each other.
            factors = _principal(Factors(problem.mean, left.T, right), problem)
            yield factors, squared_error(problem.data, weights, factors)

    first = fit_coefficients(problem.data, problem.known, problem.mean, first_axes(problem, start))
    factors, convergence = iterate(sweeps(first), problem.limits)
    return principal_form(factors, problem.frame_weights, convergence)


def _regressed(
    dyad: int, fixed: np.ndarray, free: np.ndarray, weighted: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """a_j = Σ_i w u x̂ / Σ_i w u², where x̂ is what the other dyads leave, without forming that x̂."""
    overlaps = (fixed * fixed[dyad]) @ weights
    left_over = fixed[dyad] @ weighted - (overlaps * free).sum(axis=0)
    return free[dyad] + left_over / np.where(overlaps[dyad] > 1e-20, overlaps[dyad], np.inf)


def _principal(factors: Factors, problem: Problem) -> Factors:
    mean, axes, coefficients = principal_form(factors, problem.frame_weights).factors
    return Factors(mean, axes, coefficients.astype(np.float32))


def criss_cross_l1(problem: Problem) -> Subspace:
    """Gabriel and Odoroff; Croux and Filzmoser: minimise Σ w_ij |x_ij − μ_i − u_iᵀa_j| by weighted medians.

    μ starts as the median, and is refitted as a dyad whose coefficients are all 1.
    """

    def sweeps(factors: Factors) -> Sweeps:
        weights, rank = problem.weights, problem.rank
        while True:
            factors = _principal(factors, problem)
            residual = factors.residual(problem.data)
            left, right = np.vstack([factors.axes.T, factors.mean]), with_ones(factors.coefficients)
            for dyad in range(rank + 1):
                if dyad < rank:
                    right[dyad] += _median_step(residual.T, weights.T, left[dyad])
                left[dyad] += _median_step(residual, weights, right[dyad])
            factors = Factors(left[-1], left[:-1].T, right[:-1])
            yield factors, float((np.abs(residual, out=residual) * weights).mean())

    factors, convergence = iterate(sweeps(resistant_start(problem)), problem.limits)
    return principal_form(factors, problem.frame_weights, convergence, free_mean=True)


def _median_step(residual: np.ndarray, weights: np.ndarray, along: np.ndarray) -> np.ndarray:
    """For each row, the multiple of `along` that leaves the least absolute error; taken out in place."""
    sizes = np.where(np.abs(along) > 1e-7 * np.abs(along).max() + 1e-15, np.abs(along), 0)
    inverse = 1 / np.where(sizes > 0, along, np.inf)
    steps = np.empty(len(residual), np.float32)
    for rows in row_blocks(residual):
        steps[rows] = weighted_median(residual[rows] * inverse, weights[rows] * sizes)
    # Subtract along whichever axis is contiguous.
    matrix, down, across = (
        (residual, steps, along) if residual.flags.c_contiguous else (residual.T, along, steps)
    )
    for rows in row_blocks(matrix):
        matrix[rows] -= down[rows, None] * across
    return steps
