"""Running the head on a frame, and on close-ups of its small and doubtful places."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import blur, dilate, size_of
from rpca_cli.core.maps import resized
from rpca_cli.models.networks.weights import load
from rpca_cli.models.scene.detection.close_ups import Window, close_up
from rpca_cli.models.scene.detection.evidence import DetectorOutput, Surroundings, by_pixels, evidence_for
from rpca_cli.models.scene.detection.head import Evidence, HeadInputs, Sight, head_inputs, see
from rpca_cli.models.scene.detection.network import CERTAIN, Logits
from rpca_cli.models.scene.features.extraction import patch_grid
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.registration.alignment import moved

# A video's features are computed this often, in seconds.
_KEY_INTERVAL = 2.0
# A higher sensitivity can make an object of the first presence. Under the second, the head is sure of none.
_NEARLY_FOUND, _RULED_OUT = -1.0, -1.5
# In log brightness: a place that differs less from the key frame is as it was.
_UNCHANGED = 0.08
# A place gets a close-up if its presence is over this, and it is no part of an object of several patches.
_SUSPECT, _MOST_PATCHES = -3.0, 3.0
# A frame gets so many close-ups, and as many more for each that shows a sure object, as in a colony.
_CLOSE_UPS, _MOST_CLOSE_UPS, _SURE = 2, 40, 1.5


class CloseUp(NamedTuple):
    """tokens: (rows, columns, 384), the last block's."""

    window: Window
    sight: Sight
    tokens: np.ndarray


class Weighed(NamedTuple):
    """A frame's logits at the working size, where the frame stands and not aligned.

    If it has features, `sight` is the head's, with what the `close_ups` have added.
    """

    logits: Logits
    sight: Sight | None = None
    close_ups: Sequence[CloseUp] = ()


class Weigher:
    """Takes consecutive frames, since in a video the head need not see each."""

    def __init__(self) -> None:
        self._key: tuple[PlacedFrame, Logits] | None = None
        self._is_in_event = False

    def weighed(self, frame: PlacedFrame, around: Surroundings, detected: DetectorOutput) -> Weighed:
        key = self._key if self._key and _key_of(frame) is not None else None
        if frame.view.features and not (key and _key_of(frame) == _key_of(key[0])):
            evidence = evidence_for(frame, around, detected)
            sight = _seen(frame, evidence)
            weighed = Weighed(sight.logits, sight, _look_closer(frame, evidence, sight))
            self._key = frame, sight.logits
        else:
            logits = Logits(*(moved(plane, frame.offset, outside=-CERTAIN) for plane in detected.logits))
            logits = _carried(*key, frame, logits) if key else logits
            is_new = not self._is_in_event and frame.scene.is_video(frame.observation)
            weighed = Weighed(_unless_ruled_out(frame, around, detected, logits) if is_new else logits)
        self._is_in_event = weighed.logits.presence.max() > 0
        return weighed


def aligned_logits(frame: PlacedFrame) -> Logits:
    """Those of a frame on its own, aligned to the view."""
    (detected,) = by_pixels([(frame, Surroundings())])
    if not frame.view.features or frame.observation.offset is not None:
        return detected.logits
    sight = _seen(frame, evidence_for(frame, Surroundings(), detected))
    return Logits(*(moved(plane, -frame.offset, outside=-CERTAIN) for plane in sight.logits))


def whole_frame(frame: PlacedFrame, evidence: Evidence) -> HeadInputs:
    picture = np.where(frame.aligned.known[0] > 0, frame.aligned.planes[0], frame.background)
    picture = np.stack([moved(plane, frame.offset) for plane in picture])
    features = None if evidence.distances is None else frame.patches
    return head_inputs(picture, patch_grid(size_of(picture)), features, evidence)


def _seen(frame: PlacedFrame, evidence: Evidence) -> Sight:
    sight = see(whole_frame(frame, evidence), frame.scene.space.size)
    unknown = moved(frame.aligned.known[0], frame.offset, outside=0) == 0
    for plane in sight.logits:
        plane[unknown] = -CERTAIN
    return sight


