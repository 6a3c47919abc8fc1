"""The kinds that `categorise --names` is given, on the command line or in a file."""

import csv
import os
from pathlib import Path

from rpca_cli.core.errors import UsageError
from rpca_cli.tables.kinds import fault_of_kind, folded_kind
from rpca_cli.tables.reading import read_text

_MOST_NAMES = 500
_HEADINGS = ("kind", "kinds", "name", "names", "species", "category")


def read_names(given: str) -> dict[str, str]:
    """Each kind with its English phrase, from `fox,renard=red fox`, or a file with a kind on each line."""
    is_file = os.path.isfile(given)  # noqa: PTH113, since a long list of names is too long for a path
    if not is_file and given.lower().endswith((".txt", ".csv", ".tsv")):
        raise UsageError(f"{given} does not exist; name a file, or give the kinds as in --names fox,badger")
    text, is_unicode = read_text(Path(given)) if is_file else (given, True)
    source = given if is_file else "--names"
    if not (is_unicode or text.isascii()) and sum(letter > "\x7f" for letter in text) > len(text) / 6:
        raise UsageError(f"the letters in {source} depend on the code page; save it as UTF-8")
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    delimiter = max(",;\t", key="".join(lines).count)
    rows = [
        [cell for cell in row if cell.strip()]
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    ]
    if len(rows) > 1 and rows[0] and rows[0][0].strip().casefold() in _HEADINGS:
        rows = rows[1:]
    elif len(rows) == 1 or any("=" in cell for row in rows for cell in row):
        rows = [cell.split("=") for row in rows for cell in row]
    if len(rows) > _MOST_NAMES:
        raise UsageError(f"{source} has over {_MOST_NAMES} kinds; keep those that your cameras can see")
    names: dict[str, tuple[str, str]] = {}
    for row in filter(None, rows):
        name, phrase, *more = (" ".join(cell.split()) for cell in (*row, ""))
        if any(more) or not name:
            raise UsageError(
                f"{source} has {', '.join(row)!r}; give each kind a line, as `fox` or `renard=fox`"
            )
        if fault := fault_of_kind(name) or (";" in name and f"{name!r} has a semicolon, which parts kinds"):
            raise UsageError(f"{source}: {fault}")
        if (
            names.setdefault(folded_kind(name), (name, phrase or name))[1].casefold()
            != (phrase or name).casefold()
        ):
            raise UsageError(f"{source} gives {name!r} two meanings; keep one of them")
    return dict(names.values())
