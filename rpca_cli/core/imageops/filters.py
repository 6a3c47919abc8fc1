"""Box filters, morphology and connected components, each as one call for a whole stack."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from rpca_cli.core.imageops.arithmetic import size_of


@lru_cache(maxsize=256)
def _mirrored_rows(height: int, margin: int) -> np.ndarray:
    return np.pad(np.arange(height), margin, "symmetric")


def _filtered(stack: np.ndarray, margin: int, apply: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """One call for the whole stack, as a tall image with margins between its parts."""
    height, width = size_of(stack)
    padded = stack.take(_mirrored_rows(height, margin), -2)
    return apply(padded.reshape(-1, width)).reshape(padded.shape)[..., margin:-margin, :]


def blur(stack: np.ndarray, width: int) -> np.ndarray:
    """The mean over a square window."""
    window = np.full(width, 1 / width, np.float32)

    def mean(image: np.ndarray) -> np.ndarray:
        return cv2.sepFilter2D(image, -1, window, window, borderType=cv2.BORDER_REFLECT)

    return mean(stack) if stack.ndim == 2 else _filtered(stack, width // 2, mean)


def dilate(stack: np.ndarray, width: int) -> np.ndarray:
    """The maximum over a square window."""
    return _filtered(stack, width // 2, lambda tall: cv2.dilate(tall, np.ones((width, width), np.uint8)))


def erode(stack: np.ndarray, width: int) -> np.ndarray:
    """The minimum over a square window."""
    return _filtered(stack, width // 2, lambda tall: cv2.erode(tall, np.ones((width, width), np.uint8)))


def with_rim(planes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Carry the known values two pixels into the unknown, so that its border is no edge."""
    if known.all():
        return planes
    present = (known > 0).astype(np.float32)[..., None, :, :]
    mass = blur(present, 5)
    return np.where((present == 0) & (mass > 0.01), blur(planes * present, 5) / (mass + 1e-9), planes)


def regions(flags: np.ndarray) -> tuple[int, np.ndarray]:
    """Number the connected regions of all the images from 1. The count includes 0, the rest."""
    spaced = np.zeros((len(flags), flags.shape[1] + 1, flags.shape[2]), np.uint8)
    spaced[:, :-1] = flags
    count, labels = cv2.connectedComponents(spaced.reshape(-1, flags.shape[2]))
    return count, labels.reshape(spaced.shape)[:, :-1]
