"""Stacks of images or feature vectors in .npy and .npz files, read a frame at a time."""

import math
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import IO

import numpy as np

from rpca_cli.core.records import Size
from rpca_cli.frames.picture import DAMAGED, Header, Origin, Picture, Unreadable, check_size, picture_of

_USUAL_KEYS = ("frames", "images", "data", "x", "arr_0")
_EXPECTED = "save numbers of shape (N, D), (N, height, width) or (N, height, width, 3)"


class Arrays:
    """Frames lie along the first axis."""

    def __init__(self, path: str) -> None:
        self._frame_at: Callable[[int], np.ndarray]
        self._notice = ""
        with ExitStack() as opened:
            file: IO[bytes] = opened.enter_context(open(path, "rb"))  # noqa: PTH123
            zipped = file.read(2) == b"PK"
            file.seek(0)
            if zipped:
                archive = opened.enter_context(zipfile.ZipFile(file))
                chosen, *others = _stacks_in(archive)
                file = opened.enter_context(archive.open(chosen))
                if others:
                    self._notice = f"holds {len(others) + 1} stacks: only {chosen[:-4]!r} is read"
            self._shape, by_column, dtype = _header(file)
            _check(self._shape, dtype)
            start = file.tell()
            if not zipped:
                order = "F" if by_column else "C"
                self._frame_at = np.memmap(path, dtype, "r", start, self._shape, order).__getitem__  # type: ignore[call-overload]
            elif archive.getinfo(file.name).file_size < start + math.prod(self._shape) * dtype.itemsize:
                raise Unreadable(DAMAGED)
            elif by_column:
                self._frame_at = np.frombuffer(file.read(), dtype).reshape(self._shape, order="F").__getitem__
            else:
                self._frame_at = lambda index: _streamed(file, start, index, self._shape[1:], dtype)
            self._opened = opened.pop_all()

    def __len__(self) -> int:
        return self._shape[0]

    def header(self, index: int) -> Header:
        return self._header

    @cached_property
    def _header(self) -> Header:
        return Header(Origin("", self.read(0).layout, self._notice))

    def read(self, index: int, at_least: Size | None = None) -> Picture:
        samples = np.array(self._frame_at(index))
        channels_first = samples.ndim == 3 and samples.shape[2] > 4
        return picture_of(np.moveaxis(samples, 0, 2) if channels_first else samples)

    def close(self) -> None:
        self._opened.close()


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def _stacks_in(archive: zipfile.ZipFile) -> list[str]:
    """The member that holds the frames, then any other stacks. Labels may lie beside them."""
    members = [name for name in archive.namelist() if name.endswith(".npy")]
    if {"components.npy", "meta.npy"} <= set(members):
        raise Unreadable("it is a model, not frames; give it with -m")
    stacks = []
    for member in members:
        with archive.open(member) as file:
            if len(_header(file)[0]) > 1:
                stacks.append(member)
    chosen = stacks if len(stacks) == 1 else [name for name in stacks if name[:-4].lower() in _USUAL_KEYS]
    if len(chosen) != 1:
        held = ", ".join(repr(name[:-4]) for name in members) or "no array"
        raise Unreadable(f"it holds {held}; save the stack alone, or under the name 'frames'")
    return chosen + [name for name in stacks if name not in chosen]


def _check(shape: tuple[int, ...], dtype: np.dtype) -> None:
    frame = shape[1:]
    has_channels = len(frame) == 3 and (frame[2] <= 4 or frame[0] in (1, 3))
    if dtype.kind not in "buif" or not (len(frame) in (1, 2) or has_channels) or min(shape) < 1:
        raise Unreadable(f"it holds {dtype} of shape {shape}; {_EXPECTED}")
    height, width = (1, *sorted(frame))[-2:]
    check_size(height, width)


def _streamed(file: IO[bytes], start: int, index: int, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape) * dtype.itemsize
    file.seek(start + index * size)
    return np.frombuffer(file.read(size), dtype).reshape(shape)
