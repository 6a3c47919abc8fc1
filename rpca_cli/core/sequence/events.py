"""Grouping a timeline's frames into bursts and events.

The timeline falls into stretches, each of which is grouped without regard to the others. So a frame that
arrives late, or gets a label, changes only the events of its own stretch.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rpca_cli.core.sequence.boxes import Box
from rpca_cli.core.sequence.cadence import DEFAULT_GAP, Pace
from rpca_cli.core.sequence.parking import PARKED_SECONDS
from rpca_cli.core.sequence.tracking import Followed, Tracker

_BURST_SECONDS = 5.0


class Mark(NamedTuple):
    """What grouping needs of a frame. It `has_offset` if its time within its `file` is known."""

    id: int
    seconds: float
    pace: Pace
    has_objects: bool
    is_empty: bool
    boxes: Sequence[Box] = ()
    thumbnail: bytes = b""
    file: int | None = None
    has_offset: bool = False


@dataclass
class Group:
    """The ids of an event's frames, with or without objects. It `is_open` while more may follow."""

    members: list[int] = field(default_factory=list)
    is_open: bool = True


class Stretch:
    """Frames whose events depend on one another.

    `bursts` holds the ids of all its frames in order, and `followed` what the tracker made of those that show
    something or nothing for sure. `following` is the first frame of the next stretch, if there is one.
    """

    def __init__(self, event_gap: float | None) -> None:
        self.bursts: list[list[int]] = []
        self.events: list[Group] = []
        self.followed: dict[int, Followed] = {}
        self.following: Mark | None = None
        self._event_gap, self._tracker, self._moved = event_gap, Tracker(), 0.0
        self._previous: Mark | None = None
        # The open event's last frame with objects, and the frames since, which join it if it goes on.
        self._sighted: Mark | None = None
        self._undecided: list[int] = []
        self._is_interrupted = False

    def take(self, mark: Mark) -> bool:
        """Add the next frame. Returns False if nothing here bears on it, so that it starts a new stretch."""
        gap, previous = self._event_gap or mark.pace.gap, self._previous
        pause = _apart(previous, mark) if previous else 0.0
        # At a steady rate there are no bursts.
        in_burst = previous and _is_timed(previous, mark) and pause <= _BURST_SECONDS
        in_burst = in_burst and mark.pace.gap >= DEFAULT_GAP
        self._tracker.wait(pause, gap, bool(previous and _is_timed(previous, mark)))
        self._is_interrupted |= mark.is_empty
        if not self._is_near(mark, gap):
            self._close()
            self._tracker.forget_the_lost()
        if previous and not (in_burst or self._sighted) and self._tracker.is_idle:
            return False
        self.bursts += [] if in_burst else [[]]
        self.bursts[-1].append(mark.id)
        self._previous = mark
        if mark.has_objects or mark.is_empty:
            self.followed[mark.id] = self._tracker.follow(mark.boxes, mark.thumbnail)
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
        followed = self.followed[mark.id]
        is_newcomer = followed.shows_parked and mark.seconds - self._moved > max(gap, PARKED_SECONDS)
        if not self.events or (followed.moves and (is_newcomer or not self._sighted)):
            self._close()
            self.events.append(Group())
        self.events[-1].members += [*self._undecided, mark.id]
        self.events[-1].is_open = True
        self._sighted, self._undecided, self._is_interrupted = mark, [], False
        if followed.moves:
            self._moved = mark.seconds

    def _close(self) -> None:
        self._sighted, self._undecided = None, []
        if self.events:
            self.events[-1].is_open = False


def _is_timed(earlier: Mark, later: Mark) -> bool:
    return later.has_offset if later.file is not None and later.file == earlier.file else later.pace.by_clock


def _apart(earlier: Mark, later: Mark) -> float:
    """The seconds between two frames. It is 0 between files that were copied together."""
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


def follow(marks: Iterable[Mark]) -> dict[int, Followed]:
    """Track the frames of an event that is already made, as a `Stretch` would."""
    tracker, followed, previous = Tracker(), {}, None
    for mark in marks:
        if previous:
            tracker.wait(_apart(previous, mark), mark.pace.gap, _is_timed(previous, mark))
        if (previous := mark).has_objects or mark.is_empty:
            followed[mark.id] = tracker.follow(mark.boxes, mark.thumbnail)
    return followed
