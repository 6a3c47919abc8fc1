"""What learning from labels asks of a catalogue, and storing a lesson's opinions."""

import heapq
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence

from rpca_cli.core.records import Blob
from rpca_cli.results.catalogue.database import FRAMES, Catalogue
from rpca_cli.results.catalogue.rows import StoredFrame, encode_blobs, stored_frame

_GROUPING = "CASE WHEN by_clock THEN CAST(frames.moment / 120 AS INTEGER) ELSE -frames.id END"
_TEACHING = """SELECT frames.id FROM (SELECT content, position FROM labels
        WHERE label IN ('occupied', 'empty') UNION SELECT content, position FROM clicks) AS given
    CROSS JOIN files USING (content) CROSS JOIN frames ON file = files.id AND frames.position = given.position
    JOIN descriptors ON descriptors.frame = frames.id"""


def has_teaching(catalogue: Catalogue) -> bool:
    """Whether it has anything to learn from, or a lesson that may have to go."""
    return bool(catalogue.notes.lesson or catalogue.value(f"{_TEACHING} LIMIT 1"))


def labelled_frames(catalogue: Catalogue) -> list[sqlite3.Row]:
    """The `descriptor`, `model_score`, `label` and `grouping` of each labelled frame that has features.

    Frames are grouped by time and not by event, which depends on the lesson itself.
    """
    return catalogue.select(
        f"""SELECT descriptor, model_score, labels.label, {_GROUPING} AS grouping
        FROM labels CROSS JOIN files USING (content)
        CROSS JOIN frames ON frames.file = files.id AND frames.position = labels.position
        JOIN descriptors ON descriptors.frame = frames.id
        WHERE labels.label IN ('occupied', 'empty') ORDER BY place"""
    )


def labelled_or_clicked(catalogue: Catalogue) -> list[tuple[StoredFrame, int]]:
    """The frames with a descriptor that can teach counting, each with its group, in order of content."""
    query = FRAMES.replace("SELECT ", f"SELECT {_GROUPING} AS grouping, ", 1)
    order = "substr(files.content, -8), frames.position"
    rows = catalogue.select(f"{query} WHERE frames.id IN ({_TEACHING}) ORDER BY {order}")
    return [(stored_frame(row), row["grouping"]) for row in rows]


def unlabelled_descriptors(catalogue: Catalogue, most: int) -> list[bytes]:
    """A sample of the unlabelled frames' descriptors. It is chosen by content, so order does not matter."""
    query = """SELECT position * 40503 % 65536, substr(content, -8), frames.id FROM frames
        CROSS JOIN files ON files.id = file CROSS JOIN descriptors ON descriptors.frame = frames.id"""
    chosen = heapq.nsmallest(most, map(tuple, catalogue.paged(query, "frames", ["id"], "label = ''")))
    query = "SELECT descriptor FROM descriptors WHERE frame IN (SELECT value FROM json_each(?))"
    return [row[0] for row in catalogue.select(query, json.dumps([id for *_, id in chosen]))]


def described_frames(catalogue: Catalogue, stale_only: bool) -> Iterator[sqlite3.Row]:
    """The `id`, `descriptor`, `model_score` and `is_recounted` of the frames that a lesson can judge."""
    query = """SELECT id, descriptor, model_score, taught_boxes IS NOT NULL AS is_recounted
        FROM frames JOIN descriptors ON descriptors.frame = id"""
    if not stale_only:
        return catalogue.paged(query, "frames", ["id"])
    stale = catalogue.select("SELECT id FROM frames INDEXED BY stale_frames WHERE stale")
    return (row for (id,) in stale for row in catalogue.select(f"{query} WHERE id = ?", id))


def put_opinions(catalogue: Catalogue, opinions: Iterable[tuple[int, float, bool | None]]) -> None:
    """Store `Opinion`s, each after its frame's id. A labelled frame keeps the verdict that it had before."""
    catalogue.execute_many(
        """UPDATE frames SET stale = 1,
        taught_score = CASE label WHEN '' THEN nullif(?2, model_score) ELSE taught_score END,
        taught = CASE label WHEN '' THEN ?3 ELSE taught END
        WHERE id = ?1 AND taught_boxes IS NULL
            AND (coalesce(taught_score, model_score), taught) IS NOT (?2, ?3)""",
        opinions,
    )


def put_recounts(catalogue: Catalogue, counted: Iterable[tuple[int, Sequence[Blob], float]]) -> None:
    """Store each frame's objects and score as its colony was counted. They prevail over an `Opinion`."""
    catalogue.execute_many(
        """UPDATE frames SET stale = 1, taught_boxes = ?2,
        taught_score = CASE label WHEN '' THEN ?3 ELSE taught_score END,
        taught = CASE label WHEN '' THEN nullif(?2 <> '', model_verdict = 'objects') ELSE taught END
        WHERE id = ?1""",
        [(id, encode_blobs(blobs), score) for id, blobs, score in counted],
    )


def drop_recounts(catalogue: Catalogue) -> None:
    """Forget how the colony was counted, and have the lesson applied to all frames again."""
    catalogue.execute(
        """UPDATE frames SET stale = 1, taught_boxes = NULL, taught = iif(label = '', NULL, taught),
        taught_score = iif(label = '', NULL, taught_score) WHERE taught_boxes IS NOT NULL"""
    )
    catalogue.notes.lesson_applied = None


def verdicts_and_kinds(catalogue: Catalogue) -> dict[int, tuple[str, str]]:
    """The verdict and kind of each frame without a label, by its id."""
    rows = catalogue.paged("SELECT id, verdict, kind FROM frames", "frames", ["id"], "label = ''")
    return {id: (verdict, kind) for id, verdict, kind in rows}
