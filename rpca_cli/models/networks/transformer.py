"""DINOv2's vision transformer (Oquab et al., 2023), made from its checkpoint's tensors.

The blocks' matrix products run in 8-bit integers, which is over twice as fast as in floats.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count, takewhile

import cv2
import numpy as np

from rpca_cli.core.records import Size
from rpca_cli.models.networks.encoder import graph_of, open_encoder, standardised
from rpca_cli.models.networks.quantisation import Block, Linear, quantised_block

PATCH = 14
LAYOUT = 2
"""Raise this whenever `prepared` gives other arrays, because they are kept in the weights' cache."""
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
_KEPT_OF_LAST_BLOCK = (
    "norm1.weight",
    "norm1.bias",
    "attention.attention.query.weight",
    "attention.attention.query.bias",
    "attention.attention.key.weight",
)


def prepared(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays that a transformer is made from. `tensors` are named as in the Hugging Face checkpoint."""
    depth = len(list(takewhile(lambda n: f"encoder.layer.{n}.norm1.weight" in tensors, count())))
    blocks = [quantised_block(tensors, number) for number in range(depth)]
    kernel = tensors["embeddings.patch_embeddings.projection.weight"]
    return {
        "kernel": np.ascontiguousarray(kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel))),
        "bias": tensors["embeddings.patch_embeddings.projection.bias"],
        "class_token": tensors["embeddings.cls_token"][0],
        "positions": tensors["embeddings.position_embeddings"][0],
        "final_gain": tensors["layernorm.weight"],
        "final_shift": tensors["layernorm.bias"],
        "depth": np.array(depth),
        "graph": np.frombuffer(graph_of(blocks), np.uint8),
        **{f"last.{name}": tensors[f"encoder.layer.{depth - 1}.{name}"] for name in _KEPT_OF_LAST_BLOCK},
        **{
            f"{number}.{layer}.{part}": array
            for number, block in enumerate(blocks)
            for layer, linear in block._asdict().items()
            for part, array in linear._asdict().items()
        },
    }


def _block_in(arrays: Mapping[str, np.ndarray], number: int) -> Block:
    layers = ([arrays[f"{number}.{layer}.{part}"] for part in Linear._fields] for layer in Block._fields)
    return Block(*map(Linear._make, layers))


class VisionTransformer:
    """`arrays` come from `prepared`."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._kernel, self._bias = arrays["kernel"].astype(np.float64), arrays["bias"]
        self._class_token, self._positions = arrays["class_token"], arrays["positions"]
        self._final_gain, self._final_shift = arrays["final_gain"], arrays["final_shift"]
        self.width, self.depth = len(self._bias), int(arrays["depth"])
        blocks = [_block_in(arrays, number) for number in range(self.depth)]
        self._encode = open_encoder(blocks, arrays["graph"].tobytes())
        self._positions_at = lru_cache(8)(self._resampled_positions)

    def tokens(self, picture: np.ndarray, blocks: Sequence[int]) -> np.ndarray:
        """The tokens after each of `blocks`, counted from 1, through the final layer norm.

        picture: (height, width, 3), RGB from 0 to 255, with sides that are multiples of `PATCH`.
        Returns (len(blocks), 1 + patches, width): the class token, then the patches row by row.
        """
        rows, columns = picture.shape[0] // PATCH, picture.shape[1] // PATCH
        scaled = (picture.astype(np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_SPREAD
        patches = scaled.reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2).reshape(rows * columns, -1)
        # In float64, because rounding to 8 bits would magnify the last bit in which BLAS kernels differ.
        embedded = np.vstack([self._class_token, patches @ self._kernel + self._bias], dtype=np.float32)
        embedded += self._positions_at((rows, columns))
        return standardised(np.stack(self._encode(embedded, blocks))) * self._final_gain + self._final_shift

    def _resampled_positions(self, grid: Size) -> np.ndarray:
        side = round((len(self._positions) - 1) ** 0.5)
        planes = np.ascontiguousarray(self._positions[1:].T).reshape(-1, side, side)
        resampled = np.stack([cv2.resize(one, grid[::-1], interpolation=cv2.INTER_CUBIC) for one in planes])
        return np.vstack([self._positions[:1], resampled.reshape(self.width, -1).T])
