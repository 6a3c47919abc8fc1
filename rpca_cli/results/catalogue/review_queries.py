"""What the report and the review ask of a catalogue. Only the "every" queries grow with the card."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.results.catalogue.database import IN_TIME, Catalogue
from rpca_cli.results.catalogue.label_rows import LABEL_COLUMNS, Kind, Label, decode_kinds, given_label
from rpca_cli.results.catalogue.rows import decode_blobs, decode_path, file_name, key_of

_SHOWN = f"""SELECT frames.id, frames.frame, files.content, frames.position, frames.sort, frames.time,
    files.by_clock, files.is_timed, files.root, files.path, frames.offset, frames.verdict,
    frames.unlabelled_verdict, frames.score, frames.has_objects, frames.boxes, frames.near_misses,
    frames.shown_boxes, frames.reason, frames.width, frames.height, frames.event, events.number, events.best,
    CASE WHEN events.best = frames.id THEN events.kinds END AS event_kinds,
    CASE WHEN events.best = frames.id THEN (SELECT json_group_array(json_array(object_class, kind, count))
        FROM tallies WHERE event = events.id) END AS tallies,
    frames.object_class, frames.kinds, frames.taught, {LABEL_COLUMNS},
    frames.line, frames.moment, files.gap
    FROM frames JOIN files ON files.id = frames.file LEFT JOIN events ON events.id = frames.event
    LEFT JOIN labels ON labels.content = files.content AND labels.position = frames.position"""
_ORDER = ", ".join(f"frames.{column}" for column in IN_TIME)
_BACKWARDS = ", ".join(f"frames.{column} DESC" for column in IN_TIME)
_PLACE = f"(SELECT {', '.join(IN_TIME)} FROM frames WHERE id = ?)"
_UNJUDGED = (Verdict.UNREADABLE, Verdict.SKIPPED)


class ShownEvent(NamedTuple):
    """What a page shows of an event. `tallies` counts its individuals, each as a class, kind and count."""

    kinds: tuple[Kind, ...]
    tallies: list[tuple[str, str, int]]


class ShownFrame(NamedTuple):
    """What a page shows of a frame. `judged` is its verdict before its label.

    `event` is an id, and is None unless the frame has objects. `is_timed` if `time` tells of the capture.
    `file` is blank for a still. Frames of one `line` whose `moment`s lie within `gap` can share an event.
    It `is_silenced` if the labels have taught that what the model found in it is a false alarm.
    It `is_reboxed` if clicks or teaching have changed its `blobs`, so that its mask no longer shows them.
    """

    id: int
    frame: str
    key: str
    time: str
    is_timed: bool
    file: str
    offset: float | None
    verdict: str
    judged: str
    score: float
    blobs: tuple[Blob, ...]
    is_reboxed: bool
    near_misses: tuple[Blob, ...]
    reason: str
    width: int | None
    height: int | None
    event: int | None
    event_number: int | None
    best_of: ShownEvent | None
    object_class: str
    kinds: tuple[Kind, ...]
    is_silenced: bool
    given: Label
    line: str
    moment: float
    gap: float

    @property
    def guesses(self) -> list[Kind]:
        return [kind for kind in self.kinds if kind.source != "label"]


def _shown(row: sqlite3.Row) -> ShownFrame:
    event = None
    if row["best"] == row["id"]:
        event = ShownEvent(decode_kinds(row["event_kinds"]), json.loads(row["tallies"]))
    return ShownFrame(
        row["id"],
        row["frame"],
        key_of(row["content"], row["position"]),
        row["time"],
        bool(row["time"] and (row["is_timed"] or (row["by_clock"] and row["verdict"] not in _UNJUDGED))),
        "" if row["offset"] is None else file_name(decode_path(row["root"]), decode_path(row["path"])),
        row["offset"],
        row["verdict"],
        row["unlabelled_verdict"],
        row["score"],
        decode_blobs(row["boxes"] if row["shown_boxes"] is None else row["shown_boxes"]),
        row["shown_boxes"] is not None,
        decode_blobs(row["near_misses"]),
        row["reason"],
        row["width"],
        row["height"],
        row["event"] if row["has_objects"] else None,
        row["number"] if row["has_objects"] else None,
        event,
        row["object_class"],
        decode_kinds(row["kinds"]),
        row["taught"] == 0,
        given_label(row),
        row["line"],
        row["moment"],
        row["gap"],
    )


def _select(catalogue: Catalogue, clauses: str, *values: object) -> list[ShownFrame]:
    return [_shown(row) for row in catalogue.select(f"{_SHOWN} {clauses}", *values)]


def every_frame(catalogue: Catalogue) -> Iterator[ShownFrame]:
    """In order of time. It holds no lock, so labels are saved meanwhile."""
    return map(_shown, catalogue.paged(_SHOWN, "frames", IN_TIME))


def shown_frame(catalogue: Catalogue, id: int) -> ShownFrame | None:
    return next(iter(_select(catalogue, "WHERE frames.id = ?", id)), None)


def before(catalogue: Catalogue, id: int, most: int) -> list[ShownFrame]:
    """The frames that come just before this one in time, the nearest first."""
    return _select(catalogue, f"WHERE ({_ORDER}) < {_PLACE} ORDER BY {_BACKWARDS} LIMIT ?", id, most)


def after(catalogue: Catalogue, id: int, most: int) -> list[ShownFrame]:
    return _select(catalogue, f"WHERE ({_ORDER}) > {_PLACE} ORDER BY {_ORDER} LIMIT ?", id, most)


def event_span(catalogue: Catalogue, event: int) -> list[ShownFrame]:
    """An event's frames, and whatever others lie between them in time."""
    ends = "SELECT id FROM frames WHERE event = ? ORDER BY {} LIMIT 1"
    first, last = (catalogue.value(ends.format(order), event) for order in (_ORDER, _BACKWARDS))
    between = f"WHERE ({_ORDER}) BETWEEN {_PLACE} AND {_PLACE} ORDER BY {_ORDER}"
    return _select(catalogue, between, first, last)


