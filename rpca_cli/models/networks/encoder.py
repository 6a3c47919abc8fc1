"""Running the transformer's blocks: as an ONNX graph, or in NumPy where ONNX Runtime is lacking."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rpca_cli.models.networks.quantisation import HEAD_WIDTH, NORM_EPSILON, Block, Linear
from rpca_cli.models.networks.runtime import open_quantised, why_slow

Encoder = Callable[[np.ndarray, Sequence[int]], list[np.ndarray]]
"""From the embedded tokens, (tokens, width), to those after each of some blocks, counted from 1."""


def graph_of(blocks: Sequence[Block]) -> bytes:
    """The graph without the matrices' codes, or nothing where the onnx package is lacking."""
    try:
        return _GraphBuilder(len(blocks[0].mixing.bias)).serialised(blocks)
    except ImportError:
        return b""


def open_encoder(blocks: Sequence[Block], graph: bytes) -> Encoder:
    """`graph` is `graph_of(blocks)`."""
    if why_slow() or not graph:
        return lambda tokens, numbers: _in_numpy(blocks, tokens, numbers)
    matrices = [linear.codes for block in blocks for linear in block]
    session = open_quantised(graph, {f"codes{number}": codes for number, codes in enumerate(matrices)})

    def encode(tokens: np.ndarray, numbers: Sequence[int]) -> list[np.ndarray]:
        return [one[0] for one in session.run([f"block{n}" for n in numbers], {"block0": tokens[None]})]

    return encode


def standardised(tokens: np.ndarray) -> np.ndarray:
    """A layer norm without its gain and shift."""
    tokens = tokens - tokens.mean(-1, keepdims=True)
    tokens /= np.sqrt(np.einsum("...d,...d->...", tokens, tokens) / tokens.shape[-1] + NORM_EPSILON)[
        ..., None
    ]
    return tokens


def gelu(values: np.ndarray) -> np.ndarray:
    """The exact form. SigLIP was trained with an approximation, which is within 0.0005 of it."""
    from scipy.special import ndtr

    return values * ndtr(values)


def _in_numpy(blocks: Sequence[Block], tokens: np.ndarray, numbers: Sequence[int]) -> list[np.ndarray]:
    from scipy.special import softmax

    after = [tokens]
    for block in blocks[: max(numbers)]:
        parts = _product(standardised(tokens), block.attention).reshape(len(tokens), 3, -1, HEAD_WIDTH)
        heads = [
            softmax(queries @ keys.T / HEAD_WIDTH**0.5, axis=1) @ values
            for queries, keys, values in parts.transpose(2, 1, 0, 3)
        ]
        tokens = tokens + _product(np.hstack(heads), block.mixing)
        tokens = tokens + _product(gelu(_product(standardised(tokens), block.widening)), block.narrowing)
        after.append(tokens)
    return [after[number] for number in numbers]


def _product(values: np.ndarray, linear: Linear) -> np.ndarray:
    """Rounds the values to 8 bits as ONNX Runtime does, since stored features were made that way."""
    if linear.codes.dtype != np.int8:
        return values @ linear.codes + linear.bias
    step = (values.max(initial=0) - values.min(initial=0)) / 255 or np.float32(1)
    return np.rint(values / step) @ linear.codes.astype(np.float32) * (step * linear.steps) + linear.bias


class _GraphBuilder:
    """Each method adds nodes and returns the name of their result, (1, tokens, channels)."""

    def __init__(self, width: int) -> None:
        import onnx

        self._onnx, self._width = onnx, width
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._codes: list[Any] = []

    def serialised(self, blocks: Sequence[Block]) -> bytes:
        helper, shape = self._onnx.helper, [1, "tokens", self._width]
        for number, block in enumerate(blocks):
            self._block(f"block{number}", block)
            self._nodes[-1].output[0] = f"block{number + 1}"
        first, *others = (
            helper.make_tensor_value_info(f"block{number}", self._onnx.TensorProto.FLOAT, shape)
            for number in range(len(blocks) + 1)
        )
        graph = helper.make_graph(self._nodes, "blocks", [first], others, self._constants + self._codes)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=sets, ir_version=8).SerializeToString())

    def _block(self, tokens: str, block: Block) -> str:
        attended = self._attention(self._linear(self._standardised(tokens), block.attention))
        tokens = self._node("Add", tokens, self._linear(attended, block.mixing))
        hidden = self._linear(self._standardised(tokens), block.widening)
        activated = self._node("Gelu", hidden, domain="com.microsoft")
        return self._node("Add", tokens, self._linear(activated, block.narrowing))

    def _standardised(self, tokens: str) -> str:
        ones = np.ones(self._width, np.float32)
        return self._node("LayerNormalization", tokens, ones, 0 * ones, epsilon=NORM_EPSILON)

    def _attention(self, side_by_side: str) -> str:
        parts = [f"{side_by_side}{part}" for part in ("queries", "keys", "values")]
        self._nodes.append(self._onnx.helper.make_node("Split", [side_by_side], parts, axis=2))
        heads = self._width // HEAD_WIDTH
        return self._node("MultiHeadAttention", *parts, num_heads=heads, domain="com.microsoft")

    def _linear(self, values: str, linear: Linear) -> str:
        tensor, is_rounded = self._onnx.TensorProto, linear.codes.dtype == np.int8
        codes = tensor(
            name=f"codes{len(self._codes)}", dims=linear.codes.shape, data_location=tensor.EXTERNAL
        )
        codes.data_type = tensor.INT8 if is_rounded else tensor.FLOAT
        codes.external_data.add(key="location", value=codes.name)
        self._codes.append(codes)
        if not is_rounded:
            return self._node("Add", self._node("MatMul", values, codes.name), linear.bias)
        inputs = values, codes.name, linear.steps, "", linear.bias
        return self._node("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def _node(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"result{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name
