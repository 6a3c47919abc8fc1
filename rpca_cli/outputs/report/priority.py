"""The order in which frames get pictures where there is no room for all."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from rpca_cli.core.records import Verdict
from rpca_cli.results.catalogue.review_queries import ShownFrame

_CLOSE_CALLS = 12
_TROUBLES_FIRST = 20
_BEST_EVENTS_FIRST = 200
_LATEST_EVENTS_NEXT = 200
_TROUBLES = (Verdict.UNSURE, Verdict.CAMERA_MOVED, Verdict.OBSTRUCTED, Verdict.SKIPPED)


class Priority(NamedTuple):
    """Frames' ids: each event's best, the others that a reader will look for, and the empty ones left."""

    events: list[int]
    wanted: list[int]
    others: list[int]


def by_priority(frames: Sequence[ShownFrame]) -> Priority:
    """`frames` are in order of time."""
    ranked = sorted(frames, key=lambda frame: -frame.score)
    best = [frame.id for frame in ranked if frame.is_best]
    # Where old frames are deleted, only the latest events still have theirs.
    latest = [frame.id for frame in reversed(frames) if frame.is_best][:_LATEST_EVENTS_NEXT]
    empty = [frame.id for frame in ranked if frame.verdict == Verdict.EMPTY]
    troubles = _spread([frame.id for frame in frames if frame.verdict in _TROUBLES])
    events = dict.fromkeys(chain(best[:_BEST_EVENTS_FIRST], latest, best))
    wanted = chain(
        empty[:_CLOSE_CALLS],
        [frame.id for frame in reversed(ranked) if frame.event][:_CLOSE_CALLS],
        troubles[:_TROUBLES_FIRST],
        _spread([frame.id for frame in frames if frame.event]),
        troubles,
    )
    return Priority(
        list(events), [id for id in dict.fromkeys(wanted) if id not in events], empty[_CLOSE_CALLS:]
    )


def _spread(ids: Sequence[int]) -> list[int]:
    """Reordered so that however few are taken from the front, they lie evenly over the whole."""
    golden = (5**0.5 - 1) / 2
    return [ids[place] for place in sorted(range(len(ids)), key=lambda place: place * golden % 1)]
