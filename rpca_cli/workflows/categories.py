"""`learn --per-category`."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.execution.threads import single_threaded
from rpca_cli.core.records import Size
from rpca_cli.frames import Frame, FrameRef, FrameSet, InputOptions, Reader
from rpca_cli.models import Model
from rpca_cli.models.categories.backend import CategoryBackend
from rpca_cli.models.networks.weights import FILE, PUBLISHED, Weights
from rpca_cli.models.settings import describe_settings
from rpca_cli.outputs.export.folders import folder_name
from rpca_cli.results import pipeline
from rpca_cli.results.catalogue import Results
from rpca_cli.results.catalogue.kind_queries import remembered
from rpca_cli.results.catalogue.labels import every_label
from rpca_cli.results.eigenimages import write_eigenimages
from rpca_cli.results.labels.examples import labelled_objects
from rpca_cli.results.labels.guessing import weights_for
from rpca_cli.results.labels.looks import Observer, SeenObject
from rpca_cli.results.store.model_file import encode_model
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import Ownership
from rpca_cli.results.store.staging import replacing_outputs
from rpca_cli.workflows.categorise_events import result_folder
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.folders import jobs_by_folder, weights_by_folder
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import WatchedFrames, with_history


def learn_per_category(job: Job, feedback: Feedback) -> dict[str, Any]:
    started = time.perf_counter()
    if folder := result_folder(job.inputs):
        return _learn_labelled(job, folder, feedback) | {"seconds": round(time.perf_counter() - started, 3)}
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


def _learn_labelled(job: Job, folder: Path, feedback: Feedback) -> dict[str, Any]:
    """A model for each kind that the labels of a result folder give."""
    if job.learning.method not in ("twpca", "auto", "deep") or job.eigenimages or job.frame_weights:
        raise UsageError(
            f"{folder} is a result folder; leave out --method, --eigenimages and --frame-weights"
        )
    with Results.open(folder, warn=feedback.warn) as top, single_threaded():
        cameras = [camera for _, camera in top.each_camera()]
        weights = weights_for(cameras[0], max((one.network for one in remembered(top.catalogue)), default=""))
        examples = [
            pair for pair in labelled_objects(cameras, Observer(weights, False, jobs=job.jobs)) if pair[0]
        ]
        given = {
            name
            for one in cameras
            for label in every_label(one.catalogue).values()
            for name, _ in label.kinds or ()
        }
    # The crops are the better descriptors, and the tokens outlast the pictures.
    part = max(
        ("crop", "token"),
        key=lambda part: len({k for k, one in examples if getattr(one.look, part) is not None}),
    )
    by_kind: dict[str, list[SeenObject]] = {}
    for kind, one in examples:
        if getattr(one.look, part) is not None:
            by_kind.setdefault(kind, []).append(one)
    if not by_kind:
        remedy = (
            "put its frames back"
            if any(given)
            else "give some frames a kind with `rpca review` or `rpca label`"
        )
        raise InputError(f"{folder} has no labelled kind to learn from; {remedy}")
    if lacking := sorted(given - {"", *by_kind}):
        feedback.warn(f"left out, as no picture shows one alone: {', '.join(lacking)}")
    stems = {kind: folder_name(kind) for kind in by_kind}
    Ownership(job.output, "learn").require_free(f"{stem}.npz" for stem in stems.values())
    meta = {"method": "deep", "settings": describe_settings(replace(job.learning, method="deep", grey=False))}
    ranks = []
    with replacing_outputs(job.output, "learn", Originals([])) as staged:
        for kind, objects in by_kind.items():
            vectors = np.stack([getattr(one.look, part) for one in objects])
            shape = objects[0].frame.height, objects[0].frame.width
            backend = CategoryBackend.of(
                *(
                    vectors,
                    np.ones(len(vectors)),
                    job.learning.rank,
                    shape,
                    weights or Weights(PUBLISHED.files[FILE]),
                ),
                classes=tuple(sorted({one.object_class for one in objects})),
                is_of_pictures=part == "crop",
            )
            model = Model(backend, meta | {"frames": len(objects), "names": {stems[kind]: kind}})
            disk.write(staged / f"{stems[kind]}.npz", encode_model(model), sync=True)
            ranks.append(model.rank)
    counts = {kind: len(objects) for kind, objects in by_kind.items()}
    return {"models": job.output, "method": "deep", "rank": max(ranks), "categories": counts}


def with_any_aspect(frames: FrameSet, options: InputOptions) -> FrameSet:
    """For deep. Weights, gaps and regions are drawn for one aspect, so with those the others stay skipped."""
    if options.map_paths:
        return frames
    return replace(frames, reader=_AnyAspectReader(frames.reader.usual, options))


class _AnyAspectReader(Reader):
    def read(self, ref: FrameRef, at_least: Size | None = None) -> Frame:
        frame = super().read(ref, at_least)
        is_image = frame.observation is not None and len(frame.observation.shape) > 1
        return replace(frame, verdict=None, reason="") if is_image else frame
