"""The E-step: a robust projection that explains a frame as the subspace under a smooth field of gain."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpca_cli.core.imageops import (
    blur,
    dilate,
    from_grid,
    positive,
    size_of,
    to_grid,
    totals,
    weighted_quantile,
)
from rpca_cli.core.records import Size
from rpca_cli.models.scene.texture import Texture

_GAIN_CELLS = 60
_REJECT_SIGMAS = 4.0
# Neighbouring pixels do not err independently: against the priors, a frame counts as this many samples.
_INDEPENDENT_SAMPLES = 300
_SKY = 0.02**2
# A correlation of texture above this outweighs any error in tone.
_SAME_TEXTURE = 0.85
_LEAST_LEVEL = 0.6
_FRAMES_AT_ONCE = 12
TONES = 3


def tone_axes(mean: np.ndarray) -> np.ndarray:
    """Three axes that any scene has: contrast, black level and saturation."""
    tones = np.zeros((TONES, *mean.shape), np.float32)
    tones[0, 0], tones[1, 0], tones[2, 1:] = 0.1 * mean[0], 0.03 * np.exp(-mean[0]), 0.3 * mean[1:]
    return tones - tones.mean((-2, -1), keepdims=True)


@dataclass(frozen=True)
class SceneSubspace:
    """The scene at one size. The axes are scaled so that coefficients have unit variance.

    mean: (channels, height, width). axes: (rank, channels, height, width).
    noise: (3, height, width), the usual error in brightness, colour and texture.
    illumination_variance: what the light has brought to each pixel of half the working size.
    """

    mean: np.ndarray
    axes: np.ndarray
    noise: np.ndarray
    illumination_variance: np.ndarray

    @cached_property
    def design(self) -> np.ndarray:
        return np.concatenate([self.axes, tone_axes(self.mean)])

    @cached_property
    def texture(self) -> Texture:
        return Texture.of(self.mean[:1])

    @cached_property
    def trust(self) -> np.ndarray:
        return 1 / self.noise[:1]

    @cached_property
    def inverse_variance(self) -> np.ndarray:
        return self.noise**-2

    @cached_property
    def log_noise(self) -> np.ndarray:
        return np.log(self.noise[0])

    @cached_property
    def precision(self) -> np.ndarray:
        return self.noise[[0, 1, 1][: len(self.mean)]] ** -2

    @cached_property
    def _whitened(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The right sides' matrix, each pixel's share of the normal matrix's triangle, and its unpacking.

        Both are of what the axes hold beyond a smooth field, since the gain takes the rest.
        """
        sharp = self.design - from_grid(fit_gain(self.design, self.trust), size_of(self.mean))
        weighted = sharp * self.precision
        first, second = np.triu_indices(len(sharp))
        shares = np.concatenate(
            [np.einsum("chw,kchw->khw", row, sharp[i:]) for i, row in enumerate(weighted)]
        )
        square = np.empty((len(sharp), len(sharp)), np.intp)
        square[first, second] = square[second, first] = np.arange(len(first))
        return weighted.reshape(len(weighted), -1), shares.reshape(len(first), -1), square

    def project(
        self, coefficients: np.ndarray, residual: np.ndarray, weights: np.ndarray, level: np.ndarray
    ) -> np.ndarray:
        """Eq. 6 as a correction, with a prior that keeps a half-hidden frame's coefficients plausible."""
        weighted, shares, square = self._whitened
        count, rank = coefficients.shape
        prior = (level**2 * shares.shape[1] / _INDEPENDENT_SAMPLES)[:, None]
        sides = (residual * weights[:, None]).reshape(count, -1) @ weighted.T - prior * coefficients
        normal = (weights.reshape(count, -1) @ shares.T)[:, square] + np.eye(rank) * prior[..., None]
        return coefficients + np.linalg.solve(normal, sides[..., None])[..., 0].astype(np.float32)

    def variation(self, coefficients: np.ndarray) -> np.ndarray:
        flat = coefficients @ self.design.reshape(len(self.design), -1)
        return flat.reshape(len(coefficients), *self.mean.shape)

    def background(self, light: "LightFit") -> np.ndarray:
        background = self.variation(light.coefficients)
        background += self.mean
        background += from_grid(light.gain, size_of(self.mean))
        return background


@dataclass(frozen=True)
class LightFit:
    """How a stack of frames is explained.

    coefficients: (frames, rank + TONES). gain: (frames, channels, rows, columns), a grid of log gains.
    level: (frames, 3), the noise over the usual. inliers: (frames, height, width), as weights.
    recognised: (frames,), the share of the scene's texture that each frame shows.
    """

    coefficients: np.ndarray
    gain: np.ndarray
    level: np.ndarray
    inliers: np.ndarray
    recognised: np.ndarray

    def __getitem__(self, chosen: slice) -> "LightFit":
        return LightFit(*(array[chosen] for array in vars(self).values()))


