"""One run of `update`, from the lock to `run.json`."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from rpca_cli import models
from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.core.execution import open_executor
from rpca_cli.frames import InputFile, list_input
from rpca_cli.frames.listing import absolute
from rpca_cli.frames.source import is_one_file
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.eigenimages import write_eigenimages
from rpca_cli.results.store.contents import content_of
from rpca_cli.results.store.documents import MODEL, RUN, read_document
from rpca_cli.results.store.locks import holding_model, holding_tables
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import frame_files
from rpca_cli.results.sync.alerts import UNKNOWN_WORD, News, unknown_words
from rpca_cli.results.sync.arrivals import Arrivals
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.models import ModelTable
from rpca_cli.results.sync.publish import totals, write_run
from rpca_cli.results.sync.session import Sync, syncing
from rpca_cli.workflows.collect import mark_collect_folder
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.presets import DetectOptions
from rpca_cli.workflows.update.catch_up import CatchUp
from rpca_cli.workflows.update.kept_model import finish_model, place_model, saved_model, stage_model
from rpca_cli.workflows.update.settings import COMMAND, State, UpdateOptions

_COMMIT_FRAMES, _COMMIT_SECONDS = 2000, 15


def update(
    job: Job,
    options: DetectOptions,
    upkeep: UpdateOptions,
    feedback: Feedback,
    tell: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    """`tell` gets what `run.json` says, or would with a model. Until it returns, that stays news."""
    started = time.perf_counter()
    models.require_updatable(job.learning.method)
    if upkeep.model.is_dir():
        raise UsageError(
            f"{upkeep.model} is a folder; name a file for the model, such as {upkeep.model / MODEL}"
        )
    roots, files, notices = _list(job)
    with (
        holding_model(upkeep.model, keep_file=True),
        syncing(job.output, feedback.warn, keep_lock=True) as sync,
        open_executor(job.jobs) as executor,
    ):
        # Any name serves to show that masks/ and overlays/ can be folders.
        sync.require_room(frame_files("."), job.eigenimages)
        earlier = sync.results.run and sync.results.model
        if earlier and earlier.exists() and earlier.resolve() != upkeep.model.resolve():
            sync.warn(f"{job.output} was made with the model {earlier}, not {upkeep.model}; check -m")
        finish_model(upkeep.model, sync.catalogue)
        model, stored = saved_model(upkeep.model, job.learning), sync.catalogue.note("update", {})
        job = replace(job, reading=job.reading.for_model(model.meta)) if model else job
        state = State(**{one.name: stored[one.name] for one in fields(State) if one.name in stored})
        sync.said = sync.catalogue.note("said") or list(model.meta.get("advice_given", ()) if model else ())
        if mark_collect_folder(job, roots):
            roots, files, notices = _list(job)
        notices += map(UNKNOWN_WORD.format, sorted(unknown_words(sync.catalogue, options.alert_for)))
        for notice in notices:
            sync.say_once(notice)
        if len(roots) > 1 and (state.names_folders or _share_a_path(sync, files, roots)):
            (files, roots), state.names_folders = _below_common_parent(files, roots), True

        arrivals = Arrivals(sync, files, is_one_file(job.inputs), job.reading.channel)
        state.arrived = arrivals.latest or state.arrived
        table = ModelTable(sync.results, model, goes_on=True)
        plan = CatchUp(sync, job, options, upkeep, state, arrivals, table, executor, feedback)
        _take_in(plan)

        news = News(sync.results, options.alert_for, options.pictures)
        new = news.since_last_run(0.0 if news.counts.total() else time.time() - state.arrived)
        summary = options.describe(job, COMMAND, roots, started, upkeep.model, table.main)
        summary |= totals(sync.catalogue)
        summary["settings"] |= upkeep.settings()
        summary.update(new=new | {"alerting_frames": news.alerting}, waiting=plan.waiting, stale=state.stale)
        if table.main:
            arrivals.room.clear()
            if job.eigenimages and (state.has_news or not job.eigenimages.exists()):
                write_eigenimages({"": table.main}, job.eigenimages, Originals(file.path for file in files))
            _finish(sync, upkeep.model, state, summary)
        disk.discard(sync.staged_at(job.output, COMMAND))
        tell(summary)
        sync.acknowledge(news, update=vars(state) | {"has_news": False})
    return summary


def _take_in(plan: CatchUp) -> None:
    """Judge what is new, and commit and publish as the run goes."""
    sync, state, table, upkeep = plan.sync, plan.state, plan.table, plan.upkeep

    def commit(frames: Sequence[Judged], is_last: bool) -> None:
        notes, staged = plan.options.notes(plan.job, holds=True) | plan.notes, None
        if frames or table.changed:
            notes["fingerprint"], staged, state.has_news = None, plan.judge.staged, True
            if main := table.changed.pop(MODEL, None):
                # Until the run has finished, the model is older than its frames, for Make's sake.
                dated = _modified(upkeep.model) or min(one.modified for one in sync.found.values()) - 1
                notes["model"] = stage_model(upkeep.model, main, dated)
            table.stage(staged)
        with sync.commit(staged, update=vars(state), said=sync.said, **notes):
            sync.enter(frames, is_news=True)
            table.enter()
            if is_last:
                plan.arrivals.close()
        if "model" in notes:
            place_model(upkeep.model)
        sync.publish()

    frames, done, committed = list[Judged](), 0, time.monotonic()
    with closing(plan.steps()) as steps:
        for step in steps:
            done += len(step)
            plan.feedback.progress("handling new frames", done, max(plan.total, done))
            for judged in filter(plan.arrivals.admits, step):
                sync.announce(judged)
                frames.append(judged)
                if judged.sample and judged.ref not in sync.earlier:
                    state.note(judged.sample, judged.row, sync.found[judged.ref.path].modified)
            if len(frames) >= _COMMIT_FRAMES or time.monotonic() - committed > _COMMIT_SECONDS:
                commit(frames, is_last=False)
                frames, committed = [], time.monotonic()
    if upkeep.stale_after and (fault := state.check(upkeep.stale_after.total_seconds(), time.time())):
        sync.warn(f"{plan.job.inputs[0]} is stale: {fault}")
    commit(frames, is_last=True)


def _list(job: Job) -> tuple[list[str], list[InputFile], list[str]]:
    """The folders that `frame` is relative to, the files, and the notices of what is passed over."""
    listing, alone = list_input(job.inputs, job.reading, job.written), is_one_file(job.inputs)
    named = [str(absolute(given)) for given in job.inputs if alone or Path(given).is_dir()]
    roots = list(dict.fromkeys([*named, *(file.root for file in listing.files)]))
    for ours in (job.output / "masks", job.output / "overlays"):
        if any(Path(root).resolve().is_relative_to(ours.resolve()) for root in roots):
            raise UsageError(f"{ours} is an input and would be overwritten; choose another output")
    return roots, listing.files, listing.notices


def _share_a_path(sync: Sync, files: Sequence[InputFile], roots: Sequence[str]) -> bool:
    """Among the files, or with an earlier one that may since have been deleted."""
    earlier = ((file, queries.latest_file_at(sync.catalogue, file.file)) for file in files)
    return len({file.file for file in files}) < len(files) or any(
        other and other.root != file.root and other.root in roots and other.content != content_of(file.path)
        for file, other in earlier
    )


def _below_common_parent(
    files: Sequence[InputFile], roots: Sequence[str]
) -> tuple[list[InputFile], list[str]]:
    """For input folders that share a path, whose frames are then called by their folders too."""
    try:
        parent = os.path.commonpath(roots)
    except ValueError:
        raise UsageError(
            "the input folders are on different drives and share file names; give each its own output"
        ) from None
    below = [InputFile(parent, Path(file.path).relative_to(parent).as_posix()) for file in files]
    return below, list(dict.fromkeys([parent, *roots]))


def _finish(sync: Sync, model: Path, state: State, summary: Mapping[str, Any]) -> None:
    """Only a run that finishes makes run.json and the model newer, and an idle one leaves them alone."""
    dated = _modified(model)
    with suppress(InputError):
        written = read_document(sync.folder / RUN)
        newest = max(state.arrived, dated, *map(_modified, summary["inputs"]))
        is_same = all(written.get(key) == summary[key] for key in ("command", "inputs", "counts", "stale"))
        is_recent = newest <= _modified(sync.folder / RUN) and written["format_version"] > 2
        if is_same and is_recent and not state.has_news:
            return
    try:
        if state.has_news:
            disk.set_modified(model, None)
        with holding_tables(sync.folder):
            write_run(sync.results, summary)
    except BaseException:
        if state.has_news:
            with suppress(RpcaError):
                disk.set_modified(model, round(dated * 1e9))
        raise


def _modified(path: str | Path) -> float:
    with suppress(OSError):
        return Path(path).stat().st_mtime
    return 0.0
