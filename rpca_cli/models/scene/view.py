"""A view: the model of the scene from one viewpoint."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpca_cli.core.imageops import halve
from rpca_cli.models.scene.exemplars import Exemplars
from rpca_cli.models.scene.features.subspaces import FeatureModel
from rpca_cli.models.scene.light import LightFit, SceneSubspace, fit_light
from rpca_cli.models.scene.registration.alignment import Shifts, align, edge_spectra, find_shifts, is_narrow
from rpca_cli.models.scene.registration.damage import row_changes
from rpca_cli.models.scene.registration.obstruction import contrast, has_texture
from rpca_cli.models.scene.space import coarse, has_colour

STEADY_RANK = 4


@dataclass(frozen=True)
class AlignedFrames:
    """Frames aligned to a view, with the light that explains them.

    planes: (frames, channels, height, width). known: (frames, height, width), each pixel's weight.
    narrow: (frames,), true where too little is known to tell how the camera points.
    coloured: (frames,), false for grey and infrared frames.
    """

    planes: np.ndarray
    known: np.ndarray
    shifts: Shifts
    light: LightFit
    narrow: np.ndarray
    coloured: np.ndarray

    def __getitem__(self, chosen: slice) -> "AlignedFrames":
        return AlignedFrames(*(part[chosen] for part in vars(self).values()))


@dataclass(frozen=True)
class View:
    """Light is fitted at half the working size, with `coarse_noise`. `seen` marks what some frame showed.

    `recognised` is the share of its texture that three in four of its own frames show. A `steady` view was
    learnt from many frames in `one_light`, as of a video, and needs less work. `period` is the first and last
    of their times, in seconds, or NaN.
    """

    subspace: SceneSubspace
    coarse_noise: np.ndarray
    seen: np.ndarray
    exemplars: Exemplars
    recognised: float = 1.0
    steady: bool = False
    features: FeatureModel | None = None
    one_light: bool = False
    period: tuple[float, float] = math.nan, math.nan

    @cached_property
    def typical_noise(self) -> float:
        """The median error of the background, in log brightness."""
        return float(np.median(self.subspace.noise[0][self.seen])) if self.seen.any() else 0.0

    @cached_property
    def row_changes(self) -> np.ndarray:
        return row_changes(self.subspace.mean[:1], self.seen[None])[0]

    @cached_property
    def coarse(self) -> SceneSubspace:
        fine = self.subspace
        return SceneSubspace(
            halve(fine.mean), halve(fine.axes), self.coarse_noise, fine.illumination_variance
        )

    @cached_property
    def edge_spectrum(self) -> np.ndarray:
        return edge_spectra(self.subspace.mean[:1], self.seen[None])[0]

    @cached_property
    def contrast(self) -> float:
        return float(contrast(self.subspace.mean[:1], self.seen[None].astype(np.float32), doubted=True)[0])

    def where_seen(self, image: np.ndarray, elsewhere: np.ndarray) -> np.ndarray:
        return image if self.seen.all() else np.where(self.seen, image, elsewhere)

    def shifts(self, planes: np.ndarray, known: np.ndarray) -> Shifts:
        return find_shifts(edge_spectra(planes[:, 0], known), self.edge_spectrum)

    def believed(self, shifts: Shifts, known: np.ndarray) -> Shifts:
        """No offset is taken from a scene without texture, nor a doubtful one from a narrow part of it."""
        return Shifts(shifts.within(known).offsets * has_texture(self.contrast), shifts.correlation_peak)

    def fit(self, planes: np.ndarray, known: np.ndarray, shifts: Shifts) -> AlignedFrames:
        """Align the frames, in place, and fit their light."""
        narrow, shifts = is_narrow(known), self.believed(shifts, known)
        align(planes, known, shifts.offsets)
        known *= self.seen
        rounds = 1 if self.steady else 2 if len(self.subspace.axes) <= STEADY_RANK else 3
        light = fit_light(self.coarse, *coarse(planes, known), rounds)
        return AlignedFrames(planes, known, shifts, light, narrow, has_colour(planes, known))

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        axes = self.subspace.axes
        lengths = np.sqrt((axes.astype(np.float64) ** 2).sum((1, 2, 3)))
        arrays = {
            "mean": _channels_last(self.subspace.mean),
            "components": _channels_last((axes / lengths[:, None, None, None]).astype(np.float32)),
            "eigenvalues": lengths**2,
            "noise": self.subspace.noise,
            "coarse_noise": self.coarse_noise,
            "swing": self.subspace.illumination_variance,
            "seen": self.seen,
            "exemplars": self.exemplars.codes,
            "recognised": np.array(self.recognised),
            "steady": np.array(self.steady),
            "one_light": np.array(self.one_light),
            "period": np.array(self.period),
            **(self.features.to_arrays("features_") if self.features else {}),
        }
        return {prefix + name: array for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "View":
        mean, components = arrays[prefix + "mean"], arrays[prefix + "components"]
        if mean.ndim == 2:
            mean, components = mean[..., None], components[..., None]
        lengths = np.sqrt(arrays[prefix + "eigenvalues"]).astype(np.float32)[:, None, None, None]
        mean, axes = (np.ascontiguousarray(np.moveaxis(a, -1, -3)) for a in (mean, components * lengths))
        subspace = SceneSubspace(mean, axes, arrays[prefix + "noise"], arrays[prefix + "swing"])
        has_features = prefix + "features_mean" in arrays
        steady = bool(arrays.get(prefix + "steady", cls.steady))
        start, end = map(float, arrays.get(prefix + "period", cls.period))
        view = cls(
            subspace,
            arrays[prefix + "coarse_noise"],
            arrays[prefix + "seen"],
            # Format 1 lacks the rest, and keeps nothing but the mean of an earlier view's frames.
            Exemplars(arrays[prefix + "exemplars"])
            if prefix + "exemplars" in arrays
            else Exemplars.of(mean[:1]),
            float(arrays.get(prefix + "recognised", cls.recognised)),
            steady,
            FeatureModel.from_arrays(arrays, prefix + "features_") if has_features else None,
            bool(arrays.get(prefix + "one_light", steady)),
            (start, end),
        )
        if not axes.shape[1:] == mean.shape == (len(mean), *view.seen.shape):
            raise ValueError("the arrays of a view differ in shape")
        return view


def _channels_last(planes: np.ndarray) -> np.ndarray:
    return (
        planes[..., 0, :, :] if planes.shape[-3] == 1 else np.ascontiguousarray(np.moveaxis(planes, -3, -1))
    )
