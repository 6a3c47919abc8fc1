"""The recogniser: a small head on the transformer's tokens that knows animals, people and vehicles.

training/recogniser.py makes its weights.
"""

from functools import cache
from pathlib import Path

import numpy as np

from rpca_cli.core.records import ObjectClass

CLASSES = ObjectClass.ANIMAL, ObjectClass.PERSON, ObjectClass.VEHICLE, ObjectClass.OTHER
"""The head's outputs, after which comes the background."""
VISITORS = slice(3)
WEIGHTS = Path(__file__).with_name("recogniser.npz")


@cache
def _layers() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as stored:
        return {name: stored[name].astype(np.float32) for name in stored}


def class_logits(tokens: np.ndarray) -> np.ndarray:
    """(..., len(CLASSES) + 1), for the last block's tokens at unit length, (..., 384)."""
    layers = _layers()
    hidden = np.maximum(tokens @ layers["hidden"] + layers["hidden_bias"], 0)
    return tokens @ layers["direct"] + hidden @ layers["output"] + layers["bias"]


def visitor_odds(logits: np.ndarray) -> np.ndarray:
    """The log odds of an animal, a person or a vehicle, from `class_logits`."""
    visitors, rest = logits[..., VISITORS], logits[..., VISITORS.stop :]
    return np.logaddexp.reduce(visitors, -1) - np.logaddexp.reduce(rest, -1)
