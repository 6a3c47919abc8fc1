"""The transformer that DINOv2 and SigLIP share, and DINOv2's picture model (Oquab et al., 2023).

The blocks' matrix products run in 8-bit integers, which is over twice as fast as in floats.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import count, takewhile

import cv2
import numpy as np

from rpca_cli.core.records import Size
from rpca_cli.models.networks.encoder import graph_of, open_encoder, standardised
from rpca_cli.models.networks.quantisation import HEAD_WIDTH, Block, LayerNames, Linear, quantised_block

PATCH = 14
LAYOUT = 2
"""Raise this whenever a network is prepared as other arrays, because they are kept in the weights' cache."""
DINOV2 = LayerNames(
    "encoder.layer.{}",
    ("norm1", "norm2"),
    ("attention.attention.query", "attention.attention.key", "attention.attention.value"),
    "attention.output.dense",
    ("layer_scale1.lambda1", "layer_scale2.lambda1"),
)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_SPREAD = np.array([0.229, 0.224, 0.225], np.float32)
_QUERY = "attention.attention.query.weight", "attention.attention.query.bias"
_KEPT_OF_LAST_BLOCK = "norm1.weight", "norm1.bias", *_QUERY, "attention.attention.key.weight"

Arrays = Mapping[str, np.ndarray]


class Transformer:
    """A stack of blocks and the layer norm after them. `arrays` come from `prepared_blocks`."""

    def __init__(self, arrays: Arrays) -> None:
        self._final_gain, self._final_shift = arrays["final_gain"], arrays["final_shift"]
        self.width, self.depth = len(self._final_gain), int(arrays["depth"])
        blocks = [
            Block._make(
                Linear._make(arrays[f"{number}.{layer}.{part}"] for part in Linear._fields)
                for layer in Block._fields
            )
            for number in range(self.depth)
        ]
        self._encode = open_encoder(blocks, arrays["graph"].tobytes())

    def encoded(self, embedded: np.ndarray, blocks: Sequence[int]) -> np.ndarray:
        """The tokens (tokens, width) after each of `blocks`, counted from 1, through the final layer norm."""
        return standardised(np.stack(self._encode(embedded, blocks))) * self._final_gain + self._final_shift


def prepared_blocks(
    tensors: Arrays, names: LayerNames, final_norm: str, in_floats: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """The arrays of a `Transformer`. `tensors` are named as in the Hugging Face checkpoint."""
    numbers = takewhile(lambda n: f"{names.block.format(n)}.mlp.fc1.weight" in tensors, count())
    blocks = [quantised_block(tensors, names, number, in_floats) for number in numbers]
    return {
        "final_gain": tensors[f"{final_norm}.weight"],
        "final_shift": tensors[f"{final_norm}.bias"],
        "depth": np.array(len(blocks)),
        "graph": np.frombuffer(graph_of(blocks), np.uint8),
        **{
            f"{number}.{layer}.{part}": array
            for number, block in enumerate(blocks)
            for layer, linear in block._asdict().items()
            for part, array in linear._asdict().items()
        },
    }


def patch_kernel(convolution: np.ndarray) -> np.ndarray:
    """The matrix for `patches_of`'s rows, from a convolution's weights (width, 3, side, side)."""
    return np.ascontiguousarray(convolution.transpose(2, 3, 1, 0).reshape(-1, len(convolution)))


def patches_of(picture: np.ndarray, side: int) -> np.ndarray:
    """(patches, side × side × 3), row by row."""
    rows, columns = picture.shape[0] // side, picture.shape[1] // side
    return picture.reshape(rows, side, columns, side, 3).swapaxes(1, 2).reshape(rows * columns, -1)


def attention_of(query: np.ndarray, key: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """(heads, tokens): where one `query` (width,) looks. `key` (width, width) makes the tokens' keys."""
    heads = query.reshape(-1, HEAD_WIDTH)
    keys = np.einsum("hd,hdw->hw", heads, key.reshape(len(heads), HEAD_WIDTH, -1))
    logits = keys @ tokens.T / HEAD_WIDTH**0.5
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def prepared(tensors: Arrays) -> dict[str, np.ndarray]:
    """The arrays of a `VisionTransformer`."""
    arrays = prepared_blocks(tensors, DINOV2, "layernorm")
    last = DINOV2.block.format(arrays["depth"] - 1)
    return arrays | {
        "kernel": patch_kernel(tensors["embeddings.patch_embeddings.projection.weight"]),
        "bias": tensors["embeddings.patch_embeddings.projection.bias"],
        "class_token": tensors["embeddings.cls_token"][0],
        "positions": tensors["embeddings.position_embeddings"][0],
        **{f"last.{name}": tensors[f"{last}.{name}"] for name in _KEPT_OF_LAST_BLOCK},
    }


class VisionTransformer(Transformer):
    """DINOv2. `arrays` come from `prepared`."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays)
        self._kernel, self._bias = arrays["kernel"].astype(np.float64), arrays["bias"]
        self._class_token, self._positions = arrays["class_token"], arrays["positions"]
        self._last = [arrays[f"last.{name}"] for name in _KEPT_OF_LAST_BLOCK]
        self._positions_at = lru_cache(8)(self._resampled_positions)

    def tokens(self, picture: np.ndarray, blocks: Sequence[int]) -> np.ndarray:
        """The tokens after each of `blocks`, counted from 1, through the final layer norm.

        picture: (height, width, 3), RGB from 0 to 255, with sides that are multiples of `PATCH`.
        Returns (len(blocks), 1 + patches, width): the class token, then the patches row by row.
        """
        patches = patches_of((picture.astype(np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_SPREAD, PATCH)
        # In float64, because rounding to 8 bits would magnify the last bit in which BLAS kernels differ.
        embedded = np.vstack([self._class_token, patches @ self._kernel + self._bias], dtype=np.float32)
        embedded += self._positions_at((picture.shape[0] // PATCH, picture.shape[1] // PATCH))
        return self.encoded(embedded, blocks)

    def attend(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last block's tokens, (1 + patches, width), and the class token's attention to each patch.

        The attention is the mean over the heads, (patches,). It sums to 1, and lies mostly on the object.
        """
        before, tokens = self.tokens(picture, (self.depth - 1, self.depth))
        gain, shift, query, query_bias, key = self._last
        # The tokens came through the final layer norm, and this turns that into the last block's first.
        gain = gain / self._final_gain
        normed = before * gain + (shift - self._final_shift * gain)
        return tokens, attention_of(query @ normed[0] + query_bias, key, normed[1:]).mean(axis=0)

    def _resampled_positions(self, grid: Size) -> np.ndarray:
        side = round((len(self._positions) - 1) ** 0.5)
        planes = np.ascontiguousarray(self._positions[1:].T).reshape(-1, side, side)
        resampled = np.stack([cv2.resize(one, grid[::-1], interpolation=cv2.INTER_CUBIC) for one in planes])
        return np.vstack([self._positions[:1], resampled.reshape(self.width, -1).T])
