"""The M-step: the subspace and its noise, from the inliers of frames whose light is known."""

from dataclasses import dataclass, fields, replace

import numpy as np

from rpca_cli.core.imageops import blur, enlarge, from_grid, size_of, with_rim
from rpca_cli.models.scene.light import TONES, LightFit, SceneSubspace, fit_gain, squared_errors, tone_axes
from rpca_cli.models.scene.sample import FrameSample
from rpca_cli.models.scene.texture import detail
from rpca_cli.solvers.least_squares import solve_rows
from rpca_cli.solvers.subspace import Subspace, canonical, diagonalised

# In log brightness, colour and texture. Still, compressed video would otherwise have no noise at all.
_LEAST_NOISE = np.array([0.008, 0.005, 0.005], np.float32)[:, None, None]
_RIDGE_PER_FRAME = 0.01
_MOST_SIGMAS = 6
_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class CoarseFrames:
    """The sample at half the working size.

    planes: (frames, channels, height, width). known: (frames, height, width). weights: (frames,), with a mean
    of 1. states: (frames,), each one's state of the light.
    """

    planes: np.ndarray
    known: np.ndarray
    weights: np.ndarray
    states: np.ndarray

    def in_state(self, state: int) -> "CoarseFrames":
        members = self.states == state
        return CoarseFrames(
            self.planes[members],
            self.known[members],
            self.weights[members] / self.weights[members].mean(),
            self.states[members],
        )

    def clear(self, light: LightFit) -> np.ndarray:
        """How well each frame is recognised, where the best in its state of the light have 1."""
        recognised = light.recognised + 1e-3
        best = {state: np.quantile(recognised[self.states == state], 0.9) for state in set(self.states)}
        return recognised / np.array([best[state] for state in self.states])

    def shares(self, light: LightFit) -> np.ndarray:
        """Each frame's weight in the M-step, (frames,): lower if it is noisy or mostly hidden."""
        shares = self.weights * np.minimum(1, self.clear(light) / 0.6 + 0.05) ** 3 / light.level[:, 0]
        return (shares / shares.mean()).astype(np.float32)


def flat_model(frames: CoarseFrames, inliers: np.ndarray) -> tuple[SceneSubspace, LightFit]:
    """A model of rank 0: the mean of the inliers, and a gain field for each frame."""
    planes, count = frames.planes, len(inliers)
    trusted = _trusted(inliers, frames.known, frames.weights)
    unlit = planes
    for _ in range(2):
        mean = np.einsum("nchw,nhw->chw", unlit, trusted) / trusted.sum(0)
        gain = fit_gain(planes - mean, inliers)
        unlit = planes - from_grid(gain, size_of(planes))
    ones = np.ones((count, 3), np.float32)
    light = LightFit(np.zeros((count, TONES), np.float32), gain, ones, inliers, ones[:, 0])
    blank = np.ones((3, *size_of(mean)), np.float32)
    return refit(SceneSubspace(mean, mean[None][:0], blank, blank[0]), light, frames, 0)


def joined_states(
    parts: list[tuple[SceneSubspace, LightFit]], frames: CoarseFrames
) -> tuple[SceneSubspace, LightFit]:
    """One model from a flat one for each state of the light, with an axis for all but the first."""
    order = np.argsort(frames.states, kind="stable").argsort()
    light = LightFit(
        *(np.concatenate([getattr(one, field.name) for _, one in parts])[order] for field in fields(LightFit))
    )
    scores = (frames.states[:, None] == np.arange(1, len(parts))).astype(np.float32)
    means = np.stack([subspace.mean for subspace, _ in parts])
    start = replace(parts[0][0], axes=means[1:] - means[0])
    return refit(
        start,
        replace(light, coefficients=np.hstack([scores, 0 * light.coefficients])),
        frames,
        len(parts) - 1,
    )


def refit(
    subspace: SceneSubspace, light: LightFit, frames: CoarseFrames, rank: int
) -> tuple[SceneSubspace, LightFit]:
    """One M-step. If `rank` asks for more axes, they start from the inliers' residual."""
    held, size, shares = len(subspace.axes), size_of(frames.planes), frames.shares(light)
    scores, tones = light.coefficients[:, :held], light.coefficients[:, held:]
    if rank > held:
        residual = frames.planes - subspace.background(light)
        residual *= np.sqrt(subspace.precision)
        residual *= light.inliers[:, None]
        scores = np.hstack([scores, _leading_scores(residual, shares, rank - held)])
    scores = _standardised(scores, frames.weights)
    gain = _unexplained(light.gain, scores, shares)
    unlit = frames.planes - from_grid(gain, size)
    unlit -= np.tensordot(tones, subspace.design[held:], 1)
    trusted = _trusted(light.inliers, frames.known, shares)
    basis, squares = _solved(unlit, scores, trusted, light.level)
    basis = with_rim(basis, frames.known.max(0))
    uneven = from_grid(gain - gain.mean((-2, -1), keepdims=True), size)
    illumination_variance = np.tensordot(shares / len(shares), uneven * uneven, 1).sum(0) + (
        basis[1:] ** 2
    ).sum((0, 1))
    fitted = SceneSubspace(basis[0], basis[1:], _noise(squares, trusted.sum(0), rank), illumination_variance)
    return fitted, replace(light, coefficients=np.hstack([scores, tones]), gain=gain)


