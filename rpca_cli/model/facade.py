"""One `Model` for `auto` and the published methods, and what can be done with it."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from rpca_cli import background
from rpca_cli.errors import InputError
from rpca_cli.model.applying import DEFAULT_SENSITIVITY, judge_frame, restore_frame
from rpca_cli.model.eigenspace import Eigenspace
from rpca_cli.model.layout import comparable, described, require_comparable
from rpca_cli.model.learning import learn_eigenspace
from rpca_cli.model.memory import require_memory_for_auto
from rpca_cli.model.settings import LearnSettings, check_settings, require_updatable
from rpca_cli.model.updating import folded
from rpca_cli.records import (
    Fill,
    FrameSource,
    Judgement,
    Observation,
    Progress,
    Restoration,
    Size,
    Verdict,
    silent,
)
from rpca_cli.solvers.catalogue import METHODS
from rpca_cli.solvers.ppca import Posterior, infer

_MOST_NAMED = 10


class Model:
    """A learnt subspace. Get one from `learn` or `load_model`, and treat its arrays as read-only."""

    def __init__(self, core: "background.Scene | Eigenspace", meta: Mapping[str, Any]) -> None:
        self._core = core
        self._meta = {**meta, **core.describe()}

    def __repr__(self) -> str:
        return f"Model(method={self.method!r}, rank={self.rank}, shape={self.shape})"

    @property
    def method(self) -> str:
        return str(self._meta["method"])

    @property
    def rank(self) -> int:
        return self._core.rank

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the frames that it was learnt from."""
        return tuple(self._core.shape)

    @property
    def mean(self) -> np.ndarray:
        return self._core.to_arrays()["mean"]

    @property
    def components(self) -> np.ndarray:
        """(k, *mean.shape): orthonormal, by falling eigenvalue."""
        return self._core.to_arrays()["components"]

    @property
    def eigenvalues(self) -> np.ndarray:
        return self._core.to_arrays()["eigenvalues"]

    @property
    def coefficients(self) -> np.ndarray:
        """(N, k) for the frames learnt from; a bounded sample for `auto` and the online methods."""
        return self._core.to_arrays()["coefficients"]

    @property
    def noise_variance(self) -> float | None:
        """σ² for `ppca`, otherwise None."""
        return self._core.noise_variance if isinstance(self._core, Eigenspace) else None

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
    meta = {"method": settings.method, "settings": settings.describe()}
    if settings.method != "auto":
        space, account = learn_eigenspace(source, settings, frame_weights, progress)
        return Model(space, meta | account)
    if len(source.shape) == 1:
        raise InputError("auto is for images; for feature vectors choose a --method, such as pca or rpca")
    require_memory_for_auto(settings, source.shape, len(source))
    scene = background.learn_scene(
        source,
        frame_weights=frame_weights,
        rank=settings.rank,
        scale=settings.scale,
        grey=settings.grey,
        seed=settings.seed,
        progress=progress,
    )
    return Model(scene, meta | {"frames": len(source)})


def judge(
    model: Model,
    frames: Sequence[Observation],
    sensitivity: float = DEFAULT_SENSITIVITY,
    with_evidence: bool = False,
) -> list[Judgement]:
    core = model._core
    if isinstance(core, Eigenspace):
        return [judge_frame(core, frame, core.project(frame), sensitivity, with_evidence) for frame in frames]
    for frame in frames:
        require_comparable(model.shape, frame.shape)
    return background.judge(core, frames, sensitivity, with_evidence)


def restore(model: Model, frame: Observation, fill: Fill = "all") -> Restoration:
    core = model._core
    require_comparable(model.shape, frame.shape)
    return (
        restore_frame(core, frame, fill)
        if isinstance(core, Eigenspace)
        else background.restore(core, frame, fill)
    )


def advance(
    model: Model,
    frames: Sequence[Observation],
    elapsed: Sequence[float],
    sensitivity: float = DEFAULT_SENSITIVITY,
    with_evidence: bool = False,
) -> tuple[Model, list[Judgement], list[str]]:
    """Judge the frames in order and fold each in. `elapsed` is in half-lives since the frame before."""
    require_updatable(model.method)
    core = model._core
    if not isinstance(core, Eigenspace):
        scene, judgements, warnings = background.advance(core, frames, elapsed, sensitivity, with_evidence)
        return Model(scene, model._meta), judgements, warnings
    method, params, judgements = METHODS[model.method], model._meta["settings"]["params"], []
    for frame, wait in zip(frames, elapsed, strict=True):
        if fits(model, frame.shape):
            projection = core.project(frame)
            judgements.append(judge_frame(core, frame, projection, sensitivity, with_evidence))
            core = folded(core, method, params, frame, projection, wait, sensitivity)
        else:
            reason = f"the model is for {described(model.shape)}"
            judgements.append(
                Judgement(np.zeros(frame.shape[:2], np.uint8), Verdict.SKIPPED, 0.0, reason=reason)
            )
    return Model(core, model._meta), judgements, []


def posterior(model: Model, frame: Observation) -> Posterior | None:
    """What a `ppca` model infers about a frame; None for any other."""
    core = model._core
    if not isinstance(core, Eigenspace) or core.noise_variance is None:
        return None
    weights = core.layout.weights(frame)
    weights = (core.counts > 0) * (1.0 if weights is None else weights)
    centred = core.layout.values(frame) - core.mean
    return infer(core.components.T, core.eigenvalues, core.noise_variance, centred, weights)


def fits(model: Model, shape: tuple[int, ...]) -> bool:
    return comparable(model.shape, shape)


def decode_size(model: Model) -> Size | None:
    return model._core.decode_size


def mean_image(model: Model) -> np.ndarray:
    return model._core.mean_image()


def axis_images(model: Model) -> np.ndarray:
    """The components, with the channels that a picture has."""
    return model.components if isinstance(model._core, Eigenspace) else model._core.axis_images()


def annotated(model: Model, **notes: Any) -> Model:
    """The same model with more in its `meta`."""
    return Model(model._core, model._meta | notes)


def to_arrays(model: Model) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    return dict(model._core.to_arrays()), model.meta


def from_arrays(arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> Model:
    """Raises KeyError, TypeError or ValueError if they are damaged."""
    method = METHODS[meta["method"]]
    if method.name == "auto":
        return Model(background.Scene.from_arrays(dict(arrays), dict(meta)), meta)
    if meta["settings"]["params"].keys() != method.completed({}).keys():
        raise ValueError("the parameters are not the method's")
    return Model(Eigenspace.from_arrays(arrays, meta, bool(method.robust_to)), meta)


def notices(model: Model, name_of: Callable[[int], str] = str) -> list[str]:
    """What the user should hear once about how learning went. `name_of` names a frame of the source."""
    meta, said = model._meta, []

    def named(indices: list[int]) -> str:
        more = f" and {len(indices) - _MOST_NAMED} more" if len(indices) > _MOST_NAMED else ""
        return ", ".join(name_of(index) for index in indices[:_MOST_NAMED]) + more

    if meta.get("unseen_pixels"):
        said.append(f"pixels that are known in no frame, and so are not modelled: {meta['unseen_pixels']}")
    if meta.get("empty_frames"):
        said.append(f"frames left out because nothing in them is known: {named(meta['empty_frames'])}")
    if meta.get("rejected_frames"):
        said.append(f"frames that {model.method} rejected as outliers: {named(meta['rejected_frames'])}")
    if model.method != "auto" and meta.get("converged") is False:
        said.append(
            f"{model.method} did not converge in {meta['iterations']} iterations; "
            "the model is usable, and --param max_iterations=N allows more"
        )
    return said
