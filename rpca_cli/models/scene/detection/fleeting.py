"""What flits through a video and is no visitor: an insect at an infrared lamp, or a flaw of the codec."""

import numpy as np

from rpca_cli.core.imageops import dilate
from rpca_cli.models.scene.detection.evidence import Surroundings
from rpca_cli.models.scene.detection.masks import regions_of
from rpca_cli.models.scene.detection.network import CERTAIN, Logits
from rpca_cli.models.scene.placement import PlacedFrame

# No animal at the scene's distance comes and goes within this many seconds either side.
_INSTANT = 0.35
# In log brightness, over the background.
_LEAST_LIFT = 0.15
# Compression changes a block by up to this much, in log units, and can make the detector this sure of it.
_CODEC_CHANGE, _CODEC_DOUBT = 0.05, 1.0
# A neighbour shows the thing too if this much of its area has changed within so many pixels of it.
_LEAST_SHOWN, _NEAR = 0.25, 25


def drop_fleeting(frame: PlacedFrame, around: Surroundings, logits: Logits) -> None:
    """Take them out of the logits, which are aligned to the view, in place."""
    if frame.observation.offset is None:
        return
    may_have_insects = not frame.aligned.coloured[0] and around.interval <= _INSTANT
    if not (may_have_insects or abs(logits.presence.max()) < _CODEC_DOUBT):
        return
    for region in regions_of(logits):
        inside = np.zeros(logits.outline.shape, bool)
        inside[region.box] = region.margins > 0
        residual = (frame.aligned.planes[0] - frame.background)[:, inside]
        near, lift = dilate(inside.view(np.uint8), _NEAR) > 0, residual[0].mean()
        changes = (np.abs(other.brightness - frame.background[0])[near] for other in around.adjacent)
        is_alone = all((one > lift / 2).sum() < _LEAST_SHOWN * inside.sum() for one in changes)
        is_flaw = region.peak < _CODEC_DOUBT and np.abs(residual).max() < _CODEC_CHANGE
        if is_flaw or (may_have_insects and lift > _LEAST_LIFT and is_alone):
            for plane in logits:
                plane[near] = 1 - CERTAIN
