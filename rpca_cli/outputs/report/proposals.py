"""What an event still lacks to be a confirmed record, and what the user is asked to confirm of it."""

from collections import Counter
from collections.abc import Iterable

from rpca_cli.results.catalogue import Catalogue, Label, review_queries
from rpca_cli.results.catalogue.label_rows import NOT_ANIMALS
from rpca_cli.results.catalogue.review_queries import ShownFrame

Names = dict[str, int | None]
"""Kinds and their counts. A person or a vehicle without a kind goes by its class, as in scripts/labels.js."""


def names_given(labels: Iterable[Label]) -> Names:
    """Each kind in an event's labels, with its highest count. A count alone has a blank kind."""
    names: Names = {}
    for label in labels:
        stand_in = label.object_class if label.object_class in NOT_ANIMALS else ""
        for kind, count in label.kinds or [("", None)]:
            if (name := kind or stand_in or "") or count:
                names[name] = max(names.get(name) or 0, count or 0) or None
    return names


def lack_of(given: Names) -> str:
    """`kind`, `count`, or blank if nothing is lacking."""
    counts = [count for name, count in given.items() if name]
    return "kind" if not counts else "" if all(counts) else "count"


def progress_of(catalogue: Catalogue) -> dict[str, int]:
    """How many events there are, and how many lack a kind or a count."""
    with catalogue.reading():
        events, labels = catalogue.counts().events, review_queries.every_label_by_event(catalogue)
    lacks = Counter(lack_of(names_given(one)) for one in labels.values())
    return {"events": events, "unnamed": events - lacks[""] - lacks["count"], "uncounted": lacks["count"]}


def proposal_for(best: ShownFrame, given: Names) -> list[tuple[str, int]]:
    """The user's kinds or else the guessed ones, each with a count. Without a guess, the kind is blank."""
    assert best.best_of
    tallies, found = best.best_of.tallies, Counter[str]()
    # The dog's kind may have been guessed for its walker too.
    of_animals = {kind for object_class, kind, _ in tallies if object_class not in NOT_ANIMALS}
    for object_class, kind, count in tallies:
        is_misplaced = object_class in NOT_ANIMALS and kind in of_animals
        found[object_class if is_misplaced or not kind else kind] += count
    classes = {name for name in found if name in NOT_ANIMALS}
    names = [name for name in given if name]
    if not names:
        names = sorted({kind.name for kind in best.best_of.kinds} | classes) or [""]
    elif found.keys() & set(names) - classes:
        names += sorted(classes - set(names))
    if len(names) > 1:
        return [(name, given.get(name) or found[name] or 1) for name in names]
    return [(name, given.get(name) or given.get("") or found[name] or found.total() or 1) for name in names]
