"""Obstruction: a covered, fogged or blinded lens leaves a picture without contrast."""

import numpy as np

from rpca_cli.core.imageops import blur, halve, positive, to_grid, weighted_quantile
from rpca_cli.models.scene.space import PEDESTAL
from rpca_cli.models.scene.texture import detail

# As a share of the scene's own contrast.
_LEAST_SHARE = 0.3
# In log brightness.
_LEAST_CONTRAST = 0.01
_CELLS = (7, 9)
# A flash may light only part of the picture, and an animal may hide most of it.
_BEST_PART = 0.85


def contrast(brightness: np.ndarray, known: np.ndarray, doubted: np.ndarray | bool = False) -> np.ndarray:
    """The RMS texture of each frame's most textured part, in log brightness, whatever its exposure and noise.

    brightness, known: (frames, height, width). Returns (frames,). For frames that are `doubted`, a margin for
    chance correlation is taken off.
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
    """Which frames have lost most of the scene's usual contrast."""
    return (contrasts < _LEAST_SHARE * usual) & has_texture(usual)


def has_texture(contrast: float) -> bool:
    """Whether a scene has contrast enough to align by, and to miss when it is gone."""
    return contrast > _LEAST_CONTRAST
