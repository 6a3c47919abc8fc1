"""Opening a catalogue, its transactions, and the queries that every reader needs.

It uses SQLite's rollback journal, which also works on a share. There a reader holds up the writer, so long
reads go by pages or work on a snapshot. The commit of a whole card can take many seconds, and others wait.
"""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from rpca_cli.core import disk
from rpca_cli.core.errors import BusyError, InputError, RpcaError
from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames.naming import folded
from rpca_cli.results.catalogue.label_rows import LABEL_COLUMNS
from rpca_cli.results.catalogue.notes import Notes
from rpca_cli.results.catalogue.rows import (
    Counts,
    StoredEvent,
    StoredFrame,
    split_key,
    stored_event,
    stored_frame,
)
from rpca_cli.results.catalogue.schema import MIGRATIONS
from rpca_cli.results.store import locks
from rpca_cli.results.store.documents import CATALOGUE, FORMAT_VERSION, PRIVATE_FOLDER, require_known_format

FRAMES = f"""SELECT frames.*, files.root, files.path, files.content, events.number, events.tracks_before,
    {LABEL_COLUMNS}, coalesce(changes.at, '') AS labelled_at,
    coalesce(events.object_class, '') AS event_class, files.by_clock, files.digest,
    coalesce(files.first_content, files.content) AS first_content
    FROM frames JOIN files ON files.id = frames.file LEFT JOIN events ON events.id = frames.event
    LEFT JOIN labels ON labels.content = files.content AND labels.position = frames.position
    LEFT JOIN changes ON changes.id = labels.change"""
_OF_CONTENT = "SELECT id FROM files WHERE content = ? OR first_content = ?"
IN_TIME = ("moment", "sort", "position", "id")
SYNCHRONOUS = "FULL"
_WAIT_SECONDS, _QUICK_TRIES, _MOST_VALUES = 120, 300, 999
_FIRST_PAGE, _LONGEST_PAGE = 16, 1024


