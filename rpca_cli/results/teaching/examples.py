"""Labelled frames, and the places of many frames as one set of arrays."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rpca_cli.models.scene.features.descriptor import Places

_FOLDS = 10


class Example(NamedTuple):
    """`score` is the model's. `label` is occupied or empty. The frames of one event share `group`."""

    descriptor: bytes
    score: float
    label: str
    group: Hashable


@dataclass(frozen=True)
class DescribedFrames:
    """The places of several frames, one frame after another. counts: (frames,), none of them 0."""

    places: Places
    counts: np.ndarray

    @classmethod
    def described_by(cls, descriptors: Sequence[bytes]) -> Self:
        sizes = np.array([len(one) for one in descriptors], np.int64)
        places = Places.from_bytes(b"".join(descriptors))
        return cls(places, sizes * len(places) // max(sizes.sum(), 1))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: np.ndarray) -> "DescribedFrames":
        """chosen: (frames,), true for those to keep."""
        return DescribedFrames(some_of(self.places, chosen[self.owners]), self.counts[chosen])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each frame's first place."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def owners(self) -> np.ndarray:
        """Each place's frame."""
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def has_objects(self) -> np.ndarray:
        """The model's verdict on each frame."""
        return self.count(self.places.is_object) > 0

    def count(self, flags: np.ndarray) -> np.ndarray:
        """How many of each frame's places are true."""
        return np.bincount(self.owners[flags], minlength=len(self))


@dataclass(frozen=True)
class Labelled:
    """Frames with what is known of each, (frames,). `groups` are integers."""

    frames: DescribedFrames
    scores: np.ndarray
    occupied: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        numbers: dict[Hashable, int] = {}
        return cls(
            DescribedFrames.described_by([one.descriptor for one in examples]),
            np.array([one.score for one in examples], np.float64),
            np.array([one.label == "occupied" for one in examples], bool),
            np.array([numbers.setdefault(one.group, len(numbers)) for one in examples], np.int64),
        )

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, chosen: np.ndarray) -> "Labelled":
        return Labelled(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def with_empty(self, frames: DescribedFrames) -> "Labelled":
        """With these frames added as empty, each in a group of its own."""
        pairs = (
            (getattr(one.places, field.name) for one in (self.frames, frames)) for field in fields(Places)
        )
        places = Places(*(np.concatenate(list(pair)) for pair in pairs))
        return Labelled(
            DescribedFrames(places, np.append(self.frames.counts, frames.counts)),
            np.append(self.scores, np.zeros(len(frames))),
            np.append(self.occupied, np.zeros(len(frames), bool)),
            np.append(self.groups, self.groups.max() + 1 + np.arange(len(frames))),
        )

    @property
    def missed(self) -> np.ndarray:
        return self.occupied & ~self.frames.has_objects

    @property
    def false_alarms(self) -> np.ndarray:
        return ~self.occupied & self.frames.has_objects

    def events(self, chosen: np.ndarray) -> int:
        """In how many groups the chosen frames are."""
        return len(np.unique(self.groups[chosen]))

    def weights(self) -> np.ndarray:
        """Each frame's weight. A group's n frames with one label are much alike, and together count as √n."""
        _, inverse, sizes = np.unique(
            2 * self.groups + self.occupied, return_inverse=True, return_counts=True
        )
        return sizes[inverse] ** -0.5

    def folds(self) -> Iterator[np.ndarray]:
        """Masks of frames to hold out in turn: whole groups, with both labels spread evenly."""
        groups, inverse = np.unique(self.groups, return_inverse=True)
        order = np.argsort(np.bincount(inverse, self.occupied) > 0, kind="stable")
        turns = np.argsort(order) % _FOLDS
        for turn in range(min(_FOLDS, len(groups))):
            yield turns[inverse] == turn


def some_of(places: Places, chosen: np.ndarray) -> Places:
    return Places(*(getattr(places, field.name)[chosen] for field in fields(places)))


def spread(indices: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the indices, taken at even steps."""
    return indices if len(indices) <= most else indices[np.arange(most) * len(indices) // most]


def nearest(tokens: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each token's cosine with the most alike of `others`, or -1 if there are none."""
    return (tokens @ others.T).max(1, initial=-1)
