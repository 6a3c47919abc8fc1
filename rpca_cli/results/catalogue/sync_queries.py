"""The queries of the sync's steps. Those that every run of `update` asks go by an index."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import cache
from itertools import groupby
from pathlib import Path, PurePath
from typing import NamedTuple

from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.lines import Dated
from rpca_cli.frames.naming import folded
from rpca_cli.results.catalogue.database import FRAMES, Catalogue
from rpca_cli.results.catalogue.rows import (
    Copy,
    StoredEvent,
    StoredFrame,
    decode_path,
    encode_path,
    stored_frame,
)
from rpca_cli.results.store.originals import Originals

_FILES = """SELECT id, root, path, content, stamp, handled, digest, line = '',
    (SELECT max(position) >= 0 FROM frames WHERE file = files.id) FROM files"""


class StoredFile(NamedTuple):
    """A row of `files`. Its first `handled` frames are done, so a file with 0 is tried again.

    A stack without a `stamp` may hold more frames than those.
    """

    id: int
    root: str
    path: str
    content: str
    stamp: int | None
    handled: int
    digest: str | None
    is_unreadable: bool
    is_stack: bool

    @property
    def where(self) -> str:
        return f"{self.root}/{self.path}" if self.path else self.root


def _file(row: sqlite3.Row) -> StoredFile:
    return StoredFile(row[0], decode_path(row[1]), decode_path(row[2]), *row[3:])


def files_stamped(catalogue: Catalogue, stamps: Sequence[int]) -> dict[int, StoredFile]:
    rows = catalogue.select(f"{_FILES} WHERE stamp IN (SELECT value FROM json_each(?))", json.dumps(stamps))
    return {row["stamp"]: _file(row) for row in rows}


def files_before(catalogue: Catalogue, id: int, camera: str) -> list[Dated]:
    """The camera's latest files that come before this one by name, in that order."""
    rows = catalogue.select(
        """SELECT path, taken, modified, line
        FROM (SELECT * FROM files WHERE id < ?1 ORDER BY id DESC LIMIT 40)
        WHERE camera = ?2 AND line != '' AND sort <= (SELECT sort FROM files WHERE id = ?1)
        ORDER BY sort, id""",
        id,
        camera,
    )
    return [Dated(decode_path(path), *rest) for path, *rest in rows]


def reuses_name_and_time(catalogue: Catalogue, id: int, taken: float | None) -> bool:
    """Whether an earlier card had a file of this name on this very day, as when its clock starts afresh."""
    return bool(
        catalogue.value(
            """SELECT 1 FROM files WHERE path = (SELECT path FROM files WHERE id = ?1) AND id < ?1
            AND taken BETWEEN ?2 - 120 AND ?2 + 86400 LIMIT 1""",
            id,
            taken,
        )
    )


def files_holding(catalogue: Catalogue, content: str) -> list[StoredFile]:
    return list(map(_file, catalogue.select(f"{_FILES} WHERE content = ? ORDER BY id DESC", content)))


def files_showing(catalogue: Catalogue, digest: str) -> list[StoredFile]:
    return list(map(_file, catalogue.select(f"{_FILES} WHERE digest = ? ORDER BY id DESC LIMIT 99", digest)))


def latest_files_called(catalogue: Catalogue, path: str) -> list[StoredFile]:
    """The latest file with this path below its root, and the latest lone stack if that has this name."""
    query = f"{_FILES} WHERE path = ? ORDER BY id DESC LIMIT 1"
    files = (_file(row) for below in (path, "") for row in catalogue.select(query, encode_path(below)))
    return [file for file in files if file.path or PurePath(file.root).name == path]


def is_copy(catalogue: Catalogue, file: int, path: str) -> bool:
    """Whether `--collect` put a copy of the file at this path."""
    rows = catalogue.select("SELECT folder, path FROM copies WHERE file = ? AND position = -1", file)
    return path in Originals(Path(*map(decode_path, row)) for row in rows)


def has_copy(catalogue: Catalogue, file: int, position: int) -> bool:
    return bool(
        catalogue.value("SELECT 1 FROM copies WHERE file = ? AND position IN (-1, ?)", file, position)
    )


def folders_of_copies(catalogue: Catalogue) -> list[str]:
    return [decode_path(folder) for (folder,) in catalogue.select("SELECT DISTINCT folder FROM copies")]


def has_files(catalogue: Catalogue) -> bool:
    return bool(catalogue.value("SELECT 1 FROM files LIMIT 1"))


