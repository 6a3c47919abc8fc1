"""The random sample of empty frames, by which the review bounds the missed animals."""

from collections.abc import Sequence

from rpca_cli.results.catalogue.database import Catalogue


def every_unreviewed_empty(catalogue: Catalogue) -> list[tuple[int, int]]:
    """The id of each empty frame without a label, and that of its file."""
    rows = catalogue.select("SELECT id, file FROM frames WHERE label = '' AND verdict = 'empty'")
    return [(id, file) for id, file in rows]


def store_sample(catalogue: Catalogue, ids: Sequence[int]) -> None:
    with catalogue.writing():
        catalogue.execute("DELETE FROM sample")
        catalogue.execute_many("INSERT INTO sample VALUES ('', ?, ?)", enumerate(ids))


def every_sampled(catalogue: Catalogue) -> list[tuple[int, int | None, str]]:
    """In the order drawn: each frame's id, its file's if it is still in the results, and its label."""
    query = """SELECT sample.frame, frames.file, frames.label FROM sample
        LEFT JOIN frames ON frames.id = sample.frame ORDER BY sample.camera, sample.position"""
    return [(id, file, label or "") for id, file, label in catalogue.select(query)]
