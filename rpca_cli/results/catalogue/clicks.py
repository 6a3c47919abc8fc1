"""The user's clicks on objects that were missed, and on things that were wrongly taken for objects."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rpca_cli.core.records import Blob
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.catalogue.rows import StoredFrame, decode_blobs, encode_blobs, split_key

_OF_KEY = "content = ? AND position = ?"
_MISSED_SIZE = 0.035


class Click(NamedTuple):
    """A point in the frame's own pixels. It `is_object` if something was missed there."""

    x: float
    y: float
    is_object: bool


def store_clicks(catalogue: Catalogue, key: str, clicks: Iterable[tuple[float, float, bool]]) -> None:
    """Replace those of the frame with this `key`. Its objects follow at once, and no lesson changes them."""
    listed, place = [Click(float(x), float(y), bool(is_object)) for x, y, is_object in clicks], split_key(key)
    with catalogue.writing():
        if frame := next(catalogue.frames(key=key), None):
            offered = catalogue.value(f"SELECT offered FROM clicks WHERE {_OF_KEY}", *place)
            blobs = frame.blobs if offered is None else decode_blobs(offered)
            catalogue.execute(f"DELETE FROM clicks WHERE {_OF_KEY}", *place)
            if listed:
                boxes = map(encode_blobs, (blobs, _corrected(blobs, listed, frame)))
                catalogue.execute(
                    "INSERT INTO clicks VALUES (?, ?, ?, ?, ?)", *place, json.dumps(listed), *boxes
                )
            files = "SELECT id FROM files WHERE content = ?"
            catalogue.execute(f"UPDATE frames SET stale = 1 WHERE file IN ({files}) AND position = ?", *place)
            derive(catalogue)


def _corrected(blobs: Sequence[Blob], clicks: Sequence[Click], frame: StoredFrame) -> list[Blob]:
    """A click on a false object takes away the smallest box around it. A missed one gets a small box."""
    kept = sorted(blobs, key=lambda blob: blob.width * blob.height)
    for x, y, _ in (click for click in clicks if not click.is_object):
        hit = next(
            (one for one in kept if 0 <= x - one.x <= one.width and 0 <= y - one.y <= one.height), None
        )
        kept = [one for one in kept if one is not hit]
    width, height = frame.width or 1, frame.height or 1
    side = max(round(_MISSED_SIZE * min(width, height)), 1)
    for x, y, _ in (click for click in clicks if click.is_object):
        left, top = (min(max(round(at - side / 2), 0), end - side) for at, end in ((x, width), (y, height)))
        kept.append(Blob(left, top, side, side, side * side, 1.0))
    return kept


def clicks_of(catalogue: Catalogue, key: str) -> list[Click]:
    stored = catalogue.value(f"SELECT clicks FROM clicks WHERE {_OF_KEY}", *split_key(key))
    return list(map(Click._make, json.loads(stored or "[]")))
