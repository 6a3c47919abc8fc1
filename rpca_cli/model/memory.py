"""What a method will need, estimated before any frame is read, against what it may have."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rpca_cli.errors import InputError
from rpca_cli.solvers.catalogue import Method
from rpca_cli.solvers.spectrum import LARGEST_EXACT_SIDE, MOST_CHOSEN_RANK

PREVIEW_FRAMES = 48
"""How many frames an online method holds at once, to find its start."""


def machine_memory(root: Path = Path("/")) -> int:
    """The machine's memory in bytes, or the lowest limit of a control group that this process is in."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    groups = [PurePosixPath("/")]
    with suppress(OSError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        groups += [PurePosixPath(line.split(":", 2)[-1]) for line in lines]
    for group in {level for own in groups for level in (own, *own.parents)}:
        for name in (f"{group}/memory.max", f"memory/{group}/memory.limit_in_bytes"):
            # No such controller, or the word "max" for no limit.
            with suppress(OSError, ValueError):
                limits.append(int(Path(f"{root}/sys/fs/cgroup/{name}").read_text()))
    return min(limits)


def estimate(method: Method, streams: bool, length: int, frames: int, rank: int | None) -> int:
    """Bytes at the peak: copies of X, the k×k systems of the least-squares core, and a product matrix."""
    rank = rank or min(MOST_CHOSEN_RANK, frames)
    if streams:
        return 4 * length * (8 * min(frames, PREVIEW_FRAMES) + 16 * rank)
    side = min(length, frames)
    product = side if side <= LARGEST_EXACT_SIDE or method.name == "pcp" else 0
    per_row = 12 * rank + (3 * rank * (rank + 1) // 2 if method.takes or method.robust_to else 0)
    return 4 * (method.copies * length * frames + per_row * (length + frames) + 10 * product**2)


def require_memory(
    method: Method, streams: bool, length: int, frames: int, rank: int | None, limit: int | None
) -> None:
    needed, allowed = estimate(method, streams, length, frames, rank), limit or machine_memory() // 2
    if needed > allowed:
        others = (
            ""
            if streams
            else " use a streaming method (auto, oja, xu-yuille, or em with --param mode=online),"
        )
        raise InputError(
            f"{method.name} needs about {_amount(needed)} for {frames} frames of {length} values, over the limit "
            f"of {_amount(allowed)}; shrink the frames with --scale,{others} or raise --max-memory"
        )


def _amount(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
