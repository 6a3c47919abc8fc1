"""Camtrap DP's observations: what a frame shows, in the standard's words, and who or what said so."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.outputs.survey.naming import naming_of
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries

_TYPES = {"animal": "animal", "person": "human", "vehicle": "vehicle"}
_TYPES_OF_KINDS = {
    **dict.fromkeys(("person", "people", "human", "homo sapiens", "walker", "hiker", "hunter"), "human"),
    **dict.fromkeys(("cyclist", "runner", "researcher", "ranger", "man", "woman", "child"), "human"),
    **dict.fromkeys(("vehicle", "car", "van", "truck", "tractor", "quad", "motorbike", "bicycle"), "vehicle"),
    **dict.fromkeys(("unknown", "unidentified", "unsure", "other"), "unknown"),
}
# Fewer frames than this may all be mistakes of the recogniser.
_LEAST_VOTES = 3


class Subject(NamedTuple):
    """`observationType`, and the kind if that is `animal`. A person's kind may be their name."""

    type: str
    kind: str = ""


@dataclass
class ObservedFacts:
    """Of one subject, in one frame or in several. `name` is its records'. `probability` is the machine's."""

    subject: Subject
    name: str
    start: datetime
    end: datetime
    event: int | None
    is_by_user: bool
    labelled_at: str
    probability: float | None
    count: int | None
    tags: str

    def extend(self, other: "ObservedFacts") -> None:
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        self.count = max(self.count or 0, other.count or 0) or None
        if (other.is_by_user, other.probability or 0) > (self.is_by_user, self.probability or 0):
            self.is_by_user, self.labelled_at = other.is_by_user, other.labelled_at
            self.probability, self.tags = other.probability, other.tags


def types_of_kinds(results: Results) -> dict[str, str]:
    """A kind is an animal's, unless it is a word for people or vehicles, or most of its frames show one."""
    votes: dict[str, Counter[str]] = {}
    for kind, object_class, frames in survey_queries.classes_of_kinds(results.catalogue):
        votes.setdefault(kind, Counter())[_TYPES.get(object_class, "animal")] += frames
    commonest = {kind: counts.most_common(1)[0] for kind, counts in votes.items()}
    return {
        kind: _TYPES_OF_KINDS.get(kind.casefold()) or (usual if frames >= _LEAST_VOTES else "animal")
        for kind, (usual, frames) in commonest.items()
    }


def observation_of(frame: StoredFrame, time: datetime, types: Mapping[str, str]) -> ObservedFacts:
    """`types` are from `types_of_kinds`."""
    is_by_user, name, source = bool(frame.label), "", ""
    probability: float | None = None
    if frame.has_objects:
        kind, object_class, source, *_ = naming = naming_of(frame)
        name = naming.name
        found = _TYPES.get(frame.given_class) or (
            types[kind] if kind else _TYPES.get(object_class, "unknown")
        )
        subject = Subject(found, kind if found == "animal" else "")
        is_by_user = source == "label" or (is_by_user and found == "unknown")
        probability = frame.kind_confidence if kind else frame.score
    elif frame.verdict == Verdict.EMPTY:
        subject, probability = Subject("blank"), 1 - frame.score
    else:
        subject = Subject("unclassified" if frame.fault else "unknown")
    said = {
        "verdict": frame.verdict,
        "class": frame.object_class,
        "label": frame.label,
        "kind_source": source if subject.kind else "",
    }
    tags = "|".join(f"{key}:{value}" for key, value in said.items() if value)
    event = frame.event if frame.has_objects else None
    return ObservedFacts(
        subject, name, time, time, event, is_by_user, frame.labelled_at, probability, frame.count, tags
    )


def subject_in(box: Blob, frame: StoredFrame, whole: Subject) -> Subject:
    """The frame's subject, unless it also has others, as when a person walks a dog."""
    found = {_TYPES.get(one.object_class) for one in frame.blobs}
    its_type = _TYPES.get(box.object_class)
    return Subject(its_type) if its_type and its_type != whole.type and whole.type in found else whole


def may_be_public(frame: StoredFrame, subject: Subject) -> bool:
    """Only what is known to be an animal or nothing, outside any event with a person or a number plate."""
    classes = {frame.object_class, frame.event_class, *(box.object_class for box in frame.blobs)}
    return subject.type in ("animal", "blank") and not classes & {"person", "vehicle"}


def merged(observations: Iterable[ObservedFacts]) -> list[ObservedFacts]:
    """One for each subject in each event."""
    by_subject: dict[tuple[Subject, int | None], ObservedFacts] = {}
    for one in observations:
        by_subject.setdefault((one.subject, one.event), one).extend(one)
    return list(by_subject.values())
