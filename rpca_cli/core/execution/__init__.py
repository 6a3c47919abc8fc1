"""Running a function over many tasks, in order and in bounded memory, on this machine or on Dask."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from rpca_cli.core.execution.executor import Executor, chunk_length, chunks_of
from rpca_cli.core.execution.local import LocalExecutor
from rpca_cli.core.execution.threads import check_cancelled, single_threaded, usable_cores

__all__ = [
    "Executor",
    "check_cancelled",
    "chunk_length",
    "chunks_of",
    "open_executor",
    "single_threaded",
    "usable_cores",
]


@contextmanager
def open_executor(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """This machine's cores, or the Dask cluster that `scheduler` names: `local` or an address."""
    if scheduler is None:
        with ThreadPoolExecutor(jobs or usable_cores()) as pool, closing(LocalExecutor(pool, jobs)) as local:
            yield local
    else:
        from rpca_cli.core.execution.cluster import open_cluster

        with open_cluster(scheduler, jobs) as cluster:
            yield cluster
