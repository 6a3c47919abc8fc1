"""Work on this machine's cores. NumPy, OpenCV and the decoders release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from rpca_cli.execution.executor import Executor, Submit

# Without --jobs, large frames get fewer threads, so that more cores do not mean more memory.
_DEFAULT_MEMORY_BYTES = 500_000_000

_worker = threading.local()


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return cv2.getNumberOfCPUs()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS and OpenCV to the calling thread: the parallelism is ours, and sums keep one order."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before)


def check_cancelled(*progress: object) -> None:
    """End a long task early once its map is abandoned. It serves as a `Progress`."""
    abandoned = getattr(_worker, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


class ThreadExecutor(Executor):
    def __init__(self, pool: ThreadPoolExecutor, jobs: int | None) -> None:
        self._pool, self._chosen_jobs = pool, jobs
        self._jobs = jobs or usable_cores()

    def require_shared(self, paths: Iterable[str | Path]) -> None:
        """Threads see what their process sees."""

    @contextmanager
    def _submitting(self, work: Callable[[Any], Any], pending: deque[Future[Any]]) -> Iterator[Submit]:
        abandoned = threading.Event()

        def run(task: Any) -> Any:
            _worker.abandoned = abandoned
            check_cancelled()
            return work(task)

        with single_threaded():
            try:
                yield lambda task: self._pool.submit(run, task)
            finally:
                abandoned.set()
                wait([future for future in pending if not future.cancel()])

    def _tasks_at_once(self, task_bytes: int) -> int:
        affordable = max(1, _DEFAULT_MEMORY_BYTES // max(task_bytes, 1))
        return 2 * self._jobs if self._chosen_jobs or affordable >= self._jobs else affordable

    def _result(self, future: Future[Any]) -> Any:
        return future.result()
