"""A camera's results together with its deployments, which its own catalogue keeps."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from rpca_cli.core.records import Verdict
from rpca_cli.outputs.survey.deployments import Clock, Deployment, shown_time
from rpca_cli.outputs.survey.naming import Naming, classes_of_kinds, namings_of, without_guesses
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries


class Placed(NamedTuple):
    """A frame's deployment, and its true local time."""

    deployment: Deployment
    time: datetime


@dataclass
class Doubts:
    """How many frames of each camera have a doubtful time or deployment.

    `untimed` and `outside` are left out. `by_file_date` and `ambiguous` are kept.
    """

    untimed: dict[str, int] = field(default_factory=dict)
    outside: dict[str, int] = field(default_factory=dict)
    by_file_date: dict[str, int] = field(default_factory=dict)
    ambiguous: dict[str, int] = field(default_factory=dict)

    @property
    def left_out(self) -> int:
        return sum(self.untimed.values()) + sum(self.outside.values())

    def notes(self) -> list[str]:
        said = (
            (self.outside, "outside every deployment are left out", "check start, end and clock_offset"),
            (self.untimed, "without a capture time are left out", "--deployments admits their files' dates"),
            (self.by_file_date, "have only their files' dates", "these are wrong if copying changed them"),
            (
                self.ambiguous,
                "fit two deployments by their clock, and count for the earlier",
                "give each deployment its card's folder in a column `folder`",
            ),
        )
        return [f"frames {fault}: {tallied(counts)}; {remedy}" for counts, fault, remedy in said if counts]


class Camera:
    """Until the user gives deployments, it has a single endless one, and `is_stated` is false.

    With `guesses`, a guessed kind counts as one that the user gave.
    """

    def __init__(self, prefix: str, results: Results, guesses: bool = False) -> None:
        self._guesses = guesses
        rows = survey_queries.deployments(results.catalogue)
        self.name = prefix.removesuffix("/") or (rows[0]["camera"] if rows else results.folder.resolve().name)
        self.prefix, self.results, self.is_stated = prefix, results, rows is not None
        always = [Deployment(self.name, self.name, datetime.min, None)]
        self.clock = Clock(always if rows is None else [_from_row(row, self.name) for row in rows])

    @cached_property
    def classes(self) -> dict[str, str]:
        return classes_of_kinds(self.results)

    def namings(self, frame: StoredFrame) -> list[Naming]:
        """What a frame is a sighting of. An obstructed frame is none until it is labelled."""
        namings = [] if frame.verdict == Verdict.OBSTRUCTED else namings_of(frame, self.classes)
        return namings if self._guesses else without_guesses(namings, frame)

    def place(self, frame: StoredFrame, doubts: Doubts | None = None) -> Placed | None:
        """None for a frame that is left out. A file that could not be read has no capture time."""
        if frame.verdict == Verdict.UNREADABLE:
            return None
        doubts, shown = doubts or Doubts(), shown_time(frame.time)
        if shown is None or not (frame.is_timed or self.is_stated):
            self._count(doubts.untimed)
            return None
        fitting = self.clock.fitting(shown, frame.frame)
        if not fitting:
            self._count(doubts.outside)
            return None
        if not frame.is_timed:
            self._count(doubts.by_file_date)
        if len(fitting) > 1:
            self._count(doubts.ambiguous)
        return Placed(fitting[0], fitting[0].true_time(shown))

    def _count(self, counts: dict[str, int]) -> None:
        counts[self.name] = counts.get(self.name, 0) + 1


def keep_deployments(prefix: str, results: Results, deployments: Iterable[Deployment]) -> None:
    """Store one camera's rows of a whole survey's table, in place of those that it had."""
    rows = [_as_row(one) for one in deployments if prefix in ("", f"{one.camera}/")]
    survey_queries.replace_deployments(results.catalogue, rows)


def tallied(counts: dict[str, int]) -> str:
    """Such as `12 (north 9, south 3)`."""
    most = sorted(counts.items(), key=lambda item: -item[1])
    parts = [f"{name} {count}" for name, count in most[:5]] + ["…"] * (len(most) > 5)
    return f"{sum(counts.values())} ({', '.join(parts)})"


def _as_row(deployment: Deployment) -> dict[str, Any]:
    return asdict(deployment) | {
        "start": deployment.start.isoformat(),
        "end": deployment.end and deployment.end.isoformat(),
        "clock_offset": deployment.clock_offset.total_seconds(),
    }


def _from_row(row: dict[str, Any], camera: str) -> Deployment:
    def moment(text: str) -> date | datetime:
        return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)

    start, end = moment(row["start"]), row["end"] and moment(row["end"])
    offset = timedelta(seconds=row["clock_offset"])
    return replace(Deployment(**row), camera=camera, start=start, end=end, clock_offset=offset)
