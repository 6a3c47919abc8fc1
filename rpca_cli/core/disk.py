"""Every change to the disk. All but tidying is done inside `changing`, where a failure gets its message."""

import errno
import filecmp
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from rpca_cli.core.errors import RpcaError, UsageError

_UNSUPPORTED = (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.EINVAL, errno.ENOTTY)
_PAUSES = (0.02, 0.1, 0.4, 1.0)


@contextmanager
def changing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        remedy = "check the path, its permissions and free space"
        if isinstance(error, PermissionError):
            remedy = "check its permissions, and close any program that has it open"
        raise RpcaError(f"cannot write {path}: {error.strerror or error}; {remedy}") from error


def require_writable(folder: Path) -> None:
    """Fail before a long computation, rather than after it, if `folder` can be neither written nor made."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if os.path.isfile(nearest):  # noqa: PTH113 (pathlib raises for a folder that may not be entered)
        raise UsageError(f"{nearest} is a file, where a folder is needed; choose another output")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise RpcaError(f"cannot write in {nearest}; check its permissions, or choose another output")


def make_folder(path: Path) -> None:
    with changing(path):
        path.mkdir(parents=True, exist_ok=True)


def write(path: Path, content: bytes, *, sync: bool = False, append: bool = False) -> None:
    """Write in place, making the folder if need be. For staged files, and tables that only grow."""
    if not os.path.isdir(os.path.dirname(path)):  # noqa: PTH112, PTH120 (pathlib triples the cost)
        make_folder(path.parent)
    with changing(path), path.open("ab" if append else "wb") as file:
        file.write(content)
        if sync:
            file.flush()
            _flush(file.fileno())


def _flush(descriptor: int) -> None:
    """On macOS `fsync` leaves the data in the drive's own cache. A share may refuse the stronger call."""
    with _if_supported():
        os.fsync(descriptor)
    if sys.platform != "win32":
        import fcntl

        if full := getattr(fcntl, "F_FULLFSYNC", None):
            with _if_supported():
                fcntl.fcntl(descriptor, full)


