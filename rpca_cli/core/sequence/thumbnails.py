"""Tiny grey pictures of frames. They tell whether a frame is blank, and whether a parked thing changed."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

_SIZE = (24, 32)
_LEAST_CHANGE = 0.35  # In log brightness.
_LEAST_SHARE_INSIDE, _MOST_SHARE_OUTSIDE = 0.03, 0.05
_LEAST_CELLS = 12
_BLANK_RANGE = 4  # Of 255.
_STRIP = 3  # Rows at the top and bottom that may hold the camera's text.


def _cells(pixels: np.ndarray) -> np.ndarray:
    """(24, 32) mean brightness, in the pixels' own units."""
    # Sampling, and then averaging whole blocks, is several times faster than averaging at an odd ratio.
    sampled = cv2.resize(
        pixels if pixels.dtype == np.uint8 else pixels.astype(np.float32), (4 * _SIZE[1], 4 * _SIZE[0])
    )
    rows = sampled.reshape(_SIZE[0], 4, -1).sum(1, dtype=np.float32).reshape(*_SIZE, -1)
    return rows @ np.full(rows.shape[2], 1 / (4 * rows.shape[2]), np.float32)


def thumbnail_of(pixels: np.ndarray) -> bytes:
    """pixels: (height, width) or (height, width, 3), of any type."""
    cells = _cells(pixels).clip(0)
    return (cells * (255 / (cells.max() or 1))).astype(np.uint8).tobytes()


def is_blank(pixels: np.ndarray) -> bool:
    """Whether an 8-bit picture is of one tone, as on a black night. A deeper one has no known range."""
    return pixels.dtype == np.uint8 and bool(np.ptp(_cells(pixels)[_STRIP:-_STRIP]) < _BLANK_RANGE)


class Change(NamedTuple):
    """The shares of the cells that changed inside a box and outside it, and the count of `cells` inside."""

    inside: float
    outside: float
    cells: int

    @property
    def is_local(self) -> bool:
        """Whether the picture changed in the box and nowhere else, so not by a change of light."""
        return self.inside >= _LEAST_SHARE_INSIDE and self.outside < _MOST_SHARE_OUTSIDE

    @property
    def is_none(self) -> bool:
        """Whether the box is large enough to tell, and shows what it showed before."""
        return self.cells >= _LEAST_CELLS and self.inside < _LEAST_SHARE_INSIDE


def change_within(before: bytes, after: bytes, box: Sequence[float]) -> Change:
    """Between two thumbnails. box: x, y, width and height, as shares of the frame."""
    if not (before and after):
        return Change(0.0, 0.0, 0)
    changed, in_all = _changed_cells(before, after)
    (x, y, width, height), (rows, columns) = box, _SIZE
    inside = changed[
        int(y * rows) : int((y + height) * rows) + 1, int(x * columns) : int((x + width) * columns) + 1
    ]
    within = int(np.count_nonzero(inside))
    outside = (in_all - within) / max(changed.size - inside.size, 1)
    return Change(within / max(inside.size, 1), outside, inside.size)


@lru_cache(1)
def _changed_cells(before: bytes, after: bytes) -> tuple[np.ndarray, int]:
    """(24, 32), true where the brightness changed by more than that of the whole picture, and how many."""
    old, new = (np.log(np.frombuffer(one, np.uint8).reshape(_SIZE) + 16.0) for one in (before, after))
    changed = np.abs(new - old - np.median(new - old)) > _LEAST_CHANGE
    return changed, int(changed.sum())
