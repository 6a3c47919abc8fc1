"""What learning from labels asks of a catalogue, and storing a lesson's opinions."""

import heapq
import json
import sqlite3
from collections.abc import Iterable, Iterator

from rpca_cli.results.catalogue.database import Catalogue


def labelled_frames(catalogue: Catalogue) -> list[sqlite3.Row]:
    """The `descriptor`, `model_score`, `label` and `grouping` of each that can teach.

    Frames are grouped by time and not by event, which depends on the lesson itself.
    """
    return catalogue.select(
        """SELECT descriptor, model_score, labels.label,
        CASE WHEN by_clock THEN CAST(moment / 120 AS INTEGER) ELSE -frames.id END AS grouping
        FROM labels CROSS JOIN files USING (content)
        CROSS JOIN frames ON frames.file = files.id AND frames.position = labels.position
        JOIN descriptors ON descriptors.frame = frames.id
        WHERE labels.label IN ('occupied', 'empty') ORDER BY place"""
    )


def unlabelled_descriptors(catalogue: Catalogue, most: int) -> list[bytes]:
    """An even spread, chosen by content so that it does not depend on the frames' order."""
    query = """SELECT position * 40503 % 65536, substr(content, -8), frames.id FROM frames
        CROSS JOIN files ON files.id = file CROSS JOIN descriptors ON descriptors.frame = frames.id"""
    chosen = heapq.nsmallest(most, map(tuple, catalogue.paged(query, "frames", ["id"], "label = ''")))
    query = "SELECT descriptor FROM descriptors WHERE frame IN (SELECT value FROM json_each(?))"
    return [row[0] for row in catalogue.select(query, json.dumps([id for *_, id in chosen]))]


def described_frames(catalogue: Catalogue, stale_only: bool) -> Iterator[sqlite3.Row]:
    """The `id`, `descriptor` and `model_score` of the frames that a lesson can have an opinion on."""
    query = "SELECT id, descriptor, model_score FROM frames JOIN descriptors ON descriptors.frame = id"
    if not stale_only:
        return catalogue.paged(query, "frames", ["id"])
    stale = catalogue.select("SELECT id FROM frames INDEXED BY stale_frames WHERE stale")
    return (row for (id,) in stale for row in catalogue.select(f"{query} WHERE id = ?", id))


def put_opinions(catalogue: Catalogue, opinions: Iterable[tuple[int, float, bool | None]]) -> None:
    """Each is a frame's id and an `Opinion`. A labelled frame keeps the verdict that it had before."""
    catalogue.execute_many(
        """UPDATE frames SET stale = 1,
        taught_score = CASE label WHEN '' THEN nullif(?2, model_score) ELSE taught_score END,
        taught = CASE label WHEN '' THEN ?3 ELSE taught END
        WHERE id = ?1 AND (coalesce(taught_score, model_score), taught) IS NOT (?2, ?3)""",
        opinions,
    )


def verdicts_and_kinds(catalogue: Catalogue) -> dict[int, tuple[str, str]]:
    """By id, of the frames without a label."""
    rows = catalogue.paged("SELECT id, verdict, kind FROM frames", "frames", ["id"], "label = ''")
    return {id: (verdict, kind) for id, verdict, kind in rows}
