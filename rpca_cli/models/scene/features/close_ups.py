"""Close-ups: a small part of a frame, enlarged and put through the transformer on its own."""

from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.maps import resized
from rpca_cli.models.networks.transformer import PATCH

GRID = 8
"""The patches along a close-up's side. It costs a twelfth of a whole frame."""
# A close-up shows this many times its subject, and no less than this share of the frame's longer side.
_SURROUNDINGS, _LEAST_SHARE = 1.6, 0.14


class Window(NamedTuple):
    """A square of a picture, in its pixels."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, box: np.ndarray, shape: tuple[int, ...]) -> "Window":
        """box: x, y, width and height, in pixels of a picture of that shape."""
        side = max(_SURROUNDINGS * max(box[2:]), _LEAST_SHARE * max(shape[:2]), 1)
        side = round(min(side, *shape[:2]))
        left, top = np.clip(box[:2] + box[2:] / 2 - side / 2, 0, np.array(shape[1::-1]) - side).astype(int)
        return cls(int(left), int(top), side)

    def of(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.top + self.side, self.left : self.left + self.side]


def close_up(part: np.ndarray) -> np.ndarray:
    """A window's RGB bytes at the transformer's size, brightened if they are dark."""
    side = GRID * PATCH
    if len(part) < side:
        part = cv2.resize(part, (side, side), interpolation=cv2.INTER_CUBIC)
    part = resized(part, (side, side))
    return cv2.convertScaleAbs(part, alpha=float(np.clip(100 / (part.mean() + 1), 1, 3)))
