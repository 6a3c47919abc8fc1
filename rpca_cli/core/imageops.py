"""Operations on stacks of images, (..., height, width). Each image is treated on its own.

Working on stacks keeps the calls few and long, which is what lets threads run side by side.
"""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from rpca_cli.core.records import Size


def size_of(stack: np.ndarray) -> Size:
    return stack.shape[-2], stack.shape[-1]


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


def positive(stack: np.ndarray) -> np.ndarray:
    """Zero what is negative, in place. Several times faster than `numpy.maximum` with a scalar."""
    return stack.clip(0, np.inf, out=stack)


@lru_cache(maxsize=256)
def _mirrored_rows(height: int, margin: int) -> np.ndarray:
    return np.pad(np.arange(height), margin, "symmetric")


def _filtered(stack: np.ndarray, margin: int, apply: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """One call for the whole stack, as a tall image with margins between its parts."""
    height, width = size_of(stack)
    padded = stack.take(_mirrored_rows(height, margin), -2)
    return apply(padded.reshape(-1, width)).reshape(padded.shape)[..., margin:-margin, :]


def blur(stack: np.ndarray, width: int) -> np.ndarray:
    """The mean over a square window."""
    window = np.full(width, 1 / width, np.float32)

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.sepFilter2D(image, -1, window, window, borderType=cv2.BORDER_REFLECT)

    return mean(stack) if stack.ndim == 2 else _filtered(stack, width // 2, mean)


def dilate(stack: np.ndarray, width: int) -> np.ndarray:
    """The maximum over a square window."""
    return _filtered(stack, width // 2, lambda tall: cv2.dilate(tall, np.ones((width, width), np.uint8)))


def erode(stack: np.ndarray, width: int) -> np.ndarray:
    """The minimum over a square window."""
    return _filtered(stack, width // 2, lambda tall: cv2.erode(tall, np.ones((width, width), np.uint8)))


def with_rim(planes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Carry the known values two pixels into the unknown, so that its border is no edge."""
    if known.all():
        return planes
    present = (known > 0).astype(np.float32)[..., None, :, :]
    mass = blur(present, 5)
    return np.where((present == 0) & (mass > 0.01), blur(planes * present, 5) / (mass + 1e-9), planes)


def regions(flags: np.ndarray) -> tuple[int, np.ndarray]:
    """Number the connected regions of all the images from 1. The count includes 0, the rest."""
    spaced = np.zeros((len(flags), flags.shape[1] + 1, flags.shape[2]), np.uint8)
    spaced[:, :-1] = flags
    count, labels = cv2.connectedComponents(spaced.reshape(-1, flags.shape[2]))
    return count, labels.reshape(spaced.shape)[:, :-1]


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


def enlarge(stack: np.ndarray, size: Size) -> np.ndarray:
    images = stack.reshape(-1, *size_of(stack))
    results = np.empty((len(images), *size), stack.dtype)
    for image, result in zip(images, results, strict=True):
        cv2.resize(image, size[::-1], result)
    return results.reshape(*stack.shape[:-2], *size)


def enlarge_cells(stack: np.ndarray, cell: int, size: Size) -> np.ndarray:
    """From a value for each square of `cell` pixels. The last squares may reach beyond `size`."""
    return enlarge(stack, (cell * stack.shape[-2], cell * stack.shape[-1]))[..., : size[0], : size[1]]


def halve(stack: np.ndarray) -> np.ndarray:
    """Average blocks of 2×2. The sides must be even, so that the stack can be treated as one tall image."""
    height, width = size_of(stack)
    if not stack.size:
        return stack[..., ::2, ::2]
    tall = np.ascontiguousarray(stack).reshape(-1, width)
    small = cv2.resize(tall, (width // 2, len(tall) // 2), interpolation=cv2.INTER_AREA)
    return small.reshape(*stack.shape[:-2], height // 2, width // 2)


def shrunk(pixels: np.ndarray, size: Size) -> np.ndarray:
    """One image, channels last, made smaller. Halving, then interpolating, beats averaging for speed."""
    while pixels.shape[0] >= 1.6 * size[0] and pixels.shape[1] >= 1.6 * size[1]:
        half = max(pixels.shape[0] // 2, size[0]), max(pixels.shape[1] // 2, size[1])
        pixels = cv2.resize(pixels, half[::-1])
    return pixels if pixels.shape[:2] == size else cv2.resize(pixels, size[::-1])
