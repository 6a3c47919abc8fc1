"""Making the copies, masks and tables agree with the catalogue. It can be repeated at any time."""

import errno
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.core.records import Blob
from rpca_cli.frames.naming import as_text
from rpca_cli.results.catalogue import Catalogue, Results, StoredEvent, StoredFrame
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.derive import renumber
from rpca_cli.results.catalogue.label_rows import count_cell
from rpca_cli.results.store import tables
from rpca_cli.results.store.documents import CATALOGUE, PRIVATE_FOLDER, RUN, encode_document, read_document
from rpca_cli.results.store.locks import holding_tables
from rpca_cli.results.store.table_files import TableFile
from rpca_cli.results.sync.copies import Copier

_GROUPS = {
    "events": [tables.EVENTS],
    "frames": [tables.CONTENTS, tables.NEAR_MISSES, tables.OBJECTS, tables.FRAMES],
}
_BOOKMARK_ROWS, _LONGEST_TAIL_BYTES = 128, 1 << 20
# What a disk answers to a name that it will never take.
_BAD_NAME = (
    errno.ENAMETOOLONG,
    errno.EINVAL,
    errno.EILSEQ,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EEXIST,
    errno.ENOENT,
)


def prepare(catalogue: Catalogue) -> dict[str, float]:
    """What publishing first writes to the catalogue. A commit does it too, which saves a transaction."""
    if not catalogue.note("collect"):
        queries.mark_copied(catalogue)
    renumber(catalogue)
    return queries.begin_writing(catalogue)


def publish(results: Results, warn: Callable[[str], None], writes_run: bool = False) -> dict[str, int]:
    """Returns how many copies were `copied` and `withdrawn`. A batch's run.json goes first and comes last."""
    folder, catalogue = results.folder, results.catalogue
    with holding_tables(folder):
        (copier := Copier(results, warn)).run()
        with catalogue.writing():
            since = prepare(catalogue)
            staged, is_batch = catalogue.note("staged"), catalogue.note("replaces_run")
        is_old = tables.are_of_older_format(folder)
        written = [_Tables(results, name, -math.inf if is_batch else since[name], is_old) for name in _GROUPS]
        if is_batch:
            disk.remove(folder / RUN)
        if staged:
            _place_outputs(catalogue, folder, folder / PRIVATE_FOLDER / staged, warn)
        for table in (table for group in written for table in group.files):
            table.finish()
        if staged or any(group.files for group in written):
            disk.sync_folder(folder)
        if is_batch or (writes_run and (is_old or any(group.files for group in written))):
            write_run(results)
        with catalogue.writing():
            for group in written:
                group.record()
            if staged:
                queries.settle_outputs(catalogue)
                catalogue.set_note("staged", None)
                catalogue.set_note("replaces_run", None)
    return dict(copier.done)


def totals(catalogue: Catalogue) -> dict[str, Any]:
    """The keys of run.json that count what is in the tables."""
    counts = catalogue.counts()
    return {
        "frames": counts.frames,
        "counts": counts.verdicts,
        "with_objects": counts.with_objects,
        "events": counts.events,
    }


def write_run(results: Results, run: Mapping[str, Any] | None = None) -> None:
    """`run` takes the place of what the last run said, in which otherwise only the totals change."""
    run = dict(run or results.catalogue.note("run") | totals(results.catalogue))
    run.pop("format_version", None)
    results.catalogue.set_note("run", run)
    disk.write(aside := results.folder / PRIVATE_FOLDER / f"{RUN}.new", encode_document(run), sync=True)
    disk.move(aside, results.folder / RUN)
    disk.sync_folder(results.folder)


def _place_outputs(catalogue: Catalogue, folder: Path, staged: Path, warn: Callable[[str], None]) -> None:
    stale = list(filter(disk.is_below, queries.outputs(catalogue, "remove")))
    for name in stale:
        if os.path.isfile(folder / name):  # noqa: PTH113 (never raises)
            disk.remove(folder / name)
    disk.discard_empty_parents(folder, stale)
    for name in _in_whole_folders(list(queries.outputs(catalogue, "place")), staged, folder):
        try:
            disk.move_if_different(f"{staged}/{name}", f"{folder}/{name}")
        except RpcaError as error:
            # One name that cannot be written must not hold up every later run.
            if getattr(error.__cause__, "errno", None) not in _BAD_NAME:
                raise
            warn(str(error))


def _in_whole_folders(names: list[str], staged: Path, folder: Path) -> list[str]:
    """A folder that is new is moved as one, unless it also holds a file that was never entered."""
    for top in {name.partition("/")[0] for name in names if "/" in name}:
        if not os.path.lexists(folder / top):
            below = (
                (Path(path).relative_to(staged).as_posix(), files) for path, _, files in os.walk(staged / top)
            )
            if (held := {f"{path}/{file}" for path, files in below for file in files}) and held <= set(names):
                names = [top, *(name for name in names if name not in held)]
    return names


