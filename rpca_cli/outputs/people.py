"""Which frames may show a person, where, and how that part of a picture is hidden.

Every doubt counts as a person. Only the user can clear a frame, by saying that it is empty or that nobody is
there: the name of an animal does not say that.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import accumulate, zip_longest
from operator import or_
from typing import Literal, NamedTuple

import cv2
import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Blob, ObjectClass, Verdict
from rpca_cli.frames import InputOptions
from rpca_cli.frames.pixel_maps import RegionOfInterest
from rpca_cli.outputs.survey.naming import classes_of_kinds, namings_of
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.label_rows import NOT_ANIMALS
from rpca_cli.results.store.model_file import unseen_parts

PeopleMode = Literal["show", "hide", "omit"]

Cells = int
"""A part of a frame: a bit for each cell of a square grid over it, row by row. Parts are joined with `|`."""

_SIDE = 40
WHOLE_FRAME: Cells = (1 << _SIDE**2) - 1

# The least `person_chance` at which an object is hidden: in a person's event, and anywhere. From the last,
# it counts as a person for the frames around it, and even a near miss is hidden.
_FAINT, _POSSIBLE, _LIKELY = 0.1, 0.3, 0.5
# A box grows by this share of its longer side, for a head or an arm that the outline missed.
_MARGIN = 0.2
# A person's box may hold only the legs, so it reaches up at least this many times its width.
_UPRIGHT = 2
# For this long before and after a person is seen, a frame may show them unnoticed.
_NEAR_SECONDS = 30
# In video, a place stays hidden for this long before and after a person is seen there.
_TRAIL_SECONDS = 2


class _Signs(NamedTuple):
    """Where one frame, taken alone, may show a person. Each part holds the ones before it."""

    likely: Cells
    possible: Cells
    faint: Cells
    anything: Cells


def people_in(
    results: Results, warn: Callable[[str], None] = lambda warning: None, is_strict: bool = False
) -> dict[int, Cells]:
    """The part to hide of each frame that may show a person, by its id. `results` are one camera's.

    If it `is_strict`, as for a public archive, the faintest sign counts everywhere.
    """
    finder, unwatched = _PeopleFinder(results, is_strict), _left_out_by_options(results)
    try:
        unwatched |= _left_out_by_model(results)
    except InputError as error:
        warn(f"{results.folder}: only its model knows where people were looked for: {error}")
        unwatched = WHOLE_FRAME
    if unwatched:
        warn(f"{results.folder}: what --roi, --ignore or the model left out may show people, in every frame")
    if finder.has_outdated:
        warn(
            f"{results.folder}: every frame in which an earlier release found objects may show people; "
            "judge them again with `rpca detect-outliers`, or `rpca update --reprocess`"
        )
    return {
        frame.id: cells
        for line, moment, frame in survey_queries.in_time(results.catalogue)
        if not _is_cleared(frame) and (cells := finder.cells(line, round(moment), frame) | unwatched)
    }


def hidden(pixels: np.ndarray, cells: Cells) -> np.ndarray:
    """A copy with that part painted over in one grey, so that nothing of it is left to restore.

    pixels: (height, width) or (height, width, channels), the whole frame at any size.
    """
    height, width = pixels.shape[:2]
    covered, painted = _as_grid(cells), pixels.copy()
    grey = np.iinfo(pixels.dtype).max // 2 if pixels.dtype.kind in "iu" else pixels.mean()
    for row, column in np.argwhere(covered):
        rows = slice(row * height // _SIDE, -(-(row + 1) * height // _SIDE))
        painted[rows, column * width // _SIDE : -(-(column + 1) * width // _SIDE)] = grey
    return painted


def _is_cleared(frame: StoredFrame) -> bool:
    return frame.label == "empty" or bool(frame.given.nobody)


class _PeopleFinder:
    """It uses the detector's own boxes, since a lesson or a label may have dropped or renamed a person's."""

    def __init__(self, results: Results, is_strict: bool) -> None:
        self._classes, self._is_strict = classes_of_kinds(results), is_strict
        suspects = partial(survey_queries.in_time, results.catalogue, unless_plainly_empty=True)
        # In video only some boxes of a track get a class, so the least harmless of those counts for them all.
        self._tracks: dict[int | None, bool] = {}
        self.has_outdated = False
        for *_, frame in suspects():
            self.has_outdated |= not (frame.judged_by or _is_cleared(frame))
            for box, track in zip(frame.model_blobs, frame.tracks, strict=False):
                if track and box.object_class:
                    is_person = _is_likely(box) and not _is_cleared(frame)
                    self._tracks[track] = self._tracks.get(track, False) or is_person
        self._by_second: dict[str, dict[int, Cells]] = defaultdict(lambda: defaultdict(int))
        self._events = set[int | None]()
        last_seen: dict[int, tuple[int, Cells]] = {}
        for line, moment, frame in suspects():
            if _is_cleared(frame) or not (likely := self._signs(frame).likely):
                continue
            now, places = round(moment), self._by_second[line]
            places[now] |= likely
            self._events.add(frame.event_id)
            for box, track in zip(frame.model_blobs, frame.tracks, strict=False):
                if track and frame.offset is not None and self._tracks.get(track, True):
                    (then, there), here = last_seen.get(track, (now, 0)), _around([box], frame)
                    for second in range(then, now):
                        places[second] |= there | here
                    last_seen[track] = now, here
        self._events.discard(None)
        self._seconds = {line: sorted(places) for line, places in self._by_second.items()}

    def cells(self, line: str, now: int, frame: StoredFrame) -> Cells:
        signs, seen, is_video = self._signs(frame), self._seconds.get(line, []), frame.offset is not None
        place = bisect_left(seen, now)
        nearest = seen[max(place - 1, 0) : place + 1]
        near = [one for one in nearest if abs(one - now) <= _NEAR_SECONDS and (frame.is_timed or is_video)]
        if not (signs.likely or near or frame.event_id in self._events):
            return signs.faint if self._is_strict else signs.possible
        if not is_video:
            if signs.likely:
                return signs.anything
            # Between stills a person can go anywhere, but a long event may also hold other visitors.
            return WHOLE_FRAME if near or self._is_strict or not frame.model_blobs else signs.faint
        seconds = [
            *range(now - _TRAIL_SECONDS, now + _TRAIL_SECONDS + 1),
            *([] if signs.likely else near or nearest),
        ]
        return reduce(or_, (self._by_second[line].get(one, 0) for one in seconds), signs.anything)

    def _signs(self, frame: StoredFrame) -> _Signs:
        objects, misses, likely = frame.model_blobs, frame.near_misses, []
        for box, track in zip_longest(objects, frame.tracks):
            by_track = self._tracks.get(track) if frame.offset is not None or not box.object_class else None
            if box.person_chance >= _LIKELY or (_is_likely(box) if by_track is None else by_track):
                likely.append(box)
        possible = [box for box in objects if box.object_class == ObjectClass.OTHER]
        possible += [box for box in objects if box.person_chance >= _POSSIBLE]
        possible += [box for box in misses if box.person_chance >= _LIKELY]
        faint = [box for box in (*objects, *misses) if box.person_chance >= _FAINT]
        named = {naming.object_class for naming in namings_of(frame, self._classes)}
        if not likely and named.intersection(NOT_ANIMALS):
            return _Signs(*[WHOLE_FRAME] * 4)
        is_unplaced = not objects and named - {ObjectClass.ANIMAL}
        # Earlier releases found only scraps of a person, and did not look for one beside an animal.
        is_outdated = objects and not frame.judged_by
        if is_unplaced or is_outdated or frame.model_verdict not in (Verdict.EMPTY, Verdict.OBJECTS):
            return _Signs(_around(likely, frame), *[WHOLE_FRAME] * 3)
        return _Signs(
            *accumulate((_around(boxes, frame) for boxes in (likely, possible, faint, objects + misses)), or_)
        )


def _is_likely(box: Blob) -> bool:
    """A vehicle may hold a person, and so may whatever has no class."""
    return box.person_chance >= _LIKELY or box.object_class not in (ObjectClass.ANIMAL, ObjectClass.OTHER)


def _around(boxes: Iterable[Blob], frame: StoredFrame) -> Cells:
    def span(start: float, end: float, side: int) -> range:
        return range(max(int(start * _SIDE / side), 0), min(int(end * _SIDE / side) + 1, _SIDE))

    cells = 0
    for box in boxes:
        if not (frame.width and frame.height):
            return WHOLE_FRAME
        margin, bottom = _MARGIN * max(box.width, box.height), box.y + box.height
        top = min(box.y, bottom - _UPRIGHT * box.width) if box.object_class == ObjectClass.PERSON else box.y
        row = sum(1 << column for column in span(box.x - margin, box.x + box.width + margin, frame.width))
        cells |= sum(row << _SIDE * number for number in span(top - margin, bottom + margin, frame.height))
    return cells


def _left_out_by_options(results: Results) -> Cells:
    """What --roi and --ignore kept the detector from looking at."""
    settings, shape = results.run.get("settings", {}), tuple(results.run.get("shape") or ())
    options = InputOptions(roi=settings.get("roi"), ignore=tuple(settings.get("ignore") or ()))
    try:
        watched = RegionOfInterest(options, shape).flags
    except InputError:  # Its picture is gone.
        return WHOLE_FRAME
    return 0 if watched is None else _wide_parts(~watched)


def _left_out_by_model(results: Results) -> Cells:
    """A model keeps the region that it was learnt with, also in a run without those options."""
    path = results.model
    # A model that this run learnt, and that is gone, had no other region than the run's.
    if not path or (not path.exists() and path.parent.resolve() == results.folder.resolve()):
        return 0
    return reduce(or_, map(_wide_parts, unseen_parts(path)), 0)


def _wide_parts(flags: np.ndarray) -> Cells:
    """The cells that `flags`, (height, width), touch, without strips as thin as a time stamp."""
    outside = cv2.resize(flags.astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    wide = cv2.erode((outside > 0.5).astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=0)
    covered = (outside > 0) & (cv2.dilate(wide, np.ones((7, 7), np.uint8)) > 0)
    return int.from_bytes(np.packbits(covered, bitorder="little").tobytes(), "little")


def _as_grid(cells: Cells) -> np.ndarray:
    packed = np.frombuffer(cells.to_bytes(_SIDE**2 // 8, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").reshape(_SIDE, _SIDE)