def in_ledger(catalogue: Catalogue, key: int | None = None) -> bool:
    """Whether the ledger of formats 1 and 2 has this key; or without a key, whether it has any."""
    query = "SELECT 1 FROM ledger LIMIT 1" if key is None else f"SELECT 1 FROM ledger WHERE key = {key:d}"
    return bool(catalogue.value(query))


def has_name(catalogue: Catalogue, name: str) -> bool:
    """Whether a row has this `NAME`. An unreadable file's is free, for when the file is mended."""
    query = "SELECT 1 FROM frames WHERE folded_name = ? AND model_verdict != 'unreadable' LIMIT 1"
    return bool(catalogue.value(query, folded(name)))


def frame_ids(catalogue: Catalogue) -> Iterator[sqlite3.Row]:
    """A few cells of every frame, in the order of frames.csv."""
    query = "SELECT id, place, file, position, frame, folded_name, label FROM frames"
    return catalogue.paged(query, "frames", ["place"])


def frame_at(catalogue: Catalogue, file: int, position: int) -> StoredFrame | None:
    rows = catalogue.select_frames("WHERE frames.file = ? AND frames.position = ?", file, position)
    return rows[0] if rows else None


def was_judged(catalogue: Catalogue, file: int, index: int | None) -> bool:
    """Whether this frame of the file, or without an `index` any, could be read for its row."""
    query = """SELECT 1 FROM frames WHERE file = ?1 AND position = coalesce(?2, position)
        AND model_verdict != 'unreadable' LIMIT 1"""
    return bool(catalogue.value(query, file, index))


def last_place(catalogue: Catalogue) -> int:
    return catalogue.value("SELECT max(place) FROM frames") or 0


def frames_of_file(catalogue: Catalogue, file: int, most: int = -1) -> list[StoredFrame]:
    return catalogue.select_frames("WHERE frames.file = ? ORDER BY frames.position LIMIT ?", file, most)


def unsure_frames(catalogue: Catalogue, after: int = 0, most: int = -1) -> list[StoredFrame]:
    """The latest frames that the model left `unsure`, beyond a place, in order."""
    where = "model_verdict IN ('unsure', 'skipped') AND model_verdict = 'unsure' AND place > ?"
    return catalogue.select_frames(f"WHERE {where} ORDER BY place DESC LIMIT ?", after, most)[::-1]


def latest_frames(catalogue: Catalogue, among: int, verdict: Verdict) -> list[StoredFrame]:
    """Those among so many of the latest frames to which the model gave this verdict."""
    where = "WHERE place > ? AND +model_verdict = ?"
    return catalogue.select_frames(where, last_place(catalogue) - among, verdict)


def misplaced_frames(catalogue: Catalogue, cameras: Iterable[str], most: int) -> list[StoredFrame]:
    """Recent frames that may have lacked a model of their own: the skipped, the moved, and these cameras'."""
    where = """place > ? AND (+model_verdict IN ('skipped', 'camera-moved')
        OR files.camera IN (SELECT value FROM json_each(?) WHERE value != ''))"""
    values = last_place(catalogue) - 50 * most, json.dumps(list(cameras)), most
    return catalogue.select_frames(f"WHERE {where} ORDER BY place DESC LIMIT ?", *values)[::-1]


def count_outdated(catalogue: Catalogue, judged_by: str) -> int:
    """The readable frames that were judged by another detector or other settings."""
    query = "SELECT count(*) FROM frames WHERE model_verdict != 'unreadable' AND judged_by {} ?"
    return sum(catalogue.value(query.format(sign), judged_by) for sign in "<>")


def outdated_frames(catalogue: Catalogue, judged_by: str, here: Set[int], roots: Set[str]) -> list[int]:
    """The ids, in order, of the frames that were judged otherwise and whose picture may still exist.

    The folders `roots` have just been listed, and hold only the files whose ids are `here`.
    """
    query = """SELECT place, frames.id, file, root,
        EXISTS (SELECT 1 FROM copies WHERE copies.file = frames.file)
        FROM frames JOIN files ON files.id = file
        WHERE model_verdict != 'unreadable' AND judged_by {} ?1 AND tried_by != ?1"""
    rows = (row for sign in "<>" for row in catalogue.select(query.format(sign), judged_by))
    is_elsewhere = cache(lambda root: decode_path(root) not in roots and os.path.lexists(decode_path(root)))
    due = (row for row in rows if row["file"] in here or row[4] or is_elsewhere(row["root"]))
    return [id for _, id in sorted(row[:2] for row in due)]


def mark_tried(catalogue: Catalogue, ids: Iterable[int], judged_by: str) -> None:
    catalogue.execute_many("UPDATE frames SET tried_by = ? WHERE id = ?", [(judged_by, id) for id in ids])


