"""The one way from frames to results, for the commands and the Python functions.

Workers read chunks of frames with their neighbours, apply the model, and hand each frame's full-size result
to a `keep` function at once. Only rows and what `keep` returns come back, in order, to the `OrderedStage`.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from operator import length_hint
from typing import Generic, TypeVar

import numpy as np

from rpca_cli import models
from rpca_cli.core.execution import Executor, check_cancelled, chunk_length, single_threaded
from rpca_cli.core.records import (
    Criteria,
    Fill,
    FrameResult,
    FrameSource,
    Judgement,
    LearnSettings,
    Observation,
    Progress,
    Restoration,
    Size,
    TimeSource,
    Verdict,
    silent,
)
from rpca_cli.core.sequence.gate import Judge, judge_changes
from rpca_cli.core.sequence.neighbours import Chunk, chunks_with_halo
from rpca_cli.core.sequence.ordered import OrderedStage
from rpca_cli.core.sequence.thumbnails import is_blank, thumbnail_of
from rpca_cli.frames import Frame, FrameRef, FrameSet, key_frame_of
from rpca_cli.models import Model

Item = TypeVar("Item")
Made = TypeVar("Made")
Kept = TypeVar("Kept")

_JUDGING_BYTES_PER_PIXEL = 10
_RESTORING_BYTES_PER_PIXEL = 30
# A process takes as long to start as 80 small frames do. Large ones go mostly on decoding, without the GIL.
_LEAST_FRAMES_FOR_PROCESSES, _MOST_PIXELS_FOR_PROCESSES = 400, 1920 * 1080
# A long chunk skips more unchanged frames, but there must be enough chunks for all workers.
_LEAST_CHUNKS, _LEAST_GATED_FRAMES, _MOST_GATED_FRAMES = 8, 50, 256
_LEAST_VIDEO_FRAMES, _MOST_VIDEO_FRAMES = 60, 600
_FRAMES_PER_PROCESS = 100
_JUDGING_MODULES = (__name__, "rpca_cli.models.scene.backend")
_SCENE_METHODS = ("auto", "deep", "pixels")


@dataclass(frozen=True)
class Feed(Generic[Item]):
    """Frames in order. `read` decodes an item, at any size down to the one given, wherever the work runs.

    The first `done` items have their results from an earlier run, and serve only as neighbours. Frames that
    are `in_memory` are never sent to other processes.
    """

    items: Iterable[Item]
    read: Callable[[Item, Size | None], Frame]
    shape: tuple[int, ...]
    done: int = 0
    in_memory: bool = False


def reads_a_sample(settings: LearnSettings) -> bool:
    """Whether learning needs only a sample of the scene, so that any frame may stand in for its neighbour."""
    return settings.method in _SCENE_METHODS


def learn(
    source: FrameSource,
    settings: LearnSettings,
    frame_weights: np.ndarray | None,
    progress: Progress = silent,
) -> Model:
    with single_threaded() if models.method_named(settings.method).single_threaded else nullcontext():
        return models.learn_model(source, settings, frame_weights, progress)


def learn_categories(
    sources: Mapping[str, FrameSource],
    settings: LearnSettings,
    frame_weights: Mapping[str, np.ndarray] | None,
    progress: Progress = silent,
) -> dict[str, Model]:
    from rpca_cli.models.categories import per_category as categories

    with single_threaded() if models.method_named(settings.method).single_threaded else nullcontext():
        return categories.learn_categories(sources, settings, frame_weights, progress)


def get_ready(executor: Executor, method: str, frames: FrameSet) -> None:
    """Start the workers that `judge` will probably want, so that they load while a model is learnt."""
    is_small = math.prod(frames.shape[:2]) <= _MOST_PIXELS_FOR_PROCESSES
    if method in _SCENE_METHODS and is_small and len(frames) >= _LEAST_FRAMES_FOR_PROCESSES:
        executor.prepare(len(frames) // _FRAMES_PER_PROCESS, _JUDGING_MODULES)


@contextmanager
def judge(
    model: Model,
    feed: Feed[Item],
    criteria: Criteria,
    keep: Callable[[Frame, Judgement], Kept],
    stage: OrderedStage | None,
    executor: Executor,
) -> Iterator[Iterator[tuple[FrameResult, Kept | None]]]:
    """Give each frame's row, with what `keep` made of its judgement if it has one."""
    size, reach = models.decode_size(model, criteria), models.reach(model).judging
    apply: Judge = partial(models.judge_each, model, criteria=criteria)
    length = chunk_length(feed.shape, reach)
    is_steady, has_video = models.is_steady(model), _has_video(feed)
    if size and (is_steady or has_video) and _may_skip(model, criteria):
        apply = partial(judge_changes, apply, reach, size, is_steady)
        wanted = min(math.ceil(length_hint(feed.items) / _LEAST_CHUNKS), _MOST_GATED_FRAMES)
        length = max(length, wanted, _LEAST_VIDEO_FRAMES if has_video else _LEAST_GATED_FRAMES)
    work = _ChunkWork(feed.read, size, apply, partial(_row_and_kept, keep))
    chunks = chunks_with_halo(feed.items, length, reach, _MOST_VIDEO_FRAMES, _key_frame_of)
    processes = length_hint(feed.items) // _FRAMES_PER_PROCESS if _repays_processes(model, feed) else 0
    with _mapped(work, feed, chunks, _JUDGING_BYTES_PER_PIXEL, executor, processes) as rows:
        yield ((stage.follow(row) if stage else row, kept) for row, kept in rows)


