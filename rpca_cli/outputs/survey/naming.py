"""What to call whatever a frame shows, and on whose word."""

from typing import NamedTuple

from rpca_cli.core.records import ObjectClass
from rpca_cli.results.catalogue import StoredFrame

UNIDENTIFIED = "unidentified"
_RECOGNISED = (ObjectClass.ANIMAL, ObjectClass.PERSON, ObjectClass.VEHICLE)


class Naming(NamedTuple):
    """`source` is `label`, `learnt` or `categorise` for a `kind`, and `label` or `class` without one."""

    kind: str
    object_class: str
    source: str

    @property
    def name(self) -> str:
        return self.kind or self.object_class or UNIDENTIFIED


def naming_of(frame: StoredFrame) -> Naming:
    """For a frame with objects. Labels come first, then learnt kinds, then the recogniser's class."""
    # An animal's tail at the edge of one frame is no record of another thing.
    object_class = frame.object_class if frame.object_class in _RECOGNISED else frame.event_class
    is_no_animal = frame.given_class in (ObjectClass.PERSON, ObjectClass.VEHICLE)
    is_guessed = frame.kind not in ("", "unknown") and not is_no_animal
    if frame.kind_source == "label" or is_guessed:
        return Naming(frame.kind, object_class, frame.kind_source)
    return Naming("", object_class, "label" if frame.given_class else "class")
