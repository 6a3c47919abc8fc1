"""Teaching a camera to count its colony, and counting its other frames. This reads the frames' pictures."""

import io
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import cv2
import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.execution.threads import single_threaded, usable_cores
from rpca_cli.core.maps import conformed, resized, share
from rpca_cli.core.records import Progress, Size, Verdict, silent
from rpca_cli.frames import InputOptions
from rpca_cli.frames.pixel_maps import RegionOfInterest
from rpca_cli.models.networks import weights
from rpca_cli.models.networks.transformer import PATCH
from rpca_cli.models.scene.features.extraction import reduced, unit_tokens
from rpca_cli.results.catalogue import Results, StoredFrame, clicks
from rpca_cli.results.catalogue import lesson_queries as queries
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.store.documents import PRIVATE_FOLDER
from rpca_cli.results.teaching.colony import CountedFrame
from rpca_cli.results.teaching.examples import spread
from rpca_cli.results.teaching.recount import Detected, Recount, Tallied, is_worth_trying

# The grid has about five times the detector's cells, and is computed in four quarters, which is quicker.
_CELLS, _LEAST_CELL_PIXELS = 2116, 6
_MOST_EXAMPLES = 48
# The features of so many frames are kept, at 400 kB each, so that another label need not read them again.
_MOST_KEPT = 2000


@single_threaded()
def learn_colony(results: Results, progress: Progress = silent) -> str:
    """Learn from one camera's counts and clicks, and count its frames anew. Returns a line on it, or none."""
    catalogue, (recount, said) = results.catalogue, _learnt(results, progress)
    catalogue.notes.recount = stored = recount.to_bytes() if recount else None
    if catalogue.notes.recount_applied != stored:
        ids = [row["id"] for row in queries.described_frames(catalogue, stale_only=False)] if recount else []
        for start in range(0, len(ids), 16):
            progress("counting", start, len(ids))
            apply_colony(results, ids[start : start + 16])
        with catalogue.writing():
            if not recount:
                queries.drop_recounts(catalogue)
            derive(catalogue)
            catalogue.notes.recount_applied = stored
    return said


@single_threaded()
def apply_colony(results: Results, ids: Iterable[int]) -> None:
    """Count these frames by the stored lesson. One whose picture is gone is left as it is."""
    catalogue, features, counted = results.catalogue, _FineFeatures(results), []
    recount = Recount.from_bytes(catalogue.notes.recount or b"")
    for frame in filter(None, map(catalogue.frame, ids)):
        is_judged = frame.model_verdict in (Verdict.EMPTY, Verdict.OBJECTS)
        if (
            is_judged
            and _grid(frame) == recount.colony.watched.shape
            and (codes := features.of(frame)) is not None
        ):
            scores = recount.colony.scores(codes)
            blobs = recount.objects(_detected(results, frame), scores)
            nearest = min(recount.colony.chance(scores.max()), 0.499)
            counted.append((frame.id, blobs, round(max((one.score for one in blobs), default=nearest), 4)))
    with catalogue.writing():
        queries.put_recounts(catalogue, counted)


def _learnt(results: Results, progress: Progress) -> tuple[Recount | None, str]:
    examples = _examples(results)
    if not is_worth_trying([tallied for _, tallied in examples]):
        return None, ""
    features, tallies, frames = _FineFeatures(results), [], []
    for done, (frame, tallied) in enumerate(examples):
        progress("looking closely", done, len(examples))
        if (codes := features.of(frame, must_keep=True)) is not None:
            tallies.append(tallied)
            frames.append(CountedFrame(codes, *tallied[1:], _clicked(results, frame, tallied)))
    if not is_worth_trying(tallies):
        return None, f"cannot learn to count, as {features.fault}"
    object_class = Counter(frame.given_class for frame, one in examples if one.least).most_common(1)[0][0]
    return Recount.learn(tallies, frames, _watched(results, frames[0].clicks.shape), object_class)


def _examples(results: Results) -> list[tuple[StoredFrame, Tallied]]:
    """The labelled frames to learn from, all of the commonest shape. The order of labelling is ignored."""
    examples, groups = [], dict[int, int]()
    for frame, group in queries.labelled_or_clicked(results.catalogue):
        counts = [count for _, count in frame.given.kinds or ()]
        least, most = sum(count or 1 for count in counts) or 1, math.inf
        if counts and all(counts):
            most = least
        elif frame.label == "empty" or clicks.clicks_of(results.catalogue, frame.key):
            least = most = len(frame.blobs)
        examples.append(
            (frame, Tallied(_detected(results, frame), least, most, groups.setdefault(group, len(groups))))
        )
    grid = max(grids := [_grid(frame) for frame, _ in examples], key=grids.count, default=None)
    chosen = []
    for sort, room in zip(("counted", "empty", "occupied"), (2 / 3, 1 / 3, 1 / 3), strict=True):
        alike = [one for one in examples if _sort_of(one[1]) == sort and _grid(one[0]) == grid]
        chosen += [alike[at] for at in spread(np.arange(len(alike)), round(room * _MOST_EXAMPLES))]
    return chosen[:_MOST_EXAMPLES]


