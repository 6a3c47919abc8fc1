"""The space that `auto` works in: small frames, as planes of log brightness and log colour ratios.

There a change of exposure or white balance is an offset, and a shadow leaves texture and colour as they were.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from rpca_cli.core.imageops import blur, halve, shrunk, totals, with_rim
from rpca_cli.core.maps import pixel_weights, resized, share
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.scene.texture import detail

SMALLEST_OBJECT = 4
"""In pixels of the working size, across: the least that the detector finds."""
_LEAST_PIXELS = 160 * 120
_MOST_PIXELS = 256 * 192
# Added before the logarithm, so that noise in the darks is not blown up.
PEDESTAL = 0.08
_LEAST_COLOUR = 0.005
_THUMBNAIL = 48, 64
_BYTE_LEVELS = 256
# From black to white, in units of the noise. A blank scene would otherwise be stretched to pure static.
_LEAST_SPAN = 100
_TO_PLANES = np.array([[0.3, 0.5, 0.2], [0.7, -0.7, 0.0], [-0.3, -0.3, 0.6]], np.float32)
_FROM_PLANES = np.linalg.inv(_TO_PLANES)
_LUMA = np.array([[0.299, 0.587, 0.114]], np.float32)


def working_size(shape: tuple[int, ...], scale: float | None) -> Size:
    """Half the frame's size, within bounds. The sides are multiples of 4, so that it can be halved twice."""
    pixels = shape[0] * shape[1]
    if scale is None:
        scale = min(1.0, math.sqrt(min(max(pixels / 4, _LEAST_PIXELS), _MOST_PIXELS) / pixels))
    height, width = (4 * max(4, round(side * scale / 4)) for side in shape[:2])
    return height, width


