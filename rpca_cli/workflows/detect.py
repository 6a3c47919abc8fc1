"""`detect-outliers` for one camera: judge the whole input anew, and commit it all at once."""

import errno
import hashlib
import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.core.execution import Executor, open_executor
from rpca_cli.core.records import DETECTOR_VERSION, Verdict
from rpca_cli.frames import FrameSet, InputFile
from rpca_cli.models import Model
from rpca_cli.results import pipeline
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.eigenimages import write_eigenimages
from rpca_cli.results.store.documents import FORMAT_VERSION, MODEL
from rpca_cli.results.store.model_file import drop_successor
from rpca_cli.results.store.ownership import DETECT
from rpca_cli.results.sync.alerts import UNKNOWN_WORD, News, unknown_words
from rpca_cli.results.sync.driver import Driver
from rpca_cli.results.sync.models import ModelTable
from rpca_cli.results.sync.orders import Learnt, State
from rpca_cli.results.sync.plan import Plan
from rpca_cli.results.sync.session import Sync, syncing
from rpca_cli.workflows.collect import card_notices, check_collect_folder, mark_collect_folder, watching_card
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import given_model, weights_of
from rpca_cli.workflows.parts import learn_cameras
from rpca_cli.workflows.presets import DetectOptions


def detect_outliers(job: Job, options: DetectOptions, feedback: Feedback) -> dict[str, Any]:
    """Returns what run.json says, with the `alerts`."""
    started, notices = time.perf_counter(), card_notices(job)
    with (
        watching_card(job),
        open_executor(job.jobs, job.scheduler) as executor,
        opening(job, feedback) as (sync, feedback),
    ):
        for notice in notices:
            feedback.warn(notice)
        model = given_model(job)
        job = replace(job, reading=job.reading.for_model(model.meta)) if model else job
        frames = job.open_frames(model.shape if model else None, feedback)
        pipeline.get_ready(executor, model.method if model else job.learning.method, frames)
        key = fingerprint(job, options, (ref.path for ref in frames.refs))
        weights = weights_of(frames, None if model else job.frame_weights)
        learning = partial(learn, job, frames, model, weights, feedback, key)
        news = judge_all(sync, job, options, frames, learning, key, executor, feedback, started)
        for word in sorted(unknown_words(sync.catalogue, options.alert_for)):
            feedback.warn(UNKNOWN_WORD.format(word))
        return {**sync.catalogue.notes.run, "alerts": news.alerts(), "alerting_frames": news.alerting}


@contextmanager
def opening(job: Job, feedback: Feedback) -> Iterator[tuple[Sync, Feedback]]:
    with job.holding_output(), syncing(job.output, feedback.warn) as sync:
        yield sync, replace(feedback, warn=sync.warn)


def learn(
    job: Job, frames: FrameSet, model: Model | None, weights: Any, feedback: Feedback, key: str
) -> Learnt:
    """Learn a camera's models. It opens no catalogue, so a worker can do it. weights: (frames,), or None."""
    names = (ref.frame for ref in frames.refs)
    by_frame = None if weights is None else dict(zip(names, weights, strict=True))
    return learn_cameras(job, frames.refs, model, by_frame, feedback, staged=Sync.staged_at(job.output, key))


def fingerprint(job: Job, options: DetectOptions, files: Iterable[str], *more: object) -> str:
    """Changes with the settings, the version, and the name, size or date of any file that is read."""
    dates = []
    for path in sorted({*files, *(str(path.absolute()) for path in job.side_files())}):
        with suppress(OSError):
            dates.append((path, (status := Path(path).stat()).st_size, status.st_mtime_ns))
    settings = [DETECTOR_VERSION, FORMAT_VERSION, options.settings(job), job.eigenimages, *more]
    return hashlib.sha256(json.dumps([settings, dates], default=str).encode()).hexdigest()[:24]


def judge_all(
    sync: Sync,
    job: Job,
    options: DetectOptions,
    frames: FrameSet,
    learning: Callable[[], Learnt],
    key: str,
    executor: Executor,
    feedback: Feedback,
    started: float,
) -> News:
    """Judge, commit and publish all of one camera's frames.

    `key` is the run's fingerprint. A later run with the same one goes on from what this one has staged.
    `learning` is called only once it is known that nothing is in the results' way.
    """
    roots, originals = frames.roots, job.originals(frames)
    for name in (name for name in queries.outputs(sync.catalogue) if name != MODEL):
        originals.require_replaceable(job.output / name)
    sync.require_room([] if job.model else [MODEL], job.eigenimages)
    check_collect_folder(job, roots, sync.results.folders_of_copies())
    # A stack that is given alone is its own root.
    files = dict.fromkeys(ref[:2] if ref.file else ref.root.rpartition("/")[::2] for ref in frames.refs)
    plan = Plan(sync, [InputFile(*file) for file in files], job.reading, feedback.progress, anew=True)
    plan.take_all(frames.refs, set(frames.left_out), options.replaces)
    orders = options.orders(job, key, feedback, lambda *frames_and_model: learning())
    orders, table = replace(orders, shared=[*roots, *job.map_paths()]), ModelTable(sync.results)
    driver = Driver(sync, plan, orders, table, State(), executor)
    with _keeping_progress(orders.judge.staged):
        driver.judge(frames.refs)
        if job.eigenimages:
            write_eigenimages({"": table[MODEL]}, job.eigenimages, originals)
        mark_collect_folder(job, roots, sync.results.folders_of_copies())
    if driver.verdicts[Verdict.CAMERA_MOVED] > len(frames) / 2:
        feedback.warn(
            f"most frames do not show the scene of {job.model}; leave out -m to learn theirs"
            if job.model
            else "most frames show other scenes; give each camera a folder, and use --per-camera"
        )
    run = options.describe(job, DETECT, roots, started, job.model or job.output / MODEL, table.main, sync)
    run["judged"] = driver.verdicts.total()
    driver.finish(run, key)
    if not job.model:
        drop_successor(job.output / MODEL)
    sync.acknowledge(news := News(sync.results, options.alert_for, options.pictures, of_batch=True))
    disk.discard(orders.judge.staged)
    return news


@contextmanager
def _keeping_progress(staged: Path) -> Iterator[None]:
    """What was judged stays staged for the next run, unless it fills the disk or the run was refused."""
    try:
        yield
    except RpcaError as error:
        is_full = getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if is_full or isinstance(error, UsageError | InputError):
            disk.discard(staged)
        raise
