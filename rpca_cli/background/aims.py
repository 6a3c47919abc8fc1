"""Aims: sorting a sample by the direction that the camera pointed in.

Frames are first gathered into groups that show the same picture. Most samples are one group. A re-aimed
camera makes two, but so may a night that looks nothing like its day, and then the two are one aim.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rpca_cli.background.alignment import (
    LEAST_CLARITY,
    align,
    correlations,
    find_shifts,
    is_narrow,
    signatures,
)
from rpca_cli.background.obstruction import LEAST_CONTRAST, contrast, obstructed
from rpca_cli.background.sample import Sample
from rpca_cli.background.states import in_other_light

_MOST_GROUPS = 4
_LEAST_FRAMES = 5


@dataclass(frozen=True)
class Aim:
    """Frames by their place in the sample, and those frames aligned."""

    members: np.ndarray
    sample: Sample

    def joined(self, group: "Aim") -> "Aim":
        members = np.concatenate([self.members, group.members])
        order = members.argsort()
        return Aim(members[order], (self.sample + group.sample)[order])


def find_aims(sample: Sample) -> list[Aim]:
    """The latest first. Frames that show no lasting picture, such as a covered lens's, are left out."""
    aims: list[Aim] = []
    for group in _groups(sample):
        for index, aim in enumerate(aims):
            interrupts = group.members[0] < aim.members[-1] and aim.members[0] < group.members[-1]
            if same_aim(group.sample, aim.sample, interrupts):
                aims[index] = aim.joined(group)
                break
        else:
            aims.append(group)
    everything = Aim(np.arange(len(sample)), sample)
    return sorted(aims, key=lambda aim: -aim.members[-1]) or [everything]


def _groups(sample: Sample) -> Iterator[Aim]:
    marks = np.concatenate(
        [signatures(part.planes()[:, 0], part.known_codes > 0) for part in sample.in_parts()]
    )
    if is_narrow(sample.known_codes.max(0)):
        left, offsets = np.arange(len(sample)), np.zeros((len(sample), 4), np.float32)
        members, found = _commonest(marks, left)
        offsets[members] = found
        yield Aim(left, _aligned(sample, offsets))
        return
    left = _unobstructed(sample)
    for number in range(_MOST_GROUPS):
        members, offsets = _commonest(marks, left)
        # A scene without texture matches only by chance, and then the caller takes every frame.
        if len(members) < (_LEAST_FRAMES if number else max(3, len(sample) // 8)):
            return
        if not number or _holds_still(marks[members]):
            group = _aligned(sample[members], offsets)
            # On a blank scene it is an object that the frames have in common.
            means, known = _means(group)
            if contrast(means[:, 0], known.astype(np.float32), doubted=True)[0] > LEAST_CONTRAST:
                yield Aim(members, group)
        left = np.setdiff1d(left, members)
        if len(left) < _LEAST_FRAMES:
            return


def _unobstructed(sample: Sample) -> np.ndarray:
    contrasts = np.concatenate([contrast(part.planes()[:, 0], part.known()) for part in sample.in_parts()])
    return np.flatnonzero(~obstructed(contrasts, float(np.median(contrasts))))


def _commonest(marks: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Start from the frame that is most like the others, and gather those that match the gathered so far."""
    marks, size = marks[among], marks.shape[1:]
    alike = np.maximum(correlations(marks), 0)
    reference = np.tensordot(alike[(alike**2).sum(1).argmax()] ** 4, marks, 1)
    shifts = find_shifts(marks, reference)
    steady = shifts.steady(size)
    if steady.any() and not steady.all():
        # A night frame may match the frames of dusk, though not the one of noon.
        shifts = find_shifts(marks, reference + marks[steady & (np.abs(shifts.offsets).max(1) < 1)].sum(0))
        steady = shifts.steady(size)
    return among[steady], shifts.offsets[steady]


def _holds_still(marks: np.ndarray) -> bool:
    """Whether frames a few apart still match, which those of a branch that sways before the lens do not."""
    clarity = [
        find_shifts(later[None], earlier).clarity[0] for earlier, later in zip(marks, marks[3:], strict=False)
    ]
    return bool(np.median(clarity) >= 2 * LEAST_CLARITY)


def _aligned(sample: Sample, offsets: np.ndarray) -> Sample:
    if not offsets.any():
        return sample
    planes, known = sample.planes(), sample.known()
    align(planes, known, offsets)
    return Sample.of(planes, known, sample.weights)


def _means(*samples: Sample) -> tuple[np.ndarray, np.ndarray]:
    means = [sum(part.planes().sum(0) for part in sample.in_parts()) / len(sample) for sample in samples]
    return np.stack(means), np.stack([sample.known_codes.any(0) for sample in samples])


def same_aim(first: Sample, second: Sample, interrupts: bool = False) -> bool:
    """A clear match decides. Failing one: a camera seldom turns away and back, or just as light changes."""
    means, known = _means(first, second)
    marks = signatures(means[:, 0], known)
    shifts = find_shifts(marks[:1], marks[1])
    if shifts.clarity[0] >= LEAST_CLARITY:
        return bool(shifts.steady(marks.shape[1:])[0])
    return interrupts or bool(in_other_light(means[:1], known[:1], means[1])[0])
