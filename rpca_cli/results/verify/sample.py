"""The random sample of a card's unreviewed empty frames, and what its answers say of the rest.

Drawing fixes the population and a random order of it. The sample is the start of that order, as far as every
frame has a label, wherever that was given. So neither teaching nor labelling other frames can bias it.
"""

import random
from collections.abc import Sequence, Set
from typing import NamedTuple

from rpca_cli.results.catalogue import Catalogue, sample_queries
from rpca_cli.results.verify.bound import more_to_see, most_occupied


class Goal(NamedTuple):
    """The bound after so many `more` frames, if all of them are empty."""

    more: int
    bound: int


class Standing(NamedTuple):
    """At most `bound` of the `unreviewed` empty frames are occupied.

    The user has `seen` so many of the sample, and `found` so many not empty. The `uncovered` frames have
    become empty since it was drawn, and count as occupied.
    `waiting` has the ids of the frames to look at, in order.
    """

    unreviewed: int
    bound: int
    seen: int
    found: int
    uncovered: int
    goals: list[Goal]
    waiting: list[int]


def draw(catalogue: Catalogue, files: Set[int], anew: bool = False) -> None:
    """Draw from the frames of these files. A sample that still holds is kept, unless `anew`."""
    if anew or not _drawn(catalogue, files, _unreviewed(catalogue, files)):
        ids = list(_unreviewed(catalogue, files))
        random.SystemRandom().shuffle(ids)
        sample_queries.store_sample(catalogue, ids)


def standing(catalogue: Catalogue, files: Set[int]) -> Standing:
    with catalogue.reading():
        unreviewed = _unreviewed(catalogue, files)
        drawn = _drawn(catalogue, files, unreviewed)
    uncovered = sorted(unreviewed - drawn.keys()) if drawn else []
    labels = list(drawn.values()) or [""] * len(unreviewed)
    seen = next((place for place, label in enumerate(labels) if not label), len(labels))
    found, known = _not_empty(labels[:seen]), _not_empty(labels)
    left = max(most_occupied(len(labels), seen, found) - known, 0)
    bound = min(left + len(uncovered), len(unreviewed))
    targets = sorted({bound // 2, len(unreviewed) // 20, len(unreviewed) // 100, 0}, reverse=True)
    goals = [
        Goal(len(uncovered) + _more(labels, seen, known + target), target)
        for target in targets
        if target < bound
    ]
    waiting = uncovered + [id for id, label in drawn.items() if not label]
    return Standing(len(unreviewed), bound, seen, found, len(uncovered), goals, waiting)


def _unreviewed(catalogue: Catalogue, files: Set[int]) -> set[int]:
    return {id for id, file in sample_queries.every_unreviewed_empty(catalogue) if file in files}


def _drawn(catalogue: Catalogue, files: Set[int], unreviewed: Set[int]) -> dict[int, str]:
    """The labels by id, in the order drawn. Empty if a frame is off the card, or none is unreviewed."""
    rows = sample_queries.every_sampled(catalogue)
    holds = all(label or file in files for _, file, label in rows) and any(
        id in unreviewed for id, *_ in rows
    )
    return {id: label for id, _, label in rows} if holds else {}


def _not_empty(labels: Sequence[str]) -> int:
    return sum(label not in ("", "empty") for label in labels)


def _more(labels: Sequence[str], seen: int, wanted: int) -> int:
    """How many unlabelled frames to see. On the way may lie some that are already known to be occupied."""
    end, found = seen, -1
    while (count := _not_empty(labels[:end])) != found:
        found, end = count, end + more_to_see(len(labels), end, count, wanted)
    return labels[seen:end].count("")
