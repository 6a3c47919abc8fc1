"""The scorer: a small network that weighs all the evidence at each patch. training/ makes its weights."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.imageops import enlarge
from rpca_cli.core.maps import resized
from rpca_cli.models.networks.runtime import open_session
from rpca_cli.models.scene.detection.network import Logits
from rpca_cli.models.scene.features.extraction import PARTS, STEP
from rpca_cli.models.scene.features.subspaces import MAPS, FeatureModel

RECOGNISED, PRESENCE, OUTLINE, KNOWN = range(MAPS, MAPS + 4)
SHOWN = slice(KNOWN + 1, None)
SEMANTIC = slice(PARTS[2].start, PARTS[3].stop)
"""The features of the later blocks, which say what a patch shows."""
CHANNELS = SHOWN.start + 2 * (SEMANTIC.stop - SEMANTIC.start)
PER_LOGIT = 0.25
"""What one unit of log odds is among the inputs."""
WEIGHTS = Path(__file__).with_name("scorer.onnx")
_SAMPLES = 4


def scorer_inputs(
    model: FeatureModel,
    codes: np.ndarray,
    nearby: Sequence[np.ndarray],
    recognised: np.ndarray,
    pixels: Logits,
    known: np.ndarray,
) -> np.ndarray:
    """(CHANNELS, rows, columns): the distances, the recogniser's and the detector's words, then what the
    frame shows and what the scene does.

    codes and each of nearby: (rows, columns, features). recognised: (rows, columns), in log odds.
    pixels and known: (height, width). All are aligned to the view.
    """
    rows, columns = grid = recognised.shape
    presence = enlarge(pixels.presence, (rows * _SAMPLES, columns * _SAMPLES))
    words = [
        PER_LOGIT * recognised.clip(-10, 10),
        PER_LOGIT * presence.reshape(rows, _SAMPLES, columns, _SAMPLES).max((1, 3)),
        2 * resized(1 / (1 + np.exp(-pixels.outline)), grid),
        resized((known > 0).astype(np.float32), grid) - 1,
    ]
    shown = np.concatenate([codes[..., SEMANTIC] * STEP, model.mean[..., SEMANTIC]], -1)
    return np.concatenate(
        [model.distance_maps(codes, nearby), words, 10 * np.moveaxis(shown, -1, 0)], dtype=np.float32
    )


@cache
def _session() -> Any:
    return open_session(WEIGHTS.read_bytes())


def patch_logits(inputs: np.ndarray) -> np.ndarray:
    """The log odds of an object, (rows, columns), from `scorer_inputs`."""
    return _session().run(None, {"inputs": inputs[None]})[0][0, 0]
