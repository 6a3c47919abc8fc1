"""`detect-outliers --per-camera`: a result folder for each camera, and tables over all.

Workers list and learn the coming cameras while the current one's chunks are judged.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.core.execution import Executor, check_cancelled, open_executor
from rpca_cli.core.records import Verdict
from rpca_cli.frames import FrameSet, list_files, natural_key
from rpca_cli.models import can_settle
from rpca_cli.results.catalogue import Results, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store.documents import CATALOGUE, MODEL, RUN
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.ownership import DETECT, RESULT_FILES, Ownership
from rpca_cli.results.sync.alerts import UNKNOWN_WORD, News, unknown_words
from rpca_cli.results.sync.publish import publish_survey
from rpca_cli.results.sync.rerun import Rerun
from rpca_cli.results.sync.scan import stamped
from rpca_cli.results.sync.session import Sync, syncing
from rpca_cli.tables import results as tables
from rpca_cli.workflows import detect
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.folders import jobs_by_folder, weights_by_folder
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.presets import DetectOptions


class _Camera(NamedTuple):
    """`key` is its fingerprint, or blank if its results are up to date."""

    name: str
    job: Job
    weights: np.ndarray | None
    key: str = ""


class _Prepared(NamedTuple):
    frames: FrameSet
    learnt: detect.Learnt
    warnings: list[str]
    seconds: float


def detect_per_camera(job: Job, options: DetectOptions, feedback: Feedback) -> dict[str, Any]:
    if job.model:
        raise UsageError("--per-camera learns a model for each camera; leave out -m")
    started, cameras, root = time.perf_counter(), _find_cameras(job, feedback), Path(job.inputs[0]).absolute()
    disk.require_writable(job.output)
    with open_executor(job.jobs, job.scheduler) as executor, syncing(job.output, feedback.warn) as top:
        dropped = _require_room(top, cameras, options)
        executor.require_shared([root, *job.map_paths()])
        cameras = [_with_key(camera, options) for camera in cameras]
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
        for name in set(kept) - errors.keys() - set(top.catalogue.note("gone", [])):
            top.warn(f"{name}: its folder is gone; its results are kept")
        names = sorted({*done, *kept, *errors}, key=lambda name: natural_key(f"{name}/"))
        run = options.describe(job, DETECT, [str(root)], started) | {
            "cameras": [name for name in names if name in done or name in kept],
            "unchanged": [camera.name for camera in cameras if not camera.key],
            "failed": {name: str(error) for name, error in errors.items() if name not in kept},
        }
        notes = {
            "all_cameras": names,
            "gone": kept,
            "errors": {name: str(error) for name, error in errors.items()},
        }
        with top.commit(top.stage("survey") if dropped else None, run=run, warnings=[], **notes):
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
        Ownership(camera.job.output, DETECT).require_free([*RESULT_FILES, MODEL])
    rerun, is_record = Rerun(top, [], options.replaces), top.results.run.get("command") == "update"
    if rerun.kept_names or (rerun.dropped and is_record and not options.replaces):
        raise UsageError(
            f"{top.folder} is the record of one camera, which a survey's would replace; choose another output"
        )
    return rerun.dropped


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


def _with_key(camera: _Camera, options: DetectOptions) -> _Camera:
    folder, key = camera.job.output, "unlisted"
    with suppress(InputError):
        weights = None if camera.weights is None else camera.weights.tolist()
        found = map(stamped, list_files(camera.job.inputs, camera.job.reading, camera.job.written))
        key = detect.fingerprint(replace(camera.job, frame_weights=None), options, found, weights)
        if (folder / CATALOGUE).exists() and not options.replaces:
            with Results.open(folder, live=True) as results:
                catalogue = results.catalogue
                is_same = catalogue.note("fingerprint") == key and not catalogue.note("staged")
                names = (*RESULT_FILES, *queries.outputs(catalogue))
                is_whole = is_same and all(os.path.lexists(f"{folder}/{name}") for name in names)
                is_unsure = is_whole and queries.unsettled_frames(catalogue, Verdict.UNSURE, most=1)
                if is_whole and not (is_unsure and can_settle(load_model(folder / MODEL))):
                    key = ""
    return camera._replace(key=key)


def _run_cameras(
    cameras: list[_Camera], options: DetectOptions, executor: Executor, feedback: Feedback
) -> Iterator[tuple[str, RpcaError]]:
    """Yield those that fail. Whatever went wrong, even a lack of memory, the others still get their turn."""
    due = [camera for camera in cameras if camera.key]
    with executor.map(_prepare, due) as each:
        for number, (camera, prepared) in enumerate(zip(due, each, strict=True), 1):
            told = feedback.about(f"camera {camera.name}: ", f"{camera.name}, camera {number} of {len(due)}")
            try:
                if isinstance(prepared, Exception):
                    raise prepared
                started = time.perf_counter() - prepared.seconds
                with detect.opening(camera.job, told) as (sync, recorded):
                    for warning in prepared.warnings:
                        recorded.warn(warning)
                    batch = detect.Batch(sync, camera.job, options, prepared.frames, recorded)
                    batch.run(prepared.learnt, camera.key, executor, started)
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
