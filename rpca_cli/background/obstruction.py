"""Obstruction: a covered, fogged or blinded lens leaves a picture without contrast."""

import numpy as np

from rpca_cli.background.space import PEDESTAL
from rpca_cli.background.stacks import blur, halve, positive, to_grid, weighted_quantile
from rpca_cli.background.texture import detail

# As a share of the scene's own contrast.
_LEAST_SHARE = 0.3
# In log brightness. A scene with less contrast gives nothing to go by.
LEAST_CONTRAST = 0.01
_CELLS = (7, 9)
# A flash may light only part of the picture, and an animal may hide most of it.
_BEST_PART = 0.85


def contrast(brightness: np.ndarray, known: np.ndarray, doubted: np.ndarray | bool = False) -> np.ndarray:
    """The strength of the texture in each frame's best part, whatever its exposure and noise.

    Where `doubted`, only what could not be chance counts.
    """
    even, odd = detail(brightness[:, ::2, ::2]), detail(brightness[:, 1::2, 1::2])
    flattening = np.maximum(1 - PEDESTAL * np.exp(-blur(halve(brightness), 3)), 0.25)
    weights = known[:, ::2, ::2]
    stretched = weights / (flattening * flattening)
    # Two interleaved halves share their texture, but not their noise.
    shared, power, mass = (
        to_grid(one, _CELLS).reshape(len(known), -1) + 1e-9
        for one in (even * odd * stretched, even * even * stretched, weights)
    )
    shared -= np.reshape(doubted, (-1, 1)) * 1.5 * power / np.sqrt(mass + 1)
    return np.sqrt(positive(weighted_quantile(shared / mass, mass, _BEST_PART)))


def obstructed(contrasts: np.ndarray, usual: float) -> np.ndarray:
    return (contrasts < _LEAST_SHARE * usual) & (usual > LEAST_CONTRAST)
