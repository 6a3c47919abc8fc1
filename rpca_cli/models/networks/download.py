"""Downloading one file into the hub's cache, in a process that ends when the network is silent.

The hub's timeouts do not cover DNS, and it retries for minutes. Only a process can be stopped in the middle
of that, so this file is also that process's script, and imports nothing of the package.
"""

import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

STALL = 20.0
"""Seconds without a new chunk, after which a download is given up."""
_CHUNK = 1 << 16
_ANSWERED = "answered\n"
_SETTINGS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    # Xet writes tens of megabytes at a time, so a slow download would look like a stalled one.
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_ENABLE_HF_TRANSFER": "0",
    "HF_HUB_DOWNLOAD_TIMEOUT": "10",
    "PYTHONIOENCODING": "utf-8",
}


def download(target: Path, repository: str, patience: float, on_answer: Callable[[], None]) -> str | None:
    """Fetch `target`, which is CACHE/REPOSITORY/snapshots/REVISION/FILE. Returns the cause of a failure.

    `patience` is how many seconds the hub has for its first answer.
    """
    command = [sys.executable, "-P", __file__, str(target), repository, str(patience), str(STALL)]
    cause = "the download was interrupted"
    try:
        with subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _SETTINGS,
            encoding="utf-8",
        ) as child:
            for line in child.stdout or ():
                if line == _ANSWERED:
                    on_answer()
                else:
                    cause = line.strip()
    except OSError as error:
        return str(error)
    for part in _parts(target):
        with suppress(OSError):
            if time.time() - part.stat().st_mtime > STALL / 2:
                part.unlink()
    return cause if child.returncode else None


def _parts(target: Path) -> list[Path]:
    """Unfinished downloads. They may be those of another run, which this one waits for."""
    return list((target.parents[2] / "blobs").glob("*.incomplete"))


def _progress(target: Path) -> list[int]:
    with suppress(OSError):
        return [part.stat().st_size for part in _parts(target)]
    return []


def _root_cause(error: BaseException) -> str:
    """The first line of the innermost error that has one, without the secrets in its addresses."""
    cause = type(error).__name__
    inner: BaseException | None = error
    while inner:
        cause = str(inner).strip().partition("\n")[0].rstrip(".") or cause
        inner = inner.__cause__ or inner.__context__
    return re.sub(r"(?<=://)[^/@\s]*@|\?[^\s'\"]+", "", cause)


def _end(cause: str | None) -> None:
    if cause:
        print(cause, flush=True)
    os._exit(bool(cause))


def _watch(target: Path, answered: threading.Event, patience: float, stall: float) -> None:
    if not answered.wait(patience):
        _end(f"no answer in {patience:g} s")
    before, since = _progress(target), time.monotonic()
    while time.monotonic() - since < stall:
        time.sleep(stall / 20)
        if (now := _progress(target)) != before:
            before, since = now, time.monotonic()
    _end(f"the download stalled for {stall:g} s")


def _main(target: Path, repository: str, patience: float, stall: float) -> None:
    try:
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

        constants.DOWNLOAD_CHUNK_SIZE = _CHUNK
        answered, revision = threading.Event(), target.parent.name
        threading.Thread(target=_watch, args=(target, answered, patience, stall), daemon=True).start()
        # One request fails at once without a network, where the download would go on trying.
        url = hf_hub_url(repository, target.name, revision=revision)
        get_hf_file_metadata(url, token=False, timeout=2 * patience)
        answered.set()
        print(_ANSWERED, end="", flush=True)
        hf_hub_download(
            repository,
            target.name,
            revision=revision,
            token=False,
            cache_dir=target.parents[3],
            force_download=target.exists(),
        )
    except Exception as error:  # The classes depend on the HTTP library that the hub's version uses.
        _end(_root_cause(error))
    _end(None)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2], float(sys.argv[3]), float(sys.argv[4]))
