"""Several lines of text that a camera draws in a corner, such as the date above the weather."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

# In grey levels out of 255. Text is drawn to be read against anything.
_STROKE_CONTRAST = 60
FLAT_BAR = 10
# Of each pair, the stricter level parts pure ink from scenery, and the other finds thin or coloured text.
_INKS = (cv2.MORPH_TOPHAT, 225), (cv2.MORPH_TOPHAT, 140), (cv2.MORPH_BLACKHAT, 30), (cv2.MORPH_BLACKHAT, 100)
_LEAST_HEIGHT = 4


class Line(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def area(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


def text_blocks(margins: np.ndarray) -> np.ndarray:
    """True on blocks of text: two lines or more in a corner, of which some characters change.

    margins: (frames, rows, columns), at most 255 frames, with the frame's edge as row 0.
    """
    found, width = np.zeros(margins.shape[1:], bool), margins.shape[2]
    unit = max(2, round(width / 160))
    pen = np.ones((1, 2 * unit + 1), np.uint8)
    hats = {hat for hat, _ in _INKS}
    contrasts = {
        hat: cv2.morphologyEx(margins.reshape(-1, width), hat, pen).reshape(margins.shape) for hat in hats
    }
    for hat, level in _INKS:
        ink = margins > level if hat == cv2.MORPH_TOPHAT else margins < level
        strokes = ink & (contrasts[hat] > _STROKE_CONTRAST)
        usual = _shares(strokes)
        for block in _stacked(_lines(strokes, usual, unit), margins):
            if _is_in_a_corner(block, strokes.shape[1:]) and _is_text(block, ink, contrasts[hat]):
                _cover(found, _continued(block, usual), strokes)
    return found


def _shares(flags: np.ndarray) -> np.ndarray:
    """The share of the frames in which each pixel is set."""
    return flags.sum(0, np.uint8) / np.float32(len(flags))


def _lines(strokes: np.ndarray, usual: np.ndarray, unit: int) -> list[Line]:
    """Bands that have strokes in most frames, between rows that have next to none."""
    word = np.ones((1, 6 * unit + 1), np.uint8)
    words = cv2.morphologyEx(strokes.view(np.uint8).reshape(-1, strokes.shape[2]), cv2.MORPH_DILATE, word)
    worded = (_shares(words.reshape(strokes.shape)) >= 0.5).view(np.uint8)
    lasting = cv2.morphologyEx(worded, cv2.MORPH_OPEN, np.ones((3, 10 * unit + 1), np.uint8))
    lines = []
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(lasting, connectivity=4)
    for label, (x, y, across, down, _) in enumerate(boxes[1:], 1):
        inside = labels[y : y + down, x : x + across] == label
        density = (usual[y : y + down, x : x + across] * inside).sum(1)
        for top, bottom in _runs(density >= 0.25 * np.median(density)):
            spans = _runs(inside[top:bottom].mean(0) >= 0.7)
            for left, right in spans:
                line = Line(y + top, y + bottom, x + left, x + right)
                if (
                    line.height >= _LEAST_HEIGHT
                    and right - left >= 2 * line.height
                    and stands_out(line, usual)
                ):
                    lines.append(line)
    return sorted(lines)


def _runs(flags: np.ndarray) -> list[list[int]]:
    """The start and end of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()


