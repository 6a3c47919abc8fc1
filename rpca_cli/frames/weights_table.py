"""`--frame-weights`: a table of `frame,weight`, as a spreadsheet in any locale saves it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_cli.errors import InputError
from rpca_cli.frames.formats import suffix_of

_LARGEST_BYTES = 200_000_000
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "latin_1"]
_DELIMITERS = ";\t,|"
_SPELLINGS = str.maketrans({"−": "-", "٫": ".", "٬": None, "'": None, "’": None})
_SPACED_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?")


class _Row(NamedTuple):
    line: int
    frame: str
    weight: str


class _BadRowError(Exception):
    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"line {line}: {fault}")


def read_frame_weights(table: Path, frames: Sequence[str], left_out: Iterable[str] | None = ()) -> np.ndarray:
    """The weight of each of `frames`, 1 where it is not listed.

    A row may also name one of `left_out`, or anything at all if that is None.
    """
    text, is_unicode = _text(table)
    names = _Names([*frames, *(left_out or ())], is_unicode)
    weights: dict[int, tuple[float, int]] = {}
    try:
        rows, delimiter = _rows(text, names)
        mark = _decimal_mark(rows, delimiter)
        for row in rows:
            weight, place = _weight(row, mark), names.place(row.frame)
            if place is None and left_out is not None:
                example = f"such as {frames[0]!r}, and save the table as CSV UTF-8"
                raise _BadRowError(row.line, f"no frame is called {row.frame!r}; use names {example}")
            if place is not None and weights.setdefault(place, (weight, row.line))[0] != weight:
                fault = f"{row.frame!r} has another weight on line {weights[place][1]}; keep one of them"
                raise _BadRowError(row.line, fault)
    except _BadRowError as error:
        raise InputError(f"{table}, {error}") from None
    result = np.array([weights.get(place, (1.0,))[0] for place in range(len(frames))])
    if not result.any():
        raise InputError(f"{table} gives every frame the weight 0; give some of them more")
    return result


def _text(table: Path) -> tuple[str, bool]:
    """The text, and whether it was saved as Unicode."""
    from charset_normalizer import from_bytes

    try:
        with table.open("rb") as file:
            data = file.read(_LARGEST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {table}: {error.strerror}; check the path") from None
    if len(data) > _LARGEST_BYTES:
        raise InputError(
            f"{table} is over {_LARGEST_BYTES // 10**6} MB; list only the weights that are not 1"
        )
    text = (
        None
        if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0"))
        else from_bytes(data, threshold=math.inf, cp_isolation=_ENCODINGS).best()
    )
    if text is None:
        raise InputError(f"{table} is not a text table; save it from the spreadsheet as CSV UTF-8")
    return str(text), text.encoding.startswith("utf")


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b\u200e\u200f\x1a").strip()


class _Names:
    """Finds the frame that a row means, also without its suffix or in another case if that is unambiguous."""

    def __init__(self, frames: Sequence[str], is_unicode: bool) -> None:
        self._is_unicode = is_unicode
        self._exact = {_spelling(frame): place for place, frame in enumerate(frames)}
        self._loose: dict[str, set[int]] = {}
        for name, place in self._exact.items():
            for spelling in (name, name if "#" in name else name[: len(name) - len(suffix_of(name))]):
                self._loose.setdefault(self._loosened(spelling), set()).add(place)

    def place(self, cell: str) -> int | None:
        name = _spelling(cell)
        # A spreadsheet may show a stack's index as 12.0, and its NAME is 000012.
        index = re.fullmatch(r"0*(\d+?)(?:[.,]0{1,2})?", name)
        for spelling in (name, name.removeprefix("'"), index[1] if index else name):
            if spelling in self._exact:
                return self._exact[spelling]
            if len(found := self._loose.get(self._loosened(spelling), set())) == 1:
                return min(found)
        return None

    def _loosened(self, name: str) -> str:
        # Outside Unicode a file does not say which letters its upper bytes, or pairs of bytes, stand for.
        known = name if self._is_unicode else re.sub(r"(?:[^\0-\x7f][@-~]?)+", "?", name)
        return unicodedata.normalize("NFKC", known).casefold()


def _spelling(frame: str) -> str:
    return _tidy(frame).replace("\\", "/").removeprefix("./")


def _split(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        lines = [(reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise _BadRowError(reader.line_num, f"{error}; save the table again as CSV") from None
    return [(line, cells) for line, cells in lines if any(cells)]


def _rows(text: str, names: _Names) -> tuple[list[_Row], str]:
    """The rows below the header, and the delimiter. Titles and other columns are passed over."""
    for delimiter in _DELIMITERS:
        lines = _split(text, delimiter)
        for at, (_, cells) in enumerate(lines):
            header = [cell.casefold().lstrip("# ").removesuffix("s") for cell in cells]
            if "frame" in header and "weight" in header:
                body = [(line, row) for line, row in lines[at + 1 :] if row != cells]
                return _columns(body, header.index("frame"), header.index("weight"), cells, names), delimiter
    # Two columns need no header, or may have one in the user's language.
    for delimiter in _DELIMITERS:
        lines = _split(text, delimiter)
        for at, (_, cells) in enumerate(lines[:2]):
            if len(cells) > 1 and not any(cells[2:]) and names.place(cells[0]) is not None:
                headed = at == 1 and not any(map(str.isdigit, lines[0][1][-1]))
                return _columns(lines[1:] if headed else lines, 0, 1, cells, names), delimiter
    raise _BadRowError(1, "no columns are called frame and weight; begin the table with 'frame,weight'")


def _columns(
    lines: list[tuple[int, list[str]]], frame: int, weight: int, header: list[str], names: _Names
) -> list[_Row]:
    rows, width = [], max(at for at, title in enumerate(header) if title) + 1
    for line, cells in lines:
        cells = cells + [""] * (width - len(cells))
        if cells[0].startswith("#") and names.place(cells[frame]) is None:
            continue
        if any(cells[width:]):
            raise _BadRowError(line, "it has more cells than the header; put quotes around any with a comma")
        number = _SPACED_THOUSANDS.sub(
            "", unicodedata.normalize("NFKC", cells[weight]).translate(_SPELLINGS)
        ).replace(" %", "%")
        rows.append(_Row(line, cells[frame], number))
    return rows


def _decimal_mark(rows: list[_Row], delimiter: str) -> str | None:
    """The mark that the column's clear numbers use, else the delimiter's usual one, else None."""
    marks = {_own_mark(row.weight) for row in rows if not _EITHER_WAY.fullmatch(row.weight)} - {None}
    if marks:
        return marks.pop() if len(marks) == 1 else None
    usual = "," if delimiter == ";" else "."
    return None if any(_other(usual) in row.weight for row in rows) else usual


def _other(mark: str) -> str:
    return "." if mark == "," else ","


def _own_mark(number: str) -> str | None:
    marks = re.findall("[.,]", number)
    if not marks:
        return None
    return _other(marks[-1]) if marks.count(marks[-1]) > 1 else marks[-1]


def _weight(row: _Row, column_mark: str | None) -> float:
    mark = column_mark if _EITHER_WAY.fullmatch(row.weight) else _own_mark(row.weight) or "."
    if mark is None:
        raise _BadRowError(
            row.line, f"{row.weight!r} may have decimals or thousands; add or drop a digit or mark"
        )
    grouped = rf"\d+|\d{{1,3}}(?:[{_other(mark)}]\d{{2,3}})*[{_other(mark)}]\d{{3}}"
    match = re.fullmatch(rf"([-+]?(?:{grouped})?(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?)(%?)", row.weight)
    try:
        weight = float(match[1].replace(_other(mark), "").replace(mark, ".") if match else "")
    except ValueError:
        raise _BadRowError(
            row.line, f"the weight {row.weight!r} is not a number; give one such as 0.5"
        ) from None
    if weight < 0 or not math.isfinite(weight):
        raise _BadRowError(
            row.line, f"the weight {row.weight} is negative or too large; weights are 0 or more"
        )
    return weight / 100 if match and match[2] else weight
