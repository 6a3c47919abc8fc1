"""The model file: one NPZ of plain arrays and a JSON text, which opens without pickle."""

import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.models import Model, from_arrays, to_arrays
from rpca_cli.results.store.documents import FORMAT_VERSION, require_known_format
from rpca_cli.results.store.locks import holding_model
from rpca_cli.results.store.pictures import encode_npz

_REMEDY = "restore it, or make a new one with `rpca learn`"


def encode_model(model: Model) -> bytes:
    arrays, meta = to_arrays(model)
    meta = {**meta, "format_version": FORMAT_VERSION, "arrays": sorted(arrays)}
    return encode_npz({**arrays, "meta": np.array(json.dumps(meta))})


def save_model(model: Model, path: str | Path) -> None:
    """Write a model to an NPZ file, replacing any earlier one atomically.

    Raises `BusyError` if a run of `rpca update` holds that file.
    """
    with holding_model(Path(path)):
        disk.write_atomically(Path(path), encode_model(model))
        drop_successor(Path(path))


def successor_of(model: Path) -> Path:
    """Where `update`'s next model waits during a commit."""
    return model.with_name(f".{model.name}.next")


def drop_successor(path: Path) -> None:
    """Call this after replacing a model, or one that a killed `update` left would take its place later."""
    disk.discard(successor_of(path.resolve()))


def load_model(path: str | Path) -> Model:
    """Read a model file. Raises `InputError` if it is missing, damaged, foreign or of a newer format."""
    path = Path(path)
    arrays = _read_arrays(path)
    try:
        meta = json.loads(str(arrays.pop("meta")))
        require_known_format(meta, path)
    except (KeyError, ValueError, TypeError):
        raise InputError(f"{path} is not an rpca model; make one with `rpca learn`") from None
    try:
        return from_arrays({name: arrays[name] for name in meta.pop("arrays")}, meta)
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, InputError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"the model {path} is damaged ({fault}); {_REMEDY}") from error


def unseen_parts(path: Path) -> list[np.ndarray]:
    """For each view of a model, where it never looks: (height, width) flags, less the timestamp overlay."""
    arrays = _read_arrays(path, lambda name: name in ("stamp", "counts") or name.endswith("seen"))
    overlay = arrays.pop("stamp", np.False_)
    maps = (np.atleast_3d(seen) for seen in arrays.values() if seen.ndim > 1)
    return [(np.count_nonzero(seen, axis=2) == 0) & ~overlay for seen in maps]


def _read_arrays(path: Path, is_wanted: Callable[[str], bool] = bool) -> dict[str, np.ndarray]:
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a model; name the .npz file that `rpca learn` wrote")
    try:
        with path.open("rb") as file:
            return _unpack(file, path, is_wanted)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}; check the path") from error


def _unpack(file: io.BufferedReader, path: Path, is_wanted: Callable[[str], bool]) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(file) as archive:
            if "meta.npy" not in archive.namelist():
                return {}
            # Reading each member to its end checks its CRC before NumPy trusts its header.
            names = (name for name in archive.namelist() if is_wanted(Path(name).stem))
            members = ((Path(name).stem, archive.read(name)) for name in names)
            return {name: np.lib.format.read_array(io.BytesIO(content)) for name, content in members}
    except Exception as error:  # zipfile, zlib and NumPy raise a dozen unrelated kinds on damage.
        raise InputError(f"{path} is cut off, damaged or not an rpca model; {_REMEDY}") from error
