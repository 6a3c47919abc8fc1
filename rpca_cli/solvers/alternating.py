"""Alternating least squares: wpca, em and wiberg."""

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.solvers.iteration import iterate
from rpca_cli.solvers.least_squares import solve_rows
from rpca_cli.solvers.problem import Problem, fit_axes_and_mean, fit_coefficients, row_blocks, squared_error
from rpca_cli.solvers.starts import first_axes
from rpca_cli.solvers.subspace import Factors, Subspace, Sweeps, orthonormal, principal_form


def wpca(problem: Problem, *, start: str) -> Subspace:
    """Algorithm 2: minimise Σ w_ij (x̂_ij − u_iᵀa_j)² about the weighted mean."""

    def sweeps(axes: np.ndarray) -> Sweeps:
        centred, weights = problem.centred(), problem.weights
        factors = fit_coefficients(problem.data, problem.known, problem.mean, axes)  # Eq. 7
        while True:
            axes = orthonormal(solve_rows(factors.coefficients.T, centred, weights))  # Eq. 8
            factors = fit_coefficients(problem.data, problem.known, problem.mean, axes)
            yield factors, squared_error(problem.data, weights, factors)

    factors, convergence = iterate(sweeps(first_axes(problem, start)), problem.limits)
    return principal_form(factors, problem.frame_weights, convergence)


def em(problem: Problem, *, start: str | None) -> Subspace:
    """Roweis's EM (survey §3.2), with the generalised E-step of §4 where values are missing."""
    centred, known = problem.centred(), problem.pixel_weights

    def expectation(axes: np.ndarray) -> np.ndarray:
        if known is None:
            return axes.T @ centred  # (UᵀU)⁻¹UᵀX̂, as U is kept orthonormal
        coefficients = fit_coefficients(problem.data, known, problem.mean, axes).coefficients
        for rows in row_blocks(centred):
            centred[rows] += (axes[rows] @ coefficients - centred[rows]) * (1 - known[rows])
        return coefficients

    def sweeps(axes: np.ndarray) -> Sweeps:
        coefficients = expectation(axes)
        while True:
            # X̂Aᵀ(AAᵀ)⁻¹ has the span of X̂Q, for any basis Q of A's rows.
            axes = orthonormal(centred @ orthonormal(coefficients.T))
            coefficients = expectation(axes)
            factors = Factors(problem.mean, axes, coefficients)
            yield factors, squared_error(problem.data, known, factors)

    factors, convergence = iterate(sweeps(first_axes(problem, start)), problem.limits)
    return principal_form(factors, problem.frame_weights, convergence)


def wiberg(problem: Problem, *, start: str) -> Subspace:
    """Minimise Σ (x_ij − μ_i − u_iᵀa_j)² over the known values, with μ a parameter (survey §4.1)."""
    data, known, rank = problem.data, problem.known, problem.rank
    needed, given = rank * (sum(data.shape) - rank - 1) + len(data), np.count_nonzero(known)
    if given < needed:
        raise InputError(
            f"wiberg needs {needed} known values at rank {rank} and there are {given}; "
            "lower --rank, or use mppca-itrec"
        )

    def sweeps(axes: np.ndarray) -> Sweeps:
        factors = fit_coefficients(data, known, problem.mean, axes)
        while True:
            mean, axes, _ = fit_axes_and_mean(data, known, factors.coefficients)
            factors = fit_coefficients(data, known, mean, orthonormal(axes))
            yield factors, squared_error(data, known, factors)

    factors, convergence = iterate(sweeps(first_axes(problem, start)), problem.limits)
    return principal_form(factors, problem.frame_weights, convergence, free_mean=True)