def verdicts_of(catalogue: Catalogue, ids: Sequence[int]) -> dict[int, str]:
    query = "SELECT id, verdict FROM frames WHERE id IN (SELECT value FROM json_each(?))"
    return dict(map(tuple, catalogue.select(query, json.dumps(ids))))


def wanted_with_copies(
    catalogue: Catalogue, files: Sequence[int], least: int
) -> Iterator[tuple[int, str, list[tuple[Path, Copy]]]]:
    """For each copy that these files should have: a frame's id, its root, and its copies by folder."""
    query = """SELECT min(frames.id) AS id, files.id AS file, files.root,
            CASE WHEN length(files.path) THEN -1 ELSE frames.position END AS shown
        FROM json_each(?) CROSS JOIN files ON files.id = value CROSS JOIN frames ON frames.file = files.id
        WHERE wanted >= ? AND files.content NOT LIKE '?%' GROUP BY files.id, shown"""
    joined = f"""SELECT wanted.id, root, folder, path, content, position, is_ours, stamp
        FROM ({query}) AS wanted
        LEFT JOIN copies ON copies.file = wanted.file AND position = shown ORDER BY wanted.id"""
    for (id, root), rows in groupby(catalogue.select(joined, json.dumps(files), least), lambda row: row[:2]):
        found = ((Path(decode_path(row[2])), decode_path(row[3]), row[4:]) for row in rows if row[2])
        yield id, decode_path(root), [(folder, Copy(folder / path, *rest)) for folder, path, rest in found]


def uncopied_frames(catalogue: Catalogue, least_wanted: int) -> Iterator[StoredFrame]:
    rows = catalogue.paged(FRAMES, "frames", ["place"], "uncopied AND wanted >= ?", least_wanted)
    return map(stored_frame, rows)


def news(catalogue: Catalogue, of_batch: bool) -> Iterator[sqlite3.Row]:
    """The frames that the user has not heard of, or with `of_batch` the last batch's with objects."""
    query = """SELECT id, place, verdict, has_objects, event, object_class, kind, score, outlier_fraction
        FROM frames"""
    if not of_batch:
        yield from catalogue.paged(query, "frames", ["place"], "is_news")
        return
    for first, last in catalogue.notes.batch:
        yield from catalogue.paged(
            query, "frames", ["place"], "has_objects AND place <= ?", last, start=[first]
        )


def kinds(catalogue: Catalogue) -> list[str]:
    """The kinds that any event or label has."""
    return [kind for (kind,) in catalogue.select("SELECT kind FROM events UNION SELECT name FROM kinds")]


def undecided_frames(catalogue: Catalogue) -> Iterator[StoredFrame]:
    """The stills that would be within an event or its burst, were objects to follow them."""
    for (line,) in catalogue.select(
        "SELECT DISTINCT line FROM (SELECT line FROM frames ORDER BY place DESC LIMIT 99)"
    ):
        start = "SELECT moment FROM frames WHERE line = ?1 AND starts_stretch ORDER BY moment DESC LIMIT 1"
        where = f"frames.line = ?1 AND frames.moment >= ({start}) AND NOT wanted AND frames.position < 0"
        yield from catalogue.select_frames(f"WHERE {where} ORDER BY frames.moment DESC LIMIT 999", line)


def how_wanted(catalogue: Catalogue, file: int) -> int:
    return catalogue.value("SELECT max(wanted) FROM frames WHERE file = ?", file) or 0


def frames_handled(catalogue: Catalogue, file: int) -> int:
    return catalogue.value("SELECT handled FROM files WHERE id = ?", file) or 1


def count_frames(catalogue: Catalogue, file: int) -> int:
    return catalogue.value("SELECT count(*) FROM frames WHERE file = ?", file)


def mark_copied(catalogue: Catalogue, rows: Iterable[StoredFrame] | None = None) -> None:
    """Record that these frames' copies are up to date, unless a label came meanwhile. None means all."""
    if rows is None:
        catalogue.execute("UPDATE frames SET uncopied = 0 WHERE uncopied")
    else:
        cells = [(row.id, row.wanted) for row in rows]
        catalogue.execute_many("UPDATE frames SET uncopied = 0 WHERE id = ? AND wanted = ?", cells)


def mark_unwanted_copied(catalogue: Catalogue, least: int) -> None:
    """Record that the frames that neither want a copy nor have one are up to date."""
    where = "uncopied AND wanted < ? AND NOT EXISTS (SELECT 1 FROM copies WHERE copies.file = frames.file)"
    with catalogue.writing():
        catalogue.execute(f"UPDATE frames SET uncopied = 0 WHERE {where}", least)


