"""Robust subspaces of patch features, and how far a frame lies from them.

Each patch has a mean, and the patches of a tile share axes, found by Algorithm 1 of Skočaj, Leonardis and
Bischof (2007) with a weight for each patch of each frame. As in their Algorithm 5, outliers get weight 0
and the fit is repeated.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import product

import numpy as np

from rpca_cli.core.imageops import blur, dilate
from rpca_cli.models.scene.features.extraction import PARTS, STEP
from rpca_cli.solvers.spectrum import leading_axes

MAPS = 43
_LATER = slice(2, 4)
_ALIKE, _COPY = 6, 1e-5
_TILE = 6
_MOST_RANK = 10
_ROUNDS = 3
# A patch is an outlier from this many times the median residual of its frame.
_OUTLYING = 2.2
_FIRST_KEPT_SHARE = 0.75
_FAINT = np.float32(2e-3)


@dataclass(frozen=True)
class FeatureModel:
    """mean: (rows, columns, features). axes: (tiles, features, rank), orthonormal within each of `PARTS`.

    usual: (parts, rows, columns), the inliers' squared residual. exemplars: (frames, rows, columns,
    features), the codes that were learnt from, and inliers: (frames, rows, columns).
    """

    mean: np.ndarray
    axes: np.ndarray
    usual: np.ndarray
    exemplars: np.ndarray
    inliers: np.ndarray

    def distance_maps(self, codes: np.ndarray, adjacent: Sequence[np.ndarray] = ()) -> np.ndarray:
        """Log distances of one frame's codes, (rows, columns, features), as (MAPS, rows, columns).

        They are to the subspace, to the mean, to the exemplars and the `adjacent` frames' codes at the same
        place, and to any place of the exemplars that look most like the frame. Each is given as it is, or
        over what is usual for the frame or for the place.
        """
        features = codes * STEP
        residual = _residuals((features - self.mean)[None], self.axes)[:, 0]
        gaps = self._gaps(features)
        others = _others_by_likeness(gaps)
        gaps, inliers = gaps[:, others], self.inliers[others]
        nearest_inlier = (gaps + 4 * ~inliers).min(1).clip(max=2)
        nearest = np.min([gaps.min(1), *(_energies(other * STEP - features) for other in adjacent)], 0)
        ranked = np.sort(gaps[_LATER], 1)
        recurring = ranked[:, len(others) // 4]
        # These tell an animal that keeps still in most frames from a stump that is in all of them.
        seldom = ranked[:, [len(others) * 3 // 4, len(others) * 15 // 16]].reshape(-1, *recurring.shape[1:])
        anywhere = self._gaps_to_any_place(features, others[:_ALIKE])
        absolute = np.log(
            np.concatenate([residual, nearest_inlier, nearest[_LATER], recurring, anywhere]) + _FAINT
        )
        rest = np.log(
            np.concatenate([nearest[: _LATER.start], _energies(features - self.mean), seldom]) + _FAINT
        )
        relative = np.concatenate([absolute, rest])
        relative -= np.median(relative, (1, 2), keepdims=True)
        over_usual = absolute[: len(PARTS)] - np.log(self.usual + _FAINT)
        count = np.full_like(residual[:1], np.log(len(self.exemplars) / 24))
        return np.concatenate([absolute + 3, relative, over_usual, count])

    def _gaps_to_any_place(self, features: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """Squared distances to the nearest inlier of those exemplars, (later parts, rows, columns).

        Leaves that have moved, or fallen since, look like leaves elsewhere. A visitor does not.
        """
        background = self.exemplars[frames][self.inliers[frames]] * STEP
        if not len(background):
            background = self.mean.reshape(-1, self.mean.shape[-1])
        flat, nearest = features.reshape(-1, features.shape[-1]), []
        for part, energies in zip(PARTS[_LATER], _energies(background)[_LATER], strict=True):
            gaps = (-2 * flat[:, part]) @ background[:, part].T
            gaps += energies
            nearest.append(gaps.min(1).reshape(features.shape[:2]))
        return (nearest + _energies(features)[_LATER]).clip(0)

    def _gaps(self, features: np.ndarray) -> np.ndarray:
        """Squared distances to the exemplars, (parts, frames, rows, columns)."""
        by_place, energies = self._by_place
        products = np.stack([(by_place[..., part] @ features[..., part, None])[..., 0] for part in PARTS])
        return np.moveaxis(energies + _energies(features)[..., None] - 2 * products, -1, 1).clip(0)

    @cached_property
    def _by_place(self) -> tuple[np.ndarray, np.ndarray]:
        by_place = np.ascontiguousarray(np.moveaxis(self.exemplars, 0, 2)) * STEP
        return by_place, _energies(by_place)

    def __getstate__(self) -> dict[str, np.ndarray]:
        return self.to_arrays("")

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {prefix + field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "FeatureModel":
        model = cls(*(arrays[prefix + field.name] for field in fields(cls)))
        if (
            model.exemplars.shape != (*model.inliers.shape, PARTS[-1].stop)
            or model.mean.shape != model.exemplars.shape[1:]
        ):
            raise ValueError("the features differ in shape")
        return model


def learn_features(codes: np.ndarray, known: np.ndarray, frame_weights: np.ndarray) -> FeatureModel:
    """codes: (frames, rows, columns, features). known: (frames, rows, columns). frame_weights: (frames,)."""
    features, rank = codes * STEP, int(np.clip(len(codes) // 3, 1, _MOST_RANK))
    given = (known * (frame_weights / frame_weights.mean())[:, None, None]).astype(np.float32)
    inliers = _first_inliers(features[..., PARTS[-1]], given)
    for _ in range(_ROUNDS):
        weights = given * (inliers + np.float32(1e-3)) + np.float32(1e-7)
        mean = np.einsum("nrc,nrcf->rcf", weights, features) / weights.sum(0)[..., None]
        centred = features - mean
        axes = np.stack([_tile_axes(centred[tile], weights[tile], rank) for tile in _tiles(mean.shape)])
        residuals = _residuals(centred, axes)
        usual = (residuals * weights).sum(1) / weights.sum(0)
        overall = np.exp(np.log(residuals + _FAINT).mean(0))
        outlying = overall > _OUTLYING * np.median(overall, (1, 2), keepdims=True)
        # Water and leaves are far off in every frame, and are background all the same.
        outlying &= overall > np.quantile(overall, 0.25, 0) * 1.5
        inliers = dilate(outlying.view(np.uint8), 3) == 0
    return FeatureModel(mean, axes, blur(usual, 3), codes, inliers & (known > 0))


def _first_inliers(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At each place, the frames whose patch has the most near matches. Outliers never set the first mean."""
    by_place = np.moveaxis(features, 0, 2)
    products = by_place @ by_place.swapaxes(-1, -2)
    energies = np.diagonal(products, axis1=-2, axis2=-1)
    gaps = (energies[..., None] + energies[..., None, :] - 2 * products).clip(0)
    matches = (
        np.exp(-gaps / (np.median(gaps[..., 1::2, ::2]) + _FAINT)) @ np.moveaxis(weights, 0, 2)[..., None]
    )
    support = blur(np.ascontiguousarray(np.moveaxis(matches[..., 0], 2, 0)), 3)
    return support >= np.quantile(support, 1 - _FIRST_KEPT_SHARE, 0)


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[slice, slice, slice]]:
    """Indices into (frames, rows, columns, ...)."""
    edges = (np.linspace(0, side, max(1, round(side / _TILE)) + 1).round().astype(int) for side in shape[:2])
    for rows, columns in product(*([*map(slice, ends, ends[1:])] for ends in edges)):
        yield slice(None), rows, columns


