"""What to tell the user when the detector cannot be sure, or another option would do better."""

import math

import numpy as np

from rpca_cli.core.imageops import dilate
from rpca_cli.core.records import Criteria
from rpca_cli.models.scene.detection.particles import peaks, spot_strength
from rpca_cli.models.scene.footage import Footage
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.scene import Scene
from rpca_cli.models.scene.view import STEADY_RANK

_ENOUGH_FRAMES = 8
# In log brightness: the median error beyond which light changes more than the subspace can follow, and the
# contrast under which a scene is as plain as a microscope's field.
_RESTLESS, _PLAIN = 0.07, 0.04
# A scene whose own frames show less of its texture is never twice the same.
_LEAST_RECOGNISED = 0.4
# Spots are many if they lie in this many cells of a square grid, as those along one edge do not.
_MANY_CELLS, _CELLS, _SPOT_CUT = 12, 6, 6.0

_FEW_FRAMES = (
    "the scene was learnt from so few frames that an animal which stays in one place passes for scenery; "
    "do not trust `empty`, or add more frames from this camera"
)
_SMALL_THINGS = (
    "many things are too small to be reported at the working size; to find them, give --min-size 3"
)
_OUT_OF_DEPTH = (
    "this scene changes more than pixels can follow, so expect false alarms and missed objects; "
    "leave out --method pixels to do better"
)
_WITHOUT_WEIGHTS = (
    "frames that pixels alone cannot call empty are `unsure` until a run has the pretrained weights: {}"
)


def advice_for(frame: PlacedFrame, criteria: Criteria, outline: np.ndarray) -> str:
    """outline: the detector's logits, (height, width), aligned to the view."""
    scene, view = frame.scene, frame.view
    if scene.lacks:
        return _WITHOUT_WEIGHTS.format(scene.lacks)
    if len(scene.memory) < _ENOUGH_FRAMES:
        return _FEW_FRAMES
    if view.contrast < _PLAIN and len(view.subspace.axes) <= STEADY_RANK:
        # A plain field has no texture to recognise.
        is_field = scene.footage != Footage.STEADY and not scene.weights and frame.observation.offset is None
        return _SMALL_THINGS if is_field and not criteria.min_size and _has_many_spots(frame, outline) else ""
    is_restless = view.typical_noise > _RESTLESS or view.recognised < _LEAST_RECOGNISED
    return _OUT_OF_DEPTH if is_restless and scene.method == "pixels" else ""


def least_score(scene: Scene) -> float:
    """Among few frames, none is surely empty. From 0.45 at three frames, down to 0 at enough."""
    return 0.45 * math.sqrt(min(max((_ENOUGH_FRAMES - len(scene.memory)) / (_ENOUGH_FRAMES - 3), 0), 1))


def _has_many_spots(frame: PlacedFrame, outline: np.ndarray) -> bool:
    """Apart from the edges and markings of what the detector has outlined."""
    residual = (frame.aligned.planes[0, 0] - frame.background[0]) * (frame.aligned.known[0] > 0)
    strength = spot_strength(residual, frame.background[0], 0.8)
    strength[dilate((outline > 0).view(np.uint8), 9) > 0] = 0
    cells = peaks(strength, _SPOT_CUT, 0.8) * _CELLS // strength.shape
    return len(set(map(tuple, cells))) >= _MANY_CELLS
