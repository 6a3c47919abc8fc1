"""One lock for each result folder and one for each model, which every command that writes them takes.

The system drops a lock when its process ends, however it ends. A thread may take its own lock again.
"""

import errno
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import BusyError
from rpca_cli.results.store.documents import PRIVATE_FOLDER

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
# Another run may hold a lock for a moment, only to see whether the disk has locks.
_TRIAL_SECONDS, _LONGEST_SECONDS = 0.05, 600
_record_locks: dict[int, bool] = {}
_held: set[tuple[int, Path]] = set()


def holding_folder(folder: Path, keep_file: bool = False) -> AbstractContextManager[None]:
    return _holding(folder.resolve() / PRIVATE_FOLDER / "lock", folder, keep_file)


def holding_model(model: Path, keep_file: bool = False) -> AbstractContextManager[None]:
    real = model.resolve()
    return _holding(real.with_name(f".{real.name}.lock"), model, keep_file)


def holding_tables(folder: Path) -> AbstractContextManager[None]:
    """The lock for publishing. Labelling may go on beside a run, so this one waits for its turn."""
    return _holding(folder.resolve() / PRIVATE_FOLDER / "tables.lock", folder, True, _LONGEST_SECONDS)


@contextmanager
def _holding(file: Path, shown: Path, keep_file: bool, patience: float = _TRIAL_SECONDS) -> Iterator[None]:
    """Unless `keep_file`, the lock's file and any empty folders made for it are removed afterwards."""
    claim = threading.get_ident(), file
    if claim in _held:
        yield
        return
    made = [] if keep_file else [path for path in (file, *file.parents) if not os.path.lexists(path)]
    try:
        lock = _acquired(file, shown, patience)
        _held.add(claim)
        try:
            yield
        finally:
            _held.remove(claim)
            if made:
                disk.discard(file)
            lock.release()
    finally:
        for folder in made[1:]:
            disk.discard_if_empty(folder)


def _acquired(file: Path, shown: Path, patience: float) -> Any:
    import filelock

    disk.make_folder(file.parent)
    remedy = "try again when it has finished"
    with disk.changing(file):
        # On a share without locks, a file's presence is the lock. So it cannot be a file that is kept.
        if _takes_lock(file, "flock", os.O_RDWR | os.O_CREAT):
            lock: Any = filelock.FileLock(file)
        else:
            lock = filelock.SoftFileLock(f"{file}.held")
            remedy += f", or delete {lock.lock_file} if there is none"
        try:
            lock.acquire(timeout=patience, poll_interval=0.02)
        except filelock.Timeout:
            raise BusyError(f"another run is using {shown}; {remedy}") from None
    return lock


def has_record_locks(file: Path) -> bool:
    """Whether the file's disk has the locks that SQLite takes.

    Each disk is tried only once, before SQLite holds any there, since closing a file drops the locks on it.
    """
    with suppress(OSError):
        device = file.stat().st_dev
        if device not in _record_locks:
            _record_locks[device] = _takes_lock(file, "lockf", os.O_RDONLY)
        return _record_locks[device]
    return True


def _takes_lock(file: Path, call: str, mode: int) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    descriptor = os.open(file, mode, 0o666)
    try:
        getattr(fcntl, call)(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    finally:
        os.close(descriptor)
    return True


def break_if_abandoned(lock: Path) -> None:
    """Remove a lock's file if it is older than any transaction, and so was left by a killed run."""
    with suppress(OSError):
        if time.time() - lock.stat().st_mtime > _LONGEST_SECONDS:
            disk.discard(lock)
