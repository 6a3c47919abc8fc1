"""A published method's model: a subspace of raw values, with what is needed to apply and update it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rpca_cli.core.maps import conformed, require_comparable
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.eigenspace.layout import VectorLayout
from rpca_cli.models.eigenspace.misfit import beyond_misfit
from rpca_cli.solvers.cells import completed, repaired
from rpca_cli.solvers.projection import project, project_robustly

_DOMINANT = 6.0


class Projection(NamedTuple):
    """One frame in a subspace. `residual` is in units of the model's residual scale, and 0 where unknown."""

    coefficients: np.ndarray
    residual: np.ndarray
    weights: np.ndarray | None


@dataclass(frozen=True, eq=False)
class Eigenspace:
    """`mean` is (M,) and `components` k×M. `counts` is the weight of the frames that each value was seen in.

    `shape` is the frames', and `layout` the model's own. `errors` are recent squared errors, for `xu-yuille`.
    A model of a table has `scales` (M,), each feature's usual error in residual scales. One of images that
    are not of a fixed scene has a `patch_scale`; see `misfit`.
    """

    shape: tuple[int, ...]
    layout: VectorLayout
    mean: np.ndarray
    components: np.ndarray
    eigenvalues: np.ndarray
    coefficients: np.ndarray
    residual_scale: float
    robust: bool
    counts: np.ndarray
    noise_variance: float | None = None
    errors: np.ndarray | None = None
    outlying_for: np.ndarray | None = None
    scales: np.ndarray | None = None
    patch_scale: float | None = None

    @property
    def rank(self) -> int:
        return len(self.components)

    @property
    def decode_size(self) -> Size | None:
        return self.layout.size

    @cached_property
    def seen(self) -> np.ndarray | None:
        """1 for the values that learning saw and 0 for the rest, or None if it saw all."""
        return None if self.counts.all() else (self.counts > 0).astype(np.float32)

    @cached_property
    def loadings(self) -> np.ndarray:
        """The axes times the roots of their eigenvalues, k×M, in residual scales."""
        return self.components * (np.sqrt(self.eigenvalues, dtype=np.float64) / self.residual_scale)[:, None]

    def leading(self, rank: int) -> "Eigenspace":
        """The model of the first axes. What the others explained is added to its usual errors."""
        dropped = np.square(self.loadings[rank:]).sum(axis=0)
        growth = float(np.sqrt(1 + np.median(dropped)))
        scales = None if self.scales is None else np.sqrt(np.square(self.scales) + dropped) / growth
        noise, length = self.noise_variance, self.layout.length
        if noise is not None and rank < length:
            noise = float(noise * (length - self.rank) + self.eigenvalues[rank:].sum()) / (length - rank)
        return replace(
            self,
            components=self.components[:rank],
            eigenvalues=self.eigenvalues[:rank],
            coefficients=self.coefficients[:, :rank],
            residual_scale=self.residual_scale * growth,
            noise_variance=noise,
            scales=None if scales is None else np.maximum(scales, 1).astype(np.float32),
        )

    def mean_image(self) -> np.ndarray:
        return conformed(self.mean.reshape(self.layout.shape), self.shape).astype(np.float32)

    def centred(self, frame: Observation) -> tuple[np.ndarray, np.ndarray | None]:
        """x̂ in units of the residual scale and 0 where unknown, and its weights."""
        require_comparable(self.shape, frame.shape)
        weights = self.layout.weights(frame)
        if self.seen is not None:
            weights = self.seen if weights is None else weights * self.seen
        centred = np.clip((self.layout.values(frame) - self.mean) / self.residual_scale, -1e15, 1e15)
        if weights is None:
            return centred.astype(np.float32), None
        return (centred * (weights > 0)).astype(np.float32), weights / (weights.max() or 1)

    def project(self, frame: Observation) -> Projection:
        centred, weights = self.centred(frame)
        coefficients = self._coefficients(centred, weights)
        residual = centred - coefficients @ self.components
        if weights is not None:
            residual *= weights > 0
        return Projection(coefficients.astype(np.float64) * self.residual_scale, residual, weights)

    def _coefficients(self, centred: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        if not self.layout.is_table or self.scales is None:
            return (project_robustly if self.robust else project)(self.components, centred, weights)
        # Without a feature that dominates an axis, Eq. 15 would rest on the others' tiny parts in it.
        if not self.robust and (weights is None or weights.all() or self.scales.max() < _DOMINANT):
            return project(self.components, centred, weights)
        given, mend = (
            np.ones_like(centred) if weights is None else weights,
            repaired if self.robust else completed,
        )
        row = mend(self.loadings, centred[None].astype(np.float64), given[None], self.scales)[0]
        graded = None if np.isin(given, (0, 1)).all() else np.where(given > 0, given, given[given > 0].min())
        return project(self.components, row.astype(np.float32), graded)

    def evidence(self, projection: Projection, patch_side: float | None = None) -> np.ndarray:
        """Each pixel's largest residual over its usual one, at the model's own size."""
        sizes = np.abs(projection.residual)
        sizes = self.layout.per_pixel(sizes if self.scales is None else sizes / self.scales)
        if self.patch_scale is None:
            return sizes
        weights = projection.weights
        known = np.ones(sizes.shape, bool) if weights is None else self.layout.per_pixel(weights > 0)
        return beyond_misfit(sizes, known, self.patch_scale, patch_side)

    def built(self, coefficients: np.ndarray) -> np.ndarray:
        """μ + Ua, as a vector."""
        scale = self.residual_scale
        return self.mean + ((coefficients / scale).astype(np.float32) @ self.components) * np.float64(scale)

    def describe(self) -> dict[str, Any]:
        return {"shape": list(self.shape), "rank": self.rank, "residual_scale": self.residual_scale}

    def to_arrays(self) -> dict[str, np.ndarray]:
        names = "noise_variance", "errors", "outlying_for", "scales", "patch_scale"
        optional = {name: getattr(self, name) for name in names}
        return {
            "mean": self.mean.reshape(self.layout.shape),
            "components": self.components.reshape(self.rank, *self.layout.shape),
            "eigenvalues": self.eigenvalues,
            "coefficients": self.coefficients,
            "counts": self.counts.reshape(self.layout.shape),
        } | {name: np.asarray(value) for name, value in optional.items() if value is not None}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any], robust: bool
    ) -> "Eigenspace":
        layout, shape = VectorLayout(arrays["mean"].shape), tuple(int(side) for side in meta["shape"])
        rank, scale = len(arrays["eigenvalues"]), float(meta["residual_scale"])
        expected = {
            "mean": layout.shape,
            "components": (rank, *layout.shape),
            "eigenvalues": (rank,),
            "coefficients": (len(arrays["coefficients"]), rank),
            "counts": layout.shape,
            "noise_variance": (),
            "errors": (np.size(arrays.get("errors", ())),),
            "outlying_for": (layout.length,),
            "scales": (layout.length,),
            "patch_scale": (),
        }
        for name in expected.keys() & arrays.keys():
            if arrays[name].shape != expected[name] or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} does not fit the other arrays")
        if not (_sound(shape) and _sound(layout.shape) and (len(shape) == 1) == (layout.size is None)):
            raise ValueError("the shape is not a frame's")
        if not (rank and 0 < scale < np.inf):
            raise ValueError("the rank or the residual scale is not positive")
        if any(np.min(arrays[name]) <= 0 for name in {"scales", "patch_scale"} & arrays.keys()):
            raise ValueError("a scale is not positive")
        return cls(
            shape,
            layout,
            arrays["mean"].astype(np.float64).ravel(),
            arrays["components"].astype(np.float32).reshape(rank, -1),
            arrays["eigenvalues"],
            arrays["coefficients"],
            scale,
            robust,
            arrays["counts"].ravel(),
            float(arrays["noise_variance"]) if "noise_variance" in arrays else None,
            arrays.get("errors"),
            arrays.get("outlying_for"),
            arrays.get("scales"),
            float(arrays["patch_scale"]) if "patch_scale" in arrays and layout.size else None,
        )


def _sound(shape: tuple[int, ...]) -> bool:
    return len(shape) > 0 and min(shape) > 0 and shape[2:] in ((), (3,))
