"""What run.json says about where things are, and reading masks back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.frames import read_image


def describe_run(command: str, folder: Path, inputs: Sequence[str], model: Path | None) -> dict[str, Any]:
    """The keys of `run.json` that say where things are."""
    places = {"inputs": list(inputs), "model": model and model.absolute(), "output": folder.absolute()}
    return {"command": command, **places}


def read_mask(path: Path) -> np.ndarray:
    if path.suffix != ".npz":
        return np.atleast_3d(read_image(path)).max(axis=2) > 127
    try:
        with np.load(path) as arrays:
            return arrays["mask"].astype(bool)
    except Exception as error:  # zipfile and NumPy raise a dozen unrelated kinds on damage.
        raise InputError(f"{path} is damaged or holds no `mask`; write the masks again") from error
