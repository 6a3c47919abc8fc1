"""`update`: judge the frames that are new since the last run, each exactly once, and learn from them."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from rpca_cli import models
from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.core.execution import open_executor
from rpca_cli.core.records import LearnSettings
from rpca_cli.frames import FrameRef, InputFile, list_input
from rpca_cli.frames.listing import absolute
from rpca_cli.frames.source import is_one_file
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store.contents import content_of
from rpca_cli.results.store.documents import FORMAT_VERSION, MODEL, RUN, read_document
from rpca_cli.results.store.locks import holding_model, holding_tables
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import frame_files
from rpca_cli.results.sync.alerts import UNKNOWN_WORD, News, unknown_words
from rpca_cli.results.sync.dispatch import NEEDED_FOR_ANOTHER_MODEL
from rpca_cli.results.sync.driver import Driver
from rpca_cli.results.sync.kept_model import KeptModel
from rpca_cli.results.sync.models import ModelTable
from rpca_cli.results.sync.orders import Learnt, State, Upkeep
from rpca_cli.results.sync.plan import Plan
from rpca_cli.results.sync.publish import totals, write_run
from rpca_cli.results.sync.session import Sync, syncing
from rpca_cli.workflows.collect import card_notices, mark_collect_folder, watching_card
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.presets import DetectOptions

COMMAND = "update"


def update(
    job: Job,
    options: DetectOptions,
    upkeep: Upkeep,
    feedback: Feedback,
    tell: Callable[[dict[str, Any]], None],
) -> dict[str, Any]:
    """Returns the summary for `--json`, after passing it to `tell`.

    If `tell` fails, the next run reports the same news again.
    """
    started, path = time.perf_counter(), upkeep.model
    models.require_updatable(job.learning.method)
    if path.is_dir():
        raise UsageError(f"{path} is a folder; name a file for the model, such as {path / MODEL}")
    (roots, files, notices), of_the_card = _list(job), card_notices(job)
    with (
        watching_card(job),
        holding_model(path, keep_file=True),
        syncing(job.output, feedback.warn, keep_lock=True) as sync,
        open_executor(job.jobs) as executor,
    ):
        # Any name serves to show that masks/ and overlays/ can be folders.
        sync.require_room(frame_files("."), job.eigenimages)
        earlier = sync.results.run and sync.results.model
        if earlier and earlier.exists() and earlier.resolve() != path.resolve():
            sync.warn(f"{job.output} was made with the model {earlier}, not {path}; check -m")
        kept = KeptModel(path, lambda: min(one.modified for one in sync.found.values()))
        kept.recover(sync.catalogue)
        model, state = _saved_model(path, job.learning), State.stored_in(sync.catalogue)
        job = replace(job, reading=job.reading.for_model(model.meta)) if model else job
        sync.said = sync.catalogue.notes.said or list(model.meta.get("advice_given", ()) if model else ())
        if mark_collect_folder(job, roots, sync.results.folders_of_copies()):
            roots, files, notices = _list(job)
        unknown = sorted(unknown_words(sync.catalogue, options.alert_for))
        for notice in *notices, *of_the_card, *map(UNKNOWN_WORD.format, unknown):
            sync.say_once(notice)
        if len(roots) > 1 and (state.names_folders or _share_a_path(sync, files, roots)):
            (files, roots), state.names_folders = _below_common_parent(files, roots), True

        plan = Plan(sync, files, job.reading, feedback.progress, alone=is_one_file(job.inputs))
        if plan.touched:
            state.arrived = max(one.modified for one in plan.found.values())
        orders = options.orders(job, COMMAND, feedback, partial(_learn, job, sync, feedback), upkeep)
        table = ModelTable(sync.results, model, kept)
        driver = Driver(sync, plan, replace(orders, weights=partial(_weights, job)), table, state, executor)
        driver.judge(plan.lacking())
        if upkeep.stale_after and (fault := state.check(upkeep.stale_after.total_seconds(), time.time())):
            sync.warn(f"{job.inputs[0]} is stale: {fault}")
        driver.finish()
        _tell_outdated(sync, state, driver.dispatcher.judged_by(), upkeep.reprocess)

        news = News(sync.results, options.alert_for, options.pictures)
        new = news.since_last_run(0.0 if news.counts.total() else time.time() - state.arrived)
        summary = options.describe(job, COMMAND, roots, started, path, table.main, sync) | totals(
            sync.catalogue
        )
        summary["settings"] |= upkeep.settings()
        summary.update(new=new | {"alerting_frames": news.alerting}, stale=state.stale)
        summary.update(
            waiting=driver.dispatcher.waiting, reprocessed=driver.reprocessed() if upkeep.reprocess else None
        )
        if table.main:
            plan.room.clear()
            if job.eigenimages and (state.has_news or not job.eigenimages.exists()):
                from rpca_cli.results.eigenimages import write_eigenimages

                write_eigenimages({"": table.main}, job.eigenimages, Originals(file.path for file in files))
            _finish(sync, path, state, summary)
        disk.discard(orders.judge.staged)
        tell(summary)
        sync.acknowledge(news, state)
    return summary


def _tell_outdated(sync: Sync, state: State, judged_by: str, is_reprocessing: bool) -> None:
    """Warn of outdated rows, once for each change of the detector or the settings."""
    if judged_by and judged_by != state.judged_by:
        state.judged_by = judged_by
        if not is_reprocessing and (frames := queries.count_outdated(sync.catalogue, judged_by)):
            sync.warn(
                f"{frames} earlier frames were judged with other settings, or by an earlier detector; "
                "add --reprocess to judge them again"
            )


def _learn(
    job: Job, sync: Sync, feedback: Feedback, refs: Sequence[FrameRef], main: models.Model | None
) -> Learnt:
    from rpca_cli.workflows.parts import learn_cameras  # Few runs from cron learn a model.

    rules = {"least": NEEDED_FOR_ANOTHER_MODEL, "serves_all": False}
    return learn_cameras(job, refs, main, _weights(job, refs), replace(feedback, warn=sync.say_once), **rules)


def _weights(job: Job, refs: Sequence[FrameRef]) -> dict[str, float] | None:
    """These frames' weights by `frame`. The table may also list frames that are gone or still to come."""
    if job.frame_weights is None:
        return None
    from rpca_cli.tables.weights import read_frame_weights

    # A frame that is not listed keeps the table from being refused when all of these have the weight 0.
    frames = [*dict.fromkeys(ref.frame for ref in refs), "any other frame"]
    return dict(zip(frames, read_frame_weights(job.frame_weights, frames, None).tolist(), strict=True))


