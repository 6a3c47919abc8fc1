"""Making the copies, masks and tables agree with the catalogue. It can be repeated at any time."""

import errno
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.results.catalogue import Catalogue, Results, labels
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.derive import renumber
from rpca_cli.results.store.documents import CATALOGUE, PRIVATE_FOLDER, RUN, encode_document, read_document
from rpca_cli.results.store.locks import holding_tables
from rpca_cli.results.store.table_files import TableFile, TableVersion, announce_tables, replace_tables
from rpca_cli.results.sync.copies import Copier
from rpca_cli.results.sync.table_rows import GROUPS, columns_of, rows_of
from rpca_cli.tables.results import CAMERAS, COLUMNS, CONTENTS, EVENTS, FIRST_COLUMNS, NEAR_MISSES
from rpca_cli.tables.writing import Row

Warn = Callable[[str], None]

_BOOKMARK_ROWS = 128
# What a disk answers to a name that it will never take.
_BAD_NAME = ("ENAMETOOLONG", "EINVAL", "EILSEQ", "ENOTDIR", "EISDIR", "EEXIST", "ENOENT")
_OF_A_CAMERA = ("frame", "name", "event", "best_frame", "file", "track", "first_frame", "last_frame")


def prepare(catalogue: Catalogue) -> dict[str, float]:
    """Number the events, and return where the tables are out of date. A commit does this ahead."""
    renumber(catalogue)
    return queries.begin_writing(catalogue)


def publish(results: Results, warn: Warn, writes_run: bool = False) -> dict[str, int]:
    """Returns how many copies were `copied` and `withdrawn`. A batch's run.json goes first and comes last."""
    folder, catalogue = results.folder, results.catalogue
    with holding_tables(folder):
        (copier := Copier(results, warn)).run()
        with catalogue.writing():
            since, written = prepare(catalogue), catalogue.note("tables", {})
            staged, is_batch = catalogue.note("staged"), catalogue.note("replaces_run")
        groups = [_NextTables(results, name, -math.inf if is_batch else since[name]) for name in GROUPS]
        if not ((files := [file for group in groups for file in group.files]) or staged):
            return dict(copier.done)
        record = announce_tables(folder, files, catalogue.note("serial", 0), written)
        if is_batch:
            disk.remove(folder / RUN)
        if staged:
            _place_outputs(catalogue, folder, folder / PRIVATE_FOLDER / staged, warn)
        replace_tables(files, record, warn)
        disk.sync_folder(folder)
        if is_batch or (writes_run and files):
            write_run(results)
        with catalogue.writing():
            catalogue.set_note(
                "tables", written | {file.name: record.tables[file.name][-1] for file in files}
            )
            for group in groups:
                group.record()
            if staged:
                queries.settle_outputs(catalogue)
                catalogue.set_note("staged", None)
                catalogue.set_note("replaces_run", None)
    return dict(copier.done)


def totals(catalogue: Catalogue) -> dict[str, Any]:
    """The keys of run.json that count what is in the tables."""
    verdicts, frames, with_objects, events = catalogue.counts()
    return {"frames": frames, "counts": verdicts, "with_objects": with_objects, "events": events}


def write_run(results: Results, run: Mapping[str, Any] | None = None) -> None:
    """Write run.json. Without `run`, it is the last run's, with today's totals."""
    run = dict(run or results.catalogue.note("run") | totals(results.catalogue))
    run.pop("format_version", None)
    results.catalogue.set_note("run", run)
    disk.write(aside := results.folder / PRIVATE_FOLDER / f"{RUN}.new", encode_document(run), sync=True)
    disk.move(aside, results.folder / RUN)
    disk.sync_folder(results.folder)


def _place_outputs(catalogue: Catalogue, folder: Path, staged: Path, warn: Warn) -> None:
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
            if errno.errorcode.get(getattr(error.__cause__, "errno", 0)) not in _BAD_NAME:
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


