"""Finding where a camera was re-aimed, which takes the frames in order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from rpca_cli.records import Judgement, Verdict
from rpca_cli.store.tables import FrameResult

Judged = TypeVar("Judged", Judgement, FrameResult)


def marking_moves(
    judged: Iterable[Judged], on_first: Callable[[Judged], None] | None = None
) -> Iterator[Judged]:
    """Give the first frame of each new view the verdict `camera-moved`. It keeps its mask."""
    view = None
    for frame in judged:
        if frame.verdict in (Verdict.EMPTY, Verdict.OBJECTS):
            moved, view = view not in (None, frame.view), frame.view
            if moved:
                frame = replace(frame, verdict=Verdict.CAMERA_MOVED, reason="the view changes at this frame")
                if on_first:
                    on_first(frame)
                on_first = None
        yield frame
