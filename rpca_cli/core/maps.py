"""Comparing shapes, resizing, and the per-pixel maps that say how much of a frame counts."""

import cv2
import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation, Size

_ASPECT_TOLERANCE = 0.02
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def comparable(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether frames of one shape can be given to a model of the other. Images must have the same aspect."""
    if 1 in (len(first), len(second)):
        return first == second
    return abs(first[0] * second[1] / (first[1] * second[0]) - 1) <= _ASPECT_TOLERANCE


def require_comparable(model_shape: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if not comparable(model_shape, shape):
        raise InputError(
            f"the model is for {described(model_shape)}, not {described(shape)}; learn one from these frames"
        )


def described(shape: tuple[int, ...]) -> str:
    return f"vectors of {shape[0]} values" if len(shape) == 1 else f"frames of {shape[1]}×{shape[0]}"


def resized(image: np.ndarray, size: Size) -> np.ndarray:
    """Average when shrinking and interpolate when enlarging."""
    if image.shape[:2] == size:
        return image
    how = cv2.INTER_AREA if image.shape[0] * image.shape[1] > size[0] * size[1] else cv2.INTER_LINEAR
    return cv2.resize(image, size[::-1], interpolation=how)


def conformed(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An image at another size, in grey or colour as `shape` says. Values change type only if they must."""
    if pixels.shape == shape:
        return pixels
    pixels = pixels.astype(np.result_type(pixels.dtype, np.float32), copy=False)
    if pixels.ndim > len(shape):
        pixels = pixels @ _LUMA
    pixels = resized(pixels, (shape[0], shape[1]))
    return pixels if pixels.ndim == len(shape) else np.repeat(pixels[..., None], shape[2], axis=2)


def share(flags: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """The share of each pixel, at `size`, that a boolean map covers."""
    if flags.shape == size:
        return flags.astype(np.float32)
    return resized(flags.astype(np.uint8) * np.uint8(255), (size[0], size[1])) * np.float32(1 / 255)


def pixel_weights(frame: Observation, size: tuple[int, ...]) -> np.ndarray | None:
    """A frame's weights at `size`, zero where it is missing or outside the region; None if all are 1."""
    if frame.weights is None and frame.missing is None and frame.region is None:
        return None
    weights = np.ones(size, np.float32)
    if frame.weights is not None:
        given = frame.weights.astype(np.float32, copy=False)
        weights *= given if given.shape == size else resized(given, (size[0], size[1]))
    if frame.missing is not None:
        # A shrunk pixel that mixes in any unknown value is itself unknown.
        weights[share(frame.missing, size) > 0] = 0
    if frame.region is not None:
        weights[share(frame.region, size) < 0.5] = 0
    return weights