class _NextTables:
    """The next version of one group of tables. It has no `files` if they are up to date.

    Rows are worked out only from the last bookmark before `since`. The ones before it are copied from the
    present files, if those are still as we wrote them.
    """

    def __init__(self, results: Results, group: str, since: float) -> None:
        self._catalogue = catalogue = results.catalogue
        self._group = group
        self.files: list[TableFile] = []
        self._headings, written = labels.headings(catalogue), catalogue.note("tables", {})
        self._columns = {table: columns_of(table, self._headings) for table in GROUPS[group]}
        is_intact = catalogue.note(f"columns_of_{group}") == self._columns and all(
            (known := [written[table]] if table in written else [])
            and (present := TableVersion.of(results.folder / table, known))
            and present.is_among(known)
            for table in self._columns
        )
        if is_intact and since == math.inf:
            return
        bookmark = queries.bookmark_before(catalogue, group, since) if is_intact else None
        self._since, starts = bookmark or (-math.inf, [()] * len(self._columns))
        for (table, columns), start in zip(self._columns.items(), starts, strict=True):
            self.files.append(TableFile(results.folder, table, columns, start))
        self._bookmarks: dict[float, list[Sequence[int]]] = {}
        self._write()

    def _write(self) -> None:
        waiting = defaultdict[str, list[Row]](list)
        records = rows_of(self._catalogue, self._group, self._headings, self._since)
        for number, (key, alike) in enumerate(groupby(records, itemgetter(0))):
            if number % _BOOKMARK_ROWS == 0:
                for file in self.files:
                    file.add(waiting.pop(file.name, ()))
                self._bookmarks[key] = [(file.size, file.checksum) for file in self.files]
            for _, rows in alike:
                for table, more in rows.items():
                    waiting[table] += more
        for file in self.files:
            file.add(waiting[file.name])

    def record(self) -> None:
        if self.files:
            queries.end_writing(self._catalogue, self._group, self._since, self._bookmarks)
            self._catalogue.set_note(f"columns_of_{self._group}", self._columns)


def survey_of(folder: Path) -> Results | None:
    """The survey of which this folder is a camera, if it has a catalogue."""
    survey = folder.resolve().parent
    with suppress(InputError):
        if (survey / CATALOGUE).exists():
            cameras = read_document(survey / RUN).get("cameras", ())
            return Results.open(survey, live=True) if folder.resolve().name in cameras else None
    return None


def publish_survey(top: Results, warn: Warn | None = None) -> dict[str, Any]:
    """Write each camera's tables, then those over all cameras, and last run.json. Returns what that says."""
    folder, catalogue, warn = top.folder, top.catalogue, warn or top.warn
    run, overall, counts = catalogue.note("run"), Counter[str](), Counter[str]()
    errors = catalogue.note("errors") or run["failed"]
    with holding_tables(folder), ExitStack() as opened:
        cameras = {name: opened.enter_context(top.camera(name)) for name in run["cameras"]}
        files = [TableFile(folder, CAMERAS, COLUMNS[CAMERAS])]
        for name in catalogue.note("all_cameras") or [*cameras, *run["failed"]]:
            figures: dict[str, Any] = {"frames": 0, "counts": {}}
            if name in cameras:
                publish(cameras[name], warn, writes_run=True)
                figures = totals(cameras[name].catalogue)
            counts.update(verdicts := figures.pop("counts"))
            overall.update(figures)
            cells = {"camera": name, "frames": figures["frames"], "error": errors.get(name, ""), **verdicts}
            files[0].add([[cells.get(column, 0) for column in COLUMNS[CAMERAS]]])
        for group in GROUPS:
            files += _over_all(folder, group, {name: one.catalogue for name, one in cameras.items()})
        catalogue.set_note("serial", serial := catalogue.note("serial", 0) + 1)
        record = announce_tables(folder, files, serial, catalogue.note("tables", {}))
        disk.remove(folder / RUN)
        replace_tables(files, record, warn)
        with catalogue.writing():
            catalogue.set_note("tables", {name: versions[-1] for name, versions in record.tables.items()})
            write_run(top, {**run, **overall, "counts": dict(counts)})
    return catalogue.note("run")


def _over_all(folder: Path, group: str, cameras: Mapping[str, Catalogue]) -> list[TableFile]:
    """A survey's tables of one group. Its events are in order of time, and the rest camera by camera."""
    headings = list(dict.fromkeys(name for one in cameras.values() for name in labels.headings(one)))
    own = {name: columns_of(name, headings) for name in GROUPS[group] if name not in (CONTENTS, NEAR_MISSES)}

    def with_camera(table: str, cells: Row, camera: str) -> list[Any]:
        first = len(FIRST_COLUMNS.get(table, cells))
        return [*cells[:first], camera, *cells[first:]]

    files = {table: TableFile(folder, table, with_camera(table, own[table], "camera")) for table in own}
    events = list[Row]()
    for camera, catalogue in cameras.items():
        for _, rows in rows_of(catalogue, group, headings):
            for table, row in ((name, row) for name in files for row in rows[name]):
                named = [
                    f"{camera}/{cell}" if cell and column in _OF_A_CAMERA else cell
                    for column, cell in zip(own[table], row, strict=True)
                ]
                (events.extend if table == EVENTS else files[table].add)([with_camera(table, named, camera)])
    if events:
        files[EVENTS].add(sorted(events, key=itemgetter(1)))
    return list(files.values())
