"""Learning a subspace for each category."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.core.maps import comparable, described
from rpca_cli.core.records import FrameSource, LearnSettings, Observation, Progress, Size, silent
from rpca_cli.models.categories.categoriser import require_several
from rpca_cli.models.eigenspace.layout import VectorLayout
from rpca_cli.models.model import Model, learn_model
from rpca_cli.models.settings import check_settings, describe_settings

MOST_DEFAULT_RANK = 20


@dataclass(frozen=True)
class _Reshaped:
    """A source that gives out the shape common to all categories as its own."""

    source: FrameSource
    shape: tuple[int, ...]

    @property
    def jobs(self) -> int:
        return self.source.jobs

    def __len__(self) -> int:
        return len(self.source)

    def read(self, indices: Sequence[int], at_least: Size | None = None) -> Iterator[Observation | None]:
        return self.source.read(indices, at_least)


def learn_categories(
    sources: Mapping[str, FrameSource],
    settings: LearnSettings,
    frame_weights: Mapping[str, np.ndarray] | None = None,
    progress: Progress = silent,
) -> dict[str, Model]:
    """A model for each category. `auto` and `pixels` stand for `twpca`.

    Models of pixels get one shape and one rank, which keeps their distances comparable.
    """
    settings = replace(settings, method="twpca") if settings.method in ("auto", "pixels") else settings
    check_settings(settings)
    require_several(len(sources))
    if settings.method == "deep":
        return _learn_deep(sources, settings, frame_weights or {}, progress)
    shape = _common_shape(sources)

    def learnt(name: str, rank: int | None) -> Model:
        try:
            weights = (frame_weights or {}).get(name)
            return learn_model(_Reshaped(sources[name], shape), replace(settings, rank=rank), weights)
        except RpcaError as error:
            raise type(error)(f"category {name}: {error}") from error

    rank = settings.rank or _default_rank(
        sources, frame_weights or {}, VectorLayout.of(shape, settings.scale, settings.grey)
    )
    models = {}
    for done, name in enumerate(sources, 1):
        models[name] = learnt(name, rank)
        progress("learning", done, len(sources))
    return models


def _learn_deep(
    sources: Mapping[str, FrameSource],
    settings: LearnSettings,
    frame_weights: Mapping[str, np.ndarray],
    progress: Progress,
) -> dict[str, Model]:
    from rpca_cli.models.categories.learning import learn_appearances

    meta: dict[str, Any] = {"method": settings.method, "settings": describe_settings(settings)}
    settings = replace(settings, params=meta["settings"]["params"])
    learnt = learn_appearances(sources, settings, frame_weights, progress)
    return {name: Model(backend, meta | account) for name, (backend, account) in learnt.items()}


def _common_shape(sources: Mapping[str, FrameSource]) -> tuple[int, ...]:
    votes: Counter[tuple[int, ...]] = Counter()
    for source in sources.values():
        votes[tuple(source.shape)] += len(source)
    shape = votes.most_common(1)[0][0]
    for name, source in sources.items():
        if not comparable(shape, source.shape):
            raise InputError(
                f"category {name} has {described(source.shape)} and most others {described(shape)}; "
                "crop them to one aspect, or use --method deep"
            )
    return shape


def _default_rank(
    sources: Mapping[str, FrameSource], frame_weights: Mapping[str, np.ndarray], layout: VectorLayout
) -> int:
    """All that the smallest category supports, up to 20 and to a quarter of the dimensions."""
    most = min(MOST_DEFAULT_RANK, layout.length // 4)
    for name, source in sources.items():
        weights = frame_weights.get(name)
        counted = range(len(source)) if weights is None else np.flatnonzero(weights).tolist()
        usable = (f for f in source.read(counted, layout.size) if f is not None and _has_known(f, layout))
        most = sum(1 for _ in islice(usable, most + 1)) - 1 if most > 0 else most
    return max(most, 1)


def _has_known(frame: Observation, layout: VectorLayout) -> bool:
    weights = layout.weights(frame)
    return weights is None or bool(weights.any())