class Catalogue:
    """A connection that any thread may use.

    If it `is_stored`, it is to the folder's own file. Otherwise it is to a private database that is lost on
    closing: a snapshot, or a new catalogue before its first commit.
    """

    def __init__(self, folder: Path, connection: sqlite3.Connection | None = None) -> None:
        self.path, self.is_stored = folder / CATALOGUE, connection is not None
        self._connection, self._turn = connection or _connect(""), threading.RLock()

    @classmethod
    def empty(cls, folder: Path) -> "Catalogue":
        return cls(folder)._migrated(0)

    @classmethod
    def as_stored(cls, folder: Path) -> "Catalogue":
        """The folder's own catalogue, in whatever format it has. Opening it changes nothing."""
        with _explained(folder / CATALOGUE):
            return cls(folder, _connect(_address(folder / CATALOGUE)))

    @classmethod
    def live(cls, folder: Path) -> "Catalogue":
        """The folder's own catalogue, with today's schema."""
        catalogue = cls.as_stored(folder)
        return catalogue._migrated(catalogue._version("main"))

    @classmethod
    def snapshot(cls, folder: Path) -> "Catalogue":
        """A private copy of one state, without the descriptors."""
        copy = cls(folder)
        copy.execute("PRAGMA foreign_keys = OFF")
        copy.execute("ATTACH ? AS stored", _address(copy.path))
        with copy.reading():
            version = copy._version("stored")
            parts = copy.select("SELECT * FROM stored.sqlite_master WHERE name NOT LIKE 'sqlite%'")
            # Triggers come last, since the counts are copied too.
            for part in sorted(parts, key=lambda part: ["table", "index", "trigger"].index(part["type"])):
                copy.execute(part["sql"])
                if part["type"] == "table" and part["name"] != "descriptors":
                    copy.execute(f"INSERT INTO main.{part['name']} SELECT * FROM stored.{part['name']}")
        copy.execute("DETACH stored")
        copy.execute("PRAGMA foreign_keys = ON")
        return copy._migrated(version)

    def _version(self, database: str) -> int:
        version = self.value(f"PRAGMA {database}.user_version")
        if not version:
            raise _damaged(self.path)
        require_known_format({"format_version": version}, self.path)
        return version

    def _migrated(self, version: int) -> "Catalogue":
        if version < FORMAT_VERSION:
            steps = [script for target, script in MIGRATIONS.items() if target > version]
            with _explained(self.path):
                script = f"BEGIN IMMEDIATE; {''.join(steps)} PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
                self._connection.executescript(script)
        return self

    def store(self) -> None:
        """Make a private copy the folder's catalogue, all at once. The caller holds the folder's lock."""
        if self.is_stored:
            return
        new = self.path.parent / PRIVATE_FOLDER / f"{CATALOGUE}.new"
        for leftover in (f"{new}-journal", f"{new}.lock", f"{self.path}-journal"):
            disk.discard(Path(leftover))
        disk.write(new, b"")
        with _explained(self.path):
            with closing(_connect(_address(new))) as target:
                self._connection.backup(target)
            disk.move(new, self.path)
            disk.sync_folder(self.path.parent)
            self.close()
            self._connection, self.is_stored = _connect(_address(self.path)), True

    @property
    def has_changed(self) -> bool:
        """Whether anything has been written through this object, and it is still open."""
        with suppress(sqlite3.ProgrammingError):
            return bool(self._connection.total_changes)
        return False

    def close(self) -> None:
        self._connection.close()

    def descriptor(self, frame: int) -> bytes:
        """The features that were stored for the frame with this id, or none."""
        if self.is_stored or not self.path.exists():
            return self.value("SELECT descriptor FROM descriptors WHERE frame = ?", frame) or b""
        with closing(self.as_stored(self.path.parent)) as stored:  # A snapshot leaves them out.
            return stored.descriptor(frame)

    def reading(self) -> AbstractContextManager[None]:
        return self._transaction("DEFERRED")

    def writing(self) -> AbstractContextManager[None]:
        return self._transaction("IMMEDIATE")

    @contextmanager
    def _transaction(self, mode: str) -> Iterator[None]:
        with self._turn:
            if self._connection.in_transaction:
                yield
                return
            self._begin(mode)
            try:
                yield
                if self.is_stored and mode == "IMMEDIATE":
                    with disk.changing(self.path):
                        self.execute("COMMIT")
                else:
                    self.execute("COMMIT")
            finally:
                self._connection.rollback()

    def _begin(self, mode: str) -> None:
        """A writer first tries many times quickly, since SQLite's long pauses would miss a short break."""
        if self.is_stored and mode == "IMMEDIATE":
            self.execute("PRAGMA busy_timeout = 1")
            try:
                for _ in range(_QUICK_TRIES):
                    with suppress(BusyError):
                        return self.execute("BEGIN IMMEDIATE")
            finally:
                self.execute(f"PRAGMA busy_timeout = {1000 * _WAIT_SECONDS:.0f}")
        return self.execute(f"BEGIN {mode}")

    def select(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        with self._turn, _explained(self.path):
            return self._connection.execute(sql, values).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        """The first cell of the first row, or None."""
        return next((row[0] for row in self.select(sql, *values)), None)

    def execute(self, sql: str, *values: Any) -> None:
        self.select(sql, *values)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._turn, _explained(self.path):
            self._connection.executemany(sql, rows)

    def insert(self, table: str, cells: Mapping[str, Any]) -> int:
        return self.insert_many(table, [cells])[0]

    def insert_many(self, table: str, rows: Sequence[Mapping[str, Any]]) -> range:
        """Insert rows that have the same columns in the same order. Returns their ids."""
        if not rows:
            return range(0)
        columns, marks = '", "'.join(rows[0]), f"({', '.join('?' * len(rows[0]))})"
        with self._turn:
            # SQLite copies the pages that each statement changes, so one for many rows costs half.
            for batch in batched(rows, _MOST_VALUES // len(rows[0])):
                query = f'INSERT INTO {table} ("{columns}") VALUES {", ".join([marks] * len(batch))}'
                self.execute(query, *chain.from_iterable(cells.values() for cells in batch))
            last = self.value("SELECT last_insert_rowid()")
        return range(last + 1 - len(rows), last + 1)

    def update_many(self, table: str, rows: Mapping[int, Mapping[str, Any]]) -> None:
        """Change rows by their ids. All have the same columns in the same order."""
        if rows:
            columns = '" = ?, "'.join(next(iter(rows.values())))
            query = f'UPDATE {table} SET "{columns}" = ? WHERE id = ?'
            self.execute_many(query, [(*cells.values(), id) for id, cells in rows.items()])

    def paged(
        self,
        query: str,
        table: str,
        order: Sequence[str],
        where: str = "1",
        *values: Any,
        start: Sequence[Any] = (),
    ) -> Iterator[sqlite3.Row]:
        """The query's rows, sorted by the columns `order` of `table`, from the values `start` on.

        They are read a page at a time, so that no lock is held while the caller works.
        """
        columns, size, sign = ", ".join(f"{table}.{column}" for column in order), _FIRST_PAGE, ">="
        while True:
            after = f"AND ({columns}) {sign} (?{', ?' * (len(order) - 1)})" if start else ""
            page = self.select(
                f"{query} WHERE {where} {after} ORDER BY {columns} LIMIT {size}", *values, *start
            )
            yield from page
            if len(page) < size:
                return
            start, size, sign = [page[-1][column] for column in order], min(4 * size, _LONGEST_PAGE), ">"

    @property
    def notes(self) -> Notes:
        return Notes(self)

    def counts(self) -> Counts:
        counts = dict(map(tuple, self.select("SELECT name, count FROM counts")))
        verdicts = {str(verdict): counts[verdict] for verdict in Verdict}
        return Counts(verdicts, sum(verdicts.values()), counts["with_objects"], counts["events"])

    def select_frames(self, clauses: str, *values: Any) -> list[StoredFrame]:
        return [stored_frame(row) for row in self.select(f"{FRAMES} {clauses}", *values)]

    def select_events(self, clauses: str, *values: Any) -> list[StoredEvent]:
        return [stored_event(row) for row in self.select(f"SELECT events.* FROM events {clauses}", *values)]

    def frame(self, id: int) -> StoredFrame | None:
        return next(iter(self.select_frames("WHERE frames.id = ?", id)), None)

    def event(self, id: int) -> StoredEvent | None:
        return next(iter(self.select_events("WHERE id = ?", id)), None)

    def frames(
        self,
        order: Literal["place", "time"] = "place",
        *,
        event: int | None = None,
        key: str | None = None,
        name: str | None = None,
        frame: str | None = None,
        since: float | None = None,
    ) -> Iterator[StoredFrame]:
        """The frames that pass these filters, in the order of frames.csv or of time.

        `event` is an event's id, and `since` the first place to give.
        """
        content, at = split_key(key or "")
        asked = {
            "frames.event = ?": event is not None and [event],
            f"frames.file IN ({_OF_CONTENT}) AND frames.position = ?": key is not None
            and [content, content, at],
            "frames.folded_name = ? AND frames.name = ?": name is not None and [folded(name), name],
            "frames.frame = ?": frame is not None and [frame],
        }
        where = " AND ".join(["1", *(clause for clause, values in asked.items() if values)])
        values = [value for values in asked.values() for value in values or ()]
        columns, start = IN_TIME if order == "time" else ["place"], [] if since is None else [since]
        return map(stored_frame, self.paged(FRAMES, "frames", columns, where, *values, start=start))

    def events(self, since: float | None = None) -> Iterator[StoredEvent]:
        """In order of time, from the moment `since`."""
        start = () if since is None else (since, b"", -1, 0)
        return map(stored_event, self.paged("SELECT * FROM events", "events", IN_TIME, start=start))


def _connect(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        address, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
    )
    connection.row_factory = sqlite3.Row
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute(f"PRAGMA synchronous = {SYNCHRONOUS}")
    connection.execute("PRAGMA fullfsync = ON")  # Only macOS has it, and needs it.
    return connection


def _address(path: Path) -> str:
    """SQLite's address for the file. On a disk without locks, a folder beside it serves as the lock."""
    address = f"file:{quote(os.fsencode(path.absolute()), safe='')}?mode=rw"
    if locks.has_record_locks(path):
        return address
    locks.break_if_abandoned(Path(f"{path}.lock"))
    return address + ("&vfs=unix-dotfile" if os.access(path.parent, os.W_OK) else "&nolock=1")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turns SQLite's errors into ours."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith("SQLITE_BUSY"):
            raise BusyError(f"another run is using {path}; try again when it has finished") from None
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or str(error).startswith("no such table"):
            raise _damaged(path) from error
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY", "SQLITE_CANTOPEN")):
            raise RpcaError(f"cannot use {path}: {error}; check its permissions and free space") from error
        raise


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged; restore it, or move it away and run this again to rebuild it from the tables"
    )
