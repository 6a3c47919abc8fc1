"""The one way from a run's frames to its results: judge, commit, publish."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any

from rpca_cli.core.execution import Executor
from rpca_cli.core.memory import release_freed_memory
from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.ordered import OrderedStage
from rpca_cli.frames import FrameRef
from rpca_cli.results.catalogue import Results, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.lesson_queries import labelled_frames
from rpca_cli.results.labels.lessons import learn_lesson
from rpca_cli.results.sync.copies import CopiesDue
from rpca_cli.results.sync.dispatch import Dispatcher
from rpca_cli.results.sync.journal import Journal
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.labelling import guess_new
from rpca_cli.results.sync.models import ModelTable
from rpca_cli.results.sync.orders import Orders, State
from rpca_cli.results.sync.plan import Plan
from rpca_cli.results.sync.recorder import Recorder
from rpca_cli.results.sync.session import Sync

_COMMIT_FRAMES, _COMMIT_SECONDS = 2000, 15
# A commit takes longer as a video's event grows, so it is given no more than this share of the time.
_COMMIT_SHARE = 0.05
# A commit keeps out those who label or read. So copies that take longer than this are made outside it.
_COPYING_SECONDS = 10
# No camera is re-aimed this often. With more changes of view, each view is taken for a camera.
_MOST_MOVES, _MOST_SHARE_OF_MOVES = 5, 0.1


class Driver:
    """Takes the frames that the `Dispatcher` has judged, and commits and publishes them.

    A run that judges its input anew commits once, so that a failure leaves the earlier results whole.
    `update` commits as it goes. Either way, an interrupted run goes on where it stopped.
    `verdicts` counts those of this run.
    """

    def __init__(
        self, sync: Sync, plan: Plan, orders: Orders, table: ModelTable, state: State, executor: Executor
    ) -> None:
        self._sync, self._plan, self._orders, self._table, self._state = sync, plan, orders, table, state
        self._journal = Journal(orders.judge.staged / "journal.jsonl" if plan.anew else None)
        self.dispatcher = Dispatcher(sync, plan, orders, table, state, self._journal, executor)
        self.verdicts = Counter[Verdict]()
        self._refs: Sequence[FrameRef] = ()
        self._files, self._views, self._faults = dict[str, int](), list[int](), set[tuple[str, str]]()
        self._reprocessed: dict[int, Verdict] = {}

    def judge(self, refs: Sequence[FrameRef]) -> None:
        """Judge these frames, and any earlier ones that are due again. Call `finish` afterwards."""
        self._refs, journal = refs, self._journal
        stage, done, due = "finding objects", 0, time.monotonic() + _COMMIT_SECONDS
        try:
            with closing(self.dispatcher.steps(refs)) as steps:
                for step in steps:
                    if len(journal) > done:
                        # An interrupted run judged these. A stage of their own keeps the time left right.
                        stage, done = "going on where the last run stopped", len(journal)
                        for judged in journal:
                            self._note(judged)
                    for judged in filter(self._plan.admits, step):
                        self._note(judged)
                        journal.add(judged)
                    done += len(step)
                    self._orders.progress(stage, done, max(self.dispatcher.total, done))
                    if not self._plan.anew and (len(journal) >= _COMMIT_FRAMES or time.monotonic() > due):
                        started = time.monotonic()
                        self._commit()
                        self._sync.publish()
                        due = time.monotonic() + max(
                            _COMMIT_SECONDS, (time.monotonic() - started) / _COMMIT_SHARE
                        )
            self._plan.require_card()
        finally:
            journal.save()

    def _note(self, judged: Judged) -> None:
        ref, row = judged[:2]
        # A clip that is skipped gets one warning, not one for each of its frames.
        if row.fault and (ref.path, row.fault) not in self._faults:
            self._faults.add((ref.path, row.fault))
            self._sync.warn(f"{row.frame}: {row.fault}")
        self._sync.say_once(row.advice)
        self.verdicts[row.verdict] += 1
        if judged.earlier:
            if not judged.is_news:
                self._reprocessed[judged.earlier.id] = judged.earlier.verdict
            return
        if row.view is not None:
            self._views.append(row.view)
        if judged.sample:
            self._state.note(judged.sample, row, self._plan.found[ref.path].modified)

    def finish(self, run: dict[str, Any] | None = None, fingerprint: str = "") -> None:
        """Make the last commit, and then bring the copies, the masks and the tables up to date.

        A run that has judged its input anew gives the content of its run.json, and its fingerprint.
        """
        catalogue, notes = self._sync.catalogue, self._sync.catalogue.notes

        def enter_the_end(recorder: Recorder) -> None:
            recorder.close(self._refs)
            if run:
                notes.run, notes.fingerprint, notes.replaces_run = run, fingerprint, True
                notes.warnings, notes.settled = [], 0

        release_freed_memory()  # Tracking a long event needs the room that judging no longer does.
        self._commit(enter_the_end)
        if (
            (self._plan.anew or self._reprocessed)
            and not catalogue.notes.lesson
            and labelled_frames(catalogue)
        ):
            # These labels came when their frames had no features to learn from.
            learn_lesson([catalogue])
        try:
            self._sync.mend_copies()
            if self.verdicts:
                guess_new(Results(self._sync.folder, catalogue, self._sync.results.warn), self._sync.say_once)
        finally:
            self._sync.publish()

    def reprocessed(self) -> dict[str, int]:
        """How many `frames` were judged again, how many verdicts `changed`, and how many are `missing`."""
        now = queries.verdicts_of(self._sync.catalogue, list(self._reprocessed))
        changed = sum(now[id] != verdict for id, verdict in self._reprocessed.items() if id in now)
        missing = queries.count_outdated(self._sync.catalogue, self.dispatcher.judged_by())
        return {"frames": len(self._reprocessed), "changed": changed, "missing": missing}

    def _commit(self, enter_more: Callable[[Recorder], None] = lambda recorder: None) -> None:
        sync, table, journal, dispatcher = self._sync, self._table, self._journal, self.dispatcher
        staged, judged_by = None, dispatcher.judged_by()
        if len(journal) or table.changed:
            staged, self._state.has_news = self._orders.judge.staged, True
            sync.stage(staged)
            table.stage(staged)
        moves = sum(one != other for one, other in pairwise(self._views))
        by_view = moves > max(_MOST_MOVES, _MOST_SHARE_OF_MOVES * len(self._views))
        for seconds in _COPYING_SECONDS, math.inf:
            recorder = Recorder(sync.catalogue, self._plan, self._files)
            try:
                with sync.commit(staged, seconds):
                    self._enter_notes(has_changes=bool(staged))
                    recorder.enter(journal if by_view else self._with_moves(), judged_by, by_view)
                    queries.mark_tried(sync.catalogue, dispatcher.declined, judged_by)
                    table.enter()
                    enter_more(recorder)
                break
            except CopiesDue as copies:
                copies.make()
        self._files, dispatcher.declined = recorder.files, []
        table.place()
        journal.clear()

    def _enter_notes(self, has_changes: bool) -> None:
        """Store the options that a later label must follow too, and what the next run needs to know."""
        notes, orders = self._sync.catalogue.notes, self._orders
        if orders.event_gap != notes.event_gap:
            entering.regroup_all(self._sync.catalogue)
        notes.event_gap, notes.collect = orders.event_gap, orders.collect
        notes.views, notes.settled = self.dispatcher.views, self.dispatcher.settled
        if has_changes:
            notes.fingerprint = ""
        if orders.upkeep:
            notes.update, notes.said = vars(self._state), self._sync.said

    def _with_moves(self) -> Iterator[Judged]:
        """The journal's frames. The first one after a camera was re-aimed becomes `camera-moved`."""
        stages: dict[object, OrderedStage] = {}
        for judged in self._journal:
            if judged.row.view is not None and not judged.earlier and (origin := judged.ref.origin):
                height, width = (*origin.layout.shape, 1)[:2]
                if (camera := (origin.camera, round(width / height, 1))) not in stages:
                    stages[camera] = OrderedStage(self._sync.say_once, tell_moves=True)
                judged = judged._replace(row=stages[camera].follow(judged.row))
            yield judged
