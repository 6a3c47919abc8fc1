"""Verdicts on the picture as a whole: whether the camera still sees its scene."""

import numpy as np

from rpca_cli.background.aims import in_other_light
from rpca_cli.background.space import PEDESTAL, coarse
from rpca_cli.background.stacks import blur, totals
from rpca_cli.background.texture import FLAT, detail
from rpca_cli.background.view import Placed, View
from rpca_cli.records import Verdict

Trouble = tuple[Verdict, str]

# As shares of the scene's own. A scene with less texture than the last gives nothing to go by.
_LEAST_CONTRAST = 0.3
_LEAST_RECOGNISED = 0.12
_LEAST_TEXTURE = 0.015


def troubles(view: View, placed: Placed) -> list[Trouble | None]:
    """For each frame, what keeps it from showing the scene, if anything does."""
    planes, known = coarse(placed.planes, placed.known)
    rank = len(view.subspace.axes)
    lit = view.coarse.mean[0] + (placed.light.coefficients[:, None, :rank] @ view.coarse.axes[:, 0].reshape(rank, -1)).reshape(known.shape)
    seen, expected = _contrast(planes[:, 0], known), _contrast(lit, known)
    textured = _contrast(view.coarse.mean[:1], known) > _LEAST_TEXTURE
    shifted = ~placed.shifts.steady(view.seen.shape)
    relit = in_other_light(planes, known, view.coarse.mean)
    found: list[Trouble | None] = []
    for index, (x, y) in enumerate(placed.shifts.offsets / view.seen.shape[::-1]):
        if not textured[index]:
            found.append(None)
        elif seen[index] < _LEAST_CONTRAST * expected[index]:
            found.append((Verdict.OBSTRUCTED, "the picture has lost its detail: a covered, fogged or blinded lens"))
        elif shifted[index] and (x or y):
            found.append((Verdict.CAMERA_MOVED, f"the view has shifted by {max(abs(x), abs(y)):.0%} of the frame"))
        elif shifted[index] and placed.light.recognised[index] < _LEAST_RECOGNISED and not relit[index]:
            found.append((Verdict.CAMERA_MOVED, "the picture does not show the scene that was learnt"))
        else:
            found.append(None)
    return found


def _contrast(brightness: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The mean strength of the texture, less the flattening that the pedestal causes in the dark."""
    flattening = np.maximum(1 - PEDESTAL * np.exp(-brightness), 0.25)
    return (totals(np.abs(detail(brightness)) / flattening * known) / (totals(known) + 1e-6))[:, 0, 0]
