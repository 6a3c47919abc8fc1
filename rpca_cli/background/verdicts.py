"""Verdicts on the picture as a whole: whether the camera still sees its scene."""

import numpy as np

from rpca_cli.background.obstruction import LEAST_CONTRAST, contrast, obstructed
from rpca_cli.background.states import in_other_light
from rpca_cli.background.view import Placed, View
from rpca_cli.records import Verdict

Trouble = tuple[Verdict, str]

_LEAST_RECOGNISED = 0.2
_OBSTRUCTED = Verdict.OBSTRUCTED, "the picture has lost its detail: a covered, fogged or blinded lens"
_UNKNOWN = Verdict.CAMERA_MOVED, "the picture does not show the scene that was learnt"


def troubles(view: View, placed: Placed) -> list[Trouble | None]:
    """For each frame, what keeps it from showing the scene, if anything does."""
    planes, known = placed.planes, placed.known
    if view.contrast <= LEAST_CONTRAST:
        return [None] * len(planes)
    astray = ~placed.shifts.steady(view.seen.shape)
    covered = obstructed(contrast(planes[:, 0], known, doubted=astray), view.contrast)
    strange = (placed.light.recognised < _LEAST_RECOGNISED) & ~in_other_light(
        planes, known, view.subspace.mean
    )
    shifts = np.abs(placed.shifts.offsets / np.tile(view.seen.shape[::-1], 2)).max(1)

    def trouble(index: int) -> Trouble | None:
        if covered[index]:
            return _OBSTRUCTED
        if astray[index] and shifts[index]:
            return Verdict.CAMERA_MOVED, f"the view has shifted by {shifts[index]:.0%} of the frame"
        return _UNKNOWN if astray[index] and strange[index] else None

    return [None if narrow else trouble(index) for index, narrow in enumerate(placed.narrow)]