def _tile_axes(centred: np.ndarray, weights: np.ndarray, rank: int) -> np.ndarray:
    scaled = (centred * np.sqrt(weights)[..., None]).reshape(weights.size, -1).T
    return np.vstack([leading_axes(scaled[part], rank) for part in PARTS])


def _residuals(centred: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """What the axes leave of the squared length, (parts, frames, rows, columns)."""
    residuals = _energies(centred)
    for tile, tile_axes in zip(_tiles(centred.shape[1:]), axes, strict=True):
        for residual, part in zip(residuals, PARTS, strict=True):
            residual[tile] -= np.square(np.tensordot(centred[tile][..., part], tile_axes[part], 1)).sum(-1)
    return residuals.clip(0)


def _energies(features: np.ndarray) -> np.ndarray:
    """The squared length of each of `PARTS`, along a new first axis."""
    return np.stack([np.einsum("...f,...f->...", features[..., part], features[..., part]) for part in PARTS])


def _others_by_likeness(gaps: np.ndarray) -> np.ndarray:
    """The exemplars from the most like the frame to the least, without the first and exact copies.

    The first may be the frame itself, which must not vouch for its own objects. No tolerance could tell, as
    another processor's rounding changes the features by as much as a burst's next frame does.
    """
    overall = np.median(gaps[-1], (1, 2))
    order = overall.argsort(kind="stable")
    return order[min(max(1, np.count_nonzero(overall < _COPY)), len(order) - 1) :]
