"""The JSON files that describe a finished run, and the version that every stored file carries."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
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


def describe_run(command: str, folder: Path, inputs: Sequence[str], model: Path | None) -> dict[str, Any]:
    """The keys of `run.json` that say where things are."""
    places = {"inputs": list(inputs), "model": model and model.absolute(), "output": folder.absolute()}
    return {"command": command, **places}


def survey_above(folder: Path) -> Path | None:
    """The folder of the survey of which this result folder is a camera, if there is one."""
    real = folder.resolve()
    with suppress(InputError):
        if real.name in read_document(real.parent / RUN).get("cameras", ()):
            return real.parent
    return None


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
