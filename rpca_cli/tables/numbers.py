"""The numbers in a column of a user's table, as any locale writes them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from rpca_cli.tables.reading import Row, Table

_SPELLINGS = str.maketrans({"−": "-", "٫": ".", "٬": None, "'": None, "’": None})
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}\s?%?")
_OTHER_MARK = {".": ",", ",": "."}


def read_numbers(table: Table, column: str, under_a_thousand: bool = False) -> list[float | None]:
    """A number for each row, or None for a blank. With `under_a_thousand`, 46,512 can only have decimals."""
    numbers = [unicodedata.normalize("NFKC", row.value(column)).translate(_SPELLINGS) for row in table.rows]
    column_mark = _column_mark(numbers, table.delimiter)
    values: list[float | None] = []
    for row, number in zip(table.rows, numbers, strict=True):
        is_ambiguous = _AMBIGUOUS.fullmatch(number) and not under_a_thousand
        mark = column_mark if is_ambiguous else _decimal_mark(number) or "."
        if mark is None:
            fault = f"{number!r} may have decimals or thousands; add or drop a digit or mark"
            raise table.error(row.line, fault)
        values.append(_value(table, row, column, number, mark) if number else None)
    return values


def _decimal_mark(number: str) -> str | None:
    """A number's last mark, unless that is repeated and so groups thousands."""
    marks = re.findall("[.,]", number)
    if not marks:
        return None
    return _OTHER_MARK[marks[-1]] if marks.count(marks[-1]) > 1 else marks[-1]


def _column_mark(numbers: Sequence[str], delimiter: str) -> str | None:
    """The decimal mark of the unambiguous numbers, else the delimiter's usual one, else None."""
    if marks := {_decimal_mark(number) for number in numbers if not _AMBIGUOUS.fullmatch(number)} - {None}:
        return marks.pop() if len(marks) == 1 else None
    usual = "," if delimiter == ";" else "."
    return None if any(_OTHER_MARK[usual] in number for number in numbers) else usual


def _value(table: Table, row: Row, column: str, number: str, mark: str) -> float:
    ungrouped = re.sub(rf"(?<=\d)[ {_OTHER_MARK[mark]}](?=(\d\d[.,])*\d{{3}}(?!\d))", "", number)
    value = math.nan
    with suppress(ValueError):
        value = float(ungrouped.replace(mark, ".").removesuffix("%"))
    if math.isnan(value):
        raise table.error(row.line, f"the {column} {row[column]!r} is not a number; write it in digits")
    return value / 100 if number.endswith("%") else value
