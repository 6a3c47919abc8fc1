"""The CSV tables: their columns, their rows, and streaming them to and from disk."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Verdict
from rpca_cli.tables.writing import Cell, Row, TableWriter, encode_rows  # noqa: F401

FRAMES = "frames.csv"
OBJECTS = "objects.csv"
EVENTS = "events.csv"
CAMERAS = "cameras.csv"
NEAR_MISSES = "near_misses.csv"
CONTENTS = ".rpca/contents.csv"
FORMAT_1_COLUMNS = ("frame", "time", "verdict", "outlier_fraction", "objects", "score", "name", "reason")
FORMAT_2_COLUMNS = ("event", "width", "height", "time_source")
BOX_COLUMNS = ("frame", "x", "y", "width", "height", "area", "score")
EVENT_COLUMNS = ("event", "start", "end", "frames", "best_frame", "score")
_OF_FRAMES = ("class", "label", "kind", "kind_source", "count")
_OF_EVENTS = ("class", "kind", "file", "start_offset", "end_offset", "kind_source", "count")
LATER_COLUMNS = (*_OF_FRAMES, *_OF_EVENTS, "unsure")
"""Those that format 3 added."""
_FIRST_VERDICTS = tuple(str(verdict) for verdict in Verdict if verdict != Verdict.UNSURE)
CAMERA_COLUMNS = ("camera", "frames", *_FIRST_VERDICTS, "error", "unsure")
COLUMNS = {
    FRAMES: (*FORMAT_1_COLUMNS, *FORMAT_2_COLUMNS, *_OF_FRAMES),
    OBJECTS: (*BOX_COLUMNS, "class"),
    NEAR_MISSES: (*BOX_COLUMNS, "name"),
    EVENTS: (*EVENT_COLUMNS, *_OF_EVENTS),
    # With this, a lost catalogue can be made again from the tables.
    CONTENTS: ("name", "content", "root", "verdict"),
}
# `camera` was released after the first columns, and stays there.
SURVEY_COLUMNS = {
    name: (*first, "camera", *COLUMNS[name][len(first) :])
    for name, first in {OBJECTS: BOX_COLUMNS, EVENTS: EVENT_COLUMNS, FRAMES: FORMAT_1_COLUMNS}.items()
}


_FORMULA_STARTS = {"=", "+", "-", "@", "\t", "\r"}
_BUFFER_BYTES = 1 << 18


class Verbatim(str):
    """A cell that the user typed into a table, which is written back as it is, even if it is a formula."""


def _parsed(text: TextIO) -> Iterator[list[str]]:
    """The header and then the rows, by whichever delimiter a spreadsheet has put into the header."""
    line = text.readline(_BUFFER_BYTES)
    delimiter = max(",;\t", key=line.count)
    yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    yield from csv.reader(text, delimiter=delimiter)


def header_of(path: Path) -> list[str]:
    """A table's columns; none if it is absent or no table."""
    with suppress(OSError, csv.Error), path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        return next(_parsed(file))
    return []


def read_as_saved(path: Path, column: str, offset: int = 0) -> Iterator[list[str]]:
    """The header and the rows, from the byte `offset` on, of a table that a spreadsheet may have saved.

    Any title above the line that names `column` is passed over.
    """
    with path.open("rb") as file:
        content = file.readline()
        file.seek(offset or len(content))
        content += file.read()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        from charset_normalizer import from_bytes

        text = str(from_bytes(content).best() or "")
    header = re.search(rf'(?im)^(.*[,;\t])?[ "]*{column}[ "]*([,;\t]|\r?$)', text[:_BUFFER_BYTES])
    return _parsed(io.StringIO(text[header.start() if header else 0 :], newline=""))


def are_of_older_format(folder: Path) -> bool:
    header = header_of(folder / FRAMES)
    return bool(header) and "kind_source" not in header


def read_table(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> Iterator[dict[str, str]]:
    """Yield the rows of one of our tables, with names as they were before the formula guard.

    An `optional` column that the table lacks is blank.
    """
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            header = next(rows := _parsed(file))
            for cells in filter(None, rows):
                row = dict.fromkeys((*optional, *header), "") | dict(zip(header, cells, strict=False))
                yield {column: row[column].removeprefix("./") for column in (*columns, *optional)}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; run `rpca detect-outliers` again") from error
    except (KeyError, ValueError, csv.Error):
        raise damaged_table(path) from None


def damaged_table(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, or was saved in another form; restore it, or move it away to begin anew"
    )
