"""The user's table of deployments: `camera,start,end,latitude,longitude,timezone,clock_offset`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import count, pairwise
from pathlib import Path
from typing import TypeVar

from rpca_cli.core.errors import InputError
from rpca_cli.outputs.survey import coordinates
from rpca_cli.outputs.survey.dates import Dates, at_time, clock_offset, plain, zone_name, zone_of
from rpca_cli.outputs.survey.deployments import Deployment
from rpca_cli.tables.reading import Names, Row, Table, read_table

_REQUIRED = ("camera", "start", "end")
_OPTIONAL = (
    *("latitude", "longitude", "timezone", "clock_offset", "summer_time"),
    *("station", "folder", "start_time", "end_time"),
)
_OTHER_HEADINGS = {
    **dict.fromkeys(("camera_id", "camera_name", "cam"), "camera"),
    **dict.fromkeys(("start_date", "setup_date", "setup", "deployment_start"), "start"),
    **dict.fromkeys(("end_date", "retrieval_date", "retrieval", "deployment_end"), "end"),
    **dict.fromkeys(("lon", "long", "lng"), "longitude"),
    **dict.fromkeys(("tz", "zone"), "timezone"),
    **dict.fromkeys(("dst", "daylight_saving", "daylight_saving_time", "follows_summer_time"), "summer_time"),
    "lat": "latitude",
    "offset": "clock_offset",
    "setup_time": "start_time",
    "retrieval_time": "end_time",
}
_BLANKS = ("", "-", "na", "n/a", "#n/a", "none", "null")
_YES = ("yes", "y", "true", "t", "1", "1.0", "on", "x", "ja", "oui", "si", "sí", "wahr", "vrai", "verdadero")
_NO = ("no", "n", "false", "f", "0", "0.0", "off", "nein", "nee", "non", "falsch", "faux", "falso")
# Two readings of a GPS under trees can be this far apart.
_SAME_PLACE_METRES = 100

_Value = TypeVar("_Value")


def read_deployments(path: Path, cameras: Sequence[str] | None) -> list[Deployment]:
    """`cameras` are those of a survey. With None, the results are of one camera, which may have any name."""
    table = read_table(path, _REQUIRED, _OPTIONAL, _OTHER_HEADINGS)
    if not table.rows:
        raise InputError(f"{path} has no deployments; give a row for each time that a camera was set out")
    dates = Dates(row[column] for row in table.rows for column in ("start", "end"))
    known = cameras if cameras is not None else [table.rows[0]["camera"]]
    names, lines = Names(known, table), {}
    for row in table.rows:
        place = names.place(row["camera"]) if row["camera"] else None
        if place is None:
            raise table.error(row.line, _unknown_camera(row["camera"], cameras))
        lines[row.line] = _deployment(table, row, known[place], dates)
    lines = dict(sorted(lines.items(), key=lambda item: (item[1].camera, item[1].period)))
    _require_no_overlap(table, lines)
    return _with_stations(list(lines.values()))


def _unknown_camera(name: str, cameras: Sequence[str] | None) -> str:
    if not name:
        return "it names no camera; fill in that cell"
    if cameras is None:
        return f"{name!r} is a second camera, and these results are of one; keep only the rows of that one"
    listed = ", ".join(cameras[:8]) + (", …" if len(cameras) > 8 else "")
    return f"no camera is called {name!r}; use the name of its folder: {listed}"


def _deployment(table: Table, row: Row, camera: str, dates: Dates) -> Deployment:
    def cell(column: str, read: Callable[[str], _Value]) -> _Value | None:
        try:
            return None if plain(row[column]) in _BLANKS else read(row[column])
        except ValueError as fault:
            raise table.error(row.line, f"the {column} {row[column]!r} {fault}") from None

    zone = cell("timezone", zone_name) or ""

    def moment(column: str) -> date | datetime | None:
        day = cell(column, dates.read)
        found = day and (cell(f"{column}_time", lambda text: at_time(day, text)) or day)
        if isinstance(found, datetime) and found.tzinfo:
            if not zone:
                raise table.error(row.line, f"the {column} is not a local time; fill in the row's timezone")
            return found.astimezone(zone_of(zone)).replace(tzinfo=None)
        return found

    start, end = moment("start"), moment("end")
    if start is None:
        raise table.error(row.line, "it has no start; fill in when the camera was set out")
    place = cell("latitude", coordinates.latitude), cell("longitude", coordinates.longitude)
    if place.count(None) == 1:
        raise table.error(row.line, "it has only one of latitude and longitude; fill in the other")
    offset = cell("clock_offset", clock_offset) or clock_offset("")
    folder = row["folder"].replace("\\", "/").strip("/").removeprefix(f"{camera}/")
    follows = bool(cell("summer_time", _is_yes))
    deployment = Deployment(camera, row["station"], start, end, *place, zone, offset, folder, follows)
    if deployment.reach[1] <= deployment.reach[0]:
        raise table.error(row.line, f"it ends at {end}, which is not after its start at {start}; correct one")
    return deployment


def _is_yes(cell: str) -> bool:
    if plain(cell) not in (*_YES, *_NO):
        raise ValueError("is neither yes nor no; write yes if the camera's clock changes with summer time")
    return plain(cell) in _YES


def _require_no_overlap(table: Table, lines: dict[int, Deployment]) -> None:
    """`lines` are in order of camera and start. A day without a time may be shared."""
    for (earlier_line, earlier), (line, later) in pairwise(lines.items()):
        if earlier.camera != later.camera or earlier.period[1] <= later.period[0]:
            continue
        is_handed_over = earlier.end and earlier.period[1].date() == later.period[0].date()
        if is_handed_over and not (isinstance(earlier.end, datetime) and isinstance(later.start, datetime)):
            continue
        until = f"until {earlier.end}" if earlier.end else "without an end"
        raise table.error(
            line,
            f"{later.camera!r} starts at {later.start}, which overlaps its deployment on line {earlier_line} "
            f"({until}); correct one of them",
        )


def _with_stations(deployments: Sequence[Deployment]) -> list[Deployment]:
    """A station without a name is called after its camera, with `-2` and so on where that was moved.

    A deployment without a time zone takes that of its station.
    """
    taken = {name for one in deployments for name in (one.camera, one.station)}
    named: list[Deployment] = []
    for deployment in deployments:
        station = deployment.station
        if not station:
            before = [one for one in named if one.camera == deployment.camera]
            further = (name for number in count(2) if (name := f"{deployment.camera}-{number}") not in taken)
            same = (one.station for one in reversed(before) if _is_same_place(one, deployment))
            station = next(same, next(further) if before else deployment.camera)
            taken.add(station)
        named.append(replace(deployment, station=station))
    zones = {one.station: one.timezone for one in named if one.timezone}
    return [replace(one, timezone=one.timezone or zones.get(one.station, "")) for one in named]


def _is_same_place(one: Deployment, other: Deployment) -> bool:
    if one.latitude is None or one.longitude is None or other.latitude is None or other.longitude is None:
        return True
    places = (one.latitude, one.longitude), (other.latitude, other.longitude)
    return coordinates.metres_between(*places) <= _SAME_PLACE_METRES
