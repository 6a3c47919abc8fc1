"""Which frames `update` judges in one run, and by which models."""

import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial

import numpy as np

from rpca_cli import models
from rpca_cli.core.execution import Executor
from rpca_cli.core.maps import comparable
from rpca_cli.core.records import Verdict
from rpca_cli.frames import Frame, FrameRef, Reader, require_channel, split_by_camera, stack_notices
from rpca_cli.frames.naming import plain_name
from rpca_cli.frames.picture import Layout
from rpca_cli.frames.views import find_views, with_views
from rpca_cli.models.scene import DEFAULT_HALF_LIFE
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store.documents import MODEL
from rpca_cli.results.store.ownership import claim_model
from rpca_cli.results.sync.arrivals import Arrivals
from rpca_cli.results.sync.judge import Judge, Judged
from rpca_cli.results.sync.learner import ModelUpdater
from rpca_cli.results.sync.models import ModelTable, Part
from rpca_cli.results.sync.session import Sync
from rpca_cli.tables.weights import read_frame_weights
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.parts import learn_parts
from rpca_cli.workflows.presets import DetectOptions
from rpca_cli.workflows.update.settings import COMMAND, State, UpdateOptions

FRAMES_NEEDED, _NEEDED_FOR_ANOTHER_MODEL = 20, 12
# Under --half-life a backlog starts from this many frames, so that the rest fade as they would have live.
_FIRST_FRAMES = 60
_FILES_TO_RELEARN_FROM = 200
# However long the camera was silent, one frame must not wipe out what the model knows.
_MOST_HALF_LIVES = 1.0
_NO_MODEL = "it has another shape than the model, and is skipped until there are more like it"

Steps = Generator[Sequence[Judged], None, None]
"""After each, the models agree with the rows so far, so that a commit may follow."""


