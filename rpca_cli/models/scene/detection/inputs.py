"""What the detector's network sees: a frame beside its background, and beside the frames next to it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import enlarge_cells, halve, log, size_of
from rpca_cli.models.scene.detection.masks import Box
from rpca_cli.models.scene.exemplars import CELL
from rpca_cli.models.scene.light import squared_errors
from rpca_cli.models.scene.texture import detail
from rpca_cli.models.scene.view import AlignedFrames, View

CHANNELS = 15
FRAME, RESIDUAL, DEVIATIONS, NOISE, SCENE = slice(3), slice(3, 6), slice(6, 8), 8, 9
MOTION, RECURRENCE, MOTION_CONTRAST = slice(10, 12), slice(12, 14), 14
TRACED = [0, *range(RESIDUAL.start, SCENE + 1)]
HEADED = [3, 4, 5, 7, 10, 11, MOTION_CONTRAST]
"""The channels that the head sees too: the residual, its size in texture, and the motion."""
# In log units: the differences in brightness and in colour that reach half of an input's range.
_HALF_RANGE = np.array([0.15, 0.06, 0.06], np.float32)[:, None, None]
# A neighbour looks like part of a burst if it differs by less than this many times the residual.
_BURST = 2.5
_LEAST_MOTION = 0.004**2
_WHOLE = np.s_[:, :]


class Neighbour(NamedTuple):
    """An aligned frame's log brightness and weights, (height, width), and whether it is close in time."""

    brightness: np.ndarray
    known: np.ndarray
    is_close: bool = False


def network_inputs(
    view: View, aligned: AlignedFrames, neighbours: Sequence[Neighbour], exemplar: int | None = None
) -> np.ndarray:
    """(CHANNELS, height, width), each of about unit range, for one frame with up to two neighbours.

    The channels are the frame, its residual, the residual over the usual noise in tone and in texture, that
    noise, the background's brightness, the change in brightness from each neighbour, the distances to the
    view's exemplars, and the motion over that around it. `exemplar` is the frame's own place among the
    exemplars, if training has altered it.
    """
    return network_inputs_of_each([(view, aligned, neighbours)], exemplar)[0]


def network_inputs_of_each(
    frames: Sequence[tuple[View, AlignedFrames, Sequence[Neighbour]]], exemplar: int | None = None
) -> list[np.ndarray]:
    """The same for several frames, a step at a time, while the arrays that a step reads are in the cache."""
    backgrounds = [view.subspace.background(aligned.light)[0] for view, aligned, _ in frames]
    # The exemplars too have the background wherever the view is ignored.
    distances = [
        view.exemplars.distances(view.where_seen(aligned.planes[0, 0], background[0]), exemplar)
        for (view, aligned, _), background in zip(frames, backgrounds, strict=True)
    ]
    return [
        _stacked(*frame, background, gaps)
        for frame, background, gaps in zip(frames, backgrounds, distances, strict=True)
    ]


def tracer_inputs(
    view: View, aligned: AlignedFrames, background: np.ndarray, box: Box = _WHOLE
) -> np.ndarray:
    """The `TRACED` channels of `network_inputs` within a box. They need no other frame."""
    inputs = np.empty((SCENE + 1, *aligned.known[0][box].shape), np.float32)
    planes, _ = _compare(view, aligned, background, inputs, box)
    np.add(planes[0], 1, out=inputs[2])
    return inputs[2:]