def advance(
    model: Model,
    frames: Sequence[Frame],
    elapsed: Sequence[float],
    criteria: Criteria,
    keep: Callable[[Frame, Judgement], Kept],
    stage: OrderedStage,
) -> tuple[Model, Iterator[tuple[FrameResult, Kept | None]]]:
    """Judge usable frames and learn from them. `elapsed` has each one's half-lives since the frame before."""
    seen = [frame.observation for frame in frames if frame.observation]
    model, judgements, warnings = models.advance(model, seen, elapsed, criteria)
    for warning in warnings:
        stage.warn(warning)
    results = (_row_and_kept(keep, *pair) for pair in zip(frames, judgements, strict=True))
    # A learning model renumbers its views, and reports a move itself.
    return model, ((stage.follow(replace(row, view=None)), kept) for row, kept in results)


def restore(
    model: Model,
    feed: Feed[Item],
    fill: Fill,
    criteria: Criteria,
    keep: Callable[[Frame, Restoration | None], Kept],
    executor: Executor,
) -> AbstractContextManager[Iterator[Kept]]:
    """Give what `keep` makes of each frame and its restoration, which is None for an unusable frame."""
    work = _ChunkWork(
        feed.read, None, partial(models.restore_each, model, fill=fill, criteria=criteria), keep
    )
    reach = models.reach(model).restoring
    chunks = chunks_with_halo(
        feed.items, chunk_length(feed.shape, reach), reach, _MOST_VIDEO_FRAMES, _key_frame_of
    )
    return _mapped(work, feed, chunks, _RESTORING_BYTES_PER_PIXEL, executor)


def row_of(frame: Frame, judgement: Judgement | None = None) -> FrameResult:
    """`judgement` is None for a frame that could not be judged."""
    ref, shape = frame.ref, frame.observation and frame.observation.shape
    is_untimed = ref.index is not None and frame.offset is None
    row = FrameResult(
        ref.frame,
        ref.name,
        frame.iso_time,
        frame.verdict or Verdict.SKIPPED,
        reason=frame.reason,
        # A feature vector is one row.
        width=shape[:2][-1] if shape else None,
        height=(shape[0] if len(shape) > 1 else 1) if shape else None,
        time_source=TimeSource.ORDER if is_untimed else frame.time_source or "",
        content=frame.content,
        timestamp=frame.timestamp,
        offset=frame.offset,
    )
    is_faulty = judgement is None or judgement.verdict in (Verdict.OBSTRUCTED, Verdict.CAMERA_MOVED)
    if frame.observation and shape and len(shape) > 1:
        if judgement and judgement.blobs:
            row = replace(row, thumbnail=thumbnail_of(frame.observation.pixels))
        elif is_faulty:
            row = replace(row, is_blank=is_blank(frame.observation.pixels))
    if judgement is None:
        return row
    return replace(
        row,
        verdict=judgement.verdict,
        outlier_fraction=int(np.count_nonzero(judgement.mask)) / judgement.mask.size,
        score=judgement.score,
        blobs=judgement.blobs,
        reason=judgement.reason,
        view=judgement.view,
        advice=judgement.advice,
        near_misses=judgement.near_misses,
        descriptor=judgement.descriptor,
    )


