"""Distances from a frame to each category's subspace."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import prod

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.maps import conformed, require_comparable
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.eigenspace.detail import DetailDistance, is_under_hard_light
from rpca_cli.models.eigenspace.layout import VectorLayout
from rpca_cli.models.eigenspace.space import Eigenspace
from rpca_cli.solvers.projection import project

# Images are compared at the first of these sizes that keeps this share of what tells the categories apart.
_WORKING_PIXELS, _LEAST_KEPT = (600, 5000, 40_000), 0.3
_PATCH_RADIUS = 0.8
_SHIFT = 0.7
_RIDGE = 5e-4
# Squared errors at which a value counts half: while fitting, narrowed step by step, and in the distance.
_FIT_WIDTHS = np.geomspace(9, 0.3, 6)
_PIXEL_WIDTH = 0.15
_PATCH_WIDTH = 0.4
_NOISE_WIDTH = 4.0
# The least plain distance over the least robust one, and the plain distance's share on a clean frame.
_CLEAN_TO_COVERED = (2.0, 3.5)
_PLAIN_SHARE = 0.75
# Under hard light: the powers of the distance in detail and of the robust one. The first varies less.
_DETAIL_POWER, _ROBUST_POWER = 2.7, 0.3
_MOST_RATIO = 1.25


class PixelMatcher:
    """Takes frames like those that the `spaces` were learnt from. `plain` chooses the paper's distance."""

    decode_size: Size | None = None

    def __init__(self, spaces: Mapping[str, Eigenspace], plain: bool) -> None:
        (first_name, self._first), *others = spaces.items()
        for name, space in others:
            if space.layout != self._first.layout:
                raise InputError(
                    f"the models of {first_name} and {name} differ in shape; "
                    "learn them together with --per-category"
                )
        self.shape: tuple[int, ...] | None = self._first.shape
        self._spaces = list(spaces.values())
        self._robust = None if plain else _RobustDistance(self._spaces)
        self._detail = (
            DetailDistance(self._spaces) if not plain and is_under_hard_light(self._spaces) else None
        )

    def distances(self, frame: Observation) -> np.ndarray:
        """The robust distance ignores large errors, which on a clean frame are evidence.

        So where it takes little off the plain distance, the result is a weighted geometric mean of the two.
        """
        if self._robust is None:
            return _plain_distances(self._spaces, frame)
        require_comparable(self._first.shape, frame.shape)
        robust = self._robust.distances(frame)
        detail = self._detail.distances(frame) if self._detail else None
        if detail is not None and detail.min() > 0 and robust.min() > 0:
            both = detail**_DETAIL_POWER * np.minimum(robust / robust.min(), _MOST_RATIO) ** _ROBUST_POWER
            return np.asarray(both * (robust[both.argmin()] / both.min()))
        plain = _plain_distances(self._spaces, frame)
        share = np.interp(plain.min() / (robust.min() or 1), _CLEAN_TO_COVERED, (_PLAIN_SHARE, 0))
        return np.asarray(plain**share * robust ** (1 - share))


def _plain_distances(spaces: Sequence[Eigenspace], frame: Observation) -> np.ndarray:
    """The paper's distance: the length of the residual of the weighted projection."""
    distances = []
    for space in spaces:
        centred, weights = space.centred(frame)
        residual = (centred - project(space.components, centred, weights) @ space.components).astype(
            np.float64
        )
        distances.append(
            space.residual_scale * np.sqrt(residual @ (residual if weights is None else weights * residual))
        )
    return np.array(distances)


