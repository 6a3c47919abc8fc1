"""A JSON object that is written as it comes, since its lists may have millions of items."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from rpca_cli.core import disk

_BUFFER_BYTES = 1 << 18


def write_json(path: Path, members: Iterable[tuple[str, Any]]) -> None:
    """A value that is an iterator becomes a list, which is written before the next member is asked for."""
    pending = bytearray()
    for piece in _pieces(members):
        pending += piece.encode()
        if len(pending) > _BUFFER_BYTES:
            disk.write(path, bytes(pending), append=True)
            pending.clear()
    disk.write(path, bytes(pending), append=True, sync=True)


def _pieces(members: Iterable[tuple[str, Any]]) -> Iterator[str]:
    encode = json.JSONEncoder(separators=(",", ":")).encode
    yield "{"
    for place, (key, value) in enumerate(members):
        yield f"{',' * bool(place)}{encode(key)}:"
        if isinstance(value, Iterator):
            yield "["
            yield from (f"{',' * bool(number)}{encode(item)}" for number, item in enumerate(value))
            yield "]"
        else:
            yield encode(value)
    yield "}\n"
