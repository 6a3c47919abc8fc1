"""TIFF, of one page or many, at its full depth. A frame is one time point, of one channel."""

from dataclasses import replace
from datetime import datetime
from numbers import Integral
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
from rpca_cli.frames.tiff_axes import ABSENT, Axes, read_axes, stated_planes
from rpca_cli.frames.tiff_colours import GREY, as_grey_or_rgb, has_alpha

_MOST_SAMPLES = 8
# Unless told otherwise, tifffile labels a film's planes as channels when it writes for ImageJ.
_MOST_CHANNELS = 8


class Tiff:
    """A `Stack`. `channel` counts from 1, and depths are merged by their maximum.

    With `as_sequence`, a file of a single time point gives its depths as the frames. The frames of several
    images, such as stage positions, follow each other.
    """

    def __init__(self, path: str, channel: int | None = None, as_sequence: bool = False) -> None:
        self._name, self._channel = Path(path).name, channel
        self._source = open(path, "rb")  # noqa: PTH123, SIM115
        self._volume: tuple[int, np.ndarray] | None = None
        try:
            self._file = tifffile.TiffFile(self._source, is_ome=False, is_scanimage=False, is_lsm=False)
            # Previews and the levels of a pyramid are not frames.
            self._pages = [at for at, page in enumerate(self._file.pages) if not _is_preview(page)] or [0]
            self._first = first = self._page(0)
            self._is_packed = len(self._pages) == 1 and first.is_final and stated_planes(first) > 1
            self._count = len(self._pages) * first.imagedepth
            if self._is_packed:
                room = (self._file.filehandle.size - first.dataoffsets[0]) * first.imagedepth // first.nbytes
                self._count = max(min(stated_planes(first), room), 1)
            images = read_axes(first, self._count)
        except BaseException:
            self._source.close()
            raise
        self._notice = self._notice_for(images[0], _stand_in(images[0]) if as_sequence else "")
        self._images = [_in_sequence(axes) if as_sequence else axes for axes in images]
        if isinstance(channel, RememberedChannel) and self.channels == 1:
            self._channel = None
        self._frames = [(axes, time) for axes in self._images for time in range(self._length(axes))]

    def __len__(self) -> int:
        return len(self._frames)

    def _length(self, axes: Axes) -> int:
        """An image that is cut off ends in one unreadable frame, which stands for all that is lost."""
        whole = int((axes.planes < self._count).all(axis=(1, 2)).sum())
        return min(whole + 1, len(axes.planes))

    @property
    def channels(self) -> int:
        """Channels are planes, or else the samples of each pixel."""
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
        page = self._page_of(numbers[0])
        if page.photometric in (*GREY, tifffile.PHOTOMETRIC.RGB) and page.samplesperpixel in (1, 3):
            self._require_whole(page)
            is_colour = page.samplesperpixel == 3 and not self._takes_band(axes, page)
            shape = upright_shape(page.imagelength, page.imagewidth, is_colour, _orientation(page))
            layout = Layout(shape, working_type(np.dtype(page.dtype)))
        else:
            layout = self.read(index).layout
        return Header(Origin(axes.place, layout, self._notice), self._start(axes, page))

    def read(self, index: int, at_least: Size | None = None) -> Picture:
        axes, time, (first, *deeper) = self._locate(index)
        page, samples = self._page_of(first), self._plane(first)
        for number in deeper:
            samples = np.fmax(samples, self._plane(number))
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
        axes, time = self._frames[min(index, len(self._frames) - 1)]
        if index >= len(self._frames) or axes.planes[time].max() >= self._count:
            raise Unreadable(f"{self._name!r} is cut off here; copy it again to get the rest")
        channel, planes = self._channel or 1, axes.planes.shape[2]
        column = axes.planes[time, :, min(channel, planes) - 1]
        if channel > (planes if planes > 1 else _bands(self._first)) or (column == ABSENT).all():
            raise Unreadable(f"it lacks channel {channel}; choose another with --channel, or other files")
        return axes, time, column[column != ABSENT].tolist()

    def _require_whole(self, page: tifffile.TiffPage) -> None:
        if self._is_packed:
            return
        ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True)]
        # Writers overstate the size of uncompressed strips.
        is_plain = page.compression == tifffile.COMPRESSION.NONE and page.bitspersample in (8, 16, 32, 64)
        end = min(max(ends), min(page.dataoffsets) + page.nbytes) if is_plain else max(ends)
        if end > self._file.filehandle.size and (is_plain or page.compression != tifffile.COMPRESSION.NONE):
            raise Unreadable(DAMAGED)

    def _page_of(self, number: int) -> tifffile.TiffPage:
        return self._first if self._is_packed else self._page(number // self._first.imagedepth)

    def _plane(self, number: int) -> np.ndarray:
        """As stored, (height, width, samples)."""
        page, handle = self._page_of(number), self._file.filehandle
        if self._is_packed and (page.shaped[0] == 1 or page.imagedepth == 1):
            handle.seek(page.dataoffsets[0] + number * page.nbytes // page.imagedepth)
            stored = np.dtype(page.dtype).newbyteorder(self._file.byteorder)
            bands = handle.read_array(stored, page.size // page.imagedepth)
            return np.concatenate(bands.reshape(page.shaped[0], *page.shaped[2:]), axis=2)
        self._require_whole(page)
        # A volumetric page is decoded whole, and kept for its other planes.
        if self._volume is None or self._volume[0] != page.offset:
            check_size(page.imagelength, page.imagewidth * page.imagedepth)
            self._volume = page.offset, page.asarray(squeeze=False, maxworkers=1)
        return np.concatenate(self._volume[1][:, number % page.imagedepth], axis=2)

    def _page(self, index: int) -> tifffile.TiffPage:
        page = self._file.pages[self._pages[index]].aspage()
        sizes = (*page.shaped, page.tilelength, page.tilewidth, page.tiledepth, *page.dataoffsets)
        is_whole = 0 < len(page.dataoffsets) == len(page.databytecounts)
        is_whole = is_whole and page.dtype is not None and 0 not in page.shaped and page.nbytes > 0
        if not is_whole or not all(isinstance(size, Integral) for size in (*sizes, *page.databytecounts)):
            raise Unreadable(DAMAGED)
        check_size(page.imagelength, page.imagewidth)
        if page.is_tiled:
            check_size(page.tilelength, page.tilewidth * page.tiledepth)
        if page.samplesperpixel > _MOST_SAMPLES or np.dtype(page.dtype).kind not in "buif":
            raise Unreadable("it is neither grey nor colour; save the band that you want as its own TIFF")
        return page

    def close(self) -> None:
        self._file.close()
        self._source.close()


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


def _is_preview(page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    return page.aspage().is_reduced or page.aspage().is_mask


def _orientation(page: tifffile.TiffPage) -> int:
    return page.tags.valueof("Orientation", 1)


def _time(page: tifffile.TiffPage) -> datetime | None:
    exif = page.tags.valueof("ExifTag")
    exif = exif if isinstance(exif, dict) else {}
    original = (exif.get(f"{part}Original") for part in EXIF_TIME_PARTS)
    return stated_time(*original) or stated_time(page.tags.valueof("DateTime"))
