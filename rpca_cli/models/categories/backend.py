"""One category's subspace of descriptors, behind the `Backend` protocol of `model/backend.py`."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Reach
from rpca_cli.models.networks.weights import Weights

_ARRAYS = ("mean", "components", "eigenvalues", "coefficients")
_MOST_NAMED = 10


def _no_scene(*_: object, **__: object) -> NoReturn:
    raise InputError(
        "this model is of one category and not of a scene; give its folder to `rpca categorise`, "
        "or learn the scene without --per-category"
    )


@dataclass(frozen=True, eq=False)
class CategoryBackend:
    """`mean` (D,) is 0, `components` is (k, D) and `coefficients` (N, k). `shape` is the usual example's.

    It is learnt together with the other categories, by `learning.py`, and serves only to categorise.
    """

    mean: np.ndarray
    components: np.ndarray
    eigenvalues: np.ndarray
    coefficients: np.ndarray
    shape: tuple[int, ...]
    weights: Weights
    grey: bool

    reach = Reach()
    judge = restore = advance = decode_size = mean_image = axis_images = _no_scene

    @classmethod
    def learn(cls, *given: object, **named: object) -> NoReturn:
        _no_scene()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> Self:
        mean, components, eigenvalues, coefficients = (arrays[name] for name in _ARRAYS)
        if components.shape != (*eigenvalues.shape, *mean.shape) or components.ndim != 2:
            raise ValueError("components does not fit the other arrays")
        if not (np.isfinite(components).all() and np.isfinite(eigenvalues).all() and eigenvalues.min() >= 0):
            raise ValueError("the axes are not finite")
        shape, grey = tuple(map(int, meta["shape"])), bool(meta["settings"]["grey"])
        return cls(mean, components, eigenvalues, coefficients, shape, Weights.from_meta(meta), grey)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _ARRAYS}

    def describe(self) -> dict[str, Any]:
        return {"per_category": True, "shape": list(self.shape), "rank": self.rank, **self.weights.to_meta()}

    def notices(self, meta: Mapping[str, Any], name_of: Callable[[int], str]) -> Iterator[str]:
        for key, reason in (
            ("empty_frames", "nothing in them is known"),
            ("rejected_frames", "they look unlike the others, and may be wrongly sorted"),
        ):
            if frames := meta.get(key):
                more = f" and {len(frames) - _MOST_NAMED} more" if len(frames) > _MOST_NAMED else ""
                named = ", ".join(map(name_of, frames[:_MOST_NAMED]))
                yield f"examples left out because {reason}: {named}{more}"

    @property
    def rank(self) -> int:
        return len(self.components)
