"""usage: killed_at_each_write.py FOLDER ARGUMENT...

Runs a command in FOLDER/1, FOLDER/2 and so on, each a copy of FOLDER/start. The run in folder N gets a real
SIGKILL at its Nth change to the disk. Stops with the first run that finishes.
"""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import tests.running  # noqa: F401 (for speed, it syncs nothing)
from rpca_cli.cli import run
from rpca_cli.core import disk
from rpca_cli.results.sync import dispatch


def die_at(number):
    changing, changes = disk.changing, itertools.count(1)

    def deadly(path):
        if next(changes) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return changing(path)

    disk.changing = deadly


if __name__ == "__main__":
    dispatch.FRAMES_NEEDED = 4
    folder = Path(sys.argv[1])
    # One whole run first, so that the forks need import nothing.
    os.chdir(shutil.copytree(folder / "start", folder / "0"))
    run(sys.argv[2:])
    for number in itertools.count(1):
        os.chdir(shutil.copytree(folder / "start", folder / str(number)))
        if not (child := os.fork()):
            die_at(number)
            os._exit(run(sys.argv[2:]))
        if (code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            sys.exit(code)
