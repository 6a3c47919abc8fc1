"""Smooth fields, described by their values on a coarse grid of Gaussian bumps."""

from functools import lru_cache

import numpy as np

from rpca_cli.core.imageops.arithmetic import size_of
from rpca_cli.core.records import Size


@lru_cache(maxsize=256)
def bumps(length: int, count: int) -> np.ndarray:
    """`count` Gaussian bumps spread along `length` pixels, count × length, summing to 1 at each pixel."""
    places = (np.arange(length) + 0.5) / length * (count - 1)
    curves = np.exp(-0.5 * ((places - np.arange(count)[:, None]) / 0.6) ** 2)
    curves[curves < 1e-6] = 0
    return (curves / curves.sum(0)).astype(np.float32)


def to_grid(stack: np.ndarray, grid: Size) -> np.ndarray:
    """Sum each image under a grid of overlapping bumps."""
    return bumps(stack.shape[-2], grid[0]) @ stack @ bumps(stack.shape[-1], grid[1]).T


def grid_means(stack: np.ndarray, grid: Size) -> np.ndarray:
    return to_grid(stack, grid) / to_grid(np.ones(size_of(stack), np.float32), grid)


def from_grid(knots: np.ndarray, size: Size, rows: slice = slice(None)) -> np.ndarray:
    """The smooth image that a grid of values describes."""
    return bumps(size[0], knots.shape[-2]).T[rows] @ (knots @ bumps(size[1], knots.shape[-1]))
