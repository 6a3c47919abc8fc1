"""An animal that lies still through a short burst is in every frame, so only the recogniser can find it.

Over a longer time, what never moves is a stump or a statue, whatever it looks like.
"""

import math

import numpy as np

from rpca_cli.core.records import Observation
from rpca_cli.models.networks.transformer import VisionTransformer
from rpca_cli.models.scene.features.extraction import patches_of, picture_size
from rpca_cli.models.scene.features.recogniser import class_logits
from rpca_cli.models.scene.pretrained import network_for_close_ups
from rpca_cli.models.scene.scene import Scene
from rpca_cli.models.scene.view import View

_BRIEF_SECONDS, _BRIEF_FRAMES = 600, 20
_RESTING_CUT = 2.5


def is_brief(view: View, time: float | None) -> bool:
    """Whether the view was learnt from one short burst, to which a frame of that time belongs."""
    start, end = view.period
    if time is None:
        return math.isnan(start) and len(view.exemplars.codes) <= _BRIEF_FRAMES
    return end - start <= _BRIEF_SECONDS and start - _BRIEF_SECONDS <= time <= end + _BRIEF_SECONDS


def resting_margins(logits: np.ndarray) -> np.ndarray:
    """Positive on an animal, (rows, columns), from `class_logits`. People and cars do not rest unnoticed."""
    return logits[..., 0] - np.logaddexp.reduce(logits[..., 1:], -1) - np.float32(_RESTING_CUT)


def holds_resting_animal(scene: Scene) -> bool:
    """Whether the background of a short clip has an animal in it."""
    view = scene.views[0]
    if not is_brief(view, view.period[0]) or not isinstance(
        network := network_for_close_ups(scene), VisionTransformer
    ):
        return False
    background = scene.mean_image()
    picture = scene.space.picture(Observation(background, background.shape), picture_size(scene.space.size))
    return bool(resting_margins(class_logits(patches_of(network, picture).tokens)).max() > 0)
