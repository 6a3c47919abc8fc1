"""What surveys and exports ask of one camera's catalogue. Everything long is streamed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from datetime import timedelta
from itertools import count
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from rpca_cli.core.records import Progress, silent
from rpca_cli.results.catalogue.database import FRAMES, IN_TIME, Catalogue
from rpca_cli.results.catalogue.rows import StoredEvent, StoredFrame, split_key, stored_frame

_OTHER_FILES = """FROM files AS other WHERE other.path = files.path AND other.id <> files.id
    AND (length(other.path) OR other.root = files.root)"""


class File(NamedTuple):
    """A file with its `frames`, which can be read once. It `is_shared` if other files have had its path."""

    first: StoredFrame
    frames: Iterator[StoredFrame]
    is_shared: bool
    is_latest: bool

    @property
    def name(self) -> str:
        """Its path below the input. Stills that have had one path are told apart by their `NAME`."""
        row = self.first
        return row.name + PurePosixPath(row.file).suffix if self.is_shared and row.index is None else row.file


def every_frame(catalogue: Catalogue, progress: Progress = silent) -> Iterator[StoredFrame]:
    """In the order of frames.csv."""
    return _with_progress(catalogue, progress)(_frames(catalogue, ["place"], "1"))


def in_time(
    catalogue: Catalogue, unless_plainly_empty: bool = False
) -> Iterator[tuple[str, float, StoredFrame]]:
    """Each frame's timeline, its moment on that line, and the frame itself, sorted by the first two.

    The frames of a video without a capture time share one moment, so it gets a line of its own.
    """
    where = "(frames.has_objects OR frames.boxes <> '')" if unless_plainly_empty else "1"
    for row in catalogue.paged(FRAMES, "frames", ["line", *IN_TIME], where):
        if row["offset"] is None or row["by_clock"]:
            yield row["line"], row["moment"], stored_frame(row)
        else:
            yield f"file {row['file']}", row["offset"], stored_frame(row)


def labelled(catalogue: Catalogue) -> Iterator[StoredFrame]:
    return _frames(catalogue, ["place"], "(frames.label <> '' OR labels.nobody OR labels.columns <> '{}')")


def of_event(catalogue: Catalogue, event: StoredEvent) -> Iterator[StoredFrame]:
    """In order of time."""
    return _frames(catalogue, IN_TIME, "frames.event = ?", event.id)


def of_file(catalogue: Catalogue, file: int) -> Iterator[StoredFrame]:
    return _frames(catalogue, ["position"], "frames.file = ?", file)


def frame_ids(catalogue: Catalogue, file: int) -> dict[int, int]:
    """The ids of a file's frames, by their rising index in it."""
    query = "SELECT position, id FROM frames WHERE file = ? ORDER BY position"
    return dict(map(tuple, catalogue.select(query, file)))


def around(catalogue: Catalogue, event: StoredEvent, seconds: float) -> Iterator[StoredFrame]:
    """An event's frames, and the stills of no event that are within `seconds` of it, in order of time."""
    span = "SELECT line, min(moment), max(moment) FROM frames WHERE event = ?"
    line, start, end = catalogue.select(span, event.id)[0]
    where = """frames.line = ? AND frames.moment BETWEEN ? AND ?
        AND (frames.event = ? OR frames.event IS NULL AND files.by_clock AND frames.position < 0)"""
    return _frames(catalogue, IN_TIME, where, line, start - seconds, end + seconds, event.id)


def files(catalogue: Catalogue, progress: Progress = silent) -> Iterator[File]:
    """In the order of their first frames in frames.csv."""
    counted = _with_progress(catalogue, progress)
    sharing = f"SELECT (SELECT max(other.id) {_OTHER_FILES}) AS rival, "
    is_first = (
        "frames.position = (SELECT min(position) FROM frames AS all_of WHERE all_of.file = frames.file)"
    )
    for row in catalogue.paged(FRAMES.replace("SELECT ", sharing, 1), "frames", ["place"], is_first):
        first = stored_frame(row)
        frames = iter([first])
        if first.index is not None:
            frames = of_file(catalogue, row["file"])
        yield File(first, counted(frames), row["rival"] is not None, (row["rival"] or 0) < row["file"])


