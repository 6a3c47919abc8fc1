"""The head: one network that weighs the background's evidence with the transformer's tokens.

The background says whether something is there, and the tokens say what it is and how far it reaches. It also
runs without either of them. `training.head` makes its weights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import enlarge, totals
from rpca_cli.core.records import ObjectClass, Size
from rpca_cli.models.scene.detection.network import CERTAIN, WEIGHTS, Logits, session_of
from rpca_cli.models.scene.features.extraction import PARTS, STEP, TOKEN_WIDTH, Patches
from rpca_cli.models.scene.features.subspaces import MAPS

HEAD_WEIGHTS = WEIGHTS.with_name("head.onnx")
OUTPUTS = ["shape", "presence", "classes", "recognised"]
CELL = 12
"""The side of a patch in the head's planes."""
CLASSES = ObjectClass.ANIMAL, ObjectClass.PERSON, ObjectClass.VEHICLE, ObjectClass.OTHER
SEMANTIC = slice(PARTS[2].start, PARTS[3].stop)
"""The features of the later blocks, which say what a patch shows."""

# The channels of the planes: the picture, then `Evidence.planes`.
PICTURE, COMPARED = slice(3), slice(3, 13)
# The channels of the patches. Whatever is missing is zero, and so is its flag.
HAS_BACKGROUND, HAS_CODES, HAS_TOKENS, IS_BRIEF, IS_CLOSE_UP = range(5)
DISTANCES = slice(5, 5 + MAPS)
SCENERY = slice(DISTANCES.stop, DISTANCES.stop + SEMANTIC.stop - SEMANTIC.start)
CODES = slice(SCENERY.stop, SCENERY.stop + PARTS[-1].stop)
TOKENS = slice(CODES.stop, CODES.stop + TOKEN_WIDTH)
# Features and tokens times these have components of about 1.
_FEATURE_GAIN, _TOKEN_GAIN = np.float32(10), np.float32(TOKEN_WIDTH**0.5)
_PICTURE_GAIN = np.array([2, 5, 5], np.float32)[:, None, None]


class Evidence(NamedTuple):
    """What the background says of a frame, where the frame stands and not aligned.

    planes: (10, height, width), from the pixels. distances: (MAPS, rows, columns), and scenery: (rows,
    columns, features), from the features if it has any. `is_brief` if the scene was learnt from one burst.
    """

    planes: np.ndarray
    distances: np.ndarray | None = None
    scenery: np.ndarray | None = None
    is_brief: bool = False


class HeadInputs(NamedTuple):
    """planes: (COMPARED.stop, CELL × rows, CELL × columns). patches: (TOKENS.stop, rows, columns)."""

    planes: np.ndarray
    patches: np.ndarray


class Sight(NamedTuple):
    """The head's log odds. The first three are (height, width), and the others are for each patch.

    `body` is positive within an object, across the grass that hides it, and negative where two objects meet.
    classes: (len(CLASSES), rows, columns). recognised: (rows, columns), of a visitor, by the tokens alone.
    """

    outline: np.ndarray
    presence: np.ndarray
    body: np.ndarray
    classes: np.ndarray
    recognised: np.ndarray

    @property
    def logits(self) -> Logits:
        return Logits(self.outline, self.presence)


def head_inputs(
    picture: np.ndarray,
    grid: Size,
    features: Patches | None,
    evidence: Evidence | None,
    is_close_up: bool = False,
) -> HeadInputs:
    """picture: (channels, height, width), a frame's planes at any size. Its `features` may lack tokens."""
    size = CELL * grid[0], CELL * grid[1]
    planes, patches = np.zeros((COMPARED.stop, *size), np.float32), np.zeros((TOKENS.stop, *grid), np.float32)
    relative = (picture - totals(picture) / picture[0].size) * _PICTURE_GAIN[: len(picture)]
    planes[: len(picture)] = enlarge(relative.astype(np.float32), size)
    patches[IS_CLOSE_UP] = is_close_up
    if features and features.codes.size:
        patches[HAS_CODES], patches[CODES] = 1, _channels_first(features.codes) * (STEP * _FEATURE_GAIN)
    if features and features.last_block.size:
        patches[HAS_TOKENS], patches[TOKENS] = 1, _channels_first(features.tokens) * _TOKEN_GAIN
    if evidence:
        planes[COMPARED] = enlarge(evidence.planes, size)
        patches[HAS_BACKGROUND], patches[IS_BRIEF] = 1, evidence.is_brief
    if evidence and evidence.distances is not None and evidence.scenery is not None:
        patches[DISTANCES] = evidence.distances
        patches[SCENERY] = _channels_first(evidence.scenery[..., SEMANTIC]) * _FEATURE_GAIN
    return HeadInputs(planes, patches)


def see(inputs: HeadInputs, size: Size | None = None) -> Sight:
    """Run the head. Its maps are given at `size`, or else at that of its planes."""
    given = {name: one[None] for name, one in inputs._asdict().items()}
    results: Sequence[np.ndarray] = session_of(HEAD_WEIGHTS).run(OUTPUTS, given)
    (outline, body), (presence,), classes, (recognised,) = (one[0] for one in results)
    # The last layer draws blocks of 2×2 pixels, and the blur removes the pattern that it can leave.
    maps = cv2.GaussianBlur(outline, (3, 3), 0), presence, cv2.GaussianBlur(body, (3, 3), 0)
    outline, presence, body = (enlarge(one.clip(1 - CERTAIN, CERTAIN), size or body.shape) for one in maps)
    return Sight(outline, presence, body, classes, recognised)


def _channels_first(features: np.ndarray) -> np.ndarray:
    return features.transpose(2, 0, 1)
