"""The per-pixel maps that users supply: weights, missing pixels and the region to look at."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.maps import comparable, share
from rpca_cli.frames.decoding import required_picture
from rpca_cli.frames.formats import IMAGES, suffix_of
from rpca_cli.frames.listing import absolute
from rpca_cli.frames.naming import FrameRef, plain_name
from rpca_cli.frames.options import InputOptions
from rpca_cli.frames.picture import white

_MAP_SUFFIXES = [case for suffix in (".png", ".npy", *sorted(IMAGES)) for case in (suffix, suffix.upper())]
_BOX = re.compile(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*,\s*(\d{1,9})\s*,\s*(\d{1,9})\s*")
_MEANT_AS_BOX = re.compile(r"[-+\d\s.,;:x]*")


def describe(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} values long" if len(shape) == 1 else f"{shape[1]}×{shape[0]}"


class _LoadedOnUse:
    """Pickles without its cached arrays, so that workers are sent paths and not pixels."""

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if not hasattr(type(self), key)}


class FrameMaps(_LoadedOnUse):
    """One map for all frames, a folder with one under each frame's `NAME`, or a .npy with one for each."""

    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        convert: Callable[[np.ndarray, Path], np.ndarray],
        drawn_on: tuple[int, ...] | None = None,
    ) -> None:
        self._drawn_on = drawn_on or shape
        self._path, self._shape, self._convert = absolute(path), shape, convert
        self._is_folder = self._path.is_dir()

    def of(self, ref: FrameRef) -> np.ndarray | None:
        if self._is_folder:
            file = self._file_of(ref)
            return self._checked(_load(file), file) if file else None
        if not self._is_stack:
            return self._shared
        if ref.index is None or ref.index >= len(self._loaded):
            raise InputError(
                f"{self._path} has shape {self._loaded.shape}, with no map for frame {ref.frame}; "
                "give one map of the frames' shape, or one for each frame of a stack"
            )
        return self._checked(self._loaded[ref.index], self._path)

    def check(self, refs: list[FrameRef]) -> None:
        """Fail before any work is done if the maps cannot be meant for these frames."""
        if not self._is_folder:
            self.of(refs[-1])
        elif not any(map(self._file_of, refs)):
            raise InputError(f"{self._path} has no map for any frame; name them like {refs[0].name}.png")

    def _file_of(self, ref: FrameRef) -> Path | None:
        names = dict.fromkeys((ref.name, plain_name(ref), ref.frame))
        paths = (f"{self._path}/{name}{suffix}" for name in names for suffix in _MAP_SUFFIXES)
        return next((Path(path) for path in paths if os.path.lexists(path)), None)

    @cached_property
    def _loaded(self) -> np.ndarray:
        return _load(self._path)

    @cached_property
    def _is_stack(self) -> bool:
        shape = self._loaded.shape
        one_each = len(shape) > 1 and shape[1:] in (self._shape, self._shape[:2])
        return suffix_of(self._path.name) == ".npy" and one_each and shape != self._shape

    @cached_property
    def _shared(self) -> np.ndarray:
        values = self._convert(_fitting(self._loaded, self._path, self._drawn_on), self._path)
        return _fitted(values, self._shape)

    def _checked(self, values: np.ndarray, path: Path) -> np.ndarray:
        return self._convert(_fitting(values, path, self._shape), path)


