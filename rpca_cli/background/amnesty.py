"""Amnesty: outliers that are really light, and must be learnt.

A lamp that is on in some frames looks like an object that stays. But every state of the light has a
background, so a place that is an outlier in nearly all frames of one state is that state's background.
"""

import cv2
import numpy as np

from rpca_cli.background.stacks import *
from rpca_cli.background.tune import T


def light_distances(backgrounds: np.ndarray) -> np.ndarray:
    looks = from_grid(to_grid(backgrounds, (7, 9)) / to_grid(np.ones_like(backgrounds[:1, :1]), (7, 9)), (7, 9))
    looks = (looks - np.median(looks, (-2, -1), keepdims=True)).reshape(*looks.shape[:2], -1).transpose(1, 0, 2)
    gaps = sum((plane[:, None] - plane) ** 2 for plane in looks)
    return np.sqrt(np.sort(gaps, -1)[..., int(T("lq", 0.6) * gaps.shape[-1])])


def light_neighbours(backgrounds: np.ndarray) -> np.ndarray:
    distances = light_distances(backgrounds)
    few = min(len(distances) - 1, T("few", 7))
    reach = np.maximum(np.partition(distances, few, axis=1)[:, few], T("same", 0.04))
    return (distances <= reach[:, None]).astype(np.float32)


def pardoned_by_light(backgrounds: np.ndarray, inliers: np.ndarray, known: np.ndarray, trust: np.ndarray) -> np.ndarray:
    neighbours = light_neighbours(backgrounds) * trust
    shown = neighbours @ (inliers > 0).reshape(len(known), -1).astype(np.float32)
    seen = neighbours @ (known > 0).reshape(len(known), -1).astype(np.float32)
    overall = ((inliers > 0).sum(0) / np.maximum((known > 0).sum(0), 1)).ravel()
    rare = (shown <= T("rare", 0.3) * seen * overall) & (seen >= 3)
    return rare.reshape(known.shape) & (trust > 0)[:, None, None]


def pardoned_as_soft(residual: np.ndarray, inliers: np.ndarray) -> np.ndarray:
    """Outlying regions that fade in without an outline, as a cloud's shadow does."""
    steps = (grow(residual, 3) - shrink(residual, 3)).sum(1)
    soft = np.zeros(inliers.shape, bool)
    for index, step in enumerate(steps):
        count, labels = cv2.connectedComponents((inliers[index] == 0).view(np.uint8))
        power = np.bincount(labels.ravel(), (step * step).ravel(), count) / np.maximum(np.bincount(labels.ravel()), 1)
        soft[index] = (power < T("soft", 0.12) ** 2)[labels]
    return soft


def pardoned_as_sky(residual: np.ndarray, inliers: np.ndarray) -> np.ndarray:
    outlying = (inliers == 0).astype(np.float32)
    texture = np.abs(residual[:, 0] - blur(residual[:, 0], 3))
    share = blur(outlying.mean(0), 5)
    rough = blur((texture * outlying).mean(0), 5) / (share + 1e-6)
    return (share > T("skyshare", 0.25)) & (rough < T("sky", 0.015))
