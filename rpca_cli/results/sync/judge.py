"""Judging frames for the catalogue. Their masks are staged, and only their rows come back."""

import base64
import json
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.execution import Executor
from rpca_cli.core.records import Blob, Criteria, FrameResult, Judgement, MinSize, Verdict
from rpca_cli.core.sequence.freshness import sample_of
from rpca_cli.frames import Frame, FrameRef, Reader
from rpca_cli.models import Model
from rpca_cli.results import pipeline
from rpca_cli.results.store.contents import read_identified
from rpca_cli.results.store.frame_files import MaskOutput, judgement_files
from rpca_cli.results.store.staging import write_staged
from rpca_cli.results.sync.models import Part
from rpca_cli.results.sync.scan import SMALLEST

_FLUSH_SECONDS = 2


class Judged(NamedTuple):
    """A frame with its row, the files that were staged for it, and if asked for a sample of its pixels."""

    ref: FrameRef
    row: FrameResult
    files: Sequence[str] = ()
    sample: bytes = b""


@dataclass(frozen=True)
class Judge:
    """How one run judges. Workers get a copy, so it holds no catalogue."""

    staged: Path
    output: MaskOutput
    sensitivity: float
    min_size: MinSize | None
    takes_samples: bool = False

    def criteria(self, model: Model) -> Criteria:
        return Criteria(self.sensitivity, self.output.needs_evidence(model.shape), self.min_size)

    def keep(self, reader: Reader, frame: Frame, judgement: Judgement) -> tuple[list[str], bytes]:
        names = []
        for name, content in judgement_files(frame, judgement, reader, self.output):
            write_staged(self.staged, name, content)
            names.append(name)
        return names, sample_of(frame.observation.pixels) if self.takes_samples and frame.observation else b""

    def apply(self, part: Part, executor: Executor, done: int = 0) -> Generator[Judged, None, None]:
        """Judge by the model as it stands, on all workers, but for the first `done` frames."""
        read, refs, model = partial(read_identified, part.reader), part.refs[done:], part.model
        if not (model and refs):
            yield from (unjudged(read(ref, SMALLEST), part.why) for ref in refs)
            return
        feed, keep = pipeline.Feed(part.refs, read, model.shape, done), partial(self.keep, part.reader)
        with pipeline.judge(model, feed, self.criteria(model), keep, None, executor) as rows:
            for ref, (row, kept) in zip(refs, rows, strict=True):
                yield Judged(ref, row, *kept or ())


def unjudged(frame: Frame, why: str) -> Judged:
    """A frame that cannot be read, or for which there is no model."""
    return Judged(frame.ref, pipeline.row_of(frame if frame.verdict else replace(frame, reason=why)))


class Journal:
    """The rows that a batch has judged so far, a line each. `earlier` counts those of an interrupted run."""

    def __init__(self, path: Path, parts: Sequence[Part]) -> None:
        self._path, self._parts = path, parts
        self.earlier = self._resume()

    def fill(self, judge: Judge, executor: Executor) -> Generator[Judged, None, None]:
        """All the frames, part by part: those that it has, and then the others as they are judged."""
        done, lines, flushed = self.earlier, list[str](), time.monotonic()
        yield from self
        try:
            for part in self._parts:
                with closing(judge.apply(part, executor, done)) as judged:
                    for one in judged:
                        lines.append(_LINE.encode([one.files, *vars(one.row).values()]) + "\n")
                        if time.monotonic() - flushed > _FLUSH_SECONDS:
                            content, lines, flushed = "".join(lines), [], time.monotonic()
                            disk.write(self._path, content.encode(), append=True)
                        yield one
                done = max(done - len(part.refs), 0)
        finally:
            disk.write(self._path, "".join(lines).encode(), append=True)

    def _resume(self) -> int:
        """How many rows it has. One that a kill or a power cut tore is dropped, with all after it."""
        count = size = 0
        with suppress(OSError, ValueError), self._path.open("rb") as file:
            for line in file:
                json.loads(line[: line.rindex(b"\n")])
                count, size = count + 1, size + len(line)
        disk.replace_tail(self._path, size, b"")
        return count

    def __iter__(self) -> Iterator[Judged]:
        refs = (ref for part in self._parts for ref in part.refs)
        with self._path.open(encoding="ascii") as file:
            for ref, (files, *cells) in zip(refs, map(json.loads, file), strict=False):
                for at, decode in _DECODERS:
                    cells[at] = decode(cells[at])
                yield Judged(ref, FrameResult(*cells), files)


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return list(vars(value).values()) if isinstance(value, Blob) else value.item()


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
