"""`Model`: a backend with its `meta`, and what can be done with one."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np

from rpca_cli.core.errors import UsageError
from rpca_cli.core.maps import require_comparable
from rpca_cli.core.records import (
    DEFAULT_CRITERIA,
    Criteria,
    Fill,
    FrameSource,
    Judgement,
    LearnSettings,
    MinSize,
    Observation,
    Progress,
    Reach,
    Restoration,
    Size,
    silent,
)
from rpca_cli.models.backend import Adaptive, Backend
from rpca_cli.models.methods import method_named
from rpca_cli.models.settings import check_settings, describe_settings, require_updatable


class Model:
    """A learnt subspace. Get one from `learn` or `load_model`, and treat its arrays as read-only."""

    def __init__(self, backend: Backend, meta: Mapping[str, Any]) -> None:
        self._backend = backend
        self._meta = {**meta, **backend.describe()}

    def __repr__(self) -> str:
        return f"Model(method={self.method!r}, rank={self.rank}, shape={self.shape})"

    @property
    def method(self) -> str:
        return str(self._meta["method"])

    @property
    def rank(self) -> int:
        return self._backend.rank

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the frames that it was learnt from."""
        return tuple(self._backend.shape)

    @property
    def mean(self) -> np.ndarray:
        return self._backend.to_arrays()["mean"]

    @property
    def components(self) -> np.ndarray:
        """(k, *mean.shape): orthonormal, by falling eigenvalue."""
        return self._backend.to_arrays()["components"]

    @property
    def eigenvalues(self) -> np.ndarray:
        return self._backend.to_arrays()["eigenvalues"]

    @property
    def coefficients(self) -> np.ndarray:
        """(N, k) for the frames learnt from; a bounded sample for `auto` and the online methods."""
        return self._backend.to_arrays()["coefficients"]

    @property
    def noise_variance(self) -> float | None:
        """σ² for `ppca`, otherwise None."""
        variance = self._backend.to_arrays().get("noise_variance")
        return None if variance is None else float(variance)

    @property
    def meta(self) -> dict[str, Any]:
        """The method, its settings, its convergence and the frames that it rejected."""
        return deepcopy(self._meta)


def learn_model(
    source: FrameSource,
    settings: LearnSettings,
    frame_weights: np.ndarray | None = None,
    progress: Progress = silent,
) -> Model:
    check_settings(settings)
    _require_images(source.shape, settings.min_size)
    meta: dict[str, Any] = {"method": settings.method, "settings": describe_settings(settings)}
    settings = replace(settings, params=meta["settings"]["params"])
    backend, account = (
        method_named(settings.method).backend().learn(source, settings, frame_weights, progress)
    )
    return Model(backend, meta | account)


def judge_each(
    model: Model, frames: Iterable[Observation | None], wanted: range, criteria: Criteria = DEFAULT_CRITERIA
) -> Iterator[Judgement]:
    """See `Applied` for `frames` and `wanted`."""
    return model._backend.judge(_checked(model, frames), wanted, _in_full(model, criteria))


def restore_each(
    model: Model,
    frames: Iterable[Observation | None],
    wanted: range,
    fill: Fill = "all",
    criteria: Criteria = DEFAULT_CRITERIA,
) -> Iterator[Restoration]:
    return model._backend.restore(_checked(model, frames), wanted, fill, _in_full(model, criteria))


def restore(model: Model, frame: Observation, fill: Fill = "all") -> Restoration:
    """One frame, without neighbours."""
    return next(restore_each(model, [frame], range(1), fill))


def background_of(model: Model, frame: Observation) -> np.ndarray:
    """The scene in a frame's light, at the size at which the frame was decoded. No network runs for it."""
    return restore(model, replace(frame, shape=frame.pixels.shape)).pixels


def advance(
    model: Model,
    frames: Sequence[Observation],
    elapsed: Sequence[float],
    criteria: Criteria = DEFAULT_CRITERIA,
) -> tuple[Model, list[Judgement], list[str]]:
    """Judge the frames in order and fold each in. `elapsed` is in half-lives since the frame before."""
    require_updatable(model.method)
    backend, judgements, warnings = model._backend.advance(frames, elapsed, _in_full(model, criteria))
    return Model(backend, model._meta), judgements, warnings


