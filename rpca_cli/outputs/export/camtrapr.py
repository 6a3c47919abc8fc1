"""camtrapR's record table and table of stations, and our summary of rates.

See `recordTable` and `cameraOperation` in https://jniedballa.github.io/camtrapR/reference/
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.outputs.export.request import Cameras
from rpca_cli.outputs.export.taxa import Taxa
from rpca_cli.outputs.survey.effort import Station, without
from rpca_cli.outputs.survey.rates import Census, Rate, Rules, census
from rpca_cli.outputs.survey.records import Record
from rpca_cli.results.catalogue.scratch import Scratch
from rpca_cli.tables.writing import Row, TableWriter, encode_rows

RECORDS, STATIONS, SUMMARY = "recordTable.csv", "CTtable.csv", "summary.csv"
_RECORD_COLUMNS = (
    *("Station", "Species", "DateTimeOriginal", "Date", "Time"),
    *("delta.time.secs", "delta.time.mins", "delta.time.hours", "delta.time.days"),
    *("Directory", "FileName", "n_images", "Camera", "class", "source", "count"),
    *("count_source", "guess", "scientificName"),
)
_ABOUT_STATION = ("effort_source", "unsure_frames", "obstructed_frames")
_SUMMARY_COLUMNS = ("Station", "Species", "records", "nights", "per_100_nights", "labelled", "guessed")
_SECOND = timedelta(seconds=1)


def write_camtrapr(cameras: Cameras, folder: Path, rules: Rules, taxa: Taxa) -> dict[str, Any]:
    with Scratch[Record]() as records:
        found = census(cameras, rules, lambda record: records.add("", record), cameras.progress)
        headings = list(dict.fromkeys(heading for record in records for heading in record.encounter.columns))
        own = [f"your_{heading}" if heading in _RECORD_COLUMNS else heading for heading in headings]
        with TableWriter(folder / RECORDS, [*_RECORD_COLUMNS, *own]) as table:
            for record in records:
                table.add([[*_record_row(record, taxa), *map(record.encounter.cells.get, headings)]])
    for note in [*found.notes, *(taxa.notes() if taxa.listed else ())]:
        cameras.warn(note)
    disk.write(folder / STATIONS, encode_rows(_station_rows(found.stations)), sync=True)
    disk.write(folder / SUMMARY, encode_rows(_summary_rows(found)), sync=True)
    return {
        "stations": len(found.stations),
        "nights": round(sum(station.nights for station in found.stations), 2),
        "effort_from": "deployments" if all(one.is_stated for one in found.stations) else "frames",
        "records": sum(rate.records for rate in found.rates),
        "labelled": sum(rate.labelled for rate in found.rates),
        **found.doubtful_frames,
    }


def _record_row(record: Record, taxa: Taxa) -> Row:
    time, seconds, encounter = _text(record.time), record.since_last.total_seconds(), record.encounter
    deltas = round(seconds), round(seconds / 60), round(seconds / 3600, 1), round(seconds / 86_400, 1)
    directory, _, file = record.file.rpartition("/")
    naming = encounter.naming
    taxon = taxa.of(naming.kind) if naming.object_class == "animal" else None
    theirs: Row = (record.station, record.kind, time, *time.split(), *deltas, directory or ".", file)
    ours = record.camera, naming.object_class, naming.source, *encounter.individuals, encounter.guess
    return *theirs, encounter.frames, *ours, taxon["scientificName"] if taxon else ""


def _station_rows(stations: list[Station]) -> Iterator[Row]:
    """camtrapR takes one row for a station, so the gaps between its deployments are problems too."""
    gaps = [[gap for gap in without(one.span, one.periods) if gap[1] - gap[0] >= _SECOND] for one in stations]
    count = max(map(len, gaps), default=0)
    problems = [f"Problem{number + 1}_{end}" for number in range(count) for end in ("from", "to")]
    place = "latitude", "longitude", "timezone"
    yield "Station", "Setup_date", "Retrieval_date", *problems, *place, "nights", *_ABOUT_STATION
    for station, its_gaps in zip(stations, gaps, strict=True):
        start, end = station.span
        # It refuses a station that was fetched in the second in which it was set up.
        times = [start, max(end, start + _SECOND), *(time for gap in its_gaps for time in gap)]
        yield (
            *(station.name, *map(_text, times), *[""] * 2 * (count - len(its_gaps))),
            *(station.latitude, station.longitude, station.timezone, _figure(station.nights)),
            *_about(station),
        )


def _summary_rows(found: Census) -> Iterator[Row]:
    stations = {station.name: station for station in found.stations}
    yield *_SUMMARY_COLUMNS, *_ABOUT_STATION
    for rate in found.rates or [Rate(one.name, "", [], 0, one.nights, None) for one in found.stations]:
        figures = _figure(rate.nights), _figure(rate.per_100_nights), rate.labelled, rate.guessed
        yield rate.station, rate.kind, rate.records, *figures, *_about(stations[rate.station])


def _about(station: Station) -> Row:
    source = "deployments" if station.is_stated else "first frame to last"
    return source, station.unsure, station.obstructed


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}".rstrip("0").removesuffix(".")


def _text(time: datetime) -> str:
    return time.replace(tzinfo=None).isoformat(" ", "seconds")
