"""Reinclusion: outliers that are really light, and so are learnt after all.

A street lamp looks like an object that stays. But every state of the light has a background, so a place
that is an outlier in nearly all frames of one state is that state's background.
"""

import numpy as np

from rpca_cli.core.imageops import dilate, erode, grid_means, regions

# In log units: lights closer than this are one state.
SAME_LIGHT = 0.06
_NEIGHBOURHOODS = (4, 8, 24)
# A place is reincluded when it is an inlier of similar frames at most this share as often as chance
# would have it, less a margin in frames. The second pair is for being generous.
_RARE, _GENEROUSLY_RARE = (0.35, 3), (0.5, 1)
_LEAST_FRAMES = 2
_HARD_EDGE = 0.1
_SOFT_SHARE = 0.05
_HOPELESS_SHARE = 0.2


def light_distances(pictures: np.ndarray) -> np.ndarray:
    """How differently each pair of pictures is lit, in log units, (frames, frames).

    pictures: (frames, channels, height, width). Exposure does not count, nor what fills a third of a picture.
    """
    looks = grid_means(pictures, (6, 7)).reshape(*pictures.shape[:2], -1)
    looks -= np.median(looks, -1, keepdims=True)
    gaps = sum((plane[:, None] - plane) ** 2 for plane in looks.transpose(1, 0, 2))
    return np.sqrt(np.sort(gaps, -1)[..., int(0.6 * looks.shape[-1])])


def soft_regions(residual: np.ndarray, outlying: np.ndarray) -> np.ndarray:
    """The outlying regions that have next to no edge in them: clouds, and their shadows."""
    count, labels = regions(outlying)
    hard = (dilate(residual, 3) - erode(residual, 3)).max(1) > _HARD_EDGE
    within = labels[outlying]
    soft = np.bincount(within, hard[outlying], count) < _SOFT_SHARE * np.bincount(within, minlength=count)
    return soft[labels]


def reincluded(
    distances: np.ndarray, inliers: np.ndarray, known: np.ndarray, trusted: np.ndarray, generous: bool
) -> np.ndarray:
    """The outliers to learn after all, because most frames in a similar light share them.

    distances: (frames, frames), in light. inliers, known and the result: (frames, height, width).
    trusted: (frames,), the frames that take part. `generous` lowers the bar, for days and nights.
    """
    count, trust = len(known), trusted.astype(np.float32)
    shows, sees = ((a > 0).reshape(count, -1).astype(np.float32) for a in (inliers, known))
    usual = trust @ shows / np.maximum(trust @ sees, 1)
    found = np.repeat([generous & (usual < _HOPELESS_SHARE)], count, 0)
    share, margin = _GENEROUSLY_RARE if generous else _RARE
    for few in _NEIGHBOURHOODS:
        reach = np.maximum(np.sort(distances, 1)[:, min(few, count - 1)], SAME_LIGHT)
        neighbours = (distances <= reach[:, None]) * trust
        found |= neighbours @ shows <= share * (neighbours @ sees * usual - margin)
    found &= trusted[:, None] & (shows == 0)
    found &= found.sum(0) >= _LEAST_FRAMES
    return found.reshape(known.shape)
