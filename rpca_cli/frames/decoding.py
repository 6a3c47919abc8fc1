"""Choosing a file's decoder, and keeping a stack open between its frames."""

import os
import threading
from contextlib import closing, suppress
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Size
from rpca_cli.core.sequence.zone import unix_time
from rpca_cli.frames.faults import explained
from rpca_cli.frames.formats import ARRAYS, REMEDIES, VIDEOS, suffix_of
from rpca_cli.frames.name_times import readings
from rpca_cli.frames.options import DateOrder
from rpca_cli.frames.picture import Header, Origin, Picture, Stack, Unreadable
from rpca_cli.frames.stills import animation_length, may_be_animated, open_image, read_still, still_header
from rpca_cli.frames.times import capture_time

_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix")
_HEAD_BYTES = 4096
_ALWAYS_STACKS = VIDEOS | ARRAYS
_AMBIGUOUS_DATE = (
    "and the names like it do not show which number is the day, so their dates are not used; "
    "give --dates month-first, day-first or year-first"
)


class FileHeader(NamedTuple):
    """`origins` has one for each frame, or None for a frame that cannot be read.

    `time` is the Unix time at which the file starts, or None if it has only a modification time.
    """

    origins: tuple[Origin | None, ...]
    is_stack: bool = False
    time: float | None = None

    @property
    def camera(self) -> str:
        return self.origins[0].camera if self.origins[0] else ""


def decode(
    path: str,
    index: int | None = None,
    at_least: Size | None = None,
    channel: int | None = None,
    interval: float | None = None,
) -> Picture:
    """A still, or a stack's frame at `index`. Raises only `Unreadable`.

    `interval` is the seconds between a stack's frames, in place of those that it states.
    """
    with explained():
        if index is not None or not _is_still(path):
            cursor = _reduced_cursor if at_least else _cursor
            stack = cursor.at(path, channel, index is not None)
            picture = stack.read(index or 0, at_least)
            if interval and index is not None:
                return replace(
                    picture, offset=round(index * interval, 6), duration=(len(stack) - 1) * interval
                )
            return picture
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return read_still(file.read(), at_least)


def file_header(
    path: str, alone: bool = False, channel: int | None = None, dates: DateOrder | None = None
) -> FileHeader:
    """What a file holds. Why it cannot be read, if so, is told when it is decoded.

    A TIFF of one time point is a still, unless it is given `alone` and has depths to serve as frames.
    """
    try:
        with explained():
            if _is_single_still(path):
                headers: list[Header | None] = [still_header(path)]
            else:
                with closing(_open_stack(path, channel, alone)) as stack:
                    headers = [_header_or_none(stack, index) for index in range(len(stack))]
    except Unreadable:
        return FileHeader((None,))
    taken = next((header.taken for header in headers if header), None)
    named = set() if taken else readings(path, dates)
    notice = _AMBIGUOUS_DATE if len(named) > 1 else ""
    origins = tuple(header and _shared(header.origin, notice) for header in headers)
    is_stack = len(origins) > 1 or suffix_of(path) in _ALWAYS_STACKS
    start = _unix_start(path, taken or (named.pop() if len(named) == 1 else None))
    return FileHeader(origins or (None,), is_stack, start)


@lru_cache(64)
def _shared(origin: Origin, notice: str) -> Origin:
    """One object for the many files that are alike."""
    return origin._replace(notice=notice) if notice and not origin.notice else origin


def _header_or_none(stack: Stack, index: int) -> Header | None:
    with suppress(Unreadable), explained():
        return stack.header(index)
    return None


def _unix_start(path: str, stated: datetime | None) -> float | None:
    if stated and (time := capture_time(path, stated)[0]):
        with suppress(OverflowError, ValueError, OSError):
            return unix_time(time)
    return None


def _is_single_still(path: str) -> bool:
    head = _still_head(path)
    if not head or not may_be_animated(head):
        return bool(head)
    with open_image(path) as image:
        return animation_length(image) <= 1


def stack_at(path: str, index: int | None, channel: int | None) -> Stack | None:
    """The open file from which this thread reads a frame. None for a still or an unreadable file."""
    with suppress(Unreadable), explained():
        if index is not None or not _is_still(path):
            return _cursor.at(path, channel, index is not None)
    return None


def jpeg_settings(path: str) -> dict[str, Any]:
    """The options with which Pillow compresses as this file is compressed. Empty unless it is a JPEG."""
    with suppress(Unreadable), explained(), open_image(path) as image:
        if isinstance(image, JpegImageFile) and image.mode in ("L", "RGB"):
            tables = [table for _, table in sorted(image.quantization.items())]
            return {"qtables": tables, "subsampling": get_sampling(image)}
    return {}


def read_image(path: str | Path) -> np.ndarray:
    """One image's pixels: upright, grey or RGB, at their own depth."""
    return required_picture(path).pixels


def required_picture(path: str | Path) -> Picture:
    """Decode an image that the run cannot do without."""
    try:
        return decode(str(path))
    except Unreadable as reason:
        raise InputError(f"{path}: {reason}") from None


def _is_still(path: str) -> bool:
    return bool(_still_head(path))


def _still_head(path: str) -> bytes:
    """The file's start if `read_still` takes it, else nothing. Content decides, since suffixes can lie."""
    suffix = suffix_of(path)
    if suffix in VIDEOS or suffix in ARRAYS:
        return b""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        head = file.read(_HEAD_BYTES)
    if suffix in REMEDIES or head[4:12] in _HEIC_BRANDS:
        raise Unreadable(REMEDIES.get(suffix) or REMEDIES[".heic"])
    if not head:
        raise Unreadable("the file is empty; copy it again, or remove it")
    return b"" if head.startswith(_TIFF_STARTS) else head


def _open_stack(path: str, channel: int | None, as_sequence: bool) -> Stack:
    """The decoders are imported here because most runs need none of them."""
    suffix = suffix_of(path)
    if suffix in ARRAYS:
        from rpca_cli.frames.arrays import Arrays

        return Arrays(path)
    if suffix in VIDEOS:
        if find_spec("av") is None:
            raise Unreadable("reading video needs an extra: pip install 'rpca-cli[video]'")
        from rpca_cli.frames.video import Video

        return Video(path, _version(path))
    if _is_still(path):
        from rpca_cli.frames.animation import Animation

        return Animation(path)
    from rpca_cli.frames.tiff import Tiff

    return Tiff(path, channel, as_sequence)


def _version(path: str) -> tuple[int, ...]:
    status = os.stat(path)  # noqa: PTH116
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Held:
    """An open stack, closed when the last thread that used it lets go."""

    def __init__(self, stack: Stack, identity: object) -> None:
        self.stack, self.identity = stack, identity

    def __del__(self) -> None:
        self.stack.close()


class _Cursor(threading.local):
    """Each thread keeps its last stack open, so that the next chunk goes on from where it stopped."""

    _held: _Held | None = None

    def at(self, path: str, channel: int | None, as_sequence: bool) -> Stack:
        identity = path, _version(path), channel, type(channel), as_sequence
        if self._held is None or self._held.identity != identity:
            self._held = _Held(_open_stack(path, channel, as_sequence), identity)
        return self._held.stack


# An overlay reads a frame again at full size. That must not send the judging back to a key frame.
_cursor, _reduced_cursor = _Cursor(), _Cursor()
