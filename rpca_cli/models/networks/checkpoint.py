"""Reading a checkpoint one tensor at a time, and telling a whole one of DINOv2 from a damaged one."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from rpca_cli.models.networks.transformer import DINOV2, PATCH

_KERNEL = "embeddings.patch_embeddings.projection.weight"
_BLOCK = *DINOV2.attention, DINOV2.mixing, *DINOV2.norms, "mlp.fc1", "mlp.fc2"
# A hole of one 4 kB disk block covers a whole run of this many values. DINOv2's largest value is 37.
_RUN, _LARGEST = 512, 1e4


class Checkpoint(Mapping[str, np.ndarray]):
    """A safetensors file's tensors, in float32. Raises ValueError if it is not such a file."""

    def __init__(self, file: Path) -> None:
        from safetensors import SafetensorError, safe_open

        self._open = lambda: safe_open(file, "numpy")
        try:
            with self._open() as opened:
                self._names = frozenset(opened.keys())
        except SafetensorError as error:
            raise ValueError(error) from error

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise KeyError(name)
        # Opened each time, because what has been read through a mapping stays in memory until it is closed.
        with self._open() as opened:
            return opened.get_tensor(name).astype(np.float32, copy=False)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def flaw(file: Path) -> str | None:
    """What is wrong with a checkpoint whose digest is unknown, as the end of a sentence about the file."""
    try:
        tensors = Checkpoint(file)
        if not _is_dinov2(tensors):
            return "is not a DINOv2 checkpoint"
        if not all(_is_whole(name, tensor) for name, tensor in tensors.items()):
            return "is damaged: part of it is blank or garbled, as after a copy that was cut off"
    except (OSError, TypeError, ValueError):
        return "is damaged, or is not a DINOv2 checkpoint"
    return None


def width(file: Path) -> int:
    """The length of a token."""
    return len(Checkpoint(file)["layernorm.weight"])


def _is_dinov2(tensors: Checkpoint) -> bool:
    depth = max(2, sum(name.endswith(".norm1.weight") for name in tensors))
    blocks = [DINOV2.block.format(number) for number in range(depth)]
    layers = [f"{block}.{part}" for block in blocks for part in _BLOCK]
    layers += ["layernorm", "embeddings.patch_embeddings.projection"]
    needed = [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]
    needed += [f"{block}.{scale}" for block in blocks for scale in DINOV2.scales]
    needed += ["embeddings.cls_token", "embeddings.position_embeddings"]
    return (
        all(name in tensors for name in needed)
        and "embeddings.register_tokens" not in tensors
        and tensors[_KERNEL].shape[1:] == (3, PATCH, PATCH)
    )


def _is_whole(name: str, tensor: np.ndarray) -> bool:
    """A copy that reserved its room holds zeros, or what the disk held before, where it was not written."""
    values = tensor.ravel()
    if not np.abs(values).max(initial=0) < _LARGEST:
        return False
    if name == "layernorm.weight":  # The file's last tensor, which any cut reaches.
        return bool(values.all())
    if name.endswith(("bias", "token")):
        return True
    runs = values[: len(values) // _RUN * _RUN].reshape(-1, _RUN)
    return bool(values.any() and runs.any(axis=1).all())
