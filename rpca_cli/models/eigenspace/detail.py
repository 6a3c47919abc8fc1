"""Comparing images by their fine detail, for categories whose examples differ mostly in their light.

Shadows then make up most of every residual, and say little about the category.
"""

from collections.abc import Sequence
from math import prod

import cv2
import numpy as np

from rpca_cli.core.maps import conformed
from rpca_cli.core.records import Observation
from rpca_cli.models.eigenspace.layout import VectorLayout
from rpca_cli.models.eigenspace.space import Eigenspace
from rpca_cli.solvers.statistics import robust_scale

_LEAST_GAIN_SPREAD = 0.25
_LEAST_SIDE = 16
_WORKING_PIXELS = 2000
_DETAIL_RADIUS = 1.3
_DARKNESS = 0.15
_RIDGE = 1e-4
# Squared errors, over the frame's usual detail, at which a patch counts half while fitting.
_FIT_WIDTHS = (20.0, 4.0)


def is_under_hard_light(spaces: Sequence[Eigenspace]) -> bool:
    """Whether the brightness of a category's images usually varies by a quarter of their mean or more."""
    if min(spaces[0].layout.size or (0,)) < _LEAST_SIDE or any(space.mean.mean() <= 0 for space in spaces):
        return False
    spreads = [
        np.sqrt(space.eigenvalues @ np.square(space.components @ space.mean)) / (space.mean @ space.mean)
        for space in spaces
    ]
    return bool(np.median(spreads) > _LEAST_GAIN_SPREAD)


class DetailDistance:
    """Fits each category's mean and axes, less their smooth parts, to the frame's, with a bounded loss."""

    def __init__(self, spaces: Sequence[Eigenspace]) -> None:
        self._full = full = spaces[0].layout
        self._small = VectorLayout.of(full.shape, min((_WORKING_PIXELS / prod(full.plane)) ** 0.5, 1), True)
        self._seen = np.all([space.counts > 0 for space in spaces], axis=0)
        self._bases = np.zeros((len(spaces), max(s.rank for s in spaces) + 1, self._small.length), np.float32)
        for basis, space in zip(self._bases, spaces, strict=True):
            vectors = np.vstack([space.mean, space.loadings * space.residual_scale]) / space.mean.mean()
            basis[: len(vectors)] = [_detail(self._shrunk(vector)).ravel() for vector in vectors]

    def distances(self, frame: Observation) -> np.ndarray | None:
        """One for each category, from 0 to about 1 for none of the detail explained; None if it has none."""
        given = self._full.weights(frame)
        given = self._seen if given is None else self._seen * given / (given.max() or 1)
        known = self._shrunk(given)
        image = self._shrunk(self._full.values(frame) * given) / np.maximum(known, 1e-6)
        # Beside a gap, the detail is the gap's.
        weights = (known * (_smooth(np.sign(known)) > 0.95)).ravel()
        level = np.maximum(_smooth(image), 0).ravel()
        if not (weights.any() and level.any()):
            return None
        # Detail in the shade is fainter, and also noisier, so it is raised only part of the way.
        gains = 1 / np.sqrt(level / level.mean() + _DARKNESS)
        target = _detail(image).ravel() * gains
        target /= max(robust_scale(target[weights > 0]), 0.2 * float(target.std())) or np.inf
        bases, squares = self._bases * gains, np.square(target)[None]
        unexplained = self._loss(squares, weights)[0]
        for width in _FIT_WIDTHS:
            weighted = bases * (weights * np.square(width / (width + self._around(squares))))[:, None]
            normal = (weighted @ bases.transpose(0, 2, 1)).astype(np.float64)
            ridge = _RIDGE * np.trace(normal, axis1=1, axis2=2) / len(normal[0]) + 1e-30
            normal += ridge[:, None, None] * np.eye(len(normal[0]))
            coefficients = np.linalg.solve(normal, weighted @ target[:, None]).astype(np.float32)
            squares = np.square(target - (coefficients.transpose(0, 2, 1) @ bases)[:, 0])
        return np.sqrt(self._loss(squares, weights) / unexplained) if unexplained else None

    def _loss(self, squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
        around = self._around(squares)
        return np.asarray((squares / (squares + 1) + around / (around + 2)) @ weights, np.float64)

    def _around(self, squares: np.ndarray) -> np.ndarray:
        images = squares.reshape(-1, *self._small.plane)
        return np.stack([cv2.GaussianBlur(image, (0, 0), 1).ravel() for image in images])

    def _shrunk(self, values: np.ndarray) -> np.ndarray:
        return conformed(values.astype(np.float32).reshape(self._full.shape), self._small.shape)


def _smooth(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), _DETAIL_RADIUS)


def _detail(image: np.ndarray) -> np.ndarray:
    return image - _smooth(image)