def _may_skip(model: Model, criteria: Criteria) -> bool:
    """Whether a frame that has not changed may take over the last one's judgement.

    It may not under a published method, which is exact, nor if each frame's evidence is asked for. Nor may it
    with --min-size, since a particle changes a frame no more than noise does.
    """
    has_min_size = criteria.min_size or model.meta.get("settings", {}).get("min_size")
    return model.method in _SCENE_METHODS and not criteria.with_evidence and not has_min_size


def _has_video(feed: Feed[Item]) -> bool:
    return isinstance(feed.items, Sequence) and any(map(_key_frame_of, feed.items))


def _key_frame_of(item: object) -> object:
    return key_frame_of(item) if isinstance(item, FrameRef) else None


def _repays_processes(model: Model, feed: Feed[Item]) -> bool:
    return (
        models.holds_gil(model)
        and not feed.in_memory
        and length_hint(feed.items) >= _LEAST_FRAMES_FOR_PROCESSES
        and math.prod(feed.shape[:2]) <= _MOST_PIXELS_FOR_PROCESSES
    )


def _row_and_kept(
    keep: Callable[[Frame, Judgement], Kept], frame: Frame, judgement: Judgement | None
) -> tuple[FrameResult, Kept | None]:
    if judgement is None:
        return row_of(frame), None
    return row_of(frame, judgement), keep(frame, judgement)


@dataclass(frozen=True)
class _ChunkWork(Generic[Item, Made, Kept]):
    """One task for a worker. Frames are decoded as `apply` draws them, and dropped once `keep` has run."""

    read: Callable[[Item, Size | None], Frame]
    size: Size | None
    apply: Callable[[Iterable[Observation | None], range], Iterator[Made]]
    keep: Callable[[Frame, Made | None], Kept]

    def __call__(self, chunk: Chunk[Item]) -> list[Kept]:
        waiting: deque[Frame] = deque()

        def observations() -> Iterator[Observation | None]:
            for place, item in enumerate(chunk.items):
                check_cancelled()
                frame = self.read(item, self.size)
                if place in chunk.wanted:
                    waiting.append(frame)
                yield None if frame.verdict else frame.observation

        kept = []
        for made in self.apply(observations(), chunk.wanted):
            while waiting[0].verdict:
                kept.append(self.keep(waiting.popleft(), None))
            kept.append(self.keep(waiting.popleft(), made))
        kept += [self.keep(frame, None) for frame in waiting]
        assert len(kept) == len(chunk.wanted), "a backend must draw all the frames that are wanted"
        return kept


@contextmanager
def _mapped(
    work: Callable[[Chunk[Item]], list[Kept]],
    feed: Feed[Item],
    chunks: Iterator[Chunk[Item]],
    bytes_per_pixel: int,
    executor: Executor,
    processes: int = 0,
) -> Iterator[Iterator[Kept]]:
    # A chunk that is partly done is worked again whole, so that a resumed run gives the same results.
    done = feed.done
    for chunk in chunks:
        if len(chunk.wanted) > done:
            chunks = chain([chunk], chunks)
            break
        done -= len(chunk.wanted)
    task_bytes = math.prod(feed.shape[:2]) * bytes_per_pixel
    with executor.map(work, chunks, task_bytes=task_bytes, processes=processes) as results:
        yield islice(chain.from_iterable(results), done, None)