class _Tables:
    """The next version of the tables of `frames` or of `events`; it has no `files` if they are up to date.

    Only their ends are written, from the last bookmark before `since`, unless someone has touched them.
    """

    def __init__(self, results: Results, name: str, since: float, is_old: bool) -> None:
        self._folder, self._catalogue, self._name = results.folder, results.catalogue, name
        self.files: list[TableFile] = []
        stamps = self._stamps()
        is_intact = stamps == self._catalogue.note(f"{name}_written")
        if is_intact and since == math.inf:
            return
        bookmark = queries.bookmark_before(self._catalogue, name, since) if is_intact else None
        if not bookmark or stamps[-1][0] - bookmark[1][-1] > _LONGEST_TAIL_BYTES:
            bookmark = -math.inf, [0] * len(stamps)
        self._since, self._bookmarks = bookmark[0], dict[float, list[int]]()
        for table, offset in zip(_GROUPS[name], bookmark[1], strict=True):
            self.files.append(TableFile(self._folder, table, tables.COLUMNS[table], offset, is_old))
        waiting: list[list[tables.Row]] = [[] for _ in self.files]
        for key, records in groupby(self._rows(), itemgetter(0)):
            if len(waiting[-1]) >= _BOOKMARK_ROWS or not self._bookmarks:
                self._add(waiting)
                self._bookmarks[key] = [table.size for table in self.files]
            for _, rows in records:
                for listed, more in zip(waiting, rows, strict=True):
                    listed += more
        self._add(waiting)
        for file in self.files:
            file.flush()

    def _add(self, waiting: Sequence[list[tables.Row]]) -> None:
        for table, rows in zip(self.files, waiting, strict=True):
            table.add(rows)
            rows.clear()

    def _rows(self) -> Iterator[tuple[float, Sequence[Sequence[tables.Row]]]]:
        if self._name == "events":
            return ((event.moment, [[event_row(event)]]) for event in self._catalogue.events(self._since))
        return ((row.place, _frame_rows(row)) for row in self._catalogue.frames(since=self._since))

    def _stamps(self) -> list[list[int]]:
        paths = (self._folder / table for table in _GROUPS[self._name])
        return [
            [(status := path.stat()).st_size, status.st_mtime_ns] if path.exists() else [0, 0]
            for path in paths
        ]

    def record(self) -> None:
        if self.files:
            queries.end_writing(self._catalogue, self._name, self._since, self._bookmarks)
            self._catalogue.set_note(f"{self._name}_written", self._stamps())


def _frame_rows(row: StoredFrame) -> list[list[tables.Row]]:
    """A frame's rows in each of its tables. No figure is in exponent form, which `sort -n` misreads."""

    def box(blob: Blob) -> tables.Row:
        return row.frame, blob.x, blob.y, blob.width, blob.height, blob.area, f"{blob.score:.4f}"

    figures = f"{row.outlier_fraction:.6f}", len(row.blobs), f"{row.score:.4f}"
    about = row.name, row.reason, row.event, row.width, row.height, row.time_source
    told = row.object_class, row.label, row.kind, row.kind_source, count_cell(row.kinds, row.count)
    return [
        [(row.name, row.content, as_text(row.root), row.unlabelled_verdict)] if row.width else [],
        [(*box(blob), row.name) for blob in row.near_misses],
        [(*box(blob), blob.object_class) for blob in row.blobs],
        [(row.frame, row.time, row.verdict, *figures, *about, *told)],
    ]


def event_row(event: StoredEvent) -> tables.Row:
    offsets = (
        None if offset is None else f"{offset:.3f}" for offset in (event.start_offset, event.end_offset)
    )
    figures = event.frames, event.best_frame, f"{event.score:.4f}"
    count = count_cell(event.kinds, event.count)
    told = event.object_class, event.kind, event.file, *offsets, event.kind_source, count
    return event.number, event.start, event.end, *figures, *told


def survey_of(folder: Path) -> Results | None:
    """The survey of which this folder is a camera, if it has a catalogue."""
    folder = folder.resolve()
    with suppress(InputError):
        if (folder.parent / CATALOGUE).exists() and folder.name in read_document(folder.parent / RUN).get(
            "cameras", ()
        ):
            return Results.open(folder.parent, live=True)
    return None


def publish_survey(top: Results) -> dict[str, Any]:
    """Write the tables over all cameras from each camera's own, and last run.json. Returns what that says."""
    folder = top.folder
    run = top.catalogue.note("run")
    overall = Counter[str]()
    listed = dict[str, tables.Row]()
    counts, errors = Counter[str](), top.catalogue.note("errors") or run["failed"]
    with holding_tables(folder):
        for name in top.catalogue.note("all_cameras") or [*run["cameras"], *run["failed"]]:
            figures: dict[str, Any] = {"frames": 0, "counts": {}}
            if name in run["cameras"]:
                with Results.open(folder / name, live=True) as camera:
                    publish(camera, lambda warning: None, writes_run=True)
                    figures = totals(camera.catalogue)
            counts.update(verdicts := figures.pop("counts"))
            overall.update(figures)
            cells = {"camera": name, "frames": figures["frames"], "error": errors.get(name, ""), **verdicts}
            listed[name] = [cells.get(column, 0) for column in tables.CAMERA_COLUMNS]
        written = {tables.CAMERAS: (tables.CAMERA_COLUMNS, listed.values())} | {
            name: (columns, _rows_over_all(folder, run["cameras"], name, columns))
            for name, columns in tables.SURVEY_COLUMNS.items()
        }
        files, is_old = [], tables.are_of_older_format(folder)
        for name, (columns, rows) in written.items():
            files.append(TableFile(folder, name, columns, is_old=is_old))
            for row in sorted(rows, key=itemgetter(1)) if name == tables.EVENTS else rows:
                files[-1].add([row])
            files[-1].flush()
        disk.remove(folder / RUN)
        for file in files:
            file.finish()
        write_run(top, {**run, **overall, "counts": dict(counts)})
    return top.catalogue.note("run")


def _rows_over_all(
    folder: Path, cameras: Sequence[str], table: str, columns: Sequence[str]
) -> Iterable[tables.Row]:
    for camera in cameras:
        for row in tables.read_table(folder / camera / table, tables.COLUMNS[table]):
            row |= {
                key: f"{camera}/{row[key]}"
                for key in ("frame", "name", "event", "best_frame", "file")
                if row.get(key)
            }
            yield [row.get(column, camera) for column in columns]
