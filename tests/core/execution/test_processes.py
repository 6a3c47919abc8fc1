import os
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest

from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.core.execution import open_executor
from rpca_cli.core.execution.processes import WorkerProcess


def run_code(code):
    """Work that pickles without this module."""
    return partial(eval, code)


def test_tasks_are_shared_with_a_process_and_keep_their_order():
    work, tasks = (
        run_code("n, __import__('os').getpid(), 'this' in __import__('sys').modules"),
        [{"n": n} for n in range(20)],
    )
    with open_executor(2) as executor:
        executor.prepare(5, ["this"])
        with executor.map(work, tasks, processes=5) as results:
            numbers, processes, prepared = zip(*results, strict=True)
    assert numbers == tuple(range(20))
    assert len({*processes, os.getpid()}) == 2 and any(prepared)


def test_a_worker_passes_on_errors_and_is_missed_when_it_dies():
    worker = WorkerProcess().assign(exec)
    try:
        with pytest.raises(InputError, match="no such frame"):
            worker("from rpca_cli.core.errors import InputError; raise InputError('no such frame')")
        with pytest.raises(RpcaError, match="--jobs 1"):
            worker("import os; os._exit(9)")
    finally:
        worker.close()


def test_a_busy_worker_ends_with_its_parent():
    # It holds the inherited stderr open for as long as it lives.
    task = "import os, time; os.write(2, b'busy'); time.sleep(120)"
    script = (
        f"from rpca_cli.core.execution.processes import WorkerProcess; WorkerProcess().assign(exec)({task!r})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as parent:
        assert parent.stderr.read(4) == b"busy"
        parent.kill()
        assert b"Traceback" not in parent.communicate(timeout=60)[1]


def test_work_is_taken_as_it_was_when_assigned():
    """Other threads go on to change it, which would break a later pickling."""
    state = {"a": 1}
    with closing(WorkerProcess().assign(state.get)) as worker:
        state["a"] = 2
        assert worker("a") == 1
