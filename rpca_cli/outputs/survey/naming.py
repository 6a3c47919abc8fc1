"""What to call each thing that a frame shows, and on whose word."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from rpca_cli.core.records import ObjectClass
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.label_rows import CLASSES_OF_WORDS, SEPARATOR, kinds_of_objects

UNIDENTIFIED = "unidentified"
_RECOGNISED = (ObjectClass.ANIMAL, ObjectClass.PERSON, ObjectClass.VEHICLE)
# Fewer frames than this may all be mistakes of the detector.
_LEAST_VOTES = 3


class Naming(NamedTuple):
    """One kind in a frame, or the objects of one class where they have no kind.

    `source` is `label` for the user's word, `class` for the detector's, or else what guessed the kind.
    `count` is the user's. `objects` are places among the frame's blobs.
    """

    kind: str
    object_class: str
    source: str
    confidence: float = 0.0
    count: int | None = None  # type: ignore[assignment]
    objects: tuple[int, ...] = ()
    guess: str = ""

    @property
    def name(self) -> str:
        return self.kind or self.object_class or UNIDENTIFIED

    @property
    def is_guessed(self) -> bool:
        return self.source not in ("label", "class")


def classes_of_kinds(results: Results) -> dict[str, str]:
    """A kind is an animal's, unless it is a word for people or vehicles, or most of its frames show those.

    A person's kind may be their name, so a single labelled frame is enough to make it one.
    """
    votes: dict[str, Counter[str]] = {}
    for kind, object_class, frames in survey_queries.classes_of_kinds(results.catalogue):
        votes.setdefault(kind, Counter())[object_class if object_class in _RECOGNISED else "animal"] += frames
    commonest = {kind: counts.most_common(1)[0] for kind, counts in votes.items()}
    classes = {kind: usual for kind, (usual, frames) in commonest.items() if frames >= _LEAST_VOTES}
    given = survey_queries.kinds_beside_people(results.catalogue)
    return classes | {kind: "person" for kind, frames, _, alone in given if 2 * alone >= frames}


def possible_names(results: Results) -> set[str]:
    """The kinds that may be somebody's name, since most frames that the user gave them to show a person.

    Nothing tells whether "Max" is the walker or the dog.
    """
    return {
        kind
        for kind, frames, with_person, _ in survey_queries.kinds_beside_people(results.catalogue)
        if 2 * with_person > frames and kind.casefold() not in CLASSES_OF_WORDS
    }


def namings_of(frame: StoredFrame, classes: Mapping[str, str]) -> list[Naming]:
    """Empty for a frame without objects. `classes` are from `classes_of_kinds`."""
    if not frame.has_objects:
        return []
    namings, kinds = [], kinds_of_objects(frame.blobs, frame.kinds)
    for kind in frame.kinds:
        usual = CLASSES_OF_WORDS.get(kind.name.casefold(), classes.get(kind.name, "animal"))
        objects = tuple(place for place, name in enumerate(kinds) if name == kind.name)
        if usual == ObjectClass.ANIMAL and _is_on_people(frame, kind.objects):
            if not kind.is_confirmed:
                continue
            usual = ObjectClass.PERSON.value
        if kind.is_confirmed:
            its_class = frame.given_class if frame.given_class and len(frame.kinds) == 1 else usual
            namings.append(Naming(kind.name, its_class, "label", 1.0, kind.count, objects))
        elif usual and frame.given_class in ("", usual):
            namings.append(Naming(kind.name, usual, kind.source, kind.confidence, kind.count, objects))
    found = [box.object_class for box in frame.blobs]
    # Beside a guessed dog, its walker is a sighting too. A label, though, names all that the user saw.
    is_mixed = len(set(found).intersection(_RECOGNISED)) > 1 and not frame.label
    unnamed = sorted(set(found).intersection(_RECOGNISED) - {one.object_class for one in namings})
    if not is_mixed:
        # An animal's tail at the edge of one frame is no record of another thing.
        own = frame.object_class if frame.object_class in _RECOGNISED else frame.event_class
        unnamed = [] if namings else [own]
    for object_class in unnamed:
        objects = tuple(place for place, name in enumerate(found) if name == object_class or not is_mixed)
        source = "label" if frame.given_class else "class"
        namings.append(Naming("", object_class, source, frame.score, frame.count, objects))
    return namings


def _is_on_people(frame: StoredFrame, places: Container[int]) -> bool:
    """Whether there is a person and no animal among these objects or, without any, in the frame."""
    if frame.given_class == ObjectClass.ANIMAL or frame.given.nobody:
        return False
    # The label `person` makes a person of every object, even of the dog that it also names.
    boxes = frame.model_blobs if frame.given_class else frame.blobs
    own = {box.object_class for place, box in enumerate(boxes) if place in places}
    found = own or {box.object_class for box in boxes}
    return ObjectClass.PERSON in found and ObjectClass.ANIMAL not in found


def without_guesses(namings: Iterable[Naming], frame: StoredFrame) -> list[Naming]:
    """A guessed kind gives way to its class, and moves to `guess`. The guesses of one class become one."""
    by_name: dict[str, Naming] = {}
    for naming in namings:
        if naming.is_guessed:
            source = "label" if frame.given_class else "class"
            naming = naming._replace(kind="", source=source, confidence=frame.score, guess=naming.kind)
        if other := by_name.get(naming.name):
            guess = SEPARATOR.join(filter(None, (other.guess, naming.guess)))
            naming = other._replace(objects=other.objects + naming.objects, guess=guess)
        by_name[naming.name] = naming
    return list(by_name.values())
