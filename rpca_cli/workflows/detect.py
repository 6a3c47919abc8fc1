"""`detect-outliers` for one camera: judge the whole input anew, and commit it all at once."""

import errno
import hashlib
import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError
from rpca_cli.core.execution import Executor, open_executor
from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.ordered import OrderedStage
from rpca_cli.frames import FrameSet, InputFile
from rpca_cli.frames.views import find_views, with_views
from rpca_cli.models import Model
from rpca_cli.results import pipeline
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.lesson_queries import labelled_frames
from rpca_cli.results.eigenimages import write_eigenimages
from rpca_cli.results.labels.lessons import learn_lesson
from rpca_cli.results.store.documents import FORMAT_VERSION, MODEL
from rpca_cli.results.store.model_file import drop_successor
from rpca_cli.results.store.ownership import DETECT, claim_model
from rpca_cli.results.sync.alerts import UNKNOWN_WORD, News, unknown_words
from rpca_cli.results.sync.judge import Journal, Judged
from rpca_cli.results.sync.models import ModelTable, Part
from rpca_cli.results.sync.rerun import Rerun
from rpca_cli.results.sync.scan import Scanned, stamped
from rpca_cli.results.sync.session import Sync, syncing
from rpca_cli.workflows.collect import check_collect_folder, mark_collect_folder
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import given_model, weights_of
from rpca_cli.workflows.parts import learn_parts
from rpca_cli.workflows.presets import DetectOptions

# One camera is not re-aimed this often.
_MOST_MOVES, _MOST_SHARE_OF_MOVES = 5, 0.1


class Learnt(NamedTuple):
    parts: list[Part]
    views: Mapping[str, str]


def detect_outliers(job: Job, options: DetectOptions, feedback: Feedback) -> dict[str, Any]:
    """Returns what run.json says, with the `alerts`."""
    started = time.perf_counter()
    with open_executor(job.jobs, job.scheduler) as executor, opening(job, feedback) as (sync, feedback):
        model = given_model(job)
        job = replace(job, reading=job.reading.for_model(model.meta)) if model else job
        frames = job.open_frames(model.shape if model else None, feedback)
        pipeline.get_ready(executor, model.method if model else job.learning.method, frames)
        batch, key = (
            Batch(sync, job, options, frames, feedback),
            fingerprint(job, options, sync.found.values()),
        )
        weights = weights_of(frames, None if model else job.frame_weights)
        news = batch.run(learn(job, frames, model, weights, feedback, key), key, executor, started)
        for word in sorted(unknown_words(sync.catalogue, options.alert_for)):
            feedback.warn(UNKNOWN_WORD.format(word))
        return {**sync.catalogue.note("run"), "alerts": news.alerts(), "alerting_frames": news.alerting}


@contextmanager
def opening(job: Job, feedback: Feedback) -> Iterator[tuple[Sync, Feedback]]:
    with job.holding_output(), syncing(job.output, feedback.warn) as sync:
        yield sync, replace(feedback, warn=sync.warn)


def learn(
    job: Job, frames: FrameSet, model: Model | None, weights: Any, feedback: Feedback, key: str
) -> Learnt:
    """It opens no catalogue, so a worker can do it. weights: (frames,), or None."""
    views = {} if model else find_views(frames.refs, job.reading.channel)
    by_frame = (
        None if weights is None else dict(zip((ref.frame for ref in frames.refs), weights, strict=True))
    )
    staged = Sync.staged_at(job.output, key)
    return Learnt(learn_parts(job, with_views(frames.refs, views), model, by_frame, feedback, staged), views)


def fingerprint(job: Job, options: DetectOptions, found: Iterable[Scanned | None], *more: object) -> str:
    """Changes with the settings, the version, and the name, size or time of any file that is read."""
    from importlib.metadata import version

    settings = [version("rpca-cli"), FORMAT_VERSION, options.settings(job), job.eigenimages, *more]
    others = (stamped(InputFile(str(path.absolute().parent), path.name)) for path in job.side_files())
    stamps = sorted(one.stamp for one in (*found, *others) if one)
    return hashlib.sha256(json.dumps([settings, stamps], default=str).encode()).hexdigest()[:24]


