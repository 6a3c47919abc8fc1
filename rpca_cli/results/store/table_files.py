"""Writing a table again, whole or from some row on, with the columns that the user has added to it."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.results.store import tables
from rpca_cli.results.store.documents import PRIVATE_FOLDER

# What a row is known by when its user's cells are carried over, the surest first.
_KEYS: dict[str, Sequence[tuple[str, ...]]] = {
    tables.FRAMES: [("name", "time"), ("frame", "time"), ("name",)],
    tables.OBJECTS: [tables.BOX_COLUMNS[:5], ("frame",)],
    tables.NEAR_MISSES: [tables.BOX_COLUMNS[:5], ("frame",)],
    tables.EVENTS: [("best_frame", "start"), ("best_frame",), ("start",), ("end",)],
    tables.CAMERAS: [("camera",)],
}
_Key = tuple[object, ...]


class TableFile(tables.TableWriter):
    """A table's next version. With an `offset`, the rows that are added replace those from that byte on.

    Otherwise it is written aside in bounded memory. Either way, nothing shows until `finish`.
    """

    def __init__(
        self, folder: Path, name: str, columns: Sequence[str], offset: int = 0, is_old: bool = False
    ) -> None:
        """`is_old` says that the table there is of format 1 or 2, so that any later column is the user's."""
        self._table, self._columns, self._offset = folder / name, columns, offset
        self._keys, self._notes = _KEYS.get(name, ()), defaultdict[_Key, list[list[str]]](list)
        self._added: list[str] = []
        if self._keys and (is_old or tables.header_of(self._table) != list(columns)):
            with suppress(OSError, csv.Error):
                self._read_notes(set(columns) - set(tables.LATER_COLUMNS * is_old))
        added = (heading + "_2" * (heading in columns) for heading in self._added)
        super().__init__(folder / PRIVATE_FOLDER / f"{self._table.name}.new", [*columns, *added])
        if offset:
            self._pending, self.size = bytearray(), offset
        else:
            disk.write(self._path, b"")

    def _read_notes(self, ours: Set[str]) -> None:
        header = next(rows := tables.read_as_saved(self._table, self._columns[0], self._offset))
        places = [at for at, heading in enumerate(header) if heading not in ours or heading in header[:at]]
        self._added = [header[at] for at in places]
        # A heading that the user has retyped still tells which row is which.
        retyped = [heading.strip().lower() for heading in header]
        names = [heading if name in header else name for heading, name in zip(header, retyped, strict=True)]
        for row in rows if places else ():
            cells = row + [""] * len(header)
            note = [cells[at] for at in places]
            for key in self._keys_of(names, [cell.removeprefix("./") for cell in cells]):
                self._notes[key].append(note)

    def _keys_of(self, header: Sequence[str], row: tables.Row) -> list[_Key]:
        cells = dict(zip(header[::-1], row[: len(header)][::-1], strict=True))
        return [(key, *(str(cells.get(column)).strip() for column in key)) for key in self._keys]

    def _note_for(self, row: tables.Row) -> list[str]:
        """Each is used once, and is then empty."""
        notes = (
            note for key in self._keys_of(self._columns, row) for note in self._notes.get(key, ()) if note
        )
        taken = list(note := next(notes, [""] * len(self._added)))
        note.clear()
        return list(map(tables.Verbatim, taken))

    def add(self, rows: Iterable[tables.Row]) -> None:
        super().add([[*row, *self._note_for(row)] for row in rows] if self._added else rows)

    def flush(self, sync: bool = True) -> None:
        if not self._offset:
            super().flush(sync)

    def finish(self) -> None:
        """After `flush`."""
        if self._offset:
            disk.replace_tail(self._table, self._offset, bytes(self._pending))
        else:
            disk.move(self._path, self._table)
