"""For how long the cameras ran and could see, by deployment and by station."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from rpca_cli.core.records import Verdict
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.deployments import Deployment
from rpca_cli.outputs.survey.pauses import Pause, is_clear, pauses_of
from rpca_cli.results.catalogue import StoredFrame

Period = tuple[datetime, datetime]


@dataclass
class Effort:
    """A deployment and what its frames showed. `first` and `last` are their true times."""

    deployment: Deployment
    is_stated: bool
    pauses: Sequence[Pause]
    frames: int = 0
    unsure: int = 0
    obstructed: int = 0
    first: datetime = datetime.max
    last: datetime = datetime.min

    def add(self, time: datetime, verdict: Verdict) -> None:
        self.frames += 1
        self.unsure += verdict == Verdict.UNSURE
        self.obstructed += verdict == Verdict.OBSTRUCTED
        self.first, self.last = min(self.first, time), max(self.last, time)

    @property
    def period(self) -> Period | None:
        """From its start to its end. The first or last frame stands in for one that is not stated."""
        start, end = self.deployment.period
        if not self.is_stated:
            return (self.first, self.last) if self.frames else None
        if self.deployment.end is None:
            return min(start, self.first), max(start, self.last)
        # Set out and fetched on one day, so that noon tells nothing.
        return (start, end) if start < end else (min(start, self.first), max(start, self.last))

    @cached_property
    def breaks(self) -> list[Period]:
        """The pauses that the user has not overruled."""
        return [(pause.start, pause.end) for pause in self.pauses if not pause.is_overruled]

    def is_paused(self, frame: StoredFrame, time: datetime) -> bool:
        second = time.replace(microsecond=0)
        return not is_clear(frame) and any(start <= second <= end for start, end in self.breaks)


def efforts_of(camera: Camera, with_pauses: bool) -> dict[Deployment, Effort]:
    """One for each deployment, to which its frames are still to be added."""
    pauses = pauses_of(camera) if with_pauses else {}
    return {one: Effort(one, camera.is_stated, pauses.get(one, ())) for one in camera.clock.deployments}


@dataclass(frozen=True)
class Station:
    """`span` runs from its first setup to its last retrieval. `periods` are when a camera of it could see.

    `pauses` include those that were overruled. `unsure` and `obstructed` count frames.
    """

    name: str
    cameras: list[str]
    span: Period
    periods: list[Period]
    pauses: list[Pause]
    is_stated: bool
    latitude: float | None
    longitude: float | None
    timezone: str
    frames: int
    unsure: int
    obstructed: int

    @property
    def nights(self) -> float:
        return sum((end - start for start, end in self.periods), timedelta()) / timedelta(days=1)


def stations_of(efforts: Iterable[Effort]) -> list[Station]:
    """In order of name. A camera that has neither a deployment nor a time makes none."""
    by_name: dict[str, list[Effort]] = {}
    for effort in efforts:
        if effort.period:
            by_name.setdefault(effort.deployment.station, []).append(effort)
    return [_station(name, by_name[name]) for name in sorted(by_name)]


def without(period: Period, holes: Iterable[Period]) -> list[Period]:
    """What is left of a period. `holes` are in order of time."""
    left, (start, end) = [], period
    for hole in holes:
        if start < (until := min(hole[0], end)):
            left.append((start, until))
        start = max(start, hole[1])
    return [*left, (start, end)] if start < end else left


def _station(name: str, efforts: list[Effort]) -> Station:
    deployments = [effort.deployment for effort in efforts]
    placed = next((one for one in deployments if one.latitude is not None), deployments[0])
    periods = [(period, effort.breaks) for effort in efforts if (period := effort.period)]
    return Station(
        name,
        sorted({one.camera for one in deployments}),
        (min(start for (start, _), _ in periods), max(end for (_, end), _ in periods)),
        _merged(part for period, breaks in periods for part in without(period, breaks)),
        [pause for effort in efforts for pause in effort.pauses],
        all(effort.is_stated for effort in efforts),
        placed.latitude,
        placed.longitude,
        next((one.timezone for one in deployments if one.timezone), ""),
        sum(effort.frames for effort in efforts),
        sum(effort.unsure for effort in efforts),
        sum(effort.obstructed for effort in efforts),
    )


def _merged(periods: Iterable[Period]) -> list[Period]:
    merged: list[Period] = []
    for start, end in sorted(periods):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
