"""The one result type, and the steps that bring any factorisation to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rpca_cli.solvers.iteration import CLOSED_FORM, Convergence


class Factors(NamedTuple):
    """X ≈ μ + UA, in any basis."""

    mean: np.ndarray
    axes: np.ndarray
    coefficients: np.ndarray

    def leading(self, count: int) -> "Factors":
        return Factors(self.mean, self.axes[:, :count], self.coefficients[:count])

    def product(self, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        left = np.column_stack([self.axes[rows], self.mean[rows]]).astype(np.float32, copy=False)
        return left @ with_ones(self.coefficients)

    def residual(self, data: np.ndarray, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        fitted = self.product(rows)
        return np.subtract(data[rows], fitted, out=fitted)


Sweeps = Iterator[tuple[Factors, float]]


@dataclass(frozen=True)
class Subspace:
    """μ (M,), orthonormal U (M×k), λ (k,) and A (k×N). `rejected` lists whole frames found to be outliers."""

    mean: np.ndarray
    axes: np.ndarray
    eigenvalues: np.ndarray
    coefficients: np.ndarray
    convergence: Convergence = CLOSED_FORM
    rejected: tuple[int, ...] = ()
    noise_variance: float | None = None
    residual_scale: float = 0.0

    @property
    def factors(self) -> Factors:
        return Factors(self.mean, self.axes, self.coefficients)


def with_ones(coefficients: np.ndarray) -> np.ndarray:
    """A with a row of ones added, which makes μ one more axis."""
    return np.vstack([coefficients, np.ones(coefficients.shape[1])], dtype=np.float32)


def orthonormal(axes: np.ndarray) -> np.ndarray:
    """A basis of the same span, completed arbitrarily if the columns are dependent."""
    return np.linalg.qr(axes)[0]


def diagonalised(axes: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Principal axes and eigenvalues of U C Uᵀ, and the matrix that carries coefficients over to them."""
    basis, triangle = np.linalg.qr(axes.astype(np.float64))
    values, vectors = np.linalg.eigh(triangle @ covariance @ triangle.T)
    rotation = vectors[:, ::-1]
    return (basis @ rotation).astype(np.float32), np.maximum(values[::-1], 0), rotation.T @ triangle


def principal_form(
    factors: Factors,
    frame_weights: np.ndarray,
    convergence: Convergence = CLOSED_FORM,
    *,
    free_mean: bool = False,
) -> Subspace:
    """Orthonormalise, and diagonalise the covariance inside the subspace (Algorithm 3, steps 8 to 11).

    A mean that was fitted as a parameter may lie anywhere in the subspace; `free_mean` centres it.
    """
    mean, axes, coefficients = factors
    shares = frame_weights.astype(np.float64) / frame_weights.sum(dtype=np.float64)
    if free_mean:
        centre = coefficients @ shares
        mean, coefficients = mean + axes @ centre, coefficients - centre[:, None]
    axes, eigenvalues, carry = diagonalised(axes, (coefficients * shares) @ coefficients.T)
    return Subspace(mean, axes, eigenvalues, carry @ coefficients, convergence)


def canonical(subspace: Subspace) -> Subspace:
    """Order the axes by falling eigenvalue, and make each one's largest element positive."""
    order = np.argsort(-subspace.eigenvalues, kind="stable")
    axes = subspace.axes[:, order]
    sizes = np.abs(axes)
    # Of elements that tie up to rounding the first decides, so that rounding cannot flip a sign.
    largest = np.argmax(sizes >= sizes.max(axis=0) * (1 - 1e-5), axis=0)
    signs = np.where(axes[largest, np.arange(len(order))] < 0, -1, 1).astype(np.float32)
    return replace(
        subspace,
        axes=axes * signs,
        eigenvalues=subspace.eigenvalues[order],
        coefficients=subspace.coefficients[order] * signs[:, None],
    )
