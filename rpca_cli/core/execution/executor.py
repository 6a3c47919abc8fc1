"""The ordered, bounded map that this machine and Dask share."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")
Submit = Callable[[Any], Any]

_CHUNK_PIXELS = 4_000_000
_CHUNK_FRAMES = 64
_LEAST_FRAMES_WITH_HALO, _FRAMES_PER_NEIGHBOUR = 12, 6


def chunk_length(shape: tuple[int, ...], reach: int = 0) -> int:
    """Frames of this shape in a chunk: a few megapixels, the same however many workers there are.

    A chunk that also reads its neighbours, `reach` on each side, is long enough to be worth them.
    """
    least = max(_LEAST_FRAMES_WITH_HALO, _FRAMES_PER_NEIGHBOUR * reach) if reach else 1
    return min(_CHUNK_FRAMES, max(least, _CHUNK_PIXELS // math.prod(shape[:2])))


def chunks_of(items: Sequence[Task], shape: tuple[int, ...]) -> Iterator[Sequence[Task]]:
    size = chunk_length(shape)
    return (items[start : start + size] for start in range(0, len(items), size))


class Executor(ABC):
    @contextmanager
    def map(
        self,
        work: Callable[[Task], Result],
        tasks: Iterable[Task],
        *,
        task_bytes: int = 0,
        processes: int = 0,
    ) -> Iterator[Iterator[Result]]:
        """Give `work(task)` for each task in order, working only a few tasks ahead of the caller.

        `work` must be picklable and safe to repeat. `task_bytes` is the memory that one task takes.
        `processes` is how many worker processes are worth starting, for work that mostly holds the GIL.
        Leaving the block abandons the tasks that remain.
        """
        waiting = iter(tasks)
        pending: deque[Any] = deque()

        def results(submit: Submit) -> Iterator[Result]:
            while True:
                room = max(0, self._tasks_at_once(task_bytes) - len(pending))
                pending.extend(map(submit, islice(waiting, room)))
                if not pending:
                    return
                result = self._result(pending[0])
                pending.popleft()
                yield result

        with self._submitting(work, pending, processes) as submit:
            yield results(submit)

    def prepare(self, processes: int, modules: Sequence[str]) -> None:  # noqa: B027
        """Start the processes for a `map` that is likely to follow, and have them import these modules."""

    @abstractmethod
    def require_shared(self, paths: Iterable[str | Path]) -> None:
        """Fail unless every worker sees these paths."""

    @abstractmethod
    def _submitting(
        self, work: Callable[[Any], Any], pending: deque[Any], processes: int
    ) -> AbstractContextManager[Submit]:
        """Give the function that starts a task, and afterwards stop those still `pending`."""

    @abstractmethod
    def _tasks_at_once(self, task_bytes: int) -> int: ...

    @abstractmethod
    def _result(self, future: Any) -> Any: ...
