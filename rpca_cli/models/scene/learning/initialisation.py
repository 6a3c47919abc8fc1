"""Initialisation: for each patch, the appearance that recurs most exactly over the frames.

A median needs the background to show in half of the frames. Objects rarely repeat themselves to within
the noise, so this mode of the patches finds it when it shows in a tenth of them.
"""

import numpy as np

from rpca_cli.core.imageops import size_of, weighted_quantile

_PATCH = 5
_CLOSEST_SHARE = 0.12
_NOISE = 0.006
_TEXTURE_ALLOWANCE = 8


def initial_inliers(planes: np.ndarray, known: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weight of each pixel, (frames, height, width): `known` where its patch is near the mode, else 0.

    planes: (frames, channels, height, width). weights: (frames,).
    """
    patches = _patches(planes)
    usable = _patches(known[:, None])[:, :, 0].mean(-1) > 0.5 * _patches(known.max(0)[None, None])[
        :, :, 0
    ].mean(-1)
    patches -= _exposures(patches, usable)[None, :, :, None]
    distances = _distances(patches.reshape(*patches.shape[:2], -1))
    closest = max(1, round(_CLOSEST_SHARE * len(planes)))
    # Among few frames, two plain coats can be more alike than two views of a textured wall.
    strength = patches[:, :, 0].std(-1)
    distances /= 1 + _TEXTURE_ALLOWANCE / closest * np.minimum(strength[:, :, None], strength[:, None])
    distances[~(usable[:, :, None] & usable[:, None, :])] = 1e3
    radii = np.partition(distances, closest, axis=-1)[..., closest]
    reach = 1.5 * radii.min(1)[:, None, None] + _NOISE
    support = np.exp(-(np.clip(distances / reach, 0, 8) ** 2)) @ weights
    typical = support.argmax(1)
    agrees = distances[np.arange(len(patches)), typical] < 2 * reach[:, 0]
    return _spread(agrees, size_of(planes)) * known


def _exposures(patches: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Each frame's offset in each channel, from the patches whose texture is the usual one."""
    levels = patches.mean(-1)
    textures = patches[:, :, 0] - levels[:, :, :1]
    textures /= np.sqrt((textures**2).sum(-1, keepdims=True) + _PATCH**2 * 0.02**2)
    textures *= usable[..., None]
    votes = np.maximum(textures @ textures.transpose(0, 2, 1), 0)
    for _ in range(3):
        votes *= votes
    usual = votes.sum(-1).argmax(1)
    votes = votes[np.arange(len(votes)), usual]
    offsets = np.zeros(levels.shape[1:], np.float32)
    for _ in range(2):
        scene = weighted_quantile((levels - offsets).transpose(0, 2, 1), votes[:, None] + 1e-6, 0.5)
        offsets = weighted_quantile(
            (levels - scene[:, None]).transpose(1, 2, 0), votes.T[:, None] + 1e-6, 0.5
        )
    return offsets


def _distances(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors - vectors.mean(1, keepdims=True)
    squares = (vectors**2).sum(-1)
    gaps = squares[:, :, None] + squares[:, None, :] - 2 * vectors @ vectors.transpose(0, 2, 1)
    return np.sqrt(np.maximum(gaps, 0) / _PATCH**2)


def _patches(planes: np.ndarray) -> np.ndarray:
    """Frames × channels × height × width, as patches × frames × channels × pixels."""
    count, channels, height, width = planes.shape
    padded = np.pad(planes, ((0, 0), (0, 0), (0, -height % _PATCH), (0, -width % _PATCH)), "reflect")
    blocks = padded.reshape(count, channels, -1, _PATCH, padded.shape[-1] // _PATCH, _PATCH)
    return blocks.transpose(2, 4, 0, 1, 3, 5).reshape(-1, count, channels, _PATCH**2)


def _spread(flags: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Patches × frames, as frames × height × width."""
    grid = flags.T.reshape(flags.shape[1], -(-size[0] // _PATCH), -1)
    return grid.repeat(_PATCH, 1).repeat(_PATCH, 2)[:, : size[0], : size[1]].astype(np.float32)
