"""The one stage of the pipeline that sees every frame's row, in order."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from rpca_cli.core.records import FrameResult, Verdict

_MOVED = "the camera moved; each view is judged by a background of its own"


class OrderedStage:
    """It passes on each piece of advice once. With `tell_moves`, the first move is a warning."""

    def __init__(self, warn: Callable[[str], None], tell_moves: bool = False) -> None:
        self.warn, self._tell_moves = cache(warn), tell_moves
        self._view: int | None = None

    def follow(self, row: FrameResult) -> FrameResult:
        """The next frame's row. The first of each new view is `camera-moved`, and keeps its objects."""
        if row.advice:
            self.warn(row.advice)
        if row.view is None or row.verdict not in (Verdict.EMPTY, Verdict.OBJECTS):
            return row
        before, self._view = self._view, row.view
        if before in (None, row.view):
            return row
        if self._tell_moves:
            self.warn(f"{row.frame}: {_MOVED}")
            self._tell_moves = False
        return replace(row, verdict=Verdict.CAMERA_MOVED, reason="the view changes at this frame")
