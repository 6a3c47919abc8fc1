"""Work on a Dask cluster whose workers share this machine's storage. Tasks carry paths, never pixels."""

import functools
import importlib.metadata
import logging
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from rpca_cli.core.errors import InputError, RpcaError, UsageError
from rpca_cli.core.execution.executor import Executor, Submit
from rpca_cli.core.execution.threads import single_threaded, starting_workers, usable_cores

CONNECT_SECONDS = 10.0
WORKER_WAIT_SECONDS = 60.0
_POLL_SECONDS = 1.0
_DISTRIBUTION = "rpca-cli"
_QUIET = {
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.worker.profile.enabled": False,
}


@contextmanager
def open_cluster(scheduler: str, jobs: int | None) -> Iterator["ClusterExecutor"]:
    if scheduler != "local" and not scheduler.rpartition(":")[2].isdigit():
        raise UsageError(f"--scheduler takes `local` or tcp://HOST:PORT, not {scheduler!r}")
    try:
        import dask.config
        import distributed
    except ImportError:
        raise UsageError(
            '--scheduler needs the dask extra: in the checkout, `pip install ".[dask]"`'
        ) from None

    # Dask logs tracebacks for failures that we report in one line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL + 1)
    with ExitStack() as cleanup:
        cleanup.enter_context(dask.config.set(_QUIET))
        address = cleanup.enter_context(_local_cluster(jobs)) if scheduler == "local" else scheduler
        try:
            client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RpcaError(
                f"cannot reach a Dask scheduler at {scheduler}; check the address, "
                "and that `dask scheduler` is running there"
            ) from error
        cleanup.callback(_close, client)
        yield ClusterExecutor(client, scheduler)


def _local_cluster(jobs: int | None) -> Any:
    from distributed import LocalCluster

    with starting_workers():
        return LocalCluster(
            n_workers=jobs or usable_cores(),
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL + 1,
        )


def _close(client: Any) -> None:
    with suppress(OSError, CancelledError):
        client.close(timeout=CONNECT_SECONDS)


class ClusterExecutor(Executor):
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._threads, self._counted_at = 0, 0.0
        self._wait_for_workers()
        self._require_our_version()

    def require_shared(self, paths: Iterable[str | Path]) -> None:
        for path in paths:
            for worker, seen in self._ask_workers(os.path.exists, str(path)).items():
                if seen is False:
                    raise InputError(
                        f"the worker {worker} cannot see {path}; "
                        "put the frames and results on storage that every worker has at the same path"
                    )

    def _require_our_version(self) -> None:
        ours = importlib.metadata.version(_DISTRIBUTION)
        for worker, theirs in self._ask_workers(importlib.metadata.version, _DISTRIBUTION).items():
            if theirs != ours and not isinstance(theirs, OSError):
                raise RpcaError(f"the worker {worker} lacks {_DISTRIBUTION} {ours}; install it there")

    def _ask_workers(self, question: Callable[[str], object], subject: str) -> dict[str, object]:
        with self._talking():
            return self._client.run(question, subject, on_error="return")

    def _wait_for_workers(self) -> None:
        deadline = time.monotonic() + WORKER_WAIT_SECONDS
        while not self._count_threads():
            if time.monotonic() > deadline:
                raise RpcaError(
                    f"the scheduler at {self._address} has no workers; start some with `dask worker`"
                )
            time.sleep(_POLL_SECONDS / 5)

    def _count_threads(self) -> int:
        with self._talking():
            self._threads, self._counted_at = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # A closed client raises anything from OSError to AttributeError.
            raise self._lost() from error

    def _lost(self) -> RpcaError:
        return RpcaError(f"lost the scheduler at {self._address}; start it again and rerun")

    def _tasks_at_once(self, task_bytes: int) -> int:
        if time.monotonic() > self._counted_at + _POLL_SECONDS:
            self._count_threads()
        return 3 * max(self._threads, 1)

    @contextmanager
    def _submitting(
        self, work: Callable[[Any], Any], pending: deque[Any], processes: int
    ) -> Iterator[Submit]:
        # A task, unlike scattered data, is computed again if the worker that holds it dies.
        shared = self._submit(pickle.loads, pickle.dumps(work))
        try:
            yield lambda task: self._submit(_run, shared, pickle.dumps(task))
        finally:
            # Dask cancels a task when its last future is dropped.
            pending.clear()

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._talking():
            return self._client.submit(function, *arguments, pure=False)

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        while True:
            try:
                return pickle.loads(future.result(timeout=_POLL_SECONDS))
            except TimeoutError:
                self._wait_for_workers()
            except KilledWorker as error:
                raise RpcaError(
                    "one task killed several workers in a row; give them more memory, or use --scale"
                ) from error
            except (CancelledError, OSError) as error:
                raise self._lost() from error


def _run(work: Callable[[Any], Any], task: bytes) -> bytes:
    """Tasks and results travel as bytes, so that Dask does not search them for futures and keys."""
    _hold_libraries_to_one_thread()
    return pickle.dumps(work(pickle.loads(task)))


@functools.cache
def _hold_libraries_to_one_thread() -> ExitStack:
    """For the rest of the worker's life: the cache keeps the context open."""
    held = ExitStack()
    held.enter_context(single_threaded())
    return held
