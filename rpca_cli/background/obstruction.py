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


def contrast(brightness: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The strength of the texture in each frame's best part, whatever its exposure and noise."""
    even, odd, weights = brightness[:, ::2, ::2], brightness[:, 1::2, 1::2], known[:, ::2, ::2]
    # Two interleaved halves share their texture, but not their noise.
    shared = detail(even) * detail(odd)
    flattening = np.maximum(1 - PEDESTAL * np.exp(-blur(halve(brightness), 3)), 0.25)
    sums, mass = (
        to_grid(one, _CELLS).reshape(len(known), -1) for one in (shared * weights / flattening**2, weights)
    )
    return np.sqrt(positive(weighted_quantile(sums / (mass + 1e-6), mass + 1e-6, _BEST_PART)))


def obstructed(contrasts: np.ndarray, usual: float) -> np.ndarray:
    return (contrasts < _LEAST_SHARE * usual) & (usual > LEAST_CONTRAST)
