"""Generated stand-ins for the papers' data."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_cli.core.maps import conformed
from rpca_cli.frames import open_frames
from sample_data.generate import START, Camera

# A toy duck, as spheres: the centre's x, y and z, the radius and the brightness.
_DUCK = (
    (0.0, 0.3, 0.0, 0.5, 200),
    (-0.35, 0.25, 0.0, 0.38, 200),
    (-0.7, 0.02, 0.0, 0.17, 230),
    (0.3, -0.38, 0.0, 0.3, 230),
    (0.64, -0.32, 0.0, 0.12, 120),
    (0.42, -0.47, 0.22, 0.06, 20),
    (0.42, -0.47, -0.22, 0.06, 20),
    (-0.1, 0.25, 0.3, 0.27, 130),
    (-0.1, 0.25, -0.3, 0.27, 130),
)


class Hall(NamedTuple):
    frames: np.ndarray
    clean: np.ndarray
    squares: np.ndarray


def read_grey(folder: Path, size: tuple[int, int] | None = None) -> tuple[np.ndarray, list[str]]:
    """A folder's usable frames in natural order, with their names."""
    source = open_frames([folder])
    frames = zip(source.refs, source.read(range(len(source))), strict=True)
    usable = {ref.name: conformed(frame.pixels, size or source.shape[:2]) for ref, frame in frames if frame}
    return np.stack(list(usable.values())), list(usable)


def morphs(category: int, positions: np.ndarray, side: int = 48) -> np.ndarray:
    """Shaded outlines on the way from one member of a category, at 0, to another, at 1."""
    rng, harmonics = np.random.default_rng(category), np.arange(2, 8)
    kind, first, last = rng.normal(size=(3, 6, 2)) @ [1, 1j] / harmonics * [[0.22], [0.13], [0.13]]
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    waves = np.exp(1j * np.arctan2(y, x)[..., None] * harmonics)
    pictures = []
    for position in positions:
        outline = 0.62 * (1 + (waves @ (kind + first + position * (last - first))).real)
        pictures.append(255 * np.sqrt((1 - np.square(np.hypot(x, y) / outline)).clip(0)))
    return np.array(pictures, np.float32)


def turntable(views: int = 72, side: int = 64) -> np.ndarray:
    """One turn of a toy duck before a black backdrop."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    pictures = np.zeros((views, side, side))
    for picture, angle in zip(pictures, np.linspace(0, 2 * np.pi, views, endpoint=False), strict=True):
        nearest = np.full(picture.shape, -np.inf)
        for across, down, deep, radius, brightness in _DUCK:
            turned = complex(across, deep) * np.exp(1j * angle)
            facing = np.sqrt((1 - ((x - turned.real) ** 2 + (y - down) ** 2) / radius**2).clip(0))
            depth = turned.imag + radius * facing
            shown = (facing > 0) & (depth > nearest)
            nearest[shown], picture[shown] = depth[shown], brightness * (0.3 + 0.7 * facing[shown])
    return pictures.round().astype(np.uint8)


def random_boxes(
    count: int, size: tuple[int, ...], box: tuple[int, int], rng: np.random.Generator
) -> np.ndarray:
    """Boolean maps, each with one box of that height and width."""
    maps = np.zeros((count, *size), bool)
    corners = rng.integers(0, np.subtract(size, box).clip(0) + 1, (count, 2))
    for marked, (top, left) in zip(maps, corners, strict=True):
        marked[top : top + box[0], left : left + box[1]] = True
    return maps


def hall(seed: int, *, band: float = 10, depth: float = 0.4, noise: float = 1, steepness: int = 2) -> Hall:
    """Table 1's scene: 30 frames of 100×100, a rising gain, a dark band that moves down, and squares."""
    rng = np.random.default_rng(seed)
    scene = conformed(Camera(size=(100, 100), seed=seed, objects=0).shot(START).frame, (100, 100))
    times, rows = np.linspace(0, 1, 30)[:, None, None], np.arange(100)[:, None]
    light = (0.7 + 0.4 * times) * (1 - depth * np.exp(-(((rows - 100 * times) / band) ** steepness) / 2))
    clean = (scene * light + rng.normal(0, noise, (30, 100, 100))).clip(0, 255).round().astype(np.uint8)
    squares = random_boxes(30, (100, 100), (20, 20), rng)
    return Hall(
        np.where(squares, rng.choice(np.array([0, 255], np.uint8), (30, 1, 1)), clean), clean, squares
    )


def sinusoids(count: int = 10, length: int = 40) -> np.ndarray:
    """Shifted copies of one sinusoid, which span a plane."""
    return np.sin(2 * np.pi * (np.arange(length) / length + np.arange(count)[:, None] / count))
