"""Writing a survey's tables over all of its cameras, and its run.json."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from operator import itemgetter
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.frames import natural_key
from rpca_cli.results.catalogue import Catalogue, Results, labels
from rpca_cli.results.store.documents import RUN
from rpca_cli.results.store.locks import holding_tables
from rpca_cli.results.store.table_files import TableFile, announce_tables, replace_tables
from rpca_cli.results.sync.publish import publish, totals, write_run
from rpca_cli.results.sync.table_rows import GROUPS, columns_of, rows_of
from rpca_cli.tables.results import CAMERAS, COLUMNS, CONTENTS, EVENTS, FIRST_COLUMNS, NEAR_MISSES
from rpca_cli.tables.writing import Row

# The cells in these columns start with `camera/`.
_OF_A_CAMERA = ("frame", "name", "event", "best_frame", "file", "track", "first_frame", "last_frame")


def publish_survey(top: Results, warn: Callable[[str], None]) -> dict[str, Any]:
    """Write each camera's tables, then those over all cameras, and last run.json. Returns what that says."""
    folder, notes = top.folder, top.catalogue.notes
    run, overall, counts = notes.run, Counter[str](), Counter[str]()
    errors = notes.errors or run["failed"]
    with holding_tables(folder), ExitStack() as opened:
        cameras = {name: opened.enter_context(top.camera(name)) for name in run["cameras"]}
        files = [TableFile(folder, CAMERAS, COLUMNS[CAMERAS])]
        for name in sorted({*cameras, *run["failed"]}, key=lambda name: natural_key(f"{name}/")):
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
        notes.serial += 1
        record = announce_tables(folder, files, notes.serial, notes.tables or {})
        disk.remove(folder / RUN)
        replace_tables(files, record, warn)
        with top.catalogue.writing():
            notes.tables = {name: list(versions[-1]) for name, versions in record.tables.items()}
            write_run(top, {**run, **overall, "counts": dict(counts)})
    return notes.run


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
