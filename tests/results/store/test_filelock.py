"""What the locks need of filelock, which sets its lower bound."""

import errno
import fcntl
import subprocess
import sys

import pytest

from rpca_cli.core.errors import BusyError
from rpca_cli.results.store.locks import holding_model

DIE_HOLDING = (
    "import filelock, os, sys; lock = filelock.SoftFileLock(sys.argv[1]); lock.acquire(); os._exit(0)"
)


def test_a_killed_run_leaves_no_lock_on_a_share_without_locks(tmp_path, monkeypatch):
    def refuse(*given):
        raise OSError(errno.ENOLCK, "no locks")

    subprocess.run([sys.executable, "-c", DIE_HOLDING, tmp_path / ".m.npz.lock.held"], check=True)
    assert (tmp_path / ".m.npz.lock.held").exists()
    monkeypatch.setattr(fcntl, "flock", refuse)
    with holding_model(tmp_path / "m.npz"):
        pass
    assert not (tmp_path / ".m.npz.lock.held").exists()


def test_a_lock_on_a_file_that_its_last_holder_removed_does_not_count(tmp_path, monkeypatch):
    import filelock

    file, flock, third = tmp_path / ".m.npz.lock", fcntl.flock, filelock.FileLock(tmp_path / ".m.npz.lock")

    def overtaken(descriptor, operation):
        """Between our opening the file and locking it, it is removed and a third run takes a new one."""
        if operation & fcntl.LOCK_EX and "filelock" in sys._getframe(1).f_globals["__name__"]:
            monkeypatch.setattr(fcntl, "flock", flock)
            file.unlink()
            third.acquire()
        flock(descriptor, operation)

    monkeypatch.setattr(fcntl, "flock", overtaken)
    with pytest.raises(BusyError), holding_model(tmp_path / "m.npz"):
        pass
    third.release()
