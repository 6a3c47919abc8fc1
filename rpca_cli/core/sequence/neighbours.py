"""Splitting a sequence into chunks that can see their neighbours, and walking through such a chunk."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Generic, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Chunk(Generic[Item]):
    """Consecutive items. Results are wanted for those at the places in `wanted`; the others are its halo."""

    items: list[Item]
    wanted: range


def batched(items: Iterable[Item], length: int) -> Iterator[list[Item]]:
    """Python's own comes with 3.12."""
    rest = iter(items)
    while batch := list(islice(rest, length)):
        yield batch


def chunks_with_halo(
    items: Iterable[Item],
    length: int,
    reach: int = 0,
    longest: int = 0,
    run_of: Callable[[Item], object] = lambda item: None,
) -> Iterator[Chunk[Item]]:
    """Each item is wanted of one chunk, which also holds up to `reach` items on either side.

    Items with the same `run_of` are cheap to read only from the first of them on, as after a video's key
    frame. A chunk grows from `length` up to `longest` so that the next one, halo and all, begins with a run.
    """
    rest, held, start = iter(items), list[Item](), 0

    def is_inside_run(at: int) -> bool:
        return 0 < at < len(held) and (run := run_of(held[at])) is not None and run == run_of(held[at - 1])

    while True:
        held = [*held, *islice(rest, max(start + max(length, longest) + reach - len(held), 0))]
        stop = min(start + length, len(held))
        if stop == start:
            return
        while stop < min(start + longest, len(held)) and is_inside_run(stop - reach):
            stop += 1
        yield Chunk(held[: stop + reach], range(start, stop))
        start = min(stop, reach)
        held = held[stop - start :]


def wanted_frames(frames: Iterable[Item | None], wanted: range) -> Iterator[Item]:
    """The chunk's frames without its halo, and without the unusable ones, which are None."""
    return (frame for frame in islice(frames, wanted.start, wanted.stop) if frame is not None)


def neighbourhoods(
    frames: Iterable[Item | None], wanted: range, reach: int
) -> Iterator[tuple[list[Item | None], Item, list[Item | None]]]:
    """Each of `wanted_frames`, between the `reach` frames before it and after it, nearest first.

    A neighbour is None if it is unusable or beyond the input's end. Only 2 × reach + 1 frames are held.
    """
    window = deque[Item | None](repeat(None, 2 * reach), 2 * reach + 1)
    for place, latest in enumerate(chain(frames, repeat(None, reach)), -reach):
        window.append(latest)
        if place in wanted and (frame := window[reach]) is not None:
            around = list(window)
            yield around[:reach][::-1], frame, around[reach + 1 :]
