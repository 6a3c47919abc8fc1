"""Each frame's image, background and outline, read again from files of which any may be gone."""

from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation, Size, TimeSource, Verdict
from rpca_cli.frames import Frame, InputOptions, Reader
from rpca_cli.models import Model, decode_size, restore
from rpca_cli.outputs.report.drawing import drawn_at, fitted, jpeg, outline_svg
from rpca_cli.results.catalogue import Results, StoredFrame
from rpca_cli.results.eigenimages import mean_picture
from rpca_cli.results.store.documents import RUN
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.pictures import to_bytes, viewable

_BACKDROP_SIDE = 720
_STAND_INS = 15
_MODELS_AT_HAND = 4
_BLANK_LEVEL = 96
_BLANK_SHAPE = (240, 320)


class Status(StrEnum):
    """What became of a frame's picture. Only the first two have one."""

    FOUND = "found"
    UNVERIFIED = "unverified"
    GONE = "gone"
    REPLACED = "replaced"
    LEFT_OUT = "left-out"


class Sides(NamedTuple):
    """The longest sides at which a frame and its background are drawn."""

    frame: int
    background: int


@dataclass(frozen=True)
class FrameLayers:
    """`frame` and `background` are 8-bit images of one size, and `outline` is an SVG file."""

    status: Status
    frame: np.ndarray | None = None
    background: np.ndarray | None = None
    outline: bytes | None = None

    def files(self, sides: Sides) -> dict[str, bytes]:
        """The layers that there are, encoded, by name."""
        images = (("frame", self.frame, sides.frame), ("background", self.background, sides.background))
        files = {
            layer: jpeg(drawn_at(image, fitted(image.shape, side)))
            for layer, image, side in images
            if image is not None and side
        }
        return files | ({"outline": self.outline} if self.outline else {})


class FrameImages:
    def __init__(self, results: Results) -> None:
        self._results, self.channel = results, results.run.get("settings", {}).get("channel")
        self._reader = Reader(options=InputOptions(channel=self.channel))
        self.shape: tuple[int, ...] = tuple(results.run.get("shape") or _BLANK_SHAPE)

    @property
    def model(self) -> Model | None:
        """As it is now: `update` may be changing it."""
        with suppress(InputError, OSError):
            if path := self._results.model:
                return _loaded(path, path.stat().st_mtime_ns)
        return None

    def backdrop(self) -> np.ndarray:
        """The scene with nothing in it: the model's mean, or else the median of a few frames."""
        size = fitted(self.shape, _BACKDROP_SIDE)
        if model := self.model:
            return drawn_at(mean_picture(model), size)
        rows = islice(
            self._results.frames(), 0, None, self._results.catalogue.counts().frames // _STAND_INS + 1
        )
        spread = (self._read(row, _BACKDROP_SIDE)[1] for row in rows)
        pictures = [np.atleast_3d(viewable(drawn_at(seen.pixels, size))) for seen in spread if seen]
        if not pictures:
            return np.full(size, _BLANK_LEVEL, np.uint8)
        return to_bytes(np.median([np.broadcast_to(picture, (*size, 3)) for picture in pictures], axis=0))

    def outline(self, row: StoredFrame, side: int) -> bytes | None:
        is_found = row.unlabelled_verdict != Verdict.EMPTY and (row.model_blobs or row.outlier_fraction)
        mask = self._results.mask(row.name) if is_found else None
        return None if mask is None else outline_svg(mask, fitted(mask.shape, side))

    def layers(self, id: int, sides: Sides, with_outline: bool = True) -> FrameLayers:
        """A frame's layers, at most `sides.frame` long. There is no background if its side is 0."""
        if (row := self._results.catalogue.frame(id)) is None:
            return FrameLayers(Status.GONE)
        side, model = sides.frame, self.model if sides.background else None
        outline = self.outline(row, side) if with_outline else None
        status, seen = self._read(row, max(side, *decode_size(model) or self.shape[:2]) if model else side)
        if seen is None:
            return FrameLayers(status, outline=outline)
        size = fitted(seen.shape, side)
        images = [drawn_at(seen.pixels, size)]
        if model:
            with suppress(InputError):  # The model is for another shape.
                small = Observation(seen.pixels, seen.pixels.shape, missing=seen.missing)
                images.append(drawn_at(restore(model, small).pixels, size))
        # Deep frames are stretched to be seen, and both layers must be stretched alike.
        together = np.concatenate(images)
        shown = to_bytes(together) if seen.pixels.dtype == np.uint8 else viewable(together)
        frame, *background = np.split(shown, len(images))
        return FrameLayers(status, frame, next(iter(background), None), outline)

    def _read(self, row: StoredFrame, side: int) -> tuple[Status, Observation | None]:
        """The picture that was judged or, failing that, one that may be it. Never one that is not."""
        status, candidate = Status.GONE, None
        shape = (row.height, row.width) if row.height and row.width else self.shape
        for ref, is_same in self._results.find(row):
            if is_same is not False:
                frame = self._reader.read(ref, fitted(shape, side))
                if frame.observation is None:
                    continue
                is_same = is_same or self._is_same_by_time(frame, row)
            if is_same:
                return Status.FOUND, _shrunk(frame.observation, side)
            if is_same is None and candidate is None:
                status, candidate = Status.UNVERIFIED, _shrunk(frame.observation, side)
            elif candidate is None:
                status = Status.REPLACED
        return status, candidate

    def _is_same_by_time(self, frame: Frame, row: StoredFrame) -> bool | None:
        """For results that do not record the frames' content. None where the times leave it open."""
        if frame.iso_time[:19] != row.time[:19]:
            is_overwritten = any(other.place > row.place for other in self._results.frames(frame=row.frame))
            return False if frame.time_source == TimeSource.METADATA or is_overwritten else None
        if frame.time_source != TimeSource.NAME:
            return True
        with suppress(OSError):
            if Path(frame.ref.path).stat().st_mtime <= (self._results.folder / RUN).stat().st_mtime:
                return True
        return None


@lru_cache(_MODELS_AT_HAND)
def _loaded(path: Path, modified: int) -> Model:
    return load_model(path)


def plane(shape: tuple[int, ...]) -> Size:
    """The height and width in which boxes are given. A feature vector is one row."""
    return (1, shape[0]) if len(shape) == 1 else (shape[0], shape[1])


def _shrunk(seen: Observation | None, side: int) -> Observation | None:
    if seen is None or seen.pixels.ndim == 1:
        return seen
    return Observation(
        drawn_at(seen.pixels, fitted(seen.pixels.shape, side)), seen.shape, missing=seen.missing
    )
