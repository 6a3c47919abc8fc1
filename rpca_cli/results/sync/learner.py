"""Judging frames while their models learn them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from rpca_cli.core.execution import Executor
from rpca_cli.core.records import Size
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.core.sequence.ordered import OrderedStage
from rpca_cli.frames import Frame, FrameRef
from rpca_cli.models import decode_size
from rpca_cli.results import pipeline
from rpca_cli.results.store.contents import CHANGED, SMALLEST, read_identified
from rpca_cli.results.sync.judge import Judge, Judged, unjudged
from rpca_cli.results.sync.models import ModelTable, Part

# The most frames, and the most pixels, in one step of the model and in one task of decoding.
_STEP, _TASK = (48, 48_000_000), (16, 2_000_000)
_BYTES_PER_PIXEL = 20


@dataclass(frozen=True)
class ModelUpdater:
    """Threads decode ahead. Frames are learnt in order, on the calling thread.

    For each of some frames, `elapsed` gives the half-lives that have passed since the frame before it.
    """

    judge: Judge
    models: ModelTable
    executor: Executor
    elapsed: Callable[[list[Frame]], list[float]]
    warn: Callable[[str], None]

    def follow(
        self, parts: Sequence[Part], refs: Sequence[FrameRef], weights: Mapping[str, float]
    ) -> Iterator[list[Judged]]:
        """Judge each frame by its part's model as that then stands, and fold it in. `weights` are by `frame`.

        It yields a step at a time, after which the models agree with the rows so far.
        """
        part_of, sizes = {ref: part for part in parts for ref in part.refs}, self._sizes(parts)
        pixels = max((math.prod(ref.origin.layout.shape[:2]) for ref in refs if ref.origin), default=1)
        step_length, task_length = (max(1, min(frames, most // pixels)) for frames, most in (_STEP, _TASK))

        def read(ref: FrameRef) -> tuple[Size | None, Frame]:
            frame = read_identified(part_of[ref].reader, ref, size := sizes[part_of[ref].file])
            if frame.observation and (weight := weights.get(ref.frame, 1.0)) != 1:
                frame = replace(frame, observation=replace(frame.observation, frame_weight=weight))
            return size, frame

        tasks, task_bytes = batched(refs, task_length), pixels * _BYTES_PER_PIXEL
        with self.executor.map(lambda task: list(map(read, task)), tasks, task_bytes=task_bytes) as decoded:
            for step in batched(chain.from_iterable(decoded), step_length):
                # What was read ahead at a size that the model has since left behind is decoded again.
                frames = [
                    frame if size == sizes[part_of[frame.ref].file] else read(frame.ref)[1]
                    for size, frame in step
                ]
                judged = {
                    one.ref: one
                    for part in parts
                    for one in self._advance(part, [frame for frame in frames if part_of[frame.ref] is part])
                }
                sizes = self._sizes(parts)
                yield [judged.get(frame.ref) or unjudged(frame, part_of[frame.ref].why) for frame in frames]

    def _sizes(self, parts: Sequence[Part]) -> dict[str, Size | None]:
        models = {part.file: self.models[part.file] for part in parts if part.file}
        return {"": SMALLEST} | {
            file: decode_size(one, self.judge.criteria(one)) for file, one in models.items()
        }

    def _advance(self, part: Part, frames: Sequence[Frame]) -> Iterator[Judged]:
        usable = [frame for frame in frames if not frame.verdict and frame.content != CHANGED]
        if part.file and usable:
            model, keep = self.models[part.file], partial(self.judge.keep, part.reader)
            self.models[part.file], rows = pipeline.advance(
                model, usable, self.elapsed(usable), self.judge.criteria(model), keep, OrderedStage(self.warn)
            )
            for frame, (row, kept) in zip(usable, rows, strict=True):
                yield Judged(frame.ref, row, *kept or ())
