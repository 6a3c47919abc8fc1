"""Sparing the detector while an event goes on in steady video.

The tracer, a network a quarter of its size, then draws the outlines. It is believed only while it is sure of
an object, and only after it has agreed with the detector on a recent frame. So it decides no verdict.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rpca_cli.background.detection.evidence import Surroundings, pixel_logits, where_known
from rpca_cli.background.detection.inputs import tracer_inputs
from rpca_cli.background.detection.network import Logits, trace
from rpca_cli.background.footage import Footage
from rpca_cli.background.placement import PlacedFrame

_FRAMES_BETWEEN_CHECKS, _FRAMES_AFTER_FAILING = 48, 4
_SURE = 1.5
# The F-measure of the tracer's outline against the detector's.
_LEAST_AGREEMENT = 0.88


class Tracer:
    """Takes consecutive frames."""

    def __init__(self) -> None:
        # A check on the first frame would be wasted if it is the only one.
        self._trusted, self._waiting = 0, 2

    def logits(self, group: Sequence[tuple[PlacedFrame, Surroundings]]) -> Iterator[Logits]:
        """Those of each frame, aligned to its view."""
        if not group or group[0][0].scene.footage != Footage.STEADY or group[0][0].scene.weights:
            return iter(pixel_logits(group))
        return iter([self._next(frame, around) for frame, around in group])

    def _next(self, frame: PlacedFrame, around: Surroundings) -> Logits:
        if self._trusted and not frame.fault and (traced := _traced(frame)).presence.max() > _SURE:
            self._trusted -= 1
            return traced
        (detected,) = pixel_logits([(frame, around)])
        self._trusted, self._waiting = 0, max(self._waiting - 1, 0)
        if not self._waiting and detected.presence.max() > _SURE:
            agrees = _agreement(_traced(frame), detected) >= _LEAST_AGREEMENT
            self._trusted, self._waiting = (
                (_FRAMES_BETWEEN_CHECKS, 0) if agrees else (0, _FRAMES_AFTER_FAILING)
            )
        return detected


def _traced(frame: PlacedFrame) -> Logits:
    return where_known(frame, trace(tracer_inputs(frame.view, frame.aligned, frame.background)))


def _agreement(first: Logits, second: Logits) -> float:
    one, other = first.outline > 0, second.outline > 0
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other) + 1)
