"""What an event still lacks to be a confirmed record, and what the user is asked to confirm of it."""

from collections import Counter
from collections.abc import Iterable

from rpca_cli.results.catalogue import Catalogue, Label, review_queries
from rpca_cli.results.catalogue.label_rows import NOT_ANIMALS, kinds_of_objects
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
    event = best.best_of
    assert event
    kinds = kinds_of_objects(best.blobs, best.kinds)
    found = Counter(kind or blob.object_class for kind, blob in zip(kinds, best.blobs, strict=True))
    names = [name for name in given if name]
    if not names:
        classes = found if event.kinds else [event.object_class, *found]
        names = sorted(
            {kind.name for kind in event.kinds} | {name for name in classes if name in NOT_ANIMALS}
        )
    if len(names) > 1:
        return [(name, given.get(name) or found[name] or 1) for name in names]
    return [(name, given.get(name) or given.get("") or event.individuals or 1) for name in names or [""]]
