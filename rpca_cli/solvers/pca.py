"""The methods that are one eigendecomposition: pca, twpca, mean-fill and gsvd."""

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.solvers.problem import Problem
from rpca_cli.solvers.spectrum import leading_axes
from rpca_cli.solvers.subspace import Factors, Subspace, principal_form


def weighted_pca(centred: np.ndarray, mean: np.ndarray, frame_weights: np.ndarray, rank: int) -> Subspace:
    """Algorithm 1 from step 2 on."""
    scaled = centred if (frame_weights == 1).all() else centred * np.sqrt(frame_weights, dtype=np.float32)
    axes = leading_axes(scaled, rank)
    return principal_form(Factors(mean, axes, axes.T @ centred), frame_weights)


def pca(problem: Problem) -> Subspace:
    """Algorithm 1. With equal weights it is standard PCA (§1.2), and with gaps mean substitution (§5.2)."""
    return weighted_pca(problem.centred(), problem.mean, problem.frame_weights, problem.rank)


def gsvd(problem: Problem) -> Subspace:
    """Greenacre's generalised SVD, for weights w_ij = s_i t_j.

    With diag(√s) X̂ diag(√t) = PΣVᵀ, the basis is X̂ diag(√t) VΣ⁻¹ and the coefficients are Pᵀ diag(√s) X̂.
    """
    spatial = problem.known[:, :1]
    if np.abs(problem.known - spatial).max() > 1e-4:
        raise InputError(
            "gsvd needs the same pixel weights in every frame; "
            "for weights that differ use wpca, criss-cross, criss-cross-l1 or irls"
        )
    centred, roots = problem.centred(), np.sqrt(problem.frame_weights)
    whitened = centred * np.sqrt(spatial)
    coefficients = leading_axes(whitened * roots, problem.rank).T @ whitened
    right = coefficients * roots  # ΣVᵀ
    squares = np.square(right, dtype=np.float64).sum(axis=1)
    axes = centred @ (right * roots).T / np.where(squares > 1e-12 * squares[0], squares, np.inf)
    return principal_form(Factors(problem.mean, axes, coefficients), problem.frame_weights)
