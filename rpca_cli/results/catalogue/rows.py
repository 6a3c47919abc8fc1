"""The records that the catalogue's queries return."""

import json
import sqlite3
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from operator import attrgetter
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from rpca_cli.core.records import Blob, Event, FrameResult, Verdict
from rpca_cli.frames.naming import as_text
from rpca_cli.results.catalogue.label_rows import NO_LABEL, Kind, Label, decode_kinds, given_label

UNKNOWN = "?"
"""Starts the stand-in for a content that was never recorded."""
KEPT, KEPT_WITH_EVENTS = 2, 1
"""A frame's `wanted` if --collect takes it, and if only --collect-events does. Otherwise that is 0."""

blob_values = attrgetter(*Blob.__slots__)
_BLOBS = json.JSONEncoder(default=lambda number: number.item())
_STORED_COLUMNS = (
    "id place frame name time time_source timestamp offset width height outlier_fraction score reason burst "
    "object_class label count kind kind_source kind_confidence model_score wanted labelled_at given_class "
    "event_class judged_by"
)
# Python matches keywords that are interned several times faster.
_AS_STORED = list(map(sys.intern, _STORED_COLUMNS.split()))


@dataclass(frozen=True)
class StoredFrame(FrameResult):
    """A frame as it stands after lessons and labels. The `model_` fields have what the detector said.

    `place` is its position in frames.csv. `event` is its event's number, which a new event can shift.
    Its file is `path` below `root`, and `index` is its place in a stack. `key` is the file's content with
    that index, and `first_key` is what that was before any retagging. `digest` is of the picture alone.
    It `is_timed` unless its time may be only that of copying the file.

    `given` is the user's whole label, and `unlabelled_verdict` the verdict that it had before that.
    `kind` joins the names of its `kinds`, and `count` adds up their counts. `kind_source` is `label`,
    `learnt` or `categorise`. `tracks` and `object_kinds` have an entry for each of `blobs`.
    """

    id: int = 0
    place: int = 0
    key: str = ""
    first_key: str = ""
    digest: str = ""
    file_id: int = 0
    root: str = ""
    path: str = ""
    index: int | None = None
    event_id: int | None = None
    burst: int | None = None
    object_class: str = ""
    label: str = ""
    labelled_at: str = ""
    count: int | None = None
    kind: str = ""
    kind_source: str = ""
    kind_confidence: float = 0.0
    unlabelled_verdict: Verdict = Verdict.EMPTY
    model_verdict: Verdict = Verdict.EMPTY
    model_score: float = 0.0
    model_blobs: tuple[Blob, ...] = ()
    wanted: int = 0
    given_class: str = ""
    event_class: str = ""
    is_timed: bool = False
    kinds: tuple[Kind, ...] = ()
    given: Label = NO_LABEL
    tracks: tuple[int | None, ...] = ()
    object_kinds: tuple[str, ...] = ()

    @property
    def file(self) -> str:
        return file_name(self.root, self.path)

    @property
    def is_kept(self) -> bool:
        return self.wanted == KEPT


@dataclass
class StoredEvent(Event):
    """`best` is the id of its best frame. `file` and the offsets are blank unless it starts in a video."""

    id: int
    moment: float
    best: int
    object_class: str
    kind: str
    kind_source: str
    kind_confidence: float
    count: int | None
    file: str
    start_offset: float | None
    end_offset: float | None
    gap: float
    is_open: bool
    told: int
    has_alerted: bool
    kinds: tuple[Kind, ...]
    individuals: int


class Copy(NamedTuple):
    """A collected copy. `position` is -1 for a whole file, else the index of the one frame that it shows.

    `stamp` is its file's, from when that was last found to be sound.
    """

    path: Path
    content: str
    position: int
    is_ours: bool
    stamp: int | None = None


class Counts(NamedTuple):
    verdicts: dict[str, int]
    frames: int
    with_objects: int
    events: int


def file_name(root: str, path: str) -> str:
    """What the tables call a file. A stack that was given alone has no `path`, and is its own `root`."""
    return as_text(path or PurePath(root).name)


def position_of(index: int | None) -> int:
    return -1 if index is None else index


def key_of(content: str, position: int) -> str:
    return content if position < 0 else f"{content}#{position}"


def split_key(key: str) -> tuple[str, int]:
    content, _, position = key.partition("#")
    return content, int(position) if position.isdecimal() else -1


def encode_path(path: str | Path) -> bytes:
    """Paths are stored as bytes, since a file's name need not be valid text."""
    return str(path).encode("utf-8", "surrogatepass")


def decode_path(stored: bytes) -> str:
    return stored.decode("utf-8", "surrogatepass")


def encode_blobs(blobs: Sequence[Blob]) -> str:
    return _BLOBS.encode(list(map(blob_values, blobs))) if blobs else ""


def decode_blobs(stored: str) -> tuple[Blob, ...]:
    return tuple(starmap(Blob, json.loads(stored))) if stored else ()


def stored_frame(row: sqlite3.Row) -> StoredFrame:
    cells = dict(zip(row.keys(), row, strict=True))
    verdict, found = Verdict(cells["verdict"]), decode_blobs(cells["boxes"])
    given = given_label(cells)
    shown = found if cells["shown_boxes"] is None else decode_blobs(cells["shown_boxes"])
    blobs = () if verdict == Verdict.EMPTY else given.classed(shown)
    objects = json.loads(cells["objects"] or "[]") or [
        (None, blob.object_class or cells["object_class"], "") for blob in blobs
    ]

    def classed(blob: Blob, described: Sequence[Any]) -> Blob:
        return blob if blob.object_class == described[1] else replace(blob, object_class=described[1])

    if verdict != cells["model_verdict"]:
        cells["reason"] = "labelled so" if verdict == Verdict.UNSURE else ""
    return StoredFrame(
        **{column: cells[column] for column in _AS_STORED},
        verdict=verdict,
        blobs=tuple(map(classed, blobs, objects)),
        tracks=tuple(ordinal and cells["tracks_before"] + ordinal for ordinal, _, _ in objects),
        object_kinds=tuple(kind for _, _, kind in objects),
        near_misses=decode_blobs(cells["near_misses"]),
        event=cells["number"],
        event_id=cells["event"],
        content="" if cells["content"].startswith(UNKNOWN) else cells["content"],
        key=key_of(cells["content"], cells["position"]),
        first_key=key_of(cells["first_content"], cells["position"]),
        digest=cells["digest"] or "",
        file_id=cells["file"],
        root=decode_path(cells["root"]),
        path=decode_path(cells["path"]),
        index=None if cells["position"] < 0 else cells["position"],
        is_timed=bool(cells["by_clock"]),
        unlabelled_verdict=Verdict(cells["unlabelled_verdict"]),
        model_verdict=Verdict(cells["model_verdict"]),
        model_blobs=found,
        kinds=decode_kinds(cells["kinds"]),
        given=given,
    )


def stored_event(row: sqlite3.Row) -> StoredEvent:
    cells = {column: row[column] for column in StoredEvent.__dataclass_fields__}
    cells["kinds"] = decode_kinds(row["kinds"])
    return StoredEvent(**cells)
