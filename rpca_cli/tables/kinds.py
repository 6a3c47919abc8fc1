"""The table that `categorise` writes, and kinds as people type them into any table."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from rpca_cli.models.categories.categoriser import UNKNOWN
from rpca_cli.tables.reading import Names, Row, Table, read_table

KINDS = "kinds.csv"
_MATCH_COLUMNS = ("frame", "category", "uncertainty", "distance", "runner_up")
# `guess` repeats the model's answer, so that a correction of `category` can be told from it.
COLUMNS = (*_MATCH_COLUMNS, "guess")
EVENT_COLUMNS = (*_MATCH_COLUMNS, "event", "start", "guess", "content")

_LONGEST_KIND = 100
# Letters that the code pages of western and of central Europe have in the same places.
_PLAIN_IN_ANY_CODE_PAGE = re.compile(r"(?=.*[a-z])(?:[ -~]|[áâäçéëíîóôöúüýß](?![^ -~]{2}))*", re.IGNORECASE)


def read_kinds(path: Path) -> Table:
    return read_table(path, EVENT_COLUMNS[:2], EVENT_COLUMNS[2:])


def is_corrected(table: Table, row: Row) -> bool:
    """Whether someone typed its category. Without `guess`, only a typed runner-up or a typed row shows it."""
    category = unguarded(row.value("category")).casefold()
    if "guess" in table.columns:
        return category != unguarded(row.value("guess")).casefold()
    is_unanswered = "uncertainty" in table.columns and not row["uncertainty"]
    return bool(category) and (is_unanswered or category == unguarded(row["runner_up"]).casefold())


def unguarded(cell: str) -> str:
    """The text without the mark that keeps a spreadsheet from running it, and with single spaces."""
    return " ".join(re.sub(r"^(?:\./|')\s*(?=[-=+@])", "", cell).split())


class KindSpellings:
    """Reads a table's kinds, so that `Fox` and `fox` are one: as it is `known`, else as it first comes."""

    def __init__(self, table: Table, known: Iterable[str]) -> None:
        self._table, self.known = table, list(dict.fromkeys(filter(None, known)))
        self._names = Names(self.known, table)
        self._spellings = {folded_kind(kind): kind for kind in reversed(self.known)}

    def several(self, row: Row, column: str) -> list[str]:
        """The kinds in a cell, which semicolons part."""
        cell = row.value(column)
        parts = [cell] if folded_kind(cell) in self._spellings else cell.split(";")
        return list(filter(None, (self._spelt(row, part) for part in parts)))

    def of(self, row: Row, column: str) -> str:
        return self._spelt(row, row.value(column))

    def _spelt(self, row: Row, cell: str) -> str:
        """The kind in its one spelling, or blank for `unknown`."""
        kind = unguarded(cell)
        if not (self._table.is_unicode or kind.isascii() or _PLAIN_IN_ANY_CODE_PAGE.fullmatch(kind)):
            place = self._names.place(kind) if re.search("[A-Za-z]{3}", kind) else None
            if place is None:
                fault = f"the letters of {kind!r} depend on the code page; save the table as CSV UTF-8"
                raise self._table.error(row.line, fault)
            return self.known[place]
        if fault := fault_of_kind(kind):
            raise self._table.error(row.line, fault)
        return "" if folded_kind(kind) == UNKNOWN else self._spellings.setdefault(folded_kind(kind), kind)


def fault_of_kind(kind: str) -> str:
    """Why this cannot be a kind's name, or blank."""
    if len(kind) > _LONGEST_KIND or any(unicodedata.category(letter) == "Cc" for letter in kind):
        return f"{kind[:40]!r} is no name for a kind; give plain text of up to {_LONGEST_KIND} letters"
    return ""


def folded_kind(kind: str) -> str:
    return unicodedata.normalize("NFKC", kind).casefold()
