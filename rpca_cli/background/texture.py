"""Texture: what a change of light leaves alone, and an object does not."""

import numpy as np

from rpca_cli.background.stacks import blur, totals

# The variance of log brightness below which a neighbourhood counts as flat.
FLAT = np.float32(0.012**2)


def detail(brightness: np.ndarray) -> np.ndarray:
    return brightness - blur(brightness, 3)


def likeness(first: np.ndarray, second: np.ndarray, width: int = 5) -> np.ndarray:
    """The local correlation of two stacks of detail; near zero where either is flat."""
    power = (blur(first * first, width) + FLAT) * (blur(second * second, width) + FLAT)
    return blur(first * second, width) / np.sqrt(power)


def recognised_share(frames: np.ndarray, scene: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How much of the scene's texture each frame shows in its place, from 0 to 1, given their details."""
    power = blur(scene * scene, 5)
    textured = known * power / (power + 4 * FLAT)
    return (totals(textured * (likeness(frames, scene) > 0.5)) / (totals(textured) + 1e-6))[..., 0, 0]
