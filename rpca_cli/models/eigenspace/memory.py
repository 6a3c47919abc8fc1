"""The memory that a published method will need, estimated before any frame is read."""

from collections.abc import Mapping
from typing import Any

from rpca_cli.core.memory import require_within_limit
from rpca_cli.core.records import LearnSettings
from rpca_cli.solvers.catalogue import Method
from rpca_cli.solvers.rank import MOST_CHOSEN_RANK
from rpca_cli.solvers.spectrum import LARGEST_EXACT_SIDE

_PREVIEW_VALUES = 1 << 25


def preview_frames(length: int) -> int:
    """How many frames an online method holds at once, to find its start."""
    return min(max(_PREVIEW_VALUES // length, 12), 48)


def estimate(method: Method, params: Mapping[str, Any], length: int, frames: int, rank: int | None) -> int:
    """Bytes at the peak: copies of X, the k×k systems of the least-squares core, and a product matrix."""
    rank = rank or min(MOST_CHOSEN_RANK, frames)
    if method.streams(params):
        return 4 * length * (6 * min(frames, preview_frames(length)) + 14 * rank)
    side = min(length, frames)
    product = side if side <= LARGEST_EXACT_SIDE or method.name == "pcp" else 0
    systems = 3 * rank * (rank + 1) // 2 * frames if method.takes or method.robust_to else 0
    return 4 * ((method.copies_held(params) * frames + 12 * rank) * length + systems + 10 * product**2)


def require_memory(method: Method, settings: LearnSettings, length: int, frames: int) -> None:
    needed = estimate(method, settings.params, length, frames, settings.rank)
    streaming = " use a streaming method (auto, oja, xu-yuille, or em with --param mode=online),"
    remedy = f"shrink the frames with --scale,{'' if method.streams(settings.params) else streaming}"
    require_within_limit(settings, needed, f"{frames} frames of {length} values", remedy)
