"""The rows of frames and events in the tables. No figure has an exponent, which `sort -n` misreads."""

from collections.abc import Iterator, Mapping, Sequence

from rpca_cli.core.records import Blob
from rpca_cli.frames.naming import as_text
from rpca_cli.results.catalogue import Catalogue, StoredEvent, StoredFrame
from rpca_cli.results.catalogue.label_rows import count_cell
from rpca_cli.results.catalogue.tracks import Track, tracks_of
from rpca_cli.tables.results import COLUMNS, CONTENTS, EVENTS, FRAMES, NEAR_MISSES, OBJECTS, TRACKS
from rpca_cli.tables.writing import Row

GROUPS = {"events": [TRACKS, EVENTS], "frames": [CONTENTS, NEAR_MISSES, OBJECTS, FRAMES]}
"""The tables that are written together, in the order of the events or of the frames."""
Rows = Mapping[str, Sequence[Row]]
"""One frame's or event's rows, by table."""


def columns_of(table: str, headings: Sequence[str]) -> list[str]:
    """frames.csv ends with the user's own columns, which have these `headings`."""
    return [*COLUMNS[table], *(headings if table == FRAMES else ())]


def rows_of(
    catalogue: Catalogue, group: str, headings: Sequence[str], since: float | None = None
) -> Iterator[tuple[float, Rows]]:
    """Each frame's place with its rows, or each event's moment with its rows, from `since` on."""
    if group == "events":
        return ((event.moment, _event_rows(catalogue, event)) for event in catalogue.events(since))
    return ((row.place, _frame_rows(row, headings)) for row in catalogue.frames(since=since))


def _frame_rows(row: StoredFrame, headings: Sequence[str]) -> Rows:
    def box(blob: Blob) -> Row:
        return row.frame, blob.x, blob.y, blob.width, blob.height, blob.area, f"{blob.score:.4f}"

    figures = f"{row.outlier_fraction:.6f}", len(row.blobs), f"{row.score:.4f}"
    about = row.name, row.reason, row.event, row.width, row.height, row.time_source
    told = row.object_class, row.label, row.kind, row.kind_source, count_cell(row.kinds, row.count)
    objects = zip(row.blobs, row.tracks, row.object_kinds, strict=True) if row.blobs else ()
    theirs = map(row.given.cells().get, headings) if headings else ()
    return {
        CONTENTS: [(row.name, row.content, as_text(row.root), row.unlabelled_verdict)],
        NEAR_MISSES: [(*box(blob), row.name) for blob in row.near_misses],
        OBJECTS: [(*box(blob), blob.object_class, track, kind) for blob, track, kind in objects],
        FRAMES: [(row.frame, row.time, row.verdict, *figures, *about, *told, row.judged_by, *theirs)],
    }


def _event_rows(catalogue: Catalogue, event: StoredEvent) -> Rows:
    offsets = (None if at is None else f"{at:.3f}" for at in (event.start_offset, event.end_offset))
    figures = event.frames, event.best_frame, f"{event.score:.4f}"
    count = count_cell(event.kinds, event.count)
    told = event.object_class, event.kind, event.file, *offsets, event.kind_source, count
    return {
        TRACKS: list(map(_track_row, tracks_of(catalogue, event.id))),
        EVENTS: [(event.number, event.start, event.end, *figures, *told, event.individuals)],
    }


def _track_row(track: Track) -> Row:
    ends = (round(float(at)) for at in track.path[[0, -1], :2].flat)
    when = track.start, track.end, track.frames, track.first_frame, track.last_frame
    return track.number, track.event, track.object_class, track.kind, *when, *ends
