"""Splitting a run's frames by camera and shape, and getting a model for each part."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.execution import usable_cores
from rpca_cli.core.maps import comparable
from rpca_cli.frames import FrameRef, FrameSet, InputOptions, Reader, frame_set, split_by_camera
from rpca_cli.frames.naming import free_name
from rpca_cli.frames.pixel_maps import describe
from rpca_cli.frames.views import find_views, with_views
from rpca_cli.models import Model
from rpca_cli.results.store.documents import MODEL
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.sync.models import Part
from rpca_cli.results.sync.orders import Learnt
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import learn_from

_LEAST_FRAMES = 5


def learn_cameras(
    job: Job,
    refs: Sequence[FrameRef],
    given: Model | None,
    weights: Mapping[str, float] | None,
    feedback: Feedback,
    **rules: Any,
) -> Learnt:
    """Call `learn_parts` with these `rules`. Unless a model is `given`, each view counts as a camera."""
    views = {} if given else find_views(refs, job.reading.channel)
    return Learnt(learn_parts(job, with_views(refs, views), given, weights, feedback, **rules), views)


def learn_parts(
    job: Job,
    refs: Sequence[FrameRef],
    given: Model | None,
    weights: Mapping[str, float] | None,
    feedback: Feedback,
    staged: Path | None = None,
    least: int = _LEAST_FRAMES,
    serves_all: bool = True,
) -> list[Part]:
    """Split the frames by camera and shape, and get a model for each part. The main part comes first.

    A part with fewer than `least` frames borrows another's model of its shape, or is skipped. With
    `serves_all`, every part that has the shape of the `given` model uses that. Any other part learns its own,
    unless an interrupted run has left it in the folder `staged`.
    Unreadable files are a part of their own, so that they change no model or verdict.
    """
    groups, parts = split_by_camera(refs), list[Part]()
    groups.sort(
        key=lambda group: not (given and group.layout and comparable(given.shape, group.layout.shape))
    )
    if given:
        learnt = given.meta.get("settings", {})
        alike = {key: learnt[key] for key in ("rank", "params", "scale", "grey") if key in learnt}
        job = replace(job, learning=replace(job.learning, method=given.method, **alike))
    usual = given.shape if given else frame_set(groups[0].refs, job.reading).shape

    def learn(frames: FrameSet, file: str) -> Model:
        if staged and (staged / file).exists():
            return load_model(staged / file)
        listed = None if weights is None else np.array([weights[ref.frame] for ref in frames.refs])
        return learn_from(frames, job, listed, feedback)

    for camera, layout, members in groups:
        parts.append(part := Part(camera, members, Reader(options=InputOptions(channel=job.reading.channel))))
        if layout is None:
            continue
        models = [given, *(other.model for other in parts)]
        fitting = next((model for model in models if model and comparable(model.shape, layout.shape)), None)
        is_main = not given and len(parts) == 1
        is_served = bool(given and fitting is given and serves_all)
        part.model = fitting if is_served or len(members) < least else None
        shape = part.model.shape if part.model else None
        try:
            frames = frame_set(members, job.reading, shape, job.jobs or usable_cores(), usual)
            part.reader = frames.reader
            if not (part.model or is_main) and len(members) < least:
                raise InputError(f"there are fewer than {least} such frames to learn from")
            if not part.model:
                file = MODEL if is_main else _file_for(camera, layout.shape, parts)
                part.model, part.file = learn(frames, file), file
        except InputError as error:
            if is_main or is_served:
                # These may be why too few frames are left.
                for ref in (ref for ref in refs if not ref.origin):
                    feedback.warn(f"{ref.frame}: {Reader().read(ref).reason}")
                raise
            part.model, part.why = None, f"it is {describe(layout.shape)}, and is skipped: {error}"
    return parts


def _file_for(camera: str, shape: tuple[int, ...], parts: Sequence[Part]) -> str:
    stem = re.sub(r"[^0-9a-z]+", "-", f"{camera[:80]} {describe(shape)}".replace("×", "x").lower()).strip("-")
    return (
        free_name(f"models/{stem}", lambda name: any(part.file == f"{name}.npz" for part in parts)) + ".npz"
    )
