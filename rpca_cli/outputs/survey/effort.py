"""For how long the cameras ran, by deployment and by station."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from rpca_cli.core.records import Verdict
from rpca_cli.outputs.survey.deployments import Deployment

Period = tuple[datetime, datetime]


@dataclass
class Effort:
    """A deployment and what its frames showed. `first` and `last` are their true times."""

    deployment: Deployment
    is_stated: bool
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
        """As stated, and where it is not, from the first frame or to the last."""
        start, end = self.deployment.period
        if not self.is_stated:
            return (self.first, self.last) if self.frames else None
        if self.deployment.end is None:
            return min(start, self.first), max(start, self.last)
        # Set out and fetched on one day, so that noon tells nothing.
        return (start, end) if start < end else (min(start, self.first), max(start, self.last))


@dataclass(frozen=True)
class Station:
    """`periods` are when any of its cameras ran, in order. `unsure` and `obstructed` count frames."""

    name: str
    cameras: list[str]
    periods: list[Period]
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


def _station(name: str, efforts: list[Effort]) -> Station:
    deployments = [effort.deployment for effort in efforts]
    placed = next((one for one in deployments if one.latitude is not None), deployments[0])
    return Station(
        name,
        sorted({one.camera for one in deployments}),
        _merged(period for effort in efforts if (period := effort.period)),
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
