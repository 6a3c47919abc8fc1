"""The part of the scene that stays: hills, a meadow, a track, a cottage and trees.

The camera's first view is the unit square, with y pointing down. The land goes on to the right of it and
below, so that a re-aimed camera has something to see.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from rpca_cli.core.maps import resized
from rpca_cli.core.records import Size
from sample_data.drawing import Canvas, Material, Point, noise

EXTENT = (1.3, 1.12)
HORIZON = 0.43
_TREES = ((0.12, 0.60, 0.125), (0.31, 0.50, 0.065), (0.95, 0.545, 0.08), (1.17, 0.62, 0.12))
"""The foot of the trunk, and the radius of the crown."""
SHADOW_CASTERS = (*_TREES, (0.68, 0.55, 0.13))


@dataclass(frozen=True)
class View:
    """The land as one aim of the camera sees it. The maps after `colour` are shares from 0 to 1."""

    origin: Point
    colour: np.ndarray
    facing: np.ndarray
    sky: np.ndarray
    grass: np.ndarray
    ground: np.ndarray
    leaves: np.ndarray
    windows: np.ndarray


def track_y(x: float) -> float:
    """The middle of the track."""
    return 0.80 - 0.13 * x + 0.02 * float(np.sin(5 * x))


def view_of(size: Size, origin: Point, seed: int) -> View:
    """Paint the land finer than `size`, and cut out the view whose top left corner is `origin`."""
    across = min(2 * size[1], 1280)
    down = round(across * size[0] / size[1])
    canvas = Canvas((round(down * EXTENT[1]), round(across * EXTENT[0])), (across, down))
    rng = np.random.default_rng(seed)
    for paint in (_hills, _meadow, _track, _cottage, _fence, _trees):
        paint(canvas, rng)
    left, top = round(origin[0] * across), round(origin[1] * down)

    def seen(layer: np.ndarray) -> np.ndarray:
        return resized(layer[top : top + down, left : left + across].astype(np.float32), size)

    def made_of(*materials: Material) -> np.ndarray:
        return seen(np.isin(canvas.material, materials))

    return View(
        origin,
        colour=seen(_textured(canvas, rng)),
        facing=seen(canvas.facing),
        sky=made_of(Material.NOTHING),
        grass=made_of(Material.GRASS),
        ground=made_of(Material.GRASS, Material.GRAVEL),
        leaves=made_of(Material.LEAVES),
        windows=made_of(Material.WINDOW),
    )


def _hills(canvas: Canvas, rng: np.random.Generator) -> None:
    xs = np.linspace(0, EXTENT[0], 160)
    for level, height, colour in ((0.31, 0.028, (128, 150, 172)), (0.375, 0.016, (98, 128, 122))):
        ridge = level + height * noise(rng, (1, len(xs)), (1, 5), 5)[0]
        canvas.polygon([*zip(xs, ridge, strict=True), (EXTENT[0], 0.5), (0, 0.5)], colour, Material.DISTANT)
    for x, rise, tone in rng.random((420, 3)):
        colour = np.array((58, 88, 66)) * (0.8 + 0.4 * tone)
        canvas.ellipse((x * EXTENT[0], HORIZON - 0.022 * rise), (0.008, 0.013), colour, Material.LEAVES)


def _meadow(canvas: Canvas, rng: np.random.Generator) -> None:
    canvas.box((0, HORIZON), EXTENT, (108, 136, 66), Material.GRASS)
    for x, depth, tone, lean in rng.random((2600, 4)):
        x, y, height = x * EXTENT[0], HORIZON + 0.04 + depth * 0.68, 0.004 + 0.02 * depth
        colour = np.array((84 + 50 * tone, 116 + 40 * tone, 48 + 30 * tone))
        canvas.line([(x, y), (x + height * (lean - 0.5), y - height)], 0.001, colour, Material.GRASS)


def _track(canvas: Canvas, rng: np.random.Generator) -> None:
    xs = np.linspace(0, EXTENT[0], 120)
    middle = np.array([track_y(x) for x in xs])
    gravel = (176, 160, 134)
    canvas.polygon([(0.665, 0.55), (0.695, 0.55), (0.68, 0.7), (0.61, 0.7)], gravel, Material.GRAVEL)
    for offset, half, colour in (
        (0, 0.062, gravel),
        (-0.03, 0.008, (156, 140, 116)),
        (0.028, 0.01, (156, 140, 116)),
    ):
        upper, lower = (
            middle + (offset + side * half) * (1 - 0.25 * xs) + 0.003 * noise(rng, (1, len(xs)), (1, 40))[0]
            for side in (-1, 1)
        )
        outline = [*zip(xs, upper, strict=True), *zip(xs[::-1], lower[::-1], strict=True)]
        canvas.polygon(outline, colour, Material.GRAVEL)


def _cottage(canvas: Canvas, rng: np.random.Generator) -> None:
    gable = [(0.52, 0.535), (0.52, 0.425), (0.56, 0.335), (0.6, 0.43), (0.6, 0.55)]
    canvas.polygon(gable, (196, 186, 168), facing=-1)
    canvas.polygon([(0.6, 0.43), (0.82, 0.43), (0.82, 0.545), (0.6, 0.55)], (222, 212, 192), facing=0.5)
    canvas.box((0.6, 0.43), (0.82, 0.442), (140, 130, 120))
    canvas.box((0.6, 0.536), (0.82, 0.55), (128, 122, 114))
    for row, column in np.ndindex(8, 18):
        x, y = 0.558 + 0.005 * row + 0.013 * column, 0.332 + 0.0125 * row
        tile = [(x, y), (x + 0.013, y), (x + 0.018, y + 0.0125), (x + 0.005, y + 0.0125)]
        canvas.polygon(tile, np.array((150, 78, 58)) * rng.uniform(0.82, 1.12), facing=0.3)
    canvas.line([(0.513, 0.435), (0.558, 0.332), (0.598, 0.432)], 0.004, (84, 60, 48))
    canvas.box((0.735, 0.295), (0.757, 0.35), (132, 92, 76))
    canvas.box((0.731, 0.29), (0.761, 0.298), (90, 82, 78))
    canvas.box((0.666, 0.465), (0.695, 0.55), (52, 82, 92))
    for x in (0.545, 0.618, 0.718, 0.77):
        canvas.box((x - 0.003, 0.461), (x + 0.031, 0.511), (240, 236, 226))
        canvas.box((x, 0.465), (x + 0.028, 0.507), (54, 66, 80), Material.WINDOW)
        canvas.line([(x + 0.014, 0.465), (x + 0.014, 0.507)], 0.002, (230, 226, 216))


def _fence(canvas: Canvas, rng: np.random.Generator) -> None:
    for start, end in ((0.0, 0.57), (0.74, EXTENT[0])):
        feet = [(x, track_y(x) - 0.115 + 0.03 * x) for x in np.linspace(start, end, 11)]
        for height in (0.02, 0.042):
            canvas.line([(x, y - height) for x, y in feet], 0.003, (138, 116, 90))
        for x, y in feet:
            canvas.line([(x, y), (x + rng.normal(0, 0.002), y - 0.055)], 0.005, (104, 84, 64))


def _trees(canvas: Canvas, rng: np.random.Generator) -> None:
    for x, y, radius in _TREES:
        crown = np.array((x, y - 2.5 * radius))
        canvas.line([(x, y), (x + 0.004, y - radius), (x, crown[1])], 0.15 * radius, (74, 58, 46))
        for turn, reach in rng.random((22, 2)):
            way = np.array((np.cos(2 * np.pi * turn), 1.5 * np.sin(2 * np.pi * turn))) * np.sqrt(reach)
            bough = crown + 0.8 * radius * way
            canvas.line([(x, y - radius), (bough[0], bough[1])], 0.03 * radius, (66, 52, 42))
            for dx, dy, tone in rng.normal(0, 1, (55, 3)).clip(-1.8, 1.8):
                colour = np.array((66, 102, 48)) * (1 - 0.17 * dy - 0.1 * way[1] + 0.1 * tone)
                leaf = (bough[0] + 0.16 * radius * dx, bough[1] + 0.17 * radius * dy)
                facing = 0.3 * dx + 0.5 * way[0]
                canvas.ellipse(leaf, (0.055 * radius, 0.06 * radius), colour, Material.LEAVES, facing)


def _textured(canvas: Canvas, rng: np.random.Generator) -> np.ndarray:
    size = (canvas.material.shape[0], canvas.material.shape[1])
    grain, patches = noise(rng, size, (220, 300)), noise(rng, size, (22, 8), 4)
    strength = np.zeros(len(Material), np.float32)
    strength[[Material.GRASS, Material.GRAVEL, Material.LEAVES]] = 0.06
    strength[[Material.SOLID, Material.DISTANT]] = 0.02
    colour = canvas.colour * (1 + strength[canvas.material] * (grain + patches))[..., None]
    colour[..., 0] *= 1 + 0.09 * noise(rng, size, (14, 6), 3) * (canvas.material == Material.GRASS)
    return cv2.GaussianBlur(colour, (3, 3), 0.5)
