"""Taking rows from a folder's tables: in formats 1 and 2, or where the catalogue was lost or is older."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Blob, FrameResult, ObjectClass, TimeSource, Verdict
from rpca_cli.core.sequence.lines import COPIED, TIMED, Timing
from rpca_cli.core.sequence.zone import unix_time
from rpca_cli.frames import FrameRef, locate
from rpca_cli.results.catalogue import entering, labels
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.derive import LABELLED, derive, derive_as_numbered
from rpca_cli.results.catalogue.entering import FileEntry, FrameEntry
from rpca_cli.results.catalogue.label_rows import Label, counted_in
from rpca_cli.results.catalogue.rows import UNKNOWN, Copy, key_of, position_of
from rpca_cli.results.migration import older_records
from rpca_cli.results.migration.older_tables import format_of_tables
from rpca_cli.results.store.collection import read_copies
from rpca_cli.results.store.contents import content_of, holds
from rpca_cli.results.store.model_file import successor_of
from rpca_cli.tables import results as tables
from rpca_cli.tables.reading import read_written

_CAMERA_AND_SHAPE = re.compile(r"([0-9a-z]+-)*(\d+x\d+|\d+-values-long)(-\d+)?")


class Written(NamedTuple):
    """A result folder, what its run.json says, and where that run's `inputs` and `collect` now are.

    `collected` has the folders of copies of all runs.
    """

    folder: Path
    run: Mapping[str, Any]
    inputs: Sequence[str]
    collect: str | None
    collected: Sequence[str]
    model: Path


@dataclass(eq=False)
class _File:
    """A file of which the tables have rows. `ref` is its last frame."""

    ref: FrameRef
    content: str
    timing: Timing


class _Row(NamedTuple):
    file: _File
    ref: FrameRef
    judged: FrameResult
    cells: Mapping[str, str]


def from_tables(written: Written) -> Catalogue:
    """Make a private catalogue from the folder's tables."""
    folder, run, _, collect, *_ = written
    catalogue, settings = Catalogue.empty(folder), run.get("settings", {})
    notes, state = catalogue.notes, older_records.update_state(folder)
    is_survey = "cameras" in run if run else (folder / tables.CAMERAS).exists()
    with catalogue.writing():
        notes.run, notes.folder, notes.has_older_files = dict(run), str(folder.absolute()), True
        notes.event_gap = float((settings.get("event_gap") or "0s")[:-1]) or None
        notes.update = {key: value for key, value in state.items() if not isinstance(value, list | dict)}
        if state.get("model_is_due") and run.get("model"):
            notes.model = content_of(str(successor_of(written.model.resolve())))
        if collect:
            events, channel = settings.get("collect_events", False), settings.get("channel")
            notes.collect = {"folder": collect, "events": events, "channel": channel, "holds": False}
        older_records.take_ledger(catalogue, folder)
        if (folder / tables.FRAMES).exists() and not is_survey:
            take_rows(catalogue, written, state)
    return catalogue


def catch_up(catalogue: Catalogue, written: Written) -> None:
    """Bring a catalogue from a backup up to the tables. A survey's takes its cameras from run.json."""
    with catalogue.writing():
        if written.run:
            catalogue.notes.run = {key: written.run[key] for key in written.run if key != "format_version"}
        if "cameras" in written.run:
            catalogue.notes.errors = {}
        elif (written.folder / tables.FRAMES).exists():
            take_rows(catalogue, written, {})


def take_rows(catalogue: Catalogue, written: Written, state: Mapping[str, Any]) -> None:
    """Enter the files and labels that only the tables have. `state` is that of `update` in format 1 or 2.

    In a catalogue from a backup, a row makes way if its `NAME` has since passed to another file.
    """
    catalogue.notes.has_older_files = True
    rows, stored = list(_in_files(written)), {row.name: row for row in catalogue.frames()}
    has_catalogue_format = format_of_tables(written.folder) >= 3
    given = dict(_new_labels(catalogue, rows)) if has_catalogue_format else {}
    frames = {row.frame for row in stored.values()}

    def judgement(row: FrameResult) -> tuple[str, ...]:
        return row.content, row.judged_by, f"{row.outlier_fraction:.6f}"

    def is_newer(row: FrameResult) -> bool:
        """Whether the catalogue lacks the row. If a spreadsheet respelt its name, it has no content."""
        if row.content:
            return row.name not in stored or judgement(stored[row.name]) != judgement(row)
        return row.name not in stored and row.frame not in frames

    newer = {row.file for row in rows if is_newer(row.judged)}
    with catalogue.writing():
        if rows := [row for row in rows if row.file in newer]:
            names = (row.judged.name for row in rows)
            entering.drop_frames(catalogue, [stored[name].id for name in names if name in stored])
            numbers = _enter_rows(catalogue, written, rows)
            if not (stored or given) and any(row.cells["width"] for row in rows):
                derive_as_numbered(catalogue, numbers)
        if given:
            labels.store(catalogue, given, tables.FRAMES)
        if rows:
            derive(catalogue)
            queries.mark_copied(catalogue)
            older_records.take_news(catalogue, state)
        _enter_copies(catalogue, written.collected)
        if has_catalogue_format:
            _enter_further_models(catalogue, written.folder)


