"""Learning a lesson from the labels of one or more cameras, and giving its opinions to their frames."""

from collections.abc import Sequence
from itertools import islice

from rpca_cli.core.records import Progress, silent
from rpca_cli.results.catalogue import Catalogue, Results
from rpca_cli.results.catalogue import lesson_queries as queries
from rpca_cli.results.catalogue.derive import derive

# A label that comes meanwhile waits for this many frames.
_AT_ONCE = 128
_UNLABELLED = 200


def learn_lesson(catalogues: Sequence[Catalogue], progress: Progress = silent) -> str:
    """Store in each catalogue what all their labels teach. Returns a line on what that is.

    What to keep and drop is learnt from all cameras together, and how to count from each camera alone.
    """
    if not any(map(queries.has_teaching, catalogues)):
        return "nothing learnt: the labelled frames were judged without features"
    from rpca_cli.results.labels.colonies import learn_colony

    counting = {one: learn_colony(Results(one.path.parent, one), progress) for one in catalogues}
    account = _learn_verdicts(catalogues)
    said = [] if all(one.notes.recount for one in catalogues) else [account]
    for one, line in counting.items():
        said += [f"{one.path.parent.name + ' ' if len(catalogues) > 1 else ''}{line}"] * bool(line)
    return "; ".join(said)


def _learn_verdicts(catalogues: Sequence[Catalogue]) -> str:
    from rpca_cli.results.teaching import Example, teach

    rows = [(number, row) for number, one in enumerate(catalogues) for row in queries.labelled_frames(one)]
    share = max(_UNLABELLED // len(catalogues), 1)
    others = [one for catalogue in catalogues for one in queries.unlabelled_descriptors(catalogue, share)]
    examples = [
        Example(descriptor, score, label, (camera, group))
        for camera, (descriptor, score, label, group) in rows
    ]
    lesson = teach(examples, others)
    for catalogue in catalogues:
        catalogue.notes.lesson = stored = lesson.to_bytes()
        if catalogue.notes.lesson_applied != stored:
            apply_lesson(catalogue, stale_only=False)
            catalogue.notes.lesson_applied = stored
    return str(lesson.account)


def apply_lesson(catalogue: Catalogue, stale_only: bool) -> None:
    """Apply the stored lessons to the frames of a commit that is under way, or else to all frames."""
    if not (stored := catalogue.notes.lesson):
        return
    if stale_only and catalogue.notes.recount:
        from rpca_cli.results.labels.colonies import apply_colony

        new = [
            row["id"] for row in queries.described_frames(catalogue, stale_only) if not row["is_recounted"]
        ]
        apply_colony(Results(catalogue.path.parent, catalogue), new)
    from rpca_cli.results.teaching import Lesson

    lesson, rows = Lesson.from_bytes(stored), queries.described_frames(catalogue, stale_only)
    while batch := list(islice(rows, _AT_ONCE)):
        ids, descriptors, scores, _ = zip(*batch, strict=True)
        opinions = [(id, *one) for id, one in zip(ids, lesson.opinions(descriptors, scores), strict=True)]
        with catalogue.writing():
            queries.put_opinions(catalogue, opinions)
            if not stale_only:
                derive(catalogue)