def _compare(
    view: View, aligned: AlignedFrames, background: np.ndarray, inputs: np.ndarray, box: Box = _WHOLE
) -> tuple[np.ndarray, np.ndarray]:
    """Write the channels `RESIDUAL` to `SCENE`. Returns the gapless planes and the brightness's residual."""
    planes, known, level = aligned.planes[0][:, *box], aligned.known[0][box], aligned.light.level[0]
    channels, background = len(planes), background[:, *box]
    if not aligned.coloured[0]:
        background = np.concatenate([background[:1], planes[1:]])
    if not _all_known(known):
        planes = np.where(known > 0, planes, background)
    residual = planes - background
    deviations = squared_errors(residual[None], detail(residual[0]))[0]
    deviations *= view.subspace.inverse_variance[:, *box]
    deviations *= (level**-2)[:, None, None]
    deviations[1] += deviations[0]

    # Each channel is written in place: passes over memory are most of the cost.
    inputs[RESIDUAL][channels:] = 0
    _compress(residual, _HALF_RANGE[:channels], inputs[RESIDUAL][:channels])
    deviations[1:] += 1
    np.multiply(log(deviations[1:]), 0.4, out=inputs[DEVIATIONS])
    np.add(view.subspace.log_noise[box], np.log(level[0]) + 3, out=inputs[NOISE])
    np.add(background[0], 1, out=inputs[SCENE])
    return planes, residual[0]


def _stacked(
    view: View,
    aligned: AlignedFrames,
    neighbours: Sequence[Neighbour],
    background: np.ndarray,
    distances: np.ndarray,
) -> np.ndarray:
    known = aligned.known[0]
    inputs = np.empty((CHANNELS, *known.shape), np.float32)
    planes, residual = _compare(view, aligned, background, inputs)
    inputs[FRAME][len(planes) :] = 0
    np.add(planes[0], 1, out=inputs[0])
    usual_colours = (background if aligned.coloured[0] else aligned.planes[0])[1:]
    for colour, usual, channel in zip(planes[1:], usual_colours, inputs[1:], strict=False):
        cv2.addWeighted(colour, 4, colour, 0, -4 * cv2.mean(usual)[0], channel)
    changes = _changes(planes[0], known, residual, neighbours)
    if changes:
        # The background stands in for a missing neighbour, or the other's objects would seem to be here.
        changes = [*changes, residual][:2]
        cv2.resize(_motion_contrast(*changes), known.shape[::-1], inputs[MOTION_CONTRAST])
        for change, channel in zip(changes, inputs[MOTION], strict=True):
            _compress(change, _HALF_RANGE[0], channel)
    else:
        inputs[MOTION], inputs[MOTION_CONTRAST] = inputs[RESIDUAL][0], 0
    inputs[RECURRENCE] = enlarge_cells(distances / 2 + 3, CELL, size_of(known))
    return inputs


def _changes(
    brightness: np.ndarray, known: np.ndarray, residual: np.ndarray, neighbours: Sequence[Neighbour]
) -> list[np.ndarray]:
    """The differences from the neighbours of the same burst, less exposure."""
    changes, limit = [], _BURST * _typical(np.abs(residual[::6, ::6])) + 0.005
    for neighbour in neighbours:
        change = brightness - neighbour.brightness
        exposure = _typical(change[::6, ::6])
        if neighbour.is_close or _typical(np.abs(change[::6, ::6] - exposure)) < limit:
            change -= exposure
            if not (_all_known(known) and _all_known(neighbour.known)):
                np.copyto(change, residual, where=np.minimum(known, neighbour.known) == 0)
            changes.append(change)
    return changes


def _motion_contrast(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The log of the motion's energy over that of its surroundings, at half the size.

    It is high at a small animal however faint, and near zero in noise and in leaves that all sway.
    """
    energy = halve(np.abs(before * after))
    energy = cv2.log(
        cv2.GaussianBlur(energy, (3, 3), 0) + (_typical(energy[::3, ::3]) + np.float32(_LEAST_MOTION))
    )
    return cv2.addWeighted(energy, 0.8, cv2.blur(energy, (17, 17)), -0.8, 0)


def _all_known(known: np.ndarray) -> bool:
    return cv2.countNonZero(known) == known.size


def _typical(values: np.ndarray) -> np.float32:
    """The median, for a tenth of the cost of NumPy's."""
    return np.partition(values, values.size // 2, axis=None)[values.size // 2]


def _compress(values: np.ndarray, half_range: np.ndarray, out: np.ndarray) -> None:
    """The softsign function, from -2 to 2."""
    sizes = np.abs(values)
    sizes += half_range
    np.divide(values, sizes, out=out)
    out *= 2