@dataclass
class CatchUp:
    """`total` counts the frames to judge, so far as known, and `waiting` those that lack a first model."""

    sync: Sync
    job: Job
    options: DetectOptions
    upkeep: UpdateOptions
    state: State
    arrivals: Arrivals
    table: ModelTable
    executor: Executor
    feedback: Feedback
    total: int = 0
    waiting: int | None = None

    def __post_init__(self) -> None:
        note = self.sync.catalogue.note
        self.notes = {"views": note("views", {}), "settled": note("settled", 0)}

    @cached_property
    def judge(self) -> Judge:
        """Made late, so that an idle run stages nothing."""
        return self.options.judge(self.job, self.sync.stage(COMMAND), takes_samples=True)

    def steps(self) -> Steps:
        if self.table.main:
            self._note_new_views()
            yield from self._follow(self._chosen(self.arrivals.new))
            yield from self._settle()
        else:
            yield from self._begin()

    def _chosen(self, refs: Sequence[FrameRef]) -> list[FrameRef]:
        """Those that --every lets through, with their names and cameras."""
        chosen, reading = [], self.job.reading
        for ref in with_views(refs, self.notes["views"]):
            self.state.offered += bool(ref.origin)
            if not ref.origin or (self.state.offered - 1) % reading.every == 0:
                chosen.append(ref)
        if chosen and not self.sync.catalogue.counts().frames:
            # Later on, a frame whose mask would replace a file gets another name instead.
            possible = self.options.output.possible_files
            self.sync.require_free(file for ref in chosen for file in possible(plain_name(ref), (1, 1)))
            require_channel(chosen, reading.channel)
        for notice in stack_notices(chosen) if not self.state.dtype else ():
            self.sync.say_once(notice)
        self.total += len(chosen)
        return self.arrivals.named(chosen)

    def _begin(self) -> Steps:
        """Learn the first model, or one that was lost, if there are frames enough. Else they wait."""
        reading, earlier = self.job.reading, self.arrivals.recent(_FILES_TO_RELEARN_FROM)
        usable = [*earlier, *(ref for ref in self.arrivals.new if ref.origin)]
        enough = max((len(group.refs) for group in split_by_camera(usable)), default=0) // reading.every
        if enough < FRAMES_NEEDED:
            self.waiting = enough
            yield from self._follow(self._chosen(self.arrivals.keep_waiting()))
            return
        self.notes["views"] = views = find_views(usable, reading.channel)
        was_lost, chosen = bool(self.state.dtype), self._chosen(self.arrivals.new)
        readable = [at for at, ref in enumerate(chosen, 1) if ref.origin]
        first = readable[:_FIRST_FRAMES][-1] if self.upkeep.half_life and not earlier else len(chosen)
        parts = self._learn([*with_views(earlier[:: reading.every], views), *chosen[:first]])
        self.state.dtype = parts[0].reader.usual.dtype.name if parts[0].reader.usual else ""
        self.table.camera = parts[0].camera
        if was_lost:
            self.sync.warn(f"{self.upkeep.model} was gone, and has been learnt anew")
        if self.upkeep.model.resolve() == (self.job.output / MODEL).resolve():
            claim_model(self.job.output)
        yield from self._apply(parts, chosen[:first])
        yield from self._follow(chosen[first:])

    def _note_new_views(self) -> None:
        """A folder that is new and shows another view is another camera."""
        folders = {found.file.path.rpartition("/")[0] for found in self.arrivals.handled}
        refs = [ref for ref in self.arrivals.new if ref.path.rpartition("/")[0] not in folders]
        if folders and len(refs) >= _NEEDED_FOR_ANOTHER_MODEL:
            known = self.arrivals.recent(_FILES_TO_RELEARN_FROM)
            views = find_views([*known, *refs], self.job.reading.channel)
            seen = {view for start, view in views.items() if any(ref.path.startswith(start) for ref in known)}
            new = {start: view for start, view in views.items() if view not in seen}
            self.notes["views"] = new | self.notes["views"]

    def _follow(self, refs: Sequence[FrameRef]) -> Steps:
        """Judge and learn. A new shape or camera gets a model once it has frames enough, skipped or new."""
        table, origins = self.table, {ref: ref.origin for ref in refs if ref.origin}
        if table.camera is None:
            table.camera = next((origin.camera for origin in origins.values()), None)
        strays = [
            ref
            for ref, origin in origins.items()
            if not (file := table.file_for(ref))
            or (file == MODEL and origin.camera not in ("", table.camera))
        ]
        if strays:
            shapes = {origins[ref].layout.shape for ref in strays}
            rows = queries.unsettled_frames(self.sync.catalogue, Verdict.SKIPPED, most=_FILES_TO_RELEARN_FROM)
            alike = (
                row for row in rows if any(comparable((row.height or 1, row.width or 1), s) for s in shapes)
            )
            strays = [*self.arrivals.again(alike), *strays]
            parts = [part for part in self._learn(strays) if part.file]
            for part in parts:
                self.sync.say_once(
                    f"frames of another shape or camera now have a model of their own, {part.file}"
                )
            judged = {ref for part in parts for ref in part.refs}
            yield from self._apply(parts, [ref for ref in strays if ref in judged])
            refs = [ref for ref in refs if ref not in judged]
        if refs:
            learner = ModelUpdater(self.judge, table, self.executor, self._elapsed, self.sync.say_once)
            weights = self._weights(refs) if origins else None
            yield from learner.follow(self._parts(refs), refs, weights or {})

    def _settle(self) -> Steps:
        """Judge again, once, the frames that were `unsure` for want of the weights."""
        unsure = partial(queries.unsettled_frames, self.sync.catalogue, Verdict.UNSURE, self.notes["settled"])
        if unsure(most=1) and models.can_settle(self.table[MODEL]):
            refs = list(filter(self.table.file_for, self.arrivals.again(rows := unsure())))
            self.total += len(refs)
            yield from self._apply(self._parts(refs), refs)
            self.notes["settled"] = rows[-1].place

    def _apply(self, parts: Sequence[Part], refs: Sequence[FrameRef]) -> Steps:
        """Judge without learning, as a batch does, but in the order of `refs`. Each of them is in a part."""
        wanted, streams = set(refs), dict[FrameRef, Iterator[Judged]]()
        with ExitStack() as running:
            for part in parts:
                part = replace(part, refs=[ref for ref in part.refs if ref in wanted])
                stream = running.enter_context(closing(self.judge.apply(part, self.executor)))
                streams |= dict.fromkeys(part.refs, stream)
            for ref in refs:
                yield [next(streams[ref])]

    def _parts(self, refs: Sequence[FrameRef]) -> list[Part]:
        """The frames by the models that the table has for them."""
        by_file, parts, reading = defaultdict(list), [], self.job.reading
        for ref in refs:
            by_file[self.table.file_for(ref)].append(ref)
        for file, members in by_file.items():
            if file and (origin := members[0].origin):
                model, dtype = self.table[file], origin.layout.dtype
                if file == MODEL:
                    self.state.dtype = self.state.dtype or dtype.name
                    dtype = np.dtype(self.state.dtype)
                reader = Reader(Layout(model.shape, dtype), reading, self.table[MODEL].shape)
                parts.append(Part(origin.camera, members, reader, model, file))
            else:
                parts.append(
                    Part("", members, Reader(options=replace(reading, roi=None, ignore=())), why=_NO_MODEL)
                )
        return parts

    def _learn(self, refs: Sequence[FrameRef]) -> list[Part]:
        """A model for each camera and shape among these, and first the main one if there is none."""
        feedback, weights = replace(self.feedback, warn=self.sync.say_once), self._weights(refs)
        least = _NEEDED_FOR_ANOTHER_MODEL
        parts = learn_parts(self.job, refs, self.table.main, weights, feedback, least=least, serves_all=False)
        self.sync.require_free(part.file for part in parts if part.file not in ("", MODEL))
        self.table.adopt(parts)
        return parts

    def _weights(self, refs: Sequence[FrameRef]) -> dict[str, float] | None:
        """The table may also list frames that are long gone or still to come, and give all these none."""
        if self.job.frame_weights is None:
            return None
        frames = [*dict.fromkeys(ref.frame for ref in refs), "any other frame"]
        return dict(
            zip(frames, read_frame_weights(self.job.frame_weights, frames, None).tolist(), strict=True)
        )

    def _elapsed(self, frames: Sequence[Frame]) -> list[float]:
        """Half-lives since the frame before. A clock that was set back counts as standing still."""
        half_life = self.upkeep.half_life
        if not isinstance(half_life, timedelta):
            return [min(1 / (half_life or DEFAULT_HALF_LIFE), _MOST_HALF_LIVES)] * len(frames)
        times = [frame.timestamp or time.time() for frame in frames]
        seconds = np.diff([self.state.taken or min(times), *times])
        return np.clip(seconds / half_life.total_seconds(), 0, _MOST_HALF_LIVES).tolist()