def at_working_size(
    subspace: SceneSubspace, light: LightFit, sample: FrameSample, frames: CoarseFrames
) -> SceneSubspace:
    """One more M-step, on the frames at the working size, a band of rows at a time to bound the memory."""
    rank, size, shares = len(subspace.axes), size_of(sample.codes), frames.shares(light)
    scores, tones = light.coefficients[:, :rank], light.coefficients[:, rank:]
    toning = tone_axes(enlarge(subspace.mean, size))
    step = 2 * max(4, _VALUES_AT_ONCE // sample.codes[:, :, :2].size)
    bases, squares, masses = [], [], []
    for start in range(0, size[0], step):
        rows = slice(start, start + step)
        band = sample.band(rows)
        unlit, known = band.planes(), band.known()
        unlit -= from_grid(light.gain, size, rows)
        unlit -= np.tensordot(tones, toning[..., rows, :], 1)
        inliers = light.inliers[:, start // 2 : (start + step) // 2].repeat(2, 1).repeat(2, 2)
        trusted = _trusted(inliers * (known > 0), known, shares)
        basis, errors = _solved(unlit, scores, trusted, light.level)
        bases.append(basis)
        squares.append(errors)
        masses.append(trusted.sum(0))
    basis = with_rim(np.concatenate(bases, -2), frames.known.max(0).repeat(2, 0).repeat(2, 1))
    noise = _noise(np.concatenate(squares, -2), np.concatenate(masses), rank)
    return SceneSubspace(basis[0], basis[1:], noise, subspace.illumination_variance)


def principal(subspace: SceneSubspace, scores: np.ndarray) -> tuple[SceneSubspace, np.ndarray]:
    """Turn the axes until they are orthogonal, longest first, each with its largest value positive.

    Also gives the frames' coefficients on those axes at unit length.
    """
    rank = len(subspace.axes)
    directions, variances, carry = diagonalised(subspace.axes.reshape(rank, -1).T, np.eye(rank))
    fit = canonical(Subspace(subspace.mean.ravel(), directions, variances, carry @ scores.T))
    # An axis that explains nothing keeps a trace of length, and so its direction.
    lengths = np.maximum(np.sqrt(fit.eigenvalues), 1e-6).astype(np.float32)
    axes = np.ascontiguousarray((fit.axes * lengths).T).reshape(subspace.axes.shape)
    return replace(subspace, axes=axes), fit.coefficients.T.astype(np.float32)


def _trusted(inliers: np.ndarray, known: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Outliers keep a trace of weight: a pixel that is one in every frame still needs a value."""
    return (inliers + np.float32(1e-4) * known + np.float32(1e-8)) * shares[:, None, None]


def _leading_scores(residual: np.ndarray, shares: np.ndarray, count: int) -> np.ndarray:
    flat = np.clip(residual, -_MOST_SIGMAS, _MOST_SIGMAS, out=residual).reshape(len(residual), -1)
    gram, roots = flat @ flat.T, np.sqrt(shares)
    vectors = np.linalg.eigh(gram * roots * roots[:, None])[1][:, ::-1][:, :count]
    return gram @ (vectors * roots[:, None])


def _standardised(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same span, with zero mean and unit covariance."""
    shares = (weights / weights.sum())[:, None]
    centred = scores.astype(np.float64) - (scores * shares).sum(0)
    centred /= np.sqrt((centred**2 * shares).sum(0)) + 1e-12
    variances, turn = np.linalg.eigh(centred.T @ (centred * shares))
    return (centred @ (turn / np.sqrt(variances + 1e-4)) @ turn.T).astype(np.float32)


def _unexplained(gain: np.ndarray, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Hand the subspace that part of the gain fields, exposure aside, which follows the coefficients."""
    if not scores.size:
        return gain
    shapes = (gain - gain.mean((-2, -1), keepdims=True)).reshape(len(gain), -1).T
    slopes = solve_rows(scores, shapes, np.broadcast_to(shares, shapes.shape), 0.05 * len(gain))
    return gain - (scores @ slopes.T).reshape(gain.shape)


def _solved(
    unlit: np.ndarray, scores: np.ndarray, trusted: np.ndarray, level: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 8 with the mean as one more unknown. Gives mean and axes, and weighted sums of squared errors."""
    count, channels = unlit.shape[:2]
    design = np.hstack([np.ones((count, 1), np.float32), scores])
    ridge = np.array([0] + [_RIDGE_PER_FRAME * count] * scores.shape[1])
    solved = solve_rows(
        design, unlit.reshape(count, channels, -1).transpose(1, 2, 0), trusted.reshape(count, -1).T, ridge
    )
    basis = np.ascontiguousarray(solved.transpose(2, 0, 1)).reshape(-1, *unlit.shape[1:])
    unlit -= np.tensordot(design, basis, 1)
    errors = squared_errors(unlit, detail(unlit[:, 0]))
    errors *= trusted[:, None]
    return basis, np.stack([np.tensordot(level[:, kind] ** -2, errors[:, kind], 1) for kind in range(3)])


def _noise(squares: np.ndarray, mass: np.ndarray, rank: int) -> np.ndarray:
    """Each pixel's usual error, drawn toward the scene's where few frames show it."""
    freedom = np.maximum(mass - (rank + 1) / 2, 0.65 * mass)
    seen = mass > 0.5
    usual = np.median((squares / freedom)[:, seen], axis=1)[:, None, None] if seen.any() else 0
    variance = (squares + 2 * usual) / (freedom + 2)
    return np.sqrt(0.5 * variance + 0.5 * blur(variance, 3) + _LEAST_NOISE**2).astype(np.float32)
