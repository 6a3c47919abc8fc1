"""A user's table as any spreadsheet saves it: with any separator, a title above the header, blank rows."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from operator import not_
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core.errors import InputError
from rpca_cli.frames.formats import suffix_of

_LARGEST_MB, _MOST_TITLE_LINES = 200, 10
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
# The first that fits is taken. A short table cannot show which legacy code page it has.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_DELIMITERS = ";\t,|"
_NO_VALUE = ("na", "n/a", "#n/a", "nan", "null", "-")

_Lines = list[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class Row:
    """`row["frame"]` is a cell, blank if it is absent. `place` is the index of the frame that it names."""

    line: int
    cells: dict[str, str]
    place: int | None = None

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def value(self, column: str) -> str:
        """The cell, or blank where it is what R, pandas or a spreadsheet writes for no value."""
        return "" if self[column].casefold() in _NO_VALUE else self[column]


@dataclass(frozen=True)
class Table:
    """`columns` are those asked for that it has, and `others` the headings of the rest."""

    path: Path
    delimiter: str
    is_unicode: bool
    columns: Sequence[str] = ()
    others: Sequence[str] = ()
    rows: Sequence[Row] = ()

    def error(self, line: int, fault: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {fault}")


class WrittenTable(NamedTuple):
    header: list[str]
    rows: list[dict[str, str]]


class Names:
    """Finds the name that a cell means, also without its suffix or in another case if only one fits."""

    def __init__(self, names: Sequence[str], table: Table) -> None:
        self._is_unicode = table.is_unicode
        self._exact = {_as_path(_tidy(name)): place for place, name in enumerate(names)}
        self._loose: dict[str, set[int]] = {}
        for name, place in self._exact.items():
            for spelling in (name, name if "#" in name else name[: len(name) - len(suffix_of(name))]):
                self._loose.setdefault(self._loosened(spelling), set()).add(place)

    def place(self, cell: str) -> int | None:
        name = _as_path(cell)
        # A spreadsheet may show a stack's index as 12.0, and its NAME is 000012.
        for spelling in (name, name.removeprefix("'"), re.sub(r"^0*(\d+?)(?:[.,]00?)?$", r"\1", name)):
            if spelling in self._exact:
                return self._exact[spelling]
            if len(found := self._loose.get(self._loosened(spelling), set())) == 1:
                return min(found)
        return None

    def _loosened(self, name: str) -> str:
        # In an unknown code page, any byte above ASCII, or pair of bytes, may be any letter.
        known = name if self._is_unicode else re.sub(r"(?:[^\0-\x7f][@-~]?)+", "?", name)
        return unicodedata.normalize("NFKC", known).casefold()


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), aliases: Mapping[str, str] = {}
) -> Table:
    """The cells of these columns. `aliases` gives the column that another heading stands for.

    Titles and comments are passed over.
    """
    text, is_unicode = read_text(path)
    return _parsed(Table(path, "", is_unicode), text, required, optional, aliases, lambda cell: False)


def read_written(path: Path, required: Sequence[str], known: Sequence[str] = ()) -> WrittenTable:
    """A table that we wrote, which a spreadsheet may have saved since.

    Its cells hold file names, so they are not tidied. A `known` column that it lacks is blank.
    """
    text, spelt = read_text(path, math.inf)[0], {name.casefold(): name for name in (*known, *required)}
    with suppress(csv.Error):
        for delimiter in _DELIMITERS:
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
            for cells in islice(lines, _MOST_TITLE_LINES):
                header: list[str] = []
                for cell in cells:
                    name = spelt.get(cell.strip().casefold(), cell.strip())
                    name = cell.strip() if name in cells else name
                    header.append(name + "_2" * (name in header))
                if set(required) <= set(header):
                    blank = dict.fromkeys((*known, *header), "")
                    # A name may start with a space, unless the header shows that every cell was given one.
                    space = " " * all(cell.startswith(" ") for cell in cells[1:] or [""])
                    rows = (row for row in lines if "".join(row).strip())
                    unguarded = (
                        [cell.removeprefix(space).removeprefix("./") for cell in row] for row in rows
                    )
                    return WrittenTable(header, [blank | dict(zip(header, row)) for row in unguarded])  # noqa: B905
    raise InputError(f"{path} is damaged, or was saved in another form; restore it, or move it away")


def has_columns(path: Path, *columns: str) -> bool:
    """Whether it is a table with a header that names these."""
    with suppress(InputError, csv.Error):
        return any(_readings(read_text(path)[0], columns, {}, lambda cell: False))
    return False


def read_frame_table(
    path: Path,
    column: str,
    frames: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] = {},
) -> Table:
    """A table of `frame` and `column`, with each row's `place` among `frames`, or None if it names none."""
    text, is_unicode = read_text(path)
    blank = Table(path, "", is_unicode)
    names = Names(frames, blank)
    table = _parsed(
        blank, text, ("frame", column), optional, aliases, lambda cell: names.place(cell) is not None
    )
    return replace(table, rows=[replace(row, place=names.place(row["frame"])) for row in table.rows])


