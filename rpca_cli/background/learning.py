"""Algorithm 5 for images: alternate between finding outliers and weighted learning, while the rank grows."""

from dataclasses import dataclass, replace

import numpy as np

from rpca_cli.background.amnesty import SAME_LIGHT, light_distances, pardoned, soft_regions
from rpca_cli.background.consensus import consensus
from rpca_cli.background.fitting import Frames, at_working_size, flat_model, joined_states, principal, refit
from rpca_cli.background.ghosts import ghostliness, without_ghosts
from rpca_cli.background.light import Light, Subspace, explain, first_light
from rpca_cli.background.sample import Sample
from rpca_cli.background.space import coarse
from rpca_cli.background.states import light_states
from rpca_cli.background.texture import Texture
from rpca_cli.background.view import STEADY_RANK, View
from rpca_cli.solvers.iteration import Convergence

# Axes come a few at a time, so that objects are found before the subspace is rich enough to learn them.
_RANK_STEPS = (1, 2, 4, 7, 11, 16)
# In log units. Where the light changes this much, frames are hours apart, and what stays for many is scenery.
_DAY_AND_NIGHT = 0.22
_OWN_OUTLINE = -0.25
_GHOST_ROUNDS = 2
_MOST_RANK = 24
_FRAMES_PER_AXIS = 8
# Learning has converged if its last step moved fewer of the pixels between inliers and outliers.
_SETTLED_SHARE = 0.05


@dataclass(frozen=True)
class Learnt:
    view: View
    coefficients: np.ndarray
    inliers: np.ndarray
    convergence: Convergence


def learn_view(sample: Sample, rank: int | None, forgetting: bool = False) -> Learnt:
    """With `forgetting`, an object that has stood in the recent, heavier frames becomes background."""
    parts = [coarse(part.planes(), part.known()) for part in sample.in_parts()]
    planes, known = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    states = light_states(planes, known)
    if rank is not None:
        states = np.minimum(states, rank)
    frames = Frames(planes, known, (sample.weights / sample.weights.mean()).astype(np.float32), states)
    firsts = [_first_background(frames.in_state(state), forgetting) for state in range(states.max() + 1)]
    subspace, light = firsts[0]
    if len(firsts) > 1:
        subspace, light = joined_states(firsts, frames)
        light = explain(subspace, planes, known, 1, light)
    change, held = _change_of_light(subspace, light, frames), len(subspace.axes)
    changing = change > SAME_LIGHT
    most = min(_MOST_RANK if changing else STEADY_RANK, held + max(1, len(sample) // _FRAMES_PER_AXIS))
    rank = min(rank or max(most, held), len(sample) - 1)
    moves = []
    for step in [*(step for step in _RANK_STEPS if held < step < rank), *[rank] * (2 if changing else 1)]:
        before = light.inliers > 0
        if changing:
            light = _with_amnesty(subspace, light, frames, change > _DAY_AND_NIGHT)
        subspace, light = refit(subspace, light, frames, step)
        light = explain(subspace, planes, known, 1, light)
        moves.append(round(float(np.mean(before != (light.inliers > 0))), 4))
    fine, coefficients = principal(
        at_working_size(subspace, light, sample, frames), light.coefficients[:, :rank]
    )
    view = View(fine, subspace.noise, sample.known_codes.max(0) > 0)
    return Learnt(view, coefficients, light.inliers, Convergence(tuple(moves), moves[-1] < _SETTLED_SHARE))


def _first_background(frames: Frames, forgetting: bool) -> tuple[Subspace, Light]:
    """Of rank 0, from the recurring looks and cleared of ghosts."""
    planes, known = frames.planes, frames.known
    inliers = consensus(planes, known, frames.weights)
    subspace, light = flat_model(frames, inliers)
    textured = first_light(subspace, planes - subspace.mean, Texture.of(planes[:, 0]), known).inliers
    light = replace(light, inliers=np.maximum(inliers, textured))
    light = explain(subspace, planes, known, 2, light)
    for _ in range(_GHOST_ROUNDS):
        inliers = without_ghosts(planes, subspace.background(light), light.inliers, known, forgetting)
        if inliers is light.inliers:
            break
        subspace, light = refit(subspace, replace(light, inliers=inliers), frames, 0)
        light = explain(subspace, planes, known, 1, light)
    return subspace, light


def _change_of_light(subspace: Subspace, light: Light, frames: Frames) -> float:
    return float(np.quantile(light_distances(subspace.background(light)[frames.clear(light) > 0.5]), 0.95))


def _with_amnesty(subspace: Subspace, light: Light, frames: Frames, generous: bool) -> Light:
    backgrounds, outlying = subspace.background(light), (light.inliers == 0) & (frames.known > 0)
    found = pardoned(
        light_distances(backgrounds), light.inliers, frames.known, frames.clear(light) > 0.4, generous
    )
    if not generous:
        # What brings its own outline is a thing, whatever light it comes with.
        found &= ghostliness(frames.planes, backgrounds, outlying) > _OWN_OUTLINE
    found |= soft_regions(frames.planes - backgrounds, outlying)
    return replace(light, inliers=np.where(found, frames.known, light.inliers))
