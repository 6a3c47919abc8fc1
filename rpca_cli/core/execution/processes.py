"""A worker process, for work in calls so short that threads would mostly wait for Python's GIL.

It is a fresh interpreter on two pipes. `multiprocessing` would run the caller's script again, or fork its
locks into a child that can outlive it.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from queue import SimpleQueue
from typing import IO, Any

from rpca_cli.core.errors import RpcaError
from rpca_cli.core.execution.threads import single_threaded
from rpca_cli.core.memory import keep_freed_memory

# On import, these would start a thread for each core in every worker.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerProcess:
    """Runs its work on one task at a time. It ends when it is stopped, or when this process does.

    It imports `modules` as it starts, which may be long before it is given work.
    """

    def __init__(self, modules: Sequence[str] = ()) -> None:
        self._unsent: list[bytes] = []
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", *modules],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            # Errors come back through the pipe, and Ctrl-C is the parent's to report.
            stderr=None if os.environ.get("RPCA_DEBUG") else subprocess.DEVNULL,
            env={**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )

    def assign(self, work: Callable[[Any], Any]) -> "WorkerProcess":
        """Once, before its first task."""
        # Pickled now: once tasks run, another thread may be filling the model's cached properties.
        self._unsent = [pickle.dumps(work)]
        return self

    def __call__(self, task: Any) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            while self._unsent:
                pickle.dump(self._unsent.pop(), requests)
            _send(task, requests)
            result, error = pickle.loads(pickle.load(replies))
        except (OSError, EOFError, pickle.UnpicklingError) as cause:
            raise RpcaError("a worker process ended, perhaps for lack of memory; try --jobs 1") from cause
        if error:
            raise error
        return result

    def stop(self) -> None:
        """End it at once, even in the middle of a task."""
        self._process.kill()

    def close(self) -> None:
        self.stop()
        with suppress(OSError):
            self._process.__exit__(None, None, None)
        self._process.wait()


def _send(message: object, pipe: IO[bytes]) -> None:
    # As bytes, so that taking a message off the pipe imports nothing and cannot fail.
    pickle.dump(pickle.dumps(message), pipe)
    pipe.flush()


def serve() -> None:
    """The worker's side. The first message is the work, and each further one is a task."""
    # The pipes move off the standard streams, which libraries print to and, on Windows, wait for.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in 0, 1:
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    messages: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(requests))
        finally:
            # The parent has gone, and its lock on the results with it, so nothing more may be written.
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    keep_freed_memory()
    for module in sys.argv[1:]:
        import_module(module)
    work = pickle.loads(messages.get())
    with single_threaded():
        while True:
            try:
                _send((work(pickle.loads(messages.get())), None), replies)
            except Exception as error:
                _send((None, error), replies)
