"""Pinned files from the Hugging Face hub, and what rpca keeps beside them in the hub's cache.

All that it keeps may be lost, or impossible to write.
"""

import hashlib
import json
import os
import re
import sys
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from zipfile import BadZipFile

import numpy as np

RETRY_AFTER = 24 * 3600
"""Seconds for which a failed fetch is remembered."""
_ROUTE = "hf_endpoint", "http_proxy", "https_proxy", "all_proxy", "no_proxy"
_MOST_NOTED = 32


class Repository(NamedTuple):
    """`files` has the SHA-256 of each file that is needed of it, at that revision."""

    name: str
    revision: str
    files: dict[str, str]
    megabytes: int

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.name}"

    @property
    def cache(self) -> Path:
        """Its folder in the hub's cache, which is found as huggingface_hub finds it."""
        get = os.environ.get
        home = get("HF_HOME") or f"{get('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
        hub = get("HF_HUB_CACHE") or get("HUGGINGFACE_HUB_CACHE") or f"{home}/hub"
        folder = os.path.expandvars(os.path.expanduser(hub))  # noqa: PTH111, since Path's raises without a home
        return Path(folder, f"models--{self.name.replace('/', '--')}").absolute()

    @property
    def snapshot(self) -> Path:
        return self.cache / "snapshots" / self.revision

    def is_in(self, folder: Path) -> bool:
        return all(self.digest(folder / name) == sha256 for name, sha256 in self.files.items())

    def digest(self, file: Path) -> str | None:
        """A file's SHA-256, or None if it cannot be read. It is hashed again only once it is touched."""
        try:
            with file.open("rb") as opened:
                status, noted = os.fstat(opened.fileno()), self._note("digests")
                stamp = [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
                if (earlier := noted.pop(str(file), [None]))[1:] == stamp:
                    return earlier[0]
                noted[str(file)] = [hashlib.file_digest(opened, "sha256").hexdigest(), *stamp]
        except OSError:
            return None
        self._set_note("digests", dict(list(noted.items())[-_MOST_NOTED:]))
        return noted[str(file)][0]

    def folders_with(self, sha256: str) -> list[Path]:
        """Where a file with this digest was once seen, so that a model need not hold the user's path."""
        return [Path(file).parent for file, (digest, *_) in self._note("digests").items() if digest == sha256]

    def fetch(self, patience: float) -> str | None:
        """Bring its files into `snapshot`, and check them. Returns the cause of a failure.

        `patience` is how many seconds the hub has for its first answer.
        """
        for name in ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"):
            if os.environ.get(name, "").upper() in ("1", "ON", "YES", "TRUE"):
                return f"{name} turns on offline mode"
        try:
            self._write("failed.json", lambda file: None)
        except OSError as error:
            return f"{self.cache.parent} cannot be written: {error.strerror}; HF_HOME moves it"
        try:
            self._download(patience)
            cause = None if self.is_in(self.snapshot) else "what arrived fails its SHA-256 check"
        except Exception as error:  # The classes depend on the HTTP library that the hub's version uses.
            cause = root_cause(error)
        self._set_note("failed", {"cause": cause, "route": _route(), "at": time.time()})
        return cause

    def recent_failure(self) -> str | None:
        """Why a fetch failed in the last day, unless the hub's address or the proxy has changed since."""
        note = self._note("failed")
        is_recent = note.get("route") == _route() and abs(time.time() - note["at"]) < RETRY_AFTER
        return note["cause"] if is_recent else None

    def prepared(self, name: str, prepare: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """A network's arrays, which are prepared again if the kept ones fail the archive's checksums."""
        with (
            suppress(OSError, BadZipFile, ValueError, KeyError, EOFError, RuntimeError),
            (self.cache / "rpca" / name).open("rb") as file,
            np.load(file) as stored,
        ):
            arrays = dict(stored)
            if arrays.pop("count") == len(arrays):
                return arrays
        arrays = prepare()
        if arrays["graph"].size:
            with suppress(OSError):
                self._write(name, lambda file: np.savez(file, **arrays, count=len(arrays)))  # type: ignore[arg-type]
        return arrays

    def _download(self, patience: float) -> None:
        import huggingface_hub as hub
        from huggingface_hub import constants, utils

        # Its requests would otherwise name the user's packages, and Xet would talk to further hosts.
        constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_XET = True
        utils.logging.set_verbosity_error()
        source: dict[str, Any] = {"revision": self.revision, "endpoint": os.environ.get("HF_ENDPOINT")}
        address, ask = hub.hf_hub_url(self.name, min(self.files), **source), hub.get_hf_file_metadata
        answer: Future[object] = Future()

        def first_request() -> None:
            try:
                answer.set_result(ask(address, token=False, timeout=2 * patience))
            except Exception as error:
                answer.set_exception(error)

        # The library's timeouts do not cover DNS, and its download would go on trying for minutes.
        threading.Thread(target=first_request, daemon=True).start()
        with suppress(TimeoutError):
            answer.exception(patience)
        if not answer.done():
            raise TimeoutError(f"no answer in {patience:g} s")
        answer.result()
        print(f"fetching {self.name} ({self.megabytes} MB) from the Hugging Face hub, once", file=sys.stderr)
        for name, sha256 in self.files.items():
            if (found := self.digest(self.snapshot / name)) != sha256:
                options = {"cache_dir": self.cache.parent, "force_download": found is not None}
                hub.hf_hub_download(self.name, name, token=False, **source | options)

    def _note(self, name: str) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return json.loads((self.cache / "rpca" / f"{name}.json").read_bytes())
        return {}

    def _set_note(self, name: str, note: dict[str, Any]) -> None:
        with suppress(OSError):
            self._write(f"{name}.json", lambda file: file.write(json.dumps(note).encode()))

    def _write(self, name: str, fill: Callable[[BinaryIO], object]) -> None:
        # The hub's tools call a repository without `snapshots` corrupt.
        for folder in ("rpca", "snapshots"):
            (self.cache / folder).mkdir(parents=True, exist_ok=True)
        part = self.cache / "rpca" / f"{name}.{uuid.uuid4().hex}.part"
        try:
            with part.open("wb") as file:
                fill(file)
            part.replace(part.with_name(name))
        finally:
            part.unlink(missing_ok=True)


def root_cause(error: BaseException) -> str:
    """The first line of the innermost error that has one, without the secrets in its addresses."""
    cause = type(error).__name__
    inner: BaseException | None = error
    while inner:
        cause = str(inner).strip().partition("\n")[0].rstrip(".") or cause
        inner = inner.__cause__ or inner.__context__
    return re.sub(r"(?<=://)[^/@\s]*@|\?[^\s'\"]+", "", cause)


def _route() -> str:
    """A digest, because a proxy's address can hold a password."""
    settings = sorted((name.lower(), value) for name, value in os.environ.items() if name.lower() in _ROUTE)
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:8]