def _in_files(written: Written) -> Iterator[_Row]:
    """The rows of frames.csv. Those of a stack are of one file for as long as their indices rise."""
    rows, latest = list(_rows(written.folder, written.run)), dict[str, _File]()
    # Format 1 does not say where a time is from, but files are copied faster than one a second.
    unsourced = [row.timestamp or 0.0 for row, _ in rows if not (row.time_source or row.fault)]
    timed = {TimeSource.METADATA, TimeSource.NAME, TimeSource.NEIGHBOURS, *[""] * _are_captures(unsourced)}
    for row, cells in rows:
        ref = _ref(row.frame, [cells["root"]] if os.path.lexists(cells.get("root", "")) else written.inputs)
        file = latest.get(ref.path)
        if not file or file.ref.index is None or position_of(ref.index) <= file.ref.index:
            stand_in = hashlib.sha256(ascii((ref.file, row.name, row.time)).encode()).hexdigest()[:16]
            is_timed = row.time_source in timed and row.timestamp is not None
            line = "" if row.verdict == Verdict.UNREADABLE else TIMED if is_timed else COPIED
            timing = Timing(line, is_timed, row.timestamp or 0.0, row.timestamp if is_timed else None)
            file = latest[ref.path] = _File(ref, UNKNOWN + stand_in, timing)
        file.ref, file.content = ref, row.content or file.content
        if ref.index is not None and row.time_source != TimeSource.ORDER and row.timestamp is not None:
            row = replace(row, offset=round(row.timestamp - file.timing.start, 3))
        yield _Row(file, ref, row, cells)


def _enter_rows(catalogue: Catalogue, written: Written, rows: Sequence[_Row]) -> dict[int, int | None]:
    """Enter rows with their files. Returns each row's event number by its id."""
    files = dict.fromkeys(row.file for row in rows)
    outputs = older_records.owned_outputs(written.folder, written.run)
    entries = [FileEntry(None, file.ref, file.content, handled=(file.ref.index or 0) + 1) for file in files]
    ids = dict(zip(files, entering.put_files(catalogue, entries), strict=True))
    frames = [FrameEntry(ids[file], ref.index, row, outputs(row)) for file, ref, row, _ in rows]
    numbers = dict(
        zip(entering.put_frames(catalogue, frames), (one.row.event for one in frames), strict=True)
    )
    entering.time_files(catalogue, {id: file.timing for file, id in ids.items()})
    queries.settle_outputs(catalogue)
    return numbers


def _enter_copies(catalogue: Catalogue, folders: Sequence[str]) -> None:
    """Enter each row's copies: those that their folders list, or else files with the name of one."""
    for folder in map(Path, folders):
        listed = {(copy.name, copy.source): copy for copy in read_copies(folder)}
        for row in catalogue.frames():
            position, suffix = position_of(row.index), PurePosixPath(row.frame).suffix
            if copy := listed.get((row.name, row.content)):
                shown = -1 if row.path or copy.content == copy.source else position
                entering.put_copy(
                    catalogue, row.file_id, folder, Copy(folder / copy.file, copy.content, shown, True)
                )
            elif row.has_objects and not queries.has_copy(catalogue, row.file_id, position):
                for name in row.frame, row.name + (suffix if position < 0 else ".png"):
                    if disk.is_below(name) and os.path.lexists(folder / name):
                        unlisted = Copy(folder / name, row.content * (position < 0), position, False)
                        if not unlisted.content or holds(str(unlisted.path), unlisted.content):
                            entering.put_copy(catalogue, row.file_id, folder, unlisted)


def _enter_further_models(catalogue: Catalogue, folder: Path) -> None:
    """No table lists the models of further cameras, so ours are known by their names."""
    for path in folder.glob("models/*.npz"):
        if _CAMERA_AND_SHAPE.fullmatch(path.stem):
            entering.put_output(catalogue, f"models/{path.name}")


