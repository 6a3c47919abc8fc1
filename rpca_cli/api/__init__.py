"""The commands' work on arrays, with no files.

`frames` is (N, height, width), (N, height, width, 3) in RGB order, or (N, D) for feature vectors. NaN, masked
and transparent values are missing. `pixel_weights`, `missing` and `region` have no channel axis, and are one
map for all frames or one for each. A masked weight is 0, and a masked place of a map is a gap.
`min_size` is in pixels, or text such as "2%" for a share of the width.
"""

import warnings
from collections.abc import Mapping
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from rpca_cli import models
from rpca_cli.api.arrays import ArraySource
from rpca_cli.api.folders import Frames, read_frames
from rpca_cli.api.options import checking_options
from rpca_cli.api.results import Detection, Reconstruction
from rpca_cli.core.errors import UsageError
from rpca_cli.core.execution import open_executor, single_threaded
from rpca_cli.core.records import (
    DEFAULT_SENSITIVITY,
    Criteria,
    Fill,
    MinSize,
    ObjectClass,
    Restoration,
    Verdict,
    class_of,
)
from rpca_cli.core.sequence.ordered import OrderedStage
from rpca_cli.frames import Frame
from rpca_cli.models import Model
from rpca_cli.models.categories.categoriser import Categoriser, Match
from rpca_cli.results import pipeline
from rpca_cli.results.store import model_file
from rpca_cli.results.store.reconstructions import restored_arrays

__all__ = [
    "Frames",
    "Model",
    "ObjectClass",
    "Verdict",
    "categorise",
    "detect_outliers",
    "learn",
    "learn_categories",
    "load_model",
    "read_frames",
    "reconstruct",
    "save_model",
]

load_model, save_model = checking_options(model_file.load_model), checking_options(model_file.save_model)


@checking_options
def learn(
    frames: ArrayLike,
    *,
    method: str = "auto",
    rank: int | None = None,
    params: Mapping[str, str | float] | None = None,
    frame_weights: ArrayLike | None = None,
    pixel_weights: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    region: ArrayLike | None = None,
    scale: float | None = None,
    grey: bool = False,
    seed: int = 0,
    max_memory: int | None = None,
    min_size: float | str | None = None,
) -> Model:
    """Learn a model, as `rpca learn` does. `params` are the method's own, and `max_memory` is in bytes.

    Rejected frames, pixels that were never seen and a failure to converge are reported as warnings.
    """
    source = ArraySource(frames, pixel_weights, missing, region)
    settings = models.LearnSettings(
        method, rank, dict(params or {}), scale, grey, seed, max_memory, _size(min_size)
    )
    model = pipeline.learn(source, settings, source.frame_weights(frame_weights))
    for notice in models.notices(model):
        warnings.warn(notice, stacklevel=2)
    return model


@checking_options
def reconstruct(
    model: Model,
    frames: ArrayLike,
    *,
    rank: int | None = None,
    fill: Fill = "all",
    min_size: float | str | None = None,
    pixel_weights: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    region: ArrayLike | None = None,
) -> Reconstruction:
    """Rebuild the frames, as `rpca reconstruct` does. `fill` says which pixels come from the model."""
    model = models.leading(model, rank)
    if fill not in get_args(Fill):
        raise UsageError(f"fill must be one of {', '.join(get_args(Fill))}, not {fill!r}")
    feed, criteria = (
        ArraySource(frames, pixel_weights, missing, region).feed(),
        Criteria(min_size=_size(min_size)),
    )
    with (
        open_executor() as executor,
        pipeline.restore(model, feed, fill, criteria, _arrays, executor) as each,
    ):
        restored = list(each)
    # The views of a re-aimed camera may differ in rank.
    rank = max(len(one["coefficients"]) for one in restored)
    for one in restored:
        one["coefficients"] = np.pad(one["coefficients"], (0, rank - len(one["coefficients"])))
    return Reconstruction(**{name: np.stack([one[name] for one in restored]) for name in restored[0]})


def _arrays(frame: Frame, restoration: Restoration | None) -> dict[str, np.ndarray]:
    assert restoration is not None, "an array's frames are all usable"
    return restored_arrays(frame, restoration)


