"""Putting a plate together at full size, one frame at a time."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.maps import conformed, resized
from rpca_cli.core.records import FrameSource, Observation, Progress, Size, silent
from rpca_cli.models.plate.choosing import Choice, choose
from rpca_cli.models.plate.sampling import PlateSample, cell_means, known_pixels, moved, smoothed, take_sample

# What a frame weighs where it is not the chosen one, and so only fills that one's gaps.
_STAND_IN = 1e-4
_LEAST_CONFIRMATION = 0.3
_TILE = 128


class Plate(NamedTuple):
    """pixels: float32, in the frames' shape and units.

    unseen: (height, width), true where no frame has a pixel, or no two frames show the same thing.
    sampled, used: how many frames were compared, and from how many the pixels come.
    """

    pixels: np.ndarray
    unseen: np.ndarray
    sampled: int
    used: int


def make_plate(source: FrameSource, progress: Progress = silent) -> Plate:
    sample = take_sample(source, progress)
    choice = choose(sample.logs, sample.known)
    size, gains = (source.shape[0], source.shape[1]), _gains(sample, choice)
    shown, chosen = cell_means(sample.known), np.arange(len(gains))[:, None, None] == choice.frames
    weights = chosen.astype(np.float32)
    if (chosen & (shown < 1)).any():
        weights += _STAND_IN * (choice.agreement + _STAND_IN) * (shown.min(axis=0) < 1)
    used = sorted(np.flatnonzero(weights.any(axis=(1, 2))), key=sample.indices.__getitem__)
    canvas = _Canvas(source.shape, sample.levels.black)
    for done, (at, frame) in enumerate(
        zip(used, source.read([sample.indices[at] for at in used]), strict=True)
    ):
        if frame:
            canvas.add(
                frame, _at_size(sample.moves[at], sample.known.shape[1:], size), gains[at], weights[at]
            )
        progress("piecing together", done + 1, len(used))
    pixels, gaps = canvas.finish()
    # Among gaps, the only frame that shows a place is believed.
    is_doubtful = (choice.agreement.sum(axis=0) < 1 + _LEAST_CONFIRMATION) & (shown.sum(axis=0) > 1)
    unseen = gaps | (resized(is_doubtful * np.uint8(255), size) > 127)
    return Plate(pixels, unseen, len(gains), int(chosen.any(axis=(1, 2)).sum()))


class _Canvas:
    """A weighted mean of frames at full size. It works in tiles, as most of a frame has no weight."""

    def __init__(self, shape: tuple[int, ...], black: float) -> None:
        self._shape, self._size, self._black = shape, (shape[0], shape[1]), np.float32(black)
        self._total, self._mass = np.zeros(shape, np.float32), np.zeros(self._size, np.float32)

    def add(
        self, frame: Observation, move: np.ndarray | None, gains: np.ndarray, weights: np.ndarray
    ) -> None:
        """gains: (rows, columns, 3). weights: (rows, columns). Both are enlarged smoothly."""
        pixels, weights = moved(conformed(frame.pixels, self._shape), move), resized(weights, self._size)
        if move is not None or frame.missing is not None or frame.weights is not None:
            weights = weights * (moved(known_pixels(frame, self._size) * np.uint8(255), move, 0) == 255)
        gains = (gains if len(self._shape) == 3 else gains.mean(axis=2)).astype(np.float32)
        to_cells = np.linalg.inv(_enlarging(gains.shape, self._size))[:2]
        for top, left in product(*(range(0, side, _TILE) for side in self._size)):
            tile = np.s_[top : top + _TILE, left : left + _TILE]
            if (weight := weights[tile]).any():
                gain = moved(gains, to_cells @ [[1, 0, left], [0, 1, top], [0, 0, 1]], size=weight.shape)
                self._total[tile] += (((pixels[tile] - self._black) * gain).T * weight.T).T
                self._mass[tile] += weight

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """The picture, and the gaps that no frame filled. These are painted in from their surroundings."""
        pixels: np.ndarray = self._total
        gaps = self._mass == 0
        if gaps.all():
            raise InputError(
                "every pixel is missing in every frame; in a --missing map, white marks the gaps"
            )
        np.divide(pixels.T, self._mass.T, out=pixels.T, where=~gaps.T)
        if gaps.any():
            planes = cv2.split(pixels)
            pixels = cv2.merge([cv2.inpaint(one, gaps.view(np.uint8), 3, cv2.INPAINT_NS) for one in planes])
        pixels += self._black
        return pixels, gaps


def _gains(sample: PlateSample, choice: Choice) -> np.ndarray:
    """What brings each frame to the mean light of those that agree, (frames, rows, columns, 3).

    It is smooth, so the pieces keep their own detail and meet without a step.
    """
    means, weights = cell_means(sample.logs), choice.agreement * (cell_means(sample.known) == 1)
    shares = (weights / (weights.sum(axis=0) + 1e-9))[..., None]
    light = smoothed((shares * sample.exposures).sum(axis=0)[None], weights.max(axis=0)[None])
    return np.exp(light - sample.exposures + smoothed((shares * means).sum(axis=0) - means, weights))


def _at_size(move: np.ndarray | None, small: tuple[int, ...], size: Size) -> np.ndarray | None:
    enlarging = _enlarging(small, size)
    return None if move is None else (enlarging @ [*move, (0, 0, 1)] @ np.linalg.inv(enlarging))[:2]


def _enlarging(small: tuple[int, ...], size: Size) -> np.ndarray:
    """The 3×3 matrix from a pixel's place in the small picture to its place at `size`."""
    x, y = size[1] / small[1], size[0] / small[0]
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
