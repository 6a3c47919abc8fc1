"""`review`: a result folder's pages on 127.0.0.1, where each label is saved at once and teaches."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.outputs.review.learner import BackgroundTeaching
from rpca_cli.outputs.review.server import Server
from rpca_cli.outputs.review.session import Review
from rpca_cli.outputs.review.teacher import Teacher
from rpca_cli.results.catalogue import Results


@contextmanager
def reviewing(folder: Path, port: int, warn: Callable[[str], None]) -> Iterator[Server]:
    """On leaving, the tables and the copies follow the last labels."""
    warn = cache(warn)  # Each round would say the same again.
    with (
        Results.open(folder, live=True, warn=warn) as results,
        closing(BackgroundTeaching(Teacher(folder, warn))) as learner,
        closing(Review(results, learner)) as review,
    ):
        disk.require_writable(folder)
        yield Server(review, port)