def fit_light(
    subspace: SceneSubspace, planes: np.ndarray, known: np.ndarray, rounds: int, start: LightFit | None = None
) -> LightFit:
    """Alternate between fitting the light to the inliers and choosing the inliers again.

    planes: (frames, channels, height, width). known: (frames, height, width).
    """
    centred, texture, size = planes - subspace.mean, Texture.of(planes[:, 0]), size_of(planes)
    light = start or first_light(subspace, centred, texture, known)
    coefficients, inliers, level = light.coefficients, light.inliers, light.level
    residual = centred - subspace.variation(coefficients) if start else centred.copy()
    # Clouds change a sky without giving it texture, and the gain must go on following it.
    flat = (texture.power < _SKY) & (subspace.texture.power < _SKY)
    sky = known * (flat & _within_illumination(subspace, centred, light.gain)) * np.float32(0.5)
    for _ in range(rounds):
        inliers = np.maximum(inliers, sky)
        trusted = inliers * subspace.trust
        residual -= from_grid(fit_gain(residual, trusted), size)
        coefficients = subspace.project(coefficients, residual, inliers, level[:, 0])
        variation = subspace.variation(coefficients)
        residual = centred - variation
        gain = fit_gain(residual, trusted)
        expected = Texture.of(variation[:, 0] + subspace.mean[0])
        alike = texture.likeness(expected)
        recognised = expected.recognised_share(alike, known)
        errors = squared_errors(residual - from_grid(gain, size), texture.detail - expected.detail)
        errors *= subspace.inverse_variance
        level = _noise_levels(errors, inliers, known, recognised)
        inliers = known * _consistent(errors, level, alike)
    return LightFit(coefficients, gain, level, inliers, recognised)


def fit_light_in_parts(
    subspace: SceneSubspace,
    planes: np.ndarray,
    known: np.ndarray,
    rounds: int,
    start: LightFit,
    pool: Executor,
) -> LightFit:
    """As `fit_light`, on threads. Parts of a few frames also stay in the processor's cache."""
    parts = [slice(first, first + _FRAMES_AT_ONCE) for first in range(0, len(planes), _FRAMES_AT_ONCE)]
    fits = list(
        pool.map(lambda part: fit_light(subspace, planes[part], known[part], rounds, start[part]), parts)
    )
    return LightFit(*map(np.concatenate, zip(*(vars(fit).values() for fit in fits), strict=True)))


def first_light(
    subspace: SceneSubspace, centred: np.ndarray, texture: Texture, known: np.ndarray
) -> LightFit:
    """Before the light is known, trust the places that have the scene's texture, or a usual tone."""
    alike = positive(texture.likeness(subspace.texture))
    alike *= alike
    inliers = known * (alike * alike + np.float32(0.003))
    gain = fit_gain(centred, inliers)
    inliers = np.maximum(inliers, known * _within_illumination(subspace, centred, gain) * np.float32(0.5))
    ones = np.ones((len(known), 3), np.float32)
    return LightFit(np.zeros((len(known), len(subspace.design)), np.float32), gain, ones, inliers, ones[:, 0])


def _within_illumination(subspace: SceneSubspace, centred: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Where a frame, exposure aside, is no further from the mean than light has taken that place."""
    away = centred - gain.mean((-2, -1), keepdims=True)
    return np.einsum("nchw,nchw->nhw", away, away) < 8 * subspace.illumination_variance


def _grid(size: Size) -> Size:
    cell = np.sqrt(size[0] * size[1] / _GAIN_CELLS)
    return max(2, round(size[0] / cell) + 1), max(2, round(size[1] / cell) + 1)


def fit_gain(residual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A smooth field through the weighted residual, on a grid. Gaps take their surroundings' value."""
    grid = _grid(size_of(residual))
    sums, mass = to_grid(residual * weights[:, None], grid), to_grid(weights, grid)[:, None]
    prior = 0.05 * mass.max((-2, -1), keepdims=True) + np.float32(1e-9)
    overall = totals(sums) / (totals(mass) + np.float32(1e-9))
    wide = (to_grid(sums, (3, 3)) + prior * overall) / (to_grid(mass, (3, 3)) + prior)
    return (sums + prior * from_grid(wide, grid)) / (mass + prior)


def squared_errors(residual: np.ndarray, texture: np.ndarray) -> np.ndarray:
    """Three maps for each frame: the squared error in brightness, in colour and in texture."""
    errors = np.empty((len(residual), 3, *size_of(residual)), np.float32)
    np.multiply(texture, texture, out=errors[:, 2])
    np.multiply(residual[:, 0], residual[:, 0], out=errors[:, 0])
    np.einsum("nchw,nchw->nhw", residual[:, 1:], residual[:, 1:], out=errors[:, 1])
    errors[:, 1] *= np.float32(0.5)
    return errors


def _noise_levels(
    errors: np.ndarray, inliers: np.ndarray, known: np.ndarray, recognised: np.ndarray
) -> np.ndarray:
    """Each frame's noise over the usual, (frames, 3).

    It is capped unless the frame shows the scene or is noisy all over, so that no object passes for noise.
    """
    weights, known = (
        inliers[:, None, ::2, ::2] + np.float32(1e-6),
        known[:, None, ::2, ::2] + np.float32(1e-6),
    )
    # For Gaussian noise, the mean of √|z| is 0.82.
    roots = np.sqrt(np.sqrt(errors[..., ::2, ::2])) / np.float32(0.82)
    level = (totals(roots * weights) / totals(weights))[..., 0, 0] ** 2
    sums, mass = (to_grid(one, (4, 5)).reshape(len(known), -1) for one in (roots[:, 2:] * known, known))
    calmest = weighted_quantile(sums / mass, mass, 0.15) ** 2
    most = np.maximum(2 ** (1 + 4 * recognised**2), 2 * calmest)
    return np.clip(level, _LEAST_LEVEL, most[:, None]).astype(np.float32)


def _consistent(errors: np.ndarray, level: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """1 at the inliers. Outliers are regions beyond 4σ that have also lost the texture of the scene."""
    scaled = (level[:, None] ** -2 @ errors.reshape(len(errors), 3, -1)).reshape(alike.shape)
    deviation = blur(scaled.clip(0, 2.5 * _REJECT_SIGMAS**2), 3)
    outlying = (deviation > _REJECT_SIGMAS**2) & (alike < _SAME_TEXTURE)
    return 1 - dilate(outlying.view(np.uint8), 3)
