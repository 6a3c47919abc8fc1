"""Grouping a timeline's frames into bursts and events.

The timeline falls into stretches, each of which is grouped without regard to the others. So a frame that
arrives late, or gets a label, changes only the events of its own stretch.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rpca_cli.core.sequence.boxes import Box
from rpca_cli.core.sequence.cadence import DEFAULT_GAP, Pace
from rpca_cli.core.sequence.parking import PARKED_SECONDS, ParkingPlaces

_BURST_SECONDS = 5.0


class Mark(NamedTuple):
    """What grouping needs of a frame. `video` tells apart the files whose frames are truly spaced."""

    id: int
    seconds: float
    pace: Pace
    has_objects: bool
    is_empty: bool
    boxes: Sequence[Box] = ()
    thumbnail: bytes = b""
    video: int | None = None


@dataclass
class Group:
    """The ids of an event's frames, with or without objects. It `is_open` while more may follow."""

    members: list[int] = field(default_factory=list)
    is_open: bool = True


class Stretch:
    """`bursts` holds the ids of all its frames in order. `following` begins the next stretch, if any does."""

    def __init__(self, event_gap: float | None) -> None:
        self.bursts: list[list[int]] = []
        self.events: list[Group] = []
        self.following: Mark | None = None
        self._event_gap, self._places, self._moved = event_gap, ParkingPlaces(), 0.0
        self._previous: Mark | None = None
        # The open event's last frame with objects, and the frames since, which join it if it goes on.
        self._sighted: Mark | None = None
        self._undecided: list[int] = []
        self._is_interrupted = False

    def take(self, mark: Mark) -> bool:
        """Add the next frame, unless nothing in this stretch bears on it."""
        gap, previous = self._event_gap or mark.pace.gap, self._previous
        pause = _apart(previous, mark) if previous else 0.0
        # At a steady rate there are no bursts.
        in_burst = previous and _is_timed(previous, mark) and pause <= _BURST_SECONDS
        in_burst = in_burst and mark.pace.gap >= DEFAULT_GAP
        self._places = self._places.after_pause(pause, gap)
        self._is_interrupted |= mark.is_empty
        if not self._is_near(mark, gap):
            self._close()
        if previous and not (in_burst or self._sighted or self._places.places):
            return False
        self.bursts += [] if in_burst else [[]]
        self.bursts[-1].append(mark.id)
        self._previous = mark
        if mark.has_objects or mark.is_empty:
            self._places = self._places.after_frame(mark.boxes, mark.thumbnail)
        if mark.has_objects:
            self._sight(mark, gap)
        elif self._sighted:
            self._undecided.append(mark.id)
        return True

    def _is_near(self, mark: Mark, gap: float) -> bool:
        if self._sighted is None:
            return False
        if _is_timed(self._sighted, mark):
            return _apart(self._sighted, mark) <= gap
        return not self._is_interrupted and _apart(self._sighted, mark) <= max(gap, DEFAULT_GAP)

    def _sight(self, mark: Mark, gap: float) -> None:
        # A parked thing keeps its event going, which must not swallow the next visitor.
        is_newcomer = self._places.shows_parked and mark.seconds - self._moved > max(gap, PARKED_SECONDS)
        if not self.events or (self._places.moves and (is_newcomer or not self._sighted)):
            self._close()
            self.events.append(Group())
        self.events[-1].members += [*self._undecided, mark.id]
        self.events[-1].is_open = True
        self._sighted, self._undecided, self._is_interrupted = mark, [], False
        if self._places.moves:
            self._moved = mark.seconds

    def _close(self) -> None:
        self._sighted, self._undecided = None, []
        if self.events:
            self.events[-1].is_open = False


def _is_timed(earlier: Mark, later: Mark) -> bool:
    return later.pace.by_clock or (later.video is not None and later.video == earlier.video)


def _apart(earlier: Mark, later: Mark) -> float:
    """Seconds between two frames; none between files that were copied together."""
    if _is_timed(earlier, later) or earlier.pace.anchor != later.pace.anchor:
        return max(later.seconds - earlier.seconds, 0.0)
    return 0.0


def stretches(marks: Iterable[Mark], event_gap: float | None = None) -> Iterator[Stretch]:
    """`marks` are in order. Without `event_gap`, in seconds, each frame's pace gives the gap."""
    stretch = Stretch(event_gap)
    for mark in marks:
        if not stretch.take(mark):
            stretch.following = mark
            yield stretch
            stretch = Stretch(event_gap)
            stretch.take(mark)
    if stretch.bursts:
        yield stretch
