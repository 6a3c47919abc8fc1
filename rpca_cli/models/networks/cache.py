"""What rpca keeps beside the weights in the hub's cache. All of it may be lost, or impossible to write."""

import hashlib
import os
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self
from zipfile import BadZipFile

import numpy as np

RETRY_AFTER = 24 * 3600
"""Seconds for which a failed fetch is remembered."""
_ROUTE = "hf_endpoint", "http_proxy", "https_proxy", "all_proxy", "no_proxy"


@dataclass(frozen=True)
class Cache:
    """`folder` is one repository's in the hub's cache. rpca's files are in its subfolder `rpca`."""

    folder: Path

    @classmethod
    def of(cls, repository: str, snapshot: Path | None = None) -> Self:
        """The cache that holds `snapshot`, if one does, else the one that the environment names."""
        name = "models--" + repository.replace("/", "--")
        if snapshot and snapshot.parent.parent.name == name:
            return cls(snapshot.parent.parent)
        # As in huggingface_hub.constants, whose import would cost every run.
        get = os.environ.get
        home = get("HF_HOME") or f"{get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
        hub = get("HF_HUB_CACHE") or get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
        return cls(Path(os.path.expandvars(os.path.expanduser(hub)), name).absolute())  # noqa: PTH111

    def snapshot(self, revision: str) -> Path:
        return self.folder / "snapshots" / revision

    def check_writable(self) -> None:
        """Raises OSError if nothing could be fetched into it."""
        self._write("writable", lambda file: None)
        self._path("writable").unlink(missing_ok=True)

    def is_verified(self, file: os.stat_result, sha256: str) -> bool:
        """Whether this very file, untouched since, was found to have that digest."""
        with suppress(OSError):
            return _identity(file, sha256) in self._path("verified").read_bytes().split()
        return False

    def note_verified(self, file: os.stat_result, sha256: str) -> None:
        earlier = []
        with suppress(OSError):
            earlier = self._path("verified").read_bytes().split()[-7:]
        with suppress(OSError):
            self._write("verified", lambda note: note.write(b"\n".join([*earlier, _identity(file, sha256)])))

    def recent_failure(self) -> str | None:
        """Why a fetch failed in the last day, unless the hub's address or the proxy has changed since."""
        with suppress(OSError):
            note = self._path("failed")
            route, _, cause = note.read_text("utf-8", "replace").partition("\n")
            if route == _route() and abs(time.time() - note.stat().st_mtime) < RETRY_AFTER:
                return cause
        return None

    def note_failure(self, cause: str | None) -> None:
        """None forgets the last one."""
        with suppress(OSError):
            if cause is None:
                self._path("failed").unlink()
            else:
                self._write("failed", lambda note: note.write(f"{_route()}\n{cause}".encode()))

    def arrays(self, name: str) -> dict[str, np.ndarray] | None:
        """What `keep` stored, or None if it is absent or fails the archive's checksums."""
        try:
            with self._path(name).open("rb") as file, np.load(file) as stored:
                arrays = dict(stored)
            return arrays if arrays.pop("count") == len(arrays) else None
        except (OSError, BadZipFile, ValueError, KeyError, EOFError, RuntimeError):
            return None

    def keep(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        with suppress(OSError):
            self._write(name, lambda file: np.savez(file, **arrays, count=len(arrays)))  # type: ignore[arg-type]

    def _path(self, name: str) -> Path:
        return self.folder / "rpca" / name

    def _write(self, name: str, fill: Callable[[BinaryIO], object]) -> None:
        # The hub's tools call a repository without `snapshots` corrupt.
        for folder in ("rpca", "snapshots"):
            (self.folder / folder).mkdir(parents=True, exist_ok=True)
        part = self._path(f"{name}.{uuid.uuid4().hex}.part")
        try:
            with part.open("wb") as file:
                fill(file)
            part.replace(self._path(name))
        finally:
            part.unlink(missing_ok=True)


def _identity(file: os.stat_result, sha256: str) -> bytes:
    return f"{sha256}:{file.st_ino}:{file.st_size}:{file.st_mtime_ns}:{file.st_ctime_ns}".encode()


def _route() -> str:
    """A digest, because a proxy's address can hold a password."""
    settings = sorted((name.lower(), value) for name, value in os.environ.items() if name.lower() in _ROUTE)
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:8]
