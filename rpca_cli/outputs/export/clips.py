"""An MP4 for each event, named by its camera, true time, number and kind."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import groupby
from typing import Any

from rpca_cli.core.records import Progress
from rpca_cli.frames import FrameRef, InputOptions, Reader
from rpca_cli.frames.formats import VIDEOS, suffix_of
from rpca_cli.outputs.export.film import Shot, excerpt, write_film
from rpca_cli.outputs.export.folders import folder_name
from rpca_cli.outputs.export.shelf import Shelf
from rpca_cli.outputs.survey import clock_of
from rpca_cli.results.catalogue import Results, StoredEvent, StoredFrame, survey_queries

_STILL_SECONDS, _SHORTEST_SECONDS = 0.5, 0.02


@dataclass
class _Cut:
    """What is left of an event to film. It `is_whole` unless a frame with objects is gone."""

    shots: list[Shot] = field(default_factory=list)
    origins: dict[str, None] = field(default_factory=dict)
    is_whole: bool = True


def cut_clips(
    cameras: Iterable[tuple[str, Results]],
    shelf: Shelf,
    pad: timedelta,
    progress: Progress,
    warn: Callable[[str], None],
) -> dict[str, Any]:
    clips, partial_clips, gone = 0, 0, 0
    for prefix, results in cameras:
        clock, total = clock_of(results), results.catalogue.counts().events
        reader = Reader(options=InputOptions(channel=results.run.get("settings", {}).get("channel")))
        for done, event in enumerate(results.catalogue.events()):
            progress("cutting clips", done, total)
            cut, start = (
                _cut(results, event, pad.total_seconds()),
                clock.true_time(event.start, event.best_frame),
            )
            words = (
                prefix.removesuffix("/"),
                f"{start:%Y-%m-%d_%H-%M-%S}" if start else "",
                f"{event.number:04}",
            )
            name = "_".join(map(folder_name, filter(None, [*words, event.kind or event.object_class])))
            best = results.catalogue.frame(event.best)
            assert best is not None
            # A clip that lacks frames must never take the place of one that has them.
            subject = f"{prefix}{best.key} {event.start} {event.end}" + ("" if cut.is_whole else " in part")
            write = partial(write_film, shots=cut.shots, reader=reader)
            if shelf.make(f"{name}.mp4", subject, list(cut.origins), write):
                clips, partial_clips = clips + 1, partial_clips + (not cut.is_whole)
            else:
                gone += 1
    if gone:
        warn(f"events without a new clip, because their files are gone or changed and have no copy: {gone}")
    if partial_clips:
        warn(f"clips that lack frames whose files are gone or changed: {partial_clips}")
    return {"clips": clips, "gone": gone}


def _cut(results: Results, event: StoredEvent, pad: float) -> _Cut:
    cut, rows = _Cut(), survey_queries.around(results.catalogue, event, pad)
    for _, group in groupby(rows, lambda row: row.file_id):
        of_file = iter(group)
        first = next(of_file)
        ref = results.locate(first)
        if ref and ref.index is not None and suffix_of(ref.path) in VIDEOS:
            last = max((row.index or 0 for row in of_file), default=ref.index)
            cut.shots.append(excerpt(ref, ref.index, last, pad))
            cut.origins[ref.path] = None
        else:
            cut.shots.append(Shot(list(_stills(results, [first, *of_file], cut))))
    return cut


def _stills(results: Results, rows: list[StoredFrame], cut: _Cut) -> Iterator[tuple[FrameRef, float]]:
    """The frames of one file. Those of a stack keep their pace, unless it is slower than that of stills."""
    span = (rows[-1].offset or 0) - (rows[0].offset or 0)
    seconds = min(max(span / (len(rows) - 1), _SHORTEST_SECONDS), _STILL_SECONDS) if span else _STILL_SECONDS
    for row in rows:
        if ref := results.locate(row):
            cut.origins[ref.path] = None
            yield ref, seconds
        elif row.has_objects:
            cut.is_whole = False
