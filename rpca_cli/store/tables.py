"""The CSV tables: their columns, their rows, and streaming them to and from disk."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from rpca_cli.errors import InputError
from rpca_cli.frames import Frame
from rpca_cli.records import Blob, Judgement, Verdict
from rpca_cli.store import disk

FRAMES = "frames.csv"
OBJECTS = "objects.csv"
FRAME_COLUMNS = ("frame", "time", "verdict", "outlier_fraction", "objects", "score", "name", "reason")
OBJECT_COLUMNS = ("frame", "x", "y", "width", "height", "area", "score")

Row = Sequence[str | int | float | None]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_BUFFER_BYTES = 1 << 18


@dataclass(frozen=True)
class FrameResult:
    """What the two tables say about one frame."""

    frame: str
    name: str
    time: str
    verdict: Verdict
    outlier_fraction: float = 0.0
    score: float = 0.0
    blobs: tuple[Blob, ...] = ()
    reason: str = ""
    view: int | None = None

    @classmethod
    def of(cls, frame: Frame, judgement: Judgement | None) -> "FrameResult":
        """`judgement` is None for a frame that could not be judged."""
        known = frame.ref.frame, frame.ref.name, frame.iso_time
        if judgement is None:
            return cls(*known, frame.verdict or Verdict.SKIPPED, reason=frame.reason)
        fraction = int(np.count_nonzero(judgement.mask)) / judgement.mask.size
        return cls(
            *known,
            judgement.verdict,
            fraction,
            judgement.score,
            judgement.blobs,
            judgement.reason,
            judgement.view,
        )

    def frame_row(self) -> Row:
        figures = _decimal(self.outlier_fraction, 6), len(self.blobs), _decimal(self.score, 4)
        return self.frame, self.time, self.verdict, *figures, self.name, self.reason

    def object_rows(self) -> list[Row]:
        return [(self.frame, b.x, b.y, b.width, b.height, b.area, _decimal(b.score, 4)) for b in self.blobs]


def _decimal(value: float, places: int) -> str:
    """Never in exponent form, which `sort -n` misreads."""
    return f"{value:.{places}f}"


def encode_rows(rows: Iterable[Row]) -> bytes:
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(map(_as_text, row) for row in rows)
    # Rows end in LF, for awk and cut. Asking csv for that would stop it quoting a CR inside a name.
    return "".join(f"{line[:-2]}\n" for line in lines).encode("utf-8", "backslashreplace")


def _as_text(cell: str | int | float | None) -> str | int | float | None:
    return f"./{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


class TableWriter:
    """Writes a new table in bounded memory. It is complete and synced once the `with` block ends."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path = path
        self._pending = bytearray(encode_rows([columns]))

    def __enter__(self) -> "TableWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self._flush(sync=True)

    def add(self, rows: Iterable[Row]) -> None:
        self._pending += encode_rows(rows)
        if len(self._pending) > _BUFFER_BYTES:
            self._flush(sync=False)

    def _flush(self, sync: bool) -> None:
        disk.write(self._path, bytes(self._pending), append=True, sync=sync)
        self._pending.clear()


def read_table(path: Path, columns: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yield the rows of one of our tables, with names as they were before the formula guard."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            for row in csv.DictReader(file, restval=""):
                yield {column: row[column].removeprefix("./") for column in columns}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; run `rpca detect-outliers` again") from error
    except (KeyError, ValueError, csv.Error):
        raise damaged_table(path) from None


def damaged_table(path: Path) -> InputError:
    return InputError(f"{path} is damaged, or was saved in another form; run `rpca detect-outliers` again")
