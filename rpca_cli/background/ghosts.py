"""Ghosts: where an object stayed so long that it was taken for the background.

Once it leaves, the outline of the place where it stood is an edge in the model and not in the frame.
"""

import cv2
import numpy as np

from rpca_cli.background.stacks import blur, grow, shrink
from rpca_cli.background.tune import T


def _edges(planes: np.ndarray) -> np.ndarray:
    return (grow(planes, 3) - shrink(planes, 3)).sum(-3)


def ghost_regions(planes: np.ndarray, background: np.ndarray, outlying: np.ndarray) -> np.ndarray:
    """The outlying regions whose outline the model has and the frame has not."""
    ghosts = np.zeros(outlying.shape, bool)
    solid = shrink(grow(outlying.view(np.uint8), 3), 3)
    outlines = (solid - shrink(solid, 5)).astype(bool)
    in_frames, in_model = _edges(planes), _edges(background)
    for index, outline in enumerate(outlines):
        count, labels = cv2.connectedComponents(solid[index])
        along = labels[outline]
        seen = np.bincount(along, in_frames[index][outline], count)
        expected = np.bincount(along, in_model[index][outline], count)
        long_enough = np.bincount(along, minlength=count) >= T("glen", 20)
        ghosts[index] = (long_enough & (seen < T("ghost", 0.75) * expected))[labels]
    return ghosts


def without_ghosts(planes: np.ndarray, background: np.ndarray, inliers: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Where enough frames show a ghost, make those frames the inliers and the others outliers."""
    ghosts = ghost_regions(planes, background, (inliers == 0) & (known > 0))
    haunted = blur(ghosts.sum(0, dtype=np.float32), 3) >= max(0.9, T("gshare", 0.08) * len(planes))
    haunted &= ghosts.any(0)
    return np.where(haunted, ghosts * known, inliers)