def _saved_model(path: Path, asked: LearnSettings) -> models.Model | None:
    """The model, or None if there is none yet. The options that made it may be repeated, but not changed."""
    if not path.exists():
        return None
    model = load_model(path)
    try:
        models.require_updatable(model.method)
    except UsageError as error:
        raise InputError(f"{path}: {error}") from None
    stored = model.meta.get("settings", {})
    asked = replace(asked, method=model.method) if asked.method == "auto" else asked
    models.check_settings(asked)
    params, paths = (
        models.describe_settings(asked)["params"],
        models.method_named(model.method).path_parameters,
    )
    others = [(name, value) for name, value in stored.get("params", {}).items() if name not in paths]
    differs = {
        "method": asked.method != model.method,
        "rank": asked.rank not in (None, stored.get("rank"), model.rank),
        "scale": asked.scale not in (None, stored.get("scale")),
        "grey": asked.grey and not stored.get("grey") and len(model.shape) == 3,
        "param": bool(asked.params) and any(params.get(name) != value for name, value in others),
    }
    for option in filter(differs.get, differs):
        raise UsageError(
            f"--{option} is not what {path} was learnt with; leave it out, or delete the model to learn anew"
        )
    return models.with_paths(model, asked.params)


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
    """Whether two input folders have files of the same path, of which one may since have been deleted."""
    earlier = (
        (file, one) for file in files for one in queries.latest_files_called(sync.catalogue, file.file)
    )
    return len({file.file for file in files}) < len(files) or any(
        other.root != file.root and other.root in roots and other.content != content_of(file.path)
        for file, other in earlier
    )


def _below_common_parent(
    files: Sequence[InputFile], roots: Sequence[str]
) -> tuple[list[InputFile], list[str]]:
    """Give the files their paths below the folders' common parent, so that no two have the same."""
    try:
        parent = os.path.commonpath(roots)
    except ValueError:
        raise UsageError(
            "the input folders are on different drives and share file names; give each its own output"
        ) from None
    below = [InputFile(parent, Path(file.path).relative_to(parent).as_posix()) for file in files]
    return below, list(dict.fromkeys([parent, *roots]))


def _finish(sync: Sync, model: Path, state: State, summary: Mapping[str, Any]) -> None:
    """Write run.json and give the model today's date, for Make. An idle run leaves both alone."""
    dated = _modified(model)
    with suppress(InputError):
        written = read_document(sync.folder / RUN)
        newest = max(state.arrived, dated, *map(_modified, summary["inputs"]))
        is_same = all(
            written.get(key) == summary[key] for key in ("command", "inputs", "collected", "counts", "stale")
        )
        is_recent = newest <= _modified(sync.folder / RUN) and written["format_version"] == FORMAT_VERSION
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
