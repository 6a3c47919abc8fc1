"""A worker process, for work in calls so short that threads would mostly wait for Python's GIL."""

import multiprocessing
import os
import pickle
import signal
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from importlib import import_module
from typing import Any

from rpca_cli.core.errors import RpcaError
from rpca_cli.core.execution.threads import single_threaded, starting_workers
from rpca_cli.core.memory import keep_freed_memory

_assigned: list[Callable[[Any], Any]] = []


class WorkerProcess:
    """Runs its work on one task at a time. It imports `modules` as it starts, while a model may be learnt."""

    def __init__(self, modules: Sequence[str] = ()) -> None:
        others = set(multiprocessing.active_children())
        # A forked child would inherit our locks on the results.
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with starting_workers():
            self._pool.submit(_start, modules)
        self._children = set(multiprocessing.active_children()) - others

    def assign(self, work: Callable[[Any], Any]) -> "WorkerProcess":
        """Once, before its first task."""
        # Pickled now: once tasks run, another thread may be filling the model's cached properties.
        self._unsent = [pickle.dumps(work)]
        return self

    def __call__(self, task: Any) -> Any:
        try:
            return self._pool.submit(_run, task, self._unsent.pop() if self._unsent else b"").result()
        except BrokenExecutor as cause:
            raise RpcaError("a worker process ended, perhaps for lack of memory; try --jobs 1") from cause

    def stop(self) -> None:
        """End it at once, even in the middle of a task."""
        for child in self._children:
            child.kill()

    def close(self) -> None:
        self.stop()
        self._pool.shutdown()


def _start(modules: Sequence[str]) -> None:
    def end_with_parent() -> None:
        # The parent's lock on the results has gone with it, so nothing more may be written.
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    warnings.simplefilter("ignore")
    keep_freed_memory()
    for module in modules:
        import_module(module)


def _run(task: Any, work: bytes) -> Any:
    if work:
        _assigned.append(pickle.loads(work))
    with single_threaded():
        return _assigned[-1](task)
