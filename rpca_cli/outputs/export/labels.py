"""Tables that `rpca label` reads: what the user said here, or in the keywords of their files."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rpca_cli.results.catalogue import Label, Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.scratch import Scratch
from rpca_cli.tables.writing import Cell, TableWriter

COLUMNS = ("frame", "label", "kind", "count", "content")

Labelled = tuple[str, StoredFrame, Label]
"""A camera's prefix, one of its frames, and what is said of it."""


def stored_labels(cameras: Iterable[tuple[str, Results]]) -> Iterator[Labelled]:
    """Guesses are not among them."""
    for prefix, results in cameras:
        for frame in survey_queries.labelled(results.catalogue):
            yield prefix, frame, frame.given


def write_labels(labelled: Iterable[Labelled], path: Path) -> dict[str, int]:
    """A row for each kind in a frame. `nobody` and the user's columns are there only if some row has them."""
    columns, count = dict.fromkeys(COLUMNS), 0
    with Scratch[Mapping[str, Cell]]() as rows:
        for prefix, frame, label in labelled:
            count += 1
            for kind, number in label.kinds or [("", None)]:
                cells = prefix + frame.frame, label.object_class or label.label, kind, number, frame.key
                further = {"nobody": "yes" if label.nobody else "", **label.cells(kind or None)}
                row: dict[str, Cell] = {heading: cell for heading, cell in further.items() if cell}
                columns |= dict.fromkeys(row)
                rows.add("", row | dict(zip(COLUMNS, cells, strict=True)))
        with TableWriter(path, list(columns)) as table:
            for cells_by_heading in rows:
                table.add([list(map(cells_by_heading.get, columns))])
    return {"labels": count}
