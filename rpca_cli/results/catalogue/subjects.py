"""An event's subjects: its tracks, and the objects that were not followed. Each has one class and kind."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rpca_cli.core.records import Blob, ObjectClass, class_of
from rpca_cli.core.sequence.tracking import Followed, Sighting, passages
from rpca_cli.results.catalogue.label_rows import decode_kinds, kinds_of_objects
from rpca_cli.results.catalogue.tracks import Tally

# The weights of a vote: the user's, one from a close look, and one for `other`, which is less of an answer.
_LABELLED, _LOOKED_AT, _UNRECOGNISED = 10**9, 1000, 0.5


class Facts(NamedTuple):
    """A frame's stored row with its objects, and the derived cells that it is to have."""

    row: dict[str, Any]
    blobs: Sequence[Blob]
    cells: dict[str, Any]


@dataclass(eq=False, slots=True)
class Subject:
    """`objects` are its boxes, each as a frame and an index among its blobs. Only a track has a `path`."""

    objects: list[tuple[Facts, int]]
    path: Sequence[Sighting] = ()
    object_class: str = ""
    kind: str = ""


class Subjects:
    """The subjects in one event's frames, which are in order of time.

    It writes the frames' cells `object_class` and `objects`. An animal cannot be recognised after a pause, so
    the event's individuals are those of the passage between pauses that has the most.
    """

    def __init__(self, members: Sequence[Facts], followed: Mapping[int, Followed]) -> None:
        self._frames = frames = [one for one in members if one.row["id"] in followed]
        self.tracks: list[Subject] = []
        self._owners: dict[tuple[int, int], Subject] = {}
        groups: list[list[Subject]] = []
        for span, paths in passages([followed[one.row["id"]] for one in frames]):
            tracks = [
                self._new([(frames[step.frame], at) for step in path for at in step.objects], path)
                for path in paths
            ]
            self.tracks += tracks
            loose = [self._loose(frames[at]) for at in span if frames[at].cells["has_objects"]]
            groups += [tracks] if tracks else loose
        evident = [subject for group in groups for subject in group]
        self.object_class = self._give_classes(evident)

        def fullness(group: Sequence[Subject]) -> tuple[int, int]:
            return len(group), sum(subject.object_class == self.object_class for subject in group)

        self.individuals = max(groups, key=fullness, default=[])

    def _new(self, objects: list[tuple[Facts, int]], path: Sequence[Sighting] = ()) -> Subject:
        subject = Subject(objects, path, _voted_class(objects))
        self._owners.update(((frame.row["id"], at), subject) for frame, at in objects)
        return subject

    def _loose(self, frame: Facts) -> list[Subject]:
        places = range(len(frame.blobs))
        return [self._new([(frame, at)]) for at in places if (frame.row["id"], at) not in self._owners]

    def _sightings(self) -> Iterator[tuple[Facts, list[Subject]]]:
        for one in self._frames:
            if one.cells["has_objects"]:
                yield one, [self._owners[one.row["id"], at] for at in range(len(one.blobs))]

    def _give_classes(self, evident: Sequence[Subject]) -> str:
        """Fill in the classes that are blank, and return the event's: `person` if it has one."""
        given = [one.row["given_class"] for one in self._frames if one.row["given_class"]]
        votes = defaultdict[str, float](float)
        for subject in evident if any(one.object_class for one in evident) else self._owners.values():
            votes[subject.object_class] += sum(_weight(frame.blobs[at]) for frame, at in subject.objects)
        votes.pop("", None)
        usual = given[0] if given else max(votes, key=lambda name: (name != "other", votes[name]), default="")
        for frame, subjects in self._sightings():
            for subject in subjects:
                subject.object_class = subject.object_class or usual
            if len(classes := {subject.object_class for subject in subjects} or {usual}) > 1:
                pairs = zip(frame.blobs, subjects, strict=True)
                classes = {class_of(replace(blob, object_class=one.object_class) for blob, one in pairs)}
            frame.cells["object_class"] = frame.row["given_class"] or classes.pop()
        return ObjectClass.PERSON.value if ObjectClass.PERSON in (*votes, *given) else usual

    def give_kinds(self) -> None:
        """Once the frames have their kinds, each subject takes the likeliest of its objects'."""
        votes: dict[Subject, Counter[str]] = {}
        for frame, subjects in self._sightings():
            if kinds := decode_kinds(frame.cells["kinds"]):
                pairs = zip(frame.blobs, subjects, strict=True)
                names = kinds_of_objects(
                    [replace(b, object_class=one.object_class) for b, one in pairs], kinds
                )
                looked_at = {at for kind in kinds for at in kind.objects}
                for at, name in enumerate(names):
                    weight = _LABELLED if kinds[0].source == "label" else _LOOKED_AT if at in looked_at else 1
                    if name:
                        votes.setdefault(subjects[at], Counter())[name] += weight
        for subject, counts in votes.items():
            subject.kind = counts.most_common(1)[0][0]
        ordinals = {track: ordinal for ordinal, track in enumerate(self.tracks, 1)}
        for frame, subjects in self._sightings():
            is_labelled = frame.row["given_class"] or frame.row["given_nobody"]
            described = [
                (ordinals.get(one), (is_labelled and blob.object_class) or one.object_class, one.kind)
                for blob, one in zip(frame.blobs, subjects, strict=True)
            ]
            frame.cells["objects"] = json.dumps(described) if described else ""

    def track_rows(self) -> Iterator[tuple[Any, ...]]:
        """For the table `tracks`."""
        for ordinal, track in enumerate(self.tracks, 1):
            rows = [self._frames[step.frame].row for step in track.path]
            first, last, points = rows[0], rows[-1], np.empty((len(rows), 5), "<f4")
            points[:, 0] = [row["seconds"] - first["seconds"] for row in rows]
            points[:, 1:] = [step.box for step in track.path]
            points[:, 1:3] += points[:, 3:] / 2
            points[:, 1:] *= [(row["width"] or 1, row["height"] or 1) * 2 for row in rows]
            about = ordinal, track.object_class, track.kind, first["time"], last["time"], len(rows)
            yield *about, first["frame"], last["frame"], points.tobytes()

    def tallies(self, event: Mapping[str, Any]) -> list[Tally]:
        """The event's individuals, with the user's counts in place of ours. `event` has its cells."""
        kinds = decode_kinds(event["kinds"])
        first = next(frame for frame, _ in self._sightings()).row
        counted = [(one.objects[0][0].row, one.object_class, one.kind) for one in self.individuals]
        given = {kind.name: kind.count for kind in kinds if kind.count}
        if event["count"] and not given:
            counted, given = [], {event["kind"]: event["count"]}
        # A kind that the user named is there, even if no object was found for it.
        found = {kind for *_, kind in counted}
        missing = [kind.name for kind in kinds if kind.source == "label" and kind.name not in found]
        unnamed = [at for at, (*_, kind) in enumerate(counted) if not kind]
        for name in (name for name in missing if name not in given):
            if unnamed:
                at = unnamed.pop()
                counted[at] = *counted[at][:2], name
            else:
                given[name] = 1
        if given:
            # Objects without a kind may be the very ones that the user counted.
            classes = {self._class_of(name) for name in given}
            counted = [one for one in counted if one[2] not in given and (one[2] or one[1] not in classes)]
        elif not counted:
            given = {event["kind"]: 1}
        ours = Counter((row["frame"], row["time"], name, kind) for row, name, kind in counted)
        return [Tally(*key, count) for key, count in ours.items()] + [
            Tally(first["frame"], first["time"], self._class_of(name), name, n) for name, n in given.items()
        ]

    def _class_of(self, kind: str) -> str:
        classes = Counter(one.object_class for one in self._owners.values() if kind and one.kind == kind)
        return max(classes, key=classes.__getitem__, default=self.object_class)


def _weight(blob: Blob) -> float:
    """A large, clear view of an object says more than a doubtful scrap."""
    return blob.area**0.5 * (blob.score + 0.01) * (_UNRECOGNISED if blob.object_class == "other" else 1)


def _voted_class(objects: Iterable[tuple[Facts, int]]) -> str:
    """A label decides only where its frame has one object, as it does not say which of several is meant."""
    votes: dict[str, float] = {}
    for (row, blobs, _), at in objects:
        if name := blobs[at].object_class:
            is_labelled = len(blobs) == 1 and (row["given_class"] or row["given_nobody"])
            votes[name] = votes.get(name, 0) + (_LABELLED if is_labelled else _weight(blobs[at]))
    return max(votes, key=votes.__getitem__, default="")
