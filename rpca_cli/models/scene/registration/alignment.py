"""Alignment: finding and undoing the shift of a camera that shakes, and the slight turn of a bumped one."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import blur, size_of
from rpca_cli.core.records import Size

# In pixels. Resampling blurs, so a smaller shift is left to the subspace.
_LEAST_SHIFT = 0.3
# How many standard deviations a peak of correlation must rise to be believed.
LEAST_PEAK = 7.0
# As a share of the longer side. A larger shift is a moved camera.
_MOST_SHAKE = 0.075
_NARROW_SHARE = 0.25
# A correlation under this may be due to a turn, which tiles of the frame then measure.
_POOR_MATCH = 0.6
_LEAST_TILE_PEAK = 4
_TILES = 3
_LEAST_AGREEING_TILES = 4
# In pixels: the least turn or zoom worth undoing, and how near a tile must be to agree with it.
_LEAST_TURN, _TILE_TOLERANCE = 0.6, 0.7


@dataclass(frozen=True)
class Shifts:
    """Where each frame's content lies relative to the reference.

    offsets: (frames, 4), in pixels: the shift in x and y, then how far zooming and turning move the middle of
    the frame's side. So an offset scales with the image and, being small, is undone by its negative.
    correlation_peak: (frames,), the height of the best match in standard deviations of the correlation.
    """

    offsets: np.ndarray
    correlation_peak: np.ndarray

    def __getitem__(self, chosen: np.ndarray | slice) -> "Shifts":
        return Shifts(self.offsets[chosen], self.correlation_peak[chosen])

    def within(self, known: np.ndarray) -> "Shifts":
        """Without those that may be chance, as when a car fills a small region. known: (..., height, width).

        A small region correlates at few shifts, so its peaks stand out far more than they should.
        """
        share = (known[..., ::4, ::4] > 0).mean((-2, -1))
        peaks = self.correlation_peak * np.sqrt(np.minimum(share / _NARROW_SHARE, 1))
        is_sure = Shifts(self.offsets, peaks).steady(size_of(known)) | ~is_narrow(known)
        return Shifts(self.offsets * is_sure[:, None], self.correlation_peak)

    def steady(self, size: tuple[int, ...]) -> np.ndarray:
        """Which frames show the reference's view, give or take a shake."""
        return (self.correlation_peak >= LEAST_PEAK) & (
            np.abs(self.offsets).max(1) <= _MOST_SHAKE * max(size)
        )


class Tile(NamedTuple):
    """`place` is where the weight of its edges lies, as x + iy from the middle of the frame."""

    place: complex
    spectrum: np.ndarray


def is_narrow(known: np.ndarray) -> np.ndarray:
    """Whether under a quarter of each frame counts, too little to align by. known: (..., height, width)."""
    return (known[..., ::4, ::4] > 0).mean((-2, -1)) < _NARROW_SHARE


@lru_cache(maxsize=16)
def _taper(size: Size) -> np.ndarray:
    rows, columns = (np.minimum(1, 6 * np.minimum(t, t[::-1])) for t in (np.linspace(0, 1, n) for n in size))
    return np.outer(rows, columns).astype(np.float32)


