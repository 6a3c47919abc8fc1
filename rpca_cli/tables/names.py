"""The kinds that `categorise --names` is given, on the command line or in a file."""

import csv
import os
import unicodedata
from pathlib import Path

from rpca_cli.core.errors import UsageError
from rpca_cli.tables.kinds import fault_of_kind, folded_kind
from rpca_cli.tables.reading import has_columns, read_table, read_text

_MOST_NAMES = 500
_HEADINGS = "kind", "name", "species", "category"


def read_names(given: str) -> dict[str, str]:
    """Each kind with its English phrase, from `fox,renard=red fox` or from a file."""
    is_file = os.path.isfile(given)  # noqa: PTH113, since a long list of names is too long for a path
    if not is_file and given.lower().endswith((".txt", ".csv", ".tsv")):
        raise UsageError(f"{given} does not exist; name a file, or give the kinds as in --names fox,badger")
    source, rows = (given, _rows_of_file(Path(given))) if is_file else ("--names", _rows_of_list(given))
    if is_file and not rows:
        raise UsageError(f"{source} has no kinds; put one on each line")
    if len(rows) > _MOST_NAMES:
        raise UsageError(f"{source} has over {_MOST_NAMES} kinds; keep those that your cameras can see")
    names: dict[str, tuple[str, str]] = {}
    for row in rows:
        name, phrase, *more = (" ".join(unicodedata.normalize("NFC", cell).split()) for cell in (*row, ""))
        if any(more) or not name:
            remedy = "give each kind a line, as `fox` or `renard=fox`"
            raise UsageError(f"{source} has {', '.join(row)!r}; {remedy}")
        if fault := fault_of_kind(name) or (";" in name and f"{name!r} has a semicolon, which parts kinds"):
            raise UsageError(f"{source}: {fault}")
        _, meaning = names.setdefault(folded_kind(name), (name, phrase or name))
        if meaning.casefold() != (phrase or name).casefold():
            raise UsageError(f"{source} gives {name!r} two meanings; keep one of them")
    return dict(names.values())


def _rows_of_file(path: Path) -> list[list[str]]:
    text, is_unicode = read_text(path)
    if not is_unicode and sum(not letter.isascii() for letter in text) > len(text) / 6:
        raise UsageError(f"the letters in {path} depend on the code page; save it as UTF-8")
    for heading in _HEADINGS:
        if has_columns(path, heading, "english"):
            rows = read_table(path, (heading, "english")).rows
            return [[row[heading], row.value("english")] for row in rows if not row[heading].startswith("`")]
    rows_of_list = _rows_of_list(text)
    headers = (at + 1 for at, row in enumerate(rows_of_list) if row[0].casefold().strip() in _HEADINGS)
    return rows_of_list[next(headers, 0) :]


def _rows_of_list(text: str) -> list[list[str]]:
    """On one line, or beside an equals sign, each cell is a kind. Otherwise each line is."""
    lines = [
        line for line in map(str.strip, text.splitlines()) if line[:1] not in "#`" and line[:4] != "sep="
    ]
    delimiter = max(",;\t", key="".join(lines).count)
    rows = [
        list(filter(str.strip, row)) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ]
    if len(rows) == 1 or any("=" in line for line in lines):
        return [cell.split("=") for row in rows for cell in row]
    return list(filter(None, rows))
