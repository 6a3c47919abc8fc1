"""Each frame's image, background and outline, read again from files of which any may be gone."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation, Size, TimeSource, Verdict
from rpca_cli.frames import Frame, InputOptions, Reader
from rpca_cli.models import Model, background_of
from rpca_cli.outputs.people import Cells, PeopleMode, hidden, people_in
from rpca_cli.outputs.report.drawing import around, drawn_at, fitted, jpeg, outline_svg
from rpca_cli.results.catalogue import Results, StoredFrame, review_queries
from rpca_cli.results.eigenimages import mean_picture
from rpca_cli.results.store.documents import RUN
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.pictures import to_bytes, viewable

_BACKDROP_SIDE = 720
_CROP_SIDE = 320
_LARGEST_FOR_A_CROP = 4096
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
    OMITTED = "omitted"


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
    """Every picture of a page comes from here, so that `people` holds for all of them."""

    def __init__(self, results: Results, people: PeopleMode, warn: Callable[[str], None]) -> None:
        self._results, self.people = results, people
        self._hidden = people_in(results, warn) if people != "show" else {}
        self.channel = results.run.get("settings", {}).get("channel")
        self._reader = Reader(options=InputOptions(channel=self.channel))
        self.shape: tuple[int, ...] = tuple(results.run.get("shape") or _BLANK_SHAPE)

    @property
    def model(self) -> Model | None:
        """As it is now: `update` may be changing it."""
        with suppress(InputError, OSError):
            if path := self._results.model:
                return _loaded(path, path.stat().st_mtime_ns)
        return None

    @property
    def shown_model(self) -> Model | None:
        """None if people are hidden, since the model may have learnt somebody who stood still."""
        return self.model if self.people == "show" else None

    @cached_property
    def with_people(self) -> dict[int, Cells]:
        """By its id, the part of each frame that may show a person."""
        return self._hidden or people_in(self._results)

    def to_hide(self, id: int) -> Cells:
        return self._hidden.get(id, 0)

    def backdrop(self) -> np.ndarray:
        """The scene with nothing in it: the model's mean, or else the median of a few frames."""
        size = fitted(self.shape, _BACKDROP_SIDE)
        if model := self.shown_model:
            return drawn_at(mean_picture(model), size)
        ids = [id for id in review_queries.every_id(self._results.catalogue) if not self.to_hide(id)]
        spread = (self.layers(id, Sides(_BACKDROP_SIDE, 0)) for id in ids[:: len(ids) // _STAND_INS + 1])
        pictures = [np.atleast_3d(drawn_at(one.frame, size)) for one in spread if one.frame is not None]
        if not pictures:
            return np.full(size, _BLANK_LEVEL, np.uint8)
        return to_bytes(np.median([np.broadcast_to(picture, (*size, 3)) for picture in pictures], axis=0))

    def outline(self, row: StoredFrame, side: int) -> bytes | None:
        """From the stored mask. A person who is hidden does not show as a silhouette either."""
        is_found = row.unlabelled_verdict != Verdict.EMPTY and (row.model_blobs or row.outlier_fraction)
        mask = self._results.mask(row.name) if is_found and not self.to_hide(row.id) else None
        return None if mask is None else outline_svg(mask, fitted(mask.shape, side))

    def layers(self, id: int, sides: Sides, with_outline: bool = True) -> FrameLayers:
        """A frame's layers, at most `sides.frame` long. There is no background if its side is 0."""
        if (row := self._results.catalogue.frame(id)) is None:
            return FrameLayers(Status.GONE)
        cells = self.to_hide(id)
        model = self.shown_model if sides.background else None
        outline = self.outline(row, sides.frame) if with_outline else None
        status, seen = self._read(row, sides.frame)
        if status == Status.UNVERIFIED and self.people != "show":  # It may show anyone.
            return FrameLayers(Status.OMITTED)
        if seen is None:
            return FrameLayers(status, outline=outline)
        size = fitted(seen.shape, sides.frame)
        images = [drawn_at(seen.pixels, size)]
        if model:
            with suppress(InputError):  # The model is for another shape.
                images.append(drawn_at(background_of(model, seen), size))
        # Deep frames are stretched to be seen, and both layers must be stretched alike.
        together = np.concatenate(images)
        shown = to_bytes(together) if seen.pixels.dtype == np.uint8 else viewable(together)
        frame, *background = np.split(shown, len(images))
        return FrameLayers(
            status, hidden(frame, cells) if cells else frame, next(iter(background), None), outline
        )

    def crop(self, row: StoredFrame) -> np.ndarray | None:
        """The part of a frame around all of its objects, decoded no larger than it need be."""
        shape = plane(self._shape_of(row))
        left, top, right, bottom = around(row.blobs or row.model_blobs, shape)
        side = min(_CROP_SIDE * max(shape) // max(right - left, bottom - top), _LARGEST_FOR_A_CROP)
        if (frame := self.layers(row.id, Sides(side, 0), with_outline=False).frame) is None:
            return None
        down, across = np.divide(frame.shape[:2], shape)
        return frame[int(top * down) : int(bottom * down) + 1, int(left * across) : int(right * across) + 1]

    def _shape_of(self, row: StoredFrame) -> tuple[int, ...]:
        return (row.height, row.width) if row.height and row.width else self.shape

    def _read(self, row: StoredFrame, side: int) -> tuple[Status, Observation | None]:
        """The picture that was judged, or else one that cannot be checked. A replaced one is never given."""
        status, candidate = Status.GONE, None
        for ref, is_same in self._results.find(row):
            if is_same is not False:
                frame = self._reader.read(ref, fitted(self._shape_of(row), side))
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
        """Whether this is the frame of a row of format 1, which has no digest. None if times cannot tell."""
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
