"""Exemplars: the texture of the frames that a view was learnt from, to look a patch up in.

A shadow that comes back every day, or a state that the subspace has too few axes for, has near matches at
its place in other frames. An object has not. The idea is ViBe's (Barnich and Van Droogenbroeck, 2011).
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from rpca_cli.core.imageops import blur, halve, log, positive

CELL = 8
"""The side of a patch at the working size."""
_SIDE = CELL // 2
_STEP = np.float32(1 / 128)
_FAINT = np.float32(0.008**2)
_NEAR, _COMMON_SHARE = 2, 0.25
# An exemplar that is this much nearer than the next, in squared distance, is the frame itself.
_ITSELF = 0.15


@dataclass(frozen=True)
class Exemplars:
    """codes: (frames, height / 2, width / 2), the detail of the log brightness in steps of 1/128."""

    codes: np.ndarray

    @classmethod
    def of(cls, brightness: np.ndarray) -> "Exemplars":
        """brightness: (frames, height, width), aligned."""
        return cls(np.rint(_texture(brightness) / _STEP).clip(-127, 127).astype(np.int8))

    @cached_property
    def _patches(self) -> tuple[np.ndarray, np.ndarray]:
        patches = _cells(self.codes) * _STEP
        return np.ascontiguousarray(patches.swapaxes(-1, -2)), np.einsum("rcnp,rcnp->rcn", patches, patches)

    def distances(self, brightness: np.ndarray, without: int | None = None) -> np.ndarray:
        """Log mean squared distances to the third nearest exemplar and to their lower quartile.

        brightness: (height, width). Returns (2, rows, columns), for each `CELL`. The frame itself never
        counts: it is found among the exemplars, unless `without` gives its place.
        """
        patches, energies = self._patches
        cells = _cells(_texture(brightness)[None])
        gaps = ((-2 * cells) @ patches)[:, :, 0]
        gaps += energies
        gaps += np.einsum("rcnp,rcnp->rcn", cells, cells)
        if without is None and len(self.codes) > 1:
            totals = gaps.sum((0, 1))
            first, second = totals.argsort()[:2]
            without = first if totals[first] < _ITSELF * totals[second] else None
        # Each cell is compared together with the eight around it.
        gaps = cv2.GaussianBlur(gaps, (3, 3), 0, borderType=cv2.BORDER_REPLICATE).reshape(gaps.shape)
        if without is not None:
            gaps[..., without] = np.inf
        last = len(self.codes) - 1 - (without is not None)
        ranks = [min(_NEAR, last), min(max(_NEAR, int(_COMMON_SHARE * last)), last)]
        gaps.sort(-1)
        return log(positive(gaps.transpose(2, 0, 1)[ranks]) / np.float32(_SIDE**2) + _FAINT)


def _texture(brightness: np.ndarray) -> np.ndarray:
    small = halve(brightness)
    return small - blur(small, 9)


def _cells(stack: np.ndarray) -> np.ndarray:
    """(frames, height, width) as (rows, columns, frames, pixels of a cell)."""
    count, height, width = stack.shape
    padded = np.zeros((count, height + -height % _SIDE, width + -width % _SIDE), stack.dtype)
    padded[:, :height, :width] = stack
    blocks = padded.reshape(count, -1, _SIDE, padded.shape[-1] // _SIDE, _SIDE).transpose(1, 3, 0, 2, 4)
    return blocks.reshape(*blocks.shape[:3], -1)
