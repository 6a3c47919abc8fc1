"""Distances from a frame to each category's subspace of descriptors."""

from collections.abc import Mapping

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.categories.backend import CategoryBackend
from rpca_cli.models.categories.descriptor import DECODE_SIZE, describe
from rpca_cli.models.categories.subspaces import squared_distances
from rpca_cli.models.networks.weights import load

_FARTHEST = 0.82


class AppearanceMatcher:
    """Beyond `farthest` from every category, a frame fits none. It takes images of any `shape`."""

    shape: tuple[int, ...] | None = None
    decode_size: Size | None = DECODE_SIZE

    def __init__(self, categories: Mapping[str, CategoryBackend], plain: bool) -> None:
        (first_name, self._first), *others = categories.items()
        for name, other in others:
            if (other.weights.sha256, other.grey) != (self._first.weights.sha256, self._first.grey):
                raise InputError(
                    f"the models of {first_name} and {name} have different features; "
                    "learn them together with --per-category"
                )
        self._categories, self._plain, self.farthest = list(categories.values()), plain, _FARTHEST
        width = load(self._first.weights).width
        for name, category in categories.items():
            if len(category.mean) != 2 * width:
                raise InputError(f"the model of {name} does not fit its weights; learn it again")

    def distances(self, frame: Observation) -> np.ndarray:
        if len(frame.shape) == 1:
            raise InputError("these categories are of images, not feature vectors; learn some from vectors")
        descriptor = describe(load(self._first.weights), frame, self._first.grey)[None]
        squares = [
            squared_distances(category.components, category.eigenvalues, descriptor, self._plain)
            for category in self._categories
        ]
        return np.sqrt(np.concatenate(squares))
