"""The user's clicks on objects that were missed, and on things that were wrongly taken for objects."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.rows import split_key


class Click(NamedTuple):
    """A point in the frame's own pixels. It `is_object` if something was missed there."""

    x: float
    y: float
    is_object: bool


def store_clicks(catalogue: Catalogue, key: str, clicks: Iterable[tuple[float, float, bool]]) -> None:
    """Replace those of the frame with this `key`."""
    listed = [(float(x), float(y), bool(is_object)) for x, y, is_object in clicks]
    with catalogue.writing():
        catalogue.execute("DELETE FROM clicks WHERE content = ? AND position = ?", *split_key(key))
        if listed:
            catalogue.execute("INSERT INTO clicks VALUES (?, ?, ?)", *split_key(key), json.dumps(listed))


def clicks_of(catalogue: Catalogue, key: str) -> list[Click]:
    stored = catalogue.value("SELECT clicks FROM clicks WHERE content = ? AND position = ?", *split_key(key))
    return list(map(Click._make, json.loads(stored or "[]")))
