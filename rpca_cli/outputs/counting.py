"""Totals of individuals and of line crossings, by camera and period. They need the catalogue alone."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time, timedelta
from typing import NamedTuple

from rpca_cli.core.errors import UsageError
from rpca_cli.core.sequence.cadence import DEFAULT_GAP
from rpca_cli.core.sequence.crossings import CountingLine
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.effort import without
from rpca_cli.outputs.survey.pauses import pauses_of
from rpca_cli.results.catalogue import Results, tracks

COLUMNS = ("camera", "start", "line", "direction", "class", "kind", "count")
_MOST_PERIODS = 200_000
_DAY = timedelta(days=1)

_Span = tuple[datetime, datetime]
_Group = tuple[str, str, str, str]
"""A line, direction, class and kind."""


class Total(NamedTuple):
    """`start` is that of the period, or without periods the time of the camera's first frame."""

    camera: str
    start: str
    line: str
    direction: str
    object_class: str
    kind: str
    count: int  # type: ignore[assignment]


class _Counted(NamedTuple):
    """One camera's individuals or crossings, each at its true time, and the spans in which it ran."""

    camera: str
    found: list[tuple[datetime, _Group, int]]
    spans: list[_Span]


def totals(
    results: Results,
    lines: Sequence[Sequence[float]] = (),
    per: timedelta | None = None,
    warn: Callable[[str], None] = lambda warning: None,
) -> list[Total]:
    """Of the events' individuals, or with `lines` of the tracks that cross them. `results` may be a survey.

    Every period in which a camera ran has a row for each class and kind that the camera saw, even if it is 0.
    """
    drawn, counted = [CountingLine(*line) for line in dict.fromkeys(map(tuple, lines))], []
    for prefix, one in results.each_camera():
        camera = Camera(prefix, one)
        found = _crossings(camera, drawn, warn) if drawn else _individuals(camera)
        counted.append(_Counted(camera.name, list(found), _spans(camera, warn if per else None)))
    first = min((start for one in counted for start, _ in one.spans), default=datetime.min)
    return [row for one in counted for row in _rows(one, drawn, per, datetime.combine(first, time()))]


def _individuals(camera: Camera) -> Iterator[tuple[datetime, _Group, int]]:
    for tally in tracks.tallies_of(camera.results.catalogue):
        if moment := camera.clock.true_time(tally.time, tally.frame):
            yield moment, ("", "", tally.object_class, tally.kind), tally.count


def _crossings(
    camera: Camera, lines: Sequence[CountingLine], warn: Callable[[str], None]
) -> Iterator[tuple[datetime, _Group, int]]:
    catalogue, has_tracks = camera.results.catalogue, False
    for track in tracks.tracks_of(catalogue):
        has_tracks = True
        for line in lines:
            for direction, at in line.crossings(track.path):
                if start := camera.clock.true_time(track.start, track.first_frame):
                    moment = start + timedelta(seconds=float(track.seconds[at]))
                    yield moment, (str(line), direction, track.object_class, track.kind), 1
    if catalogue.counts().events and not has_tracks:
        warn(
            f"{camera.name} has no tracks, so nothing crosses a line: its frames are over 5 seconds apart, "
            "or have no capture times. Count without --line, or judge such frames again with --interval"
        )
    width, height = tracks.largest_frame(catalogue)
    for line in lines:
        if min(line.x1, line.x2) > width or min(line.y1, line.y2) > height:
            warn(f"the line {line} lies outside the frames of {camera.name}, which are {width} by {height}")


def _spans(camera: Camera, warn: Callable[[str], None] | None) -> list[_Span]:
    """When the camera ran and could see. One that is triggered runs between its files too."""
    recordings, spans, line = tracks.recordings(camera.results.catalogue), list[_Span](), None
    for one in recordings:
        start, end = (camera.clock.true_time(shown, one.frame) for shown in (one.start, one.end))
        if start and end:
            if one.line == line and (
                one.gap == DEFAULT_GAP or (start - spans[-1][1]).total_seconds() <= one.gap
            ):
                start, end = min(start, spans[-1][0]), max(end, spans.pop()[1])
            spans.append((start, end))
            line = one.line
    if warn and (untimed := sum(not one.by_clock for one in recordings)):
        warn(f"{camera.name} has files without a capture time ({untimed}), which count at their files' dates")
    if camera.is_stated and all(one.gap == DEFAULT_GAP for one in recordings):
        stated = [one.period for one in camera.clock.deployments if one.end]
        outside = [
            moment for span in spans for moment in span if not any(a <= moment <= b for a, b in stated)
        ]
        spans = [*stated, (min(outside), max(outside))] if outside else stated
    pauses = (one for found in pauses_of(camera).values() for one in found if not one.is_overruled)
    blind = sorted((one.start, one.end) for one in pauses)
    return [part for span in spans for part in (without(span, blind) if span[0] < span[1] else [span])]


def _rows(
    counted: _Counted, lines: Sequence[CountingLine], per: timedelta | None, origin: datetime
) -> Iterator[Total]:
    first = min((start for start, _ in counted.spans), default=None)
    if first is None:
        return
    starts = {start for span in counted.spans for start in _periods(span, per, origin)} if per else {first}
    counts = Counter[tuple[datetime, _Group]]()
    for moment, group, count in counted.found:
        counts[_period_of(moment, per, origin) if per else first, group] += count
    seen = {group for _, group in counts}
    groups = [
        group
        for way in [(str(line), direction) for line in lines for direction in line.directions] or [("", "")]
        for group in sorted(group for group in seen if group[:2] == way) or [(*way, "", "")]
    ]
    for start in sorted(starts | {start for start, _ in counts}):
        for group in groups:
            yield Total(counted.camera, start.isoformat(timespec="seconds"), *group, counts[start, group])


def _period_of(moment: datetime, per: timedelta, origin: datetime) -> datetime:
    """Periods under a day start anew at each midnight. Longer ones start at `origin`."""
    origin = datetime.combine(moment, time()) if per < _DAY else origin
    return origin + (moment - origin) // per * per


def _periods(span: _Span, per: timedelta, origin: datetime) -> Iterator[datetime]:
    if (span[1] - span[0]) / per > _MOST_PERIODS:
        raise UsageError(
            f"from {span[0]} to {span[1]} there are over {_MOST_PERIODS:,} such periods; give a longer --per"
        )
    start, last = (_period_of(moment, per, origin) for moment in span)
    yield start
    while start < last:
        yield (start := _period_of(start + per, per, origin))