def _unless_ruled_out(
    frame: PlacedFrame, around: Surroundings, detected: DetectorOutput, logits: Logits
) -> Logits:
    """Moths and flaws of the codec fool the detector, so the head can keep an event from beginning."""
    if not (found := logits.presence > _NEARLY_FOUND).any():
        return logits
    sight = _seen(frame, evidence_for(frame, around, detected, with_features=False))
    best = sight.presence[dilate(found.view(np.uint8), 9) > 0].max()
    return logits if best > _RULED_OUT else Logits(logits.outline, np.minimum(logits.presence, best))


def _key_of(frame: PlacedFrame) -> tuple[int, float] | None:
    offset = frame.observation.offset
    return None if offset is None else (frame.number, offset // _KEY_INTERVAL)


def _carried(key: PlacedFrame, known: Logits, frame: PlacedFrame, pixels: Logits) -> Logits:
    """Between key frames, what has not moved keeps the head's judgement, and the rest gets the detector's."""
    change = frame.aligned.planes[0, 0] - key.aligned.planes[0, 0]
    change = blur(np.abs(change - np.median(change[::6, ::6])), 5)
    has_moved = dilate(moved(change, frame.offset), 9) > _UNCHANGED
    return Logits(*(np.where(has_moved, now, then) for now, then in zip(pixels, known, strict=True)))


def suspects_in(logits: Logits) -> np.ndarray:
    """The presence wherever no large object is near, and `-CERTAIN` elsewhere. (height, width)."""
    size = size_of(logits.presence)
    patch = (size[0] * size[1] / np.prod(patch_grid(size))) ** 0.5
    _, parts, stats, _ = cv2.connectedComponentsWithStats((logits.outline > 0).view(np.uint8))
    is_large = stats[:, cv2.CC_STAT_AREA] > _MOST_PATCHES * patch**2
    is_large[0] = False
    near = dilate(is_large[parts.astype(np.intp)].view(np.uint8), 2 * round(1.5 * patch) + 1) > 0
    return np.where(near, np.float32(-CERTAIN), logits.presence)


def window_at(x: int, y: int, size: tuple[int, ...]) -> Window:
    """The closest look at a pixel of an image of that size."""
    return Window.around(np.array([(x + 0.5) / size[1], (y + 0.5) / size[0], 0, 0]), size)


def _look_closer(frame: PlacedFrame, evidence: Evidence, sight: Sight) -> list[CloseUp]:
    """Blend close-ups of the most suspect small places into the sight, in place."""
    assert frame.scene.weights
    suspects, close_ups, allowed = suspects_in(sight.logits), list[CloseUp](), _CLOSE_UPS
    while len(close_ups) < min(allowed, _MOST_CLOSE_UPS):
        _, highest, _, (x, y) = cv2.minMaxLoc(suspects)
        if highest < _SUSPECT:
            break
        window = window_at(x, y, suspects.shape)
        box = window.slices(suspects.shape)
        size = size_of(suspects[box])
        network, space = load(frame.scene.weights), frame.scene.space
        inputs, features = close_up(network, space, frame.observation, window, evidence)
        closer = see(inputs)
        say = _feathered(box, suspects.shape) * (sight.presence[box] > -CERTAIN)
        for whole, part, trust in zip(sight[:3], closer[:3], (1, 0.6, 1), strict=True):
            whole[box] += trust * say * (resized(part, size) - whole[box])
        allowed += _CLOSE_UPS * bool((sight.presence[box][say > 0.5] > _SURE).any())
        suspects[box][say > 0.5] = suspects[y, x] = -CERTAIN
        close_ups.append(CloseUp(window, closer, features.tokens))
    return close_ups


def _feathered(box: tuple[slice, slice], shape: tuple[int, ...]) -> np.ndarray:
    """1 in the middle of a box. It falls to 0 at the rim, which lacks surroundings, unless the frame ends."""

    def ramp(part: slice, side: int) -> np.ndarray:
        rising = (np.linspace(0, 5, part.stop - part.start, dtype=np.float32)).clip(max=1)
        return np.maximum(rising, part.start == 0) * np.maximum(rising[::-1], part.stop == side)

    return np.outer(*map(ramp, box, shape))
