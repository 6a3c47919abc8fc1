"""A checkpoint's blocks as the transformer runs them: four matrices each, most of them in 8-bit integers.

The layer norms' gains and the layer scales are folded into the matrices.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import cv2
import numpy as np

HEAD_WIDTH = 64
NORM_EPSILON = 1e-6
# Seven bits, because without VNNI instructions a pair of 8-bit products can overflow.
_LARGEST_WEIGHT = 63


class Linear(NamedTuple):
    """x @ (codes * steps) + bias. codes: (inputs, outputs), int8 or float32. steps and bias: (outputs,)."""

    codes: np.ndarray
    steps: np.ndarray
    bias: np.ndarray


class Block(NamedTuple):
    """`attention` gives the queries, keys and values side by side, and `mixing` joins the heads."""

    attention: Linear
    mixing: Linear
    widening: Linear
    narrowing: Linear


class LayerNames(NamedTuple):
    """What a checkpoint calls the parts of a block. `block` takes its number, counted from 0."""

    block: str
    norms: tuple[str, str]
    attention: tuple[str, str, str]
    mixing: str
    scales: tuple[str | None, str | None] = None, None


def quantised_block(
    tensors: Mapping[str, np.ndarray], names: LayerNames, number: int, in_floats: Collection[str] = ()
) -> Block:
    """`in_floats` names the fields of `Block` that are not rounded."""
    prefix = names.block.format(number)

    def pair(name: str) -> tuple[np.ndarray, np.ndarray]:
        return tensors[f"{prefix}.{name}.weight"], tensors[f"{prefix}.{name}.bias"]

    def after_norm(norm: str, name: str) -> tuple[np.ndarray, np.ndarray]:
        (gain, shift), (weight, bias) = pair(norm), pair(name)
        return weight * gain, (bias + weight @ shift.astype(np.float64)).astype(np.float32)

    def scaled(name: str, scale: str | None) -> tuple[np.ndarray, np.ndarray]:
        (weight, bias), factors = pair(name), tensors[f"{prefix}.{scale}"] if scale else np.ones(1, "f")
        return weight * factors[:, None], bias * factors

    weights, biases = zip(*(after_norm(names.norms[0], name) for name in names.attention), strict=True)
    layers = (
        (np.vstack(weights), np.hstack(biases)),
        scaled(names.mixing, names.scales[0]),
        after_norm(names.norms[1], "mlp.fc1"),
        scaled("mlp.fc2", names.scales[1]),
    )
    return Block._make(
        _linear(*layer, field in in_floats) for field, layer in zip(Block._fields, layers, strict=True)
    )


def _linear(weight: np.ndarray, bias: np.ndarray, in_floats: bool) -> Linear:
    """weight: (outputs, inputs). It is rounded with a step for each output."""
    if in_floats:
        return Linear(cv2.transpose(weight), np.ones_like(bias), bias)
    steps = np.abs(weight).max(1) / _LARGEST_WEIGHT + np.float32(1e-12)
    return Linear(cv2.transpose(np.rint(weight / steps[:, None]).astype(np.int8)), steps, bias)
