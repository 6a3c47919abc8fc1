"""Writing any table: UTF-8, with commas, and with no cell that a spreadsheet would run as a formula."""

import csv
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import SimpleNamespace

from rpca_cli.core import disk

Cell = str | int | float | None
Row = Sequence[Cell]

_FORMULA_STARTS = {"=", "+", "-", "@", "\t", "\r"}
_BUFFER_BYTES = 1 << 18


def encode_rows(rows: Iterable[Row]) -> bytes:
    lines: list[str] = []
    csv.writer(SimpleNamespace(write=lines.append)).writerows(
        [
            f"./{cell}" if isinstance(cell, str) and cell.lstrip(" ")[:1] in _FORMULA_STARTS else cell
            for cell in row
        ]
        for row in rows
    )
    # Rows end in LF, for awk and cut. Asking csv for that would stop it quoting a CR inside a name.
    return "".join(f"{line[:-2]}\n" for line in lines).encode("utf-8", "backslashreplace")


class TableWriter:
    """Writes a new table in bounded memory. It is complete and synced once the `with` block ends."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path, self._pending = path, bytearray(encode_rows([columns]))
        self.size, self.checksum = len(self._pending), zlib.crc32(self._pending)

    def __enter__(self) -> "TableWriter":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.flush()

    def add(self, rows: Iterable[Row]) -> None:
        self._pending += (content := encode_rows(rows))
        self.size, self.checksum = self.size + len(content), zlib.crc32(content, self.checksum)
        if len(self._pending) > _BUFFER_BYTES:
            self.flush(sync=False)

    def flush(self, sync: bool = True) -> None:
        disk.write(self.path, bytes(self._pending), append=True, sync=sync)
        self._pending.clear()
