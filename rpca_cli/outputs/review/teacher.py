"""A process that teaches and publishes. In a thread, Python's lock would make each label wait for it."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from rpca_cli.core.errors import RpcaError
from rpca_cli.results.sync import labelling

# On a large card, looking at every event's crops would hold up the tables and the copies for minutes.
_ROUND_SECONDS = 5


def teach(folder: Path, warn: Callable[[str], None]) -> tuple[str, bool]:
    """One round. Returns a line on what it changed, and whether it left work for another."""
    has_more = False
    try:
        done = labelling.teach_and_publish(folder, warn, seconds=_ROUND_SECONDS)
    except (RpcaError, OSError) as error:
        warn(said := f"the labels are saved, but the tables and copies do not follow them yet: {error}")
    else:
        said = f"{done['account'].rstrip('.')}. {done['said']}"
        has_more = done["has_more"]
    return f"{said[0].upper()}{said[1:]}.", has_more


class Teacher:
    """Its process starts with the first round, and ends when this one does, however that ends."""

    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self._folder, self._warn = folder, warn
        self._pipe: Connection | None = None

    def __call__(self) -> tuple[str, bool]:
        if self._pipe is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, far_end = context.Pipe()
            context.Process(target=_serve, args=(far_end,), daemon=True).start()
            far_end.close()
        try:
            self._pipe.send(self._folder)
            result, warnings = self._pipe.recv()
        except (EOFError, OSError):
            warnings = ["The labels are saved, but learning from them failed; the next one tries again."]
            self._pipe, result = None, (warnings[0], False)
        for warning in warnings:
            self._warn(warning)
        return result


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # After Ctrl-C there is a last round to do.
    if sys.platform != "win32":
        os.nice(10)  # On a large card a round takes seconds, and the next label must not wait for a core.
    with suppress(EOFError, ConnectionError):
        while True:
            warnings: list[str] = []
            pipe.send((teach(pipe.recv(), warnings.append), warnings))
