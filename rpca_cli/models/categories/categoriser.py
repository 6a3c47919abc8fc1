"""The category whose subspace is nearest to a frame, or to the frames of an event."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.model import Model

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Match:
    """`uncertainty` is the distance to the nearest subspace over that to the second nearest."""

    category: str
    uncertainty: float
    distance: float
    runner_up: str


class Matcher(Protocol):
    """`shape` is that of the frames it takes, or None for any image. Nothing beyond `farthest` fits."""

    shape: tuple[int, ...] | None
    decode_size: Size | None
    farthest: float

    def distances(self, frame: Observation) -> np.ndarray:
        """One for each category, and all 0 if nothing is known of the frame."""


class Categoriser:
    """`plain` uses the paper's Euclidean distance. It is picklable and thread-safe."""

    def __init__(
        self, models: Mapping[str, Model], plain: bool = False, max_uncertainty: float | None = None
    ) -> None:
        require_several(len(models))
        self.matcher, self._names = _matcher(models, plain), list(models)
        self._max_uncertainty = 1.0 if max_uncertainty is None else max_uncertainty

    def match(self, frames: Iterable[Observation]) -> Match | None:
        """One answer for frames that show the same object, or None if there are no frames.

        The half that fit a category best are averaged, since the others may show only a tail.
        """
        each = [self.matcher.distances(frame) for frame in frames]
        if not each:
            return None
        known = sorted((one for one in each if one.any()), key=np.min) or each
        distances = np.sqrt(np.square(known[: (len(known) + 1) // 2], dtype=np.float64).mean(axis=0))
        first, second = np.argsort(distances, kind="stable")[:2]
        if not distances[second] > 0:
            return Match(UNKNOWN, 1.0, 0.0, self._names[first])
        distance, uncertainty = float(distances[first]), float(distances[first] / distances[second])
        if uncertainty > self._max_uncertainty or distance > self.matcher.farthest:
            return Match(UNKNOWN, uncertainty, distance, self._names[first])
        return Match(self._names[first], uncertainty, distance, self._names[second])


def require_several(count: int) -> None:
    if count < 2:
        raise InputError(
            f"categorising needs at least 2 categories, not {count}; give each a folder of its own"
        )


def _matcher(models: Mapping[str, Model], plain: bool) -> Matcher:
    from rpca_cli.models.eigenspace.backend import EigenspaceBackend
    from rpca_cli.models.eigenspace.matching import PixelMatcher

    backends: dict[str, Any] = {name: model._backend for name, model in models.items()}
    first = next(iter(models))
    for name, model in models.items():
        if not (isinstance(backends[name], EigenspaceBackend) or model.meta.get("per_category")):
            raise InputError(
                f"the model of {name} is of a fixed scene; "
                "learn categories with --per-category, or in Python with learn_categories"
            )
        if type(backends[name]) is not type(backends[first]):
            raise InputError(
                f"the model of {first} is by {models[first].method} and that of {name} by {model.method}; "
                "learn them together with --per-category"
            )
    if isinstance(backends[first], EigenspaceBackend):
        return PixelMatcher({name: backend.space for name, backend in backends.items()}, plain)
    from rpca_cli.models.categories.matching import AppearanceMatcher

    return AppearanceMatcher(backends, plain)
