"""Texture: what a change of light leaves alone, and an object does not."""

from dataclasses import dataclass

import numpy as np

from rpca_cli.core.imageops import blur, totals

# The variance of log brightness below which a neighbourhood counts as flat.
FLAT = np.float32(0.012**2)


def detail(brightness: np.ndarray) -> np.ndarray:
    return brightness - blur(brightness, 3)


@dataclass(frozen=True)
class Texture:
    """The detail of a stack of images, and its local power."""

    detail: np.ndarray
    power: np.ndarray

    @classmethod
    def of(cls, brightness: np.ndarray) -> "Texture":
        fine = detail(brightness)
        return cls(fine, blur(fine * fine, 5) + FLAT)

    def likeness(self, other: "Texture") -> np.ndarray:
        """The local correlation; near zero where either is flat."""
        return blur(self.detail * other.detail, 5) / np.sqrt(self.power * other.power)

    def recognised_share(self, likeness: np.ndarray, known: np.ndarray) -> np.ndarray:
        """How much of this texture each frame shows in its place, from 0 to 1."""
        textured = known * (self.power - FLAT) / (self.power + 3 * FLAT)
        return (totals(textured * (likeness > 0.5)) / (totals(textured) + 1e-6))[..., 0, 0]
