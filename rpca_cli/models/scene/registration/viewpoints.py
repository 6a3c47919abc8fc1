"""Sorting a sample of frames by viewpoint: the direction that the camera pointed in.

Frames whose edges correlate are gathered into groups. Most samples are one group. A re-aimed camera makes
two, but so may a night that looks nothing like its day, and then the two are joined.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rpca_cli.models.scene.learning.light_states import in_other_light
from rpca_cli.models.scene.registration.alignment import (
    LEAST_PEAK,
    Shifts,
    align,
    correlations,
    edge_spectra,
    find_shifts,
    is_narrow,
)
from rpca_cli.models.scene.registration.obstruction import contrast, has_texture, obstructed
from rpca_cli.models.scene.sample import FrameSample

_MOST_GROUPS = 4
_LEAST_FRAMES = 5
_MOST_SHARE = 0.75


@dataclass(frozen=True)
class Viewpoint:
    """`members` are indices into the whole sample, and `sample` holds those frames, aligned."""

    members: np.ndarray
    sample: FrameSample

    def joined(self, group: "Viewpoint") -> "Viewpoint":
        members = np.concatenate([self.members, group.members])
        order = members.argsort()
        return Viewpoint(members[order], (self.sample + group.sample)[order])


def find_viewpoints(sample: FrameSample) -> list[Viewpoint]:
    """The sample's viewpoints, latest first.

    A few frames that match none, as of a covered lens, are left out. Many go with the nearest in time.
    """
    viewpoints: list[Viewpoint] = []
    for group in _groups(sample):
        for index, viewpoint in enumerate(viewpoints):
            interrupts = group.members[0] < viewpoint.members[-1] and viewpoint.members[0] < group.members[-1]
            if same_viewpoint(group.sample, viewpoint.sample, interrupts):
                viewpoints[index] = viewpoint.joined(group)
                break
        else:
            viewpoints.append(group)
    matched = [member for viewpoint in viewpoints for member in viewpoint.members]
    left = np.zeros(0, int)
    if len(matched) < _MOST_SHARE * len(sample):
        left = np.setdiff1d(_unobstructed(sample), matched)
    if matched and len(left) > (1 - _MOST_SHARE) * len(sample):
        # A scene such as a forest through the seasons changes too much to match itself for long.
        nearest = np.argmin([np.abs(left - one.members[:, None]).min(0) for one in viewpoints], 0)
        groups = (np.compress(nearest == index, left) for index in range(len(viewpoints)))
        viewpoints = [
            one.joined(Viewpoint(members, sample[members]))
            for one, members in zip(viewpoints, groups, strict=True)
        ]
    everything = Viewpoint(np.arange(len(sample)), sample)
    return sorted(viewpoints, key=lambda viewpoint: -viewpoint.members[-1]) or [everything]


def _groups(sample: FrameSample) -> Iterator[Viewpoint]:
    spectra = np.concatenate(
        [edge_spectra(part.brightness(), part.known_codes > 0) for part in sample.in_parts()]
    )
    if is_narrow(sample.known_codes.max(0)):
        left, offsets = np.arange(len(sample)), np.zeros((len(sample), 4), np.float32)
        members, found = _commonest(spectra, left)
        offsets[members] = found.within(sample.known_codes.max(0)).offsets
        yield Viewpoint(left, _aligned(sample, offsets))
        return
    left = _unobstructed(sample)
    for number in range(_MOST_GROUPS):
        members, shifts = _commonest(spectra, left)
        # A scene without texture matches only by chance, and then the caller takes every frame.
        if len(members) < (_LEAST_FRAMES if number else max(3, len(sample) // 8)):
            return
        if not number or _holds_still(spectra[members]):
            group = _aligned(sample[members], shifts.offsets)
            # On a blank scene it is an object that the frames have in common.
            means, known = _means(group)
            if has_texture(contrast(means[:, 0], known.astype(np.float32), doubted=True)[0]):
                yield Viewpoint(members, group)
        left = np.setdiff1d(left, members)
        if len(left) < _LEAST_FRAMES:
            return


def _unobstructed(sample: FrameSample) -> np.ndarray:
    contrasts = np.concatenate([contrast(part.brightness(), part.known()) for part in sample.in_parts()])
    return np.flatnonzero(~obstructed(contrasts, float(np.median(contrasts))))


def _commonest(spectra: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, Shifts]:
    """The largest group of matching frames among these indices, and their shifts.

    spectra: (frames, height, width). The reference starts from the frame that is most like the others.
    """
    spectra, size = spectra[among], spectra.shape[1:]
    alike = np.maximum(correlations(spectra), 0)
    reference = np.tensordot(alike[(alike**2).sum(1).argmax()] ** 4, spectra, 1)
    shifts = find_shifts(spectra, reference)
    steady = shifts.steady(size)
    if steady.any() and not steady.all():
        # A night frame may match the frames of dusk, though not the one of noon.
        shifts = find_shifts(
            spectra, reference + spectra[steady & (np.abs(shifts.offsets).max(1) < 1)].sum(0)
        )
        steady = shifts.steady(size)
    return among[steady], shifts[steady]


def _holds_still(spectra: np.ndarray) -> bool:
    """Whether frames a few apart still match, which those of a branch that sways before the lens do not."""
    correlation_peak = [
        find_shifts(later[None], earlier).correlation_peak[0]
        for earlier, later in zip(spectra, spectra[3:], strict=False)
    ]
    return bool(np.median(correlation_peak) >= 2 * LEAST_PEAK)


def _aligned(sample: FrameSample, offsets: np.ndarray) -> FrameSample:
    if not offsets.any():
        return sample
    planes, known = sample.planes(), sample.known()
    align(planes, known, offsets)
    return FrameSample.of(planes, known, sample.weights, sample.features)


def _means(*samples: FrameSample) -> tuple[np.ndarray, np.ndarray]:
    means = [sum(part.planes().sum(0) for part in sample.in_parts()) / len(sample) for sample in samples]
    return np.stack(means), np.stack([sample.known_codes.any(0) for sample in samples])


def same_viewpoint(first: FrameSample, second: FrameSample, interrupts: bool = False) -> bool:
    """Whether two groups of frames were taken from one viewpoint.

    A clear correlation of their means decides. Without one they are taken to be the same if one group
    `interrupts` the other in time, or if their light differs: cameras seldom turn away and back, or at dusk.
    """
    means, known = _means(first, second)
    spectra = edge_spectra(means[:, 0], known)
    shifts = find_shifts(spectra[:1], spectra[1])
    if shifts.correlation_peak[0] >= LEAST_PEAK:
        return bool(shifts.steady(spectra.shape[1:])[0])
    return interrupts or bool(in_other_light(means[:1], known[:1], means[1])[0])
