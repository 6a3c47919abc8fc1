"""TIFF, of one page or many, at its full depth. A frame is one time point, of one channel."""

import io
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import tifffile

from rpca_cli.core.records import Size
from rpca_cli.frames.options import RememberedChannel
from rpca_cli.frames.picture import (
    DAMAGED,
    Calibration,
    Header,
    Layout,
    Origin,
    Picture,
    Unreadable,
    check_size,
    picture_of,
    upright_shape,
    working_type,
)
from rpca_cli.frames.stated_times import EXIF_TIME_PARTS, stated_time
from rpca_cli.frames.tiff_axes import ABSENT, Axes, read_axes
from rpca_cli.frames.tiff_colours import GREY, as_grey_or_rgb, has_alpha

_MOST_SAMPLES = 8
# Unless told otherwise, tifffile labels a film's planes as channels when it writes for ImageJ.
_MOST_CHANNELS = 8


class _Stream(io.BufferedReader):
    """Given a file without a descriptor, tifffile opens none of the other files that a description names."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


class Tiff:
    """An open TIFF file. `channel` counts from 1, and depths are merged by their maximum.

    With `as_sequence`, a file of a single time point gives its depths as the frames. The frames of several
    images, such as stage positions, follow each other.
    """

    def __init__(self, path: str, channel: int | None = None, as_sequence: bool = False) -> None:
        self._name, self._channel = Path(path).name, channel
        self._source = _Stream(io.FileIO(path))
        self._volume: tuple[int, np.ndarray] | None = None
        try:
            unread = dict.fromkeys(("is_scanimage", "is_lsm", "is_mmstack", "is_ndtiff"), False)
            self._file = tifffile.TiffFile(self._source, name=self._name, **unread)  # type: ignore[arg-type]
            images = read_axes(self._file)
            self._first = _checked(images[0].series.keyframe)
        except BaseException:
            self._source.close()
            raise
        as_sequence = as_sequence and len(images) == 1
        self._notice = self._notice_for(images[0], _stand_in(images[0]) if as_sequence else "")
        self._images = [_in_sequence(axes) if as_sequence else axes for axes in images]
        if isinstance(channel, RememberedChannel) and self.channels == 1:
            self._channel = None
        # An image that is cut off ends in one unreadable frame, which stands for all that is lost.
        self._frames = [
            (axes, time, time < whole)
            for axes in self._images
            for whole in [int(_held(axes).all(axis=(1, 2)).sum())]
            for time in range(min(whole + 1, len(axes.planes)))
        ]

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def channels(self) -> int:
        """How many channels there are. They are stored as planes, or else as the samples of each pixel."""
        planes = max(axes.planes.shape[2] for axes in self._images)
        return planes if planes > 1 else _bands(self._first)

    @property
    def calibration(self) -> Calibration:
        return self._images[0].calibration

    def _notice_for(self, axes: Axes, stand_in: str) -> str:
        """What the file holds and what is done with it, if some of it is left out or merged."""
        sizes = dict(zip(("times", "depths", "channels"), axes.planes.shape, strict=True))
        if sizes["channels"] == 1 and self._first.photometric in GREY and _bands(self._first) != 3:
            sizes["channels"] = _bands(self._first)
        left = {**sizes, stand_in: 1}
        steps = {
            f"it has no time axis, so its {stand_in} are the frames": stand_in,
            "the depths are merged by their maximum": left["depths"] > 1,
            "channel 1 is read; choose with --channel": left["channels"] > 1 and self._channel is None,
        }
        held = " × ".join(f"{size} {axis}" for axis, size in sizes.items() if size > 1)
        return f"holds {held}: {', and '.join(filter(steps.get, steps))}" if any(steps.values()) else ""

    def header(self, index: int) -> Header:
        axes, _, numbers = self._locate(index)
        page = _page_of(axes, numbers[0])
        if page.photometric in (*GREY, tifffile.PHOTOMETRIC.RGB) and page.samplesperpixel in (1, 3):
            _require_whole(page)
            is_colour = page.samplesperpixel == 3 and not self._takes_band(axes, page)
            shape = upright_shape(page.imagelength, page.imagewidth, is_colour, _orientation(page))
            layout = Layout(shape, working_type(np.dtype(page.dtype)))
        else:
            layout = self.read(index).layout
        return Header(Origin(axes.place, layout, self._notice), self._start(axes, page))

    def read(self, index: int, at_least: Size | None = None) -> Picture:
        axes, time, (first, *deeper) = self._locate(index)
        page, samples = _page_of(axes, first), self._plane(axes, first)
        for number in deeper:
            samples = np.fmax(samples, self._plane(axes, number))
        if self._channel and self._takes_band(axes, page):
            samples = samples[..., self._channel - 1]
        else:
            samples = as_grey_or_rgb(samples, page)
        if axes.offsets is None:
            return picture_of(samples, _orientation(page), self._start(axes, page))
        picture = picture_of(
            samples, _orientation(page), self._start(axes, page), round(float(axes.offsets[time]), 6)
        )
        return replace(picture, duration=float(axes.offsets[-1]))

    def _start(self, axes: Axes, page: tifffile.TiffPage) -> datetime | None:
        return (_time(page) or axes.start) if axes.offsets is None else (axes.start or _time(self._first))

    def _takes_band(self, axes: Axes, page: tifffile.TiffPage) -> bool:
        """Whether the chosen channel is one of each pixel's samples."""
        return bool(self._channel) and axes.planes.shape[2] == 1 and page.samplesperpixel > 1

    def _locate(self, index: int) -> tuple[Axes, int, list[int]]:
        """A frame's image, its time point there, and its planes of the chosen channel, one for each depth."""
        axes, time, is_whole = self._frames[min(index, len(self._frames) - 1)]
        if index >= len(self._frames) or not is_whole:
            raise Unreadable(f"{self._name!r} is cut off here; copy it again to get the rest")
        channel, planes = self._channel or 1, axes.planes.shape[2]
        column = axes.planes[time, :, min(channel, planes) - 1]
        if channel > (planes if planes > 1 else _bands(self._first)) or (column == ABSENT).all():
            raise Unreadable(f"it lacks channel {channel}; choose another with --channel, or other files")
        return axes, time, column[column != ABSENT].tolist()

    def _plane(self, axes: Axes, number: int) -> np.ndarray:
        """As stored, (height, width, samples)."""
        page, handle = _page_of(axes, number), self._file.filehandle
        if _is_packed(axes.series):
            handle.seek(page.dataoffsets[0] + number * page.nbytes // page.imagedepth)
            stored = np.dtype(page.dtype).newbyteorder(self._file.byteorder)
            bands = handle.read_array(stored, page.size // page.imagedepth)
            return np.concatenate(bands.reshape(page.shaped[0], *page.shaped[2:]), axis=2)
        _require_whole(page)
        # A volumetric page is decoded whole, and kept for its other planes.
        if self._volume is None or self._volume[0] != page.offset:
            check_size(page.imagelength, page.imagewidth * page.imagedepth)
            self._volume = page.offset, page.asarray(squeeze=False, maxworkers=1)
        return np.concatenate(self._volume[1][:, number % page.imagedepth], axis=2)

    def close(self) -> None:
        self._file.close()
        self._source.close()


def _is_packed(series: tifffile.TiffPageSeries) -> bool:
    """Whether the planes follow each other behind one page, as ImageJ writes them past 4 GB."""
    page = series.keyframe
    return series.is_truncated or (
        page.imagedepth > 1 and page.is_final and len(series) == page.shaped[0] == 1
    )


def _held(axes: Axes) -> np.ndarray:
    """False for the planes that the file has lost, (times, depths, channels)."""
    series, page = axes.series, axes.series.keyframe
    if _is_packed(series):
        return (
            axes.planes < (page.parent.filehandle.size - page.dataoffsets[0]) * page.imagedepth // page.nbytes
        )
    present: list[bool] = []
    with suppress(IndexError):
        present += (one is not None for one in map(series.__getitem__, range(len(series))))
    return np.isin(axes.planes // page.imagedepth, [ABSENT, *np.flatnonzero(present)])


def _page_of(axes: Axes, number: int) -> tifffile.TiffPage:
    first = axes.series.keyframe
    page = first if _is_packed(axes.series) else axes.series[number // first.imagedepth]
    assert page is not None
    return _checked(page.aspage())


def _checked(page: tifffile.TiffPage) -> tifffile.TiffPage:
    if not page.dataoffsets or page.dtype is None or not page.nbytes:
        raise Unreadable(DAMAGED)
    check_size(page.imagelength, page.imagewidth)
    if page.is_tiled:
        check_size(page.tilelength, page.tilewidth * page.tiledepth)
    if page.samplesperpixel > _MOST_SAMPLES or page.dtype.kind not in "buif":
        raise Unreadable("it is neither grey nor colour; save the band that you want as its own TIFF")
    return page


def _require_whole(page: tifffile.TiffPage) -> None:
    end = max(start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True))
    if page.compression == tifffile.COMPRESSION.NONE:
        # Writers overstate the size of uncompressed strips.
        end = min(
            end, min(page.dataoffsets) + page.size * int(np.min(page.bitspersample)) // 8 // page.imagedepth
        )
    if end > page.parent.filehandle.size:
        raise Unreadable(DAMAGED)


def _stand_in(axes: Axes) -> str:
    """The axis that can serve as time where an image has none."""
    times, depths, channels = axes.planes.shape
    if times > 1:
        return ""
    return "depths" if depths > 1 else "channels" if channels > _MOST_CHANNELS else ""


def _in_sequence(axes: Axes) -> Axes:
    if not (stand_in := _stand_in(axes)):
        return axes
    return replace(axes, planes=axes.planes.swapaxes(0, 1 if stand_in == "depths" else 2), offsets=None)


def _bands(page: tifffile.TiffPage) -> int:
    return page.samplesperpixel - has_alpha(page)


def _orientation(page: tifffile.TiffPage) -> int:
    return page.tags.valueof("Orientation", 1)


def _time(page: tifffile.TiffPage) -> datetime | None:
    exif = page.tags.valueof("ExifTag")
    exif = exif if isinstance(exif, dict) else {}
    original = (exif.get(f"{part}Original") for part in EXIF_TIME_PARTS)
    return stated_time(*original) or stated_time(page.tags.valueof("DateTime"))
