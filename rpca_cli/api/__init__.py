"""The commands' work on arrays, with no files.

`frames` is (N, height, width), (N, height, width, 3) in RGB order, or (N, D) for feature vectors. NaN, masked
and transparent values are missing. `pixel_weights`, `missing` and `region` have no channel axis, and are one
map for all frames or one for each.
"""

import warnings
from collections.abc import Mapping
from contextlib import nullcontext
from operator import index
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from rpca_cli import model as models
from rpca_cli.api.arrays import ArraySource
from rpca_cli.api.results import Detection, Reconstruction
from rpca_cli.errors import UsageError
from rpca_cli.execution import chunks_of, single_threaded
from rpca_cli.model import Match, Model
from rpca_cli.records import Fill
from rpca_cli.store.model_file import load_model, save_model
from rpca_cli.workflows.moves import marking_moves

__all__ = ["Model", "categorise", "detect_outliers", "learn", "load_model", "reconstruct", "save_model"]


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
) -> Model:
    """Learn a model, as `rpca learn` does. `params` are the method's own, and `max_memory` is in bytes.

    Rejected frames, pixels that were never seen and a failure to converge are reported as warnings.
    """
    source = ArraySource(frames, pixel_weights, missing, region)
    rank, scale = None if rank is None else index(rank), None if scale is None else float(scale)
    settings = models.LearnSettings(
        method, rank, dict(params or {}), scale, bool(grey), index(seed), max_memory
    )
    with single_threaded() if method == "auto" else nullcontext():
        model = models.learn_model(source, settings, source.frame_weights(frame_weights))
    for notice in models.notices(model):
        warnings.warn(notice, stacklevel=2)
    return model


def reconstruct(
    model: Model,
    frames: ArrayLike,
    *,
    fill: Fill = "all",
    pixel_weights: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    region: ArrayLike | None = None,
) -> Reconstruction:
    """Rebuild the frames, as `rpca reconstruct` does. `fill` says which pixels come from the model."""
    _require_models(model)
    if fill not in get_args(Fill):
        raise UsageError(f"fill must be one of {', '.join(get_args(Fill))}, not {fill!r}")
    observations = list(ArraySource(frames, pixel_weights, missing, region))
    with single_threaded():
        restored = [models.restore(model, frame, fill) for frame in observations]
    posteriors = [found for frame in observations if (found := models.posterior(model, frame))]
    built = np.stack([one.pixels for one in restored])
    residual = np.subtract(np.stack([frame.pixels for frame in observations]), built, dtype=np.float32)
    for own, frame in zip(residual, observations, strict=True):
        if frame.missing is not None:
            own[frame.missing] = 0
    # The views of a re-aimed camera may differ in rank.
    rank = max(len(one.coefficients) for one in restored)
    return Reconstruction(
        reconstruction=built,
        residual=residual,
        coefficients=np.stack(
            [np.pad(one.coefficients, (0, rank - len(one.coefficients))) for one in restored]
        ),
        posterior_mean=np.stack([one.mean for one in posteriors]) if posteriors else None,
        posterior_covariance=np.stack([one.covariance for one in posteriors]) if posteriors else None,
        log_likelihood=np.array([one.log_likelihood for one in posteriors]) if posteriors else None,
    )


def detect_outliers(
    model: Model,
    frames: ArrayLike,
    *,
    sensitivity: float = 0.5,
    pixel_weights: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    region: ArrayLike | None = None,
) -> Detection:
    """Find what does not belong in the frames, as `rpca detect-outliers` does."""
    _require_models(model)
    _require_share("sensitivity", sensitivity)
    source = ArraySource(frames, pixel_weights, missing, region)
    with single_threaded():
        # In the commands' chunks, so that even the rounding is the same.
        chunks = (list(source.read(chunk)) for chunk in chunks_of(range(len(source)), source.shape))
        each = (one for chunk in chunks for one in models.judge(model, chunk, sensitivity, True))
        judged = list(marking_moves(each))
    return Detection(
        mask=np.stack([one.mask > 0 for one in judged]),
        evidence=np.array([one.evidence for one in judged]),
        verdict=[one.verdict for one in judged],
        score=np.array([one.score for one in judged]),
        objects=[one.blobs for one in judged],
        reason=[one.reason for one in judged],
    )


def categorise(
    categories: Mapping[str, Model],
    frames: ArrayLike,
    *,
    plain: bool = False,
    max_uncertainty: float | None = None,
    pixel_weights: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    region: ArrayLike | None = None,
) -> list[Match]:
    """Each frame's `category`, `uncertainty`, `distance` and `runner_up`, as `rpca categorise` gives them."""
    if not isinstance(categories, Mapping):
        raise UsageError("the first argument must be a dict from each category's name to its model")
    _require_models(*categories.values())
    if max_uncertainty is not None:
        _require_share("max_uncertainty", max_uncertainty)
    observations = list(ArraySource(frames, pixel_weights, missing, region))
    with single_threaded():
        return models.categorise(categories, observations, plain=plain, max_uncertainty=max_uncertainty)


def _require_models(*given: object) -> None:
    for model in given:
        if not isinstance(model, Model):
            raise UsageError(
                f"a model from learn or load_model comes before the frames, not {type(model).__name__}"
            )


def _require_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise UsageError(f"{name} must be from 0 to 1, not {value}")
