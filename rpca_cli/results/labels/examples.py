"""The labelled objects from which kinds are learnt."""

from collections.abc import Sequence
from itertools import groupby

from rpca_cli.core.records import ObjectClass
from rpca_cli.results.catalogue import Results, StoredFrame
from rpca_cli.results.catalogue import kind_queries as queries
from rpca_cli.results.catalogue.label_rows import NOT_ANIMALS
from rpca_cli.results.labels.looks import Observer, SeenObject
from rpca_cli.solvers.statistics import evenly_spaced

_MOST_IN_ALL, _FEWEST_OF_A_KIND, _MOST_OF_AN_EVENT, _MOST_WITHOUT_KIND = 1024, 12, 3, 48


def labelled_objects(cameras: Sequence[Results], observer: Observer) -> list[tuple[str, SeenObject]]:
    """A sample of each kind's objects, with their kind. False alarms, people and unnamed vehicles have ""."""
    by_kind: dict[str, list[tuple[Results, StoredFrame]]] = {}
    for camera in cameras:
        frames = queries.labelled_frames(camera.catalogue)
        for (kind, _), run in groupby(frames, key=lambda frame: (_kind(frame), _visit(frame))):
            if kind is not None:
                members = list(run)
                # The frames of one visit are much alike, and those in which something was found are better.
                members = [frame for frame in members if frame.model_blobs] or members
                places = evenly_spaced(len(members), _MOST_OF_AN_EVENT)
                by_kind.setdefault(kind, []).extend((camera, members[at]) for at in places)
    if not any(by_kind):
        return []
    chosen = []
    for kind, pairs in by_kind.items():
        most = max(_MOST_IN_ALL // len(by_kind), _FEWEST_OF_A_KIND) if kind else _MOST_WITHOUT_KIND
        chosen += [(kind, *pairs[at]) for at in evenly_spaced(len(pairs), most)]
    examples = []
    for camera in cameras:
        own = [(kind, frame) for kind, results, frame in chosen if results is camera]
        seen = observer.objects(camera, [frame for _, frame in own])
        examples += [
            (kind, _subject(objects)) for (kind, _), objects in zip(own, seen, strict=True) if objects
        ]
    # Nobody is identified, so what the user called a person is never learnt.
    return [
        ("" if one.object_class == ObjectClass.PERSON else kind, one)
        for kind, one in examples
        if one.object_class != ObjectClass.PERSON or one.frame.given_class == ObjectClass.PERSON
    ]


def _kind(frame: StoredFrame) -> str | None:
    """The kind that the frame teaches. None if it has several, since nothing says which object is which."""
    names = [name for name, _ in frame.given.kinds or () if name]
    if len(names) == 1:
        # In a frame that was called a person's, the kind may be theirs or their dog's.
        classes = {blob.object_class for blob in frame.model_blobs}
        return (
            None
            if frame.given_class in NOT_ANIMALS and {frame.given_class, "animal"} <= classes
            else names[0]
        )
    return "" if not names and (frame.label == "empty" or frame.given_class in NOT_ANIMALS) else None


def _visit(frame: StoredFrame) -> int:
    return frame.event_id if frame.event_id and frame.is_timed else -frame.id


def _subject(objects: Sequence[SeenObject]) -> SeenObject:
    """The object that a frame's one kind is meant for. Beside a walker, that is the dog."""

    def rank(one: SeenObject) -> bool:
        found, given = one.detected_class, one.frame.given_class
        return found != given if given in NOT_ANIMALS else found in ("", "other", *NOT_ANIMALS)

    return min(objects, key=rank)
