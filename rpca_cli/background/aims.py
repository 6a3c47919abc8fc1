"""Aims: sorting a sample into the directions that the camera pointed in."""

from dataclasses import dataclass

import numpy as np

from rpca_cli.background.alignment import align, find_shifts, signatures
from rpca_cli.background.sample import Sample

_MOST_AIMS = 4
LEAST_FRAMES_OF_AN_AIM = 5


@dataclass(frozen=True)
class Aim:
    """The sample's frames that share an aim, and their shifts."""

    members: np.ndarray
    offsets: np.ndarray

    def aligned(self, sample: Sample) -> Sample:
        part = sample[self.members]
        if not self.offsets.any():
            return part
        planes, known = part.planes(), part.known()
        align(planes, known, self.offsets)
        return Sample.of(planes, known, part.weights)


def find_aims(sample: Sample) -> list[Aim]:
    """The lasting aims, by their last frame. Frames of none, such as a covered lens's, are left out."""
    marks = signatures(sample.codes[:, 0] * sample.steps[:, 0], sample.known_codes > 0)
    left, aims = np.arange(len(sample)), list[Aim]()
    while len(aims) < _MOST_AIMS and len(left) >= (LEAST_FRAMES_OF_AN_AIM if aims else 1):
        aim = _commonest(marks, left, sample.codes.shape[-2:])
        if len(aim.members) < (LEAST_FRAMES_OF_AN_AIM if aims else 3):
            break
        left = np.setdiff1d(left, aim.members)
        if not aims or _lasted(aim, aims):
            aims.append(aim)
    return sorted(aims, key=lambda aim: aim.members[-1])


def _commonest(marks: np.ndarray, among: np.ndarray, size: tuple[int, ...]) -> Aim:
    """Start from the frame that is most like the others, and gather those that match the gathered so far."""
    flat = marks[among].reshape(len(among), -1)
    flat = flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)
    alike = np.maximum(flat @ flat.T, 0)
    reference = np.tensordot(alike[(alike**2).sum(1).argmax()] ** 4, marks[among], 1)
    shifts = find_shifts(marks[among], reference)
    steady = shifts.steady(size)
    if steady.any() and not steady.all():
        # A night frame may match the frames of dusk, though not the one of noon.
        reference = marks[among[steady & (np.abs(shifts.offsets).max(1) < 1)]].sum(0) + reference
        shifts = find_shifts(marks[among], reference)
        steady = shifts.steady(size)
    return Aim(among[steady], shifts.offsets[steady])


def _lasted(aim: Aim, others: list[Aim]) -> bool:
    """Whether it has a stretch of time to itself, which something that keeps passing the lens has not."""
    taken = np.sort(np.concatenate([other.members for other in others]))
    return np.bincount(np.searchsorted(taken, aim.members)).max() >= LEAST_FRAMES_OF_AN_AIM