def _new_labels(catalogue: Catalogue, rows: Sequence[_Row]) -> Iterator[tuple[str, Label]]:
    """The tables' labels that the catalogue lacks. They replace none that is still to be published."""
    is_behind = not queries.has_unwritten_frames(catalogue)
    for file, ref, _, cells in (row for row in rows if row.cells["label"] in LABELLED):
        key = key_of(file.content, position_of(ref.index))
        kinds = counted_in(cells["kind"] * (cells["kind_source"] == "label"), cells["count"])
        old, _ = labels.stored(catalogue, key) or (None, None)
        # The table does not say whether a class is the user's.
        if not old or (is_behind and (old.label, old.kinds) != (cells["label"], kinds)):
            yield key, Label(cells["label"], cells["class"], kinds)


def _are_captures(times: Sequence[float]) -> bool:
    return max(times, default=0) - min(times, default=0) >= len(times) - 1


def _ref(frame: str, roots: Sequence[str]) -> FrameRef:
    """Where a row's frame is or was."""
    root = roots[0] if roots else ""
    if frame.isdecimal():
        return FrameRef(root, "", index=int(frame))
    if (len(roots) > 1 or "\\x" in frame) and (found := locate(roots, frame)):
        return found
    file, mark, index = frame.rpartition("#")
    return FrameRef(root, file, index=int(index)) if mark and index.isdecimal() else FrameRef(root, frame)


def _rows(folder: Path, run: Mapping[str, Any]) -> Iterator[tuple[FrameResult, dict[str, str]]]:
    """The rows of frames.csv as they were judged, each with its cells."""
    path, sources = folder / tables.FRAMES, {}
    # Iterators, because a file that its camera overwrites has several rows under one `frame`.
    blobs = {frame: iter(listed) for frame, listed in _boxes(folder / tables.OBJECTS, "frame").items()}
    near_misses = _boxes(folder / tables.NEAR_MISSES, "name")
    with suppress(InputError):
        listed = read_written(folder / tables.CONTENTS, ("name", "content"), ("root", "verdict")).rows
        sources = {cells["name"]: cells for cells in listed}
    try:
        for cells in read_written(
            path, tables.FIRST_COLUMNS[tables.FRAMES], tables.COLUMNS[tables.FRAMES]
        ).rows:
            name, is_read = cells["name"], cells["verdict"] != Verdict.UNREADABLE
            source = sources.get(name, {})
            # An unreadable file's name passes to its mended successor.
            source = source if is_read != (source.get("verdict") == Verdict.UNREADABLE) else {}
            event, width, height = (
                int(cells[key]) if cells[key] else None for key in ("event", "width", "height")
            )
            row = FrameResult(
                cells["frame"],
                name,
                cells["time"],
                Verdict(source.get("verdict") or cells["verdict"]),
                _number(cells["outlier_fraction"]),
                _number(cells["score"]),
                tuple(islice(blobs.get(cells["frame"], ()), int(cells["objects"] or 0))),
                cells["reason"],
                near_misses=tuple(near_misses.get(name, ())) if is_read else (),
                event=event,
                width=width,
                height=height,
                time_source=cells["time_source"],
                content=source.get("content", ""),
                timestamp=_timestamp(cells["time"]),
                judged_by=cells["judged_by"],
            )
            yield row if width or row.fault else _sized(row, folder, run.get("shape")), cells | source
    except ValueError:
        raise _damaged(path) from None


def _boxes(path: Path, key: str) -> dict[str, list[Blob]]:
    blobs, columns = defaultdict(list), tables.FIRST_COLUMNS[tables.OBJECTS]
    try:
        for row in read_written(path, (*columns, key), ["class"]).rows if path.exists() else ():
            x, y, width, height, area = (int(row[column]) for column in columns[1:6])
            object_class = row["class"] if row["class"] in tuple(ObjectClass) else ""
            blobs[row[key]].append(Blob(x, y, width, height, area, _number(row["score"]), object_class))
    except ValueError:
        raise _damaged(path) from None
    return blobs


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or was saved in another form; restore it, or move it away")


def _sized(row: FrameResult, folder: Path, shape: Sequence[int] | None) -> FrameResult:
    """A row of format 1 has the size of its mask, or without one that of the model."""
    from PIL import Image

    width, height = (shape[:2][-1], shape[0] if len(shape) > 1 else 1) if shape else (None, None)
    with suppress(OSError, ValueError), Image.open(folder / f"masks/{row.name}.png") as mask:
        width, height = mask.size
    return replace(row, width=width, height=height)


def _number(cell: str) -> float:
    """A spreadsheet may have saved it with a decimal comma."""
    return float(cell.replace(",", ".") or 0)


def _timestamp(time: str) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return unix_time(datetime.fromisoformat(time))
    return None
