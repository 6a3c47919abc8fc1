"""What sort of footage a scene is, which decides whether `auto` needs the pretrained features."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from rpca_cli.core.imageops import dilate
from rpca_cli.models.scene.sample import CAPACITY
from rpca_cli.models.scene.space import Space
from rpca_cli.models.scene.view import View

# Under 160×120, a patch of the transformer is larger than most objects.
_LEAST_PIXELS = 160 * 120
_LEAST_FRAMES = 48
# Frames that are further apart than this, in seconds, were taken as stills.
_FILMED_INTERVAL = 0.4
# In a video, at most this share of the frames have objects where neither neighbour has any.
_MOST_ALONE = 0.05
_PLAIN_CONTRAST = 0.04


class Footage(StrEnum):
    """Only `changing` footage, which is nearly all stills outdoors, needs features."""

    CHANGING = "changing"
    STEADY = "steady"
    THUMBNAILS = "thumbnails"
    MICROSCOPE = "microscope"


class SampleTimes(NamedTuple):
    """times: (frames,), a sample's, in seconds or NaN. `is_filmed` if all its frames are from videos."""

    times: np.ndarray
    is_filmed: bool

    def period(self, chosen: np.ndarray) -> tuple[float, float]:
        """The first and last of those frames' times."""
        known = [time for time in np.take(self.times, chosen).tolist() if not math.isnan(time)]
        return min(known, default=math.nan), max(known, default=math.nan)


def footage_by_look(shape: tuple[int, ...], space: Space, view: View, is_timed: bool) -> Footage | None:
    """The sorts that the pictures alone give away."""
    # A trail camera's pictures have three channels of 8 bits, even in infrared.
    is_deeper = (space.black, space.white) != (0, 255)
    if len(shape) == 2 and (
        is_deeper or view.contrast < _PLAIN_CONTRAST or (view.one_light and not is_timed)
    ):
        return Footage.MICROSCOPE
    return Footage.THUMBNAILS if shape[0] * shape[1] < _LEAST_PIXELS else None


def is_filmed(timing: SampleTimes, places: Sequence[int], objects: Callable[[], np.ndarray]) -> bool:
    """Whether the frames follow each other as a video's do.

    `places` are the sample's frames' in the input. `objects` finds their masks, (frames, height, width).
    """
    if timing.is_filmed:
        return True
    intervals = np.diff(timing.times) / np.diff(places)
    if not np.isnan(intervals).all():
        # A triggered camera's bursts are as fast as a video, but its pauses are not.
        is_steady = (
            np.nanmax(np.abs(intervals)) < 5 * _FILMED_INTERVAL and np.nanmean(intervals) < _FILMED_INTERVAL
        )
    elif places[-1] - places[0] >= 2 * CAPACITY:
        is_steady = True
    else:
        is_steady = len(places) >= _LEAST_FRAMES and _share_alone(objects()) <= _MOST_ALONE
    return bool(is_steady) and len(places) >= _LEAST_FRAMES


def _share_alone(masks: np.ndarray) -> float:
    """In a video a visitor comes and goes. Among stills, it is often in one frame only."""
    around = dilate(masks.view(np.uint8), 15) > 0
    inner = masks[1:-1]
    followed = (inner & (around[:-2] | around[2:])).sum((1, 2))
    return float(np.mean(followed < 0.3 * inner.sum((1, 2))))
