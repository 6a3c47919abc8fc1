"""Where the class token looks in the last block, which is mostly at the object."""

from collections.abc import Mapping

import numpy as np

from rpca_cli.models.networks.quantisation import HEAD_WIDTH
from rpca_cli.models.networks.transformer import VisionTransformer


class AttendingTransformer(VisionTransformer):
    """Also gives the class token's attention. It needs two blocks or more."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().__init__(arrays)
        # `tokens` come through the final layer norm; these turn that into the last block's first.
        self._gain = arrays["last.norm1.weight"] / self._final_gain
        self._shift = arrays["last.norm1.bias"] - self._final_shift * self._gain
        self._query, self._query_bias, self._key = (
            arrays[f"last.attention.attention.{name}"]
            for name in ("query.weight", "query.bias", "key.weight")
        )

    def attend(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last block's tokens, (1 + patches, width), and the class token's attention to each patch.

        The attention is the mean over the heads, (patches,), and sums to 1.
        """
        before, tokens = self.tokens(picture, (self.depth - 1, self.depth))
        normed = before * self._gain + self._shift
        query = (self._query @ normed[0] + self._query_bias).reshape(-1, HEAD_WIDTH)
        keys = np.einsum("hd,hdw->hw", query, self._key.reshape(len(query), HEAD_WIDTH, -1))
        logits = keys @ normed[1:].T / HEAD_WIDTH**0.5
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return tokens, (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
