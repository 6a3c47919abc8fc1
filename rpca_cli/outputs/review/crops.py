"""The events that lack a confirmed kind or a count, in groups that can each be confirmed at a glance."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set

from rpca_cli.outputs.report.proposals import lack_of, names_given, proposal_for
from rpca_cli.results.catalogue import Catalogue, review_queries
from rpca_cli.results.catalogue.review_queries import ShownFrame

NO_GUESS = ""
_SMALL_SHARE = 0.25


def groups_to_confirm(catalogue: Catalogue, set_aside: Set[tuple[int, str]]) -> dict[str, list[ShownFrame]]:
    """The events' best frames by their proposed kinds, the largest group first and `NO_GUESS` last.

    A frame that the user has `set_aside` from a group, by its id and that name, goes to `NO_GUESS`. Within a
    group, frames that are most like one kind lie together, the surest first.
    """
    with catalogue.reading():
        labels = review_queries.every_label_by_event(catalogue)
        bests = review_queries.every_best_frame(catalogue)
        likeliest = review_queries.every_likeliest_kind(catalogue)

    def place(best: ShownFrame) -> tuple[str, float]:
        kind, confidence = likeliest.get(best.event or 0, ("", 0.0))
        return kind, -confidence

    groups = defaultdict(list)
    for best in sorted(bests, key=place):
        if lack_of(given := names_given(labels.get(best.event or 0, ()))):
            name = " and ".join(kind for kind, _ in proposal_for(best, given))
            groups[NO_GUESS if (best.id, name) in set_aside else name].append(best)
    return dict(sorted(groups.items(), key=lambda group: (group[0] == NO_GUESS, -len(group[1]))))


def page_of(
    groups: Mapping[str, Sequence[ShownFrame]], first: str, skipped: int, size: int
) -> list[tuple[str, ShownFrame]]:
    """Up to `size` events of the group `first`, after the `skipped` ones, each with the name of its group.

    Small guessed groups share a page, so that rare kinds do not cost a page each.
    """
    page = [(first, best) for best in groups.get(first, ())[skipped : skipped + size]]
    small = [name for name in groups if name != NO_GUESS and len(groups[name]) <= _SMALL_SHARE * size]
    for name in small if first in small else ():
        if name != first and len(page) + len(groups[name]) <= size:
            page += [(name, best) for best in groups[name]]
    return page
