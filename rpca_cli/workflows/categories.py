"""`learn --per-category`."""

import time
from dataclasses import replace
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import Size
from rpca_cli.frames import Frame, FrameRef, FrameSet, InputOptions, Reader
from rpca_cli.results import pipeline
from rpca_cli.results.eigenimages import write_eigenimages
from rpca_cli.results.store.model_file import encode_model
from rpca_cli.results.store.ownership import Ownership
from rpca_cli.results.store.staging import replacing_outputs
from rpca_cli.workflows.categorise_events import result_folder
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.folders import jobs_by_folder, weights_by_folder
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.labelled_categories import learn_labelled
from rpca_cli.workflows.learn import WatchedFrames, with_history


def learn_per_category(job: Job, feedback: Feedback) -> dict[str, Any]:
    started = time.perf_counter()
    if folder := result_folder(job.inputs):
        return learn_labelled(job, folder, feedback) | {"seconds": round(time.perf_counter() - started, 3)}
    is_deep = job.learning.method == "deep"
    if is_deep and job.eigenimages:
        raise UsageError("deep's categories are subspaces of features, not pictures; leave out --eigenimages")
    jobs = jobs_by_folder(job, "category", feedback)
    frame_sets = {name: part.open_frames(feedback=feedback.about(f"{name}/")) for name, part in jobs.items()}
    if is_deep:
        frame_sets = {name: with_any_aspect(frames, job.reading) for name, frames in frame_sets.items()}
    weights = weights_by_folder(job.frame_weights, frame_sets) if job.frame_weights else None
    sources = {name: WatchedFrames(**vars(frames)) for name, frames in frame_sets.items()}
    originals = job.originals(*frame_sets.values())
    Ownership(job.output, "learn").require_free(f"{name}.npz" for name in jobs)
    if job.eigenimages:
        disk.require_writable(job.eigenimages)
        pictures = (f"{name}/{stem}.png" for name in jobs for stem in ("mean", "sheet"))
        Ownership(job.eigenimages, "eigenimages").require_free(pictures)
    with replacing_outputs(job.output, "learn", originals) as staged:
        try:
            learnt = pipeline.learn_categories(sources, job.learning, weights, feedback.progress)
        finally:
            for name, source in sources.items():
                source.name_skipped(feedback.about(f"{name}/"))
        for name, model in learnt.items():
            model = with_history(model, frame_sets[name], job, feedback.about(f"category {name}: "))
            disk.write(staged / f"{name}.npz", encode_model(model), sync=True)
        if job.eigenimages:
            write_eigenimages(learnt, job.eigenimages, originals)
    example = max(learnt.values(), key=lambda model: model.rank)
    return {
        "models": job.output,
        "method": example.method,
        "rank": example.rank,
        "categories": {name: len(frames) for name, frames in frame_sets.items()},
        "seconds": round(time.perf_counter() - started, 3),
    }


def with_any_aspect(frames: FrameSet, options: InputOptions) -> FrameSet:
    """Read frames of any aspect, for deep. That is not done with weights, gaps or regions, which fit one."""
    if options.map_paths:
        return frames
    return replace(frames, reader=_AnyAspectReader(frames.reader.usual, options))


class _AnyAspectReader(Reader):
    def read(self, ref: FrameRef, at_least: Size | None = None) -> Frame:
        frame = super().read(ref, at_least)
        is_image = frame.observation is not None and len(frame.observation.shape) > 1
        return replace(frame, verdict=None, reason="") if is_image else frame
