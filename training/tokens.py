"""Keeping the transformer's tokens on disk."""

import hashlib
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import NamedTemporaryFile
from unittest.mock import patch

import numpy as np

from rpca_cli.models.networks.transformer import VisionTransformer
from rpca_cli.models.scene.features import extraction


def cached_tokens(work: Path) -> AbstractContextManager:
    """Within it, the product keeps each picture's `unit_tokens` in `work`, under a hash of the picture."""
    compute = extraction.unit_tokens

    def unit_tokens(network: VisionTransformer, picture: np.ndarray) -> np.ndarray:
        path = work / "tokens" / f"{hashlib.sha1(picture.tobytes()).hexdigest()}.npy"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            tokens = compute(network, picture).astype(np.float16)
            with NamedTemporaryFile(dir=path.parent, delete=False) as file:
                np.save(file, tokens)
            Path(file.name).replace(path)
        return np.load(path).astype(np.float32)

    return patch.object(extraction, "unit_tokens", unit_tokens)
