"""What the user said about each content, with its history, and what was guessed."""

import sqlite3
from collections.abc import Iterable, Mapping
from datetime import datetime

from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.catalogue.rows import Label, key_of, split_key

_OF_KEY = "content = ? AND position = ?"
NO_LABEL = Label("", "", "", None)


def store(catalogue: Catalogue, labels: Mapping[str, Label], source: str) -> int:
    """Store labels by their frames' `key`, in one transaction. Returns the number of this change."""
    with catalogue.writing():
        change = _begin(catalogue, source)
        for key, given in labels.items():
            earlier, earlier_change = stored(catalogue, key) or (NO_LABEL, None)
            if (label := _merged(earlier, given)) != earlier:
                _put(catalogue, key, label, change, earlier_change, change)
        derive(catalogue)
    return change


def undo(catalogue: Catalogue, change: int) -> int:
    """Take back a change, except where a later one has followed it. Returns how many labels it restored."""
    with catalogue.writing():
        undoing, restored = _begin(catalogue, "undo"), 0
        for row in catalogue.select(
            "SELECT content, position, earlier FROM history WHERE change = ?", change
        ):
            key = key_of(*row[:2])
            if (stored(catalogue, key) or (None, None))[1] == change:
                before = catalogue.select(f"SELECT * FROM history WHERE {_OF_KEY} AND change = ?", *row)
                # The label belongs to its own change again, so that this can be undone in turn.
                _put(
                    catalogue, key, _label(before[0]) if before else NO_LABEL, undoing, change, row["earlier"]
                )
                restored += 1
        derive(catalogue)
    return restored


def stored(catalogue: Catalogue, key: str) -> tuple[Label, int] | None:
    """A content's label, which is blank if it was removed, and the change that made it so."""
    rows = catalogue.select(f"SELECT * FROM labels WHERE {_OF_KEY}", *split_key(key))
    return (_label(rows[0]), rows[0]["change"]) if rows else None


def history(catalogue: Catalogue, key: str) -> list[sqlite3.Row]:
    """Each change to a content's label, oldest first, with its time `at` and its `source`."""
    query = f"SELECT * FROM history JOIN changes ON id = change WHERE {_OF_KEY} ORDER BY change"
    return catalogue.select(query, *split_key(key))


def store_guesses(catalogue: Catalogue, guesses: Mapping[str, tuple[str, float]]) -> None:
    """Replace `categorise`'s guesses: by a frame's `key`, its event's kind and the confidence in it."""
    with catalogue.writing():
        _mark_stale(catalogue, map(tuple, catalogue.select("SELECT content, position FROM guesses")))
        catalogue.execute("DELETE FROM guesses")
        rows = [(*split_key(key), *guess) for key, guess in guesses.items()]
        catalogue.execute_many("INSERT INTO guesses VALUES (?, ?, ?, ?)", rows)
        _mark_stale(catalogue, map(split_key, guesses))
        derive(catalogue)


def _merged(earlier: Label, given: Label) -> Label:
    parts = Label._make(old if new is None else new for old, new in zip(earlier, given, strict=True))
    label = "occupied" if not given.label and any(given[1:]) else parts.label
    if label != "occupied":
        return NO_LABEL._replace(label=label)
    return parts._replace(label=label, count=parts.count or None)


def _label(row: sqlite3.Row) -> Label:
    return Label._make(row[part] for part in Label._fields)


def _begin(catalogue: Catalogue, source: str) -> int:
    return catalogue.insert(
        "changes", {"at": datetime.now().astimezone().isoformat("T", "seconds"), "source": source}
    )


def _put(
    catalogue: Catalogue, key: str, label: Label, change: int, earlier: int | None, owner: int | None
) -> None:
    catalogue.execute(
        "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *split_key(key), *label, change, earlier
    )
    catalogue.execute("REPLACE INTO labels VALUES (?, ?, ?, ?, ?, ?, ?)", *split_key(key), *label, owner)
    _mark_stale(catalogue, [split_key(key)])


def _mark_stale(catalogue: Catalogue, keys: Iterable[tuple[str, int]]) -> None:
    # Setting `frame` has the row written again, for a label can change its boxes' classes alone.
    catalogue.execute_many(
        "UPDATE frames SET stale = 1, frame = frame "
        "WHERE file IN (SELECT id FROM files WHERE content = ?) AND position = ?",
        keys,
    )
