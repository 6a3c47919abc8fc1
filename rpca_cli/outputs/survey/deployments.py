"""Where and when a camera stood, and the true times of its frames."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from functools import cached_property

from rpca_cli.outputs.survey.dates import zone_of

_NOON = time(12)


@dataclass(frozen=True)
class Deployment:
    """One time that a camera was set out. `start` and `end` are true local times, or only days.

    `end` is None while the camera is still out. `clock_offset` is added to the frames' times. With a
    `folder`, only the frames below that folder of the camera belong to it. Unless the clock follows
    `summer_time`, it keeps the offset from UTC that `timezone` had at the start.
    """

    camera: str
    station: str
    start: date | datetime
    end: date | datetime | None
    latitude: float | None = None
    longitude: float | None = None
    timezone: str = ""
    clock_offset: timedelta = timedelta()
    folder: str = ""
    summer_time: bool = False

    @cached_property
    def period(self) -> tuple[datetime, datetime]:
        """What counts as effort. A day without a time stands for its noon, as in camtrapR."""
        return _at(self.start, _NOON), _at(self.end or datetime.max, _NOON)

    @cached_property
    def reach(self) -> tuple[datetime, datetime]:
        """The times that its frames may have. A start or end without a time of day takes in the whole day."""
        end = _at(self.end or datetime.max, time.max)
        if isinstance(self.end, datetime):
            # The user read the end from a watch, which followed summer time even if the camera did not.
            end = shifted(end, self._offset(end) - self._offset(end, by_watch=True))
        return _at(self.start, time.min), end

    def zoned(self, moment: datetime, by_watch: bool = False) -> datetime:
        """With its offset from UTC. `moment` is a frame's true time, unless it was read `by_watch`."""
        return moment.replace(tzinfo=timezone(self._offset(moment, by_watch)))

    def _offset(self, moment: datetime, by_watch: bool = False) -> timedelta:
        when = moment if by_watch or self.summer_time else self.period[0]
        return zone_of(self.timezone or "UTC").utcoffset(when) or timedelta()

    def true_time(self, shown: datetime) -> datetime:
        return shifted(shown, self.clock_offset)


class Clock:
    """Gives the frames of one camera their deployment and their true time."""

    def __init__(self, deployments: Iterable[Deployment]) -> None:
        self.deployments = sorted(deployments, key=lambda deployment: deployment.period)

    @property
    def corrects(self) -> bool:
        return any(deployment.clock_offset for deployment in self.deployments)

    def fitting(self, shown: datetime, frame: str) -> list[Deployment]:
        """The deployments that a frame may be of, the likeliest first. Several fit after a clock's reset."""
        near = [one for one in self._of(frame) if one.reach[0] <= one.true_time(shown) <= one.reach[1]]
        if len(near) < 2:
            return near
        return [one for one in near if one.period[0] <= one.true_time(shown) < one.period[1]] or near[:1]

    def true_time(self, shown: str, frame: str = "") -> datetime | None:
        """From a cell of frames.csv. Outside every deployment, the clock of the nearest one counts."""
        moment = shown_time(shown)
        if moment is None or not self.corrects:
            return moment

        def distance(deployment: Deployment) -> timedelta:
            return min(abs(deployment.true_time(moment) - end) for end in deployment.reach)

        fitting = self.fitting(moment, frame) or sorted(self._of(frame), key=distance)
        return fitting[0].true_time(moment) if fitting else moment

    def _of(self, frame: str) -> list[Deployment]:
        return [one for one in self.deployments if not one.folder or frame.startswith(f"{one.folder}/")]


def shown_time(cell: str) -> datetime | None:
    """What the camera's clock showed, from the `time` of a frame."""
    with suppress(ValueError):
        return datetime.fromisoformat(cell).replace(tzinfo=None)
    return None


def shifted(moment: datetime, by: timedelta) -> datetime:
    """It stops at the ends of the calendar, where a clock that was never set may already be."""
    try:
        return moment + by
    except OverflowError:
        return datetime.max if by > timedelta() else datetime.min


def _at(moment: date | datetime, otherwise: time) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, otherwise)
