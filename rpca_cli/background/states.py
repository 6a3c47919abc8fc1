"""States of the light: day, night and infrared are so unlike that each needs its own first background."""

import numpy as np

from rpca_cli.background.amnesty import light_distances
from rpca_cli.background.space import has_colour
from rpca_cli.background.stacks import totals

_LEAST_FRAMES = 3
# In log brightness.
_DARKER = 0.6
# Two sets of frames that differ by less, once exposure is set aside, are in one state.
_OTHER_PATTERN = 0.12


def light_states(planes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Number each frame's state from 0, by colour and darkness, which an object hardly changes."""
    states = np.zeros(len(planes), int)
    brightness = (totals(planes[:, 0] * known) / (totals(known) + 1e-6)).ravel()
    grey = ~has_colour(planes, known)
    states[grey] = _differ(planes, grey, ~grey)
    for state in range(states.max() + 1):
        own = states == state
        dark = own & (brightness < _gap_in(brightness[own]))
        if _differ(planes, dark, own & ~dark):
            states[dark] = states.max() + 1
    return states


def _gap_in(brightness: np.ndarray) -> float:
    """The value that best parts dark from bright, by Otsu's rule; -inf if the two are close."""
    values, below = np.sort(brightness), np.arange(1, len(brightness))
    if not below.size:
        return -np.inf
    sums, above = values.cumsum(), below[::-1]
    gaps = (sums[-1] - sums[:-1]) / above - sums[:-1] / below
    best = int((below * above * gaps**2).argmax())
    return float(values[best + 1]) if gaps[best] > _DARKER else -np.inf


def _differ(planes: np.ndarray, first: np.ndarray, second: np.ndarray) -> bool:
    if min(first.sum(), second.sum()) < _LEAST_FRAMES:
        return False
    looks = np.stack([planes[chosen].mean(0) for chosen in (first, second)])
    return bool(light_distances(looks)[0, 1] > _OTHER_PATTERN)


def in_other_light(planes: np.ndarray, known: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Which frames are much darker or brighter than `usual`, or have lost or gained colour."""
    brighter = (planes[:, 0, ::4, ::4] - usual[0, ::4, ::4]).mean((1, 2))
    return (np.abs(brighter) > _DARKER) | (has_colour(planes, known) != has_colour(usual[None], known))
