"""States of the light: day, night and infrared are so unlike that each needs its own first background."""

import numpy as np

from rpca_cli.core.imageops import dilate, erode
from rpca_cli.models.scene.learning.reinclusion import light_distances
from rpca_cli.models.scene.registration.alignment import correlations, edge_spectra
from rpca_cli.models.scene.space import has_colour

_LEAST_FRAMES = 3
_MOST_STATES = 4
# In log brightness.
_DARKER = 0.6
# In log units: how evenly, and by how much, a patch may differ between frames and count as unchanged.
_ALIKE, _EXPOSURE = 0.1, 0.3
_MOST_UNCHANGED = 0.04
# A group is tight if its frames are this much nearer to each other than to the other group.
_TIGHT = 0.55
_SAME_EDGES = 0.22


def light_states(planes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each frame's state of the light, numbered from 0, (frames,).

    planes: (frames, channels, height, width). known: (frames, height, width).
    """
    distances, grey = light_distances(planes), ~has_colour(planes, known)
    states = (grey & _differ(planes[grey], planes[~grey])).astype(int)
    for state in range(_MOST_STATES - 1):
        members = np.flatnonzero(states == state)
        apart = _far_group(distances[np.ix_(members, members)])
        groups = members[apart], members[~apart]
        if (
            states.max() + 1 < _MOST_STATES
            and _differ(*(planes[group] for group in groups))
            and all(_shows_one_picture(planes[group, 0], known[group]) for group in groups)
        ):
            states[groups[0]] = states.max() + 1
    return states


def _far_group(distances: np.ndarray) -> np.ndarray:
    """The frames nearer to the second of the two most typical ones, if both groups are tight; else none."""
    if len(distances) < 2 * _LEAST_FRAMES:
        return np.zeros(len(distances), bool)
    costs = np.array([np.minimum(row, distances).sum(1) for row in distances])
    first, second = divmod(int(costs.argmin()), len(distances))
    apart = distances[second] < distances[first]
    if not apart.any():
        return apart
    spread = (np.median(distances[second, apart]) + np.median(distances[first, ~apart])) / 2
    return apart & (spread < _TIGHT * distances[first, second])


def _shows_one_picture(brightness: np.ndarray, known: np.ndarray) -> bool:
    """Whether the frames' edges correlate. Frames that leaves or a crowd hide are alike only in tone."""
    alike = correlations(edge_spectra(brightness, known > 0))
    return bool(np.median(alike[np.triu_indices(len(alike), 1)]) > _SAME_EDGES)


def _unchanged(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the picture that is the same in both sets of frames, texture and all, but for exposure."""
    gaps = np.median(first[:: 1 + len(first) // 16], 0) - np.median(second[:: 1 + len(second) // 16], 0)
    high, low = dilate(gaps, 5), erode(gaps, 5)
    middle = (high + low) / 2
    return float((((high - low).max(0) < _ALIKE) & (np.abs(middle).max(0) < _EXPOSURE)).mean())


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two sets of frames differ all over, as by light. A large object leaves a part unchanged."""
    return min(len(first), len(second)) >= _LEAST_FRAMES and _unchanged(first, second) < _MOST_UNCHANGED


def in_other_light(planes: np.ndarray, known: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which frames are much darker or brighter than `usual`, or have lost or gained colour."""
    brighter = (planes[:, 0, ::4, ::4] - usual[0, ::4, ::4]).mean((1, 2))
    return (np.abs(brighter) > _DARKER) | (has_colour(planes, known) != has_colour(usual[None], known))
