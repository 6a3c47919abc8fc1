"""What guessing kinds asks of a catalogue, and what it keeps there."""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rpca_cli.results.catalogue import labels
from rpca_cli.results.catalogue.database import FRAMES, IN_TIME, Catalogue
from rpca_cli.results.catalogue.label_rows import Kind
from rpca_cli.results.catalogue.rows import StoredFrame, key_of, split_key, stored_frame


class Remembered(NamedTuple):
    """A kind that `categorise` was told of, by a `phrase` or else by a model's examples.

    `features` holds vectors of this `width` in float16. A phrase without a kind is a rival of the others.
    `network` is the digest of the weights that made them, and `classes` are parted by spaces.
    """

    kind: str
    phrase: str
    features: bytes
    width: int
    network: str = ""
    classes: str = ""


def remembered(catalogue: Catalogue) -> list[Remembered]:
    query = f"SELECT {', '.join(Remembered._fields)} FROM remembered ORDER BY id"
    return list(map(Remembered._make, catalogue.select(query)))


def remember(catalogue: Catalogue, kinds: Sequence[Remembered]) -> None:
    """Store these in place of all that was remembered. A name that is no longer in use is forgotten."""
    with catalogue.writing():
        dropped = {one.kind for one in remembered(catalogue)} - {one.kind for one in kinds}
        dropped -= labels.given_kinds(catalogue)
        catalogue.execute_many("DELETE FROM kinds WHERE name = ?", zip(dropped))
        catalogue.execute("DELETE FROM remembered")
        catalogue.insert_many("remembered", [one._asdict() for one in kinds])
        labels.add_kinds(catalogue, [one.kind for one in kinds])


def guesser(catalogue: Catalogue) -> tuple[bytes, str] | None:
    """The stored classifier, and the JSON that goes with it."""
    return next(map(tuple, catalogue.select("SELECT classifier, about FROM guesser WHERE about != ''")), None)


def store_guesser(catalogue: Catalogue, classifier: bytes, about: str) -> None:
    if (guesser(catalogue) or (b"", "")) != (classifier, about):
        with catalogue.writing():
            catalogue.execute("UPDATE guesser SET classifier = ?, about = ?", classifier, about)


def last_frame(catalogue: Catalogue) -> int:
    return catalogue.value("SELECT max(id) FROM frames") or 0


def note_seen(catalogue: Catalogue, last: int) -> None:
    """Record that the events of the frames up to this id have their guesses."""
    if catalogue.value("SELECT seen FROM guesser") != last:
        with catalogue.writing():
            catalogue.execute("UPDATE guesser SET seen = ?", last)


def event_frames(catalogue: Catalogue, new_only: bool) -> Iterator[tuple[int, list[StoredFrame]]]:
    """Each event's best frame's id, with its frames that have objects. It holds no lock."""
    where = "frames.event IS NOT NULL AND has_objects"
    if new_only:
        where += " AND frames.event IN (SELECT event FROM frames WHERE id > (SELECT seen FROM guesser))"
    rows = catalogue.paged(FRAMES, "frames", ["event", *IN_TIME], where)
    for event, members in groupby(rows, key=lambda row: row["event"]):
        frames = list(map(stored_frame, members))
        yield catalogue.value("SELECT best FROM events WHERE id = ?", event), frames


def labelled_frames(catalogue: Catalogue) -> list[StoredFrame]:
    """The frames that were given a kind or a class, and the false alarms, in order of time."""
    said = "labels.kinds != '[]' OR labels.object_class != '' OR (labels.label = 'empty' AND boxes != '')"
    return list(map(stored_frame, catalogue.paged(FRAMES, "frames", IN_TIME, f"({said})")))


def crop_features(catalogue: Catalogue, key: str, network: str, boxes: object) -> bytes | None:
    query = "SELECT features FROM crops WHERE content = ? AND position = ? AND network = ? AND boxes = ?"
    return catalogue.value(query, *split_key(key), network, json.dumps(boxes))


def store_crop_features(catalogue: Catalogue, rows: Sequence[tuple[str, str, object, bytes]]) -> None:
    """Each row has a frame's key, a network's digest, the boxes that it saw, and its features."""
    cells = [(*split_key(key), network, json.dumps(boxes), one) for key, network, boxes, one in rows]
    if cells:
        with catalogue.writing():
            catalogue.execute_many("REPLACE INTO crops VALUES (?, ?, ?, ?, ?)", cells)


def guessed_frames(catalogue: Catalogue, keys: Sequence[str]) -> dict[str, bool]:
    """Those of these frames that have a guess, and whether the classifier made it."""
    query = "SELECT is_revisable FROM guesses WHERE content = ? AND position = ?"
    return {key: bool(own) for key in keys if (own := catalogue.value(query, *split_key(key))) is not None}


def revisable_guesses(catalogue: Catalogue) -> list[str]:
    """The keys of the frames whose guesses the classifier made."""
    return [
        key_of(*row) for row in catalogue.select("SELECT content, position FROM guesses WHERE is_revisable")
    ]


def likeliest(catalogue: Catalogue, key: str) -> Kind | None:
    """A frame's likeliest kind, however unsure, if it has been looked at."""
    query = "SELECT kind, NULL, source, confidence FROM guesses WHERE content = ? AND position = ?"
    return next((Kind(*row) for row in catalogue.select(query, *split_key(key)) if row[0]), None)
