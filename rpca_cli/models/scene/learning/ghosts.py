"""Ghosts: where an object stayed so long that it was taken for the background.

Once it leaves, the outline of the place where it stood is an edge in the model and not in the frame.
"""

import numpy as np

from rpca_cli.core.imageops import blur, dilate, erode, regions

_SHORTEST_OUTLINE = 20
_LEAST_GAP = 0.08
_LEAST_LEAN = 0.08
# A place is relearnt when this share of the frames show a ghost there, and more than one does.
_LEAST_SHARE = 0.08


def edges(planes: np.ndarray) -> np.ndarray:
    """The morphological gradient, summed over the channels."""
    return (dilate(planes, 3) - erode(planes, 3)).sum(-3)


def ghost_score(planes: np.ndarray, background: np.ndarray, outlying: np.ndarray) -> np.ndarray:
    """For each outlying region, from -1 if its outline is an edge in the frame alone to 1 in the model alone.

    planes, background: (frames, channels, height, width). outlying and the result: (frames, height, width).
    """
    gaps = np.abs(planes - background).sum(1)
    reach = dilate((outlying & (gaps > 0.3 * dilate(gaps, 3)) & (gaps > _LEAST_GAP)).view(np.uint8), 3)
    outline = reach > erode(reach, 5)
    count, labels = regions(reach)
    along, seen, expected = labels[outline], edges(planes)[outline], edges(background)[outline]
    lean = np.bincount(along, (expected - seen) / (expected + seen + 0.05), count)
    length = np.bincount(along, minlength=count)
    return np.where(length >= _SHORTEST_OUTLINE, lean / np.maximum(length, 1), 0).astype(np.float32)[labels]


def without_ghosts(
    planes: np.ndarray, background: np.ndarray, inliers: np.ndarray, known: np.ndarray, forgetting: bool
) -> np.ndarray:
    """Where enough frames show a ghost, make them the inliers. With no such place, gives `inliers` itself.

    When `forgetting`, only frames from after the object count: it may have come to stay.
    """
    ghosts = ghost_score(planes, background, (inliers == 0) & (known > 0)) > _LEAST_LEAN
    if forgetting:
        ghosts &= np.logical_and.accumulate(inliers[::-1] == 0)[::-1]
    ghosted = blur(ghosts.sum(0, dtype=np.float32), 3) >= max(1.5, _LEAST_SHARE * len(planes))
    ghosted &= ghosts.any(0)
    return np.where(ghosted, ghosts * known, inliers) if ghosted.any() else inliers
