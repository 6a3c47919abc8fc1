"""A private table on disk, for putting in order more values than memory should hold."""

import pickle
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import gettempdir
from typing import Generic, Self, TypeVar

from rpca_cli.results.catalogue.database import Catalogue

Value = TypeVar("Value")


class Scratch(Generic[Value]):
    """Values under keys of text, which need not be unique. It is gone when the `with` block ends."""

    def __enter__(self) -> Self:
        self._database = Catalogue(Path(gettempdir()))
        self._database.execute("CREATE TABLE kept (key TEXT, id INTEGER, value BLOB)")
        self._database.execute("CREATE INDEX kept_by_key ON kept (key, id)")
        self._ids = count()
        self._database.execute("BEGIN")
        return self

    def __exit__(self, *details: object) -> None:
        self._database.close()

    def add(self, key: str, value: Value) -> None:
        self._database.execute("INSERT INTO kept VALUES (?, ?, ?)", key, next(self._ids), pickle.dumps(value))

    def under(self, key: str) -> list[Value]:
        rows = self._database.select("SELECT value FROM kept WHERE key = ? ORDER BY id", key)
        return [pickle.loads(row["value"]) for row in rows]

    def __iter__(self) -> Iterator[Value]:
        """In order of key, and then as they were added."""
        rows = self._database.paged("SELECT * FROM kept", "kept", ("key", "id"))
        return (pickle.loads(row["value"]) for row in rows)
