"""Distances from a frame to each category's subspace."""

from collections.abc import Sequence

import numpy as np

from rpca_cli.model.eigenspace import Eigenspace
from rpca_cli.records import Observation
from rpca_cli.solvers.projection import project, project_robustly


def plain_distances(spaces: Sequence[Eigenspace], frame: Observation) -> np.ndarray:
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


class Matcher:
    def __init__(self, spaces: Sequence[Eigenspace]) -> None:
        self.spaces = spaces

    def distances(self, frame: Observation) -> np.ndarray:
        return np.array(
            [
                np.abs(s.residual_scale * (c - project_robustly(s.components, c, w) @ s.components)).mean()
                for s in self.spaces
                for c, w in [s.centred(frame)]
            ]
        )
