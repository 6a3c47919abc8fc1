"""The JSON files that describe a finished run, and the version that every stored file carries."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rpca_cli.core.errors import InputError

FORMAT_VERSION = 4
PRIVATE_FOLDER = ".rpca"
UPDATE_FOLDER = f"{PRIVATE_FOLDER}/update"
CATALOGUE = "catalogue.sqlite"
MODEL = "model.npz"
RUN = "run.json"
RECONSTRUCTIONS = "reconstructions.json"


def encode_document(content: Mapping[str, Any]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2, default=str).encode() + b"\n"


def read_document(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        require_known_format(content, path)
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror}; name a folder that `detect-outliers` or `update` wrote"
        ) from error
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged or not rpca's; run `rpca detect-outliers` again") from None
    return content


def require_known_format(content: Mapping[str, Any], path: Path) -> None:
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {content['format_version']}, newer than the version "
            f"{FORMAT_VERSION} that this rpca reads; upgrade rpca"
        )