def are_same(one: Path, other: Path) -> bool:
    """Whether two files can be read, and are equal in all their bytes. Where it can, it reads `other` from
    its disk and not from the system's memory."""
    with suppress(OSError):
        if other.is_file() and one.stat().st_size == other.stat().st_size:
            with one.open("rb") as first, other.open("rb") as second:
                if hasattr(os, "posix_fadvise"):
                    with suppress(OSError):
                        os.posix_fadvise(second.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                while (block := first.read(1 << 20)) == second.read(1 << 20):
                    if not block:
                        return True
    return False


def move(source: Path, target: Path) -> None:
    with changing(target):
        _rename(source, target)


def _rename(source: Path, target: Path) -> None:
    """Windows refuses while a virus scanner, an indexer or a viewer has either file open, so it waits."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


def remove(path: Path) -> None:
    with changing(path):
        path.unlink(missing_ok=True)


def move_across(source: Path, target: Path, shown: Path | None = None) -> None:
    """As `move`, also to another disk, since a folder such as masks/ may be a link to one."""
    with changing(shown or target):
        _move_across(source, target)


def move_if_different(source: str, target: str) -> None:
    """As `move_across`, unless `source` is gone. A file that would stay the same is only dated anew,
    which is several times faster than replacing it."""
    with suppress(OSError):
        if filecmp.cmp(source, target, shallow=False):
            os.utime(target)
            return
    if os.path.lexists(source):
        move_across(Path(source), Path(target))


def move_back(source: Path, target: Path) -> None:
    """Undo a move after a failure, which is the error to report should this fail too."""
    with suppress(OSError):
        _move_across(source, target)


def _move_across(source: Path, target: Path) -> None:
    if not os.path.isdir(os.path.dirname(target)):  # noqa: PTH112, PTH120 (pathlib triples the cost)
        target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # Without dates and permissions, which a share may refuse.
        shutil.move(source, target, copy_function=shutil.copyfile)


def discard(path: Path) -> None:
    """Tidy away a file or folder of our own. What cannot be removed now only takes up space."""
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()


def discard_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def discard_empty_parents(folder: Path, names: Iterable[str]) -> None:
    """Remove the folders below `folder` that held these files, if nothing else is in them."""
    parents = {parent for name in names for parent in PurePath(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        discard_if_empty(folder / parent)


def is_below(name: str) -> bool:
    """Whether a path from a stored list stays within the folder that it is joined to."""
    return not PurePath(name).anchor and ".." not in PurePath(name).parts


def takes_name(folder: Path, file: str) -> bool:
    """Whether the disk of `folder` takes this relative path, tried in a folder that is then removed."""
    trial = next(path for path in (folder, *folder.absolute().parents) if path.is_dir()) / _temporary_name()
    try:
        (trial / file).parent.mkdir(parents=True)
        (trial / file).touch()
        # Windows takes some names, and means by them a device, a stream of another file, or a subfolder.
        return file.rpartition("/")[2] in os.listdir((trial / file).parent)  # noqa: PTH208
    except (OSError, ValueError) as error:
        # Writing the file itself will report a full disk.
        return getattr(error, "errno", None) in (errno.ENOSPC, errno.EROFS)
    finally:
        discard(trial)


def _temporary_name() -> str:
    return f".rpca-{os.urandom(6).hex()}.tmp"


def copy_permissions(source: Path, target: Path) -> None:
    with changing(source), _if_supported():
        shutil.copymode(source, target)


def set_modified(path: Path, nanoseconds: int | None) -> None:
    """None is now. Some network shares refuse, which only costs a date."""
    with changing(path), _if_supported():
        os.utime(path) if nanoseconds is None else os.utime(path, ns=(nanoseconds, nanoseconds))


@contextmanager
def _if_supported() -> Iterator[None]:
    """CIFS refuses what it lacks with EPERM, and GVFS and other FUSE mounts with one of the others."""
    try:
        yield
    except OSError as error:
        if not isinstance(error, PermissionError) and error.errno not in _UNSUPPORTED:
            raise


def append_whole(path: Path, content: bytes) -> None:
    """Add to the end of a file. A full disk leaves it as it was."""
    size = path.stat().st_size
    try:
        write(path, content, sync=True, append=True)
    except BaseException:
        with suppress(OSError):
            os.truncate(path, size)
        raise


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file so that readers see the old or the new one whole, after a power cut too."""
    with replacing(path) as temporary:
        write(temporary, content, sync=True)
    sync_folder(path.parent)


def copy_atomically(source: Path, target: Path, is_right: Callable[[Path], bool] = bool) -> None:
    """Copy the content, synced, and the modification time, which may be a photograph's only date."""
    make_folder(target.parent)
    with replacing(target) as temporary:
        with changing(target):
            shutil.copyfile(source, temporary)
        write(temporary, b"", sync=True, append=True)
        with changing(target):
            set_modified(temporary, source.stat().st_mtime_ns)
        if not is_right(temporary):
            raise RpcaError(f"the copy {target} does not read as {source} does; check both disks")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a hidden name to write to, which replaces `path` unless the block raises."""
    temporary = path.with_name(_temporary_name())
    try:
        with standing_for(temporary, path):
            yield temporary
            move(temporary, path)
    finally:
        discard(temporary)


@contextmanager
def standing_for(temporary: Path, path: Path) -> Iterator[None]:
    """Make errors speak of the path that the user knows."""
    try:
        yield
    except RpcaError as error:
        raise type(error)(str(error).replace(str(temporary), str(path))) from error


def sync_folder(path: Path) -> None:
    """Make renames durable. Windows and some network file systems cannot, and need not."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _flush(descriptor)
        finally:
            os.close(descriptor)
