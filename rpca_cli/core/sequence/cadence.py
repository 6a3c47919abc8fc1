"""What the intervals between frames say about a camera. All times are in seconds."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

DEFAULT_GAP = 120.0
WINDOW = 500
_STEADY_GAP_INTERVALS, _LEAST_GAP = 1.5, 2.0
_LEAST_INTERVALS = 3
_REGULAR_SHARE = 0.6
# Of a triggered camera's random intervals, under half are within a factor of two of their median.
_UNEVEN_SHARE = 0.85
# No burst of a triggered camera lasts this long.
_LONGEST_BURST = 600.0
_SLOWEST_COPYING = 10.0
# An interval under this share of the gap is too short for a steady rate.
_OFF_BEAT = 0.25
# A slow rate takes this many intervals to be sure of. Fewer must be exact to this share, and at most an hour.
_ENOUGH, _EXACT, _HOUR = 12, 0.02, 3600.0


def default_gap(intervals: Sequence[float]) -> float:
    """The longest pause within an event: 1.5 intervals at a steady rate, and otherwise two minutes.

    The rate is steady if most intervals are near the median, and such stretches fill half of the time or
    are too long to be bursts. So a timed camera may sleep at night. A slow one may also be uneven, as under a
    busy scheduler; the gap then spans its longest usual interval.
    """
    lengths = sorted(map(abs, intervals))
    if len(lengths) < _LEAST_INTERVALS:
        return DEFAULT_GAP
    usual = median(lengths)
    # Most clocks give whole seconds.
    margin = max(usual / 4, 1)
    if len(lengths) < _ENOUGH and usual >= DEFAULT_GAP:
        if usual > _HOUR:
            return DEFAULT_GAP
        margin = _EXACT * usual
    regular = lengths[bisect_left(lengths, usual - margin) : bisect_right(lengths, usual + margin)]
    stretch = sum(regular) / (len(lengths) - len(regular) + 1)
    is_lasting = sum(regular) >= sum(lengths) / 2 or stretch >= _LONGEST_BURST
    if is_lasting and len(regular) >= _REGULAR_SHARE * len(lengths):
        return max(_STEADY_GAP_INTERVALS * usual, _LEAST_GAP)
    uneven = lengths[bisect_left(lengths, usual / 2) : bisect_right(lengths, 2 * usual)]
    if len(uneven) >= max(_UNEVEN_SHARE * len(lengths), _ENOUGH) and usual >= DEFAULT_GAP:
        return max(_STEADY_GAP_INTERVALS * usual, uneven[-1])
    return DEFAULT_GAP


def _gap_nearby(gap: float, recent: Sequence[float]) -> float:
    """A file's own gap, from its camera's `gap` and the `recent` intervals, of which the last leads to it.

    A time-lapse camera may also be triggered. Frames that come off its beat are visits, with the gap of a
    triggered camera. And a triggered camera that changes to a slow steady rate gets that rate's gap.
    """
    if len(recent) == _ENOUGH and DEFAULT_GAP <= max(recent) <= _STEADY_GAP_INTERVALS * min(recent):
        return _STEADY_GAP_INTERVALS * median(recent)
    is_off_beat = min(recent[-2:], default=gap) < _OFF_BEAT * gap
    return DEFAULT_GAP if gap > DEFAULT_GAP and is_off_beat else gap


class Span(NamedTuple):
    """A file on a timeline: the time of its last frame, and how long after its start that is."""

    ended: float
    length: float
    frames: int


class Pace(NamedTuple):
    """How a file's frames are grouped. Without `by_clock` their times are those of copying.

    Files that were copied together share an `anchor`, the time of the first, and are ordered by name.
    """

    gap: float
    by_clock: bool
    anchor: float


def paces(spans: Sequence[Span], is_timed: bool, known: Pace | None = None) -> Iterator[Pace]:
    """Each file's pace, from the `WINDOW` files before it. The timeline's first files share one window.

    `spans` are in order of time. If they begin in the middle of a timeline, the first `WINDOW` of them serve
    only as that window and get no pace. `known` is then the pace of the last of those.
    """
    intervals = [round(later.ended - earlier.ended, 3) for earlier, later in pairwise(spans)]
    lengths, anchor, window = [span.length for span in spans], known.anchor if known else 0.0, None
    for at in range(WINDOW if known else 0, len(spans)):
        span, start = spans[at], max(at - WINDOW, 0)
        # At a steady rate, the interval that enters the window is the one that leaves it.
        if window is None or (start and intervals[at - 1] != intervals[start - 1]):
            window = sorted(intervals[start : start + WINDOW])
            gap = default_gap(window)
            by_clock = is_timed or (len(window) >= _LEAST_INTERVALS and median(window) >= _SLOWEST_COPYING)
        if is_timed or not at or intervals[at - 1] >= _SLOWEST_COPYING:
            anchor = span.ended
        is_continuous = span.length and (
            span.length >= _LONGEST_BURST or 2 * sum(lengths[start : start + WINDOW + 1]) >= sum(window)
        )
        steady_gap = max(_STEADY_GAP_INTERVALS * span.length / max(span.frames - 1, 1), _LEAST_GAP)
        own_gap = _gap_nearby(gap, intervals[max(at - _ENOUGH, start) : at])
        yield Pace(steady_gap if is_continuous else own_gap, by_clock, anchor)
