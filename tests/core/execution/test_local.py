import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import cv2
import pytest
from threadpoolctl import threadpool_info

from rpca_cli.core.execution import check_cancelled, chunks_of, local, open_executor


def test_results_keep_their_order_when_tasks_finish_out_of_it():
    second_is_done = threading.Event()

    def work(task):
        assert second_is_done.wait(30) if task == 0 else True
        second_is_done.set()
        return task

    with open_executor(2) as executor, executor.map(work, range(20)) as results:
        assert list(results) == list(range(20))


def test_only_a_few_tasks_are_drawn_ahead():
    tasks = itertools.count()
    with open_executor(3) as executor, executor.map(abs, tasks) as results:
        assert list(itertools.islice(results, 100)) == list(range(100))
    assert next(tasks) <= 106


@pytest.mark.parametrize("gigabytes, at_once", [(2, 4), (16, 33), (256, 128)])
def test_large_frames_occupy_as_many_cores_as_the_memory_allows(monkeypatch, gigabytes, at_once):
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 64)
    monkeypatch.setattr(local, "machine_memory", lambda: gigabytes * 10**9)
    tasks = itertools.count()
    with open_executor() as executor, executor.map(abs, tasks, task_bytes=120_000_000) as results:
        next(results)
    assert next(tasks) == at_once


def test_a_failure_stops_the_long_task_beside_it():
    started, stopped = threading.Event(), threading.Event()

    def work(task):
        if task == 0:
            started.wait(30)
            raise ZeroDivisionError
        started.set()
        try:
            while not stopped.wait(0.001):
                check_cancelled()
        finally:
            stopped.set()

    with open_executor(2) as executor:
        with pytest.raises(ZeroDivisionError), executor.map(work, range(2)) as results:
            next(results)
        assert stopped.is_set()


def test_a_task_that_is_interrupted_as_it_starts_ends_before_the_block_does(monkeypatch):
    started, ended, submit = threading.Event(), threading.Event(), ThreadPoolExecutor.submit

    def work(task):
        started.set()
        ended.wait(0.1)
        ended.set()

    def interrupted(*arguments):
        submit(*arguments)
        started.wait(30)
        raise KeyboardInterrupt

    monkeypatch.setattr(ThreadPoolExecutor, "submit", interrupted)
    with open_executor(2) as executor:
        with pytest.raises(KeyboardInterrupt), executor.map(work, [0]) as results:
            next(results)
        assert ended.is_set()


def test_libraries_use_one_thread_inside_a_task():
    def threads(task):
        blas = [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]
        return {cv2.getNumThreads(), *blas}

    with open_executor(2) as executor, executor.map(threads, [0]) as results:
        assert list(results) == [{1}]


@pytest.mark.parametrize(("shape", "size"), [((240, 320, 3), 52), ((720, 1280), 4), ((3000, 4000, 3), 1)])
def test_chunks_shrink_as_frames_grow(shape, size):
    chunks = list(chunks_of(list(range(70)), shape))
    assert len(chunks[0]) == size
    assert list(itertools.chain(*chunks)) == list(range(70))
