"""A survey's figures: its stations and their effort, and each kind's records, rates and hours."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta

from rpca_cli.core.records import Progress, silent
from rpca_cli.outputs.survey.cameras import Camera, Doubts, tallied
from rpca_cli.outputs.survey.effort import Effort, Station, efforts_of, stations_of
from rpca_cli.outputs.survey.records import DEFAULT_INDEPENDENCE, Encounter, Record, Sightings
from rpca_cli.results.catalogue import Results, survey_queries

_DOUBTFUL = ("unsure", "obstructed")


@dataclass(frozen=True)
class Rules:
    """How records and effort are counted. With no `independence`, that of the last export is taken."""

    independence: timedelta | None = None
    guesses: bool = False
    pauses: bool = True


@dataclass(frozen=True)
class Rate:
    """`labelled` records have their kind from the user. `hours` has the records in each hour of the day.

    `per_100_nights` is None for a station without effort or without frames.
    """

    station: str
    kind: str
    hours: list[int]
    labelled: int
    nights: float
    per_100_nights: float | None

    @property
    def records(self) -> int:
        return sum(self.hours)

    @property
    def guessed(self) -> int:
        return self.records - self.labelled


@dataclass(frozen=True)
class Census:
    """`rates` are for every station and kind. `notes` are for the user.

    `left_out` counts the frames that have no time, or lie outside every deployment.
    """

    stations: list[Station]
    rates: list[Rate]
    independence: timedelta
    left_out: int
    notes: list[str]

    @property
    def doubtful_frames(self) -> dict[str, int]:
        """How many may hide a record, for an export's summary."""
        unsure, obstructed = (sum(getattr(one, name) for one in self.stations) for name in _DOUBTFUL)
        return {"unsure": unsure, "obstructed": obstructed, "left_out": self.left_out}


def census(
    cameras: Iterable[tuple[str, Results]],
    rules: Rules = Rules(),
    take: Callable[[Record], None] = lambda record: None,
    progress: Progress = silent,
    with_camera: Callable[[Camera, Iterable[Effort]], None] = lambda camera, efforts: None,
) -> Census:
    """`cameras` are as `Results.each_camera` gives them.

    `with_camera` gets each one once it has been read. Then `take` gets the records, by station and time.
    """
    efforts, doubts, independence = list[Effort](), Doubts(), rules.independence
    hours = dict[tuple[str, str], list[int]]()
    labelled, guesses = Counter[tuple[str, str]](), Counter[str]()
    with Sightings() as sightings:
        for prefix, results in cameras:
            camera = Camera(prefix, results, rules.guesses)
            efforts += (its_efforts := _read(camera, rules, sightings, doubts, progress))
            with_camera(camera, its_efforts)
            if independence is None:
                independence = survey_queries.independence(results.catalogue)
        independence = DEFAULT_INDEPENDENCE if independence is None else independence
        for record in sightings.records(independence):
            hours.setdefault((record.station, record.kind), [0] * 24)[record.time.hour] += 1
            labelled[record.station, record.kind] += record.encounter.naming.source == "label"
            guesses.update(record.encounter.guesses)
            take(record)
    stations, kinds = stations_of(efforts), sorted({kind for _, kind in hours})
    rates = [
        _rate(station, kind, hours.get((station.name, kind), [0] * 24), labelled[station.name, kind])
        for station in stations
        for kind in kinds
    ]
    notes = [*doubts.notes(), *_notes_on(stations)]
    if guesses:
        remedy = "confirm them in `rpca review`, or export with --guesses"
        notes.append(f"guessed kinds count only under their class: {tallied(guesses)}; {remedy}")
    return Census(stations, rates, independence, doubts.left_out, notes)


def _read(
    camera: Camera, rules: Rules, sightings: Sightings, doubts: Doubts, progress: Progress
) -> Iterable[Effort]:
    efforts = efforts_of(camera, rules.pauses)
    for frame in survey_queries.every_frame(camera.results.catalogue, progress):
        if placed := camera.place(frame, doubts):
            (effort := efforts[placed.deployment]).add(placed.time, frame.verdict)
            for naming in () if effort.is_paused(frame, placed.time) else camera.namings(frame):
                sightings.note(camera, frame, placed, Encounter.of(camera, frame, naming))
    return efforts.values()


def _rate(station: Station, kind: str, hours: list[int], labelled: int) -> Rate:
    # A station without a frame has more likely a wrong clock or a lost card than no animals.
    rate = 100 * sum(hours) / station.nights if station.nights and station.frames else None
    return Rate(station.name, kind, hours, labelled, station.nights, rate)


def _notes_on(stations: list[Station]) -> list[str]:
    notes = []
    if unstated := [station.name for station in stations if not station.is_stated]:
        where = "" if len(unstated) == len(stations) else f" at {', '.join(unstated)}"
        notes.append(
            f"without deployments, effort{where} runs from the first frame to the last, which overstates "
            "the rates; give --deployments to `rpca export`"
        )
    if idle := [station.name for station in stations if not station.frames]:
        notes.append(f"stations without a frame in their deployments get no rates: {', '.join(idle)}")
    if pauses := Counter(
        one.camera for station in stations for one in station.pauses if not one.is_overruled
    ):
        notes.append(
            f"stretches in which a camera could not see are not counted as effort: {tallied(pauses)}; "
            "`rpca review` shows them, and lets you overrule one"
        )
    for verdict in _DOUBTFUL:
        if counts := {one.name: getattr(one, verdict) for one in stations if getattr(one, verdict)}:
            notes.append(f"frames that are still {verdict} may hide records: {tallied(counts)}; label them")
    return notes
