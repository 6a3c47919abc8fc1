"""Judging only the frames of steady footage that have changed.

A frame takes over the judgement of the last one that was judged, if that was plainly empty and no tile has
changed since. Comparing with that frame, and not the previous one, lets a slow approach add up. A run of
skipped frames is short, and stands only if the frame after it is judged empty too.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, pairwise

import cv2
import numpy as np

from rpca_cli.core.imageops import shrunk
from rpca_cli.core.maps import share
from rpca_cli.core.records import Judgement, Observation, Size, Verdict

Judge = Callable[[Iterable[Observation | None], range], Iterator[Judgement]]

_LONGEST_SKIP, _MOST_BYTES_HELD = 30, 24_000_000
# After a visitor or much change, this many frames are judged at once, so that they share their neighbours.
_LONGEST_SPAN = 32
# Logarithms make a change in the shade count as much as one in the sun. The pedestal keeps out dark noise.
_LOGS = np.log(np.arange(256, dtype=np.float32) + 20)
_TO_PLANES = np.array([[0.3, 0.6, 0.1], [0.5, -0.5, 0], [0, -0.25, 0.25]], np.float32)
# A small tile is 2×2 of the pixels that the model sees, so that its smallest object fills one.
_SMALL_TILE, _SMALL_IN_LARGE = 2, 4
# In log units, for the small and the large tiles: a change that always passes, and one that never does.
_LEAST_TOLERANCE, _MOST_TOLERANCE = (0.05, 0.025), (0.12, 0.06)
_CHANGES_KEPT, _OVER_USUAL_CHANGE = 6, 1.5
# Of normal noise, this many times the median is passed once in some ten million values.
_OVER_MEDIAN_CHANGE = 8


def judge_changes(
    judge: Judge, reach: int, size: Size, is_steady: bool, frames: Iterable[Observation | None], wanted: range
) -> Iterator[Judgement]:
    """What `judge` gives for `frames` and `wanted`, without asking it about frames that are unchanged.

    `judge` needs `reach` neighbours on each side, and sees frames at about `size`.
    Unless the footage `is_steady`, only a video's frames are skipped.
    """
    window, tiles, at, busy_spans = _Window(frames), _Tiles(size), wanted.start, 0

    def judged(start: int, stop: int) -> Iterator[tuple[int, Judgement]]:
        first = max(start - reach, 0)
        judgements = judge(window.between(first, stop + reach), range(start - first, stop - first))
        return zip((at for at in range(start, stop) if window[at]), judgements, strict=True)

    def while_busy(start: int, span: int) -> Iterator[tuple[int, Judgement]]:
        """Whole spans, until one ends quietly. Starting afresh after each would lose the objects' tracks."""
        nonlocal at
        for place, judgement in judged(start, wanted.stop):
            yield place, judgement
            may_end = not (place + 1 - start) % span and place + span < wanted.stop
            if may_end and judgement.verdict == Verdict.EMPTY and not keeps_changing(place + 1):
                at = place + 1
                return
        at = wanted.stop

    def keeps_changing(start: int) -> bool:
        return tiles.keep_changing(list(window.between(start, start + 3)))

    empty: Judgement | None = None
    while at < wanted.stop:
        start = at
        while empty and at < wanted.stop - 1 and tiles.are_unchanged(window[at], at - start):
            at += 1
        if empty and at > start:
            after = [judgement for _, judgement in judged(at, at + 1)]
            is_confirmed = after and after[0].verdict == Verdict.EMPTY
            yield from [empty] * (at - start) if is_confirmed else (one for _, one in judged(start, at))
            results: Iterable[tuple[int, Judgement]] = [(at, judgement) for judgement in after]
            at, busy_spans = at + 1, 0
        else:
            span = min(4 ** max(busy_spans - 2, 0), _LONGEST_SPAN)
            # With many neighbours, and features that are computed anew, short spans cost too much.
            if (busy_spans and reach > 1) or keeps_changing(at):
                span = 2 * _LONGEST_SPAN
            # Each span starts afresh, so a short rest goes with this one.
            at = at + span if at + 2 * span <= wanted.stop else wanted.stop
            results = while_busy(start, span) if span >= _LONGEST_SPAN else judged(start, at)
            busy_spans += 1
        latest = None
        for place, judgement in results:
            window.drop_before(place - reach)
            latest = judgement
            yield judgement
        frame = window[at - 1]
        if frame and latest and _is_plainly_empty(latest) and _can_be_compared(frame, is_steady):
            tiles.take_as_empty(frame)
            empty = latest
        else:
            empty = None
            if not latest or latest.verdict != Verdict.EMPTY:
                busy_spans = _LONGEST_SPAN


def _is_plainly_empty(judgement: Judgement) -> bool:
    return judgement.verdict == Verdict.EMPTY and not judgement.near_misses and not judgement.blobs


def _can_be_compared(frame: Observation, is_steady: bool) -> bool:
    return (is_steady or frame.offset is not None) and _are_bytes(frame)


