"""Boxes around objects."""

from collections.abc import Iterable, Sequence

Box = Sequence[float]
"""x, y, width and height, in pixels or as shares of the frame."""


def shared_area(one: Box, other: Box) -> float:
    across = min(one[0] + one[2], other[0] + other[2]) - max(one[0], other[0])
    down = min(one[1] + one[3], other[1] + other[3]) - max(one[1], other[1])
    return across * down if across > 0 and down > 0 else 0


def share_inside(box: Box, outer: Box) -> float:
    return shared_area(box, outer) / (box[2] * box[3] or 1)


def overlap(one: Box, other: Box) -> float:
    """Intersection over union."""
    shared = shared_area(one, other)
    return shared and shared / (one[2] * one[3] + other[2] * other[3] - shared)


def clearance(one: Box, other: Box) -> float:
    """The space between two boxes, in sizes of the larger. It is negative if they overlap."""
    across = max(one[0] - other[0] - other[2], other[0] - one[0] - one[2]) / max(one[2], other[2])
    down = max(one[1] - other[1] - other[3], other[1] - one[1] - one[3]) / max(one[3], other[3])
    return max(across, down)


def around(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds them all."""
    lefts, tops, rights, bottoms = zip(*((x, y, x + w, y + h) for x, y, w, h in boxes), strict=True)
    return min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops)
