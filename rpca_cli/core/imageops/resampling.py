"""Changing the size of images."""

import cv2
import numpy as np

from rpca_cli.core.imageops.arithmetic import size_of
from rpca_cli.core.records import Size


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
