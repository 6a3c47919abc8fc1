"""The memory that learning may use, and how freed memory is kept."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import LearnSettings

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """glibc hands each frame's arrays back to the kernel, and the next frame pays to fault them in again.

    On full-HD stills that is a tenth of the processor time. Threads share their freed memory, which lowers
    the peak by a third.
    """
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_ARENA_MAX, 1 + (os.cpu_count() or 1) // 4)


def release_freed_memory() -> None:
    """Hand back what `keep_freed_memory` has kept. Python's own small objects cannot use it."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def machine_memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or the lowest limit of a control group that this process is in."""
    limits = [_physical_memory()]
    groups = [PurePosixPath("/")]
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        groups += [PurePosixPath(line.split(":", 2)[-1]) for line in lines]
    for group in {level for innermost in groups for level in (innermost, *innermost.parents)}:
        for name in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):
            # No such controller, or the word "max" for no limit.
            with suppress(OSError, ValueError):
                limits.append(int(Path(f"{root}/sys/fs/cgroup/{name}").read_text()))
    return min(limits)


def _physical_memory() -> int:
    """In bytes. Where the system does not say, there is no limit."""
    with suppress(AttributeError, ValueError, OSError):
        if (pages := os.sysconf("SC_PHYS_PAGES")) > 0:
            return pages * os.sysconf("SC_PAGE_SIZE")
    if windows := getattr(ctypes, "windll", None):
        # MEMORYSTATUSEX: its own size and the load in 32 bits each, then seven sizes, the total first.
        status = (ctypes.c_uint64 * 8)(64)
        if windows.kernel32.GlobalMemoryStatusEx(status):
            return int(status[1])
    return sys.maxsize


def require_within_limit(settings: LearnSettings, needed: int, work: str, remedy: str) -> None:
    """Refuse to learn if `needed` bytes are over --max-memory, by default half of the machine's."""
    allowed = settings.max_memory or machine_memory() // 2
    if needed > allowed:
        raise InputError(
            f"{settings.method} needs about {_amount(needed)} for {work}, over the limit of "
            f"{_amount(allowed)}; {remedy} or raise --max-memory"
        )


def _amount(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
