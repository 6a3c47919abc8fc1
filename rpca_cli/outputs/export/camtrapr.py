"""camtrapR's record table and table of stations, and our summary of rates.

See `recordTable` and `cameraOperation` in https://jniedballa.github.io/camtrapR/reference/
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.records import Progress
from rpca_cli.outputs.survey import Census, Rate, Station, census
from rpca_cli.outputs.survey.effort import Period
from rpca_cli.outputs.survey.independence import Record
from rpca_cli.results.catalogue import Results
from rpca_cli.results.store.tables import Row, TableWriter, encode_rows

RECORDS, STATIONS, SUMMARY = "recordTable.csv", "CTtable.csv", "summary.csv"
_RECORD_COLUMNS = (
    *("Station", "Species", "DateTimeOriginal", "Date", "Time"),
    *("delta.time.secs", "delta.time.mins", "delta.time.hours", "delta.time.days"),
    *("Directory", "FileName", "n_images", "Camera", "class", "source", "count"),
)
_ABOUT_STATION = ("effort_from", "unsure_frames", "obstructed_frames")
_SUMMARY_COLUMNS = ("Station", "Species", "records", "nights", "per_100_nights", "labelled", "guessed")
# camtrapR looks for these columns by a pattern with one digit.
_MOST_PROBLEMS = 9


def write_camtrapr(
    cameras: Iterable[tuple[str, Results]],
    folder: Path,
    independence: timedelta,
    progress: Progress,
    warn: Callable[[str], None],
) -> dict[str, Any]:
    with TableWriter(folder / RECORDS, _RECORD_COLUMNS) as records:
        found = census(cameras, independence, lambda record: records.add([_record_row(record)]), progress)
    for note in found.notes:
        warn(note)
    disk.write(folder / STATIONS, encode_rows(_station_rows(found.stations, warn)), sync=True)
    disk.write(folder / SUMMARY, encode_rows(_summary_rows(found)), sync=True)
    return {
        "stations": len(found.stations),
        "nights": round(sum(station.nights for station in found.stations), 2),
        "effort_from": "deployments" if all(one.is_stated for one in found.stations) else "frames",
        "records": sum(rate.records for rate in found.rates),
        "labelled": sum(rate.labelled for rate in found.rates),
        "unsure": sum(station.unsure for station in found.stations),
        "obstructed": sum(station.obstructed for station in found.stations),
        "left_out": sum(found.outside.values()) + sum(found.untimed.values()),
    }


def _record_row(record: Record) -> Row:
    time, seconds = _text(record.time), record.since_last.total_seconds()
    deltas = round(seconds), round(seconds / 60), round(seconds / 3600, 1), round(seconds / 86_400, 1)
    directory, _, file = record.file.rpartition("/")
    ours = record.camera, record.object_class, record.source, record.count
    return (
        record.station,
        record.kind,
        time,
        *time.split(),
        *deltas,
        directory or ".",
        file,
        record.frames,
        *ours,
    )


def _station_rows(stations: list[Station], warn: Callable[[str], None]) -> Iterator[Row]:
    """camtrapR takes one row for a station, so the pauses between its deployments are its problems."""
    pauses = [_pauses(station, warn) for station in stations]
    count = max(map(len, pauses), default=0)
    problems = [f"Problem{number + 1}_{end}" for number in range(count) for end in ("from", "to")]
    place = "latitude", "longitude", "timezone"
    yield "Station", "Setup_date", "Retrieval_date", *problems, *place, "nights", *_ABOUT_STATION
    for station, its_pauses in zip(stations, pauses, strict=True):
        start = station.periods[0][0]
        # It refuses a station that was fetched in the second in which it was set up.
        times = [start, max(station.periods[-1][1], start + timedelta(seconds=1))]
        times += [time for pause in its_pauses for time in pause]
        yield (
            *(station.name, *map(_text, times), *[""] * 2 * (count - len(its_pauses))),
            *(station.latitude, station.longitude, station.timezone, _figure(station.nights)),
            *_about(station),
        )


def _pauses(station: Station, warn: Callable[[str], None]) -> list[Period]:
    pauses = [(earlier[1], later[0]) for earlier, later in pairwise(station.periods)]
    pauses.sort(key=lambda pause: pause[0] - pause[1])
    if unlisted := sum((end - start for start, end in pauses[_MOST_PROBLEMS:]), timedelta()):
        warn(
            f"camtrapR reads {_MOST_PROBLEMS} pauses of a station, so {STATIONS} lacks the shortest of "
            f"{station.name}, {unlisted / timedelta(days=1):.2f} nights in all; {SUMMARY} is exact"
        )
    return sorted(pauses[:_MOST_PROBLEMS])


def _summary_rows(found: Census) -> Iterator[Row]:
    stations = {station.name: station for station in found.stations}
    yield *_SUMMARY_COLUMNS, *_ABOUT_STATION
    for rate in found.rates or [Rate(one.name, "", 0, 0, one.nights, None) for one in found.stations]:
        figures = (
            rate.records,
            _figure(rate.nights),
            _figure(rate.per_100_nights),
            rate.labelled,
            rate.guessed,
        )
        yield rate.station, rate.kind, *figures, *_about(stations[rate.station])


def _about(station: Station) -> Row:
    effort_from = "deployments" if station.is_stated else "first frame to last"
    return effort_from, station.unsure, station.obstructed


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}".rstrip("0").removesuffix(".")


def _text(time: datetime) -> str:
    return time.isoformat(" ", "seconds")
