"""What to call each thing that a frame shows, and on whose word."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from rpca_cli.core.records import ObjectClass
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries

UNIDENTIFIED = "unidentified"
_RECOGNISED = (ObjectClass.ANIMAL, ObjectClass.PERSON, ObjectClass.VEHICLE)
_WORDS = {
    "person": "person, people, human, homo sapiens, walker, hiker, hunter, cyclist, rider, runner, "
    "researcher, ranger, man, woman, child",
    "vehicle": "vehicle, car, van, truck, tractor, quad, motorbike, bicycle",
    "": "unknown, unidentified, unsure, other",
}
CLASSES_OF_WORDS = {word: name for name, words in _WORDS.items() for word in words.split(", ")}
# Fewer frames than this may all be mistakes of the detector.
_LEAST_VOTES = 3


class Naming(NamedTuple):
    """One kind in a frame, or the objects of one class where they have no kind.

    `source` is `label` for the user's word, `class` for the detector's, or else what guessed the kind.
    `count` is the user's.
    """

    kind: str
    object_class: str
    source: str
    confidence: float = 0.0
    count: int | None = None  # type: ignore[assignment]
    guess: str = ""

    @property
    def name(self) -> str:
        return self.kind or self.object_class or UNIDENTIFIED

    @property
    def is_guessed(self) -> bool:
        return self.source not in ("label", "class")

    def confirmed(self) -> "Naming":
        """The same, with a guessed kind moved to `guess`."""
        return self._replace(kind="", source="class", guess=self.kind) if self.is_guessed else self


def classes_of_kinds(results: Results) -> dict[str, str]:
    """A kind is an animal's, unless it is a word for people or vehicles, or most of its frames show those."""
    votes: dict[str, Counter[str]] = {}
    for kind, object_class, frames in survey_queries.classes_of_kinds(results.catalogue):
        votes.setdefault(kind, Counter())[object_class if object_class in _RECOGNISED else "animal"] += frames
    commonest = {kind: counts.most_common(1)[0] for kind, counts in votes.items()}
    return {kind: usual for kind, (usual, frames) in commonest.items() if frames >= _LEAST_VOTES}


def namings_of(frame: StoredFrame, classes: Mapping[str, str]) -> list[Naming]:
    """Empty for a frame without objects. `classes` are from `classes_of_kinds`."""
    if not frame.has_objects:
        return []
    namings = []
    for kind, source, confidence, count in [
        (frame.kind, frame.kind_source, frame.kind_confidence, frame.count)
    ]:
        its_class = CLASSES_OF_WORDS.get(kind.casefold(), classes.get(kind, "animal"))
        if source == "label":
            namings.append(Naming(kind, frame.given_class or its_class, source, 1.0, count))
        elif kind and its_class and frame.given_class in ("", its_class):
            namings.append(Naming(kind, its_class, source, confidence, count))
    if not namings:
        # An animal's tail at the edge of one frame is no record of another thing.
        object_class = frame.object_class if frame.object_class in _RECOGNISED else frame.event_class
        namings = [
            Naming("", object_class, "label" if frame.given_class else "class", frame.score, frame.count)
        ]
    found = {box.object_class for box in frame.blobs}.intersection(_RECOGNISED)
    if len(found) > 1 and not frame.label:
        others = found - {one.object_class for one in namings}
        namings += [Naming("", object_class, "class", frame.score) for object_class in sorted(others)]
    return namings


def naming_of(frame: StoredFrame) -> Naming:
    return namings_of(frame, {})[0]
