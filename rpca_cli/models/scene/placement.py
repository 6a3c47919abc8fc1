"""Placing frames in a scene: which view each shows, aligned to it, with its light fitted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from rpca_cli.core.records import Observation
from rpca_cli.models.scene.features.extraction import Patches, shifted
from rpca_cli.models.scene.registration.alignment import LEAST_PEAK, Shifts, edge_spectra, find_shifts
from rpca_cli.models.scene.registration.damage import first_damaged_rows
from rpca_cli.models.scene.registration.faults import ViewFault, view_faults
from rpca_cli.models.scene.scene import Scene
from rpca_cli.models.scene.view import AlignedFrames, View

# Frames are worked on together to spare calls, but only as many as stay in the processor's cache, and as
# take little memory while they wait at the size at which they were decoded.
_WORKING_PIXELS_AT_ONCE = 160 * 120 * 16
_DECODED_VALUES_AT_ONCE = 12_000_000
# In video, the keys are at most this far apart. Their light may differ by so much, in log units.
_KEY_STRIDE = 16
_MOST_RELIT, _MOST_RELIT_ANYWHERE, _MOST_COUNTED = 0.015, 0.15, 0.06
_OVER_KEYS_CHANGE = 1.15
_CLEAR_PEAK = 1.5 * LEAST_PEAK


@dataclass(frozen=True)
class PlacedFrame:
    """`number` is that of the view that the frame matches best, and `aligned` holds this frame alone.

    In video, most frames take their place and their light from a `key` frame nearby. A frame
    that a model remembers has no pixels in its `observation`, and brings its `remembered` features.
    """

    scene: Scene
    observation: Observation
    number: int
    aligned: AlignedFrames
    fault: ViewFault | None
    key: "PlacedFrame | None" = None
    remembered: Patches | None = None

    @property
    def view(self) -> View:
        return self.scene.views[self.number]

    @property
    def offset(self) -> np.ndarray:
        return self.aligned.shifts.offsets[0]

    @property
    def is_matched(self) -> bool:
        """Whether its edges show clearly that it is of this view."""
        return bool(self.aligned.shifts.correlation_peak[0] >= _CLEAR_PEAK) or len(self.scene.views) == 1

    @cached_property
    def background(self) -> np.ndarray:
        """(channels, height, width), aligned to the view."""
        return self.key.background if self.key else self.view.subspace.background(self.aligned.light)[0]

    @cached_property
    def patches(self) -> Patches:
        """Its features, not aligned."""
        return self.remembered or self.scene.patches_of(self.observation)

    @cached_property
    def codes(self) -> np.ndarray:
        """The codes of its features, aligned to the view."""
        return self.to_view(self.patches.codes)

    def to_view(self, patches: np.ndarray) -> np.ndarray:
        """Align something that is given for each of its patches, (rows, columns, ...)."""
        return shifted(patches, self.offset, self.scene.space.size)

    def shares_view(self, other: "PlacedFrame | None") -> bool:
        return other is not None and other.number == self.number and other.fault == self.fault


def is_full_group(scene: Scene, count: int, values: int) -> bool:
    """Whether `count` frames that hold so many values each are enough to work on together."""
    return count * scene.overlay.size >= _WORKING_PIXELS_AT_ONCE or count * values >= _DECODED_VALUES_AT_ONCE


def placed_frames(scene: Scene, frames: Iterable[Observation | None]) -> Iterator[PlacedFrame | None]:
    """One for each frame, in order, drawing only a few frames ahead."""
    group: list[Observation] = []
    for frame in frames:
        if frame is not None:
            group.append(frame)
        if frame is None or is_full_group(scene, len(group), frame.pixels.size):
            yield from _placed(scene, group)
            group = []
        if frame is None:
            yield None
    yield from _placed(scene, group)


def _placed(scene: Scene, frames: list[Observation]) -> list[PlacedFrame]:
    if not frames:
        return []
    planes, known = scene.space.encode(frames)
    known *= ~scene.overlay
    rows = first_damaged_rows(planes[:, 0], known, scene.views[0].row_changes)
    for weights, row in zip(known, rows, strict=True):
        weights[row:] = 0
    placed: dict[int, PlacedFrame] = {}

    def place(places: np.ndarray) -> None:
        times = [frames[at].time for at in places]
        numbers, shifts = best_views(scene.views, planes[places], known[places], times)
        for number in sorted(set(numbers.tolist())):
            view, members = scene.views[number], places[numbers == number]
            aligned = view.fit(planes[members], known[members], shifts[numbers == number])
            faults = view_faults(view, aligned, rows[members] < known.shape[1])
            for index, (at, fault) in enumerate(zip(members.tolist(), faults, strict=True)):
                placed[at] = PlacedFrame(scene, frames[at], number, aligned[index : index + 1], fault)

    if len(frames) > 2 and all(scene.takes_shortcuts(frame) for frame in frames):
        keys = np.r_[: len(frames) - 1 : _KEY_STRIDE, len(frames) - 1]
        place(keys)
        for first, last in pairwise(keys.tolist()):
            span = slice(first, last + 1)
            for at, key in _lent_keys(placed[first], placed[last], planes[span], known[span]).items():
                aligned = replace(key.aligned, planes=planes[span][at : at + 1])
                placed[first + at] = replace(key, observation=frames[first + at], aligned=aligned, key=key)
    if rest := [at for at in range(len(frames)) if at not in placed]:
        place(np.array(rest))
    return [placed[at] for at in range(len(frames))]


def _lent_keys(
    first: PlacedFrame, last: PlacedFrame, planes: np.ndarray, known: np.ndarray
) -> dict[int, PlacedFrame]:
    """By place, the likelier key for each frame between two that stand and are lit alike.

    planes, known: of the keys and the frames between them. A frame gets none if a jolt or a flash has put it
    further from both than they are from each other. Changes are capped, so that objects count for little.
    """
    if first.number != last.number or any(key.fault or key.offset.any() for key in (first, last)):
        return {}
    relit = np.abs(first.background[:, ::4, ::4] - last.background[:, ::4, ::4])
    if relit.mean() > _MOST_RELIT or relit.max() > _MOST_RELIT_ANYWHERE:
        return {}
    sampled = np.ascontiguousarray(planes[:, :, ::4, ::4]).reshape(len(planes), -1)
    changes = np.abs(sampled - sampled[[0, -1], None]).clip(0, _MOST_COUNTED).mean(-1)
    is_between = (changes.min(0) <= _OVER_KEYS_CHANGE * changes[0, -1]) & (known == known[0]).all((1, 2))
    return {at: (first, last)[changes[:, at].argmin()] for at in range(1, len(planes) - 1) if is_between[at]}


def best_views(
    views: Sequence[View], planes: np.ndarray, known: np.ndarray, times: Sequence[float | None] = ()
) -> tuple[np.ndarray, Shifts]:
    """The number of the view that each frame matches best, (frames,), and its shift from that view.

    planes: (frames, channels, height, width). known: (frames, height, width). A frame that matches none
    clearly goes with the view that was learnt nearest to its time.
    """
    spectra = edge_spectra(planes[:, 0], known > 0)
    shifts = [find_shifts(spectra, view.edge_spectrum) for view in views]
    best = np.argmax([one.correlation_peak * (1 + 9 * one.steady(known.shape[1:])) for one in shifts], axis=0)
    for index, time in enumerate(times if len(views) > 1 else ()):
        if time is not None and shifts[best[index]].correlation_peak[index] < _CLEAR_PEAK:
            distances = np.array([max(view.period[0] - time, time - view.period[1], 0) for view in views])
            if distances[best[index]] > distances.min():
                best[index] = distances.argmin()
    chosen = best, np.arange(len(best))
    offsets, peaks = np.array([s.offsets for s in shifts]), np.array([s.correlation_peak for s in shifts])
    return best, Shifts(offsets[chosen], peaks[chosen])