def _sort_of(tallied: Tallied) -> str:
    return "occupied" if tallied.most == math.inf else "counted" if tallied.most else "empty"


def _detected(results: Results, frame: StoredFrame) -> Detected:
    blobs = frame.model_blobs if frame.model_verdict != Verdict.EMPTY else ()
    return Detected(blobs, results.catalogue.descriptor(frame.id), frame.width or 1, frame.height or 1)


def _clicked(results: Results, frame: StoredFrame, tallied: Tallied) -> np.ndarray:
    """The frame's `CountedFrame.clicks`. False objects count only if every member's place is known."""
    marks, (rows, columns) = np.zeros(_grid(frame), np.uint8), _grid(frame)
    if given := clicks.clicks_of(results.catalogue, frame.key):
        points = [
            (x, y, 1) for x, y, is_object in given if not is_object and len(frame.blobs) == tallied.most
        ]
        points += [(one.x + one.width / 2, one.y + one.height / 2, 2) for one in frame.blobs]
        for x, y, mark in points:
            cell = y * rows / tallied.detected.height, x * columns / tallied.detected.width
            marks[tuple(np.clip(cell, 0, (rows - 1, columns - 1)).astype(int))] = mark
    return marks


def _watched(results: Results, grid: Sequence[int]) -> np.ndarray:
    """The cells within --roi and outside --ignore."""
    settings = results.settings
    options = InputOptions(roi=settings.get("roi"), ignore=tuple(settings.get("ignore") or ()))
    flags = None
    with suppress(InputError):  # The region's picture is gone.
        flags = RegionOfInterest(options, tuple(results.run.get("shape") or ())).flags
    return np.ones(grid, bool) if flags is None else share(flags, tuple(grid)) >= 0.5


def _grid(frame: StoredFrame) -> Size:
    """An even number of rows and of columns."""
    width, height = frame.width or 1, frame.height or 1
    cell = max(math.sqrt(width * height / _CELLS), _LEAST_CELL_PIXELS)
    return 2 * max(round(height / cell / 2), 1), 2 * max(round(width / cell / 2), 1)


class _FineFeatures:
    """Gives frames' features on their `_grid`. `fault` says why some could not be had."""

    def __init__(self, results: Results) -> None:
        self._results, self._folder = results, results.folder / PRIVATE_FOLDER / "fine-features"
        self._room = _MOST_KEPT - sum(1 for _ in self._folder.glob("*.npy"))
        self.fault = "the labelled frames' pictures are gone"

    def of(self, frame: StoredFrame, must_keep: bool = False) -> np.ndarray | None:
        path = self._folder / f"{frame.key}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path)
        codes = self._computed(frame)
        if codes is not None and frame.content and (must_keep or self._room > 0):
            np.save(stored := io.BytesIO(), codes)
            disk.write(path, stored.getvalue())
            self._room -= 1
        return codes

    def _computed(self, frame: StoredFrame) -> np.ndarray | None:
        rows, columns = (PATCH * cells for cells in _grid(frame))
        ref, found = self._results.locate(frame), weights.available()
        if isinstance(found, weights.Missing):
            self.fault = found.message
            return None
        if not (observation := ref and self._results.reader.read(ref, (rows, columns)).observation):
            return None
        pixels = observation.pixels
        if pixels.dtype != np.uint8:
            pixels = cv2.normalize(pixels.astype(np.float32), np.empty(0), 0, 255, cv2.NORM_MINMAX)
        if pixels.shape[0] < rows:
            pixels = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_CUBIC)
        picture, network = (
            conformed(resized(pixels, (rows, columns)), (rows, columns, 3)),
            weights.load(found),
        )
        quarters = [part for half in np.vsplit(picture, 2) for part in np.hsplit(half, 2)]
        with ThreadPoolExecutor(usable_cores()) as pool:
            codes = list(pool.map(lambda part: reduced(unit_tokens(network, part)), quarters))
        return np.vstack([np.hstack(codes[:2]), np.hstack(codes[2:])])
