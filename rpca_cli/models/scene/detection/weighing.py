"""Weighing the detector's word with the features and the recogniser, and looking closer where in doubt."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import enlarge, size_of
from rpca_cli.core.maps import resized
from rpca_cli.core.records import Size
from rpca_cli.models.networks.weights import load
from rpca_cli.models.scene.detection.evidence import Surroundings, evidence_for, pixel_logits, where_known
from rpca_cli.models.scene.detection.fleeting import drop_fleeting
from rpca_cli.models.scene.detection.looks import Look, closer_look
from rpca_cli.models.scene.detection.network import CERTAIN, Logits
from rpca_cli.models.scene.detection.resting import is_brief, resting_margins
from rpca_cli.models.scene.features.recogniser import class_logits, visitor_odds
from rpca_cli.models.scene.features.scoring import KNOWN, patch_logits
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.registration.alignment import moved

# A video's features are computed this often, in seconds.
_KEY_INTERVAL = 2.0
# The scorer has heard the detector already, but patches are blind to tiny things. So its word counts again,
# unless what it outlines fills this share of a square of patches.
_PIXEL_WEIGHT, _PRIOR = 0.65, 1.4
_LARGE_SHARE, _SQUARE = 0.25, 3
# Where the pixels show only part of an object, sure patches let its outline grow, and elsewhere it shrinks.
_OUTLINE_WEIGHT, _MOST_GROWTH = 0.45, 2.8
_TRIMMED_FROM, _TRIMMING = -2.0, 3.0
# Up to so many places get a closer look, if the frame's best is no surer than this either way.
_CLOSE_UPS, _DOUBT = 2, 3.0
_CLOSE_UP_REACH, _CLOSE_UP_WEIGHT, _MOST_SWAY = 0.045, 0.5, (-0.5, 3.0)
# On a triggered camera most frames have a visitor, which raises the odds for a doubtful one.
_OCCUPANCIES, _MOST_RAISED = (0.45, 0.8), 1.2
# The detector sees nothing of a resting animal, and this outweighs its word.
_RESTING = 3
_UNKNOWN = np.float32(-5)


class Weighed(NamedTuple):
    """A frame's logits, where the frame stands and not aligned.

    If it has features, `recognised` is the recogniser's log odds, (rows, columns), and `close_ups` are the
    boxes, in shares of the frame, that were looked at closely.
    """

    logits: Logits
    recognised: np.ndarray | None = None
    close_ups: Sequence[tuple[np.ndarray, Look]] = ()


class Weigher:
    """Takes consecutive frames. Between a video's key frames, the last one's patches can only add objects."""

    def __init__(self) -> None:
        self._key: tuple[int, float] | None = None
        self._patches = np.zeros((1, 1), np.float32)

    def weighed(self, frame: PlacedFrame, around: Surroundings, pixels: Logits) -> Weighed:
        drop_fleeting(frame, around, pixels)
        if not frame.view.features:
            return Weighed(_in_frame(frame, pixels))
        offset, last = frame.observation.offset, self._key
        self._key = None if offset is None else (frame.number, offset // _KEY_INTERVAL)
        if last and last == self._key:
            lifted = Logits(*map(np.maximum, pixels, fused(pixels, self._patches)))
            return Weighed(_in_frame(frame, where_known(frame, lifted)))
        self._patches, recognised = _scored(frame, around, pixels)
        logits = _in_frame(frame, where_known(frame, fused(pixels, self._patches)))
        return Weighed(logits, recognised, _look_closer(frame, logits))


def aligned_logits(frame: PlacedFrame) -> Logits:
    """Those of a frame on its own, aligned to the view."""
    (pixels,) = pixel_logits([(frame, Surroundings())])
    if not frame.view.features or frame.observation.offset is not None:
        return pixels
    return where_known(frame, fused(pixels, _scored(frame, Surroundings(), pixels)[0]))


def _scored(frame: PlacedFrame, around: Surroundings, pixels: Logits) -> tuple[np.ndarray, np.ndarray]:
    """The log odds of an object at each patch, aligned, and the recogniser's, not aligned."""
    logits = class_logits(frame.patches.tokens)
    recognised = visitor_odds(logits)
    inputs = evidence_for(frame, around, pixels, recognised)
    patches = patch_logits(inputs)
    patches += np.float32(np.interp(frame.scene.occupancy, _OCCUPANCIES, (0, _MOST_RAISED)))
    if is_brief(frame.view, frame.observation.time):
        resting = frame.to_view(resting_margins(logits))
        patches = np.where(resting > 0, np.maximum(patches, resting + _RESTING), patches)
    # The scorer was never taught about patches under the clock or outside the region.
    return np.where(inputs[KNOWN] > -0.4, patches, _UNKNOWN), recognised


def fused(pixels: Logits, patches: np.ndarray) -> Logits:
    """Join the scorer's log odds, (rows, columns), with the detector's."""
    size = size_of(pixels.outline)
    around = enlarge(cv2.dilate(patches, np.ones((3, 3), np.uint8)), size)
    smallness = _smallness(pixels.outline, size_of(patches))
    patches = enlarge(patches, size)
    presence = patches + smallness * (_PIXEL_WEIGHT * pixels.presence + _PRIOR)
    outline = pixels.outline + (_OUTLINE_WEIGHT * patches).clip(0, _MOST_GROWTH)
    outline += _TRIMMING * np.minimum(around - _TRIMMED_FROM, 0)
    return Logits(outline.clip(-CERTAIN, CERTAIN), presence.clip(1 - CERTAIN, CERTAIN))


def _smallness(outline: np.ndarray, grid: Size) -> np.ndarray:
    """1 where little is outlined, down to 0 on and beside what fills several patches. (height, width)."""
    outlined = cv2.blur(resized((outline > 0).astype(np.float32), grid), (_SQUARE, _SQUARE))
    largeness = cv2.dilate(outlined, np.ones((3, 3), np.uint8)) / _LARGE_SHARE
    return enlarge((1 - largeness).clip(0), size_of(outline))


def _look_closer(frame: PlacedFrame, logits: Logits) -> list[tuple[np.ndarray, Look]]:
    """Let close-ups of the most suspect small places sway the presence there, in place."""
    assert frame.scene.weights
    presence, looks = logits.presence, []
    if presence.max() > _DOUBT:
        return []
    size, reach = np.array(presence.shape[::-1]), round(_CLOSE_UP_REACH * max(presence.shape))
    left = np.where(_smallness(logits.outline, size_of(frame.codes[..., 0])) > 0, presence, -CERTAIN)
    for _ in range(_CLOSE_UPS):
        _, highest, _, (x, y) = cv2.minMaxLoc(left)
        if highest < -_DOUBT:
            break
        box = np.array([x - reach, y - reach, 2 * reach, 2 * reach]) / np.tile(size, 2)
        look = closer_look(load(frame.scene.weights), frame, box)
        part = presence[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
        part += (part > -CERTAIN) * np.float32(np.clip(_CLOSE_UP_WEIGHT * (look.recognised + 1), *_MOST_SWAY))
        left[max(y - 2 * reach, 0) : y + 2 * reach, max(x - 2 * reach, 0) : x + 2 * reach] = -CERTAIN
        looks.append((box, look))
    return looks


def _in_frame(frame: PlacedFrame, aligned: Logits) -> Logits:
    return Logits(*(moved(plane, frame.offset, outside=-CERTAIN) for plane in aligned))
