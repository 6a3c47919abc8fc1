"""Entering files and judged frames, many at a time. The caller is `writing`, and derives before it ends."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core.records import FrameResult
from rpca_cli.core.sequence.lines import Timing
from rpca_cli.frames.listing import natural_key
from rpca_cli.frames.naming import FrameRef, as_text, folded
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.rows import UNKNOWN, Copy, encode_blobs, encode_path, position_of

_AS_JUDGED = ("frame", "name", "time", "timestamp", "offset", "width", "height", "outlier_fraction")
# With the derived cells of an empty frame, so that `derive` need not write those again.
_AS_EMPTY = {"verdict": "empty", "unlabelled_verdict": "empty", "has_objects": 0, "wanted": 0}
_UNTAUGHT = {"taught": None, "taught_score": None, "taught_boxes": None, "taught_kind": ""}


class FileEntry(NamedTuple):
    """A row of `files`. `ref` says where the file is, and `id` is None if it is new."""

    id: int | None
    ref: FrameRef
    content: str
    stamp: int | None = None
    modified: float = 0
    handled: int = 1
    digest: str | None = None


class FrameEntry(NamedTuple):
    """A row of `frames`: a still, or the one at `index` in a stack. `outputs` are staged for it."""

    file: int
    index: int | None  # type: ignore[assignment]
    row: FrameResult
    outputs: Sequence[str] = ()
    is_news: bool = False


def put_files(catalogue: Catalogue, files: Sequence[FileEntry]) -> list[int]:
    """Enter new files and update known ones. Returns their ids. A file keeps its labels if it is retagged."""
    known, new = {}, []
    for id, ref, *rest in files:
        cells = dict[str, object](zip(FileEntry._fields[2:], rest, strict=True))
        cells.update(root=encode_path(ref.root), path=encode_path(ref.file))
        if id is None:
            new.append(cells | {"sort": encode_path(natural_key(ref.file or ref.root))})
        else:
            known[id] = cells
    query = "SELECT id, content, path FROM files WHERE id IN (SELECT value FROM json_each(?))"
    earlier = {id: rest for id, *rest in catalogue.select(query, json.dumps(list(known)))}
    for id, ref, content, *_ in (file for file in files if file.id):
        if earlier[id][1] != encode_path(ref.file):
            called = "CASE WHEN position < 0 THEN ?1 ELSE ?1 || '#' || position END"
            renaming = f"UPDATE frames SET stale = 1, frame = {called} WHERE file = ?2"
            catalogue.execute(renaming, as_text(ref.file), id)
        if (old := earlier[id][0]) != content:
            for table in ("labels", "history", "guesses", "crops", "clicks"):
                catalogue.execute(f"UPDATE OR IGNORE {table} SET content = ? WHERE content = ?", content, old)
            pauses = "UPDATE OR IGNORE overruled_pauses SET key = ?1 || substr(key, length(?2) + 1)"
            catalogue.execute(f"{pauses} WHERE key = ?2 OR key LIKE ?2 || '#%'", content, old)
            if not old.startswith(UNKNOWN):
                first = "UPDATE files SET first_content = ? WHERE id = ? AND first_content IS NULL"
                catalogue.execute(first, old, id)
            again = "UPDATE frames SET stale = 1, frame = frame, uncopied = ? WHERE file = ?"
            catalogue.execute(again, bool(catalogue.notes.collect), id)
    catalogue.update_many("files", known)
    ids = iter(catalogue.insert_many("files", new))
    return [file.id or next(ids) for file in files]


def put_frames(catalogue: Catalogue, frames: Sequence[FrameEntry], judged_by: str = "") -> list[int]:
    """Enter judgements, each in place of any earlier one of its frame."""
    keys = [(frame.file, position_of(frame.index)) for frame in frames]
    query = """SELECT file, position, frames.id FROM json_each(?) CROSS JOIN frames
        ON file = json_extract(value, '$[0]') AND position = json_extract(value, '$[1]')"""
    ids = {(file, position): id for file, position, id in catalogue.select(query, json.dumps(keys))}
    places, known, new = count((catalogue.value("SELECT max(place) FROM frames") or 0) + 1), {}, {}
    flags = {"uncopied": int(bool(catalogue.notes.collect)), "stale": 1}
    for key, (_, _, row, *_) in zip(keys, frames, strict=True):
        cells = {column: getattr(row, column) for column in _AS_JUDGED} | {
            "folded_name": folded(row.name),
            "time_source": str(row.time_source),
            "reason": row.reason.encode(errors="backslashreplace").decode(),
            "boxes": encode_blobs(row.blobs),
            "near_misses": encode_blobs(row.near_misses),
            "is_blank": int(row.is_blank),
            "thumbnail": row.thumbnail,
            "judged_by": judged_by or row.judged_by,
            "model_verdict": str(row.verdict),
            "model_score": float(row.score),
            **flags,
        }
        if key in ids:
            known[ids[key]] = cells | _UNTAUGHT
        else:
            cells.update(_AS_EMPTY, file=key[0], position=key[1], place=next(places), score=float(row.score))
            new[key] = cells
    catalogue.update_many("frames", known)
    catalogue.execute_many("DELETE FROM descriptors WHERE frame = ?", zip(known))
    catalogue.execute_many("UPDATE outputs SET due = 'remove' WHERE frame = ?", zip(known))
    ids.update(zip(new, catalogue.insert_many("frames", list(new.values())), strict=True))
    entered = [(ids[key], frame) for key, frame in zip(keys, frames, strict=True)]
    news = [id for id, frame in entered if frame.is_news]
    catalogue.execute_many("UPDATE frames SET is_news = 1 WHERE id = ?", zip(news))
    outputs = [(path, id) for id, frame in entered for path in frame.outputs]
    catalogue.execute_many("REPLACE INTO outputs VALUES (?, ?, 'place')", outputs)
    descriptors = [(id, frame.row.descriptor) for id, frame in entered if frame.row.descriptor]
    catalogue.execute_many("REPLACE INTO descriptors VALUES (?, ?)", descriptors)
    return [id for id, _ in entered]


def time_files(catalogue: Catalogue, timings: Mapping[int, Timing], camera: str = "") -> None:
    """Put files on their timelines, once their frames are entered. `timings` are by the files' ids."""
    catalogue.execute_many(
        """UPDATE files SET stale = 1, camera = ?2, line = ?3, is_timed = ?4, taken = ?6,
        (length, ended, frames) = (SELECT coalesce(max(offset), 0), ?5 + coalesce(max(offset), 0), count(*)
            FROM frames WHERE file = ?1) WHERE id = ?1""",
        [(id, camera, *timing) for id, timing in timings.items()],
    )


