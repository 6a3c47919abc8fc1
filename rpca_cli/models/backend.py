"""What a kind of model must offer. `eigenspace/backend.py` and `background/backend.py` meet it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from rpca_cli.core.records import (
    Criteria,
    Fill,
    FrameSource,
    Judgement,
    LearnSettings,
    Observation,
    Progress,
    Reach,
    Restoration,
    Size,
)


class Stored(Protocol):
    """What the model file and `info` use."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> Self:
        """Raises KeyError, TypeError or ValueError if they are damaged."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The arrays of the model file, with `mean`, `components`, `eigenvalues` and `coefficients`."""

    def describe(self) -> dict[str, Any]:
        """Its part of `meta`."""

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the frames that it was learnt from."""

    @property
    def rank(self) -> int: ...


class Drawn(Protocol):
    """What the eigenimages and the report's figures use."""

    def mean_image(self) -> np.ndarray:
        """The mean, in the frames' own units."""

    def axis_images(self) -> np.ndarray:
        """The components, with the channels that a picture has."""


class Applied(Protocol):
    """What the pipeline uses.

    `judge` and `restore` take consecutive frames of the input, decoded as they are drawn, with None for an
    unusable one. The places in `wanted` are the chunk's, and up to `reach` more lie on each side. They yield
    one result for each wanted frame that is not None, in order. A frame is held until its result is yielded,
    so they draw only a few ahead. `sequence/neighbours.py` has the helpers.
    """

    @property
    def reach(self) -> Reach: ...

    def decode_size(self, criteria: Criteria) -> Size | None:
        """The least size at which it can judge a frame; None for the frame's own."""

    def judge(
        self, frames: Iterable[Observation | None], wanted: range, criteria: Criteria, /
    ) -> Iterator[Judgement]: ...

    def restore(
        self, frames: Iterable[Observation | None], wanted: range, fill: Fill, criteria: Criteria, /
    ) -> Iterator[Restoration]: ...


class Learning(Protocol):
    """What `learn` and `update` use."""

    @classmethod
    def learn(
        cls,
        source: FrameSource,
        settings: LearnSettings,
        frame_weights: np.ndarray | None,
        progress: Progress,
    ) -> tuple[Self, dict[str, Any]]:
        """The backend, and the account of its learning for `meta`."""

    def notices(self, meta: Mapping[str, Any], name_of: Callable[[int], str]) -> Iterable[str]:
        """What the user should hear once about how learning went. `name_of` names a frame of the source."""

    def advance(
        self, frames: Sequence[Observation], elapsed: Sequence[float], criteria: Criteria
    ) -> tuple[Self, list[Judgement], list[str]]:
        """Judge the next frames, of any aspect, and fold them in. Also returns warnings for the user.

        `elapsed` is in half-lives since the frame before. A backend remembers its own previous frame.
        """


class Backend(Stored, Drawn, Applied, Learning, Protocol):
    """All four. It is immutable, picklable and safe to use from several threads."""


@runtime_checkable
class Adaptive(Protocol):
    """A backend that suits its work to the footage, and to whether the pretrained weights are at hand."""

    def is_steady(self) -> bool:
        """Whether the frames are a video's in one light, so that one which has not changed can be skipped."""

    def holds_gil(self) -> bool:
        """Whether it judges in calls so short that threads wait for each other."""

    def can_settle(self) -> bool:
        """Whether frames that were `unsure` are worth judging again."""