def _parsed(
    blank: Table,
    text: str,
    required: Sequence[str],
    optional: Sequence[str],
    aliases: Mapping[str, str],
    is_frame: Callable[[str], bool],
) -> Table:
    try:
        delimiter, headings, header, lines = next(_readings(text, required, aliases, is_frame))
    except (StopIteration, csv.Error):
        listed = " and ".join(filter(None, (", ".join(required[:-1]), required[-1])))
        raise InputError(
            f"{blank.path} is not a table with the columns {listed}; begin it with {','.join(required)!r}"
        ) from None
    places = {name: header.index(_key(name)) for name in (*required, *optional) if _key(name) in header}
    for name, at in places.items():
        if header.count(header[at]) > 1:
            raise InputError(f"{blank.path} has two columns for {name}; delete or rename one of them")
    columns = list(places)
    others = {
        name: at for at, name in enumerate(headings) if at not in places.values() and name not in places
    }
    places |= others
    rows = []
    for line, cells in lines:
        if cells[0].startswith("#") and not is_frame(cells[0]):
            continue
        if len(cells) > len(header):
            raise blank.error(line, "it has more cells than the header; put quotes around any with a comma")
        rows.append(Row(line, {name: cells[at] for name, at in places.items() if at < len(cells)}))
    return replace(blank, delimiter=delimiter, columns=columns, others=list(others), rows=rows)


def read_text(path: Path, largest_mb: float = _LARGEST_MB) -> tuple[str, bool]:
    """The text, and whether it was saved as Unicode."""
    from charset_normalizer import from_bytes

    try:
        if path.stat().st_size > largest_mb * 10**6:
            raise InputError(f"{path} is over {largest_mb} MB; leave out the rows and columns that you can")
        with path.open("rb") as file:
            data = file.read(-1 if path.is_file() else _LARGEST_MB * 10**6)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path") from None
    readings = from_bytes(data, threshold=math.inf, cp_isolation=_ENCODINGS)
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None or data.startswith(_WORKBOOKS):
        raise InputError(f"{path} is not a text table; save it from the spreadsheet as CSV UTF-8")
    return str(text), text.encoding.startswith("utf")


def _readings(
    text: str, required: Sequence[str], aliases: Mapping[str, str], is_frame: Callable[[str], bool]
) -> Iterator[tuple[str, list[str], list[str], _Lines]]:
    """The delimiter, headings, their keys and the rows of each way to read the text, the surest first."""
    keys, others = list(map(_key, required)), {_key(other): _key(name) for other, name in aliases.items()}
    for delimiter in _DELIMITERS:
        lines = _split(text, delimiter)
        for at, (_, cells) in enumerate(lines):
            found = list(map(_key, cells)) if len(cells) >= len(keys) else []
            header = [key if others.get(key) in found else others.get(key, key) for key in found]
            if set(keys) <= set(header):
                yield delimiter, cells, header, [line for line in lines[at + 1 :] if line[1] != cells]
    # A frame and one value need no header, or may have one in the user's language.
    for delimiter in _DELIMITERS:
        lines = _split(text, delimiter)
        for at, (_, cells) in enumerate(lines[:2]):
            if len(cells) == 2 and is_frame(cells[0]):
                headed = at == 1 and not any(map(str.isdigit, "".join(lines[0][1][1:])))
                yield delimiter, keys, keys, lines[headed:]


def _key(heading: str) -> str:
    """The same for `clock_offset`, `Clock offset` and `# ClockOffsets`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading)).casefold().removesuffix("s")


def _split(text: str, delimiter: str) -> _Lines:
    """The number and the cells of each line that has any, without empty cells at its end."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    lines = [(reader.line_num, list(dropwhile(not_, map(_tidy, reversed(cells))))) for cells in reader]
    return [(line, cells[::-1]) for line, cells in lines if cells]


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip().strip("\ufeff\u200b\u200e\u200f\x1a").strip()


def _as_path(frame: str) -> str:
    return frame.replace("\\", "/").removeprefix("./")
