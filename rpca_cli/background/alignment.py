"""Alignment: finding and undoing the shift of a camera that shakes."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from rpca_cli.background.stacks import blur, size_of
from rpca_cli.records import Size

# In pixels. Resampling blurs, so a smaller shift is left to the subspace.
_LEAST_SHIFT = 0.3
# How many standard deviations a peak of correlation must rise to be believed.
LEAST_CLARITY = 7.0
# As a share of the longer side. A larger shift is a moved camera.
_MOST_SHAKE = 0.075
_NARROW_SHARE = 0.25


@dataclass(frozen=True)
class Shifts:
    """Where each frame's content lies relative to the reference, as (x, y), and how clear that is."""

    offsets: np.ndarray
    clarity: np.ndarray

    def __getitem__(self, chosen: np.ndarray) -> "Shifts":
        return Shifts(self.offsets[chosen], self.clarity[chosen])

    def steady(self, size: tuple[int, ...]) -> np.ndarray:
        """Which frames show the reference's view, give or take a shake."""
        return (self.clarity >= LEAST_CLARITY) & (np.abs(self.offsets).max(1) <= _MOST_SHAKE * max(size))


def is_narrow(known: np.ndarray) -> np.ndarray:
    """Where so little of a frame counts that one object may fill it, it says little of the camera."""
    return (known[..., ::4, ::4] > 0).mean((-2, -1)) < _NARROW_SHARE


@lru_cache(maxsize=16)
def _taper(size: Size) -> np.ndarray:
    rows, columns = (np.minimum(1, 6 * np.minimum(t, t[::-1])) for t in (np.linspace(0, 1, n) for n in size))
    return np.outer(rows, columns).astype(np.float32)


def signatures(brightness: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The spectra of the frames' edges, with strong edges limited so that no object outvotes the scene."""
    edges = brightness - blur(brightness, 5)
    edges /= blur(np.abs(edges), 5) + np.float32(0.02)
    edges *= _taper(size_of(edges))
    edges *= known
    return np.stack([cv2.dft(image) for image in edges])


def find_shifts(frames: np.ndarray, reference: np.ndarray) -> Shifts:
    """Correlate signatures with a reference's."""
    offsets, clarity = np.zeros((len(frames), 2), np.float32), np.zeros(len(frames), np.float32)
    width = frames.shape[-1]
    for index, frame in enumerate(frames):
        surface = cv2.idft(cv2.mulSpectrums(frame, reference, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
        y, x = divmod(int(surface.argmax()), width)
        clarity[index] = surface[y, x] * np.sqrt(surface.size) / (cv2.norm(surface) + 1e-9)
        if clarity[index] >= LEAST_CLARITY:
            offsets[index] = _summit(surface[y], x), _summit(surface[:, x], y)
    offsets[np.abs(offsets).max(1) < _LEAST_SHIFT] = 0
    return Shifts(offsets, clarity)


def _summit(line: np.ndarray, place: int) -> float:
    """The top of the parabola through a peak on a circular line, as a signed offset."""
    before, top, after = (float(line[(place + step) % len(line)]) for step in (-1, 0, 1))
    fraction = 0.5 * (after - before) / max(2 * top - before - after, 1e-9)
    return (place + len(line) // 2) % len(line) - len(line) // 2 + fraction


def moved(image: np.ndarray, offset: np.ndarray, outside: float | None = None) -> np.ndarray:
    """The image with its content moved by (x, y). Edges are repeated, unless `outside` gives a value."""
    if not offset.any():
        return image
    matrix = np.array([[1, 0, offset[0]], [0, 1, offset[1]]], np.float32)
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=border, borderValue=outside or 0)


def align(planes: np.ndarray, known: np.ndarray, offsets: np.ndarray) -> None:
    """Undo the shifts in place. What a shifted frame does not show becomes unknown."""
    for index in np.flatnonzero(offsets.any(1)):
        for plane in planes[index]:
            plane[:] = moved(plane, -offsets[index])
        shown = moved((known[index] > 0).astype(np.float32), -offsets[index], outside=0) > 0.3
        known[index] = moved(known[index], -offsets[index]) * shown
