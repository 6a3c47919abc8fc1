"""Reading files into an array, in the order and by the rules of the commands."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from math import prod
from typing import Any

import numpy as np

from rpca_cli.api.options import checking_options
from rpca_cli.core.errors import InputError
from rpca_cli.core.maps import conformed, share
from rpca_cli.core.memory import machine_memory
from rpca_cli.core.records import Observation
from rpca_cli.frames import InputOptions, open_frames


@dataclass(frozen=True, eq=False)
class Frames:
    """It stands for its `pixels` wherever frames are asked for. They are masked where some are missing.

    `names` are as in the `frame` column of the commands' tables.
    """

    pixels: np.ndarray
    names: list[str]
    times: list[datetime | None]

    def __len__(self) -> int:
        return len(self.pixels)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.pixels)

    def __getitem__(self, chosen: Any) -> np.ndarray:
        return self.pixels[chosen]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        is_masked = isinstance(self.pixels, np.ma.MaskedArray)
        pixels = np.ma.filled(self.pixels.astype(np.float32), np.nan) if is_masked else self.pixels
        return np.array(pixels, dtype, copy=copy)


@checking_options
def read_frames(
    path: str | os.PathLike[str], *, recursive: bool = False, every: int = 1, channel: int | None = None
) -> Frames:
    """Read a folder, a glob, a video or a stack. What cannot be used is left out, with a warning."""
    found = open_frames([os.fspath(path)], InputOptions(recursive=recursive, every=every, channel=channel))
    for notice in found.notices:
        warnings.warn(notice, stacklevel=3)
    assert found.reader.usual is not None
    shape, dtype = (len(found), *found.shape), np.dtype(found.reader.usual.dtype)
    if (needed := prod(shape) * dtype.itemsize) > machine_memory() / 2:
        raise InputError(
            f"the {len(found)} frames of {path} take {needed / 1e9:.1f} GB, over half of the memory; "
            "read fewer with `every`, or use the commands, which stream them"
        )
    pixels, missing, names, times = np.empty(shape, dtype), None, list[str](), []
    for ref in found.refs:
        frame = found.reader.read(ref)
        if frame.verdict or frame.observation is None:
            warnings.warn(f"{ref.frame}: {frame.reason}", stacklevel=3)
            continue
        pixels[len(names)] = _as_usual(frame.observation, found.shape, dtype)
        if frame.observation.missing is not None:
            missing = np.zeros(shape, bool) if missing is None else missing
            missing[len(names)][share(frame.observation.missing, found.shape[:2]) > 0] = True
        names.append(ref.frame)
        times.append(frame.time)
    whole = pixels if missing is None else np.ma.masked_array(pixels, missing)
    return Frames(whole[: len(names)], names, times)


def _as_usual(frame: Observation, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    pixels = conformed(frame.pixels, shape)
    is_rounded = dtype.kind == "u" and pixels.dtype.kind == "f"
    return np.rint(pixels).clip(0, np.iinfo(dtype).max) if is_rounded else pixels
