"""The detector: a small U-Net that turns a frame's inputs into logits. training/ makes its weights."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import enlarge_cells, size_of
from rpca_cli.models.networks.runtime import open_session

CERTAIN = 12.0
"""No logit goes beyond this, either way."""
CELL = 8
"""The side of the cells for which presence is given, in pixels of the working size."""
STRIDE = 16
WEIGHTS = Path(__file__).with_name("detector.onnx")
TRACER_WEIGHTS = Path(__file__).with_name("tracer.onnx")


class Logits(NamedTuple):
    """Log odds, both (height, width) at the working size.

    `outline` says whether a pixel belongs to an object. `presence` is smooth, and says whether there is
    an object at all; it is trained on the worst false alarm of each frame, so it decides the verdict.
    """

    outline: np.ndarray
    presence: np.ndarray


@cache
def session_of(weights: Path) -> Any:
    return open_session(weights.read_bytes())


def trace(inputs: np.ndarray) -> Logits:
    """As `detect`, by the tracer."""
    return detect(inputs, TRACER_WEIGHTS)


def detect(inputs: np.ndarray, weights: Path = WEIGHTS) -> Logits:
    """inputs: (channels, height, width), of one frame, so that grouping frames changes no result."""
    height, width = size_of(inputs)
    padded = inputs
    if height % STRIDE or width % STRIDE:
        padded = np.empty((len(inputs), height + -height % STRIDE, width + -width % STRIDE), np.float32)
        padded[:, :height, :width], padded[:, height:], padded[:, :, width:] = inputs, 0, 0
    outline, presence = (one[0, 0] for one in session_of(weights).run(None, {"inputs": padded[None]}))
    # The last layer draws blocks of 2×2 pixels, and this removes the chequered pattern that it can leave.
    outline = cv2.GaussianBlur(outline, (3, 3), 0)[:height, :width].clip(-CERTAIN, CERTAIN)
    return Logits(outline, enlarge_cells(presence.clip(-CERTAIN, CERTAIN), CELL, (height, width)))