@dataclass(frozen=True)
class Space:
    size: Size
    channels: int
    black: float
    white: float

    def planes(self, pixels: np.ndarray, size: Size | None = None) -> np.ndarray:
        """A frame's pixels as channels × height × width."""
        size = size or self.size
        if pixels.dtype != np.uint8:
            pixels = pixels.astype(np.float32, copy=False)
        small = shrunk(pixels, size)
        if small.ndim == 3 and self.channels == 1:
            small = cv2.transform(small.astype(np.float32), _LUMA)
        if small.ndim == 3:
            small = np.ascontiguousarray(small.transpose(2, 0, 1)).reshape(-1, size[1])
        logs = cv2.LUT(small, self._logs_of_bytes) if small.dtype == np.uint8 else self._logs(small)
        if len(logs) > size[0]:
            return (_TO_PLANES @ logs.reshape(3, -1)).reshape(3, *size)
        planes = np.zeros((self.channels, *size), np.float32)
        planes[0] = logs
        return planes

    def _logs(self, values: np.ndarray) -> np.ndarray:
        span = self.white - self.black
        shares = values * np.float32(1 / span) + np.float32(PEDESTAL - self.black / span)
        return cv2.log(shares.clip(PEDESTAL / 4, np.inf, out=shares))

    @cached_property
    def _logs_of_bytes(self) -> np.ndarray:
        return self._logs(np.arange(_BYTE_LEVELS, dtype=np.float32)[None])

    def pixels(
        self, planes: np.ndarray, size: Size | None = None, lift: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """The inverse of `planes`, enlarged to `size`, where `lift` is added to the log brightness."""
        logs = planes[0] if len(planes) == 1 else cv2.transform(cv2.merge(list(planes)), _FROM_PLANES)
        span = self.white - self.black
        # In place from here on: at a camera's full size, each copy is hundreds of megabytes.
        values: np.ndarray = cv2.resize(logs + np.float32(np.log(span)), (size or self.size)[::-1])
        if isinstance(lift, np.ndarray):
            values += lift if values.ndim == 2 else cv2.merge([lift] * 3)
        cv2.exp(values, values)
        values += np.float32(self.black - PEDESTAL * span)
        return values

    def picture(self, frame: Observation, size: Size) -> np.ndarray:
        """The frame as RGB bytes from black to white, (*size, 3), with its gaps and ignored parts filled."""
        pixels = frame.pixels if frame.pixels.dtype == np.uint8 else frame.pixels.astype(np.float32)
        pixels = (
            resized(pixels, size) if frame.missing is None else _without_gaps(pixels, frame.missing, size)[0]
        )
        if pixels.ndim == 3 and self.channels == 1:
            pixels = cv2.transform(pixels, _LUMA)
        if (given := pixel_weights(replace(frame, missing=None), size)) is not None:
            shown = without_ignored(np.atleast_3d(pixels).transpose(2, 0, 1).astype(np.float32), given)
            pixels = shown.transpose(1, 2, 0)
        levels = np.rint((pixels - np.float32(self.black)) * np.float32(255 / (self.white - self.black)))
        return np.broadcast_to(np.atleast_3d(levels.clip(0, 255)), (*size, 3)).astype(np.uint8)

    def encode(self, frames: Sequence[Observation]) -> tuple[np.ndarray, np.ndarray]:
        """The frames' planes, and their pixels' weights scaled to at most 1."""
        planes, weights = [], np.ones((len(frames), *self.size), np.float32)
        for frame, row in zip(frames, weights, strict=True):
            given = pixel_weights(replace(frame, missing=None), self.size)
            if given is not None:
                row[:] = given / (given.max() or 1)
            pixels = frame.pixels
            if frame.missing is not None:
                pixels, trust = _without_gaps(pixels, frame.missing, self.size)
                row *= trust
            planes.append(self.planes(pixels))
        return np.stack(planes), weights


def without_ignored(planes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Smooth over what has weight 0, so that no model holds it. planes: (channels, height, width)."""
    mass = (weights > 0).astype(np.float32)
    return planes if mass.all() else np.where(weights > 0, planes, _spread(planes * mass, mass))


def carried(residual: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """A residual, (channels, height, width), carried smoothly to where its weight is 0, and fading there."""
    sums = residual * mass
    smooth = totals(sums) / (mass.sum() + 1)
    for width in 31, 15, 7, 3:
        smooth = (blur(sums, width) + 0.15 * smooth) / (blur(mass, width) + 0.15)
    return smooth


def _spread(sums: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """sums / mass, carried smoothly to where the mass is 0. sums: (channels, height, width)."""
    filled = totals(sums) / (totals(mass) + np.float32(1e-6))
    for width in 15, 3:
        filled = (blur(sums, width) + 1e-3 * filled) / (blur(mass, width) + 1e-3)
    return (sums + 1e-3 * filled) / (mass + 1e-3)


def _without_gaps(pixels: np.ndarray, missing: np.ndarray, size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The frame at `size`, and how far to trust each pixel. A gap's own values would pass for texture."""
    present = (share(missing, pixels.shape[:2]) == 0).astype(np.float32)
    mass = resized(present, size)
    sums = np.atleast_3d(resized(np.atleast_3d(pixels) * present[..., None], size)).transpose(2, 0, 1)
    filled = _spread(sums, mass).transpose(1, 2, 0)
    # A lone missing pixel is well enough known from its neighbours.
    trust = np.where(blur(mass, 3) > 0.7, np.maximum(mass, 0.1), mass)
    return np.ascontiguousarray(filled.reshape(*size, *pixels.shape[2:])), trust


def as_colours(axes: np.ndarray) -> np.ndarray:
    """Axes as changes in log red, green and blue, with the channels last."""
    return axes[:, 0] if axes.shape[1] == 1 else np.einsum("rc,nchw->nhwr", _FROM_PLANES, axes)


def has_colour(planes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """False for grey and infrared frames, even if they are tinted."""
    colour, weights = planes[:, 1:, ::4, ::4], known[:, None, ::4, ::4]
    mass = totals(weights) + np.float32(1e-6)
    spread = totals(np.abs(colour - totals(colour * weights) / mass) * weights) / mass
    return spread.sum((1, 2, 3)) > _LEAST_COLOUR


def coarse(planes: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames at the size at which light is fitted."""
    small = halve(known)
    if not known.all():
        small *= halve((known == 0).astype(np.float32)) == 0
    return with_rim(halve(planes), small), small


def _white_of_bytes(levels: np.ndarray) -> float | None:
    """If these are 8-bit values that were saved deeper, what 255 became. Depth then changes no result."""
    for step in 1, 1 / 255, 4, 16, 64, 256, 257:
        codes = levels / step
        if (
            len(codes) > 8
            and codes.min() >= 0
            and codes.max() < 255.01
            and np.allclose(codes, codes.round(), 0, 1e-3)
        ):
            return 255.0 * step
    return None


def choose_space(frames: Iterable[Observation], size: Size, channels: int) -> Space:
    """Find the values that stand for black and white, whatever the frames' type and units."""
    values, noises = [np.zeros(0, np.float32)], []
    earlier, levels = None, set[float]()
    for frame in frames:
        if frame.pixels.dtype == np.uint8:
            return Space(size, channels, 0.0, 255.0)
        levels.update(np.unique(frame.pixels[::3, ::3])[: _BYTE_LEVELS + 1].tolist())
        small = np.atleast_3d(resized(frame.pixels.astype(np.float32), _THUMBNAIL))
        weights = pixel_weights(frame, _THUMBNAIL)
        known = np.ones(_THUMBNAIL, bool) if weights is None else weights > 0
        values.append(small[known].ravel())
        if earlier is not None and known.any():
            noises.append(np.median(np.abs(detail(small.mean(2) - earlier))[known]))
        earlier = small.mean(2)
    if white := _white_of_bytes(np.array([*levels])):
        return Space(size, channels, 0.0, white)
    found = np.concatenate(values)
    low, high = map(float, np.quantile(found, [0.0005, 0.9995])) if found.size else (0.0, 0.0)
    least_span = _LEAST_SPAN * float(min(noises, default=0))
    if low < 0 or low > high / 2:
        # Zero is not "no light" on this scale, as with kelvins or a microscope's offset.
        spare = max(least_span - (high - low), 0) / 2
        return Space(size, channels, low - spare, high + spare if high + spare > low else low + 1)
    return Space(size, channels, 0.0, max(high, least_span) or 1.0)