def relocate(catalogue: Catalogue, follow: Callable[[str], str]) -> None:
    for table, column in ("files", "root"), ("copies", "folder"):
        for (old,) in catalogue.select(f"SELECT DISTINCT {column} FROM {table}"):
            if (new := encode_path(follow(decode_path(old)))) != old:
                catalogue.execute(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", new, old)


def is_output(catalogue: Catalogue, path: str) -> bool:
    return bool(catalogue.value("SELECT 1 FROM outputs WHERE path = ?", path))


def outputs(catalogue: Catalogue, due: str | None = None) -> Iterator[str]:
    """The paths of the masks, overlays and models; or only of those `due` to `place` or to `remove`."""
    where = ("due = ? AND due IS NOT NULL", due) if due else ("1",)
    return (row["path"] for row in catalogue.paged("SELECT path FROM outputs", "outputs", ["path"], *where))


def settle_outputs(catalogue: Catalogue) -> None:
    catalogue.execute("DELETE FROM outputs WHERE due = 'remove' AND due IS NOT NULL")
    catalogue.execute("UPDATE outputs SET due = NULL WHERE due IS NOT NULL")


def begin_writing(catalogue: Catalogue) -> dict[str, float]:
    """The place from which `frames` is out of date, and the moment from which `events` is, or infinity.

    They stay so until `end_writing`, so a writing that is killed is done again.
    """
    if catalogue.value("SELECT 1 FROM unpublished WHERE since < 9e999"):
        catalogue.execute("UPDATE unpublished SET writing = min(writing, since), since = 9e999")
        catalogue.notes.serial += 1
    return dict(map(tuple, catalogue.select("SELECT name, writing FROM unpublished")))


def publish_again(catalogue: Catalogue) -> None:
    """Have the tables published after a change that they do not show, so that older backups are noticed."""
    with catalogue.writing():
        query = "UPDATE unpublished SET since = min(since, ?) WHERE name = 'frames'"
        catalogue.execute(query, last_place(catalogue))


def has_unwritten_frames(catalogue: Catalogue) -> bool:
    """Whether any frame has changed since the writing of the tables last began."""
    return bool(catalogue.value("SELECT since < 9e999 FROM unpublished WHERE name = 'frames'"))


def how_due(catalogue: Catalogue, path: str) -> str | None:
    """`place` if an output is still staged, `remove` if it is stale, and otherwise None."""
    return catalogue.value("SELECT due FROM outputs WHERE path = ?", path)


def judgement_of(catalogue: Catalogue, name: str) -> list[tuple[object, ...]]:
    """What differs between two judgements that give a `NAME` different masks."""
    query = """SELECT content, boxes, outlier_fraction FROM frames JOIN files ON files.id = file
        WHERE folded_name = ? AND name = ?"""
    return list(map(tuple, catalogue.select(query, folded(name), name)))


def bookmark_before(
    catalogue: Catalogue, name: str, since: float
) -> tuple[float, list[Sequence[int]]] | None:
    query = "SELECT since, offsets FROM bookmarks WHERE name = ? AND since <= ? ORDER BY since DESC LIMIT 1"
    return next(((row[0], json.loads(row[1])) for row in catalogue.select(query, name, since)), None)


def end_writing(
    catalogue: Catalogue, name: str, since: float, bookmarks: Mapping[float, list[Sequence[int]]]
) -> None:
    catalogue.execute("DELETE FROM bookmarks WHERE name = ? AND since > ?", name, since)
    rows = [(name, key, json.dumps(offsets)) for key, offsets in bookmarks.items()]
    catalogue.execute_many("REPLACE INTO bookmarks VALUES (?, ?, ?)", rows)
    catalogue.execute("UPDATE unpublished SET writing = 9e999 WHERE name = ?", name)


def unfinished_events(catalogue: Catalogue) -> list[StoredEvent]:
    """Those of whose beginning the user has heard, but not of their end."""
    return catalogue.select_events("WHERE told = 1 ORDER BY moment")


def mark_told(catalogue: Catalogue, told: Mapping[int, int], alerted: Iterable[int]) -> None:
    catalogue.execute("UPDATE frames SET is_news = 0 WHERE is_news")
    catalogue.execute_many("UPDATE events SET told = ?2 WHERE id = ?1 AND told != ?2", told.items())
    catalogue.execute_many("UPDATE events SET has_alerted = 1 WHERE id = ?", zip(alerted))
