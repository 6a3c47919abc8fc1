"""Taking over the tables of a folder whose catalogue has no record of them: an older one, or a rebuilt one.

Until format 4, the columns that a user added were kept in the tables alone. They now go into the catalogue.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from rpca_cli.core.errors import InputError
from rpca_cli.results.catalogue import labels
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.label_rows import Label, count_cell
from rpca_cli.results.catalogue.rows import StoredEvent, StoredFrame
from rpca_cli.results.store.documents import survey_above
from rpca_cli.results.store.table_files import TableVersion
from rpca_cli.tables.reading import WrittenTable, read_written
from rpca_cli.tables.results import COLUMNS, CONTENTS, EVENTS, FRAMES, OBJECTS, columns_in

# The cells by which a row's frame is found, the surest first.
_KEYS = {FRAMES: ("name", "frame"), EVENTS: ("best_frame",), OBJECTS: ("frame",)}


def format_of_tables(folder: Path) -> int:
    """The format that the columns of frames.csv show. It is 2 for format 1 too."""
    table = _read(folder, FRAMES)
    return 2 if not table or "kind_source" not in table.header else 3 + ("judged_by" in table.header)


def is_behind_in_format_3(catalogue: Catalogue, folder: Path) -> bool:
    """Whether it is from a backup. Format 3 recorded the size and date of a table that no user saves."""
    if catalogue.notes.tables is None and catalogue.notes.frames_written:
        (size, modified), *_ = catalogue.notes.frames_written
        with suppress(OSError):
            now = (folder / CONTENTS).stat()
            return now.st_mtime_ns > modified and now.st_size > size
    return False


def take_columns(catalogue: Catalogue, folder: Path) -> None:
    """Store the user's columns from a camera's tables and its survey's. An event's go to its best frame."""
    places, columns = {folder: ""}, defaultdict[str, dict[str, str]](dict)
    if survey := survey_above(folder):
        places[survey] = f"{folder.resolve().name}/"
    keys: dict[tuple[str, str], str] = {}
    for place, prefix in places.items():
        ours = columns_in(format_of_tables(place))
        for name, table in ((name, _read(place, name)) for name in _KEYS):
            if not table or not (theirs := _added(table, (*ours[name], *["camera"] * bool(prefix)))):
                continue
            for row in () if keys else catalogue.frames():
                keys["name", row.name] = keys["frame", row.frame] = keys["best_frame", row.frame] = row.key
            for cells in table.rows:
                named = ((key, cells[key]) for key in _KEYS[name] if cells[key].startswith(prefix))
                if key := next(filter(None, (keys.get((by, at[len(prefix) :])) for by, at in named)), None):
                    for heading in filter(cells.get, theirs):
                        _add(columns[key], heading + "_2" * (heading in COLUMNS[FRAMES]), cells[heading])
    if columns:
        labels.store(catalogue, {key: Label(columns=cells) for key, cells in columns.items()}, FRAMES)


def _add(cells: dict[str, str], heading: str, text: str) -> None:
    """Several tables, or several objects of one frame, may fill the same column."""
    if text not in (earlier := cells.get(heading, "")).split("; "):
        cells[heading] = text if earlier in ("", text) else f"{earlier}; {text}"


def unedited_tables(folder: Path, cameras: Mapping[str, Catalogue]) -> Iterator[tuple[str, TableVersion]]:
    """The tables that hold nothing of the user's, and so may be overwritten.

    `cameras` has a survey's catalogues under `camera/`, or else the folder's own under "".
    """
    ours = columns_in(format_of_tables(folder))
    # Format 3 recorded the sizes and dates of a camera's tables.
    notes = [one.notes for one in cameras.values()]
    untouched = [stamp for one in notes for stamp in (*one.frames_written, *one.events_written)]
    for name in COLUMNS:
        table, version = _read(folder, name), TableVersion.of(folder / name)
        if not (table and version) or _added(table, (*ours.get(name, COLUMNS[name]), "camera")):
            continue
        if [version.size, version.modified] in untouched or _agrees(name, table, cameras):
            yield name, version


def _agrees(name: str, table: WrittenTable, cameras: Mapping[str, Catalogue]) -> bool:
    """Whether the cells into which people type say what the catalogue does."""
    if name not in (FRAMES, EVENTS) or "kind_source" not in table.header:
        return True

    def typed(one: StoredFrame | StoredEvent) -> dict[str, str]:
        cells = {
            "class": one.object_class,
            "kind": one.kind,
            "count": str(count_cell(one.kinds, one.count) or ""),
        }
        return cells | ({"label": one.label, "verdict": one.verdict} if isinstance(one, StoredFrame) else {})

    stored = {
        prefix + (one.name if isinstance(one, StoredFrame) else one.best_frame): typed(one)
        for prefix, catalogue in cameras.items()
        for one in (catalogue.frames() if name == FRAMES else catalogue.events())
    }
    return all(stored.get(row[_KEYS[name][0]], {"": ""}).items() <= row.items() for row in table.rows)


def _read(folder: Path, name: str) -> WrittenTable | None:
    with suppress(InputError):
        return read_written(folder / name, COLUMNS[name][:1], COLUMNS[name])
    return None


def _added(table: WrittenTable, ours: tuple[str, ...]) -> list[str]:
    return [heading for heading in table.header if heading and heading not in ours]
