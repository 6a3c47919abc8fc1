"""Storing and reading what was followed and counted in each event."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rpca_cli.results.catalogue.database import Catalogue


class Track(NamedTuple):
    """One object, followed from frame to frame. `event` is its event's number, and `frames` a count.

    `points` holds five numbers for each frame: its `seconds`, and then its row of `path`.
    """

    number: int
    event: int
    event_id: int
    object_class: str
    kind: str
    start: str
    end: str
    frames: int
    first_frame: str
    last_frame: str
    points: bytes

    @property
    def path(self) -> np.ndarray:
        """(n, 4): the centre's x and y, and the width and height, in pixels of the frame."""
        return np.frombuffer(self.points, "<f4").reshape(-1, 5)[:, 1:]

    @property
    def seconds(self) -> np.ndarray:
        """(n,): since its start."""
        return np.frombuffer(self.points, "<f4").reshape(-1, 5)[:, 0]


class Tally(NamedTuple):
    """So many individuals of one class and kind, first seen in this frame."""

    frame: str
    time: str
    object_class: str
    kind: str
    count: int  # type: ignore[assignment]


class Recording(NamedTuple):
    """The times of a file's first and last frame. The other fields are those of the table `files`."""

    line: str
    gap: float
    by_clock: bool
    frame: str
    start: str
    end: str


def tracks_of(catalogue: Catalogue, event: int | None = None) -> Iterator[Track]:
    """Of the event with this id, or of all. They come event by event, and in order of time within each."""
    query = """SELECT tracks_before + ordinal, number, event, tracks.object_class, tracks.kind, tracks.start,
        tracks."end", tracks.frames, first_frame, last_frame, points, ordinal
        FROM tracks JOIN events ON events.id = event"""
    where = ("1",) if event is None else ("event = ?", event)
    return (Track(*row[:-1]) for row in catalogue.paged(query, "tracks", ["event", "ordinal"], *where))


def tallies_of(catalogue: Catalogue, event: int | None = None) -> list[Tally]:
    """Of the event with this id, or of all."""
    query = f"SELECT {', '.join(Tally._fields)} FROM tallies"
    rows = catalogue.select(query) if event is None else catalogue.select(f"{query} WHERE event = ?", event)
    return list(map(Tally._make, rows))


def recordings(catalogue: Catalogue) -> list[Recording]:
    """The files with frames that were judged, line by line and in order of time."""
    query = """SELECT files.line, gap, by_clock, frame, min(time), max(time)
        FROM files JOIN frames ON file = files.id
        WHERE verdict NOT IN ('unreadable', 'skipped') AND time <> ''
        GROUP BY files.id ORDER BY files.line, ended"""
    return list(map(Recording._make, catalogue.select(query)))


def largest_frame(catalogue: Catalogue) -> tuple[int, int]:
    """The greatest width and height."""
    return tuple(catalogue.select("SELECT coalesce(max(width), 0), coalesce(max(height), 0) FROM frames")[0])


def replace_rows(catalogue: Catalogue, table: str, event: int, rows: Sequence[Sequence[Any]]) -> None:
    """Give an event these rows of `tracks` or `tallies`. They lack the first column, which is the event."""
    wanted = [(event, *row) for row in rows]
    stored = catalogue.select(f"SELECT * FROM {table} WHERE event = ? ORDER BY rowid", event)
    if wanted != list(map(tuple, stored)):
        catalogue.execute(f"DELETE FROM {table} WHERE event = ?", event)
        if wanted:
            catalogue.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(wanted[0]))})", wanted)
        # This has the event written to the tables again.
        catalogue.execute("UPDATE events SET moment = moment WHERE id = ?", event)
