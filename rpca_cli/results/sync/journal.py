"""The frames that are judged and not yet committed."""

import base64
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from itertools import starmap
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.records import Blob, FrameResult, Verdict
from rpca_cli.frames import FrameRef
from rpca_cli.results.catalogue.rows import blob_values
from rpca_cli.results.store.contents import holds, stamp_of
from rpca_cli.results.sync.judge import Judged

_SAVING_SECONDS = 2


class Journal:
    """A list of judged frames. With a `path` it saves them there, a line each, so that they outlast a kill.

    That file lies among the staged masks and not in the catalogue. So rows and masks are discarded together,
    and a first run that fails leaves no catalogue behind.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._saved_at = path, time.monotonic()
        self._saved, self._unsaved = list[FrameRef](), list[Judged]()

    def __len__(self) -> int:
        return len(self._saved) + len(self._unsaved)

    def __iter__(self) -> Iterator[Judged]:
        if self._path and self._saved:
            with self._path.open("rb") as file:
                yield from (_decoded(ref, line)[0] for ref, line in zip(self._saved, file, strict=False))
        yield from self._unsaved

    def add(self, judged: Judged) -> None:
        self._unsaved.append(judged)
        if time.monotonic() - self._saved_at > _SAVING_SECONDS:
            self.save()

    def save(self) -> None:
        if self._path and self._unsaved:
            lines = ([stamp_of(one.ref.path), one.files, *vars(one.row).values()] for one in self._unsaved)
            unsaved, self._unsaved = self._unsaved, []
            disk.write(self._path, "".join(f"{_LINE.encode(line)}\n" for line in lines).encode(), append=True)
            self._saved += (one.ref for one in unsaved)
            self._saved_at = time.monotonic()

    def clear(self) -> None:
        self._saved, self._unsaved = [], []

    def resume(self, refs: Iterable[FrameRef]) -> None:
        """Take over an interrupted run's rows, as far as they are whole and are of these very frames."""
        if not (self._path and self._path.exists()):
            return
        size = 0
        with suppress(ValueError, TypeError), self._path.open("rb") as file:
            for ref, line in zip(refs, file, strict=False):
                (_, row, *_), stamp = _decoded(ref, line[: line.rindex(b"\n")])
                is_same = stamp == stamp_of(ref.path) or holds(ref.path, row.content, ref.index is not None)
                if not is_same or (row.frame, row.name) != (ref.frame, ref.name):
                    break
                self._saved.append(ref)
                size += len(line)
        with disk.changing(self._path):
            os.truncate(self._path, size)


def _decoded(ref: FrameRef, line: bytes) -> tuple[Judged, int]:
    stamp, files, *cells = json.loads(line)
    for at, decode in _DECODERS:
        cells[at] = decode(cells[at])
    return Judged(ref, FrameResult(*cells), files), stamp


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return blob_values(value) if isinstance(value, Blob) else value.item()


def _blobs(listed: list[list[Any]]) -> tuple[Blob, ...]:
    return tuple(starmap(Blob, listed))


_LINE = json.JSONEncoder(default=_plain, check_circular=False)
_NOT_PLAIN: dict[str, Callable[[Any], Any]] = {
    "verdict": Verdict,
    "blobs": _blobs,
    "near_misses": _blobs,
    "descriptor": base64.b64decode,
    "thumbnail": base64.b64decode,
}
_DECODERS = [
    (at, _NOT_PLAIN[one.name]) for at, one in enumerate(fields(FrameResult)) if one.name in _NOT_PLAIN
]
