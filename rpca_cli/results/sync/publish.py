"""Making the copies, masks and tables agree with the catalogue. It can be repeated at any time."""

import errno
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError
from rpca_cli.results.catalogue import Catalogue, Results
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.derive import renumber
from rpca_cli.results.store.documents import PRIVATE_FOLDER, RUN, encode_document
from rpca_cli.results.store.locks import holding_tables
from rpca_cli.results.store.table_files import announce_tables, replace_tables
from rpca_cli.results.sync.copies import Copier
from rpca_cli.results.sync.next_tables import NextTables
from rpca_cli.results.sync.table_rows import GROUPS

Warn = Callable[[str], None]

# What a disk answers to a name that it will never take.
_BAD_NAME = ("ENAMETOOLONG", "EINVAL", "EILSEQ", "ENOTDIR", "EISDIR", "EEXIST", "ENOENT")


def prepare(catalogue: Catalogue) -> dict[str, float]:
    """Number the events. Returns the place or moment from which each group of tables is out of date."""
    renumber(catalogue)
    return queries.begin_writing(catalogue)


def publish(results: Results, warn: Warn, writes_run: bool = False) -> dict[str, int]:
    """Returns how many copies were `copied` and `withdrawn`. With `writes_run`, run.json follows the tables.

    After a commit of `detect-outliers`, run.json is missing for as long as the other files are changing.
    """
    folder, catalogue, notes = results.folder, results.catalogue, results.catalogue.notes
    with holding_tables(folder):
        (copier := Copier(results, warn)).run()
        with catalogue.writing():
            since, written = prepare(catalogue), notes.tables or {}
            staged, replaces_run = notes.staged, notes.replaces_run
        groups = [NextTables(results, name, -math.inf if replaces_run else since[name]) for name in GROUPS]
        if not ((files := [file for group in groups for file in group.files]) or staged):
            return dict(copier.done)
        record = announce_tables(folder, files, notes.serial, written)
        if replaces_run:
            disk.remove(folder / RUN)
        if staged:
            _place_outputs(catalogue, folder, folder / PRIVATE_FOLDER / staged, warn)
        replace_tables(files, record, warn)
        disk.sync_folder(folder)
        if replaces_run or (writes_run and files):
            write_run(results)
        with catalogue.writing():
            notes.tables = written | {file.name: list(record.tables[file.name][-1]) for file in files}
            for group in groups:
                group.record()
            if staged:
                queries.settle_outputs(catalogue)
            notes.staged, notes.replaces_run = "", False
    return dict(copier.done)


def totals(catalogue: Catalogue) -> dict[str, Any]:
    """The keys of run.json that count what is in the tables."""
    verdicts, frames, with_objects, events = catalogue.counts()
    return {"frames": frames, "counts": verdicts, "with_objects": with_objects, "events": events}


def write_run(results: Results, run: Mapping[str, Any] | None = None) -> None:
    """Write run.json. Without `run`, it is the last run's, with today's totals."""
    run = dict(run or results.catalogue.notes.run | totals(results.catalogue))
    run.pop("format_version", None)
    results.catalogue.notes.run = run
    disk.write(aside := results.folder / PRIVATE_FOLDER / f"{RUN}.new", encode_document(run), sync=True)
    disk.move(aside, results.folder / RUN)
    disk.sync_folder(results.folder)


def _place_outputs(catalogue: Catalogue, folder: Path, staged: Path, warn: Warn) -> None:
    """Remove the masks, overlays and models that are stale, and move the staged ones into place."""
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
    """Put a new folder's name in place of its files' names, since one move is quicker than many.

    That is not done if the staged folder also holds a file that was never committed.
    """
    for top in {name.partition("/")[0] for name in names if "/" in name}:
        if not os.path.lexists(folder / top):
            below = (
                (Path(path).relative_to(staged).as_posix(), files) for path, _, files in os.walk(staged / top)
            )
            if (held := {f"{path}/{file}" for path, files in below for file in files}) and held <= set(names):
                names = [top, *(name for name in names if name not in held)]
    return names
