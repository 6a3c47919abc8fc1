"""Sharpness: the scene's detail finer than the working size, for reconstructions and particles."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from rpca_cli.core.imageops import blur, enlarge
from rpca_cli.core.maps import resized
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.scene.registration.alignment import moved
from rpca_cli.models.scene.space import Space
from rpca_cli.models.scene.texture import FLAT, detail
from rpca_cli.models.scene.view import View

_MOST_PIXELS = 3840 * 2160
_FRAMES, _FRAMES_FOR_PARTICLES = 8, 25
_ROWS_AT_ONCE = 64
_STEP = np.float32(1 / 128)


@dataclass(frozen=True)
class Sharpness:
    """`layer` is log brightness in steps of 1/128; `guide` is the coarser texture that went with it."""

    layer: np.ndarray
    guide: np.ndarray

    @classmethod
    def none(cls) -> "Sharpness":
        return cls(np.zeros((0, 0), np.int8), np.zeros((0, 0), np.float32))

    def for_background(self, brightness: np.ndarray, size: Size) -> np.ndarray | float:
        """The layer at `size`, faded wherever the light or the scene is no longer as it was."""
        if not self.layer.size:
            return 0.0
        pair = blur(np.stack([detail(brightness) * self.guide, self.guide * self.guide]), 7) + FLAT / 4
        strength = np.clip(pair[0] / pair[1], 0, 1.2) * _STEP
        return resized(self.layer.astype(np.float32), size) * enlarge(strength, size)


def sharp_size(shape: tuple[int, ...]) -> Size:
    height, width = shape[:2]
    while height * width > _MOST_PIXELS:
        height, width = -(-height // 2), -(-width // 2)
    return height, width


def choose_frames(inliers: np.ndarray, for_particles: bool = False) -> np.ndarray:
    """A few frames that between them show every part of the scene, in rising order.

    inliers: (frames, height, width). Particles are too small to be outliers, so for them, more frames
    from all over the sample are taken.
    """
    if for_particles:
        return np.unique(np.linspace(0, len(inliers) - 1, _FRAMES_FOR_PARTICLES).round().astype(int))
    shown = inliers[:, ::2, ::2].reshape(len(inliers), -1)
    wanted, chosen = np.ones(shown.shape[1], np.float32), list[int]()
    for _ in range(min(_FRAMES, len(shown))):
        gains = shown @ wanted
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        wanted *= 1 - 0.9 * shown[chosen[-1]]
    return np.sort(chosen)


def lost_detail(frame: Observation, space: Space, offset: np.ndarray, size: Size) -> np.ndarray:
    """The log brightness, (*size), that a frame loses when it is shrunk to the working size; aligned."""
    grey, pixels = replace(space, channels=1), frame.pixels
    if pixels.ndim == 3 and pixels.dtype == np.uint8:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)  # At full size, floats take five times as long.
    sharp = moved(grey.planes(pixels, size)[0], -offset * size[1] / space.size[1])
    sharp -= enlarge(moved(grey.planes(pixels)[0], -offset), size)
    return sharp


def learn_sharpness(
    frames: Iterable[Observation], space: Space, view: View, size: Size, for_particles: bool = False
) -> Sharpness:
    """The mean of `lost_detail` over the frames' inliers; for particles, its median over the frames."""
    layer, stack = np.zeros(size, np.float32), []
    guide, mass = np.zeros(space.size, np.float32), np.full(space.size, 1e-3, np.float32)
    for frame in frames:
        planes, known = space.encode([frame])
        aligned = view.fit(planes, known, view.shifts(planes, known))
        sharp = lost_detail(frame, space, aligned.shifts.offsets[0], size)
        weights = enlarge(aligned.light.inliers[0], space.size) ** 2
        cv2.accumulateProduct(sharp, enlarge(weights, size), layer)
        if for_particles:
            stack.append(_codes(sharp / _STEP))
        guide += detail(aligned.planes[0, 0]) * weights
        mass += weights
    layer /= enlarge(mass * _STEP, size)
    for start in range(0, size[0] if stack else 0, _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        layer[rows] = np.median([codes[rows] for codes in stack], 0)
    layer *= enlarge(view.seen.astype(np.float32), size) > 0.99
    return Sharpness(_codes(layer), guide / mass)


def _codes(steps: np.ndarray) -> np.ndarray:
    return np.clip(steps, -127, 127).round().astype(np.int8)
