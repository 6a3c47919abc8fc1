"""Camtrap DP's deployments. The standard knows no pauses, so each pause splits its deployment in two."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from rpca_cli.core.errors import InputError
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.effort import Effort
from rpca_cli.results.catalogue import StoredFrame
from rpca_cli.tables.writing import Cell


@dataclass(eq=False)
class DeploymentPart:
    """Its times know their offset from UTC."""

    id: str
    start: datetime
    end: datetime
    has_media: bool = False
    has_file_dates: bool = False


class DeploymentParts:
    """One deployment, split at its pauses. All its frames must have been added to its `effort`."""

    def __init__(self, effort: Effort) -> None:
        self._effort, deployment = effort, effort.deployment
        assert effort.period
        start, end = (deployment.zoned(time, by_watch=True) for time in effort.period)
        if effort.frames:
            # Where only a day was given, its noon may not cover that day's frames.
            first, last = deployment.zoned(effort.first), deployment.zoned(effort.last)
            start, end = min(start, first), max(end, last) if deployment.end else last
        ends = [start, *(deployment.zoned(time) for pause in effort.breaks for time in pause), end]
        names = [deployment.period[0], *(until for _, until in effort.breaks)]
        self._parts = [
            DeploymentPart(f"{deployment.camera}-{name:%Y%m%dT%H%M%S}", since, until)
            for name, since, until in zip(names, ends[::2], ends[1::2], strict=True)
        ]
        self._middles = [since + (until - since) / 2 for since, until in effort.breaks]

    def of(self, frame: StoredFrame, time: datetime) -> DeploymentPart | None:
        """None for a frame in a pause. `time` is its true time."""
        return None if self._effort.is_paused(frame, time) else self._parts[bisect(self._middles, time)]

    def rows(self) -> Iterator[dict[str, Cell]]:
        deployment = self._effort.deployment
        for part in self._parts:
            if part.start < part.end or part.has_media or not self._middles:
                yield {
                    "deploymentID": part.id,
                    "locationID": deployment.station,
                    "locationName": deployment.station,
                    "latitude": deployment.latitude,
                    "longitude": deployment.longitude,
                    "deploymentStart": stamp(part.start),
                    "deploymentEnd": stamp(part.end),
                    "cameraID": deployment.camera,
                    "timestampIssues": "true" if part.has_file_dates else None,
                }


def require_places_and_zones(camera: Camera) -> None:
    needs = "Camtrap DP needs each deployment's start, end, latitude, longitude and timezone"
    if not camera.is_stated:
        raise InputError(f"{needs}; give --deployments a table of them, with a row for {camera.name!r}")
    for one in camera.clock.deployments:
        if one.latitude is None or not one.timezone:
            lacking = "latitude and longitude" if one.latitude is None else "timezone"
            raise InputError(
                f"{needs}; fill in the {lacking} of {camera.name!r} from {one.start}, and give --deployments"
            )


def stamp(time: datetime) -> str:
    return time.isoformat("T", "seconds")
