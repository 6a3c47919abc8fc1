"""What a task needs of its thread: libraries that start no others, and word that it is no longer wanted."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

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


def check_cancelled(*progress: object) -> None:
    """End a long task early once its map is abandoned. It serves as a `Progress`."""
    abandoned = getattr(_worker, "abandoned", None)
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def cancel_on(abandoned: threading.Event) -> None:
    """Have `check_cancelled` watch this event on the calling thread."""
    _worker.abandoned = abandoned