def identified(catalogue: Catalogue, names: Set[str]) -> Iterator[tuple[str, StoredFrame]]:
    """A frame for each name that is a frame's key, or a file's digest, content or first content."""
    by_file = defaultdict(list)
    for name in filter(None, names):
        by_file[split_key(name)[0]].append(name)
    for file, *known_as in catalogue.paged(
        "SELECT id, digest, content, first_content FROM files", "files", ["id"], "1"
    ):
        for name in (name for one in set(known_as) for name in by_file.get(one, ())):
            where = "frames.file = ? AND ? IN (-1, frames.position)"
            if frame := next(_frames(catalogue, ["position"], where, file, split_key(name)[1]), None):
                yield name, frame


def has_obstructed_frames(catalogue: Catalogue) -> bool:
    return bool(catalogue.value("SELECT 1 FROM frames WHERE model_verdict = 'obstructed' LIMIT 1"))


def overruled_pauses(catalogue: Catalogue) -> set[str]:
    return {row["key"] for row in catalogue.select("SELECT key FROM overruled_pauses")}


def overrule_pause(catalogue: Catalogue, key: str, is_overruled: bool) -> None:
    with catalogue.writing():
        catalogue.execute("DELETE FROM overruled_pauses WHERE key = ?", key)
        if is_overruled:
            catalogue.insert("overruled_pauses", {"key": key})
        catalogue.notes.revision += 1


def independence(catalogue: Catalogue) -> timedelta | None:
    """The interval of the last export of records. None if that was the default."""
    seconds = catalogue.notes.independence
    return None if seconds is None else timedelta(seconds=seconds)


def keep_independence(catalogue: Catalogue, interval: timedelta | None) -> None:
    if interval != independence(catalogue):
        with catalogue.writing():
            catalogue.notes.independence = None if interval is None else interval.total_seconds()
            catalogue.notes.revision += 1


def classes_of_kinds(catalogue: Catalogue) -> list[tuple[str, str, int]]:
    """Each kind and class that go together, with the number of such frames. A dog's walker does not count."""
    query = """SELECT json_extract(kinds, '$[0][0]'), iif(instr(boxes, '"animal"'), 'animal', object_class),
        count(*) FROM frames WHERE has_objects AND json_array_length(nullif(kinds, '')) = 1 GROUP BY 1, 2"""
    return [tuple(row) for row in catalogue.select(query)]


def kinds_beside_people(catalogue: Catalogue) -> list[tuple[str, int, int, int]]:
    """The kinds that the user gave to frames with a person, and never called an animal.

    With each come the numbers of its frames: in all, with a person, and with a person but no animal.
    """
    query = """SELECT name, count(*), sum(has_person), sum(has_person AND is_alone) FROM (
        SELECT json_extract(kind.value, '$[0]') AS name,
            labels.object_class = 'animal' OR labels.nobody AS is_denied,
            labels.object_class = 'person' OR instr(frames.boxes, '"person"') AS has_person,
            labels.object_class = 'person' AND json_array_length(labels.kinds) = 1
                OR NOT instr(frames.boxes, '"animal"') AS is_alone
        FROM labels, json_each(labels.kinds) AS kind JOIN files ON files.content = labels.content
        JOIN frames ON frames.file = files.id AND frames.position = labels.position WHERE frames.has_objects
        ) WHERE name <> '' GROUP BY name HAVING sum(has_person) AND NOT total(is_denied)"""
    return [tuple(row) for row in catalogue.select(query)]


def deployments(catalogue: Catalogue) -> list[dict[str, Any]] | None:
    """This camera's rows of the table of deployments, which may be none. None if no table was ever given."""
    if not catalogue.notes.has_deployments:
        return None
    return [dict(row) for row in catalogue.select("SELECT * FROM deployments ORDER BY rowid")]


def replace_deployments(catalogue: Catalogue, rows: Iterable[Mapping[str, Any]]) -> None:
    new = [dict(row) for row in rows]
    if new == deployments(catalogue):
        return
    with catalogue.writing():
        catalogue.execute("DELETE FROM deployments")
        for row in new:
            catalogue.insert("deployments", row)
        catalogue.notes.has_deployments = True
        catalogue.notes.revision += 1


def _with_progress(
    catalogue: Catalogue, progress: Progress
) -> Callable[[Iterable[StoredFrame]], Iterator[StoredFrame]]:
    """Gives a function that passes frames on, and counts all of them towards the camera's frames."""
    done, total = count(1), catalogue.counts().frames

    def counted(frames: Iterable[StoredFrame]) -> Iterator[StoredFrame]:
        for frame in frames:
            yield frame
            progress("exporting", next(done), total)

    return counted


def _frames(catalogue: Catalogue, order: Iterable[str], where: str, *values: Any) -> Iterator[StoredFrame]:
    return map(stored_frame, catalogue.paged(FRAMES, "frames", list(order), where, *values))
