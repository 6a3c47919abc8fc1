"""Probabilistic PCA (survey §3.1): x = μ + Cz + ε, with z ~ N(0, I) and ε ~ N(0, σ²I)."""

from dataclasses import dataclass, replace

import numpy as np

from rpca_cli.solvers.pca import pca
from rpca_cli.solvers.problem import Problem, squared_error
from rpca_cli.solvers.statistics import LEAST_SCALE
from rpca_cli.solvers.subspace import Subspace


@dataclass(frozen=True)
class Posterior:
    """The Gaussian over z given a frame, and the frame's log-likelihood under the model."""

    mean: np.ndarray
    covariance: np.ndarray
    log_likelihood: float


def ppca(problem: Problem) -> Subspace:
    """The maximum of the likelihood: PCA's axes, with σ² the mean of the M − k discarded eigenvalues."""
    fit, length = pca(problem), len(problem.data)
    discarded = squared_error(problem.data, None, fit.factors) * length
    return replace(fit, noise_variance=max(discarded / max(length - problem.rank, 1), LEAST_SCALE**2))


def infer(
    axes: np.ndarray, eigenvalues: np.ndarray, variance: float, centred: np.ndarray, weights: np.ndarray
) -> Posterior:
    """Eq. 8 and 9. A value of weight w has noise σ²/w, so one of weight 0 is marginalised out."""
    known = weights > 0
    roots = np.sqrt(weights[known], dtype=np.float64)
    loadings = axes[known] * np.sqrt(np.maximum(eigenvalues / variance - 1, 0)) * roots[:, None]  # C / σ
    sample = centred[known] * roots / np.sqrt(variance)
    precision = loadings.T @ loadings + np.eye(len(eigenvalues))  # G / σ²
    mean = np.linalg.solve(precision, loadings.T @ sample)
    misfit = np.square(sample - loadings @ mean).sum() + mean @ mean
    volume = np.linalg.slogdet(precision)[1] + np.log(2 * np.pi * variance / roots**2).sum()
    return Posterior(mean, np.linalg.inv(precision), float(-(misfit + volume) / 2))
