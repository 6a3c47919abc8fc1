"""One category's examples, kept as a subspace of their descriptors, behind the `Backend` protocol."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Reach
from rpca_cli.models.categories.subspaces import fit
from rpca_cli.models.networks.weights import Weights
from rpca_cli.solvers.statistics import evenly_spaced

_ARRAYS = ("mean", "components", "eigenvalues", "coefficients")
_MOST_NAMED, _DEFAULT_RANK, _MOST_EXAMPLES = 10, 20, 100


def _no_scene(*_: object, **__: object) -> NoReturn:
    raise InputError(
        "this model is of one category and not of a scene; give its folder to `rpca categorise`, "
        "or learn the scene without --per-category"
    )


@dataclass(frozen=True, eq=False)
class CategoryBackend:
    """`mean` (D,) is 0, `components` is (k, D) and `coefficients` (N, k). `shape` is the usual example's.

    `classes` are those of its examples, where known. Unless it `is_of_pictures`, the descriptors are the
    tokens that judging stored. It serves only to categorise.
    """

    mean: np.ndarray
    components: np.ndarray
    eigenvalues: np.ndarray
    coefficients: np.ndarray
    shape: tuple[int, ...]
    weights: Weights
    grey: bool = False
    classes: tuple[str, ...] = ()
    is_of_pictures: bool = True

    reach = Reach()
    judge = restore = advance = decode_size = mean_image = axis_images = _no_scene

    @classmethod
    def of(cls, examples: np.ndarray, shares: np.ndarray, rank: int | None, *about: Any, **more: Any) -> Self:
        """From descriptors (N, D) and their weights (N,). The rest are the fields from `shape` on."""
        own = fit(examples, shares, rank or _DEFAULT_RANK)
        return cls(
            own.mean, own.axes.T, own.eigenvalues, own.coefficients.T * (shares > 0)[:, None], *about, **more
        )

    def examples(self) -> np.ndarray:
        """Unit vectors, (n, D): a spread of its examples, as the subspace gives them back."""
        vectors = self.coefficients @ self.components
        lengths = np.linalg.norm(vectors, axis=1)
        kept = np.flatnonzero(lengths > 0.7 * np.median(lengths[lengths > 0]))
        kept = kept[evenly_spaced(len(kept), _MOST_EXAMPLES)]
        return vectors[kept] / lengths[kept, None]

    @classmethod
    def learn(cls, *given: object, **named: object) -> NoReturn:
        _no_scene()

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> Self:
        mean, components, eigenvalues, coefficients = (arrays[name] for name in _ARRAYS)
        if components.shape != (*eigenvalues.shape, *mean.shape) or components.ndim != 2:
            raise ValueError("components does not fit the other arrays")
        if coefficients.shape[1:] != eigenvalues.shape or not 0 < np.abs(coefficients).sum() < np.inf:
            raise ValueError("coefficients holds no examples")
        if not (np.isfinite(components).all() and np.isfinite(eigenvalues).all() and eigenvalues.min() >= 0):
            raise ValueError("the axes are not finite")
        shape, grey = tuple(map(int, meta["shape"])), bool(meta["settings"]["grey"])
        about = tuple(map(str, meta.get("classes", ()))), bool(meta.get("is_of_pictures", True))
        return cls(mean, components, eigenvalues, coefficients, shape, Weights.from_meta(meta), grey, *about)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in _ARRAYS}

    def describe(self) -> dict[str, Any]:
        about = {
            "shape": list(self.shape),
            "classes": list(self.classes),
            "is_of_pictures": self.is_of_pictures,
        }
        return {"per_category": True, "rank": self.rank, **about, **self.weights.to_meta()}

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


def common_weights(categories: Mapping[str, CategoryBackend]) -> Weights:
    """The network's weights that made all their descriptors."""
    (first_name, first), *others = categories.items()
    for name, other in others:
        if (other.weights, other.grey, len(other.mean)) != (first.weights, first.grey, len(first.mean)):
            raise InputError(
                f"the models of {first_name} and {name} have different features; "
                "learn them together with --per-category"
            )
    return first.weights
