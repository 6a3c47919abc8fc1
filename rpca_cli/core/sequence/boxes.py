"""Boxes around objects."""

from collections.abc import Sequence

Box = Sequence[float]
"""x, y, width and height, in pixels or as shares of the frame."""


def shared_area(one: Box, other: Box) -> float:
    across = min(one[0] + one[2], other[0] + other[2]) - max(one[0], other[0])
    down = min(one[1] + one[3], other[1] + other[3]) - max(one[1], other[1])
    return across * down if across > 0 and down > 0 else 0
