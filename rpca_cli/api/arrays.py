"""A caller's arrays as a source of frames, checked as files would be."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from rpca_cli.api.folders import Frames
from rpca_cli.core.errors import InputError
from rpca_cli.core.execution import usable_cores
from rpca_cli.core.records import Observation, Size
from rpca_cli.frames import Frame, FrameRef
from rpca_cli.frames.picture import picture_of
from rpca_cli.results.pipeline import Feed

_MOST_WEIGHT = np.float64(1e30)


class ArraySource:
    """A `FrameSource` that converts a frame only when it is read, so a memory-mapped stack stays on disk."""

    def __init__(
        self,
        frames: ArrayLike,
        pixel_weights: ArrayLike | None = None,
        missing: ArrayLike | None = None,
        region: ArrayLike | None = None,
    ) -> None:
        self._frames = _numbers(frames, "frames")
        shape = self._frames.shape
        if not (len(shape) in (2, 3) or (len(shape) == 4 and shape[3] <= 4)) or not self._frames.size:
            raise InputError(
                f"frames has shape {shape}; give (N, D), (N, height, width) or (N, height, width, 3)"
            )
        self.shape = picture_of(self._frames[0]).shape
        self.jobs = usable_cores()
        self._weights = self._maps(pixel_weights, "pixel_weights")
        self._missing = self._maps(missing, "missing", masked_as=1)
        self._region = self._maps(region, "region")

    def __len__(self) -> int:
        return len(self._frames)

    def __iter__(self) -> Iterator[Observation]:
        return self.read(range(len(self)))

    def read(self, indices: Sequence[int], at_least: Size | None = None) -> Iterator[Observation]:
        for index in indices:
            picture = picture_of(self._frames[index])
            missing = picture.missing
            if self._missing is not None:
                missing = (self._missing[index] != 0) | (False if missing is None else missing)
            weights = None if self._weights is None else self._weights[index].astype(np.float32)
            region = None if self._region is None else self._region[index] != 0
            yield Observation(picture.pixels, picture.shape, weights, missing, region)

    def feed(self) -> Feed[int]:
        def frame(index: int, at_least: Size | None) -> Frame:
            return Frame(FrameRef("", "", index=index), next(self.read([index])), None)

        return Feed(range(len(self)), frame, self.shape, in_memory=True)

    def frame_weights(self, given: ArrayLike | None) -> np.ndarray | None:
        if given is None:
            return None
        weights = _weights(given, "frame_weights")
        if weights.shape != (len(self),):
            raise InputError(
                f"frame_weights has shape {weights.shape}; give one for each of {len(self)} frames"
            )
        return weights.astype(np.float64)

    def _maps(self, given: ArrayLike | None, name: str, masked_as: int = 0) -> np.ndarray | None:
        if given is None:
            return None
        maps, plane = _weights(given, name, masked_as), self.shape[:2]
        if maps.shape not in (plane, (len(self), *plane)):
            raise InputError(
                f"{name} has shape {maps.shape}; give {plane}, or {(len(self), *plane)} for one a frame"
            )
        return np.broadcast_to(maps, (len(self), *plane))


def is_masked(given: object) -> bool:
    """Whether this is a masked array, or a list that holds one."""
    return any(map(np.ma.isMaskedArray, given if isinstance(given, list | tuple) else [given]))


def _numbers(given: ArrayLike, name: str) -> np.ndarray:
    try:
        given = given.pixels if isinstance(given, Frames) else given
        array = np.ma.asarray(given) if is_masked(given) else np.asarray(given)
    except ValueError:
        raise InputError(f"the parts of {name} differ in shape; make them one size") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} holds {array.dtype}; give an array of real numbers")
    return array


def _weights(given: ArrayLike, name: str, masked_as: int = 0) -> np.ndarray:
    weights = np.ma.filled(_numbers(given, name), masked_as)
    wrong = np.argwhere(~((weights >= 0) & (weights <= _MOST_WEIGHT)))
    if len(wrong):
        raise InputError(
            f"{name}{wrong[0].tolist()} is {weights[tuple(wrong[0])]}; it must be 0 or more, up to 1e30"
        )
    return weights
