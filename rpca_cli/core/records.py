"""The plain records that pass between reading, modelling and writing."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from rpca_cli.core.errors import UsageError

if TYPE_CHECKING:  # The command line reads its defaults here, and starts without NumPy.
    import numpy as np

DEFAULT_SENSITIVITY = 0.5
DETECTOR_VERSION = 2
"""Raise this whenever the same frames, model and settings can get another judgement."""

Size = tuple[int, int]
"""Height, then width."""

Fill = Literal["all", "outliers", "missing"]

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, the steps done and the steps in all."""


def silent(stage: str, done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


class Verdict(StrEnum):
    EMPTY = "empty"
    OBJECTS = "objects"
    OBSTRUCTED = "obstructed"
    CAMERA_MOVED = "camera-moved"
    UNREADABLE = "unreadable"
    SKIPPED = "skipped"
    UNSURE = "unsure"


class ObjectClass(StrEnum):
    ANIMAL = "animal"
    PERSON = "person"
    VEHICLE = "vehicle"
    OTHER = "other"


class TimeSource(StrEnum):
    """Where a frame's time was found. A modification time may be only that of copying.

    `order` is for the frames of a stack that states no interval, which all have the file's time.
    `neighbours` is for an undated clip, which is dated by the stills beside it.
    """

    METADATA = "metadata"
    NAME = "name"
    MODIFIED = "modified"
    ORDER = "order"
    NEIGHBOURS = "neighbours"


@dataclass(frozen=True)
class MinSize:
    """The smallest object worth finding, across: pixels of the frame, or a percentage of its width."""

    amount: float
    is_percentage: bool = False

    @classmethod
    def parse(cls, given: object) -> MinSize:
        """From a number, or text such as `12` or `2.5%`."""
        text = str(given).strip()
        try:
            size = cls(float(text.removesuffix("%")), text.endswith("%"))
        except ValueError:
            size = cls(math.nan)
        if not 0 < size.amount <= (100 if size.is_percentage else 1e9):
            raise UsageError(
                f"--min-size takes pixels such as 12, or a share of the width such as 2%, not {given!r}"
            )
        return size

    def pixels(self, frame_width: int) -> float:
        return self.amount * frame_width / 100 if self.is_percentage else self.amount

    def __str__(self) -> str:
        return f"{self.amount:g}{'%' if self.is_percentage else ''}"


@dataclass(frozen=True)
class LearnSettings:
    """Values in `params` may be text, as typed; a backend gets them all, parsed. `max_memory` is in bytes."""

    method: str = "auto"
    rank: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    scale: float | None = None
    grey: bool = False
    seed: int = 0
    max_memory: int | None = None
    min_size: MinSize | None = None


@dataclass(frozen=True)
class Criteria:
    """What the user asks of a judgement."""

    sensitivity: float = DEFAULT_SENSITIVITY
    with_evidence: bool = False
    min_size: MinSize | None = None


DEFAULT_CRITERIA = Criteria()


class Reach(NamedTuple):
    """How many neighbouring frames a backend wants on each side of a frame."""

    judging: int = 0
    restoring: int = 0


@dataclass(frozen=True)
class Observation:
    """One frame as a model sees it.

    `pixels` is (h, w), (h, w, 3) in RGB order, or a feature vector (D,). It is finite, and in the input's
    own type and units. It may have been decoded smaller than `shape`, the frame's own shape, at which
    results are given. The three maps have no channel axis and, for images, may be of any size.
    `time` is the capture time in seconds, or None where it is unknown or only that of copying the file.
    `frame_weight` is how much the frame counts when a model folds it in; at 0 it is only judged.
    `offset` is the seconds into its video, and None for a still or a stack's layer.
    `objects` is the boolean mask that an earlier run found, of any size. A model that restores the frame
    then need not look for them again.
    """

    pixels: np.ndarray
    shape: tuple[int, ...]
    weights: np.ndarray | None = None
    missing: np.ndarray | None = None
    region: np.ndarray | None = None
    time: float | None = None
    frame_weight: float = 1.0
    offset: float | None = None
    objects: np.ndarray | None = None


class FrameSource(Protocol):
    """Frames to learn from, read on demand."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The usual frame's shape."""

    @property
    def jobs(self) -> int:
        """How many threads learning may use."""

    def __len__(self) -> int: ...

    def read(self, indices: Sequence[int], at_least: Size | None = None) -> Iterator[Observation | None]:
        """Yield the frames at rising `indices`, with None for one that is unreadable or of another aspect.

        With `at_least`, an image may be decoded at any size down to that.
        """


@dataclass(frozen=True, slots=True)
class Blob:
    """One object of a mask, in the frame's own pixels. `object_class` is blank if none was given.

    `person_chance` is how likely it is, from 0 to 1, that some part of it is a person, such as a rider.
    """

    x: int
    y: int
    width: int
    height: int
    area: int
    score: float
    object_class: str = ""
    person_chance: float = 0.0


def class_of(blobs: Iterable[Blob]) -> str:
    """The class of a frame or an event: `person` if it has one, else that of its surest recognised object."""
    surest = max(
        (blob for blob in blobs if blob.object_class),
        key=lambda blob: (
            blob.object_class == ObjectClass.PERSON,
            blob.object_class != ObjectClass.OTHER,
            blob.score,
            blob.area,
        ),
        default=None,
    )
    return surest.object_class if surest else ""


@dataclass(frozen=True)
class Judgement:
    """What a model makes of one frame.

    `mask` is uint8, 0 or 255, and `evidence` float32; both have the frame's own shape without channels.
    `view` tells which of a re-aimed camera's views the frame shows, if it clearly shows one.
    `advice` is a warning that the user hears once, however many frames carry it, so it names no frame.
    `near_misses` are not in the mask, and score under 0.5. `descriptor` holds the features of its most
    suspect places, from which labels teach; it is empty where no features were computed.
    """

    mask: np.ndarray
    verdict: Verdict
    score: float
    blobs: tuple[Blob, ...] = ()
    reason: str = ""
    evidence: np.ndarray | None = None
    view: int | None = 0
    advice: str = ""
    near_misses: tuple[Blob, ...] = ()
    descriptor: bytes = b""

    @property
    def has_objects(self) -> bool:
        """Whatever the verdict: a truck can also blind the lens, or come with the camera's move."""
        return bool(self.blobs) or self.verdict == Verdict.OBJECTS


@dataclass(frozen=True)
class FrameResult:
    """What the tables say about one frame. `view` and `advice` are its judgement's, and are not stored.

    `time_source` is empty where it is unknown, and so is `content`, which identifies the file that was read.
    `timestamp` is `time` in seconds since 1970, and `offset` the seconds into a video. A frame with objects
    has a `thumbnail`, by which events tell a still thing from a visitor in front of it. `is_blank` says that
    there is nothing to see in the picture. `judged_by` stands for the detector's version and the settings.
    """

    frame: str
    name: str
    time: str
    verdict: Verdict
    outlier_fraction: float = 0.0
    score: float = 0.0
    blobs: tuple[Blob, ...] = ()
    reason: str = ""
    view: int | None = None
    advice: str = ""
    near_misses: tuple[Blob, ...] = ()
    event: int | None = None
    width: int | None = None
    height: int | None = None
    time_source: str = ""
    content: str = ""
    descriptor: bytes = field(default=b"", repr=False)
    timestamp: float | None = None
    offset: float | None = None
    thumbnail: bytes = field(default=b"", repr=False)
    is_blank: bool = False
    judged_by: str = ""

    @property
    def has_objects(self) -> bool:
        return self.verdict == Verdict.OBJECTS or (bool(self.blobs) and self.verdict != Verdict.UNSURE)

    @property
    def fault(self) -> str:
        """Why the frame could not be judged; empty if it was."""
        return self.reason if self.verdict in (Verdict.UNREADABLE, Verdict.SKIPPED) else ""


@dataclass
class Event:
    """A row of events.csv. `start`, `end` and `frames` are of its frames with objects."""

    number: int
    start: str
    end: str
    frames: int
    best_frame: str
    score: float


@dataclass(frozen=True)
class Restoration:
    """A frame rebuilt by a model: float32, not clipped, in the frame's own shape and units.

    `posterior` is what a probabilistic model infers about the frame, under the names that the NPZ gives it.
    """

    pixels: np.ndarray
    coefficients: np.ndarray
    is_other_scene: bool = False
    posterior: Mapping[str, np.ndarray] = field(default_factory=dict)
