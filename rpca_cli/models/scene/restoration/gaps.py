"""Filling gaps in frames that show no fixed scene, such as faces or the views of a turning object.

A robust fit takes most of such a frame for outliers. So these gaps are filled by a plain subspace, in which
every known pixel counts.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from rpca_cli.core.imageops import enlarge
from rpca_cli.core.maps import conformed
from rpca_cli.core.records import Observation
from rpca_cli.models.scene.sample import FrameSample
from rpca_cli.models.scene.space import Space, carried
from rpca_cli.solvers.least_squares import solve_rows
from rpca_cli.solvers.spectrum import leading_axes

# The share of the scene's texture that the frames of a fixed camera show.
_LEAST_RECOGNISED = 0.15
_MOST_RANK, _ROUNDS = 16, 8
# Neighbouring pixels do not err independently: against the prior, a frame counts as this many samples.
_INDEPENDENT_SAMPLES = 100


@dataclass(frozen=True)
class GapFiller:
    """mean: (channels, height, width). axes: (rank, channels, height, width), for unit coefficients."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def learnt(cls, sample: FrameSample, space: Space, recognised: float) -> Self | None:
        """None for a fixed scene, and for frames that all have the same gaps."""
        known = sample.known_codes > 127
        if recognised >= _LEAST_RECOGNISED or (known == known[0]).all():
            return None
        values = np.stack([_channels_first(space.pixels(planes)) for planes in sample.planes()])
        known = np.broadcast_to(known[:, None], values.shape)
        filled = np.where(known, values, (values * known).sum(0) / (known.sum(0, np.float32) + 1e-6))
        for _ in range(_ROUNDS):
            mean = filled.mean(0)
            centred = (filled - mean).reshape(len(filled), -1)
            axes = leading_axes(centred.T, min(_MOST_RANK, len(filled) // 2)).T
            filler = cls(mean, (axes * (centred @ axes.T).std(0)[:, None]).reshape(-1, *mean.shape))
            filled = np.where(known, values, filler._estimate(filled, known))
        return filler

    def filling(self, frame: Observation, space: Space) -> np.ndarray:
        """What the frame would show without its gaps, in its own shape."""
        planes, weights = space.encode([frame])
        values = _channels_first(space.pixels(planes[0]))[None]
        estimate = self._estimate(values, np.broadcast_to(weights[:, None] > 0.5, values.shape))[0]
        estimate += carried(values[0] - estimate, weights[0])
        pixels = enlarge(estimate, (frame.shape[0], frame.shape[1])).transpose(1, 2, 0)
        return conformed(np.ascontiguousarray(pixels if len(estimate) > 1 else pixels[..., 0]), frame.shape)

    def _estimate(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """The likeliest pictures for the known values. All are (frames, channels, height, width)."""
        design = self.axes.reshape(len(self.axes), -1).T
        centred, weights = ((values - self.mean).reshape(len(values), -1), known.reshape(len(values), -1))
        # The noise is taken to be as strong as the weakest axis, on each independent sample.
        ridge = float(np.square(design[:, -1]).sum() * len(self.axes) / _INDEPENDENT_SAMPLES)
        return self.mean + (solve_rows(design, centred, weights, ridge) @ design.T).reshape(values.shape)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"filler_mean": self.mean, "filler_axes": self.axes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self | None:
        return cls(arrays["filler_mean"], arrays["filler_axes"]) if "filler_mean" in arrays else None


def _channels_first(pixels: np.ndarray) -> np.ndarray:
    return np.atleast_3d(pixels).transpose(2, 0, 1)
