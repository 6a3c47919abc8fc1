"""Sparing the detector while an event goes on in video.

The tracer, a network a quarter of its size, then draws the outlines, in the part of the frame that differs
from its background. It is believed only while it is sure of an object, and only after it has agreed with the
detector on a recent frame. So it decides no verdict.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from rpca_cli.core.imageops import halve
from rpca_cli.models.scene.detection.evidence import DetectorOutput, Surroundings, by_pixels, where_known
from rpca_cli.models.scene.detection.inputs import tracer_inputs
from rpca_cli.models.scene.detection.masks import Box
from rpca_cli.models.scene.detection.network import CERTAIN, STRIDE, Logits, trace
from rpca_cli.models.scene.placement import PlacedFrame

_FRAMES_BETWEEN_CHECKS, _FRAMES_AFTER_FAILING = 48, 4
_SURE = 1.5
# The F-measure of the tracer's outline against the detector's.
_LEAST_AGREEMENT = 0.88
# What differs by this many times the usual noise is traced, with this many pixels around it.
_DEVIATIONS, _MARGIN = 3, 4


class Tracer:
    """Takes consecutive frames."""

    def __init__(self) -> None:
        # A check on the first frame would be wasted if it is the only one.
        self._trusted, self._waiting = 0, 2
        self._outline = np.zeros((1, 1), np.float32)

    def detected(self, group: Sequence[tuple[PlacedFrame, Surroundings]]) -> Iterator[DetectorOutput]:
        if not all(_may_trace(frame) for frame, _ in group):
            return iter(by_pixels(group))
        return iter([self._next(frame, around) for frame, around in group])

    def _next(self, frame: PlacedFrame, around: Surroundings) -> DetectorOutput:
        if self._trusted and not frame.fault and (traced := self._traced(frame)).presence.max() > _SURE:
            self._trusted, self._outline = self._trusted - 1, traced.outline
            return DetectorOutput(traced)
        (detected,) = by_pixels([(frame, around)])
        self._outline = detected.logits.outline
        self._trusted, self._waiting = 0, max(self._waiting - 1, 0)
        if not self._waiting and detected.logits.presence.max() > _SURE:
            agrees = _agreement(self._traced(frame), detected.logits) >= _LEAST_AGREEMENT
            self._trusted, self._waiting = (
                (_FRAMES_BETWEEN_CHECKS, 0) if agrees else (0, _FRAMES_AFTER_FAILING)
            )
        return detected

    def _traced(self, frame: PlacedFrame) -> Logits:
        box = _busy_box(frame, self._outline)
        logits = np.full((2, *frame.aligned.known[0].shape), -CERTAIN, np.float32)
        inputs = tracer_inputs(frame.view, frame.aligned, frame.background, box)
        logits[0][box], logits[1][box] = trace(inputs)
        return where_known(frame, Logits(*logits))


def _may_trace(frame: PlacedFrame) -> bool:
    """With features, the head sees every still, and needs the detector's word on it."""
    seen = frame.observation
    return frame.scene.takes_shortcuts(seen) and (seen.offset is not None or not frame.scene.weights)


def _busy_box(frame: PlacedFrame, outline: np.ndarray) -> Box:
    """Around the last outline, and the blocks of 2×2 pixels whose brightness or colour is beyond the noise.

    Its sides are such that the network need not pad them.
    """
    sizes, noise = np.abs(halve(frame.aligned.planes[0] - frame.background)), frame.view.subspace.noise
    flags = sizes[0] > _DEVIATIONS * noise[0, ::2, ::2]
    if frame.aligned.coloured[0]:
        flags |= sizes[1] + sizes[2] > 2 * _DEVIATIONS * noise[1, ::2, ::2]
    flags &= frame.aligned.known[0, ::2, ::2] > 0
    flags |= outline[::2, ::2] > 0

    def span(start: int, length: int, side: int) -> slice:
        wide = length + 2 * _MARGIN + -(length + 2 * _MARGIN) % STRIDE
        first = max(min(start - (wide - length) // 2, side - wide), 0)
        return slice(first, first + wide)

    x, y, width, height = (2 * part for part in cv2.boundingRect(flags.view(np.uint8)))
    return span(y, height, outline.shape[0]), span(x, width, outline.shape[1])


def _agreement(first: Logits, second: Logits) -> float:
    one, other = first.outline > 0, second.outline > 0
    return 2 * np.count_nonzero(one & other) / (np.count_nonzero(one) + np.count_nonzero(other) + 1)
