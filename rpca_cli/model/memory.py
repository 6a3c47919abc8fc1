"""What a method will need, estimated before any frame is read, against what it may have."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from rpca_cli.background import learning_bytes
from rpca_cli.errors import InputError
from rpca_cli.model.settings import LearnSettings
from rpca_cli.solvers.catalogue import METHODS, Method
from rpca_cli.solvers.spectrum import LARGEST_EXACT_SIDE, MOST_CHOSEN_RANK

_PREVIEW_VALUES = 1 << 25


def preview_frames(length: int) -> int:
    """How many frames an online method holds at once, to find its start."""
    return min(max(_PREVIEW_VALUES // length, 12), 48)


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


def estimate(method: Method, params: Mapping[str, Any], length: int, frames: int, rank: int | None) -> int:
    """Bytes at the peak: copies of X, the k×k systems of the least-squares core, and a product matrix."""
    rank = rank or min(MOST_CHOSEN_RANK, frames)
    if method.streams(params):
        return 4 * length * (6 * min(frames, preview_frames(length)) + 14 * rank)
    side = min(length, frames)
    product = side if side <= LARGEST_EXACT_SIDE or method.name == "pcp" else 0
    systems = 3 * rank * (rank + 1) // 2 * frames if method.takes or method.robust_to else 0
    return 4 * ((method.copies_held(params) * frames + 12 * rank) * length + systems + 10 * product**2)


def require_memory(settings: LearnSettings, length: int, frames: int) -> None:
    method = METHODS[settings.method]
    params = method.completed(settings.params)
    needed = estimate(method, params, length, frames, settings.rank)
    allowed = settings.max_memory or machine_memory() // 2
    if needed > allowed:
        streaming = " use a streaming method (auto, oja, xu-yuille, or em with --param mode=online),"
        raise InputError(
            f"{method.name} needs about {_amount(needed)} for {frames} frames of {length} values, over the "
            f"limit of {_amount(allowed)}; shrink the frames with --scale,"
            f"{'' if method.streams(params) else streaming} or raise --max-memory"
        )


def require_memory_for_auto(settings: LearnSettings, shape: tuple[int, ...], frames: int) -> None:
    """With no options, `auto` needs little and is never refused."""
    needed = learning_bytes(shape, frames, settings.scale)
    allowed = settings.max_memory or machine_memory() // 2
    if needed > allowed and (settings.max_memory or settings.scale):
        raise InputError(
            f"auto may need {_amount(needed)} to learn from these frames, over the limit of "
            f"{_amount(allowed)}; choose a smaller --scale, or raise --max-memory"
        )


def _amount(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.3g} MB"
