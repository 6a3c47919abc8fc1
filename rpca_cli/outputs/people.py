"""Which frames may show a person, where, and how that part of a picture is hidden.

Every doubt counts as a person. Only the user can clear a frame, by saying that it is empty or that nobody is
there: the name of an animal does not say that.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce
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

PeopleMode = Literal["show", "hide", "omit"]

Cells = int
"""A part of a frame: a bit for each cell of a square grid over it, row by row. Parts are joined with `|`."""

_SIDE = 40
WHOLE_FRAME: Cells = (1 << _SIDE**2) - 1

# The least `person_chance` at which an object is hidden, and at which the frames around it are hidden too.
_POSSIBLE, _LIKELY = 0.1, 0.5
# A box grows by this share of its longer side, for a head or an arm that the outline missed.
_MARGIN = 0.2
# For this long before and after a person is seen, a frame may show them unnoticed.
_NEAR_SECONDS = 30
# In video, a place stays hidden for this long before and after a person is seen there.
_TRAIL_SECONDS = 2


class _Signs(NamedTuple):
    """Where one frame, taken alone, is `likely` to show a person, where it may, and where anything stirs."""

    likely: Cells = 0
    possible: Cells = 0
    anything: Cells = 0


def people_in(results: Results) -> dict[int, Cells]:
    """The part to hide of each frame that may show a person, by the frame's id. `results` are one camera's."""
    classes, unwatched = classes_of_kinds(results), _unwatched(results)
    by_second: dict[str, dict[int, Cells]] = defaultdict(lambda: defaultdict(int))
    events = set[int | None]()
    for line, moment, frame in survey_queries.in_time(results.catalogue, unless_plainly_empty=True):
        if not _is_cleared(frame) and (likely := _signs(frame, classes).likely):
            by_second[line][round(moment)] |= likely
            events.add(frame.event_id)
    seconds, found = {line: sorted(places) for line, places in by_second.items()}, {}
    for line, moment, frame in survey_queries.in_time(results.catalogue):
        if _is_cleared(frame):
            continue
        signs, now, seen = _signs(frame, classes), round(moment), seconds.get(line, [])
        place = bisect_left(seen, now)
        nearest = seen[max(place - 1, 0) : place + 1]
        is_video, is_in_event = (
            frame.offset is not None,
            frame.event_id is not None and frame.event_id in events,
        )
        is_near = (frame.is_timed or is_video) and any(abs(one - now) <= _NEAR_SECONDS for one in nearest)
        cells = signs.possible
        if signs.likely or is_near or is_in_event:
            cells |= signs.anything
            if is_video:
                trail = range(now - _TRAIL_SECONDS, now + _TRAIL_SECONDS + 1)
                places = (by_second[line].get(one, 0) for one in (*trail, *nearest * (not signs.likely)))
                cells = reduce(or_, places, cells)
            elif not signs.likely:
                # Between two stills, a person can have gone anywhere.
                cells = WHOLE_FRAME
        if cells | unwatched:
            found[frame.id] = cells | unwatched
    return found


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
    return frame.label == "empty"


def _signs(frame: StoredFrame, classes: Mapping[str, str]) -> _Signs:
    """It goes by the detector's own boxes, which a lesson or a label may since have dropped or renamed."""
    objects, misses = frame.model_blobs, frame.near_misses
    likely = [
        box
        for box in objects
        if box.person_chance >= _LIKELY or box.object_class not in (ObjectClass.ANIMAL, ObjectClass.OTHER)
    ]
    possible = [box for box in objects if box.object_class != ObjectClass.ANIMAL]
    possible += [box for box in (*objects, *misses) if box.person_chance >= _POSSIBLE]
    possible += [box for box in misses if box.object_class == ObjectClass.PERSON]
    namings = namings_of(frame, classes)
    is_named = any(one.object_class in (ObjectClass.PERSON, ObjectClass.VEHICLE) for one in namings)
    if is_named and not likely:
        return _Signs(WHOLE_FRAME, WHOLE_FRAME, WHOLE_FRAME)
    is_unplaced = not objects and any(one.object_class != ObjectClass.ANIMAL for one in namings)
    if is_unplaced or frame.model_verdict not in (Verdict.EMPTY, Verdict.OBJECTS):
        return _Signs(_around(likely, frame), WHOLE_FRAME, WHOLE_FRAME)
    return _Signs(*(_around(boxes, frame) for boxes in (likely, likely + possible, objects + misses)))


def _around(boxes: Iterable[Blob], frame: StoredFrame) -> Cells:
    def span(start: int, length: int, margin: float, side: int) -> range:
        first, last = (int(end * _SIDE / side) for end in (start - margin, start + length + margin))
        return range(max(first, 0), min(last + 1, _SIDE))

    cells = 0
    for box in boxes:
        if not (frame.width and frame.height):
            return WHOLE_FRAME
        margin = _MARGIN * max(box.width, box.height)
        row = sum(1 << column for column in span(box.x, box.width, margin, frame.width))
        cells |= sum(row << _SIDE * number for number in span(box.y, box.height, margin, frame.height))
    return cells


def _unwatched(results: Results) -> Cells:
    """What --roi and --ignore kept the detector from looking at, without strips as thin as a time stamp."""
    settings, shape = results.run.get("settings", {}), tuple(results.run.get("shape") or ())
    options = InputOptions(roi=settings.get("roi"), ignore=tuple(settings.get("ignore") or ()))
    try:
        watched = RegionOfInterest(options, shape).flags
    except InputError:  # Its picture is gone.
        return WHOLE_FRAME
    if watched is None:
        return 0
    outside = cv2.resize((~watched).astype(np.float32), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    wide = cv2.erode((outside > 0.5).astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=0)
    covered = (outside > 0) & (cv2.dilate(wide, np.ones((7, 7), np.uint8)) > 0)
    return int.from_bytes(np.packbits(covered, bitorder="little").tobytes(), "little")


def _as_grid(cells: Cells) -> np.ndarray:
    packed = np.frombuffer(cells.to_bytes(_SIDE**2 // 8, "little"), np.uint8)
    return np.unpackbits(packed, bitorder="little").reshape(_SIDE, _SIDE)
