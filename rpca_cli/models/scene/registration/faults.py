"""Faults of the picture as a whole: whether the camera still sees its scene."""

from typing import NamedTuple

import numpy as np

from rpca_cli.core.records import Verdict
from rpca_cli.models.scene.learning.light_states import in_other_light
from rpca_cli.models.scene.registration.alignment import LEAST_PEAK
from rpca_cli.models.scene.registration.obstruction import contrast, has_texture, obstructed
from rpca_cli.models.scene.view import AlignedFrames, View

# The share of the scene's texture that a frame must show, unless the scene's own frames show little more.
_LEAST_RECOGNISED, _OF_THE_USUAL = 0.2, 0.3

# Fog leaves the scene's edges faint but sharp, so they still correlate this well.
_PEAK_THROUGH_HAZE = 3 * LEAST_PEAK


class ViewFault(NamedTuple):
    verdict: Verdict
    reason: str


DAMAGED = ViewFault(
    Verdict.OBSTRUCTED, "the lower part of the picture is smeared or blank: damaged in transfer"
)
HAZY = ViewFault(
    Verdict.OBSTRUCTED, "the picture has lost most of its detail: fog, or a misted or dirty lens"
)
_COVERED = ViewFault(Verdict.OBSTRUCTED, "the picture has lost its detail: a covered, fogged or blinded lens")
UNKNOWN = ViewFault(Verdict.CAMERA_MOVED, "the picture does not show the scene that was learnt")


def view_faults(view: View, aligned: AlignedFrames, damaged: np.ndarray) -> list[ViewFault | None]:
    """For each frame, what keeps it from showing the scene, if anything does. damaged: (frames,)."""
    planes, known = aligned.planes, aligned.known
    astray = ~aligned.shifts.steady(view.seen.shape)
    covered = obstructed(contrast(planes[:, 0], known, doubted=astray), view.contrast)
    shifts = np.abs(aligned.shifts.offsets / np.tile(view.seen.shape[::-1], 2)).max(1)
    strange = astray & (aligned.light.recognised < min(_LEAST_RECOGNISED, _OF_THE_USUAL * view.recognised))
    # A scene that seldom matches itself, as a forest through the seasons, proves nothing by not matching.
    strange &= view.recognised >= _LEAST_RECOGNISED
    if strange.any():
        strange &= ~in_other_light(planes, known, view.subspace.mean)

    def fault(index: int) -> ViewFault | None:
        if damaged[index]:
            return DAMAGED
        if aligned.narrow[index] or not has_texture(view.contrast):
            return None
        if covered[index]:
            return HAZY if aligned.shifts.correlation_peak[index] > _PEAK_THROUGH_HAZE else _COVERED
        if astray[index] and shifts[index]:
            return ViewFault(
                Verdict.CAMERA_MOVED, f"the view has shifted by {shifts[index]:.0%} of the frame"
            )
        return UNKNOWN if strange[index] else None

    return [fault(index) for index in range(len(planes))]
