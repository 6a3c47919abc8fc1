"""`detect-outliers --per-camera`: a result folder for each camera, and tables over all.

Workers list and learn the coming cameras while the current one's chunks are judged.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.core.execution import Executor, check_cancelled, open_executor
from rpca_cli.frames import FrameSet, InputFile, list_files, natural_key
from rpca_cli.models import can_settle
from rpca_cli.results.catalogue import Results, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store.contents import holds
from rpca_cli.results.store.documents import CATALOGUE, MODEL, RUN
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.ownership import DETECT, RESULT_FILES, Ownership
from rpca_cli.results.sync.alerts import UNKNOWN_WORD, News, unknown_words
from rpca_cli.results.sync.orders import Learnt
from rpca_cli.results.sync.plan import Plan
from rpca_cli.results.sync.recorder import Recorder
from rpca_cli.results.sync.scan import require_still_there
from rpca_cli.results.sync.session import Sync, syncing
from rpca_cli.results.sync.survey_tables import publish_survey
from rpca_cli.results.verify.card import card_of
from rpca_cli.tables import results as tables
from rpca_cli.workflows import detect
from rpca_cli.workflows.collect import card_notices
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.folders import jobs_by_folder, weights_by_folder
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.presets import DetectOptions


class _Camera(NamedTuple):
    """One folder of a survey. `key` is its fingerprint, or blank if its results are up to date.

    `files` has one path in each of its folders, by which a pulled card is noticed.
    """

    name: str
    job: Job
    weights: np.ndarray | None
    key: str = ""
    files: Sequence[str] = ()


class _Prepared(NamedTuple):
    frames: FrameSet
    learnt: Learnt
    warnings: list[str]
    seconds: float


def detect_per_camera(job: Job, options: DetectOptions, feedback: Feedback) -> dict[str, Any]:
    if job.model:
        raise UsageError("--per-camera learns a model for each camera; leave out -m")
    started, cameras, root = time.perf_counter(), _find_cameras(job, feedback), Path(job.inputs[0]).absolute()
    disk.require_writable(job.output)
    # Each camera's folder may be a card, unless the root is one.
    cards = [job, *(camera.job for camera in cameras if card_of(camera.job.inputs[0]).parent == root)]
    notices = [notice for card in cards for notice in card_notices(card)]
    with open_executor(job.jobs, job.scheduler) as executor, syncing(job.output, feedback.warn) as top:
        for notice in dict.fromkeys(notices):
            top.warn(notice)
        dropped = _require_room(top, cameras, options)
        executor.require_shared([root, *job.map_paths()])
        cameras = [_with_key(camera, options, feedback) for camera in cameras]
        errors = dict(_run_cameras(cameras, options, executor, feedback))
        for name, error in errors.items():
            # A camera whose frames are unusable is only a warning. Any other failure is worth a rerun.
            if not isinstance(error, InputError):
                raise type(error)(f"camera {name} was not finished: {error}")
        if len(errors) == len(cameras):
            raise InputError(f"no camera in {root} can be used; the warnings say why")
        done = [camera.name for camera in cameras if camera.name not in errors]
        earlier = [
            name for name in (*top.results.cameras, *top.results.run.get("failed", ())) if name not in done
        ]
        kept = [name for name in earlier if (job.output / name / RUN).exists() and not options.replaces]
        for name in set(kept) - errors.keys() - set(top.catalogue.notes.gone):
            top.warn(f"{name}: its folder is gone; its results are kept")
        run = options.describe(job, DETECT, [str(root)], started) | {
            "cameras": sorted({*done, *kept}, key=lambda name: natural_key(f"{name}/")),
            "unchanged": [camera.name for camera in cameras if not camera.key],
            "failed": {name: str(error) for name, error in errors.items() if name not in kept},
        }
        with top.commit(top.staged_at(job.output, "survey") if dropped else None):
            notes = top.catalogue.notes
            notes.run, notes.warnings, notes.gone = run, [], kept
            notes.errors = {name: str(error) for name, error in errors.items()}
            entering.drop_frames(top.catalogue, dropped)
        if dropped:
            top.publish()
        summary = publish_survey(top.results, top.warn)
    summary.update(alerts=[], alerting_frames=0)
    unknown = set(options.alert_for)
    for name in done:
        with Results.open(job.output / name, live=True) as results:
            unknown = unknown_words(results.catalogue, unknown)
            news = News(results, options.alert_for, options.pictures, of_batch=True)
            summary["alerts"] += news.alerts(f"{name}/")
            summary["alerting_frames"] += news.alerting
    for word in sorted(unknown):
        feedback.warn(UNKNOWN_WORD.format(word))
    return summary


def _require_room(top: Sync, cameras: list[_Camera], options: DetectOptions) -> set[int]:
    """Refuse the clashes that show without listing any frames. Returns the ids of the top folder's rows."""
    top.require_free([tables.FRAMES, tables.OBJECTS, tables.EVENTS, tables.CAMERAS, RUN])
    for camera in cameras:
        # Only the camera's catalogue knows whether model.npz is ours, so that is checked in its turn.
        has_results = any((camera.job.output / name).exists() for name in (CATALOGUE, RUN))
        Ownership(camera.job.output, DETECT).require_free([*RESULT_FILES, *[MODEL] * (not has_results)])
    rows, is_record = list(top.catalogue.frames()), top.results.run.get("command") == "update"
    originals = ((top.results.original(row).path, row) for row in rows)
    can_be_made = (
        not row.label and holds(path, row.content, row.index is not None) for path, row in originals
    )
    if rows and not options.replaces and (is_record or not all(can_be_made)):
        raise UsageError(
            f"{top.folder} is the record of one camera, which a survey's would replace; choose another output"
        )
    return {row.id for row in rows}


