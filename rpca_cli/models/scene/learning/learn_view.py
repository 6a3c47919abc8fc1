"""Robust learning of one view: alternately find the outliers and fit without them, while the rank grows.

This follows the scheme of Algorithm 5 of Skočaj, Leonardis and Bischof (2007), with other steps.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from rpca_cli.models.scene.learning.fitting import (
    CoarseFrames,
    at_working_size,
    flat_model,
    joined_states,
    principal,
    refit,
)
from rpca_cli.models.scene.learning.ghosts import ghost_score, without_ghosts
from rpca_cli.models.scene.learning.initialisation import initial_inliers
from rpca_cli.models.scene.learning.light_states import light_states
from rpca_cli.models.scene.learning.reinclusion import SAME_LIGHT, light_distances, reincluded, soft_regions
from rpca_cli.models.scene.light import LightFit, SceneSubspace, first_light, fit_light_in_parts
from rpca_cli.models.scene.sample import FrameSample
from rpca_cli.models.scene.space import coarse, without_ignored
from rpca_cli.models.scene.texture import Texture
from rpca_cli.models.scene.view import STEADY_RANK, View
from rpca_cli.solvers.iteration import Convergence

# Axes come a few at a time, so that objects are found before the subspace is rich enough to learn them.
_RANK_STEPS = (1, 2, 4, 7, 11, 16)
# In log units. Where the light changes this much, frames are hours apart, and what stays for many is scenery.
_DAY_AND_NIGHT = 0.22
_OWN_OUTLINE = -0.25
_GHOST_ROUNDS = 2
_MOST_RANK = 24
_STEADY_FRAMES = 64
_FRAMES_PER_AXIS, _MANY_FRAMES = 8, 28
# Learning has converged if its last step moved fewer of the pixels between inliers and outliers.
_SETTLED_SHARE = 0.05


@dataclass(frozen=True)
class LearntView:
    view: View
    coefficients: np.ndarray
    inliers: np.ndarray
    convergence: Convergence


def learn_view(sample: FrameSample, rank: int | None, forgetting: bool = False, jobs: int = 1) -> LearntView:
    """With `forgetting`, an object that has stood in the recent, heavier frames becomes background."""
    with ThreadPoolExecutor(jobs) as pool:
        return _learnt(sample, rank, forgetting, pool)


def _learnt(sample: FrameSample, rank: int | None, forgetting: bool, pool: Executor) -> LearntView:
    parts = [coarse(part.planes(), part.known()) for part in sample.in_parts()]
    planes, known = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    states = light_states(planes, known)
    if rank is not None:
        states = np.minimum(states, rank)
    frames = CoarseFrames(planes, known, (sample.weights / sample.weights.mean()).astype(np.float32), states)
    firsts = [
        _first_background(frames.in_state(state), forgetting, pool) for state in range(states.max() + 1)
    ]
    subspace, light = firsts[0]
    if len(firsts) > 1:
        subspace, light = joined_states(firsts, frames)
        light = fit_light_in_parts(subspace, planes, known, 1, light, pool)
    change, held = _change_of_light(subspace, light, frames), len(subspace.axes)
    changing = change > SAME_LIGHT
    most = min(_MOST_RANK if changing else STEADY_RANK, held + _affordable_axes(frames.weights))
    rank = min(rank or max(most, held), len(sample) - 1)
    moves = []
    for step in [*(step for step in _RANK_STEPS if held < step < rank), *[rank] * (2 if changing else 1)]:
        before = light.inliers > 0
        if changing:
            light = _with_reinclusion(subspace, light, frames, change > _DAY_AND_NIGHT)
        subspace, light = refit(subspace, light, frames, step)
        light = fit_light_in_parts(subspace, planes, known, 1, light, pool)
        moves.append(round(float(np.mean(before != (light.inliers > 0))), 4))
    seen, fine = sample.known_codes.max(0) > 0, at_working_size(subspace, light, sample, frames)
    fine, coefficients = principal(_without_unseen(fine, seen), light.coefficients[:, :rank])
    steady = not changing and len(sample) >= _STEADY_FRAMES
    recognised = float(np.quantile(light.recognised, 0.25))
    view = View(
        fine, subspace.noise, seen, sample.exemplars(steady), recognised, steady, one_light=not changing
    )
    return LearntView(
        view, coefficients, light.inliers, Convergence(tuple(moves), moves[-1] < _SETTLED_SHARE)
    )


def _without_unseen(subspace: SceneSubspace, seen: np.ndarray) -> SceneSubspace:
    """What the user has had ignored must not be left in the model."""
    mean, *axes = (without_ignored(planes, seen) for planes in (subspace.mean, *subspace.axes))
    return replace(subspace, mean=mean, axes=np.stack(axes))


def _affordable_axes(weights: np.ndarray) -> int:
    """Under a short half-life a few frames hold all the weight, and more axes would learn them by heart."""
    effective = float(weights.sum()) ** 2 / float(np.square(weights, dtype=np.float64).sum())
    # Among many frames, light ones still pin the axes down.
    count = min(len(weights), round(effective * max(1, effective / _MANY_FRAMES)))
    return max(1, count // _FRAMES_PER_AXIS)


def _first_background(
    frames: CoarseFrames, forgetting: bool, pool: Executor
) -> tuple[SceneSubspace, LightFit]:
    """A model of rank 0, from the initial inliers and cleared of ghosts."""
    planes, known = frames.planes, frames.known
    inliers = initial_inliers(planes, known, frames.weights)
    subspace, light = flat_model(frames, inliers)
    textured = first_light(subspace, planes - subspace.mean, Texture.of(planes[:, 0]), known).inliers
    light = replace(light, inliers=np.maximum(inliers, textured))
    light = fit_light_in_parts(subspace, planes, known, 2, light, pool)
    for _ in range(_GHOST_ROUNDS):
        inliers = without_ghosts(planes, subspace.background(light), light.inliers, known, forgetting)
        if inliers is light.inliers:
            break
        subspace, light = refit(subspace, replace(light, inliers=inliers), frames, 0)
        light = fit_light_in_parts(subspace, planes, known, 1, light, pool)
    return subspace, light


def _change_of_light(subspace: SceneSubspace, light: LightFit, frames: CoarseFrames) -> float:
    return float(np.quantile(light_distances(subspace.background(light)[frames.clear(light) > 0.5]), 0.95))


def _with_reinclusion(
    subspace: SceneSubspace, light: LightFit, frames: CoarseFrames, generous: bool
) -> LightFit:
    backgrounds, outlying = subspace.background(light), (light.inliers == 0) & (frames.known > 0)
    found = reincluded(
        light_distances(backgrounds), light.inliers, frames.known, frames.clear(light) > 0.4, generous
    )
    if not generous:
        # A region whose outline is an edge in the frame alone is an object, so it stays an outlier.
        found &= ghost_score(frames.planes, backgrounds, outlying) > _OWN_OUTLINE
    found |= soft_regions(frames.planes - backgrounds, outlying)
    return replace(light, inliers=np.where(found, frames.known, light.inliers))