def _checked(model: Model, frames: Iterable[Observation | None]) -> Iterator[Observation | None]:
    for frame in frames:
        if frame is not None:
            require_comparable(model.shape, frame.shape)
        yield frame


def _in_full(model: Model, criteria: Criteria) -> Criteria:
    """The --min-size that a model was learnt with holds until another is given."""
    _require_images(model.shape, criteria.min_size)
    learnt = model._meta.get("settings", {}).get("min_size")
    return replace(criteria, min_size=MinSize.parse(learnt)) if learnt and not criteria.min_size else criteria


def _require_images(shape: tuple[int, ...], min_size: MinSize | None) -> None:
    if min_size and len(shape) == 1:
        raise UsageError("--min-size is for images, and these are feature vectors; leave it out")


def reach(model: Model) -> Reach:
    return model._backend.reach


def is_steady(model: Model) -> bool:
    return isinstance(model._backend, Adaptive) and model._backend.is_steady()


def holds_gil(model: Model) -> bool:
    return isinstance(model._backend, Adaptive) and model._backend.holds_gil()


def can_settle(model: Model) -> bool:
    return isinstance(model._backend, Adaptive) and model._backend.can_settle()


def decode_size(model: Model, criteria: Criteria = DEFAULT_CRITERIA) -> Size | None:
    return model._backend.decode_size(_in_full(model, criteria))


def mean_image(model: Model) -> np.ndarray:
    return model._backend.mean_image()


def axis_images(model: Model) -> np.ndarray:
    """The components, with the channels that a picture has."""
    return model._backend.axis_images()


def notices(model: Model, name_of: Callable[[int], str] = str) -> list[str]:
    """What the user should hear once about how learning went. `name_of` names a frame of the source."""
    return list(model._backend.notices(model._meta, name_of))


def annotated(model: Model, **notes: Any) -> Model:
    """The same model with more in its `meta`."""
    return Model(model._backend, model._meta | notes)


def with_paths(model: Model, params: Mapping[str, Any]) -> Model:
    """A saved model with those of `params` that say where something now is. The others are passed over."""
    method = method_named(model.method)
    given = {name: params[name] for name in method.path_parameters & params.keys()}
    if not given:
        return model
    arrays, meta = to_arrays(model)
    meta["settings"]["params"] |= {name: method.completed(given)[name] for name in given}
    return from_arrays(arrays, meta)


def leading(model: Model, rank: int | None) -> Model:
    """The model with only its first `rank` axes, or as it is for None."""
    if rank is None or rank == model.rank:
        return model
    from rpca_cli.models.eigenspace.backend import EigenspaceBackend

    if not 0 < rank < model.rank:
        raise UsageError(f"the model has {model.rank} axes, so --rank must be from 1 to that, not {rank}")
    if isinstance(backend := model._backend, EigenspaceBackend):
        return Model(replace(backend, space=backend.space.leading(rank)), model._meta)
    arrays, meta = to_arrays(model)
    # A scene has axes for each of the camera's views.
    arrays |= {
        key: arrays[key][:rank] for key in arrays if re.fullmatch(r"(view\d+_)?(components|eigenvalues)", key)
    }
    return from_arrays(arrays | {"coefficients": arrays["coefficients"][:, :rank]}, meta)


def leading_each(categories: Mapping[str, Model], rank: int | None) -> dict[str, Model]:
    """As `leading`, where a category with few examples may have fewer axes than the others."""
    most = max((model.rank for model in categories.values()), default=0)
    return {
        name: model if rank and model.rank < rank <= most else leading(model, rank)
        for name, model in categories.items()
    }


def to_arrays(model: Model) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """What is stored of a model. It names no folder of the user's, since models are passed on."""
    meta = model.meta
    params = meta.get("settings", {}).get("params", {})
    params |= dict.fromkeys(params.keys() & method_named(model.method).path_parameters)
    return dict(model._backend.to_arrays()), meta


def from_arrays(arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> Model:
    """Raises KeyError, TypeError or ValueError if they are damaged."""
    if meta.get("per_category"):
        from rpca_cli.models.categories.backend import CategoryBackend

        return Model(CategoryBackend.from_arrays(arrays, meta), meta)
    try:
        method = method_named(meta["method"])
    except UsageError:
        raise ValueError(f"there is no method {meta['method']!r}") from None
    return Model(method.backend().from_arrays(arrays, meta), meta)
