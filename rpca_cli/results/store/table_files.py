"""Replacing a result folder's tables, and knowing them again, so that an edited one is never overwritten."""

import json
import os
import shutil
import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core import disk
from rpca_cli.results.store.documents import PRIVATE_FOLDER
from rpca_cli.tables.writing import TableWriter

_RECORD = f"{PRIVATE_FOLDER}/published.json"


class TableVersion(NamedTuple):
    """A table's size, the CRC-32 of its bytes, and its date in nanoseconds."""

    size: int
    checksum: int
    modified: int

    @classmethod
    def of(cls, path: Path, likely: Iterable[Sequence[int]] = ()) -> "TableVersion | None":
        """The file's version, or None if it is gone. A `likely` one of its size and date is trusted."""
        with suppress(FileNotFoundError, NotADirectoryError):
            status = path.stat()
            for size, checksum, modified in likely:
                if (size, modified) == (status.st_size, status.st_mtime_ns):
                    return cls(size, checksum, modified)
            with path.open("rb") as file:
                checksum = 0
                while block := file.read(1 << 20):
                    checksum = zlib.crc32(block, checksum)
            return cls(status.st_size, checksum, status.st_mtime_ns)
        return None

    def is_among(self, versions: Iterable[Sequence[int]]) -> bool:
        """Whether one of these has the same bytes. Dates are not compared, since copying changes them."""
        return any(tuple(version[:2]) == self[:2] for version in versions)


@dataclass
class Publication:
    """What the folder records before any table is replaced. It outlasts a lost or restored catalogue.

    `serial` counts these writings, so a catalogue with a lower one is from a backup. `tables` has each one's
    versions before and after, since a kill may leave either.
    """

    serial: int = 0
    tables: dict[str, list[Sequence[int]]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Publication":
        with suppress(OSError, ValueError, TypeError):
            return cls(**json.loads((folder / _RECORD).read_bytes()))
        return cls()

    def write(self, folder: Path) -> None:
        disk.write_atomically(folder / _RECORD, json.dumps(vars(self)).encode())


class TableFile(TableWriter):
    """A table's next version. It is written aside, and nothing shows until `replace_tables`.

    `start` is the size and checksum of the first rows of the present version, if those are to be kept.
    If the table turns out only to grow, nothing is written aside, and `appendix` has the bytes to add.
    """

    def __init__(self, folder: Path, name: str, columns: Sequence[str], start: Sequence[int] = ()) -> None:
        self.name, self.table = name, folder / name
        super().__init__(folder / PRIVATE_FOLDER / f"{self.table.name}.new", columns)
        self.appendix: bytes | None = None
        if start:
            self._pending, (self.size, self.checksum) = bytearray(), start
        self._kept, self._is_begun = self.size if start else 0, False

    def flush(self, sync: bool = True) -> None:
        if not self._is_begun:
            self._is_begun = True
            disk.write(self.path, b"")
            with disk.changing(self.table):
                if self._kept:
                    shutil.copyfile(self.table, self.path)
                    os.truncate(self.path, self._kept)
        super().flush(sync)

    def complete(self) -> TableVersion:
        """Finish it once all rows are added. Returns the version that the table is to have."""
        if self._kept and not self._is_begun:
            with self.table.open("rb") as file:
                file.seek(self._kept)
                if self._pending.startswith(present := file.read(len(self._pending) + 1)):
                    self.appendix = bytes(self._pending[len(present) :])
                    dated = time.time_ns() if self.appendix else self.table.stat().st_mtime_ns
                    return TableVersion(self.size, self.checksum, dated)
        self.flush()
        return TableVersion(self.size, self.checksum, self.path.stat().st_mtime_ns)


def announce_tables(
    folder: Path, files: Sequence[TableFile], serial: int, written: Mapping[str, Sequence[int]]
) -> Publication:
    """Record these tables as ours before any is replaced. `written` has the catalogue's versions."""
    record = Publication.read(folder)
    for file in files:
        ours = [*record.tables.get(file.name, ()), *filter(None, [written.get(file.name)])]
        present = TableVersion.of(file.table, ours)
        record.tables[file.name] = [
            *([present] if present and present.is_among(ours) else []),
            file.complete(),
        ]
    record.serial = serial
    record.write(folder)
    return record


def replace_tables(files: Sequence[TableFile], record: Publication, warn: Callable[[str], None]) -> None:
    """Put the tables in place. One that the user has edited is first moved to a name of its own."""
    for file in files:
        ours = record.tables[file.name]
        present = TableVersion.of(file.table, ours)
        if file.appendix is not None:
            # If it was edited just now, the next writing finds that.
            if file.appendix and present and present.is_among(ours):
                disk.append_whole(file.table, file.appendix)
                disk.set_modified(file.table, ours[-1][2])
            continue
        if present and present.size and not present.is_among(ours) and not file.name.startswith("."):
            kept = set_aside(file.table)
            warn(
                f"{file.table} was edited, so it is now {kept.name}, and a new one is written. To store "
                f"its labels and columns, run: {label_command(kept)}"
            )
        disk.move(file.path, file.table)


def set_aside(table: Path) -> Path:
    """Move an edited table to a free name such as frames.edited.csv, and return that."""
    stems = (f"{table.stem}.edited{f'-{number}' * (number > 1)}" for number in count(1))
    disk.move(table, kept := next(path for path in map(table.with_stem, stems) if not os.path.lexists(path)))
    return kept


def label_command(table: Path) -> str:
    """The command that stores an edited table of a result folder."""
    return f"rpca label {_quoted(table.parent)} {_quoted(table)}"


def _quoted(path: Path) -> str:
    import shlex

    return f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