class Batch:
    """Making one scans the input and refuses any clash, so that this is done before anything is learnt."""

    def __init__(
        self, sync: Sync, job: Job, options: DetectOptions, frames: FrameSet, told: Feedback
    ) -> None:
        self._sync, self._job, self._options = sync, job, options
        self._frames, self._feedback, self._originals = frames, told, job.originals(frames)
        self._rerun = Rerun(sync, frames.refs, options.replaces)
        self._names = {(ref.path, ref.index): ref.name for ref in self._rerun.named()}
        for name in (name for name in queries.outputs(sync.catalogue) if name != MODEL):
            self._originals.require_replaceable(job.output / name)
        masks = (
            file
            for name in self._names.values()
            for file in options.output.possible_files(name, frames.shape)
        )
        sync.require_room([*([] if job.model else [MODEL]), *masks], job.eigenimages)
        check_collect_folder(job, frames.roots)

    def run(self, learnt: Learnt, key: str, executor: Executor, started: float) -> News:
        """Judge, commit and publish. `key` is the fingerprint, under which an interrupted run goes on."""
        sync, job, options, (parts, views) = self._sync, self._job, self._options, learnt
        roots, table = self._frames.roots, ModelTable(sync.results, parts[0].model)
        table.adopt(parts)
        table.camera = parts[0].camera
        for part in parts:
            part.refs = [ref._replace(name=self._names[ref.path, ref.index]) for ref in part.refs]
        # The names are part of the rows, and may differ if another run came in between.
        names = hashlib.sha256(ascii(list(self._names.values())).encode()).hexdigest()[:16]
        with _keeping_progress(staged := sync.stage(key)):
            journal = Journal(staged / f"{names}.jsonl", parts)
            sync.require_free(table.changed)
            executor.require_shared([*roots, parts[0].refs[0].path, *job.map_paths(), staged])
            table.stage(staged)
            with closing(journal.fill(options.judge(job, staged), executor)) as judged:
                by_view = self._watch(judged, journal.earlier)
            if job.eigenimages:
                write_eigenimages({"": table[MODEL]}, job.eigenimages, self._originals)
            mark_collect_folder(job, roots)
        run = options.describe(job, DETECT, roots, started, job.model or job.output / MODEL, table.main)
        notes = dict(
            options.notes(job), run=run | {"judged": len(self._frames)}, views=views, fingerprint=key
        )
        with sync.commit(staged, replaces_run=True, warnings=[], settled=0, **notes):
            self._rerun.enter(journal if by_view else self._with_moves(parts, journal), by_view)
            table.enter()
        if not job.model:
            claim_model(job.output)
            drop_successor(job.output / MODEL)
        if not sync.catalogue.note("lesson") and labelled_frames(sync.catalogue):
            # These labels came when their frames had no features to learn from.
            learn_lesson([sync.catalogue])
        sync.publish()
        sync.acknowledge(news := News(sync.results, options.alert_for, options.pictures, of_batch=True))
        disk.discard(staged)
        return news

    def _watch(self, frames: Iterable[Judged], earlier: int) -> bool:
        """Tell of the frames as they come. Returns whether their views alternate, as several cameras' do."""
        total, feedback, views, strange = len(self._frames), self._feedback, list[int](), 0
        # The frames of an interrupted run take no time, and would make the time left seem short.
        stage = "going on where the last run stopped" if earlier else "finding objects"
        feedback.progress(stage, earlier, total)
        for number, judged in enumerate(frames, 1):
            self._sync.announce(judged)
            strange += judged.row.verdict == Verdict.CAMERA_MOVED
            views += [] if judged.row.view is None else [judged.row.view]
            feedback.progress(stage, max(number, earlier), total)
        if strange > total / 2 and (model := self._job.model):
            feedback.warn(f"most frames do not show the scene of {model}; leave out -m to learn theirs")
        elif strange > total / 2:
            feedback.warn("most frames show other scenes; give each camera a folder, and use --per-camera")
        moves = sum(one != other for one, other in pairwise(views))
        return moves > max(_MOST_MOVES, _MOST_SHARE_OF_MOVES * len(views))

    def _with_moves(self, parts: Iterable[Part], journal: Journal) -> Iterator[Judged]:
        frames = iter(journal)
        for part in parts:
            stage = OrderedStage(self._sync.say_once, tell_moves=True)
            for ref, row, files, _ in islice(frames, len(part.refs)):
                yield Judged(ref, stage.follow(row), files)


@contextmanager
def _keeping_progress(staged: Path) -> Iterator[None]:
    """What was judged stays staged for the next run, unless it fills the disk or the run was refused."""
    try:
        yield
    except RpcaError as error:
        is_full = getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full or error.exit_code in (2, 3):
            disk.discard(staged)
        raise
