"""The files that a run reads, and so must never replace or remove."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.core.errors import UsageError
from rpca_cli.frames.formats import LISTED, suffix_of


class Originals:
    """Knows files by identity, so links and other spellings of a path do not get past it."""

    def __init__(self, paths: Iterable[str | Path] = ()) -> None:
        self._paths = paths

    @cached_property
    def _identities(self) -> set[object]:
        return {_identity(path) for path in self._paths}

    def __contains__(self, path: str | Path) -> bool:
        identity = _identity(path)
        return identity is not None and identity in self._identities

    def require_replaceable(self, path: Path) -> None:
        if path in self:
            raise UsageError(
                f"{path} is an input of this run and would be overwritten; choose another output"
            )
        if path.is_dir():
            raise UsageError(f"{path} is a folder, where a file is to be written; choose another output")


def require_output_file(path: Path, *inputs: Originals) -> None:
    """Check a file that `-o` names, before the work is done."""
    disk.require_writable(path.parent)
    for originals in inputs:
        originals.require_replaceable(path)
    # `-o *.jpg` makes the first frame the output, and so no input.
    if suffix_of(path.name) in LISTED:
        raise UsageError(f"-o {path} names a picture or video, which this command does not write")


def _identity(path: str | Path) -> object:
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib triples the cost, which counts in a huge folder)
    except OSError:
        return None
    # Some network shares give every file the number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
