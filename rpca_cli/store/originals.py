"""The files that a run reads, and so must never replace or remove."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from rpca_cli.errors import UsageError


class Originals:
    """Knows files by identity, so links and other spellings of a path do not get past it."""

    def __init__(self, paths: Iterable[str | Path] = ()) -> None:
        self._paths = paths

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        return {_identity(Path(path)) for path in self._paths}

    def __contains__(self, path: Path) -> bool:
        identity = _identity(path)
        return identity is not None and identity in self._identities

    def require_replaceable(self, path: Path) -> None:
        if path in self:
            raise UsageError(
                f"{path} is an input of this run and would be overwritten; choose another output"
            )
        if path.is_dir():
            raise UsageError(f"{path} is a folder, where a file is to be written; choose another output")


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
