"""What the user said about each picture, with its history, and the kinds that were guessed."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from rpca_cli.core.records import ObjectClass
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.catalogue.label_rows import (
    LABEL_COLUMNS,
    NO_LABEL,
    NOT_ANIMALS,
    Kind,
    Label,
    decode_kinds,
    encode_kinds,
    given_label,
)
from rpca_cli.results.catalogue.rows import key_of, split_key

_OF_KEY = "content = ? AND position = ?"
_STORED = "content, position, label, object_class, kinds, nobody, columns, change"


def store(catalogue: Catalogue, labels: Mapping[str, Label], source: str) -> int:
    """Store labels by their frames' `key`, in one transaction. Returns the number of this change."""
    with catalogue.writing():
        change, spelt = _begin(catalogue, source), {name.casefold(): name for name in headings(catalogue)}
        for key, given in labels.items():
            if columns := given.columns:
                given = given._replace(
                    columns={spelt.setdefault(h.casefold(), h): columns[h] for h in columns}
                )
            earlier, earlier_change = stored(catalogue, key) or (NO_LABEL, None)
            if (label := merged(earlier, given)) != earlier:
                _put(catalogue, key, label, change, earlier_change, change)
                if label.object_class != earlier.object_class and label.object_class in NOT_ANIMALS:
                    catalogue.execute(f"DELETE FROM guesses WHERE {_OF_KEY}", *split_key(key))
        derive(catalogue)
    return change


def merged(earlier: Label, given: Label) -> Label:
    """The label that a frame has once `given` is stored over `earlier`.

    Calling it a person or a vehicle drops the kinds that it had as something else.
    """
    label = Label._make(old if new is None else new for old, new in zip(earlier, given, strict=True))
    if not given.label and (given.object_class or given.kinds):
        label = label._replace(label="occupied")
    if given.object_class in NOT_ANIMALS and given.object_class != earlier.object_class:
        label = label._replace(kinds=given.kinds or ())
    if label.object_class == ObjectClass.PERSON:
        is_taken_back = bool(given.nobody and not given.object_class)
        label = label._replace(object_class="" if is_taken_back else label.object_class, nobody=is_taken_back)
    columns = {} if given.columns == {} else {**(earlier.columns or {}), **(given.columns or {})}
    if label.label != "occupied":
        return Label(label.label, "", (), bool(label.nobody and label.label != "empty"), columns)
    kinds = tuple((name, count or None) for name, count in dict(label.kinds or ()).items() if name or count)
    return label._replace(kinds=kinds, columns=columns)


def undo(catalogue: Catalogue, change: int) -> int:
    """Take back a change, except where a later one has followed it. Returns how many labels it restored."""
    with catalogue.writing():
        undoing, restored = _begin(catalogue, "undo"), 0
        if renamed := catalogue.value("SELECT renamed FROM changes WHERE id = ?", change):
            _name_again(catalogue, **json.loads(renamed))
        query = "SELECT content, position, earlier FROM history WHERE change = ?"
        for content, position, earlier in catalogue.select(query, change):
            key = key_of(content, position)
            if (stored(catalogue, key) or (None, None))[1] == change:
                query = f"SELECT {LABEL_COLUMNS} FROM history AS labels WHERE {_OF_KEY} AND change = ?"
                before = catalogue.select(query, content, position, earlier)
                # The label belongs to its own change again, so that this can be undone in turn.
                _put(catalogue, key, given_label(before[0]) if before else NO_LABEL, undoing, change, earlier)
                restored += 1
        derive(catalogue)
    return restored


def rename(catalogue: Catalogue, old: str, new: str) -> int:
    """Rename a kind everywhere, merging it into `new` if that exists. Returns the number of this change."""

    def renamed(label: Label) -> Label:
        counts: dict[str, int] = {}
        for name, count in label.kinds or ():
            name = new if name == old else name
            counts[name] = counts.get(name, 0) + (count or 0)
        columns = {
            heading: {new if name == old else name: text for name, text in cell.items()}
            for heading, cell in (label.columns or {}).items()
            if not isinstance(cell, str)
        }
        return Label(kinds=tuple(counts.items()), columns=columns or None)

    with catalogue.writing():
        place = catalogue.value("SELECT id FROM kinds WHERE name = ?", old)
        ids = [id for (id,) in catalogue.select("SELECT id FROM remembered WHERE kind = ?", old)]
        catalogue.execute("UPDATE OR IGNORE kinds SET name = ? WHERE name = ?", new, old)
        catalogue.execute("DELETE FROM kinds WHERE name = ? AND name != ?", old, new)
        catalogue.execute("UPDATE remembered SET kind = ? WHERE kind = ?", new, old)
        for content, position, kinds in catalogue.select("SELECT content, position, kinds FROM guesses"):
            if old in (kind.name for kind in decode_kinds(kinds)):
                once = {new if one.name == old else one.name: one for one in decode_kinds(kinds)}
                kinds = encode_kinds([one._replace(name=name) for name, one in once.items()])
                catalogue.execute(f"UPDATE guesses SET kinds = ? WHERE {_OF_KEY}", kinds, content, position)
                _mark_stale(catalogue, key_of(content, position))
        catalogue.execute("UPDATE guesses SET kind = ? WHERE kind = ?", new, old)
        catalogue.execute("UPDATE guesser SET about = ''")
        having = {
            key: label for key, label in every_label(catalogue).items() if old in dict(label.kinds or ())
        }
        change = store(catalogue, {key: renamed(label) for key, label in having.items()}, "rename")
        record = json.dumps({"name": old, "place": place, "ids": ids})
        catalogue.execute("UPDATE changes SET renamed = ? WHERE id = ?", record, change)
    return change


