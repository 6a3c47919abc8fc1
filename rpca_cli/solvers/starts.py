"""First estimates for the iterative methods."""

import numpy as np

from rpca_cli.solvers.least_squares import solve_rows
from rpca_cli.solvers.problem import Problem, row_blocks
from rpca_cli.solvers.spectrum import leading_axes, rough_axes
from rpca_cli.solvers.statistics import MAD_TO_SIGMA, weighted_median
from rpca_cli.solvers.subspace import Factors, orthonormal


def first_axes(problem: Problem, start: str) -> np.ndarray:
    """Random axes as the papers have them, or those of the mean-filled data, which stall less often."""
    if start == "random":
        return orthonormal(problem.rng.standard_normal((len(problem.data), problem.rank), np.float32))
    centred = problem.centred()
    weighted = centred * np.sqrt(problem.weights)
    coefficients = leading_axes(weighted, problem.rank).T @ weighted / np.sqrt(problem.frame_weights)
    if problem.pixel_weights is None or np.isin(problem.pixel_weights, (0, 1)).all():
        return orthonormal(centred @ (coefficients * problem.frame_weights).T)
    return orthonormal(solve_rows(coefficients.T, centred, problem.weights))


def resistant_start(problem: Problem) -> Factors:
    """PCA about the median, with each pixel's values clipped to twice their robust scale."""
    median, clipped = np.empty(len(problem.data), np.float32), np.empty_like(problem.data)
    for rows in row_blocks(problem.data):
        weights = problem.weights[rows]
        median[rows] = weighted_median(problem.data[rows], weights)
        centred = (problem.data[rows] - median[rows, None]) * (weights > 0)
        limit = 2 * MAD_TO_SIGMA * weighted_median(np.abs(centred), weights)[:, None]
        clipped[rows] = np.clip(centred, -limit, limit)
    weighted = clipped * np.sqrt(problem.weights)
    coefficients = (
        rough_axes(weighted, problem.rank, problem.rng).T @ weighted / np.sqrt(problem.frame_weights)
    )
    return Factors(median, solve_rows(coefficients.T, clipped, problem.weights), coefficients)
