"""Cues: the measurements of a frame against its background, from which the detector tells object from scene."""

from dataclasses import dataclass

import cv2
import numpy as np

from rpca_cli.background.light import Light, Subspace, squared_errors
from rpca_cli.background.space import has_colour
from rpca_cli.background.stacks import blur, enlarge, grow, halve, log, shrink, size_of
from rpca_cli.background.texture import FLAT, detail

Cues = dict[str, np.ndarray]

_FAINT = np.float32(0.015**2)


@dataclass(frozen=True)
class Comparison:
    """Aligned frames and their backgrounds at the working size, with the three errors, raw and over the noise."""

    planes: np.ndarray
    background: np.ndarray
    known: np.ndarray
    residual: np.ndarray
    textures: tuple[np.ndarray, np.ndarray]
    errors: np.ndarray
    deviations: np.ndarray
    coloured: np.ndarray


def compare(subspace: Subspace, light: Light, planes: np.ndarray, known: np.ndarray) -> Comparison:
    background = subspace.background(light)
    coloured = has_colour(planes, known)
    background[~coloured, 1:] = planes[~coloured, 1:]
    if not known.all():
        planes = np.where(known[:, None] > 0, planes, background)
    residual = planes - background
    textures = detail(planes[:, 0]), detail(background[:, 0])
    errors = squared_errors(residual, textures[0] - textures[1])
    deviations = errors * subspace.inverse_variance
    deviations *= (light.level**-2)[..., None, None]
    return Comparison(planes, background, known, residual, textures, errors, deviations, coloured)


def local_cues(seen: Comparison, subspace: Subspace, light: Light, busy: np.ndarray) -> Cues:
    """What can be said of a place from its own neighbourhood, at half the working size."""
    deviations = log(halve(seen.deviations) + 1)
    errors = log(halve(seen.errors) + _FAINT)
    around = blur(deviations, 5)
    planes, background = halve(seen.planes), halve(seen.background)
    lighter = np.clip(planes[:, 0] - background[:, 0], -1.5, 1.5)
    each = np.ones_like(lighter)
    return {
        "brightness": np.stack([deviations[:, 0], errors[:, 0], around[:, 0]], 1),
        "colour": np.stack([deviations[:, 1], errors[:, 1], around[:, 1], each * seen.coloured[:, None, None]], 1),
        "texture": np.stack([deviations[:, 2], errors[:, 2], around[:, 2], *_texture(*map(halve, _products(*seen.textures))),
                             *_texture(*_products(detail(planes[:, 0]), detail(background[:, 0])))], 1),
        "shadow": np.stack([lighter, grow(lighter, 5), shrink(lighter, 5), background[:, 0]], 1),
        "jitter": _beyond_neighbours(seen)[:, None],
        "busy": (each * blur(busy, 5))[:, None],
        "noise": np.stack([each * log(halve(subspace.noise[0])), each * np.log(light.level[:, :1, None]),
                           each * log(subspace.swing + _FAINT), blur(np.minimum(light.inliers, 1), 9)], 1),
    }


