"""The frames of an unknown view that a learning model holds, until they show whether the camera was re-aimed.

They may show anyone, so they stay out of the model's file, which is passed around. They wait in the result
folder instead, under the content of the model that they belong to.
"""

import json
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from rpca_cli.core import disk
from rpca_cli.models import Model, from_arrays, to_arrays
from rpca_cli.results.store.contents import content_of, content_of_bytes
from rpca_cli.results.store.documents import UPDATE_FOLDER
from rpca_cli.results.store.model_file import encode_model
from rpca_cli.results.store.pictures import encode_npz

_KEY = "strangers"


def encoded_without(model: Model, folder: Path, file: str) -> bytes:
    """The bytes of the model's `file`, without those frames. They are stored in `folder` instead."""
    if not model.meta.get(_KEY):
        return encode_model(model)
    arrays, meta = to_arrays(model)
    private = {name: arrays.pop(name) for name in list(arrays) if name.startswith(f"{_KEY}_")}
    content = encode_model(from_arrays(arrays, meta))
    private[_KEY] = np.array(json.dumps(meta[_KEY]))
    disk.write_atomically(_place(folder, file) / f"{content_of_bytes(content)}.npz", encode_npz(private))
    return content


def completed(model: Model, path: Path, folder: Path, file: str) -> Model:
    """Give the model that was read from `path` its frames back, and remove those of its earlier states."""
    for stored in _place(folder, file).glob("*.npz"):
        if stored.stem != content_of(str(path)):
            disk.discard(stored)
            continue
        with suppress(OSError, ValueError, KeyError, BadZipFile), np.load(stored) as private:
            # As in a model's file, where the tuples are lists.
            meta = json.loads(json.dumps(model.meta)) | {_KEY: json.loads(str(private[_KEY]))}
            model = from_arrays({**to_arrays(model)[0], **private}, meta)
    return model


def _place(folder: Path, file: str) -> Path:
    return folder / UPDATE_FOLDER / "views" / Path(file).stem