def stands_out(line: Line, usual: np.ndarray, most_beside: float = 0.2) -> bool:
    """Whether the rows beside a line have few strokes. usual: each pixel's share of frames with one."""
    rows, reach = usual[:, line.left : line.right].mean(1), max(2, line.height // 3)
    density = rows[line.top : line.bottom].mean()
    beside = rows[max(line.top - reach, 0) : line.top], rows[line.bottom : line.bottom + reach]
    return density >= 0.04 and all(side.min() <= most_beside * density for side in beside if len(side))


def _stacked(lines: list[Line], margins: np.ndarray) -> list[list[Line]]:
    """Lines that follow each other, alike in height, and flush at the left, the right or the middle.

    A line on a bar does not join what looks like one in the scenery beside it.
    """

    def is_on_bar(line: Line) -> bool:
        band = margins[::3, line.top : line.bottom, ::4]
        return bool(np.mean(np.abs(band - np.median(band)) <= FLAT_BAR) >= 0.4)

    def follows(last: Line, line: Line) -> bool:
        low, high = sorted((last.height, line.height))
        left, right = line.left - last.left, line.right - last.right
        is_flush = min(abs(left), abs(right), abs(left + right) / 2) <= 1.5 * high
        is_next = high <= 1.6 * low and 0 < line.top - last.bottom <= 1.8 * high
        return is_flush and is_next and is_on_bar(last) == is_on_bar(line)

    blocks: list[list[Line]] = []
    for line in lines:
        block = next((block for block in blocks if follows(block[-1], line)), None)
        if block:
            block.append(line)
        else:
            blocks.append([line])
    return [block for block in blocks if len(block) > 1]


def _is_in_a_corner(block: list[Line], size: tuple[int, ...]) -> bool:
    from_side = min(min(line.left, size[1] - line.right) for line in block)
    return block[0].top <= 0.4 * size[0] and from_side <= 0.08 * size[1]


def _is_text(block: list[Line], ink: np.ndarray, contrast: np.ndarray) -> bool:
    """Some characters stand quite still while others come and go. Leaves and ripples change everywhere."""
    still = changing = columns = 0
    for line in block:
        inked, stark = ink[:, *line.area], contrast[:, *line.area]
        drawn = _shares(inked & (stark > _STROKE_CONTRAST))
        absent = _shares(~inked & (stark < _STROKE_CONTRAST // 3))
        blinks = ((drawn > 0.15) & (absent > 0.15)).sum(0) >= 2
        # White text does not stand out in front of a white cloud, but is still white.
        still += int(np.count_nonzero(((drawn > 0.5) & (_shares(inked) > 0.9)).any(0) & ~blinks))
        changing += int(blinks.sum())
        columns += line.right - line.left
    return changing >= 2 and still >= 0.08 * columns


def _continued(block: list[Line], usual: np.ndarray) -> list[Line]:
    """With the lines before and after it, at the same pitch, that were too faint to be found alone."""
    pitch = min(lower.top - upper.top for upper, lower in pairwise(block))
    left, right = min(line.left for line in block), max(line.right for line in block)
    height = min(line.height for line in block)
    lines = list(block)
    for top, step in (block[0].top, -pitch), (block[-1].top, pitch):
        while 0 <= (top := top + step) <= len(usual) - height:
            columns = left + np.flatnonzero(usual[top : top + height, left:right].mean(0) > 0.1)
            if len(columns) < height:
                break
            line = Line(top, top + height, int(columns[0]), int(columns[-1]) + 1)
            if not stands_out(line, usual, 0.4):
                break
            lines.append(line)
    return sorted(lines)


def _cover(found: np.ndarray, block: list[Line], strokes: np.ndarray) -> None:
    """Each line as far as it reaches in any frame, with room for descenders and another character."""
    height = int(np.median([line.height for line in block]))
    gaps = [(upper.bottom + lower.top) // 2 for upper, lower in pairwise(block)]
    edges = [max(block[0].top - height // 2, 0), *gaps, block[-1].bottom + height // 2]
    for line, (top, bottom) in zip(block, pairwise(edges), strict=True):
        start = max(line.left - 5 * height, 0)
        band = strokes[:, line.top : line.bottom, start : line.right + 5 * height]
        inked = start + np.flatnonzero((band.sum(1) >= 0.4 * line.height).any(0))
        left, right = line.left, line.right
        for column in inked[inked >= right].tolist():
            right = column + 1 if column - right <= height else right
        for column in inked[inked < left][::-1].tolist():
            left = column if left - column <= height else left
        found[top:bottom, max(left - height, 0) : right + height] = True
