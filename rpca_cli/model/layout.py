"""Between frames, of any size and colour, and the vectors that a published method works on."""

from dataclasses import dataclass
from math import prod

import numpy as np

from rpca_cli.errors import InputError
from rpca_cli.maps import pixel_weights, resized, same_aspect
from rpca_cli.records import Observation, Size

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def comparable(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    """Whether frames of one shape can be given to a model of the other."""
    return first == second if 1 in (len(first), len(second)) else same_aspect(first, second)


def require_comparable(model_shape: tuple[int, ...], shape: tuple[int, ...]) -> None:
    if not comparable(model_shape, shape):
        raise InputError(
            f"the model is for {described(model_shape)}, not {described(shape)}; learn one from these frames"
        )


def described(shape: tuple[int, ...]) -> str:
    return f"vectors of {shape[0]} values" if len(shape) == 1 else f"frames of {shape[1]}×{shape[0]}"


def conformed(pixels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An image at another size, in grey or colour as `shape` says. Values change type only if they must."""
    if pixels.shape == shape:
        return pixels
    pixels = pixels.astype(np.result_type(pixels.dtype, np.float32), copy=False)
    if pixels.ndim > len(shape):
        pixels = pixels @ _LUMA
    pixels = resized(pixels, (shape[0], shape[1]))
    return pixels if pixels.ndim == len(shape) else np.repeat(pixels[..., None], shape[2], axis=2)


@dataclass(frozen=True)
class Layout:
    """`shape` is the model's own: (D,), (h, w) or (h, w, 3)."""

    shape: tuple[int, ...]

    @classmethod
    def of(cls, frame_shape: tuple[int, ...], scale: float | None, grey: bool) -> "Layout":
        if len(frame_shape) == 1:
            return cls(frame_shape)
        size = tuple(max(round(side * (scale or 1)), 1) for side in frame_shape[:2])
        return cls(size if grey else size + frame_shape[2:])

    @property
    def length(self) -> int:
        return prod(self.shape)

    @property
    def plane(self) -> tuple[int, ...]:
        """The shape without channels."""
        return self.shape[:2]

    @property
    def channels(self) -> int:
        return prod(self.shape[2:])

    @property
    def size(self) -> Size | None:
        return None if len(self.shape) == 1 else (self.shape[0], self.shape[1])

    def values(self, frame: Observation) -> np.ndarray:
        return conformed(frame.pixels, self.shape).ravel()

    def weights(self, frame: Observation) -> np.ndarray | None:
        weights = pixel_weights(frame, self.plane)
        return None if weights is None else self.per_value(weights)

    def per_value(self, plane: np.ndarray) -> np.ndarray:
        return np.repeat(plane.ravel(), self.channels)

    def per_pixel(self, values: np.ndarray) -> np.ndarray:
        """The largest of each pixel's channels."""
        channels = values.reshape(-1, self.channels).T
        return np.maximum.reduce(list(channels)).reshape(self.plane)