class RegionOfInterest(_LoadedOnUse):
    """`--roi` less every `--ignore`. Boxes are in the pixels of `drawn_on`, by default the usual frame."""

    def __init__(
        self, options: InputOptions, shape: tuple[int, ...], drawn_on: tuple[int, ...] | None = None
    ) -> None:
        self._frames_shape, self._shape = shape, drawn_on or shape
        self._roi = None if options.roi is None else _box_or_path("--roi", options.roi)
        self._ignored = [_box_or_path("--ignore", text) for text in options.ignore]

    @cached_property
    def flags(self) -> np.ndarray | None:
        if self._roi is None and not self._ignored:
            return None
        inside = np.ones(self._shape[:2], bool) if self._roi is None else self._covered(self._roi)
        for part in self._ignored:
            inside &= ~self._covered(part)
        if not inside.any():
            raise InputError(
                "--roi and --ignore leave nothing to look at; in an image, white marks the part that is meant"
            )
        return _fitted(inside, self._frames_shape)

    def _covered(self, part: tuple[int, ...] | Path) -> np.ndarray:
        if isinstance(part, Path):
            return share(as_flags(_fitting(_load(part), part, self._shape), part), self._shape[:2]) >= 0.5
        x, y, width, height = part
        if len(self._shape) == 1 or y >= self._shape[0] or x >= self._shape[1]:
            raise InputError(
                f"the box {x},{y},{width},{height} lies outside the {describe(self._shape)} frames; "
                "give X,Y,W,H in pixels from the top left corner"
            )
        covered = np.zeros(self._shape[:2], bool)
        covered[y : y + height, x : x + width] = True
        return covered


def _fitted(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """A map that was drawn on frames of another aspect, for frames of this `shape`.

    A camera's clips and stills share their width and their centre, so rows are cut off or repeated.
    """
    if len(shape) == 1 or values.ndim == 1 or comparable(values.shape, shape):
        return values
    height, width = values.shape
    wanted = round(width * shape[0] / shape[1])
    return values[(np.arange(wanted) + (height - wanted) // 2).clip(0, height - 1)]


def as_weights(values: np.ndarray, path: Path) -> np.ndarray:
    """Float32 weights, (height, width) or (D,). In an image, white is 1; a .npy holds the weights as is."""
    with np.errstate(over="ignore"):
        weights = (values.mean(axis=2) if values.ndim == 3 else values).astype(np.float32)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"{path} holds a weight that is negative or not finite; weights are 0 or more")
    return weights if suffix_of(path.name) == ".npy" else weights / np.float32(white(values.dtype))


def as_flags(values: np.ndarray, path: Path) -> np.ndarray:
    """A boolean map, true where any channel is over half of white, or where a .npy is not zero."""
    levels = values.max(axis=2) if values.ndim == 3 else values
    if suffix_of(path.name) == ".npy":
        return levels != 0
    top = levels.max()
    # An 8-bit mask that was saved in 16 bits still has 255 for white.
    return levels > (0.5 if top <= 1 else 127 if top <= 255 else white(values.dtype) / 2)


def _box_or_path(option: str, text: str) -> tuple[int, ...] | Path:
    box = _BOX.fullmatch(text)
    if box and int(box[3]) and int(box[4]):
        return tuple(map(int, box.groups()))
    if _MEANT_AS_BOX.fullmatch(text):
        raise UsageError(f"{option} {text!r} is not a box; give X,Y,W,H in whole pixels, as in 0,40,640,400")
    return absolute(text)


def _load(path: Path) -> np.ndarray:
    if suffix_of(path.name) != ".npy":
        picture = required_picture(path)
        if picture.missing is None:
            return picture.pixels
        # On a painted layer, what was left transparent is black.
        return (picture.pixels.T * ~picture.missing.T).T
    try:
        values = np.lib.format.open_memmap(path, "r")
    except Exception as error:  # A damaged header fails in Python's own parser, in many ways.
        why = error.strerror if isinstance(error, OSError) else "it is not a whole array of numbers"
        raise InputError(f"cannot read {path}: {why}; give a file written by numpy.save") from None
    if values.dtype.kind not in "buif" or not values.size or not values.ndim:
        raise InputError(f"{path} holds {values.dtype} of shape {values.shape}; save one number per pixel")
    return values


def _fitting(values: np.ndarray, path: Path, shape: tuple[int, ...]) -> np.ndarray:
    is_map = values.ndim < 3 or (values.ndim == 3 and values.shape[2] in (1, 3))
    if not is_map or not comparable(values.shape, shape):
        found = describe(values.shape) if is_map else f"of shape {values.shape}"
        raise InputError(f"{path} is {found}, but the frames are {describe(shape)}; make it their size")
    return np.asarray(values)
