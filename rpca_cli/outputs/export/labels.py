"""What the user said, as a table that `rpca label` reads back. Guesses are not in it."""

from collections.abc import Iterable
from pathlib import Path

from rpca_cli.results.catalogue import Results, survey_queries
from rpca_cli.results.store.tables import TableWriter

COLUMNS = ("frame", "label", "kind", "count", "content")


def write_labels(cameras: Iterable[tuple[str, Results]], path: Path) -> dict[str, int]:
    count = 0
    with TableWriter(path, COLUMNS) as table:
        for prefix, results in cameras:
            for frame in survey_queries.labelled(results.catalogue):
                kind = frame.kind if frame.kind_source == "label" else ""
                label = frame.given_class or frame.label
                table.add([(prefix + frame.frame, label, kind, frame.count, frame.key)])
                count += 1
    return {"labels": count}
