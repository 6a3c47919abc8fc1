"""A canvas that remembers what each pixel is made of, and noise for textures."""

from collections.abc import Sequence
from enum import IntEnum

import cv2
import numpy as np

from rpca_cli.core.records import Size

Point = tuple[float, float]
Colour = Sequence[float] | np.ndarray


class Material(IntEnum):
    NOTHING = 0
    GRASS = 1
    GRAVEL = 2
    LEAVES = 3
    SOLID = 4
    WINDOW = 5
    DISTANT = 6


class Canvas:
    """Shapes are given in the caller's units: pixel = (point - origin) × scale."""

    def __init__(self, size: Size, scale: Point, origin: Point = (0, 0)) -> None:
        self.colour = np.zeros((*size, 3), np.uint8)
        self.material = np.zeros(size, np.uint8)
        self.facing = np.zeros(size, np.float32)
        """-1 for a surface that faces left, 1 for one that faces right."""
        self._scale, self._origin = scale, origin

    def polygon(
        self, points: Sequence[Point], colour: Colour, material: int = Material.SOLID, facing: float = 0
    ) -> None:
        corners = [np.array([self._pixel(point) for point in points], np.int32)]
        for layer, value in self._inks(colour, material, facing):
            cv2.fillPoly(layer, corners, value)

    def box(self, corner: Point, opposite: Point, colour: Colour, material: int = Material.SOLID) -> None:
        self.polygon([corner, (opposite[0], corner[1]), opposite, (corner[0], opposite[1])], colour, material)

    def ellipse(
        self, centre: Point, radii: Point, colour: Colour, material: int = Material.SOLID, facing: float = 0
    ) -> None:
        axes = (round(radii[0] * self._scale[0]), round(radii[1] * self._scale[1]))
        for layer, value in self._inks(colour, material, facing):
            cv2.ellipse(layer, self._pixel(centre), axes, 0, 0, 360, value, cv2.FILLED)

    def line(
        self, points: Sequence[Point], width: float, colour: Colour, material: int = Material.SOLID
    ) -> None:
        corners = [np.array([self._pixel(point) for point in points], np.int32)]
        for layer, value in self._inks(colour, material, 0):
            cv2.polylines(layer, corners, False, value, max(1, round(width * self._scale[0])))

    def _pixel(self, point: Point) -> tuple[int, int]:
        x, y = point[0] - self._origin[0], point[1] - self._origin[1]
        return round(x * self._scale[0]), round(y * self._scale[1])

    def _inks(self, colour: Colour, material: int, facing: float) -> list[tuple[np.ndarray, list[float]]]:
        return [
            (self.colour, [float(value) for value in colour]),
            (self.material, [float(material)]),
            (self.facing, [float(facing)]),
        ]


def rgb(red: float, green: float, blue: float) -> np.ndarray:
    return np.array([red, green, blue], np.float32)


def noise(rng: np.random.Generator, size: Size, cells: Size, octaves: int = 1) -> np.ndarray:
    """Smooth noise with a spread of about 1. Its coarsest octave has `cells` bumps down and across."""
    total = np.zeros(size, np.float32)
    for octave in range(octaves):
        grid = rng.standard_normal((cells[0] << octave, cells[1] << octave), np.float32)
        total += 0.6**octave * cv2.resize(grid, size[::-1], interpolation=cv2.INTER_CUBIC)
    return total


def mixed(below: np.ndarray, above: Colour, share: np.ndarray | float) -> np.ndarray:
    """Lay `above` over `below`; `share` is a number or a map without channels."""
    weight = np.asarray(share, np.float32)[..., None]
    return below + weight * (np.asarray(above, np.float32) - below)
