"""Writing the next version of a camera's tables, at a cost that does not grow with their length.

Working out a row is slow, and copying its bytes is not. So the catalogue keeps a bookmark every few rows,
with each table's size and checksum there. Only the rows after the last sound bookmark are worked out again.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from rpca_cli.results.catalogue import Results, labels
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store.table_files import TableFile, TableVersion
from rpca_cli.results.sync.table_rows import GROUPS, columns_of, rows_of
from rpca_cli.tables.writing import Row

_BOOKMARK_ROWS = 128


class NextTables:
    """The next version of one of the `GROUPS`, whose rows have changed from the place or moment `since` on.

    `files` is empty if the tables are up to date. Tables that are not as we left them are written whole.
    """

    def __init__(self, results: Results, group: str, since: float) -> None:
        self._folder, self._catalogue, self._group = results.folder, results.catalogue, group
        self._headings = labels.headings(self._catalogue)
        self._columns = {table: columns_of(table, self._headings) for table in GROUPS[group]}
        self._bookmarks: dict[float, list[Sequence[int]]] = {}
        self.files: list[TableFile] = []
        is_intact = all(map(self._is_intact, self._columns))
        if is_intact and since == math.inf:
            return
        bookmark = queries.bookmark_before(self._catalogue, group, since) if is_intact else None
        self._since, starts = bookmark or (-math.inf, [()] * len(self._columns))
        for (table, columns), start in zip(self._columns.items(), starts, strict=True):
            self.files.append(TableFile(self._folder, table, columns, start))
        self._write()

    def _is_intact(self, table: str) -> bool:
        """Whether the table is as we last wrote it, and has the columns that it should have."""
        notes = self._catalogue.notes
        if (
            not (written := (notes.tables or {}).get(table))
            or notes.columns.get(table) != self._columns[table]
        ):
            return False
        present = TableVersion.of(self._folder / table, [written])
        return bool(present and present.is_among([written]))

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
        """Store the bookmarks and the columns, once the files are in place."""
        if self.files:
            queries.end_writing(self._catalogue, self._group, self._since, self._bookmarks)
            self._catalogue.notes.columns |= self._columns
