"""`learn --per-category` on a result folder: a model for each kind that its labels give."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.execution.threads import single_threaded
from rpca_cli.models import Model
from rpca_cli.models.categories.backend import CategoryBackend
from rpca_cli.models.settings import describe_settings
from rpca_cli.outputs.export.folders import folder_name
from rpca_cli.results.catalogue import Results, labels
from rpca_cli.results.labels.examples import labelled_objects
from rpca_cli.results.labels.guessing import weights_for
from rpca_cli.results.labels.looks import Observer, SeenObject
from rpca_cli.results.store.model_file import encode_model
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import Ownership
from rpca_cli.results.store.staging import replacing_outputs
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job


def learn_labelled(job: Job, folder: Path, feedback: Feedback) -> dict[str, Any]:
    if job.learning.method not in ("twpca", "auto", "deep") or job.eigenimages or job.frame_weights:
        raise UsageError(f"{folder} holds results; leave out --method, --eigenimages and --frame-weights")
    with Results.open(folder, warn=feedback.warn) as top, single_threaded():
        cameras = [camera for _, camera in top.each_camera()]
        weights = weights_for(top, cameras[0])
        examples = labelled_objects(cameras, Observer(weights, reads_words=False, jobs=job.jobs))
        given = set().union(*(labels.given_kinds(camera.catalogue) for camera in cameras))
    # The crops are the better descriptors, and the tokens outlast the pictures.
    part = max(("crop", "token"), key=lambda part: len(_by_kind(examples, part)))
    if not (by_kind := _by_kind(examples, part)):
        remedy = "put its frames back" if given else "give some with `rpca review` or `rpca label`"
        raise InputError(f"{folder} has no labelled kind to learn from; {remedy}")
    if lacking := sorted(given - by_kind.keys()):
        feedback.warn(f"left out, as they name people or no picture shows one alone: {', '.join(lacking)}")

    meta = {"method": "deep", "settings": describe_settings(replace(job.learning, method="deep", grey=False))}
    models = {}
    for kind, objects in by_kind.items():
        vectors, frame = np.stack([getattr(one.look, part) for one in objects]), objects[0].frame
        backend = CategoryBackend.of(
            vectors,
            np.ones(len(vectors)),
            job.learning.rank,
            shape=(frame.height, frame.width),
            weights=weights,
            classes=tuple(sorted({one.object_class for one in objects})),
            is_of_pictures=part == "crop",
        )
        stem = folder_name(kind)
        models[f"{stem}.npz"] = Model(backend, meta | {"frames": len(objects), "names": {stem: kind}})
    Ownership(job.output, "learn").require_free(models)
    with replacing_outputs(job.output, "learn", Originals([])) as staged:
        for name, model in models.items():
            disk.write(staged / name, encode_model(model), sync=True)
    counts, rank = {kind: len(one) for kind, one in by_kind.items()}, max(one.rank for one in models.values())
    return {"models": job.output, "method": "deep", "rank": rank, "categories": counts}


def _by_kind(examples: Sequence[tuple[str, SeenObject]], part: str) -> dict[str, list[SeenObject]]:
    """Those of the examples that have this part of a `Look`."""
    by_kind: dict[str, list[SeenObject]] = {}
    for kind, one in examples:
        if kind and getattr(one.look, part) is not None:
            by_kind.setdefault(kind, []).append(one)
    return by_kind
