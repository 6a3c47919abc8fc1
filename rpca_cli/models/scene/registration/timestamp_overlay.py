"""The timestamp overlay: the clock and weather that cameras draw along an edge or in a corner."""

import cv2
import numpy as np

from rpca_cli.core.imageops import shrunk
from rpca_cli.core.maps import share
from rpca_cli.models.scene.registration.text_block import FLAT_BAR, Line, stands_out, text_blocks
from rpca_cli.models.scene.space import Space

_MOST_WIDTH = 640
# The shares of the height in which a line of text is looked for, and a block of them.
_MARGIN, _DEEP_MARGIN = 0.16, 0.45
_MOST_DEEP_MARGINS = 32
# In grey levels out of 255. Text is drawn to be read against anything.
_STROKE_CONTRAST = 70
_MOST_LINE_SHARE = 0.5


class TimestampOverlayFinder:
    """Collects the top and bottom margins of frames. Both are held with the frame's edge as row 0."""

    def __init__(self, shape: tuple[int, ...], space: Space) -> None:
        factor = min(1.0, _MOST_WIDTH / shape[1])
        self.size = max(round(shape[0] * factor), space.size[0]), max(round(shape[1] * factor), space.size[1])
        self._space = space
        self._rows = round(_MARGIN * self.size[0])
        self._deep_rows = round(_DEEP_MARGIN * self.size[0])
        self._margins: list[np.ndarray] = []
        self._deep_margins: list[np.ndarray] = []
        self._stride = 1

    def add(self, pixels: np.ndarray) -> None:
        if len(self._margins) % self._stride == 0:
            self._deep_margins.append(self._margins_of(pixels, self._deep_rows))
        if len(self._deep_margins) > _MOST_DEEP_MARGINS:
            self._deep_margins, self._stride = self._deep_margins[::2], 2 * self._stride
        self._margins.append(self._margins_of(pixels, self._rows))

    def _margins_of(self, pixels: np.ndarray, depth: int) -> np.ndarray:
        rows = max(1, round(len(pixels) * depth / self.size[0]))
        gain = 255 / (self._space.white - self._space.black)
        both = []
        for margin in pixels[:rows], pixels[-rows:]:
            small = shrunk(
                margin if margin.dtype == np.uint8 else margin.astype(np.float32), (depth, self.size[1])
            )
            grey = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
            both.append(cv2.convertScaleAbs(grey, alpha=gain, beta=-gain * self._space.black))
        return np.stack([both[0], both[1][::-1]])

    def overlay(self) -> np.ndarray:
        """True on the overlay, at the working size."""
        found = np.zeros(self.size, bool)
        for side, inward in enumerate((found, found[::-1])):
            inward[: self._rows] |= _overlay_in(np.stack([both[side] for both in self._margins]))
            inward[: self._deep_rows] |= text_blocks(np.stack([both[side] for both in self._deep_margins]))
        return share(found, self._space.size) > 0


def _overlay_in(margins: np.ndarray) -> np.ndarray:
    overlay = _changing_text(margins)
    if overlay.any() and (depth := _bar_depth(margins, int(np.flatnonzero(overlay.any(1))[0]))):
        overlay[:depth], overlay[depth:] = True, False
        return overlay
    return _changing_text(margins, has_bar=False) if overlay.any() else overlay


def _changing_text(margins: np.ndarray, has_bar: bool = True) -> np.ndarray:
    """Lines of thin, stark strokes that are there in every frame, and of which some keep changing.

    Without a bar, a line must be low and have clear rows beside it, which keeps out sunlit leaves.
    """
    height, width = margins.shape[1:]
    unit = max(1, round(width / 160))
    pen, word = np.ones((1, 2 * unit + 1), np.uint8), np.ones((unit + 1, 6 * unit + 1), np.uint8)
    overlay = np.zeros((height, width), bool)
    for hat, ink in (cv2.MORPH_TOPHAT, margins > 170), (cv2.MORPH_BLACKHAT, margins < 70):
        contrast = cv2.morphologyEx(margins.reshape(-1, width), hat, pen).reshape(margins.shape)
        strokes = ink & (contrast > _STROKE_CONTRAST)
        words = np.stack([cv2.dilate(frame, word) for frame in strokes.view(np.uint8)])
        lasting = (words.mean(0) >= 0.8).view(np.uint8)
        usual = strokes.mean(0)
        absent = (contrast < _STROKE_CONTRAST // 3).mean(0)
        blinking = (usual > 0.15) & (absent > 0.15)
        count, labels, boxes, _ = cv2.connectedComponentsWithStats(lasting)
        clear = [label for label in range(1, count) if has_bar or _is_clear(boxes[label], usual, unit)]
        for label in clear:
            _, y, across, down, _ = boxes[label]
            line = labels == label
            if across >= max(2.5 * down, 12 * unit) and _is_clock(line, usual, blinking):
                # Date and temperature share the clock's line, and change too seldom to be seen changing.
                beside = np.isin(labels, np.intersect1d(labels[y + down // 2], clear))
                columns = cv2.dilate(
                    beside.view(np.uint8).max(0)[None], np.ones((1, 4 * unit + 1), np.uint8)
                )[0]
                overlay[max(y - 1, 0) : y + down + 1, columns > 0] = True
    return overlay


def _is_clear(box: np.ndarray, usual: np.ndarray, unit: int) -> bool:
    """box: x, y, width and height of a line whose strokes were widened by `unit` rows."""
    x, y, across, down = box[:4]
    line = Line(y + unit // 2, max(y + down - unit // 2, y + unit // 2 + 1), x, x + across)
    return down <= _MOST_LINE_SHARE * len(usual) and stands_out(line, usual, 0.1)


def _is_clock(line: np.ndarray, usual: np.ndarray, blinking: np.ndarray) -> bool:
    """Some characters stand quite still while others change. Leaves and ripples change everywhere."""
    fixed, changing = (line & (usual > 0.9)).any(0), (line & blinking).sum(0) >= 2
    return changing.sum() >= 2 and (fixed & ~changing).sum() >= 0.12 * line.any(0).sum()


def _bar_depth(margins: np.ndarray, first_row: int) -> int:
    """How far the plain bar behind the text reaches from the frame's edge; 0 if there is none."""
    tone = np.median(margins[:, first_row])
    plain = (np.abs(margins.astype(np.int16) - tone) <= FLAT_BAR).mean((0, 2)) >= 0.4
    depth = first_row + int(np.argmin(np.append(plain[first_row:], False)))
    return depth + 1 if depth > first_row and depth < len(plain) else 0
