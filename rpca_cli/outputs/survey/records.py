"""Independent records: one for each time that a kind came by a station, however many frames it gave."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from operator import attrgetter

from rpca_cli.outputs.survey.cameras import Camera, Placed
from rpca_cli.outputs.survey.naming import Naming
from rpca_cli.results.catalogue import StoredFrame
from rpca_cli.results.catalogue.label_rows import SEPARATOR
from rpca_cli.results.catalogue.scratch import Scratch

DEFAULT_INDEPENDENCE = timedelta(minutes=30)


@dataclass
class Encounter:
    """What several frames say of one kind.

    `naming` is the surest of theirs. `count` is the most that the user counted in one of them, and `objects`
    the most that the detector found. `tracks` are by camera and event. `columns` are the user's own.
    """

    naming: Naming
    count: int | None = None
    objects: int = 0
    tracks: dict[tuple[str, int | None], set[int]] = field(default_factory=dict)
    guesses: set[str] = field(default_factory=set)
    columns: dict[str, set[str]] = field(default_factory=dict)
    labelled_at: str = ""
    frames: int = 1

    @classmethod
    def of(cls, camera: Camera, frame: StoredFrame, naming: Naming) -> "Encounter":
        tracks = set(filter(None, (frame.tracks[place] for place in naming.objects)))
        guesses = set(filter(None, naming.guess.split(SEPARATOR)))
        columns = {
            heading: {cell} for heading, cell in frame.given.cells(naming.kind or None).items() if cell
        }
        found = len(naming.objects), {(camera.name, frame.event_id): tracks}
        return cls(naming, naming.count, *found, guesses, columns, frame.labelled_at)

    @property
    def individuals(self) -> tuple[int | None, str]:
        """The user's count or else ours, and which of the two it is: `label` or `individuals`.

        An animal that leaves and comes back gets a new track, so those of several events are not added up.
        """
        if self.count:
            return self.count, "label"
        found = max([self.objects, *map(len, self.tracks.values())])
        return (found, "individuals") if found else (None, "")

    @property
    def guess(self) -> str:
        return SEPARATOR.join(sorted(self.guesses))

    @property
    def cells(self) -> dict[str, str]:
        return {heading: SEPARATOR.join(sorted(values)) for heading, values in self.columns.items()}

    def add_to(self, by_name: dict[str, "Encounter"]) -> None:
        if (earlier := by_name.setdefault(self.naming.name, self)) is not self:
            earlier.add(self)

    def add(self, other: "Encounter") -> None:
        self.naming = max(self.naming, other.naming, key=lambda one: (one.source == "label", one.confidence))
        self.count = max(self.count or 0, other.count or 0) or None
        self.objects, self.frames = max(self.objects, other.objects), self.frames + other.frames
        self.guesses, self.labelled_at = (
            self.guesses | other.guesses,
            max(self.labelled_at, other.labelled_at),
        )
        for event, tracks in other.tracks.items():
            self.tracks.setdefault(event, set()).update(tracks)
        for heading, values in other.columns.items():
            self.columns.setdefault(heading, set()).update(values)


@dataclass
class Record:
    """It has the file, event and time of its first frame. `time` is local, and knows its offset from UTC."""

    station: str
    camera: str
    file: str
    event: int | None
    time: datetime
    encounter: Encounter
    since_last: timedelta = timedelta()

    @property
    def kind(self) -> str:
        return self.encounter.naming.name


class Sightings(Scratch[Record]):
    """Each kind in each frame of a survey, put in order on disk."""

    def note(self, camera: Camera, frame: StoredFrame, placed: Placed, encounter: Encounter) -> None:
        station, time = placed.deployment.station, placed.deployment.zoned(placed.time)
        sighting = Record(station, camera.name, camera.prefix + frame.file, frame.event_id, time, encounter)
        seconds = (time - datetime.min.replace(tzinfo=UTC)).total_seconds()
        self.add(f"{station}\t{seconds:016.3f}", sighting)

    def records(self, independence: timedelta) -> Iterator[Record]:
        """In order of station and time."""
        for _, sightings in groupby(self, attrgetter("station")):
            yield from independent(sightings, independence)


def independent(sightings: Iterable[Record], interval: timedelta) -> Iterator[Record]:
    """A station's records, from its sightings in order of time.

    A sighting starts a record if it is `interval` or more after the start of its kind's last one, and else
    joins that. This is camtrapR's `lastIndependentRecord`. One instant never gives two records of a kind.
    """
    latest: dict[str, Record] = {}
    waiting: deque[Record] = deque()

    def is_over(record: Record, now: datetime) -> bool:
        return now - record.time >= interval and now > record.time

    for sighting in sightings:
        while waiting and is_over(waiting[0], sighting.time):
            yield waiting.popleft()
        last = latest.get(sighting.kind)
        if last is None or is_over(last, sighting.time):
            sighting.since_last = sighting.time - last.time if last else timedelta()
            latest[sighting.kind] = sighting
            waiting.append(sighting)
        else:
            last.encounter.add(sighting.encounter)
    yield from waiting
