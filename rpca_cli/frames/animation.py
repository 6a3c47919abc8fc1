"""Animated GIF, PNG, WebP and AVIF."""

from dataclasses import replace
from functools import cached_property

import imageio.v3 as iio

from rpca_cli.core.records import Size
from rpca_cli.frames.picture import Header, Origin, Picture, check_size, grey_if_neutral, picture_of
from rpca_cli.frames.stills import animation_length, open_image


class Animation:
    """Each frame is drawn over those before it, so they are decoded in order."""

    def __init__(self, path: str) -> None:
        with open_image(path) as image:
            self._length = animation_length(image)
            self._first = getattr(image, "n_frames", 1) - self._length
        self._source = open(path, "rb")  # noqa: PTH123, SIM115 (given a name, imageio would parse it as a URI)
        self._file = iio.imopen(self._source, "r", plugin="pillow")
        self._starts = [0.0]

    def __len__(self) -> int:
        return self._length

    def header(self, index: int) -> Header:
        return self._header

    @cached_property
    def _header(self) -> Header:
        return Header(Origin("", self.read(0).layout))

    def read(self, index: int, at_least: Size | None = None) -> Picture:
        for earlier in range(len(self._starts) - 1, index):
            self._draw(earlier)
        return replace(self._draw(index), offset=round(self._starts[index], 3))

    def _draw(self, index: int) -> Picture:
        samples = self._file.read(index=self._first + index, mode="RGBA")
        check_size(*samples.shape[:2])
        details = self._file.metadata(index=self._first + index, exclude_applied=False)
        if index == len(self._starts) - 1:
            self._starts.append(self._starts[-1] + details.get("duration", 0) / 1000)
        return picture_of(grey_if_neutral(samples), details.get("Orientation", 1))

    def close(self) -> None:
        self._file.close()
        self._source.close()
