"""Counting cores, keeping the libraries to one thread each, and cancelling a task."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager

import cv2
from threadpoolctl import threadpool_limits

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


@contextmanager
def starting_workers() -> Iterator[None]:
    """Processes that are started in this block ignore Ctrl-C, since we stop them, and use one BLAS thread."""
    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
        for name in {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"} - os.environ.keys():
            os.environ[name] = "1"
            undo.callback(os.environ.pop, name)
        yield


def check_cancelled(*progress: object) -> None:
    """End a long task early once its map is abandoned. It serves as a `Progress`."""
    abandoned = getattr(_worker, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def cancel_on(abandoned: threading.Event) -> None:
    """Have `check_cancelled` watch this event on the calling thread."""
    _worker.abandoned = abandoned
