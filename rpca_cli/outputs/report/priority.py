"""Which events make the best pictures, and which frames get one where there is no room for all."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from rpca_cli.core.records import ObjectClass, Verdict
from rpca_cli.results.catalogue.review_queries import ShownFrame

_CLOSE_CALLS = 12
_TROUBLES_FIRST = 20
_BEST_EVENTS_FIRST = 200
_LATEST_EVENTS_NEXT = 200
_TROUBLES = (Verdict.UNSURE, Verdict.CAMERA_MOVED, Verdict.OBSTRUCTED, Verdict.SKIPPED)
# An object is shown well if it covers this much of the frame. Each edge that cuts it halves its worth.
_ENOUGH_AREA, _AFTER_A_CUT = 0.08, 0.5
_INTEREST: dict[str, float] = {ObjectClass.ANIMAL: 1.0, ObjectClass.PERSON: 0.3, ObjectClass.VEHICLE: 0.2}
_OTHER_INTEREST = 0.3


class Priority(NamedTuple):
    """Frames' ids: each event's best, the others that a reader will look for, and the empty ones left."""

    events: list[int]
    wanted: list[int]
    others: list[int]


def appeals(bests: Sequence[ShownFrame]) -> dict[int, float]:
    """By the ids of events' best frames. It is high for a sure, whole and large animal of a rare kind."""
    names = ["; ".join(kind.name for kind in frame.kinds) or frame.object_class for frame in bests]
    events = Counter(names)
    return {
        frame.id: _quality(frame) / events[name] ** 0.25 for frame, name in zip(bests, names, strict=True)
    }


def _quality(frame: ShownFrame) -> float:
    if not (frame.blobs and frame.width and frame.height):
        return frame.score / 100
    box = max(frame.blobs, key=lambda blob: blob.area)
    margins = box.x, box.y, frame.width - box.x - box.width, frame.height - box.y - box.height
    cuts = sum(margin < frame.width / 40 for margin in margins)
    size = min(box.area / (_ENOUGH_AREA * frame.width * frame.height), 1) ** 0.5
    return frame.score * size * _AFTER_A_CUT**cuts * _INTEREST.get(frame.object_class, _OTHER_INTEREST)


def by_priority(frames: Sequence[ShownFrame]) -> Priority:
    """`frames` are in order of time."""
    ranked = sorted(frames, key=lambda frame: -frame.score)
    appeal = appeals([frame for frame in frames if frame.best_of])
    best = sorted(appeal, key=lambda id: -appeal[id])
    # Where old frames are deleted, only the latest events still have theirs.
    latest = list(reversed(appeal))[:_LATEST_EVENTS_NEXT]
    by_doubt = sorted(ranked, key=lambda frame: frame.is_silenced)
    empty = [frame.id for frame in by_doubt if frame.verdict == Verdict.EMPTY]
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
