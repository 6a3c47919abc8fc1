"""The category of a frame, or of the frames of an event, by models of pixels or of features."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.model import Model

UNKNOWN = "unknown"


@dataclass(frozen=True)
class Match:
    """For pixels, `uncertainty` is the distance to the nearest subspace over that to the second nearest.

    For `deep` it is the chance that the category is wrong, and `distance` is that to its nearest example.
    """

    category: str
    uncertainty: float
    distance: float
    runner_up: str

    def cells(self) -> dict[str, str]:
        """Its part of a table's row."""
        figures = {"uncertainty": f"{self.uncertainty:.4f}", "distance": f"{self.distance:.6g}"}
        return {"category": self.category, **figures, "runner_up": self.runner_up}


class Matcher(Protocol):
    """`shape` is that of the frames that it takes, or None for any image."""

    shape: tuple[int, ...] | None
    decode_size: Size | None

    def match(self, frames: Iterable[Observation]) -> Match | None:
        """One answer for frames that show the same object, or None if there are no frames."""


class Categoriser:
    """`plain` uses the paper's Euclidean distance for pixels. It is picklable and thread-safe.

    `phrases` has the English for each category that is known by name.
    """

    def __init__(
        self,
        models: Mapping[str, Model],
        plain: bool = False,
        max_uncertainty: float | None = None,
        phrases: Mapping[str, str] = {},
    ) -> None:
        self._max_uncertainty = 1.0 if max_uncertainty is None else max_uncertainty
        self.matcher: Matcher
        if (deep := deep_categories(models)) or phrases:
            from rpca_cli.models.categories.photos import PhotoMatcher

            self.matcher = PhotoMatcher(deep, phrases)
        else:
            self.matcher = _NearestSubspace(models, plain)

    def match(self, frames: Iterable[Observation]) -> Match | None:
        match = self.matcher.match(frames)
        if match and match.category != UNKNOWN and match.uncertainty > self._max_uncertainty:
            return replace(match, category=UNKNOWN, runner_up=match.category)
        return match


class _NearestSubspace:
    def __init__(self, models: Mapping[str, Model], plain: bool) -> None:
        from rpca_cli.models.eigenspace.matching import PixelMatcher

        require_several(len(models))
        backends: dict[str, Any] = {name: model._backend for name, model in models.items()}
        self._names, self._pixels = (
            list(models),
            PixelMatcher({n: b.space for n, b in backends.items()}, plain),
        )
        self.shape, self.decode_size = self._pixels.shape, self._pixels.decode_size

    def match(self, frames: Iterable[Observation]) -> Match | None:
        """The half of the frames that fit a category best are averaged, since the others may show a tail."""
        if not (each := [self._pixels.distances(frame) for frame in frames]):
            return None
        known = sorted((one for one in each if one.any()), key=np.min) or each
        distances = np.sqrt(np.square(known[: (len(known) + 1) // 2], dtype=np.float64).mean(axis=0))
        first, second = np.argsort(distances, kind="stable")[:2]
        if not distances[second] > 0:
            return Match(UNKNOWN, 1.0, 0.0, self._names[first])
        uncertainty = float(distances[first] / distances[second])
        return Match(self._names[first], uncertainty, float(distances[first]), self._names[second])


def require_several(count: int) -> None:
    if count < 2:
        raise InputError(
            f"categorising needs at least 2 categories, not {count}; give each a folder of its own"
        )


def deep_categories(models: Mapping[str, Model]) -> dict[str, Any]:
    """The backends of these models if they are of features, and none if they are of pixels."""
    from rpca_cli.models.eigenspace.backend import EigenspaceBackend

    backends: dict[str, Any] = {name: model._backend for name, model in models.items()}
    first = next(iter(models), "")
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
    return {} if isinstance(backends.get(first), EigenspaceBackend) else backends