def stored(catalogue: Catalogue, key: str) -> tuple[Label, int] | None:
    """A picture's label, which is blank if it was removed, and the change that made it so."""
    rows = catalogue.select(f"SELECT {LABEL_COLUMNS}, change FROM labels WHERE {_OF_KEY}", *split_key(key))
    return (given_label(rows[0]), rows[0]["change"]) if rows else None


def every_label(catalogue: Catalogue) -> dict[str, Label]:
    """All labels, by their frames' `key`."""
    rows = catalogue.select(f"SELECT content, position, {LABEL_COLUMNS} FROM labels")
    return {key_of(row["content"], row["position"]): given_label(row) for row in rows}


def history(catalogue: Catalogue, key: str) -> list[sqlite3.Row]:
    """Each change to a picture's label, oldest first, with its time `at` and its `source`."""
    query = f"SELECT * FROM history JOIN changes ON id = change WHERE {_OF_KEY} ORDER BY change"
    return catalogue.select(query, *split_key(key))


def known_kinds(catalogue: Catalogue) -> list[str]:
    """Every kind that a label, `--names` or a model has brought, in the order of their first use."""
    return [name for (name,) in catalogue.select("SELECT name FROM kinds ORDER BY id")]


def given_kinds(catalogue: Catalogue) -> set[str]:
    """The kinds that some label has now."""
    return {name for label in every_label(catalogue).values() for name, _ in label.kinds or () if name}


def add_kinds(catalogue: Catalogue, names: Iterable[str]) -> None:
    catalogue.execute_many("INSERT OR IGNORE INTO kinds (name) VALUES (?)", zip(filter(None, names)))


def headings(catalogue: Catalogue) -> list[str]:
    """The headings of the user's own columns, in the order of their first use."""
    return [name for (name,) in catalogue.select("SELECT name FROM headings ORDER BY id")]


def past_guesses(catalogue: Catalogue) -> set[tuple[int, str]]:
    """Each frame's id with each `kind` that it was once guessed to have."""
    return set(map(tuple, catalogue.select("SELECT frame, kind FROM past_guesses")))


def store_guesses(
    catalogue: Catalogue, guesses: Mapping[str, Sequence[Kind]], likeliest: Mapping[str, Kind] = {}
) -> None:
    """Replace the guesses of these frames, by `key`. The classifier also gives their `likeliest` kinds."""
    with catalogue.writing():
        for key, kinds in guesses.items():
            first = likeliest.get(key) or next(iter(kinds), Kind("", None, "", 0))
            row = (
                *split_key(key),
                first.name,
                first.confidence,
                first.source,
                encode_kinds(kinds),
                key in likeliest,
            )
            earlier = catalogue.select(f"SELECT * FROM guesses WHERE {_OF_KEY}", *split_key(key))
            if not earlier or earlier[0]["kinds"] != row[5]:
                _mark_stale(catalogue, key)
            if not earlier or tuple(earlier[0]) != row:
                catalogue.execute("REPLACE INTO guesses VALUES (?, ?, ?, ?, ?, ?, ?)", *row)
        derive(catalogue)


def forget_guesses(catalogue: Catalogue, keys: Iterable[str]) -> None:
    with catalogue.writing():
        for key in keys:
            catalogue.execute(f"DELETE FROM guesses WHERE {_OF_KEY}", *split_key(key))
            _mark_stale(catalogue, key)
        derive(catalogue)


def _name_again(catalogue: Catalogue, name: str, place: int | None, ids: Sequence[int]) -> None:
    """Take back a renaming, apart from its labels. The guesses follow at the next teaching."""
    if place is not None:
        catalogue.execute("UPDATE OR IGNORE kinds SET name = ? WHERE id = ?", name, place)
        catalogue.execute("INSERT OR IGNORE INTO kinds VALUES (?, ?)", place, name)
    catalogue.execute_many("UPDATE remembered SET kind = ? WHERE id = ?", [(name, id) for id in ids])


def _begin(catalogue: Catalogue, source: str) -> int:
    now = datetime.now().astimezone().isoformat("T", "seconds")
    return catalogue.insert("changes", {"at": now, "source": source})


def _put(
    catalogue: Catalogue, key: str, label: Label, change: int, earlier: int | None, owner: int | None
) -> None:
    kinds, columns = json.dumps(label.kinds), json.dumps(label.columns)
    cells, marks = (*split_key(key), label.label, label.object_class, kinds, label.nobody, columns), "?, " * 7
    catalogue.execute(
        f"INSERT INTO history ({_STORED}, earlier) VALUES ({marks}?, ?)", *cells, change, earlier
    )
    catalogue.execute(f"REPLACE INTO labels ({_STORED}) VALUES ({marks}?)", *cells, owner)
    add_kinds(catalogue, dict(label.kinds or ()))
    catalogue.execute_many("INSERT OR IGNORE INTO headings (name) VALUES (?)", zip(label.columns or ()))
    _mark_stale(catalogue, key)


def _mark_stale(catalogue: Catalogue, key: str) -> None:
    # Setting `frame` has the row written again, for a label can change its boxes' classes alone.
    catalogue.execute(
        "UPDATE frames SET stale = 1, frame = frame "
        "WHERE file IN (SELECT id FROM files WHERE content = ?) AND position = ?",
        *split_key(key),
    )
