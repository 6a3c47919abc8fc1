"""Ghosts: where an object stayed so long that it was taken for the background.

Once it leaves, the outline of the place where it stood is an edge in the model and not in the frame.
"""

import numpy as np

from rpca_cli.background.stacks import blur, grow, regions, shrink

_SHORTEST_OUTLINE = 20
_LEAST_GAP = 0.08
_LEAST_LEAN = 0.08
# A place is haunted when this share of the frames show a ghost there, and more than one does.
_LEAST_SHARE = 0.08


def edges(planes: np.ndarray) -> np.ndarray:
    return (grow(planes, 3) - shrink(planes, 3)).sum(-3)


def ghostliness(planes: np.ndarray, background: np.ndarray, outlying: np.ndarray) -> np.ndarray:
    """For each outlying region, from -1 if only the frame has its outline to 1 if only the model has."""
    gaps = np.abs(planes - background).sum(1)
    reach = grow((outlying & (gaps > 0.3 * grow(gaps, 3)) & (gaps > _LEAST_GAP)).view(np.uint8), 3)
    outline = reach > shrink(reach, 5)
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
    ghosts = ghostliness(planes, background, (inliers == 0) & (known > 0)) > _LEAST_LEAN
    if forgetting:
        ghosts &= np.logical_and.accumulate(inliers[::-1] == 0)[::-1]
    haunted = blur(ghosts.sum(0, dtype=np.float32), 3) >= max(1.5, _LEAST_SHARE * len(planes))
    haunted &= ghosts.any(0)
    return np.where(haunted, ghosts * known, inliers) if haunted.any() else inliers