def _are_bytes(*frames: Observation) -> bool:
    """Deeper pixels have no known white, against which a change could be called small."""
    return all(frame.pixels.dtype == np.uint8 for frame in frames)


def _change(logs: np.ndarray, large: Size) -> list[np.ndarray]:
    """From the small tiles' differences, its size in brightness and two colour ratios, (rows, columns, 3).

    The first is for the small tiles, and the second for the large ones, of which there are `large`.
    """
    small = cv2.transform(logs, _TO_PLANES) if logs.ndim == 3 else cv2.merge([logs] * 3)
    return [np.abs(small), np.abs(shrunk(small, large))]


class _Window:
    """Frames by their place. They are drawn when first asked for, and held until dropped."""

    def __init__(self, frames: Iterable[Observation | None]) -> None:
        self._frames, self._held, self._first = iter(frames), deque[Observation | None](), 0

    def __getitem__(self, place: int) -> Observation | None:
        return next(self.between(place, place + 1))

    def between(self, start: int, stop: int) -> Iterator[Observation | None]:
        for place in range(start, stop):
            self._held.extend(islice(self._frames, max(place + 1 - self._first - len(self._held), 0)))
            if place - self._first >= len(self._held):
                return
            yield self._held[place - self._first]

    def drop_before(self, place: int) -> None:
        while self._first < place:
            self._held.popleft()
            self._first += 1


class _Tiles:
    """The last frame that was judged empty, in small and large tiles, and how much each tile may change.

    A tile may change as much as it has, more than once, between frames that were judged empty. That lets
    noise and trembling leaves pass, but only where they are.
    """

    def __init__(self, size: Size) -> None:
        large = [max(side // (_SMALL_TILE * _SMALL_IN_LARGE), 1) for side in size]
        self._sizes = (large[0] * _SMALL_IN_LARGE, large[1] * _SMALL_IN_LARGE), (large[0], large[1])
        self._frame: Observation | None = None
        self._logs = np.zeros(0, np.float32)
        self._changes: deque[list[np.ndarray]] = deque(maxlen=_CHANGES_KEPT)
        self._tolerances: list[np.ndarray] = []

    def take_as_empty(self, frame: Observation) -> None:
        logs = self._logs_of(frame)
        if self._is_like(frame):
            self._changes.append(_change(logs - self._logs, self._sizes[1]))
        else:
            self._changes.clear()
        self._frame, self._logs = frame, logs
        self._tolerances = [self._tolerance(scale, frame) for scale in (0, 1)]

    def are_unchanged(self, frame: Observation | None, skipped: int) -> bool:
        """Whether the frame may be skipped, after so many others."""
        if not frame or not self._is_like(frame):
            return False
        if skipped >= min(_LONGEST_SKIP, _MOST_BYTES_HELD // frame.pixels.nbytes):
            return False
        changes = _change(self._logs_of(frame) - self._logs, self._sizes[1])
        return not any((change > most).any() for change, most in zip(changes, self._tolerances, strict=True))

    def keep_changing(self, frames: list[Observation | None]) -> bool:
        """Whether each differs from the one before by more than any tile may. A clock's tick does so once."""
        for one, other in pairwise(frames):
            if one and other and one.pixels.shape == other.pixels.shape and _are_bytes(one, other):
                change = _change(self._logs_of(other) - self._logs_of(one), self._sizes[1])[0]
                if one.region is not None:
                    change[share(one.region, self._sizes[0]) == 0] = 0
                if change.max() <= _MOST_TOLERANCE[0]:
                    return False
        return True

    def _is_like(self, frame: Observation) -> bool:
        last = self._frame
        return (
            last is not None
            and (frame.pixels.shape, frame.shape, frame.pixels.dtype)
            == (last.pixels.shape, last.shape, last.pixels.dtype)
            and (frame.offset is None) == (last.offset is None)
            and frame.weights is last.weights
            and frame.missing is last.missing
        )

    def _logs_of(self, frame: Observation) -> np.ndarray:
        """For each small tile, the logarithm of its grey or of its red, green and blue."""
        return cv2.LUT(shrunk(frame.pixels, self._sizes[0]), _LOGS)

    def _tolerance(self, scale: int, frame: Observation) -> np.ndarray:
        largest = second = np.zeros((*self._sizes[scale], 3), np.float32)
        for change in (changes[scale] for changes in self._changes):
            largest, second = np.maximum(largest, change), np.maximum(second, np.minimum(largest, change))
        noise = _OVER_MEDIAN_CHANGE * np.median(second[::3, ::3], axis=(0, 1))
        tolerance = np.maximum(_OVER_USUAL_CHANGE * cv2.dilate(second, np.ones((3, 3))), noise)
        tolerance = tolerance.clip(_LEAST_TOLERANCE[scale], _MOST_TOLERANCE[scale])
        if frame.region is not None:
            tolerance[share(frame.region, self._sizes[scale]) == 0] = np.inf
        return tolerance
