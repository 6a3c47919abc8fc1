"""What is most worth a look. It weighs a bounded number of candidates, so it costs the same on any card."""

from collections.abc import Iterator
from typing import NamedTuple

from rpca_cli.core.records import Verdict
from rpca_cli.results.catalogue import Catalogue, review_queries
from rpca_cli.results.catalogue.review_queries import ShownFrame

_CANDIDATES = 60
_RECENT_LABELS = 30
_BENEFIT_OF_DOUBT = 8
# Worth is on the scale of doubt: 1 for a score at the threshold, and 0 for a score of 0 or 1.
_BESIDE_OCCUPIED = 1.0
_BESIDE_OBJECTS = 0.5
_BESIDE_EMPTY = 0.5
_UNSURE = 0.6
_UNNAMED = 0.3
_TROUBLED = 0.25
_TROUBLES = {
    Verdict.OBSTRUCTED: "The view was blocked",
    Verdict.CAMERA_MOVED: "The camera moved",
    Verdict.SKIPPED: "It was not judged",
}


class QueueItem(NamedTuple):
    """A frame to look at. If it is an event's best, it stands for the whole event."""

    worth: float
    why: str
    frame: ShownFrame


def queue(catalogue: Catalogue, most: int) -> list[QueueItem]:
    """Only what has no label. The scores are those after teaching, so the order changes as labels teach."""
    with catalogue.reading():
        items = {item.frame.id: item for item in _candidates(catalogue)}
    return sorted(items.values(), key=lambda item: (-item.worth, item.frame.moment, item.frame.id))[:most]


def _candidates(catalogue: Catalogue) -> Iterator[QueueItem]:
    for frame in review_queries.unlabelled_events(catalogue, _CANDIDATES):
        confidence = min((kind.confidence for kind in frame.guesses), default=0)
        doubt, why = 2 * (1 - frame.score), "Check its kind" if frame.guesses else "Name its kind"
        why = "May be a false alarm" if doubt > _UNNAMED else why
        yield QueueItem(max(doubt, _UNNAMED * (1 - confidence)), why, frame)
    for verdict, why in {Verdict.UNSURE: "Could not be settled", **_TROUBLES}.items():
        least = _UNSURE if verdict == Verdict.UNSURE else _TROUBLED
        for frame in review_queries.unlabelled_frames(catalogue, verdict, _CANDIDATES):
            if not frame.event:
                yield QueueItem(least + frame.score / 2, why, frame)
    empty = review_queries.unlabelled_frames(catalogue, Verdict.EMPTY, _CANDIDATES)
    recent = review_queries.labelled_since(catalogue, 0, _RECENT_LABELS)
    for labelled in recent:
        if labelled.event:
            beside = _neighbours(catalogue, labelled)
            open_ones = (frame for frame in beside if not (frame.given.label or frame.is_silenced))
            empty += [frame for frame in open_ones if frame.verdict == Verdict.EMPTY]
    # The more often an empty frame has lately proved occupied, the more the next is worth a look.
    answers = [frame.given.label for frame in recent if frame.judged == Verdict.EMPTY and frame.given.label]
    misses = answers.count("occupied")
    promise = (misses + _BENEFIT_OF_DOUBT) / (len(answers) + _BENEFIT_OF_DOUBT)
    for frame in empty:
        item = _missed(frame, _neighbours(catalogue, frame))
        yield item._replace(worth=promise * item.worth + misses / (len(answers) + 1))


def _missed(frame: ShownFrame, neighbours: list[ShownFrame]) -> QueueItem:
    """An empty frame is worth more beside an event, and less beside one that the user called empty."""
    doubt = 2 * frame.score
    if any(other.event and other.given.label and other.judged == Verdict.EMPTY for other in neighbours):
        return QueueItem(doubt + _BESIDE_OCCUPIED, "Next to one that was missed", frame)
    if any(other.event for other in neighbours):
        return QueueItem(doubt + _BESIDE_OBJECTS, "Called empty, but next to an event", frame)
    if any(other.given.label == "empty" for other in neighbours):
        doubt *= _BESIDE_EMPTY
    return QueueItem(doubt, "Called empty, but only just" if doubt > _UNSURE else "Called empty", frame)


def _neighbours(catalogue: Catalogue, frame: ShownFrame) -> list[ShownFrame]:
    """The frames before and after it, if they are near enough in time to share an event with it."""
    beside = review_queries.before(catalogue, frame.id, 1) + review_queries.after(catalogue, frame.id, 1)
    return [
        other
        for other in beside
        if other.line == frame.line and abs(other.moment - frame.moment) <= frame.gap
    ]
