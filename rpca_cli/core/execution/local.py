"""Work on this machine's cores, in threads: NumPy, OpenCV and the decoders release the GIL.

For work that holds it, all threads but one hand their tasks to a process each.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from rpca_cli.core.execution.executor import Executor, Submit
from rpca_cli.core.execution.threads import cancel_on, check_cancelled, single_threaded, usable_cores
from rpca_cli.core.memory import machine_memory

if TYPE_CHECKING:
    from rpca_cli.core.execution.processes import WorkerProcess

# Without --jobs, each core may take this much, but all of them only a share of the machine's memory.
_BYTES_PER_CORE, _LEAST_BYTES, _MOST_MEMORY_SHARE = 250_000_000, 500_000_000, 0.25
_BYTES_PER_PROCESS = 150_000_000


class LocalExecutor(Executor):
    def __init__(self, pool: ThreadPoolExecutor, jobs: int | None) -> None:
        self._pool, self._chosen_jobs = pool, jobs
        self._jobs = jobs or usable_cores()
        self._memory = max(
            _LEAST_BYTES, min(self._jobs * _BYTES_PER_CORE, _MOST_MEMORY_SHARE * machine_memory())
        )
        self._prepared: list[WorkerProcess] = []

    def prepare(self, processes: int, modules: Sequence[str]) -> None:
        for _ in range(self._affordable(processes) - len(self._prepared)):
            from rpca_cli.core.execution.processes import WorkerProcess

            self._prepared.append(WorkerProcess(modules))

    def close(self) -> None:
        """End the processes that were prepared and not used."""
        while self._prepared:
            self._prepared.pop().close()

    def _affordable(self, processes: int) -> int:
        most = min(processes, self._jobs - 1)
        return most if self._chosen_jobs else min(most, int(self._memory // _BYTES_PER_PROCESS))

    def require_shared(self, paths: Iterable[str | Path]) -> None:
        """Threads and children see what this process sees."""

    @contextmanager
    def _submitting(
        self, work: Callable[[Any], Any], pending: deque[Future[Any]], processes: int
    ) -> Iterator[Submit]:
        abandoned, idle = threading.Event(), SimpleQueue[Callable[[Any], Any]]()

        def run(task: Any) -> Any:
            cancel_on(abandoned)
            worker = idle.get()
            try:
                check_cancelled()
                return worker(task)
            finally:
                idle.put(worker)

        with single_threaded(), ExitStack() as cleanup:
            self.prepare(processes, ())
            children = [
                cleanup.enter_context(closing(self._prepared.pop().assign(work)))
                for _ in range(self._affordable(processes))
            ]
            self.close()
            workers: list[Callable[[Any], Any]] = [work, *children] if children else [work] * self._jobs
            for worker in workers:
                idle.put(worker)
            try:
                yield lambda task: self._pool.submit(run, task)
            finally:
                abandoned.set()
                for child in children:
                    child.stop()
                # Not by the futures, since Ctrl-C may come between a task's start and its becoming `pending`.
                for worker in [idle.get() for _ in workers]:
                    idle.put(worker)

    def _tasks_at_once(self, task_bytes: int) -> int:
        affordable = max(1, int(self._memory // max(task_bytes, 1)))
        return 2 * self._jobs if self._chosen_jobs or affordable >= self._jobs else affordable

    def _result(self, future: Future[Any]) -> Any:
        return future.result()