def edge_spectra(brightness: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Packed Fourier transforms of the frames' edges. All arrays are (frames, height, width).

    The edges' contrast is normalised locally, so that no object outweighs the scene.
    """
    edges = brightness - blur(brightness, 5)
    edges /= blur(np.abs(edges), 5) + np.float32(0.02)
    edges *= _taper(size_of(edges))
    edges *= known
    return np.stack([cv2.dft(image) for image in edges])


def correlations(spectra: np.ndarray) -> np.ndarray:
    """The correlation of each pair of edge spectra without any shift, (frames, frames)."""
    flat = spectra.reshape(len(spectra), -1)
    flat = flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)
    return flat @ flat.T


def find_shifts(frames: np.ndarray, reference: np.ndarray) -> Shifts:
    """Cross-correlate edge spectra, (frames, height, width), with that of a reference, (height, width)."""
    offsets, correlation_peak = np.zeros((len(frames), 4), np.float32), np.zeros(len(frames), np.float32)
    tiles = None
    for index, frame in enumerate(frames):
        shift, correlation_peak[index], correlation = _peak(frame, reference)
        if correlation_peak[index] < LEAST_PEAK:
            continue
        offsets[index, :2] = shift.real, shift.imag
        if correlation < _POOR_MATCH:
            tiles = tiles or _tiles(reference)
            offsets[index] = _turn(_tiles(frame), tiles, size_of(frame)) or offsets[index]
    offsets[np.abs(offsets).max(1) < _LEAST_SHIFT] = 0
    return Shifts(offsets, correlation_peak)


def _peak(spectrum: np.ndarray, reference: np.ndarray) -> tuple[complex, float, float]:
    """The shift that matches best, as x + iy, its height in standard deviations, and its correlation."""
    surface = cv2.idft(cv2.mulSpectrums(spectrum, reference, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    y, x = divmod(int(surface.argmax()), surface.shape[1])
    correlation_peak = float(surface[y, x]) * surface.size**0.5 / (cv2.norm(surface) + 1e-9)
    # A packed spectrum holds one of each conjugate pair, and so half of the energy.
    correlation = float(surface[y, x]) / (2 * cv2.norm(spectrum) * cv2.norm(reference) + 1e-9)
    return (
        complex(_subpixel_peak(surface[y], x), _subpixel_peak(surface[:, x], y)),
        correlation_peak,
        correlation,
    )


def _tiles(edge_spectrum: np.ndarray) -> list[Tile]:
    edges = cv2.idft(edge_spectrum, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)
    height, width = (side // _TILES for side in edges.shape)
    middle, tiles = complex(edges.shape[1] - 1, edges.shape[0] - 1) / 2, []
    for y, x in product(range(0, _TILES * height, height), range(0, _TILES * width, width)):
        tile = edges[y : y + height, x : x + width]
        sums = cv2.moments(tile * tile)
        centre = complex(x, y) + complex(sums["m10"], sums["m01"]) / (sums["m00"] + 1e-9)
        tiles.append(Tile(centre - middle, cv2.dft(tile)))
    return tiles


def _turn(tiles: list[Tile], reference: list[Tile], size: Size) -> tuple[float, ...] | None:
    """The offset that most tiles agree on, if it holds a turn or a zoom."""
    peaks = {
        usual.place: _peak(tile.spectrum, usual.spectrum)
        for tile, usual in zip(tiles, reference, strict=True)
    }
    clear = {
        place: shift
        for place, (shift, correlation_peak, _) in peaks.items()
        if correlation_peak >= _LEAST_TILE_PEAK
    }
    design, shifts = np.array([(1, 2 * place / size[1]) for place in clear]), np.array([*clear.values()])
    while len(shifts) >= _LEAST_AGREEING_TILES:
        shift, turn = fit = np.linalg.lstsq(design, shifts)[0]
        errors = np.abs(design @ fit - shifts)
        if errors.max() < max(_TILE_TOLERANCE, 0.25 * abs(turn)):
            return (shift.real, shift.imag, turn.real, turn.imag) if abs(turn) > _LEAST_TURN else None
        design, shifts = (np.delete(rows, errors.argmax(), 0) for rows in (design, shifts))
    return None


def _subpixel_peak(line: np.ndarray, place: int) -> float:
    """The top of the parabola through a peak on a circular line, as a signed offset."""
    before, top, after = (float(line[(place + step) % len(line)]) for step in (-1, 0, 1))
    fraction = 0.5 * (after - before) / max(2 * top - before - after, 1e-9)
    return (place + len(line) // 2) % len(line) - len(line) // 2 + fraction


def moved(image: np.ndarray, offset: np.ndarray, outside: float | None = None) -> np.ndarray:
    """The image with its content moved by an offset. Edges are repeated, unless `outside` gives a value."""
    if not offset.any():
        return image
    zoom, turn = 2 * offset[2:] / image.shape[1]
    change, middle = np.array([[zoom, -turn], [turn, zoom]]), (np.array(image.shape[1::-1]) - 1) / 2
    matrix = np.column_stack([np.eye(2) + change, offset[:2] - change @ middle])
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=border, borderValue=outside or 0)


def align(planes: np.ndarray, known: np.ndarray, offsets: np.ndarray) -> None:
    """Undo the shifts in place. What a shifted frame does not show becomes unknown."""
    for index in np.flatnonzero(offsets.any(1)):
        for plane in planes[index]:
            plane[:] = moved(plane, -offsets[index])
        shown = moved((known[index] > 0).astype(np.float32), -offsets[index], outside=0) > 0.3
        known[index] = moved(known[index], -offsets[index]) * shown
