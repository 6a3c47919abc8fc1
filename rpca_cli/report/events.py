"""Which frames matter, and in what order. Frames are known by their row in `frames.csv`."""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import NamedTuple

from rpca_cli.records import Verdict
from rpca_cli.store.tables import FrameResult

_CLOSE_CALLS = 4
_TROUBLES_FIRST = 20


class Event(NamedTuple):
    """A run of consecutive frames with objects, and the one among them that scores highest."""

    first: int
    last: int
    best: int


def find_events(frames: Sequence[FrameResult]) -> list[Event]:
    """Best first."""

    def merit(row: int) -> tuple[float, float]:
        return frames[row].score, frames[row].outlier_fraction

    runs = groupby(range(len(frames)), key=lambda row: frames[row].verdict)
    with_objects = (list(rows) for verdict, rows in runs if verdict == Verdict.OBJECTS)
    events = [Event(rows[0], rows[-1], max(rows, key=merit)) for rows in with_objects]
    return sorted(events, key=lambda event: merit(event.best), reverse=True)


def rows_with(frames: Sequence[FrameResult], *verdicts: Verdict) -> list[int]:
    return [row for row, frame in enumerate(frames) if frame.verdict in verdicts]


def close_calls(frames: Sequence[FrameResult]) -> list[int]:
    """The empty frames that came nearest to counting, where a miss is likeliest."""
    scored = (row for row in rows_with(frames, Verdict.EMPTY) if frames[row].score > 0)
    return sorted(scored, key=lambda row: -frames[row].score)[:_CLOSE_CALLS]


def by_claim_to_a_picture(frames: Sequence[FrameResult], events: Sequence[Event]) -> list[int]:
    """Every readable frame, starting with those that the page shows before anything is clicked."""
    troubles = rows_with(frames, Verdict.CAMERA_MOVED, Verdict.OBSTRUCTED, Verdict.SKIPPED)
    rows = chain(
        close_calls(frames),
        _spread(troubles)[:_TROUBLES_FIRST],
        (event.best for event in events),
        _spread(rows_with(frames, Verdict.OBJECTS)),
        _spread(troubles),
        _spread(rows_with(frames, Verdict.EMPTY)),
    )
    return list(dict.fromkeys(rows))


def _spread(rows: Sequence[int]) -> list[int]:
    """Reordered so that however few are taken from the front, they lie evenly over the whole."""
    golden = (5**0.5 - 1) / 2
    return [rows[place] for place in sorted(range(len(rows)), key=lambda place: place * golden % 1)]