@checking_options
def detect_outliers(
    model: Model,
    frames: ArrayLike,
    *,
    rank: int | None = None,
    sensitivity: float = DEFAULT_SENSITIVITY,
    min_size: float | str | None = None,
    pixel_weights: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    region: ArrayLike | None = None,
) -> Detection:
    """Find what does not belong in the frames, as `rpca detect-outliers` does."""
    model = models.leading(model, rank)
    source = ArraySource(frames, pixel_weights, missing, region)
    criteria, advice, rows = Criteria(sensitivity, True, _size(min_size)), list[str](), []
    with (
        open_executor() as executor,
        pipeline.judge(
            model,
            source.feed(),
            criteria,
            lambda _, judgement: judgement,
            OrderedStage(advice.append),
            executor,
        ) as each,
    ):
        for at, (row, judgement) in enumerate(each):
            assert judgement and judgement.evidence is not None, "an array's frames are all usable"
            if not at:
                # They are filled as the frames come, since a list of them would double the memory.
                mask = np.empty((len(source), *judgement.mask.shape), bool)
                evidence = np.empty(mask.shape, judgement.evidence.dtype)
            mask[at], evidence[at] = judgement.mask, judgement.evidence
            rows.append(row)
    for warning in advice:
        warnings.warn(warning, stacklevel=2)
    return Detection(
        mask=mask,
        evidence=evidence,
        verdict=[row.verdict for row in rows],
        score=np.array([row.score for row in rows]),
        objects=[row.blobs for row in rows],
        object_class=[class_of(row.blobs) for row in rows],
        reason=[row.reason for row in rows],
    )


@checking_options
def learn_categories(
    examples: Mapping[str, ArrayLike],
    *,
    method: str = "twpca",
    rank: int | None = None,
    params: Mapping[str, str | float] | None = None,
    frame_weights: Mapping[str, ArrayLike] | None = None,
    scale: float | None = None,
    grey: bool = False,
    seed: int = 0,
) -> dict[str, Model]:
    """Learn a model from each category's frames, as `rpca learn --per-category` does, for `categorise`."""
    if not isinstance(examples, Mapping):
        raise UsageError("the first argument must be a dict from each category's name to its frames")
    if frame_weights is not None and not (
        isinstance(frame_weights, Mapping) and frame_weights.keys() <= examples.keys()
    ):
        raise UsageError("frame_weights must be a dict from some of the categories' names to their weights")
    sources = {name: ArraySource(frames) for name, frames in examples.items()}
    weights = {
        name: checked
        for name, given in (frame_weights or {}).items()
        if (checked := sources[name].frame_weights(given)) is not None
    }
    settings = models.LearnSettings(method, rank, params or {}, scale, grey, seed)
    learnt = pipeline.learn_categories(sources, settings, weights)
    for name, model in learnt.items():
        for notice in models.notices(model):
            warnings.warn(f"category {name}: {notice}", stacklevel=2)
    return learnt


@checking_options
def categorise(
    categories: Mapping[str, Model],
    frames: ArrayLike,
    *,
    rank: int | None = None,
    plain: bool = False,
    max_uncertainty: float | None = None,
    pixel_weights: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    region: ArrayLike | None = None,
) -> list[Match]:
    """Each frame's `category`, `uncertainty`, `distance` and `runner_up`, as `rpca categorise` gives them.

    With `deep`, `region` says where the object is, so it may be the masks of `detect_outliers`.
    """
    if not isinstance(categories, Mapping):
        raise UsageError("the first argument must be a dict from each category's name to its model")
    _require_models(*categories.values())
    categories = models.leading_each(categories, rank)
    source = ArraySource(frames, pixel_weights, missing, region)
    with single_threaded():
        categoriser = Categoriser(categories, plain, max_uncertainty)
        return [match for frame in source if (match := categoriser.match([frame]))]


def _size(given: float | str | None) -> MinSize | None:
    return None if given is None else MinSize.parse(given)


def _require_models(*given: object) -> None:
    for model in given:
        if not isinstance(model, Model):
            raise UsageError(
                f"a model from learn or load_model comes before the frames, not {type(model).__name__}"
            )
