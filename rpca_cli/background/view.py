"""A view: the model of one aim of the camera."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpca_cli.background.alignment import Shifts, align, find_shifts, is_narrow, signatures
from rpca_cli.background.light import Light, Subspace, explain
from rpca_cli.background.obstruction import LEAST_CONTRAST, contrast
from rpca_cli.background.space import coarse
from rpca_cli.background.stacks import halve

STEADY_RANK = 4


@dataclass(frozen=True)
class Placed:
    """Frames aligned to a view, with the light that explains them."""

    planes: np.ndarray
    known: np.ndarray
    shifts: Shifts
    light: Light
    narrow: np.ndarray


@dataclass(frozen=True)
class View:
    """Light is fitted at half the working size, with `coarse_noise`. `seen` marks what some frame showed."""

    subspace: Subspace
    coarse_noise: np.ndarray
    seen: np.ndarray

    @cached_property
    def coarse(self) -> Subspace:
        fine = self.subspace
        return Subspace(halve(fine.mean), halve(fine.axes), self.coarse_noise, fine.swing)

    @cached_property
    def signature(self) -> np.ndarray:
        return signatures(self.subspace.mean[:1], self.seen[None])[0]

    @cached_property
    def contrast(self) -> float:
        return float(contrast(self.subspace.mean[:1], self.seen[None].astype(np.float32), doubted=True)[0])

    def shifts(self, planes: np.ndarray, known: np.ndarray) -> Shifts:
        return find_shifts(signatures(planes[:, 0], known), self.signature)

    def place(self, planes: np.ndarray, known: np.ndarray, shifts: Shifts) -> Placed:
        """Overwrites `planes` and `known`."""
        narrow = is_narrow(known)
        believed = (~narrow | shifts.steady(self.seen.shape)) & (self.contrast > LEAST_CONTRAST)
        shifts = Shifts(shifts.offsets * believed[:, None], shifts.clarity)
        align(planes, known, shifts.offsets)
        known *= self.seen
        rounds = 2 if len(self.subspace.axes) <= STEADY_RANK else 3
        return Placed(planes, known, shifts, explain(self.coarse, *coarse(planes, known), rounds), narrow)

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        axes = self.subspace.axes
        lengths = np.sqrt((axes.astype(np.float64) ** 2).sum((1, 2, 3)))
        arrays = {
            "mean": _channels_last(self.subspace.mean),
            "components": _channels_last((axes / lengths[:, None, None, None]).astype(np.float32)),
            "eigenvalues": lengths**2,
            "noise": self.subspace.noise,
            "coarse_noise": self.coarse_noise,
            "swing": self.subspace.swing,
            "seen": self.seen,
        }
        return {prefix + name: array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "View":
        mean, components = arrays[prefix + "mean"], arrays[prefix + "components"]
        if mean.ndim == 2:
            mean, components = mean[..., None], components[..., None]
        lengths = np.sqrt(arrays[prefix + "eigenvalues"]).astype(np.float32)[:, None, None, None]
        mean, axes = (np.ascontiguousarray(np.moveaxis(a, -1, -3)) for a in (mean, components * lengths))
        subspace = Subspace(mean, axes, arrays[prefix + "noise"], arrays[prefix + "swing"])
        view = cls(subspace, arrays[prefix + "coarse_noise"], arrays[prefix + "seen"])
        if not axes.shape[1:] == mean.shape == (len(mean), *view.seen.shape):
            raise ValueError("the arrays of a view differ in shape")
        return view


def _channels_last(planes: np.ndarray) -> np.ndarray:
    return (
        planes[..., 0, :, :] if planes.shape[-3] == 1 else np.ascontiguousarray(np.moveaxis(planes, -3, -1))
    )
