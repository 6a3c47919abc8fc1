"""`learn`, and getting a model for the commands that may learn their own."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.maps import comparable
from rpca_cli.core.records import Observation, Size
from rpca_cli.frames import FrameRef, FrameSet, split_by_camera
from rpca_cli.models import Model, annotated, leading, method_named, notices, with_paths
from rpca_cli.results import pipeline
from rpca_cli.results.eigenimages import require_room_for_eigenimages, write_eigenimages
from rpca_cli.results.store.locks import holding_model
from rpca_cli.results.store.model_file import load_model, save_model
from rpca_cli.results.store.originals import require_output_file
from rpca_cli.tables.weights import read_frame_weights
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job

_TOLD = ("method", "shape", "settings", "frames", "iterations", "converged", "rejected_names")


def learn(job: Job, feedback: Feedback) -> dict[str, Any]:
    started = time.perf_counter()
    frames = job.open_frames(feedback=feedback)
    originals = job.originals(frames)
    require_output_file(job.output, originals)
    if job.eigenimages:
        require_room_for_eigenimages(job.eigenimages)
    with holding_model(job.output):
        usable, weights = _usable(frames, weights_of(frames, job.frame_weights), feedback)
        model = learn_from(usable, job, weights, feedback, name_skipped=True)
        if job.eigenimages:
            write_eigenimages({"": model}, job.eigenimages, originals)
        save_model(model, job.output)
    seconds = round(time.perf_counter() - started, 3)
    told = {key: value for key, value in model.meta.items() if key in _TOLD}
    return {"model": job.output, "frames": len(frames), "rank": model.rank, **told, "seconds": seconds}


def _usable(
    frames: FrameSet, weights: np.ndarray | None, feedback: Feedback
) -> tuple[FrameSet, np.ndarray | None]:
    """Leave out the frames that are unreadable or of another aspect, so that they change no sample."""
    fitting = [fits(ref, frames.shape) for ref in frames.refs]
    for ref in {ref.path: ref for ref, fit in zip(frames.refs, fitting, strict=True) if not fit}.values():
        feedback.warn(f"{ref.frame}: {frames.reader.read(ref, (1, 1)).reason}")
    usable = replace(frames, refs=list(compress(frames.refs, fitting)))
    if len(cameras := split_by_camera(usable.refs)) > 1:
        feedback.warn(
            f"one model is learnt from {len(cameras)} cameras or positions, such as "
            f"{cameras[0].camera or cameras[1].camera}; detect-outliers and reconstruct give each its own"
        )
    return usable, None if weights is None else weights[fitting]


def given_model(job: Job) -> Model | None:
    """The model of -m, with as many of its axes as --rank says."""
    if job.model is None:
        return None
    model = load_model(job.model)
    if job.learning.params.keys() - method_named(model.method).path_parameters:
        raise UsageError("--param is for learning, but -m gives a model; leave out one of them")
    return leading(with_paths(model, job.learning.params), job.learning.rank)


def weights_of(frames: FrameSet, table: Path | None) -> np.ndarray | None:
    return read_frame_weights(table, [ref.frame for ref in frames.refs], frames.left_out) if table else None


def fits(ref: FrameRef, shape: tuple[int, ...]) -> bool:
    """Whether it can be read, and has this aspect."""
    return bool(ref.origin and comparable(ref.origin.layout.shape, shape))


def learn_from(
    frames: FrameSet, job: Job, weights: np.ndarray | None, feedback: Feedback, *, name_skipped: bool = False
) -> Model:
    """Learn a model. With `name_skipped`, warn of each frame that could not be used.

    Callers that go on to read every frame warn of those themselves.
    """
    is_sampled = weights is None and pipeline.reads_a_sample(job.learning)
    source = WatchedFrames(**vars(frames.for_sampling() if is_sampled else frames))
    try:
        model = pipeline.learn(source, job.learning, weights, feedback.progress)
    except InputError:
        # There will be no later pass, and these may be why too few frames are left.
        source.name_skipped(feedback)
        raise
    if name_skipped:
        source.name_skipped(feedback)
    return with_history(model, frames, job, feedback)


def with_history(model: Model, frames: FrameSet, job: Job, feedback: Feedback) -> Model:
    """Say how learning went, and record how the frames were read and which of them were rejected."""
    for notice in notices(model, lambda index: frames.refs[index].frame):
        feedback.warn(notice)
    rejected = [frames.refs[index].frame for index in model.meta.get("rejected_frames", ())]
    history = {"reading": job.reading.remembered(), "rejected_names": rejected}
    return annotated(model, **{key: value for key, value in history.items() if value})


@dataclass(frozen=True)
class WatchedFrames(FrameSet):
    """It notes the frames that it was asked for and could not give."""

    skipped: set[int] = field(default_factory=set)

    def read(self, indices: Sequence[int], at_least: Size | None = None) -> Iterator[Observation | None]:
        for index, observation in zip(indices, super().read(indices, at_least), strict=True):
            if observation is None:
                self.skipped.add(index)
            yield observation

    def name_skipped(self, feedback: Feedback) -> None:
        for ref in (self.refs[index] for index in sorted(self.skipped)):
            feedback.warn(f"{ref.frame}: {self.reader.read(ref).reason}")