def _find_cameras(job: Job, feedback: Feedback) -> list[_Camera]:
    jobs, weights = jobs_by_folder(job, "camera", feedback), dict[str, np.ndarray]()
    if job.frame_weights:
        frame_sets = {}
        for name, part in jobs.items():
            with suppress(InputError):  # Reported when its turn comes.
                frame_sets[name] = part.open_frames()
        weights = weights_by_folder(job.frame_weights, frame_sets) if frame_sets else {}
    # Cameras are learnt side by side, so each decodes on one thread.
    return [_Camera(name, replace(part, jobs=1), weights.get(name)) for name, part in jobs.items()]


def _with_key(camera: _Camera, options: DetectOptions, feedback: Feedback) -> _Camera:
    job = camera.job
    try:
        files = list_files(job.inputs, job.reading, job.written)
    except InputError:
        require_still_there([str(job.inputs[0])])
        return camera._replace(key="unlisted")
    weights = None if camera.weights is None else camera.weights.tolist()
    key = detect.fingerprint(replace(job, frame_weights=None), options, (one.path for one in files), weights)
    one_per_folder = list({file.path.rpartition("/")[0]: file.path for file in files}.values())
    if (job.output / CATALOGUE).exists() and not options.replaces:
        # Whatever fails here fails again in the camera's turn, where it is reported.
        with (
            suppress(RpcaError),
            detect.opening(job, feedback.about(f"camera {camera.name}: ")) as (sync, told),
        ):
            if sync.catalogue.notes.fingerprint == key and _is_up_to_date(sync, job, files, told):
                key = ""
    return camera._replace(key=key, files=one_per_folder)


def _is_up_to_date(sync: Sync, job: Job, files: Sequence[InputFile], feedback: Feedback) -> bool:
    """Whether no frame lacks a judgement. If so, any copy that is missing has been made again."""
    names = (*RESULT_FILES, *queries.outputs(sync.catalogue))
    if not all(os.path.lexists(f"{sync.folder}/{name}") for name in names):
        return False
    if queries.unsure_frames(sync.catalogue, most=1) and can_settle(load_model(sync.folder / MODEL)):
        return False
    plan = Plan(sync, files, job.reading, feedback.progress)
    # The files that --every left out have no entry.
    if len(plan.handled) * job.reading.every < len(files):
        return False
    with sync.commit(None):
        Recorder(sync.catalogue, plan, {}).close(())
    sync.mend_copies()
    return True


def _run_cameras(
    cameras: list[_Camera], options: DetectOptions, executor: Executor, feedback: Feedback
) -> Iterator[tuple[str, RpcaError]]:
    """Judge the cameras, and yield those that fail. Whatever the cause, the others still get their turn."""
    due = [camera for camera in cameras if camera.key]
    with executor.map(_prepare, due) as each:
        for number, (camera, prepared) in enumerate(zip(due, each, strict=True), 1):
            told = feedback.about(f"camera {camera.name}: ", f"{camera.name}, camera {number} of {len(due)}")
            try:
                require_still_there(camera.files)
                if isinstance(prepared, Exception):
                    raise prepared
                started = time.perf_counter() - prepared.seconds
                with detect.opening(camera.job, told) as (sync, recorded):
                    for warning in prepared.warnings:
                        recorded.warn(warning)
                    job, frames, learning = camera.job, prepared.frames, lambda made=prepared: made.learnt
                    detect.judge_all(
                        sync, job, options, frames, learning, camera.key, executor, recorded, started
                    )
            except Exception as error:
                failure = error if isinstance(error, RpcaError) else RpcaError(repr(error))
                told.warn(
                    f"{'nothing added' if (camera.job.output / RUN).exists() else 'left out'}: {failure}"
                )
                yield camera.name, failure


def _prepare(camera: _Camera) -> _Prepared | RpcaError:
    started, warnings = time.perf_counter(), list[str]()
    feedback = Feedback(check_cancelled, warnings.append)
    try:
        frames = camera.job.open_frames(feedback=feedback)
        learnt = detect.learn(camera.job, frames, None, camera.weights, feedback, camera.key)
    except UsageError:
        raise
    except Exception as error:
        return error if isinstance(error, RpcaError) else RpcaError(repr(error))
    return _Prepared(frames, learnt, warnings, time.perf_counter() - started)
