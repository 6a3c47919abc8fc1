"""Cues: the measurements of a frame against its background, from which the detector tells object from scene."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rpca_cli.background.ghosts import edges
from rpca_cli.background.light import Light, squared_errors
from rpca_cli.background.space import has_colour
from rpca_cli.background.stacks import blur, enlarge, grow, halve, log, positive, regions, shrink, size_of, surrounding
from rpca_cli.background.texture import FLAT, detail
from rpca_cli.background.view import Placed, View

Cues = dict[str, list[np.ndarray]]
"""Maps under the name of what they tell of. Each broadcasts to the shape of the first."""

_FAINT = np.float32(0.015**2)


@dataclass(frozen=True)
class Comparison:
    """Aligned frames against their backgrounds at the working size; `small` has the two at half of it.

    `errors` are the squares of the residual in brightness, colour and texture, and `deviations` those over the noise.
    """

    planes: np.ndarray
    background: np.ndarray
    small: tuple[np.ndarray, np.ndarray]
    details: tuple[np.ndarray, np.ndarray]
    errors: np.ndarray
    deviations: np.ndarray
    coloured: np.ndarray


def compare(view: View, placed: Placed) -> Comparison:
    planes, background = placed.planes, view.subspace.background(placed.light)
    coloured = has_colour(planes, placed.known)
    background[~coloured, 1:] = planes[~coloured, 1:]
    if not placed.known.all():
        planes = np.where(placed.known[:, None] > 0, planes, background)
    details = detail(planes[:, 0]), detail(background[:, 0])
    errors = squared_errors(planes - background, details[0] - details[1])
    deviations = errors * view.subspace.inverse_variance
    deviations *= (placed.light.level**-2)[..., None, None]
    return Comparison(planes, background, (halve(planes), halve(background)), details, errors, deviations, coloured)


def local_cues(seen: Comparison, view: View, light: Light) -> Cues:
    """What can be said of a place from its own neighbourhood, at half the working size."""
    deviations, errors = log(halve(seen.deviations) + 1), log(halve(seen.errors) + _FAINT)
    around = blur(deviations, 5)
    frame, scene = (planes[:, 0] for planes in seen.small)
    lighter = (frame - scene).clip(-1.5, 1.5)
    return {
        "brightness": [deviations[:, 0], errors[:, 0], around[:, 0]],
        "colour": [deviations[:, 1], errors[:, 1], around[:, 1], seen.coloured[:, None, None]],
        "texture": [deviations[:, 2], errors[:, 2], around[:, 2], *_textures(*seen.details, halve)],
        "texture2": _textures(detail(frame), detail(scene), np.asarray),
        "shadow": [lighter, grow(lighter, 5), shrink(lighter, 5), scene],
        "jitter": [_beyond_neighbours(seen)],
        "noise": [
            log(view.coarse_noise[0]),
            np.log(light.level[:, :1, None]),
            log(view.subspace.swing + _FAINT),
            blur(light.inliers, 9),
        ],
        "busy": [view.busy],
    }


def _textures(frame: np.ndarray, scene: np.ndarray, pool: Callable[[np.ndarray], np.ndarray]) -> list[np.ndarray]:
    """How much texture the frame has, how much the scene, and how well they correlate."""
    own, expected, shared = blur(np.stack([pool(frame * frame), pool(scene * scene), pool(frame * scene)]), 3)
    own, expected = own + FLAT, expected + FLAT
    return [log(own), log(expected), shared / np.sqrt(own * expected)]


def _beyond_neighbours(seen: Comparison) -> np.ndarray:
    """The error that is left when a pixel may match any of its neighbours, as swaying leaves do."""
    frame, scene = seen.planes[:, 0], seen.background[:, 0]
    beyond = positive(np.maximum(frame - grow(scene, 3), shrink(scene, 3) - frame))
    return log(halve(beyond * beyond) + _FAINT)


def probability(odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * odds)


def region_cues(seen: Comparison, odds: np.ndarray) -> Cues:
    """What the surroundings say of a place, once each has its first odds."""
    chance = probability(odds)
    return {
        "surroundings": [odds, blur(chance, 3), blur(chance, 7), blur(chance, 15), grow(chance, 5)],
        "closing": [shrink(grow(chance, 7), 7)],
        "holes": [surrounding(chance, 8)],
        "ghost": _of_regions(chance, *seen.small),
        "affinity": [_colour_gap(seen.small[0], mean) for mean in _local_colours(chance, seen.small[0], 7)],
    }


def _of_regions(chance: np.ndarray, planes: np.ndarray, background: np.ndarray) -> list[np.ndarray]:
    """For each region: its size, its mean chance, and the edges along its outline in the frame and in the scene."""
    solid = chance > 0.3
    reach = grow(solid.view(np.uint8), 3)
    outline = reach > shrink(solid.view(np.uint8), 3)
    count, labels = regions(reach)
    within, along = labels[solid], labels[outline]
    area, length = np.bincount(within, minlength=count), np.bincount(along, minlength=count) + 1e-3
    tables = [np.log1p(area), np.bincount(within, chance[solid], count) / (area + 1)]
    tables += [np.log(np.bincount(along, edges(image)[outline], count) / length + 0.03) for image in (planes, background)]
    return list(np.array(tables, np.float32).take(labels, 1))


def _local_colours(chance: np.ndarray, planes: np.ndarray, width: int) -> np.ndarray:
    """The mean colour of the object nearby, and of the scene nearby."""
    shares = np.stack([chance, 1 - chance])[:, :, None] ** 2 + np.float32(1e-4)
    return blur(planes * shares, width) / blur(shares, width)


def _colour_gap(planes: np.ndarray, other: np.ndarray) -> np.ndarray:
    gap = planes - other
    return log(np.einsum("nc...,nc...->n...", gap, gap) + _FAINT)


def outline_cues(seen: Comparison, odds: np.ndarray, where: np.ndarray) -> Cues:
    """For the pixels of the working size that `where` marks, as rows of one image."""
    size, places = size_of(where), np.flatnonzero(where)
    frames, rows, columns = np.unravel_index(places, where.shape)
    pixels, cells = rows * size[1] + columns, rows // 2 * (size[1] // 2) + columns // 2

    def picked(stack: np.ndarray, within: np.ndarray = pixels) -> np.ndarray:
        channels, area = stack.shape[1], stack[0, 0].size
        return stack.take(frames * (channels * area) + within + area * np.arange(channels)[:, None])

    chance, planes = probability(odds), picked(seen.planes)
    total = log(seen.errors[:, 0] + 2 * seen.errors[:, 1] + _FAINT)
    colours = [picked(mean, cells) for mean in _local_colours(chance, seen.small[0], 3)]
    return {
        "odds": [enlarge(stack, size).take(places) for stack in (odds, blur(chance, 3))],
        "pixel": [
            *log(picked(seen.deviations) + 1),
            *log(picked(seen.errors) + _FAINT),
            (planes[0] - picked(seen.background)[0]).clip(-1.5, 1.5),
        ],
        "contrast": [stack.take(places) for stack in (grow(total, 3), shrink(total, 3), blur(total, 3))],
        "colours": [_colour_gap(planes[None], mean[None])[0] for mean in colours],
    }
