"""A checkpoint's blocks as the transformer runs them: four matrices each, in 8-bit integers.

The layer norms' gains and the layer scales are folded into the matrices.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

HEAD_WIDTH = 64
NORM_EPSILON = 1e-6
# Seven bits, because without VNNI instructions a pair of 8-bit products can overflow.
_LARGEST_WEIGHT = 63


class Linear(NamedTuple):
    """x @ (codes * steps) + bias. codes: (inputs, outputs), int8. steps and bias: (outputs,)."""

    codes: np.ndarray
    steps: np.ndarray
    bias: np.ndarray


class Block(NamedTuple):
    """`attention` gives the queries, keys and values side by side, and `mixing` joins the heads."""

    attention: Linear
    mixing: Linear
    widening: Linear
    narrowing: Linear


def quantised_block(tensors: Mapping[str, np.ndarray], number: int) -> Block:
    """`tensors` are named as in the Hugging Face checkpoint, and `number` counts from 0."""
    prefix = f"encoder.layer.{number}."

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return tensors[f"{prefix}{name}.weight"], tensors[f"{prefix}{name}.bias"]

    def after_norm(norm: str, name: str) -> Linear:
        (gain, shift), (weight, bias) = pair(norm), pair(name)
        return _rounded(weight * gain, (bias + weight @ shift.astype(np.float64)).astype(np.float32))

    def scaled(name: str, scale: str) -> Linear:
        (weight, bias), factors = pair(name), tensors[f"{prefix}{scale}.lambda1"]
        return _rounded(weight * factors[:, None], bias * factors)

    parts = [after_norm("norm1", f"attention.attention.{part}") for part in ("query", "key", "value")]
    return Block(
        Linear(*(np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True))),
        scaled("attention.output.dense", "layer_scale1"),
        after_norm("norm2", "mlp.fc1"),
        scaled("mlp.fc2", "layer_scale2"),
    )


def _rounded(weight: np.ndarray, bias: np.ndarray) -> Linear:
    """weight: (outputs, inputs). It is rounded with a step for each output."""
    steps = np.abs(weight).max(1) / _LARGEST_WEIGHT + np.float32(1e-12)
    return Linear(cv2.transpose(np.rint(weight / steps[:, None]).astype(np.int8)), steps, bias)
