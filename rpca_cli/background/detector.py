"""The detector: three small weighings of the cues, each refining the log odds of the one before.

The weights in detector.json are fitted by `python -m benchmarks.fit_detector`.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from rpca_cli.background.cues import Comparison, Cues, compare, local_cues, outline_cues, region_cues
from rpca_cli.background.stacks import enlarge, positive, size_of
from rpca_cli.background.view import Placed, View

CERTAIN = 8.0
# Log odds further from even than this are not worth a closer look.
_SETTLED = 4.5


@dataclass(frozen=True)
class Weighing:
    """Log odds from cues, through one layer of rectified sums."""

    weights: np.ndarray
    offsets: np.ndarray
    votes: np.ndarray
    bias: np.ndarray

    def __call__(self, cues: np.ndarray) -> np.ndarray:
        sums = self.weights @ cues.reshape(len(cues), -1)
        sums += self.offsets[:, None]
        return (self.votes @ positive(sums) + self.bias).clip(-CERTAIN, CERTAIN).reshape(cues.shape[1:])


@cache
def fitted_weighings() -> tuple[Weighing, ...]:
    stored = json.loads(files("rpca_cli.background").joinpath("detector.json").read_bytes())
    return tuple(
        Weighing(**{name: np.array(values, np.float32) for name, values in one.items()}) for one in stored
    )


def stacked(cues: Cues) -> np.ndarray:
    maps = [one for group in cues.values() for one in group]
    stack = np.empty((len(maps), *maps[0].shape), np.float32)
    for index, one in enumerate(maps):
        stack[index] = one
    return stack


def object_odds(view: View, placed: Placed) -> np.ndarray:
    """The log odds that each pixel of the working size shows an object."""
    by_place, by_region, by_outline = fitted_weighings()
    seen = compare(view, placed)
    local = stacked(local_cues(seen, view, placed.light))
    rough = by_region(np.concatenate([local, stacked(region_cues(seen, by_place(local)))]))
    odds, unsure = near_outlines(seen, rough)
    if unsure.any():
        odds[unsure] = by_outline(stacked(outline_cues(seen, rough, unsure)))
    odds[placed.known == 0] = -CERTAIN
    return odds


def near_outlines(seen: Comparison, rough: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rough odds at the working size, and where they leave doubt."""
    odds = enlarge(rough, size_of(seen.planes))
    return odds, np.abs(odds) < _SETTLED
