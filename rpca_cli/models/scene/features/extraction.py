"""A frame's patch features: the transformer's tokens at four depths, reduced to a few bytes each."""

import hashlib
import threading
from collections import OrderedDict
from concurrent.futures import Future
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpca_cli.core.records import Size
from rpca_cli.models.networks.transformer import PATCH, VisionTransformer

TOKEN_WIDTH = 384
WIDTHS = 32, 32, 48, 80
"""How many principal components are kept after each quarter of the blocks."""
PARTS = [slice(*ends) for ends in pairwise(accumulate(WIDTHS, initial=0))]
STEP = np.float32(1 / 200)
"""What one code of a stored feature stands for. Tokens have unit length before they are reduced."""
REDUCTION = Path(__file__).with_name("reduction.npz")
_MOST_PATCHES, _PIXELS_PER_PATCH = 432, 76
_TOKEN_STEP = np.float32(1 / 400)
_MOST_LEARNT, _MOST_RECENT = 192, 80


class Patches(NamedTuple):
    """One frame's features, as bytes. Treat them as read-only.

    codes: (rows, columns, sum(WIDTHS)), the `reduced` tokens. last_block: (rows, columns, TOKEN_WIDTH).
    """

    codes: np.ndarray
    last_block: np.ndarray

    @property
    def tokens(self) -> np.ndarray:
        """The last block's tokens at unit length."""
        return self.last_block * _TOKEN_STEP


_learnt: OrderedDict[tuple[VisionTransformer, bytes], Future[Patches]] = OrderedDict()
_recent: OrderedDict[tuple[VisionTransformer, bytes], Future[Patches]] = OrderedDict()
_lock = threading.Lock()


def patch_grid(size: Size) -> Size:
    """The rows and columns of patches for a working size: 18×24 for 192×256."""
    pixels = size[0] * size[1]
    factor = (min(_MOST_PATCHES, pixels / _PIXELS_PER_PATCH) / pixels) ** 0.5
    return max(2, round(size[0] * factor)), max(2, round(size[1] * factor))


def picture_size(size: Size) -> Size:
    rows, columns = patch_grid(size)
    return rows * PATCH, columns * PATCH


def unit_tokens(network: VisionTransformer, picture: np.ndarray) -> np.ndarray:
    """(4, rows, columns, width) for an RGB picture of bytes."""
    blocks = [max(1, round(network.depth * quarter / 4)) for quarter in range(1, 5)]
    tokens = network.tokens(picture, blocks)[:, 1:]
    tokens /= np.linalg.norm(tokens, axis=-1, keepdims=True) + 1e-9
    return tokens.reshape(len(blocks), picture.shape[0] // PATCH, picture.shape[1] // PATCH, -1)


def reduced(tokens: np.ndarray) -> np.ndarray:
    """From `unit_tokens` to codes of one byte, (rows, columns, sum(WIDTHS))."""
    means, axes = _reduction()
    features = np.concatenate(
        [(block - mean) @ axes[:, part] for block, mean, part in zip(tokens, means, PARTS, strict=True)], -1
    )
    return np.rint(features / STEP).clip(-127, 127).astype(np.int8)


@cache
def _reduction() -> tuple[np.ndarray, np.ndarray]:
    with np.load(REDUCTION) as stored:
        return stored["means"], stored["axes"].astype(np.float32)


def extracted(network: VisionTransformer, picture: np.ndarray) -> Patches:
    """The features of an RGB picture of bytes."""
    tokens = unit_tokens(network, picture)
    return Patches(reduced(tokens), np.rint(tokens[-1] / _TOKEN_STEP).clip(-127, 127).astype(np.int8))


def patches_of(network: VisionTransformer, picture: np.ndarray, learning: bool = False) -> Patches:
    """The features of a picture, computed once however many threads and stages ask for them.

    Those asked for in `learning` are held longer, until their frames are judged.
    """
    key = network, hashlib.blake2b(picture.tobytes()).digest()
    with _lock:
        known = _learnt.get(key) or _recent.get(key)
        result = known or Future()
        held, room = (_learnt, _MOST_LEARNT) if learning else (_recent, _MOST_RECENT)
        held[key] = result
        held.move_to_end(key)
        if len(held) > room:
            held.popitem(last=False)
    if not known:
        try:
            result.set_result(extracted(network, picture))
        except BaseException as error:
            result.set_exception(error)
            with _lock:
                held.pop(key, None)
    return result.result()


def shifted(features: np.ndarray, offset: np.ndarray, size: Size) -> np.ndarray:
    """Undo a frame's offset, in pixels of `size`, to the nearest patch. Edges are repeated."""
    for axis, shift in enumerate(offset[1::-1] if features.size else ()):
        count = features.shape[axis]
        features = features.take(np.arange(count) + round(shift * count / size[axis]), axis, mode="clip")
    return features
