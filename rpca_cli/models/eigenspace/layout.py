"""Between frames, of any size and colour, and the vectors that a published method works on."""

from dataclasses import dataclass
from math import prod

import numpy as np

from rpca_cli.core.maps import conformed, pixel_weights
from rpca_cli.core.records import Observation, Size
from rpca_cli.solvers.cells import MOST_FEATURES


@dataclass(frozen=True)
class VectorLayout:
    """`shape` is the model's own: (D,), (h, w) or (h, w, 3)."""

    shape: tuple[int, ...]

    @classmethod
    def of(cls, frame_shape: tuple[int, ...], scale: float | None, grey: bool) -> "VectorLayout":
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

    @property
    def is_table(self) -> bool:
        """Whether the values are features that may each have a unit. Longer vectors are signals or images."""
        return len(self.shape) == 1 and self.length <= MOST_FEATURES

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
