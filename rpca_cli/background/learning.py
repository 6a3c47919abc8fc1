"""Algorithm 5 for images: alternate between finding outliers and weighted learning, while the rank grows."""

from dataclasses import dataclass, replace

import numpy as np

from rpca_cli.background.consensus import consensus
from rpca_cli.background.ghosts import without_ghosts
from rpca_cli.background.light import Light, Subspace, explain, first_light, fit_gain, squared_errors
from rpca_cli.background.stacks import blur, enlarge, from_grid, halve, shrink, size_of
from rpca_cli.background.texture import detail
from rpca_cli.background.amnesty import *
from rpca_cli.background.sample import Sample
from rpca_cli.background.space import coarse
from rpca_cli.background.view import View
from rpca_cli.background.tune import T
from rpca_cli.solvers.least_squares import solve_rows

MOST_RANK = T("rank", 12)
_LEAST_NOISE = np.array([T("nl", 0.008), T("nc", 0.005), T("nt", 0.005)], np.float32)[:, None, None]


@dataclass(frozen=True)
class Learnt:
    view: View
    coefficients: np.ndarray
    inliers: np.ndarray


def learn_view(sample: Sample, rank: int | None, forgetting: bool = False) -> Learnt:
    planes, known = sample.planes(), sample.known()
    weights = (sample.weights / sample.weights.mean()).astype(np.float32)
    rank = min(rank or min(MOST_RANK, max(1, len(sample) // T("per", 8))), len(sample) - 1)
    small, small_known = coarse(planes, known)
    subspace, light = first_inliers(small, small_known, weights)
    subspace, light = grow_subspace(subspace, light, small, small_known, weights, rank)
    fine = at_full_size(subspace, light, planes, known, weights)
    axes, coefficients = _principal(fine.axes, light.coefficients[:, :rank])
    return Learnt(View(replace(fine, axes=axes), subspace.noise, known.any(0)), coefficients, light.inliers)


def _principal(axes: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn the axes until they are orthogonal, longest first, each with its largest value positive."""
    basis, triangle = np.linalg.qr(axes.reshape(len(axes), -1).T.astype(np.float64))
    turn, lengths, back = np.linalg.svd(triangle)
    directions = (basis @ turn).T
    signs = np.sign(directions[np.arange(len(axes)), np.abs(directions).argmax(1)])
    # An axis that explains nothing keeps a trace of length, and so its direction.
    lengths = np.maximum(lengths, 1e-6) * signs
    return (directions * lengths[:, None]).reshape(axes.shape).astype(np.float32), (scores @ back.T * lengths).astype(np.float32)


def first_inliers(planes: np.ndarray, known: np.ndarray, weights: np.ndarray) -> tuple[Subspace, Light]:
    """A background of rank 0, from the recurring looks and cleared of ghosts."""
    inliers = consensus(planes, known) if not T("broad", 0) else known
    subspace, light = _flat_model(planes, known, inliers, weights)
    light = replace(light, inliers=np.maximum(inliers, first_light(subspace, planes, known).inliers))
    light = explain(subspace, planes, known, light, rounds=2)
    for _ in range(T("ghosts", 2)):
        inliers = without_ghosts(planes, subspace.background(light), light.inliers, known)
        subspace, light = refit(subspace, replace(light, inliers=inliers), planes, known, weights, 0)
        light = explain(subspace, planes, known, light, rounds=1)
    return subspace, light


def _flat_model(
    planes: np.ndarray, known: np.ndarray, inliers: np.ndarray, weights: np.ndarray
) -> tuple[Subspace, Light]:
    count = len(planes)
    gain = np.zeros_like(fit_gain(planes, inliers))
    for _ in range(2):
        trusted = (inliers + 1e-4 * known + 1e-8)[:, None]
        mean = ((planes - from_grid(gain, size_of(planes))) * trusted).sum(0) / trusted.sum(0)
        gain = fit_gain(planes - mean, inliers)
    ones = np.ones((count, 3), np.float32)
    light = Light(np.zeros((count, 3), np.float32), gain, ones, inliers, ones[:, 0])
    subspace = Subspace(mean, np.zeros((0, *mean.shape), np.float32), np.ones((3, *size_of(mean)), np.float32))
    return refit(subspace, light, planes, known, weights, 0)


def grow_subspace(
    subspace: Subspace, light: Light, planes: np.ndarray, known: np.ndarray, weights: np.ndarray, rank: int
) -> tuple[Subspace, Light]:
    """Add axes a few at a time, so that objects are found before the subspace is rich enough to learn them."""
    steps = [step for step in T("steps", [1, 2, 4, 6, 9]) if len(subspace.axes) < step < rank]
    ok = light.recognised > 0.5 * np.quantile(light.recognised, 0.9)
    unsteady = np.quantile(light_distances(subspace.background(light))[ok][:, ok], 0.9) > 0.04
    for step in [*steps, rank, rank]:
        backgrounds = subspace.background(light)
        trust = (light.recognised > T("trust", 0.4) * np.quantile(light.recognised, 0.9)).astype(np.float32)
        pardoned = pardoned_by_light(backgrounds, light.inliers, known, trust)
        if T("usesoft", 0):
            pardoned |= pardoned_as_soft(planes - backgrounds, light.inliers)
        if unsteady:
            pardoned |= pardoned_as_sky(planes - backgrounds, light.inliers)
        else:
            pardoned[:] = False
        if T("broad", 0):
            pardoned[:] = False
        light = replace(light, inliers=np.where(pardoned, known, light.inliers))
        subspace, light = refit(subspace, light, planes, known, weights, step)
        light = explain(subspace, planes, known, light, rounds=1)
    return subspace, light


def refit(
    subspace: Subspace, light: Light, planes: np.ndarray, known: np.ndarray, weights: np.ndarray, rank: int
) -> tuple[Subspace, Light]:
    """The M-step, with new axes taken from the inliers' residual if `rank` asks for more."""
    held = len(subspace.axes)
    tones = light.coefficients * (np.arange(held + 3) >= held)
    scores = light.coefficients[:, :held]
    shares = _shares(light, weights)
    if rank > held:
        residual = (planes - subspace.background(light)) * np.sqrt(subspace.precision) * light.inliers[:, None]
        scores = np.hstack([scores, _leading_scores(residual, shares, rank - held)])
    scores = _standardised(scores, weights)
    gain = _unexplained(light.gain, scores, shares) if T("regress", 1) else light.gain
    unlit = planes - from_grid(gain, size_of(planes)) - subspace.variation(tones)
    light = replace(light, gain=gain)
    fitted = fit_subspace(unlit, scores, light.inliers, known, shares, light.level)
    lit = from_grid(light.gain - light.gain.mean((-2, -1), keepdims=True), size_of(planes))
    swing = np.einsum("nchw,nchw,n->hw", lit, lit, (shares / shares.sum()).astype(np.float32)) + (fitted.axes**2).sum((0, 1))
    fitted = replace(fitted, swing=swing)
    return fitted, replace(light, coefficients=np.hstack([scores, light.coefficients[:, held:]]))


def _leading_scores(residual: np.ndarray, shares: np.ndarray, count: int) -> np.ndarray:
    flat = np.clip(residual, -T("clip", 12), T("clip", 12)).reshape(len(residual), -1)
    roots = np.sqrt(shares)
    gram = flat @ flat.T
    vectors = np.linalg.eigh(gram * roots * roots[:, None])[1][:, ::-1][:, :count]
    return gram @ (vectors * roots[:, None])


def _standardised(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same span, with zero mean and unit covariance."""
    shares = (weights / weights.sum())[:, None]
    centred = scores.astype(np.float64) - (scores * shares).sum(0)
    centred /= np.sqrt((centred**2 * shares).sum(0)) + 1e-12
    variances, turn = np.linalg.eigh(centred.T @ (centred * shares))
    return (centred @ (turn / np.sqrt(variances + 1e-4)) @ turn.T).astype(np.float32)


def fit_subspace(
    unlit: np.ndarray, scores: np.ndarray, inliers: np.ndarray, known: np.ndarray, shares: np.ndarray, level: np.ndarray
) -> Subspace:
    """Eq. 8 with the mean as one more unknown, and the noise that is left."""
    count, channels, height, width = unlit.shape
    rank = scores.shape[1]
    design = np.hstack([np.ones((count, 1), np.float32), scores])
    shares = (shares / shares.mean()).astype(np.float32)
    # A pixel that is an outlier in every frame still needs a value.
    trusted = (inliers + np.float32(1e-4) * known + np.float32(1e-8)) * shares[:, None, None]
    ridge = np.array([0] + [T("ridge", 0.01) * count] * rank)
    targets = unlit.reshape(count, channels, -1).transpose(1, 2, 0)
    solved = solve_rows(design, targets, trusted.reshape(count, -1).T, ridge)
    basis = np.ascontiguousarray(solved.transpose(2, 0, 1))
    residual = unlit - (design @ basis.reshape(rank + 1, -1)).reshape(unlit.shape)
    basis = basis.reshape(rank + 1, channels, height, width)
    return Subspace(basis[0], basis[1:], _noise(squared_errors(residual, detail(residual[:, 0])), trusted, level, rank))


def _noise(errors: np.ndarray, trusted: np.ndarray, level: np.ndarray, rank: int) -> np.ndarray:
    """Each pixel's usual error, drawn toward the scene's where few frames show it."""
    sums = np.einsum("nchw,nhw,nc->chw", errors, trusted, level**-2, optimize=False)
    mass = trusted.sum(0)
    freedom = mass * np.maximum(1 - (rank + 1) / (mass + 1e-6), 0.3) * 0.5 + 0.5 * mass
    seen = mass > 0.5
    usual = np.median((sums / freedom)[:, seen], axis=1)[:, None, None] if seen.any() else 0
    own = (sums + 2 * usual) / (freedom + 2)
    return np.sqrt(0.5 * own + 0.5 * blur(own, 3) + _LEAST_NOISE**2).astype(np.float32)


def at_full_size(
    subspace: Subspace, light: Light, planes: np.ndarray, known: np.ndarray, weights: np.ndarray
) -> Subspace:
    """One more M-step, on the frames at the working size."""
    rank, size = len(subspace.axes), size_of(planes)
    inliers = light.inliers.repeat(2, 1).repeat(2, 2) * (known > 0)
    rough = Subspace(enlarge(subspace.mean, size), subspace.axes[:0].repeat(2, 2).repeat(2, 3), subspace.noise)
    unlit = planes - from_grid(light.gain, size)
    shares = _shares(light, weights)
    trusted = (inliers + np.float32(1e-4) * known + np.float32(1e-8)) * shares[:, None, None].astype(np.float32)
    mean = np.einsum("nchw,nhw->chw", unlit, trusted) / trusted.sum(0)
    rough = replace(rough, mean=mean + enlarge(subspace.mean - halve(mean), size))
    unlit -= rough.variation(light.coefficients[:, rank:])
    return replace(fit_subspace(unlit, light.coefficients[:, :rank], inliers, known, shares, light.level), swing=subspace.swing)


def _shares(light: Light, weights: np.ndarray) -> np.ndarray:
    """A noisy frame, and one that is mostly hidden, teach less."""
    shown = np.minimum(1, light.recognised / (T("shown", 0.6) * np.quantile(light.recognised, 0.9) + 1e-6) + 0.05)
    return weights * shown**T("spow", 3) / light.level[:, 0] ** T("lpow", 1.0)


def _unexplained(gain: np.ndarray, scores: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Hand the subspace that part of the gain fields, exposure aside, which follows the coefficients."""
    if not scores.size:
        return gain
    shapes = (gain - gain.mean((-2, -1), keepdims=True)).reshape(len(gain), -1)
    weights = np.broadcast_to(shares / shares.mean(), shapes.T.shape)
    slopes = solve_rows(scores, shapes.T, weights, 0.05 * len(gain))
    return gain - (scores @ slopes.T).reshape(gain.shape)
