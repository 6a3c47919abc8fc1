"""A survey's figures: its stations and their effort, and each kind's records, rates and hours."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta

from rpca_cli.core.records import Progress, silent
from rpca_cli.outputs.survey.cameras import Camera, Doubts, tallied
from rpca_cli.outputs.survey.effort import Effort, Station, stations_of
from rpca_cli.outputs.survey.independence import Record
from rpca_cli.outputs.survey.sightings import Sightings
from rpca_cli.results.catalogue import Results, survey_queries

DEFAULT_INDEPENDENCE = timedelta(minutes=30)


@dataclass(frozen=True)
class Rate:
    """`labelled` records have their kind from the user. `per_100_nights` is None where nothing says."""

    station: str
    kind: str
    records: int
    labelled: int
    nights: float
    per_100_nights: float | None

    @property
    def guessed(self) -> int:
        return self.records - self.labelled


@dataclass(frozen=True)
class Census:
    """`rates` are for every station and kind. `activity` has each kind's records in each hour of the day.

    `untimed` and `outside` count, by camera, the frames that are left out. `notes` are for the user.
    """

    stations: list[Station]
    rates: list[Rate]
    activity: dict[str, list[int]]
    untimed: dict[str, int]
    outside: dict[str, int]
    notes: list[str]


def census(
    cameras: Iterable[tuple[str, Results]],
    independence: timedelta = DEFAULT_INDEPENDENCE,
    take: Callable[[Record], None] = lambda record: None,
    progress: Progress = silent,
) -> Census:
    """`cameras` are as `Results.each_camera` gives them. `take` gets the records, by station and time."""
    efforts, doubts = list[Effort](), Doubts()
    records, labelled = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    activity: dict[str, list[int]] = {}
    with Sightings() as sightings:
        for prefix, results in cameras:
            efforts += _read(Camera(prefix, results), sightings, doubts, progress)
        for record in sightings.records(independence):
            records[record.station, record.kind] += 1
            labelled[record.station, record.kind] += record.source == "label"
            activity.setdefault(record.kind, [0] * 24)[record.time.hour] += 1
            take(record)
    stations, kinds = stations_of(efforts), sorted(activity)
    rates = [
        _rate(station, kind, records[station.name, kind], labelled[station.name, kind])
        for station in stations
        for kind in kinds
    ]
    notes = [*doubts.notes(), *notes_on(stations)]
    return Census(stations, rates, dict(sorted(activity.items())), doubts.untimed, doubts.outside, notes)


def _read(camera: Camera, sightings: Sightings, doubts: Doubts, progress: Progress) -> Iterable[Effort]:
    efforts = {one: Effort(one, camera.is_stated) for one in camera.clock.deployments}
    for frame in survey_queries.every_frame(camera.results.catalogue, progress):
        if placed := camera.place(frame, doubts):
            efforts[placed.deployment].add(placed.time, frame.verdict)
            sightings.note(camera, frame, placed)
    return efforts.values()


def _rate(station: Station, kind: str, records: int, labelled: int) -> Rate:
    # A station without a frame has more likely a wrong clock or a lost card than no animals.
    rate = 100 * records / station.nights if station.nights and station.frames else None
    return Rate(station.name, kind, records, labelled, station.nights, rate)


def notes_on(stations: list[Station]) -> list[str]:
    notes = []
    if unstated := [station.name for station in stations if not station.is_stated]:
        where = "" if len(unstated) == len(stations) else f" at {', '.join(unstated)}"
        notes.append(
            f"without deployments, effort{where} runs from the first frame to the last, which overstates "
            "the rates; give --deployments to `rpca export`"
        )
    if idle := [station.name for station in stations if not station.frames]:
        notes.append(f"stations without a frame in their deployments get no rates: {', '.join(idle)}")
    for verdict in ("unsure", "obstructed"):
        if counts := {one.name: getattr(one, verdict) for one in stations if getattr(one, verdict)}:
            notes.append(f"frames that are still {verdict} may hide records: {tallied(counts)}; label them")
    return notes
