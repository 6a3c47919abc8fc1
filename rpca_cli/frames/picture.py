"""What every decoder returns, and the steps that they share."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Size, TimeSource

MAX_PIXELS = 300_000_000
DAMAGED = "it is damaged or cut off; copy it again, or remove it"
# Within these, sums and differences of a frame's values fit float32, and keep their precision.
_SMALLEST_PEAK, _LARGEST_PEAK = 1e-36, 1e36


class Unreadable(InputError):
    """A file gives no frame. The message is the reason and the remedy, without the file's name."""


class Layout(NamedTuple):
    """A frame's upright shape and the type of its pixels."""

    shape: tuple[int, ...]
    dtype: np.dtype


class Origin(NamedTuple):
    """Which camera took a frame, as far as its file says, and in which shape.

    `notice` says what of the file is left out or merged, if anything. `key_frame` is the index from which
    a video is decoded to reach this frame, and None for other files.
    """

    camera: str
    layout: Layout
    notice: str = ""
    key_frame: int | None = None


class Header(NamedTuple):
    """What is known of a frame without decoding it. `taken` is the time at which its file starts."""

    origin: Origin
    taken: datetime | None = None


class Calibration(NamedTuple):
    """A pixel's width and height in `unit`, and the seconds between frames, as far as a file states them."""

    pixel_size: tuple[float, float] | None = None
    unit: str = ""
    interval: float | None = None


@dataclass(frozen=True)
class Picture:
    """Upright and finite pixels, which may have been decoded smaller than `shape`.

    `taken` is the time at which the file starts, with its zone if it has one, as found in `time_source`.
    `offset` is the seconds into a clip, and `duration` the seconds that the clip lasts.
    """

    pixels: np.ndarray
    shape: tuple[int, ...]
    missing: np.ndarray | None = None
    taken: datetime | None = None
    offset: float | None = None
    duration: float = 0.0
    time_source: TimeSource | None = None

    @property
    def layout(self) -> Layout:
        return Layout(self.shape, self.pixels.dtype)


class Stack(Protocol):
    """An open file of one or more frames, cheapest when they are read in rising order."""

    def __len__(self) -> int: ...

    def header(self, index: int) -> Header: ...

    def read(self, index: int, at_least: Size | None = None) -> Picture: ...

    def close(self) -> None: ...


def check_size(height: int, width: int) -> None:
    """Refuse an empty or oversized frame. Decoders call this with the header's size, before decoding."""
    if height * width > MAX_PIXELS:
        raise too_large(f"{width}×{height}")
    if height < 1 or width < 1:
        raise Unreadable("it has no pixels; replace or remove it")


def too_large(size: str) -> Unreadable:
    return Unreadable(f"{size} is over the limit of {MAX_PIXELS // 10**6} megapixels a frame; shrink it")


def reduction(shape: tuple[int, ...], at_least: Size | None) -> int:
    """The largest of the factors that decoders shrink by cheaply, 1, 2, 4 or 8, that leaves `at_least`."""
    room = min(shape[0] // max(at_least[0], 1), shape[1] // max(at_least[1], 1)) if at_least else 1
    return next(factor for factor in (8, 4, 2, 1) if factor <= max(room, 1))


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation, as a view."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def upright_shape(height: int, width: int, colour: bool, orientation: int) -> tuple[int, ...]:
    size = (width, height) if orientation in (5, 6, 7, 8) else (height, width)
    return (*size, 3) if colour else size


def working_type(dtype: np.dtype) -> np.dtype:
    """Images are uint8, uint16 or float32, which OpenCV and the output formats all take."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    return dtype.newbyteorder("=") if dtype.kind == "u" and dtype.itemsize <= 2 else np.dtype(np.float32)


def white(dtype: np.dtype) -> float:
    """The value of full brightness: an unsigned type's maximum, or 1 for floats."""
    return float(np.iinfo(dtype).max) if dtype.kind == "u" else 1.0


def picture_of(
    samples: np.ndarray, orientation: int = 1, taken: datetime | None = None, offset: float | None = None
) -> Picture:
    """Give samples a working type, turn them upright, and mark masked, NaN and transparent pixels as missing.

    samples: (height, width), (height, width, 1 to 4 channels) or a feature vector (D,), of any real type.
    orientation: the EXIF value, 1 to 8.
    """
    masked = np.ma.getmaskarray(samples) if hasattr(samples, "mask") else None
    # What lies under a mask is often a huge number that stands for "no data".
    samples = np.asarray(samples if masked is None else np.ma.filled(samples, 0))
    if samples.dtype == bool:
        samples = samples.view(np.uint8).clip(max=1) * np.uint8(255 if samples.ndim > 1 else 1)
    if samples.dtype.kind == "f":
        _check_range(samples)
    exact = samples.ndim == 1 and samples.dtype.itemsize == 8
    with np.errstate(invalid="ignore"):
        pixels = samples.astype(np.float64 if exact else working_type(samples.dtype), copy=False)
    pixels, missing = _without_alpha(upright(pixels, orientation))
    if pixels.dtype.kind == "f" or masked is not None:
        pixels, missing = _without_gaps(
            pixels, missing, None if masked is None else upright(masked, orientation)
        )
    known = missing is None or not missing.any()
    return Picture(np.ascontiguousarray(pixels), pixels.shape, None if known else missing, taken, offset)


def _check_range(samples: np.ndarray) -> None:
    peak = float(np.abs(samples).max(where=np.isfinite(samples), initial=0))
    if peak > _LARGEST_PEAK or (samples.ndim > 1 and 0 < peak < _SMALLEST_PEAK):
        raise Unreadable(
            f"a frame's largest value is ±{peak:.2g}, not within {_SMALLEST_PEAK} to {_LARGEST_PEAK}; "
            "rescale them, and write NaN where there are no data"
        )


def grey_if_neutral(samples: np.ndarray) -> np.ndarray:
    """Reduce RGB(A) to grey (and alpha) if its three colours are equal, as in a grey palette."""
    neutral = all(np.array_equal(samples[..., 0], samples[..., channel]) for channel in (1, 2))
    return samples[..., 2:] if neutral else samples


def _without_alpha(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if pixels.ndim < 3:
        return pixels, None
    channels = pixels.shape[2]
    missing = np.ascontiguousarray(pixels[..., -1] < white(pixels.dtype) / 2) if channels in (2, 4) else None
    return (pixels[..., 0] if channels < 3 else pixels[..., :3]), missing


def _without_gaps(
    pixels: np.ndarray, missing: np.ndarray | None, masked: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    known = np.isfinite(pixels)
    if masked is not None:
        known.T[...] &= ~(masked.any(axis=2) if masked.ndim == 3 else masked).T
    if known.all():
        return pixels, missing
    gaps = ~(known.all(axis=2) if pixels.ndim == 3 else known)
    # A typical value, because zero would stretch the range of data such as kelvins.
    typical = pixels[known].mean(dtype=np.float64) if known.any() else 0
    return np.where(known, pixels, pixels.dtype.type(typical)), gaps if missing is None else gaps | missing
