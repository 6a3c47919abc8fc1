"""The plain records that pass between reading, modelling and writing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Protocol

import numpy as np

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


@dataclass(frozen=True)
class Observation:
    """One frame as a model sees it.

    `pixels` is (h, w), (h, w, 3) in RGB order, or a feature vector (D,). It is finite, and in the input's
    own type and units. It may have been decoded smaller than `shape`, the frame's own shape, at which
    results are given. The three maps have no channel axis and, for images, may be of any size.
    """

    pixels: np.ndarray
    shape: tuple[int, ...]
    weights: np.ndarray | None = None
    missing: np.ndarray | None = None
    region: np.ndarray | None = None


class FrameSource(Protocol):
    """Frames to learn from, read on demand."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The usual frame's shape."""

    def __len__(self) -> int: ...

    def read(self, indices: Sequence[int], at_least: Size | None = None) -> Iterator[Observation | None]:
        """Yield the frames at rising `indices`, with None for one that is unreadable or of another aspect.

        With `at_least`, an image may be decoded at any size down to that.
        """


@dataclass(frozen=True)
class Blob:
    """A connected part of a mask, in the frame's own pixels."""

    x: int
    y: int
    width: int
    height: int
    area: int
    score: float


@dataclass(frozen=True)
class Judgement:
    """What a model makes of one frame.

    `mask` is uint8, 0 or 255, and `evidence` float32; both have the frame's own shape without channels.
    `view` tells which of a re-aimed camera's views the frame shows.
    """

    mask: np.ndarray
    verdict: Verdict
    score: float
    blobs: tuple[Blob, ...] = ()
    reason: str = ""
    evidence: np.ndarray | None = None
    view: int = 0


@dataclass(frozen=True)
class Restoration:
    """A frame rebuilt by a model: float32, not clipped, in the frame's own shape and units."""

    pixels: np.ndarray
    coefficients: np.ndarray
    is_other_scene: bool = False
