"""The detector: three small weighings of the cues, each refining the log odds of the one before.

The weights in detector.json are fitted by `python -m benchmarks.fit_detector`.
"""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from rpca_cli.background.cues import Comparison, Cues, local_cues, outline_cues, region_cues
from rpca_cli.background.light import Light, Subspace

CERTAIN = 8.0


@dataclass(frozen=True)
class Weighing:
    """Log odds from cues, through one layer of rectified sums."""

    weights: np.ndarray
    offsets: np.ndarray
    votes: np.ndarray
    bias: np.ndarray

    def __call__(self, cues: np.ndarray) -> np.ndarray:
        sums = self.weights @ cues.reshape(*cues.shape[:2], -1)
        sums += self.offsets[:, None]
        odds = self.votes @ np.maximum(sums, 0, out=sums) + self.bias
        return np.clip(odds, -CERTAIN, CERTAIN).reshape(len(cues), *cues.shape[2:])


@cache
def weighings() -> dict[str, Weighing]:
    stored = json.loads(files(__package__).joinpath("detector.json").read_bytes())
    return {
        stage: Weighing(**{name: np.array(values, np.float32) for name, values in parts.items()})
        for stage, parts in stored.items()
    }


def stacked(cues: Cues) -> np.ndarray:
    return np.concatenate(list(cues.values()), 1, dtype=np.float32)


def object_odds(seen: Comparison, subspace: Subspace, light: Light, busy: np.ndarray) -> np.ndarray:
    """The log odds that each pixel of the working size shows an object."""
    weigh = weighings()
    local = local_cues(seen, subspace, light, busy)
    odds = weigh["local"](stacked(local))
    odds = weigh["region"](stacked(region_cues(seen, odds) | local))
    odds = weigh["outline"](stacked(outline_cues(seen, odds)))
    odds[seen.known == 0] = -CERTAIN
    return odds
