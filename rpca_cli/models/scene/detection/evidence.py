"""Gathering the evidence on a frame: the frames around it, the detector's logits and the scorer's inputs."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from rpca_cli.core.imageops import blur, dilate
from rpca_cli.models.scene.detection.inputs import RESIDUAL, Neighbour, network_inputs_of_each
from rpca_cli.models.scene.detection.network import CERTAIN, Logits, detect
from rpca_cli.models.scene.features.scoring import scorer_inputs
from rpca_cli.models.scene.placement import PlacedFrame

_CLOSE_SECONDS = 10
# In the units of the detector's input: about 1% of brightness.
_LEAST_CHANGE, _UNLIKELY = 0.13, -3


class Surroundings(NamedTuple):
    """The frames of the same view around one: the `adjacent` two, and the stills `nearby` in time.

    `interval` is the seconds to the further adjacent frame; NaN if either is missing or untimed.
    """

    adjacent: Sequence[Neighbour] = ()
    nearby: Sequence[PlacedFrame] = ()
    interval: float = math.nan


def surroundings_of(
    frame: PlacedFrame, before: Sequence[PlacedFrame | None], after: Sequence[PlacedFrame | None]
) -> Surroundings:
    """`before` and `after` each begin with the nearest frame."""

    def alike(others: Iterable[PlacedFrame | None]) -> list[PlacedFrame]:
        return [other for other in others if other and frame.shares_view(other)]

    beside = alike([*before[:1], *after[:1]])
    intervals = [seconds_apart(frame, other) for other in beside]
    adjacent = [
        Neighbour(other.aligned.planes[0, 0], other.aligned.known[0], interval <= _CLOSE_SECONDS)
        for other, interval in zip(beside, intervals, strict=True)
    ]
    nearby = [other for other in alike([*before, *after]) if other.observation.offset is None]
    return Surroundings(adjacent, nearby, max(intervals) if len(intervals) == 2 else math.nan)


def seconds_apart(first: PlacedFrame, second: PlacedFrame) -> float:
    """NaN if either time is unknown."""
    start, end = first.observation.time, second.observation.time
    return np.nan if start is None or end is None else abs(end - start)


def pixel_logits(frames: Sequence[tuple[PlacedFrame, Surroundings]]) -> list[Logits]:
    """The detector's word on each frame, aligned to its view."""
    inputs = network_inputs_of_each(
        [(frame.view, frame.aligned, around.adjacent) for frame, around in frames]
    )
    return [
        where_known(frame, _where_changed(one, detect(one)))
        for (frame, _), one in zip(frames, inputs, strict=True)
    ]


def evidence_for(
    frame: PlacedFrame, around: Surroundings, pixels: Logits, recognised: np.ndarray
) -> np.ndarray:
    """The scorer's inputs. recognised: (rows, columns), the recogniser's log odds, not aligned."""
    assert frame.view.features
    nearby = [other.codes for other in around.nearby]
    return scorer_inputs(
        frame.view.features, frame.codes, nearby, frame.to_view(recognised), pixels, frame.aligned.known[0]
    )


def _where_changed(inputs: np.ndarray, logits: Logits) -> Logits:
    """Where a frame equals its background it has no object, however starkly its neighbours differ."""
    if logits.presence.max() > _UNLIKELY:
        change = dilate(np.abs(blur(inputs[RESIDUAL], 3)).max(0), 11)
        for plane in logits:
            np.minimum(plane, _UNLIKELY, out=plane, where=change < _LEAST_CHANGE)
    return logits


def where_known(frame: PlacedFrame, logits: Logits) -> Logits:
    if (unknown := frame.aligned.known[0] == 0).any():
        for plane in logits:
            plane[unknown] = -CERTAIN
    return logits
