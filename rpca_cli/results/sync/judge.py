"""Judging frames for the catalogue. Their masks are staged, and only their rows come back."""

import json
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core.execution import Executor
from rpca_cli.core.records import DETECTOR_VERSION, Criteria, FrameResult, Judgement, MinSize
from rpca_cli.core.sequence.freshness import sample_of
from rpca_cli.frames import Frame, FrameRef, InputOptions, Reader
from rpca_cli.models import Model, method_named
from rpca_cli.results import pipeline
from rpca_cli.results.catalogue import StoredFrame
from rpca_cli.results.store.contents import SMALLEST, content_of, hash_of, read_identified
from rpca_cli.results.store.frame_files import MaskOutput, judgement_files
from rpca_cli.results.store.staging import write_staged
from rpca_cli.results.sync.models import Part


class Judged(NamedTuple):
    """A frame with its row, and the `files` that were staged for it.

    `sample` has some of its pixels, by which `update` notices a frozen picture. A frame that was judged
    before has its `earlier` row. It can raise an alert only if it `is_news`.
    """

    ref: FrameRef
    row: FrameResult
    files: Sequence[str] = ()
    sample: bytes = b""
    earlier: StoredFrame | None = None
    is_news: bool = True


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

    def judged_by(self, model: Model, reading: InputOptions, rank: int | None) -> str:
        """Text that changes with the detector's version and with every setting that can change a judgement.

        What the model has learnt is left out, since `update` changes that with every frame.
        """
        learnt, paths = model.meta.get("settings", {}), method_named(model.method).path_parameters
        maps = [
            str(given) for given in (reading.pixel_weights, reading.missing, reading.roi, *reading.ignore)
        ]
        settings = {
            **learnt,
            "params": {name: value for name, value in learnt.get("params", {}).items() if name not in paths},
            "method": model.method,
            "rank": rank or learnt.get("rank"),
            "sensitivity": float(self.sensitivity),
            "min_size": str(self.min_size or learnt.get("min_size")),
            "maps": [Path(given).is_dir() or content_of(given) or given for given in maps],
            "reading": [reading.channel, reading.interval, reading.dates],
        }
        digest = hash_of(json.dumps(settings, sort_keys=True, default=str))
        return f"v{DETECTOR_VERSION}-{digest % 2**32:08x}"

    def keep(self, reader: Reader, frame: Frame, judgement: Judgement) -> tuple[list[str], bytes]:
        """Stage the frame's mask and overlay. Returns their names, and the sample of its pixels."""
        names = []
        for name, content in judgement_files(frame, judgement, reader, self.output):
            write_staged(self.staged, name, content)
            names.append(name)
        return names, sample_of(frame.observation.pixels) if self.takes_samples and frame.observation else b""

    def apply(self, part: Part, executor: Executor, done: int = 0) -> Generator[Judged, None, None]:
        """Judge the part's frames on all workers, without learning. The first `done` are passed over."""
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