def _products(frame: np.ndarray, scene: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return frame * frame, scene * scene, frame * scene


def _texture(frame: np.ndarray, scene: np.ndarray, both: np.ndarray) -> list[np.ndarray]:
    """How much texture the frame has, how much the scene, and how well they correlate."""
    frame, scene = blur(frame, 3) + FLAT, blur(scene, 3) + FLAT
    return [log(frame), log(scene), blur(both, 3) / np.sqrt(frame * scene)]


def _beyond_neighbours(seen: Comparison) -> np.ndarray:
    """The error that is left when a pixel may match any of its neighbours, as swaying leaves do."""
    frame, scene = seen.planes[:, 0], seen.background[:, 0]
    beyond = np.maximum(np.maximum(frame - grow(scene, 3), shrink(scene, 3) - frame), 0)
    return log(halve(beyond * beyond) + _FAINT)


def region_cues(seen: Comparison, odds: np.ndarray) -> Cues:
    """What the surroundings say of a place, once each has its first odds."""
    chance = probability(odds)
    closed = shrink(grow(chance, 7), 7)
    planes, background = halve(seen.planes), halve(seen.background)
    wide = blur(chance, 15)
    return {
        "surroundings": np.stack([np.clip(odds, -8, 8), blur(chance, 3), blur(chance, 7), wide, grow(chance, 5), closed,
                                  _enclosure(chance)], 1),
        "ghost": _outline_cues(chance, planes, background),
        "affinity": _affinity(chance, planes),
    }


def probability(odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * odds)


def _enclosure(chance: np.ndarray) -> np.ndarray:
    """High where there is object to the left and right, above and below: a hole."""
    reach = 9
    sides = []
    for shape, anchor in (((1, reach), (0, 0)), ((1, reach), (reach - 1, 0)), ((reach, 1), (0, 0)), ((reach, 1), (0, reach - 1))):
        window = np.ones(shape, np.uint8)
        sides.append(np.stack([cv2.dilate(image, window, anchor=anchor) for image in chance]))
    return np.minimum.reduce(sides)


def _outline_cues(chance: np.ndarray, planes: np.ndarray, background: np.ndarray) -> np.ndarray:
    """For each region: its size, its mean chance, and the edges along its outline in the frame and in the scene."""
    solid = (chance > 0.3).view(np.uint8)
    reach = grow(solid, 3)
    outlines = (reach - shrink(solid, 3)).view(bool)
    edges = [(grow(image, 3) - shrink(image, 3)).sum(1) for image in (planes, background)]
    cues = np.empty((len(chance), 4, *size_of(chance)), np.float32)
    for index, outline in enumerate(outlines):
        count, labels = cv2.connectedComponents(reach[index])
        along = labels[outline]
        length = np.bincount(along, minlength=count) + 1e-3
        area = np.bincount(labels.ravel(), solid[index].ravel(), count)
        table = np.stack([np.log1p(area), np.bincount(labels.ravel(), (solid[index] * chance[index]).ravel(), count) / (area + 1),
                          *(np.log(np.bincount(along, edge[index][outline], count) / length + 0.03) for edge in edges)])
        table[:, 0] = 0, 0, np.log(0.03), np.log(0.03)
        cues[index] = table.astype(np.float32)[:, labels]
    return cues


def _local_colours(chance: np.ndarray, planes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean colour of the object nearby, and of the scene nearby."""
    means = []
    for share in (chance * chance + np.float32(1e-4), (1 - chance) ** 2 + np.float32(1e-4)):
        means.append(blur(planes * share[:, None], width) / blur(share, width)[:, None])
    return means[0], means[1]


def _affinity(chance: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.stack([log(((planes - mean) ** 2).sum(1) + _FAINT) for mean in _local_colours(chance, planes, 7)], 1)


def outline_cues(seen: Comparison, odds: np.ndarray) -> Cues:
    """At the working size, for the pixels near an outline."""
    size = size_of(seen.planes)
    chance = probability(odds)
    deviations, errors = log(seen.deviations + 1), log(seen.errors + _FAINT)
    total = log(seen.errors[:, 0] + 2 * seen.errors[:, 1] + _FAINT)
    planes = halve(seen.planes)
    colours = [log(((seen.planes - enlarge(mean, size)) ** 2).sum(1) + _FAINT) for mean in _local_colours(chance, planes, 3)]
    return {
        "odds": enlarge(np.stack([np.clip(odds, -8, 8), blur(chance, 3)], 1), size),
        "pixel": np.concatenate([deviations, errors, np.clip(seen.residual[:, :1], -1.5, 1.5)], 1),
        "contrast": np.stack([grow(total, 3), shrink(total, 3), blur(total, 3), *colours], 1),
    }
