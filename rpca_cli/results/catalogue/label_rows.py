"""What the user said of a frame, the kinds that a frame or an event has, and how both are stored."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

from rpca_cli.core.records import Blob, ObjectClass

SEPARATOR = "; "
"""It joins several kinds, and their counts, in one cell of a table."""
NOT_ANIMALS = (ObjectClass.PERSON, ObjectClass.VEHICLE)
_WORDS = {
    "person": "person, people, human, homo sapiens, walker, hiker, hunter, cyclist, rider, runner, "
    "researcher, ranger, man, woman, child",
    "vehicle": "vehicle, car, van, truck, tractor, quad, motorbike, bicycle",
    "": "unknown, unidentified, unsure, other",
}
CLASSES_OF_WORDS = {word: name for name, words in _WORDS.items() for word in words.split(", ")}
"""The class of each kind that plainly is no animal's."""
LABEL_COLUMNS = """labels.label AS given_label, coalesce(labels.object_class, '') AS given_class,
    labels.kinds AS given_kinds, labels.nobody AS given_nobody, labels.columns AS given_columns"""
"""What a query that joins `labels` selects for `given_label`."""

Counted = tuple[str, int | None]
"""A kind and how many there are. A count that was given without a kind has a blank one."""


class Label(NamedTuple):
    """What the user said of a frame. Storing it keeps the parts that are None, and removes the blank ones.

    `nobody` says that no person is there, which naming an animal does not. `columns` holds the other cells
    of the user's table by heading. Where the rows of one frame differ, a heading has a cell for each kind.
    """

    label: str | None = None
    object_class: str | None = None
    kinds: tuple[Counted, ...] | None = None
    nobody: bool | None = None
    columns: Mapping[str, str | Mapping[str, str]] | None = None

    def cells(self, kind: str | None = None) -> dict[str, str]:
        """The user's other columns, for the whole frame or for one of its kinds."""

        def text(cell: str | Mapping[str, str]) -> str:
            if isinstance(cell, str):
                return cell
            return SEPARATOR.join(cell.values()) if kind is None else cell.get(kind, "")

        return {heading: text(cell) for heading, cell in (self.columns or {}).items()}

    def classed(self, blobs: Sequence[Blob]) -> tuple[Blob, ...]:
        """The detector's objects, with the classes that this label gives them."""
        # A walker and a dog make a frame of the class person, in which the dog is still an animal.
        is_mixed = len(self.kinds or ()) > 1 and self.object_class in [blob.object_class for blob in blobs]
        given = "" if is_mixed else self.object_class

        def classed(blob: Blob) -> Blob:
            is_mistaken = self.nobody and blob.object_class == ObjectClass.PERSON
            name = given or (ObjectClass.ANIMAL.value if is_mistaken else blob.object_class)
            return blob if name == blob.object_class else replace(blob, object_class=name)

        return tuple(map(classed, blobs))


NO_LABEL = Label("", "", (), False, {})


class Kind(NamedTuple):
    """One kind in a frame or an event. `source` is `label`, `learnt` or `categorise`.

    It `is_confirmed` if the user gave it to this frame, or to another frame of the same timed event.
    `count` is always the user's. `objects` has the places, among the frame's blobs, of those that were
    recognised as this kind. It is empty unless the classifier has looked at this very frame.
    """

    name: str
    count: int | None = None  # type: ignore[assignment]
    source: str = "label"
    confidence: float = 1.0
    is_confirmed: bool = False
    objects: tuple[int, ...] = ()


def given_label(row: sqlite3.Row | Mapping[str, Any]) -> Label:
    """The label in a row that has the `LABEL_COLUMNS`."""
    if row["given_label"] is None:
        return NO_LABEL
    kinds = tuple((name, count) for name, count in json.loads(row["given_kinds"]))
    columns = json.loads(row["given_columns"])
    return Label(row["given_label"], row["given_class"], kinds, bool(row["given_nobody"]), columns)


def encode_kinds(kinds: Sequence[Kind]) -> str:
    return json.dumps(kinds) if kinds else ""


def decode_kinds(stored: str | None) -> tuple[Kind, ...]:
    return tuple(Kind._make([*one[:5], tuple(one[5])]) for one in json.loads(stored)) if stored else ()


def kind_cells(kinds: Sequence[Kind], unnamed: int | None = None) -> dict[str, Any]:
    """The cells of a frame or an event with these kinds. `unnamed` is a count that has no kind."""
    return {
        "kinds": encode_kinds(kinds),
        "kind": SEPARATOR.join(kind.name for kind in kinds),
        "kind_source": kinds[0].source if kinds else "",
        "kind_confidence": min((kind.confidence for kind in kinds), default=0.0),
        "count": sum(kind.count or 0 for kind in kinds) or unnamed,
    }


def count_cell(kinds: Sequence[Kind], count: int | None) -> str | int | None:
    """A table's `count`: one for each kind, or else the `count` of them all."""
    if len(kinds) < 2 or not any(kind.count for kind in kinds):
        return count
    return SEPARATOR.join(str(kind.count or "") for kind in kinds).rstrip()


def counted_in(kind: str, count: str) -> tuple[Counted, ...]:
    """The kinds and counts in the cells of a table that we wrote."""
    counts = (int(part) if part.strip().isdecimal() else None for part in count.split(";"))
    return tuple((name or "", n) for name, n in zip_longest(kind.split(SEPARATOR), counts) if name or n)


def kinds_of_objects(blobs: Sequence[Blob], kinds: Sequence[Kind]) -> list[str]:
    """Each object's kind, or blank. Beside a person, `dog` is the animal's kind and `hiker` the person's."""
    placed = {place: kind.name for kind in kinds for place in kind.objects if place < len(blobs)}
    by_class = {blobs[place].object_class: name for place, name in placed.items()}
    left = [kind.name for kind in kinds if not kind.objects]
    is_mixed = len({blob.object_class in NOT_ANIMALS for blob in blobs}) > 1

    def fits(kind: str, blob: Blob) -> bool:
        if its_class := CLASSES_OF_WORDS.get(kind.casefold()):
            return blob.object_class == its_class
        return blob.object_class not in NOT_ANIMALS

    def name(blob: Blob) -> str:
        if len(left) == 1 and (not is_mixed or fits(left[0], blob)):
            return left[0]
        return by_class.get(blob.object_class, "") if len(kinds) == 1 else ""

    return [placed.get(place) or name(blob) for place, blob in enumerate(blobs)]
