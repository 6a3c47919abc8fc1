"""Filters over stacks of images. Each image is filtered alone, so its result never depends on the others."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from rpca_cli.records import Size


def _each(apply: Callable[[np.ndarray, np.ndarray], object], stack: np.ndarray, size: Size) -> np.ndarray:
    images = np.ascontiguousarray(stack).reshape(-1, *stack.shape[-2:])
    results = np.empty((len(images), *size), stack.dtype)
    for image, result in zip(images, results, strict=True):
        apply(image, result)
    return results.reshape(*stack.shape[:-2], *size)


def size_of(stack: np.ndarray) -> Size:
    return stack.shape[-2], stack.shape[-1]


def blur(stack: np.ndarray, width: int) -> np.ndarray:
    """The mean over a square window."""
    window = np.full(width, 1 / width, np.float32)
    return _each(lambda image, out: cv2.sepFilter2D(image, -1, window, window, out), stack, size_of(stack))


def grow(stack: np.ndarray, width: int) -> np.ndarray:
    """The maximum over a square window."""
    window = np.ones((width, width), np.uint8)
    return _each(lambda image, out: cv2.dilate(image, window, out), stack, size_of(stack))


def shrink(stack: np.ndarray, width: int) -> np.ndarray:
    """The minimum over a square window."""
    window = np.ones((width, width), np.uint8)
    return _each(lambda image, out: cv2.erode(image, window, out), stack, size_of(stack))


def enlarge(stack: np.ndarray, size: Size) -> np.ndarray:
    return _each(lambda image, out: cv2.resize(image, size[::-1], out), stack, size)


def halve(stack: np.ndarray) -> np.ndarray:
    """Average blocks of 2×2. The sides must be even, so that the stack can be treated as one tall image."""
    height, width = size_of(stack)
    if not stack.size:
        return stack[..., ::2, ::2]
    tall = np.ascontiguousarray(stack).reshape(-1, width)
    small = cv2.resize(tall, (width // 2, len(tall) // 2), interpolation=cv2.INTER_AREA)
    return small.reshape(*stack.shape[:-2], height // 2, width // 2)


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


def totals(stack: np.ndarray) -> np.ndarray:
    """The sum of each image, with its two axes kept."""
    return stack.sum((-2, -1), keepdims=True)


def weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """Along the last axis."""
    order = np.argsort(values, axis=-1)
    running = np.take_along_axis(np.broadcast_to(weights, values.shape), order, -1).cumsum(-1)
    place = (running < share * running[..., -1:]).sum(-1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, place, -1), -1)[..., 0]


def log(stack: np.ndarray) -> np.ndarray:
    """Several times faster than numpy's."""
    return cv2.log(np.ascontiguousarray(stack).reshape(-1, stack.shape[-1])).reshape(stack.shape)
