"""Which model judges which frame, and when a model is learnt."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np

from rpca_cli import models
from rpca_cli.core.execution import Executor
from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import Frame, FrameRef, Reader, require_channel, split_by_camera, stack_notices
from rpca_cli.frames.picture import Layout
from rpca_cli.frames.views import find_views, with_views
from rpca_cli.models.scene import DEFAULT_HALF_LIFE
from rpca_cli.results.catalogue import StoredFrame
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store.documents import MODEL
from rpca_cli.results.sync.journal import Journal
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.learner import ModelUpdater
from rpca_cli.results.sync.models import ModelTable, Part
from rpca_cli.results.sync.orders import Orders, State, Upkeep
from rpca_cli.results.sync.plan import Plan
from rpca_cli.results.sync.scan import require_still_there
from rpca_cli.results.sync.session import Sync

FRAMES_NEEDED, NEEDED_FOR_ANOTHER_MODEL = 20, 12
# With --half-life, the first model is learnt from only so many frames of a backlog. The rest follow one by
# one, and so fade as they would have done had they been judged on arrival.
_FIRST_FRAMES = 60
_FILES_TO_RELEARN_FROM = 200
# However long the camera was silent, one frame must not wipe out what the model knows.
_MOST_HALF_LIVES = 1.0
# Old frames are judged again so many at a time. The model has forgotten those of two half-lives ago.
_STRETCH, _REMEMBERED = 500, 2 * DEFAULT_HALF_LIFE
# If so many of the latest frames are `camera-moved`, they may be from a second camera.
_MOVED, _LATEST = 4, 24
_SOURCE = re.compile(r".*/.*?(?=\d{3}|$)")
_NO_MODEL = "it has another shape than the model, and is skipped until there are more like it"
_OF_THE_SCENE = (Verdict.EMPTY, Verdict.OBJECTS, Verdict.UNSURE)

Steps = Generator[Sequence[Judged], None, None]
"""Judged frames, a few at a time. After each step the models have learnt those frames, and no later ones."""


@dataclass
class Dispatcher:
    """Gives each frame to the model of its camera and shape, and has a model learnt where there is none.

    `total` counts the frames to judge, so far as they are known. `waiting` counts the frames that there are,
    while those are too few for a first model. `declined` has the ids of the rows that `--reprocess` leaves,
    since the model does not know their scene. `views` and `settled` are the catalogue's notes of those names.
    """

    sync: Sync
    plan: Plan
    orders: Orders
    table: ModelTable
    state: State
    journal: Journal
    executor: Executor
    total: int = 0
    waiting: int | None = None
    declined: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        notes = self.sync.catalogue.notes
        self.views, self.settled = notes.views, notes.settled

    def judged_by(self) -> str:
        orders, main = self.orders, self.table.main
        return orders.judge.judged_by(main, orders.reading, orders.rank) if main else ""

    def steps(self, refs: Sequence[FrameRef]) -> Steps:
        """Judge these frames, and then any earlier ones that are due again."""
        if not (upkeep := self.orders.upkeep):
            yield from self._judge_anew(refs)
            return
        yield from self._follow(self._arrivals(refs)) if self.table.main else self._begin(refs, upkeep)
        if self.table.main:
            yield from self._settle()
            yield from self._reprocess() if upkeep.reprocess else ()

    def _judge_anew(self, refs: Sequence[FrameRef]) -> Steps:
        """Learn from the whole input, and judge it part by part. An interrupted run's rows are taken over."""
        named, staged = self._named(refs, steps_around=False), self.orders.judge.staged
        parts = _narrowed(self._learn_first(named), named)
        order = [ref for part in parts for ref in part.refs]
        self.sync.stage(staged)
        self.executor.require_shared([*self.orders.shared, order[0].path, staged])
        self.table.stage(staged)
        self.journal.resume(order)
        yield []
        yield from self._apply(parts, order, done=len(self.journal))

    def _arrivals(self, refs: Sequence[FrameRef]) -> list[FrameRef]:
        """The new frames that --every lets through, with their names."""
        every = self.orders.reading.every
        chosen = [ref for ref in refs if not ref.origin or self.state.offer() % every == 0]
        for notice in stack_notices(chosen) if not self.state.dtype else ():
            self.sync.say_once(notice)
        # Once cron runs it, nobody is there to move a file out of the way.
        return self._named(chosen, steps_around=bool(self.sync.catalogue.counts().frames))

    def _named(self, refs: Sequence[FrameRef], steps_around: bool) -> list[FrameRef]:
        """Give each frame a `NAME`, and count it as due.

        If a file of the user's is in a mask's way, the run is refused, unless it `steps_around` such files.
        """
        named = self.plan.named(refs, steps_around)
        if named and not steps_around:
            possible = self.orders.judge.output.possible_files
            shapes = ((ref.name, ref.origin.layout.shape if ref.origin else (1, 1)) for ref in named)
            self.sync.require_free(file for name, shape in shapes for file in possible(name, shape))
            require_channel(named, self.orders.reading.channel)
        self.total += len(named)
        return named

    def _begin(self, refs: Sequence[FrameRef], upkeep: Upkeep) -> Steps:
        """Learn the first model of `update`, or one that was lost. Frames wait until there are enough."""
        every, earlier = self.orders.reading.every, self.plan.recent(_FILES_TO_RELEARN_FROM)
        groups = split_by_camera([*earlier, *(ref for ref in refs if ref.origin)])
        if (enough := max((len(group.refs) for group in groups), default=0) // every) < FRAMES_NEEDED:
            self.waiting = enough
            yield from self._follow(self._arrivals(self.plan.keep_waiting(refs)))
            return
        chosen, was_lost = self._arrivals(refs), bool(self.state.dtype)
        readable = [at for at, ref in enumerate(chosen, 1) if ref.origin]
        first = readable[:_FIRST_FRAMES][-1] if upkeep.half_life and not earlier else len(chosen)
        parts = self._learn_first([*earlier[::every], *chosen[:first]])
        if was_lost:
            self.sync.warn(f"{upkeep.model} was gone, and has been learnt anew")
        yield from self._apply(parts, chosen[:first])
        yield from self._follow(chosen[first:], known=chosen[:first])

    def _learn_first(self, refs: Sequence[FrameRef]) -> list[Part]:
        """Fill the empty table with the models for these frames."""
        parts, views = self.orders.learn(refs, None)
        self._adopt(parts)
        self.views, self.table.camera = dict(views), parts[0].camera
        self.state.dtype = parts[0].reader.usual.dtype.name if parts[0].reader.usual else ""
        return parts

    def _adopt(self, parts: Sequence[Part]) -> None:
        # A model that was learnt from half a card must not be kept.
        require_still_there(ref.path for part in parts for ref in part.refs if ref.path in self.plan.found)
        self.sync.require_free(part.file for part in parts if part.file not in ("", self.table.kept_file))
        self.table.adopt(parts)

    def _follow(self, refs: Sequence[FrameRef], known: Sequence[FrameRef] = ()) -> Steps:
        """Judge new frames while the models learn them. `known` are frames of the cameras that have models.

        A new shape or camera gets a model once it has enough frames, and its earlier ones are judged again.
        """
        if not refs:
            return
        table = self.table
        if table.main:
            self._note_new_views(refs, known)
        refs = with_views(refs, self.views)
        if table.camera is None:
            table.camera = next((ref.origin.camera for ref in refs if ref.origin), None)
        if strays := list(filter(self._is_stray, refs)):
            cameras = {ref.origin.camera for ref in strays if ref.origin}
            rows = queries.misplaced_frames(self.sync.catalogue, cameras, _FILES_TO_RELEARN_FROM)
            earlier = {ref: row for ref, row in self._again(rows).items() if self._is_stray(ref)}
            parts = [part for part in self.orders.learn([*earlier, *strays], table.main).parts if part.file]
            self._adopt(parts)
            for part in parts:
                self.sync.say_once(
                    f"frames of another shape or camera now have a model of their own, {part.file}"
                )
            judged = {ref for part in parts for ref in part.refs}
            self.total += len(judged & earlier.keys())
            yield from self._apply(parts, [ref for ref in (*earlier, *strays) if ref in judged], earlier)
            refs = [ref for ref in refs if ref not in judged]
        if refs:
            self.sync.stage(self.orders.judge.staged)
            updater = ModelUpdater(self.orders.judge, table, self.executor, self._elapsed, self.sync.say_once)
            weights = self.orders.weights(refs) if any(ref.origin for ref in refs) else None
            yield from updater.follow(self._parts(refs), refs, weights or {})

    def _is_stray(self, ref: FrameRef) -> bool:
        """Whether it is of a shape or a camera that has no model of its own."""
        if not (ref.origin and self.table.main):
            return False
        file = self.table.file_for(ref)
        return not file or ref.origin.camera not in ("", self.table.camera_of(file))

    def _note_new_views(self, refs: Sequence[FrameRef], known: Sequence[FrameRef]) -> None:
        """Look for a second camera that does not name itself, and add it to `views`.

        Comparing views is slow. So it is done only if several of the latest frames are `camera-moved`, or if
        many files come from a new folder or with a new start to their names.
        """

        def source(path: str) -> str:
            return "".join(_SOURCE.findall(path)[:1])

        latest = queries.latest_frames(self.sync.catalogue, _LATEST, Verdict.CAMERA_MOVED)
        if len(latest) < _MOVED:
            if len(refs) < NEEDED_FOR_ANOTHER_MODEL:
                return
            sources = {source(ref.path) for ref in known} | {
                source(one.file.path) for one in self.plan.handled
            }
            if sum(source(ref.path) not in sources for ref in refs) < NEEDED_FOR_ANOTHER_MODEL:
                return
        known = known or self.plan.recent(_FILES_TO_RELEARN_FROM)
        views = find_views([*known, *refs], self.orders.reading.channel)
        rows = queries.latest_frames(self.sync.catalogue, 2 * _FILES_TO_RELEARN_FROM, Verdict.CAMERA_MOVED)
        moved, votes = {self.sync.results.original(row).path for row in rows}, Counter[str]()
        for ref in known:
            start = max(filter(ref.path.startswith, views), key=len, default="")
            votes[views.get(start, "")] += -1 if ref.path in moved else 1
        if known and (new := {start: view for start, view in views.items() if votes[view] <= 0}) != views:
            # The first camera's paths may start as the new one's do, and so need an entry of their own.
            theirs = {start: "" for start in views.keys() - new.keys() if start.startswith(tuple(new))}
            self.views = new | theirs | self.views

    def _again(self, rows: Sequence[StoredFrame]) -> dict[FrameRef, StoredFrame]:
        """The rows whose original or copy is still there, by that file. A copy has its original's camera."""
        found, original = self.plan.again(rows), self.sync.results.original
        originals = [original(row)._replace(origin=ref.origin) for ref, row in found.items()]
        seen = zip(found.items(), with_views(originals, self.views), strict=True)
        return {ref._replace(origin=viewed.origin): row for (ref, row), viewed in seen}

    def _settle(self) -> Steps:
        """Judge again, once, the frames that were `unsure` for want of the weights."""
        catalogue, after = self.sync.catalogue, self.settled
        if queries.unsure_frames(catalogue, after, most=1) and models.can_settle(self.table[MODEL]):
            rows = queries.unsure_frames(catalogue, after)
            earlier = {ref: row for ref, row in self._again(rows).items() if self.table.file_for(ref)}
            self.total += len(earlier)
            yield from self._apply(self._parts(list(earlier)), list(earlier), earlier)
            self.settled = rows[-1].place

    def _reprocess(self) -> Steps:
        """Judge again the frames whose rows are of another detector or other settings."""
        catalogue, judged_by = self.sync.catalogue, self.judged_by()
        here = {one.stored.id for one in self.plan.found.values() if one.stored}
        roots = {one.file.root for one in self.plan.found.values()}
        ids = queries.outdated_frames(catalogue, judged_by, here, roots)
        self.total, newest = self.total + len(ids), queries.last_place(catalogue)
        for stretch in batched(ids, _STRETCH):
            # A row may have been judged since, for a camera that has just got its model.
            rows = [row for row in map(catalogue.frame, stretch) if row and row.judged_by != judged_by]
            if not (earlier := self._again(rows)):
                continue
            refs, self.settled = list(earlier), min(self.settled, rows[0].place - 1)
            empty = sum(row.verdict == Verdict.EMPTY for row in earlier.values())
            is_forgotten = newest - rows[0].place > _REMEMBERED and empty >= FRAMES_NEEDED
            parts = self.orders.learn(refs, self.table.main).parts if is_forgotten else self._parts(refs)
            for (one,) in self._apply(parts, refs, earlier):
                was, now = one.earlier and one.earlier.model_verdict, one.row.verdict
                if one.earlier and was in _OF_THE_SCENE and now in (Verdict.CAMERA_MOVED, Verdict.SKIPPED):
                    self.declined.append(one.earlier.id)
                else:
                    yield [one._replace(is_news=False)]

    def _apply(
        self,
        parts: Sequence[Part],
        refs: Sequence[FrameRef],
        earlier: Mapping[FrameRef, StoredFrame] = {},
        done: int = 0,
    ) -> Steps:
        """Judge `refs` in their order, each by its part's model, which learns nothing from them.

        `earlier` has the rows of those that were judged before. The first `done` frames are passed over.
        """
        if not refs:
            return
        self.sync.stage(self.orders.judge.staged)
        parts, order = _narrowed(parts, refs), refs[done:]
        streams: dict[tuple[str, int | None], Generator[Judged, None, None]] = {}
        with ExitStack() as running:
            for part in parts:
                stream = running.enter_context(closing(self.orders.judge.apply(part, self.executor, done)))
                streams |= dict.fromkeys(((ref.path, ref.index) for ref in part.refs), stream)
                done = max(done - len(part.refs), 0)
            left = Counter(streams[ref.path, ref.index] for ref in order)
            for ref in order:
                stream = streams[ref.path, ref.index]
                judged, left[stream] = next(stream), left[stream] - 1
                if not left[stream]:
                    stream.close()  # Its workers are free for the next part.
                yield [judged._replace(earlier=earlier.get(ref))]

    def _parts(self, refs: Sequence[FrameRef]) -> list[Part]:
        """Group the frames by the models that the table has for them."""
        by_file, parts, reading = defaultdict(list), [], self.orders.reading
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
                reader = Reader(options=replace(reading, roi=None, ignore=()))
                parts.append(Part("", members, reader, why=_NO_MODEL))
        return parts

    def _elapsed(self, frames: Sequence[Frame]) -> list[float]:
        """Half-lives since the frame before. A clock that was set back counts as standing still."""
        half_life = self.orders.upkeep and self.orders.upkeep.half_life
        if not isinstance(half_life, timedelta):
            return [min(1 / (half_life or DEFAULT_HALF_LIFE), _MOST_HALF_LIVES)] * len(frames)
        times = [frame.timestamp or time.time() for frame in frames]
        seconds = np.diff([self.state.taken or min(times), *times])
        return np.clip(seconds / half_life.total_seconds(), 0, _MOST_HALF_LIVES).tolist()


def _narrowed(parts: Sequence[Part], refs: Sequence[FrameRef]) -> list[Part]:
    """The parts with only these frames, under the names that they have in `refs`."""
    names = {(ref.path, ref.index): ref.name for ref in refs}

    def renamed(part: Part) -> Iterator[FrameRef]:
        for ref in part.refs:
            if (name := names.get((ref.path, ref.index))) is not None:
                yield ref if ref.name == name else ref._replace(name=name)

    return [replace(part, refs=list(renamed(part))) for part in parts]
