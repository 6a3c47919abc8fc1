"""Gathering the evidence on a frame: the frames around it, and how it differs from its background."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rpca_cli.core.sequence.neighbours import neighbourhoods
from rpca_cli.models.scene.detection.head import Evidence
from rpca_cli.models.scene.detection.inputs import HEADED, Neighbour, network_inputs_of_each
from rpca_cli.models.scene.detection.network import CERTAIN, Logits, detect
from rpca_cli.models.scene.features.extraction import shifted
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.registration.alignment import moved
from rpca_cli.models.scene.view import View

REACH = 1
"""How many frames on either side a judgement looks at."""
_CLOSE_SECONDS = 10
_BRIEF_SECONDS, _BRIEF_FRAMES = 600, 20
_PER_LOGIT = 0.25


class Surroundings(NamedTuple):
    """The frames before and after one, if they show the same view. The `stills` among them have features."""

    adjacent: Sequence[Neighbour] = ()
    stills: Sequence[PlacedFrame] = ()


class DetectorOutput(NamedTuple):
    """The detector's logits, aligned to the view, and its `inputs`. The tracer leaves those out."""

    logits: Logits
    inputs: np.ndarray | None = None


def with_surroundings(
    frames: Iterable[PlacedFrame | None], wanted: range
) -> Iterator[tuple[PlacedFrame, Surroundings]]:
    """Each usable frame at the `wanted` places."""
    for before, frame, after in neighbourhoods(frames, wanted, REACH):
        yield (
            frame,
            _surroundings(frame, [one for one in (*before, *after) if one and frame.shares_view(one)]),
        )


def _surroundings(frame: PlacedFrame, others: Sequence[PlacedFrame]) -> Surroundings:
    adjacent = [
        Neighbour(one.aligned.planes[0, 0], one.aligned.known[0], seconds_apart(frame, one) <= _CLOSE_SECONDS)
        for one in others
    ]
    return Surroundings(adjacent, [one for one in others if one.observation.offset is None])


def seconds_apart(first: PlacedFrame, second: PlacedFrame) -> float:
    """NaN if either time is unknown."""
    start, end = first.observation.time, second.observation.time
    return np.nan if start is None or end is None else abs(end - start)


def by_pixels(frames: Sequence[tuple[PlacedFrame, Surroundings]]) -> list[DetectorOutput]:
    """What the detector makes of each frame."""
    inputs = network_inputs_of_each(
        [(frame.view, frame.aligned, around.adjacent) for frame, around in frames]
    )
    return [
        DetectorOutput(where_known(frame, detect(one)), one)
        for (frame, _), one in zip(frames, inputs, strict=True)
    ]


def where_known(frame: PlacedFrame, logits: Logits) -> Logits:
    """Rule out, in place, what the frame does not show. The logits are aligned to the view."""
    if (unknown := frame.aligned.known[0] == 0).any():
        for plane in logits:
            plane[unknown] = -CERTAIN
    return logits


def evidence_for(
    frame: PlacedFrame, around: Surroundings, detected: DetectorOutput, with_features: bool = True
) -> Evidence:
    if detected.inputs is None:
        (detected,) = by_pixels([(frame, around)])
    assert detected.inputs is not None
    view, words = frame.view, [_PER_LOGIT * plane for plane in detected.logits]
    planes = [*detected.inputs[HEADED], *words, (frame.aligned.known[0] == 0).astype(np.float32)]
    evidence = Evidence(np.stack([moved(plane, frame.offset) for plane in planes]))
    if not (view.features and with_features):
        return evidence
    distances = view.features.distance_maps(frame.codes, [other.codes for other in around.stills])
    distances, scenery = (
        shifted(one, -frame.offset, view.seen.shape)
        for one in (distances.transpose(1, 2, 0), view.features.mean)
    )
    return Evidence(
        evidence.planes, distances.transpose(2, 0, 1), scenery, is_brief(view, frame.observation.time)
    )


def is_brief(view: View, time: float | None) -> bool:
    """Whether the view was learnt from one short burst, to which a frame of that time belongs.

    An animal can lie still through a burst. Over a longer time, what never moves is a stump or a statue.
    """
    start, end = view.period
    if time is None:
        return math.isnan(start) and len(view.exemplars.codes) <= _BRIEF_FRAMES
    return end - start <= _BRIEF_SECONDS and start - _BRIEF_SECONDS <= time <= end + _BRIEF_SECONDS
