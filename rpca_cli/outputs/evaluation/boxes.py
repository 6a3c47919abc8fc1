"""Objects scored against a table of true boxes: how many match, and how often a frame's count is right."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rpca_cli.core.errors import InputError
from rpca_cli.core.sequence.boxes import Box, overlap
from rpca_cli.results.catalogue import Results
from rpca_cli.results.labels.finding import FrameFinder, Target
from rpca_cli.tables.numbers import read_numbers
from rpca_cli.tables.reading import read_frame_table

BOX_COLUMNS = "x", "y", "width", "height"
_LEAST_OVERLAP = 0.5


def score_boxes(folder: Path, path: Path, warn: Callable[[str], None]) -> dict[str, Any]:
    """Only the frames that the table names are scored. A row without a box says that its frame has none."""
    with Results.open(folder, warn=warn) as results:
        cameras = {prefix: list(one.frames()) for prefix, one in results.each_camera()}
    finder = FrameFinder(cameras, folder.resolve().name)
    table = read_frame_table(path, BOX_COLUMNS[0], finder.spellings, BOX_COLUMNS[1:])
    true: defaultdict[Target, list[Box]] = defaultdict(list)
    for row, *cells in zip(table.rows, *(read_numbers(table, name) for name in BOX_COLUMNS), strict=True):
        box = [cell for cell in cells if cell is not None]
        if box and (len(box) < len(cells) or min(box[2:]) <= 0):
            raise table.error(row.line, "a box needs x and y, and a width and a height above 0, in pixels")
        if target := finder.find(table, row):
            true[target] += [box] if box else []
    if not true:
        raise InputError(f"{path} names no frame of {folder}; write its frames as frames.csv does")
    if unknown := sum(row.place is None for row in table.rows):
        warn(f"{unknown} of the rows of {path} name no frame of {folder}")
    pairs = [
        (boxes, [(one.x, one.y, one.width, one.height) for one in finder.row(target).blobs])
        for target, boxes in true.items()
    ]
    wanted, found = (sum(len(pair[side]) for pair in pairs) for side in (0, 1))
    matched = sum(matches(*pair) for pair in pairs)
    return {
        "precision": matched / max(found, 1),
        "recall": matched / max(wanted, 1),
        "f_measure": 2 * matched / max(wanted + found, 1),
        "right_counts": sum(len(boxes) == len(objects) for boxes, objects in pairs) / len(pairs),
        "frames": len(pairs),
        "true_boxes": wanted,
        "found_boxes": found,
        "unlabelled": sum(map(len, cameras.values())) - len(pairs),
    }


def matches(true: Sequence[Box], found: Sequence[Box]) -> int:
    """How many pair off one to one, best first, from an intersection over union of a half."""
    overlaps = [
        (overlap(one, other), first, second)
        for first, one in enumerate(true)
        for second, other in enumerate(found)
    ]
    paired: dict[int, int] = {}
    for shared, first, second in sorted(overlaps, reverse=True):
        if shared >= _LEAST_OVERLAP and first not in paired and second not in paired.values():
            paired[first] = second
    return len(paired)