def timed_ends(catalogue: Catalogue, reach: int = 100) -> list[ShownFrame]:
    """The first and the last frame with a time of capture, if both lie within `reach` of the ends."""
    sides = (_select(catalogue, f"ORDER BY {order} LIMIT ?", reach) for order in (_ORDER, _BACKWARDS))
    ends = [frame for side in sides for frame in [one for one in side if one.is_timed][:1]]
    return ends if len(ends) == 2 else []


def every_id(catalogue: Catalogue) -> list[int]:
    """The ids of the frames that could be read, in order of time."""
    query = f"SELECT id FROM frames WHERE verdict != 'unreadable' ORDER BY {_ORDER}"
    return [id for (id,) in catalogue.select(query)]


def every_best_frame(catalogue: Catalogue) -> list[ShownFrame]:
    """Each event's best frame, in order of time."""
    return _select(catalogue, f"WHERE frames.id IN (SELECT best FROM events) ORDER BY {_ORDER}")


def every_label_by_event(catalogue: Catalogue) -> dict[int, list[Label]]:
    """By an event's id, the different labels that its frames have."""
    query = f"""SELECT DISTINCT frames.event, {LABEL_COLUMNS} FROM labels CROSS JOIN files USING (content)
        CROSS JOIN frames ON frames.file = files.id AND frames.position = labels.position
        WHERE labels.label = 'occupied' AND frames.event"""
    found = defaultdict(list)
    for row in catalogue.select(query):
        found[row["event"]].append(given_label(row))
    return found


def every_likeliest_kind(catalogue: Catalogue) -> dict[int, tuple[str, float]]:
    """By an event's id: the kind that its best frame is most like, however unsure, and the confidence."""
    query = """SELECT events.id, guesses.kind, guesses.confidence FROM events
        JOIN frames ON frames.id = events.best JOIN files ON files.id = frames.file
        JOIN guesses ON guesses.content = files.content AND guesses.position = frames.position"""
    return {id: (kind, confidence) for id, kind, confidence in catalogue.select(query)}


def unlabelled_frames(catalogue: Catalogue, verdict: str, most: int) -> list[ShownFrame]:
    """Those with this verdict, the highest scores first, unless a lesson has silenced them."""
    clauses = "WHERE frames.label = '' AND frames.verdict = ? AND frames.taught IS NOT 0"
    return _select(catalogue, f"{clauses} ORDER BY frames.score DESC LIMIT ?", verdict, most)


def unlabelled_events(catalogue: Catalogue, most: int) -> list[ShownFrame]:
    """The best frames of the events that have an unlabelled frame with objects, the weakest first."""
    events = """SELECT best FROM events WHERE EXISTS (
        SELECT 1 FROM frames WHERE event = events.id AND has_objects AND label = '')
        ORDER BY score LIMIT ?"""
    return _select(catalogue, f"WHERE frames.id IN ({events})", most)


def revision(catalogue: Catalogue) -> int:
    """A number that rises with each change to the labels."""
    return catalogue.value("SELECT max(id) FROM changes") or 0


def labelled_since(catalogue: Catalogue, since: int, most: int = -1) -> list[ShownFrame]:
    """The frames whose labels were changed after a `revision`, or the `most` latest of them."""
    changed = """SELECT frames.id FROM history CROSS JOIN files ON files.content = history.content
        CROSS JOIN frames ON frames.file = files.id AND frames.position = history.position
        WHERE history.change > ? ORDER BY history.change DESC LIMIT ?"""
    return _select(catalogue, f"WHERE frames.id IN ({changed})", since, most)


def has_current_tables(catalogue: Catalogue) -> bool:
    """False if the tables or the copies lag behind, as after a server was killed."""
    lagging = "SELECT 1 FROM unpublished WHERE min(since, writing) < 9e999 AND name = 'frames'"
    return not catalogue.value(f"SELECT EXISTS ({lagging}) OR EXISTS (SELECT 1 FROM frames WHERE uncopied)")


def kept_checksum(catalogue: Catalogue) -> tuple[int, float]:
    """Two numbers that change when other frames are to be kept."""
    count, total = catalogue.select("SELECT count(*), total(id) FROM frames WHERE verdict != 'empty'")[0]
    return count, total
