"""The things that pass through the scene.

Each is drawn facing right, in metres, with its feet at (0, 0) and y pointing down.
"""

from collections.abc import Callable

import numpy as np

from rpca_cli.core.maps import resized
from sample_data.drawing import Canvas, Colour, noise

_PAINTS = ((190, 44, 40), (36, 78, 160), (232, 176, 40), (226, 228, 232), (112, 52, 132), (228, 108, 36))
_DARK = (30, 28, 30)
HALF_WIDTH, HEIGHT = 2.2, 2.0
"""Every figure fits a box of this size."""


def _paint(rng: np.random.Generator) -> np.ndarray:
    return np.array(_PAINTS[rng.integers(len(_PAINTS))])


def _limb(canvas: Canvas, x: float, y: float, length: float, swing: float, width: float, ink: Colour) -> None:
    joint = (x + 0.5 * length * np.sin(swing + 0.12), y + 0.5 * length * np.cos(swing))
    canvas.line([(x, y), joint], 1.25 * width, ink)
    canvas.line([joint, (x + length * np.sin(swing), y + length * np.cos(swing))], width, ink)


def _walker(canvas: Canvas, rng: np.random.Generator, swing: float) -> None:
    coat, trousers = _paint(rng), np.array((44, 52, 78)) * rng.uniform(0.7, 1.3)
    skin = np.array((224, 172, 140)) * rng.uniform(0.5, 1)
    _limb(canvas, 0, -1.4, 0.6, swing, 0.1, 0.65 * coat)
    _limb(canvas, 0, -0.92, 0.88, -swing, 0.15, 0.7 * trousers)
    _limb(canvas, 0, -0.92, 0.88, swing, 0.15, trousers)
    canvas.ellipse((-0.2, -1.24), (0.13, 0.23), 0.6 * _paint(rng))
    canvas.line([(0, -1.0), (0.02, -1.33)], 0.36, coat)
    _limb(canvas, 0, -1.4, 0.6, -swing, 0.1, 0.8 * coat)
    canvas.ellipse((0.02, -1.67), (0.125, 0.125), (58, 40, 30))
    canvas.ellipse((0.06, -1.62), (0.095, 0.11), skin)


def _deer(canvas: Canvas, rng: np.random.Generator, swing: float) -> None:
    fur = np.array((146, 88, 50)) * rng.uniform(0.8, 1.1)
    for x, way, shade in ((-0.42, 1, 0.6), (0.36, -1, 0.6), (-0.42, -1, 0.85), (0.36, 1, 0.85)):
        _limb(canvas, x, -0.78, 0.76, 0.6 * way * swing, 0.075, shade * fur)
    canvas.ellipse((-0.58, -0.95), (0.08, 0.13), (236, 228, 212))
    canvas.ellipse((0, -0.84), (0.48, 0.2), (200, 170, 134))
    canvas.line([(-0.36, -0.92), (0.3, -0.92)], 0.42, fur)
    canvas.line([(0.42, -0.98), (0.62, -1.36)], 0.2, fur)
    canvas.polygon([(0.56, -1.5), (0.72, -1.51), (0.95, -1.36), (0.92, -1.3), (0.6, -1.3)], 1.08 * fur)
    canvas.polygon([(0.62, -1.46), (0.44, -1.64), (0.52, -1.42)], 0.7 * fur)
    canvas.line([(0.66, -1.5), (0.6, -1.72), (0.48, -1.88), (0.6, -1.72), (0.72, -1.86)], 0.035, (70, 54, 42))
    canvas.ellipse((0.93, -1.34), (0.03, 0.03), _DARK)
    for x, y in rng.uniform((-0.45, -1.06), (0.3, -0.9), (14, 2)):
        canvas.ellipse((x, y), (0.018, 0.018), (224, 204, 172))


def _fox(canvas: Canvas, rng: np.random.Generator, swing: float) -> None:
    fur, white = np.array((204, 98, 36)) * rng.uniform(0.85, 1.05), (238, 232, 220)
    for x, way in ((-0.24, 1), (0.22, -1), (-0.24, -1), (0.22, 1)):
        _limb(canvas, x, -0.34, 0.33, way * swing, 0.06, (58, 38, 30))
    canvas.ellipse((-0.78, -0.33), (0.1, 0.065), white)
    canvas.ellipse((-0.56, -0.37), (0.22, 0.09), 0.9 * fur)
    canvas.line([(-0.22, -0.42), (0.2, -0.42), (0.36, -0.52)], 0.24, fur)
    canvas.ellipse((0.36, -0.42), (0.08, 0.09), white)
    canvas.polygon([(0.32, -0.6), (0.35, -0.78), (0.45, -0.64), (0.66, -0.52), (0.4, -0.46)], fur)


def _car(canvas: Canvas, rng: np.random.Generator, swing: float) -> None:
    paint = _paint(rng)
    roof = [(-1.85, -0.9), (-1.55, -1.48), (0.35, -1.5), (1.0, -0.98), (1.8, -0.84)]
    canvas.polygon([(-1.9, -0.3), *roof, (1.92, -0.3)], paint)
    canvas.box((-1.9, -0.55), (1.9, -0.3), 0.7 * paint)
    canvas.polygon([(-1.62, -0.98), (-1.43, -1.38), (0.3, -1.4), (0.8, -0.98)], (52, 70, 86))
    for x in (-1.0, -0.2):
        canvas.line([(x, -1.42), (x, -0.98)], 0.08, paint)
        canvas.line([(x, -0.96), (x, -0.4)], 0.02, 0.55 * paint)
    canvas.box((1.66, -0.8), (1.85, -0.66), (250, 244, 210))
    canvas.box((-1.88, -0.88), (-1.76, -0.68), (150, 20, 20))
    for x in (-1.15, 1.15):
        canvas.ellipse((x, -0.34), (0.35, 0.34), _DARK)
        canvas.ellipse((x, -0.34), (0.18, 0.18), (170, 172, 176))


FIGURES: dict[str, Callable[[Canvas, np.random.Generator, float], None]] = {
    "walker": _walker,
    "deer": _deer,
    "fox": _fox,
    "car": _car,
}


def sprite(kind: str, look: int, stride: float, pixels_per_metre: float) -> tuple[np.ndarray, np.ndarray]:
    """A figure's colour, already multiplied by its cover, and that cover. `look` seeds its paint or coat."""
    size = (max(2, round(HEIGHT * pixels_per_metre)), max(2, round(2 * HALF_WIDTH * pixels_per_metre)))
    fine = max(60.0, pixels_per_metre)
    fine_size = (round(HEIGHT * fine), round(2 * HALF_WIDTH * fine))
    canvas = Canvas(fine_size, (fine, fine), (-HALF_WIDTH, -HEIGHT))
    rng = np.random.default_rng(look)
    FIGURES[kind](canvas, rng, 0.42 * float(np.sin(stride)))
    colour = canvas.colour * (1 + 0.06 * noise(rng, fine_size, (10, 22), 3))[..., None]
    return resized(colour, size), resized((canvas.material > 0).astype(np.float32), size)
