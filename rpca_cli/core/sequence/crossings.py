"""Where a track crosses a line."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from rpca_cli.core.errors import UsageError

if TYPE_CHECKING:
    import numpy as np

# An object is clear of a line once its centre is this share of its size beyond it.
_CLEAR = 0.35


class CountingLine(NamedTuple):
    """Its two ends, in pixels from the frame's top left corner."""

    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def parse(cls, text: str) -> CountingLine:
        try:
            line = cls(*map(float, text.split(",")))
        except (TypeError, ValueError):
            line = cls(0, 0, 0, 0)
        if line[:2] == line[2:] or not all(0 <= number < 1e7 for number in line):
            raise UsageError(
                f"--line takes two different points in pixels, as in 40,150,270,150, not {text!r}"
            )
        return line

    def __str__(self) -> str:
        return ",".join(f"{number:g}" for number in self)

    @property
    def is_level(self) -> bool:
        return abs(self.x2 - self.x1) > abs(self.y2 - self.y1)

    @property
    def directions(self) -> tuple[str, str]:
        return ("up", "down") if self.is_level else ("left", "right")

    def crossings(self, path: np.ndarray) -> Iterator[tuple[str, int]]:
        """The direction of each crossing, and the index of the first point beyond the line.

        path: (n, 4), the centre's x and y, and the width and height. An object crosses when it goes from one
        side to well beyond the other, so lingering on the line adds nothing. Each direction counts once.
        """
        length = math.dist(self[:2], self[2:])
        along = (self.x2 - self.x1) / length, (self.y2 - self.y1) / length
        # The normal points down or right.
        sign = math.copysign(1, along[0] if self.is_level else -along[1])
        normal = -sign * along[1], sign * along[0]
        centres = path[:, :2] - self[:2]
        beyond = centres @ normal
        if beyond.min() >= 0 or beyond.max() < 0:
            return
        sides, margins = beyond >= 0, _CLEAR * (path[:, 2:] @ [abs(part) for part in normal])
        is_clear = abs(beyond) > margins
        # A track may begin or end near the line, as it does at the frame's edge.
        is_clear[[0, -1]] |= abs(beyond[[0, -1]] - beyond[[-1, 0]]) > 2 * margins[[0, -1]]
        clear, counted = is_clear.nonzero()[0], set()
        for turn in (sides[clear[1:]] != sides[clear[:-1]]).nonzero()[0]:
            side = sides[end := clear[turn + 1]]
            at = (sides[:end] != side).nonzero()[0][-1] + 1
            share = beyond[at - 1] / (beyond[at - 1] - beyond[at])
            centre = (centres[at - 1] + share * (centres[at] - centres[at - 1])) @ along
            # People draw a line on the ground, which a walker crosses with the feet.
            foot = centre + along[1] * path[at, 3] / 2
            if side not in counted and min(centre, foot) <= length and max(centre, foot) >= 0:
                counted.add(side)
                yield self.directions[int(side)], int(at)