def put_models(catalogue: Catalogue, staged: Iterable[str], kept: Iterable[str]) -> None:
    """Record the `staged` models. Any in models/ that is not `kept` is removed, but model.npz never is."""
    others = "frame IS NULL AND path LIKE 'models/%' AND path NOT IN (SELECT value FROM json_each(?))"
    catalogue.execute(f"UPDATE outputs SET due = 'remove' WHERE {others}", json.dumps(list(kept)))
    catalogue.execute_many("REPLACE INTO outputs VALUES (?, NULL, 'place')", zip(staged))


def put_output(catalogue: Catalogue, path: str) -> None:
    """Record as ours a file in the result folder that is not staged."""
    catalogue.execute("INSERT OR IGNORE INTO outputs VALUES (?, NULL, NULL)", path)


def put_ledger(catalogue: Catalogue, keys: Iterable[int]) -> None:
    catalogue.execute_many("REPLACE INTO ledger VALUES (?)", zip(keys))


def put_news(catalogue: Catalogue, has_ended: bool, frames: int, began: Iterable[int]) -> None:
    """Record that the user has heard of everything but the latest `frames` and the events that `began`.

    With `has_ended`, they have also heard of the end of the events that are still open.
    """
    catalogue.execute("UPDATE events SET has_alerted = 1, told = 2 - (is_open AND NOT ?)", has_ended)
    latest = "SELECT id FROM frames ORDER BY place DESC LIMIT ?"
    catalogue.execute(f"UPDATE frames SET is_news = 1 WHERE id IN ({latest})", frames)
    catalogue.execute_many("UPDATE events SET has_alerted = 0, told = 0 WHERE number = ?", zip(began))


def drop_file(catalogue: Catalogue, file: int) -> None:
    """Remove an unreadable file and its row. It is in no event, so nothing else changes."""
    catalogue.execute("DELETE FROM frames WHERE file = ?", file)
    catalogue.execute("DELETE FROM files WHERE id = ?", file)


def drop_frames(
    catalogue: Catalogue, ids: Collection[int], but_of_files: Sequence[int] = (), even_labelled: bool = True
) -> None:
    """Remove these rows, and any file or event that is left without one. The rest are grouped anew."""
    if not ids:
        return
    catalogue.execute(
        """DELETE FROM frames WHERE id IN (SELECT value FROM json_each(?))
        AND file NOT IN (SELECT value FROM json_each(?)) AND (? OR label = '')""",
        json.dumps(list(ids)),
        json.dumps(but_of_files),
        even_labelled,
    )
    catalogue.execute("DELETE FROM files WHERE id NOT IN (SELECT file FROM frames)")
    catalogue.execute("DELETE FROM events WHERE id NOT IN (SELECT event FROM frames WHERE event)")
    regroup_all(catalogue)


def order_batch(catalogue: Catalogue, judged: Sequence[int]) -> None:
    """Put the frames with these ids in this order, and note them as the `batch`. No other frame moves."""
    places, last = dict(map(tuple, catalogue.select("SELECT id, place FROM frames"))), set(judged)
    order = iter(judged)
    ids = [next(order) if id in last else id for id in sorted(places, key=places.__getitem__)]
    moved = [(place, id) for place, id in enumerate(ids, 1) if places[id] != place]
    catalogue.execute_many("UPDATE frames SET place = ? WHERE id = ?", moved)
    runs = groupby(enumerate(ids, 1), lambda row: row[1] in last)
    spans = [[place for place, _ in rows] for is_judged, rows in runs if is_judged]
    catalogue.notes.batch = [(span[0], span[-1]) for span in spans]


def regroup_all(catalogue: Catalogue) -> None:
    """Have the next `derive` work out all events again."""
    catalogue.execute("UPDATE files SET stale = 1 WHERE line IS NOT NULL AND NOT stale")


def put_copy(catalogue: Catalogue, file: int, folder: Path, copy: Copy) -> None:
    """Record a copy that lies in `folder`."""
    below = copy.path.relative_to(folder).as_posix()
    cells = file, copy.position, encode_path(folder), encode_path(below), copy.content, copy.is_ours
    catalogue.execute("REPLACE INTO copies VALUES (?, ?, ?, ?, ?, ?, ?)", *cells, copy.stamp)


def drop_copy(catalogue: Catalogue, file: int, folder: Path, copy: Copy) -> None:
    query = "DELETE FROM copies WHERE file = ? AND position = ? AND folder = ?"
    catalogue.execute(query, file, copy.position, encode_path(folder))