class _RobustDistance:
    """A distance that withstands a cover, whatever it looks like.

    Images are compared small, where slight differences of pose fade, and each subspace gains the two
    directions in which its mean moves when shifted. The fit discounts patches with large errors, not lone
    pixels, since a cover is all in one place and a wrong category is wrong all over. The loss is bounded, so
    covered pixels cost every category the same. Errors are in units of the spread within a category.
    """

    def __init__(self, spaces: Sequence[Eigenspace]) -> None:
        self._full = full = spaces[0].layout
        self._small = _working_layout(spaces)
        self._means = np.stack([self._shrunk(space.mean) for space in spaces])
        self._seen = np.stack([self._known_share(space.seen) > 0.99 for space in spaces])
        loadings = [self._loadings(space) for space in spaces]
        noise = np.mean([space.residual_scale**2 for space in spaces]) * self._small.length / full.length
        self._spread = float(np.sqrt(np.mean([np.square(basis).sum(axis=0) for basis in loadings]) + noise))
        self._noise_width = float(_NOISE_WIDTH * noise / self._spread**2)
        extended = [
            np.vstack([basis, *self._shifts(mean)]) for basis, mean in zip(loadings, self._means, strict=True)
        ]
        self._axes = np.zeros((len(spaces), max(map(len, extended)), self._small.length), np.float32)
        for axes, basis in zip(self._axes, extended, strict=True):
            axes[: len(basis)] = basis / self._spread

    def distances(self, frame: Observation) -> np.ndarray:
        """In the input's units, and like the plain distance while all errors are small."""
        values, given = self._observed(frame)
        weights = (given * self._seen).astype(np.float32)
        centred = (np.clip((values - self._means) / self._spread, -1e9, 1e9) * (weights > 0)).astype(
            np.float32
        )
        ridge = (
            _RIDGE
            * weights.sum(axis=1, dtype=np.float64).clip(1)[:, None, None]
            * np.eye(self._axes.shape[1])
        )
        alone, around = self._errors(centred, weights)
        for width in (_FIT_WIDTHS + self._noise_width).tolist():
            weighted = self._axes * (weights * np.square(width / (width + around)))[:, None]
            normal = weighted @ self._axes.transpose(0, 2, 1) + ridge
            coefficients = np.linalg.solve(normal, weighted @ centred[..., None]).astype(np.float32)
            alone, around = self._errors(
                centred - (coefficients.transpose(0, 2, 1) @ self._axes)[:, 0], weights
            )
        narrow, wide = _PIXEL_WIDTH + self._noise_width, _PATCH_WIDTH + self._noise_width
        losses = (alone / (alone + narrow) + around / (around + wide)) / (1 / narrow + 1 / wide)
        mean = (losses * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-30)
        return self._spread * np.sqrt(mean.astype(np.float64) * self._full.length)

    def _observed(self, frame: Observation) -> tuple[np.ndarray, np.ndarray]:
        """The frame and its weights at the working size, where a pixel averages only what is known of it."""
        values, weights = self._full.values(frame), self._full.weights(frame)
        if weights is not None:
            weights = weights / (weights.max() or 1)
        known = self._known_share(weights)
        return self._shrunk(values if weights is None else values * weights) / np.where(
            known > 0, known, 1
        ), known

    def _errors(self, residuals: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's squared error, and the mean of those around it."""
        squares = np.square(residuals)
        if self._small.size is None:
            return squares, squares
        return squares, self._blurred(squares * weights) / np.maximum(self._blurred(weights), 1e-12)

    def _blurred(self, values: np.ndarray) -> np.ndarray:
        height, width = self._small.plane
        images = values.reshape(-1, height, width, self._small.channels).mean(axis=3)
        blurred = _smoothing(height) @ images @ _smoothing(width).T
        return np.repeat(blurred.reshape(len(values), -1), self._small.channels, axis=1)

    def _loadings(self, space: Eigenspace) -> np.ndarray:
        return (
            np.stack([self._shrunk(axis) for axis in space.components]) * np.sqrt(space.eigenvalues)[:, None]
        )

    def _shifts(self, mean: np.ndarray) -> list[np.ndarray]:
        if self._small.size is None or min(self._small.size) < 3:
            return []
        return [_SHIFT * slope.ravel() for slope in np.gradient(mean.reshape(self._small.shape), axis=(0, 1))]

    def _known_share(self, weights: np.ndarray | None) -> np.ndarray:
        return np.ones(self._small.length, np.float32) if weights is None else self._shrunk(weights)

    def _shrunk(self, values: np.ndarray) -> np.ndarray:
        return conformed(values.reshape(self._full.shape), self._small.shape).ravel()


def _working_layout(spaces: Sequence[Eigenspace]) -> VectorLayout:
    """The smallest size at which a category's mean usually still differs from the one most like it."""
    full = spaces[0].layout
    for pixels in _WORKING_PIXELS:
        small = VectorLayout.of(full.shape, min((pixels / prod(full.plane)) ** 0.5, 1.0), grey=False)
        if small == full:
            break
        means = np.stack([conformed(space.mean.reshape(full.shape), small.shape).ravel() for space in spaces])
        kept = []
        for at, mean in enumerate(means):
            squares = np.square(means - mean).mean(axis=1)
            squares[at] = np.inf
            whole = np.square(spaces[squares.argmin()].mean - spaces[at].mean).mean()
            kept.append(squares.min() / whole if whole else 1.0)
        if np.median(kept) >= _LEAST_KEPT:
            break
    return small


@cache
def _smoothing(length: int) -> np.ndarray:
    """A Gaussian blur along one side, as a matrix, which treats all categories in one product."""
    steps = np.arange(length)
    offsets = np.abs(steps[:, None] - steps) / _PATCH_RADIUS
    return (np.exp(-np.square(offsets) / 2) * (offsets < 4)).astype(np.float32)
