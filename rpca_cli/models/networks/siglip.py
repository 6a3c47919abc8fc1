"""SigLIP (Zhai et al., 2023), which gives a picture and a phrase that describes it nearly the same vector."""

import os
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.models.networks.checkpoint import Checkpoint
from rpca_cli.models.networks.encoder import gelu, standardised
from rpca_cli.models.networks.hub import Repository
from rpca_cli.models.networks.quantisation import Block, LayerNames
from rpca_cli.models.networks.transformer import (
    Arrays,
    Transformer,
    attention_of,
    patch_kernel,
    patches_of,
    prepared_blocks,
)
from rpca_cli.models.networks.weights import FILE, PATIENCE_IF_REQUIRED, VARIABLE, as_folder

SIDE = 224
_TOKENIZER = "tokenizer.json"
PUBLISHED = Repository(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    {
        FILE: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
        _TOKENIZER: "c6e405cb7c670d56636a9402c81023a55bc6c3c53d89cf02b92f5c5005bfe920",
    },
    megabytes=815,
)
_SUBFOLDER, _HEAD = "siglip", "vision_model.head."
_PATCH, _END_OF_TEXT = 16, 1
# With these in 8 bits too, a picture's cosine with the original model's falls from 0.993 to 0.98.
_IN_FLOATS = ("narrowing",)
_lock = threading.Lock()


def find() -> Path | None:
    """The folder with its files: `siglip` in $RPCA_WEIGHTS, the hub's cache, or where they once were."""
    places = [as_folder(given) / _SUBFOLDER for given in [os.environ.get(VARIABLE)] if given]
    places += [PUBLISHED.snapshot, *PUBLISHED.folders_with(PUBLISHED.files[FILE])]
    return next(filter(PUBLISHED.is_in, places), None)


def fetch() -> Path:
    """As `find`, from the hub if need be. Raises InputError."""
    if folder := find():
        return folder
    if cause := PUBLISHED.fetch(PATIENCE_IF_REQUIRED):
        raise InputError(
            f"the weights for --names ({PUBLISHED.megabytes} MB) could not be fetched ({cause}); copy {FILE} "
            f"and {_TOKENIZER} from {PUBLISHED.address} into FOLDER/{_SUBFOLDER}, and set {VARIABLE}=FOLDER"
        )
    return PUBLISHED.snapshot


def require_tokenizer() -> None:
    try:
        import tokenizers  # noqa: F401
    except ImportError:
        raise InputError("--names needs the package tokenizers; install rpca-cli[names]") from None


def describe_phrases(folder: Path, phrases: Sequence[str]) -> np.ndarray:
    """Unit vectors, (phrases, width)."""
    tensors = Checkpoint(folder / FILE)
    tower = Transformer(_prepared_tower(tensors, "text_model", "final_layer_norm", Block._fields))
    words, positions, weight, bias = (
        tensors[f"text_model.{name}"]
        for name in (
            *("embeddings.token_embedding.weight", "embeddings.position_embedding.weight"),
            *("head.weight", "head.bias"),
        )
    )
    texts = _token_numbers(folder / _TOKENIZER, phrases, len(positions))
    last = [tower.encoded(words[text] + positions, [tower.depth])[0, -1] for text in texts]
    vectors = np.stack(last) @ weight.T + bias
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _token_numbers(file: Path, phrases: Sequence[str], length: int) -> list[list[int]]:
    """SigLIP was trained on texts that are padded to its full length, and reads the last token."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    # From version 1 on, only a compiled tokenizer encodes.
    encoder: Any = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return [(encoder.encode(one).ids[: length - 1] + [_END_OF_TEXT] * length)[:length] for one in phrases]


class PictureTower(Transformer):
    def __init__(self, tensors: Arrays) -> None:
        super().__init__(_prepared_tower(tensors, "vision_model", "post_layernorm", _IN_FLOATS))
        patches, positions = (f"vision_model.embeddings.{name}_embedding" for name in ("patch", "position"))
        self._kernel = patch_kernel(tensors[f"{patches}.weight"]).astype(np.float64)
        self._positions = tensors[f"{positions}.weight"] + tensors[f"{patches}.bias"]
        self._head = {name.partition(".head.")[2]: tensors[name] for name in tensors if _HEAD in name}

    def describe(self, picture: np.ndarray) -> np.ndarray:
        """A unit vector, (width,). picture: (`SIDE`, `SIDE`, 3), RGB from 0 to 255."""
        embedded = patches_of(picture / 127.5 - 1, _PATCH) @ self._kernel + self._positions
        tokens, head = self.encoded(embedded.astype(np.float32), [self.depth])[0], self._head

        def linear(name: str, values: np.ndarray) -> np.ndarray:
            return head[f"{name}.weight"] @ values + head[f"{name}.bias"]

        # One learnt query pools the tokens.
        query, key, value = np.split(head["attention.in_proj_weight"], 3)
        query_bias, _, value_bias = np.split(head["attention.in_proj_bias"], 3)
        seen = attention_of(query @ head["probe"].ravel() + query_bias, key, tokens) @ tokens
        values = np.einsum("hdw,hw->hd", value.reshape(len(seen), -1, self.width), seen).ravel()
        pooled = linear("attention.out_proj", values + value_bias)
        normed = standardised(pooled) * head["layernorm.weight"] + head["layernorm.bias"]
        pooled = pooled + linear("mlp.fc2", gelu(linear("mlp.fc1", normed)))
        return pooled / np.linalg.norm(pooled)


def picture_tower(folder: Path) -> PictureTower:
    """It is built once in a process."""
    with _lock:
        return _picture_tower(folder)


@cache
def _picture_tower(folder: Path) -> PictureTower:
    return PictureTower(Checkpoint(folder / FILE))


def _prepared_tower(
    tensors: Arrays, tower: str, norm: str, in_floats: Sequence[str]
) -> dict[str, np.ndarray]:
    attention = "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"
    block = f"{tower}.encoder.layers.{{}}"
    names = LayerNames(block, ("layer_norm1", "layer_norm2"), attention, "self_attn.out_proj")
    return prepared_blocks(tensors, names, f"{tower}.{norm}", in_floats)
