"""A survey at a glance, as scripts/plots.js takes it. The figures are those of `export --to camtrapr`."""

from collections.abc import Callable
from typing import Any

from rpca_cli.outputs.survey import Census


def glance_of(found: Census, told: Callable[[str], str], camera: str = "") -> dict[str, Any]:
    """For the page of a survey's `camera`, only its stations. The hours and notes are of the whole survey."""
    stations = [station for station in found.stations if not camera or camera in station.cameras]
    names, by_kind = {station.name for station in stations}, dict[str, list[dict[str, Any]]]()
    for rate in found.rates:
        if rate.station in names:
            figures = {"records": rate.records, "guessed": rate.guessed, "rate": rate.per_100_nights}
            by_kind.setdefault(rate.kind, []).append({"station": rate.station, **figures})
    totals = {kind: sum(entry["records"] for entry in entries) for kind, entries in by_kind.items()}
    return {
        "stations": [
            {
                "name": station.name,
                "nights": round(station.nights, 1),
                "periods": [
                    [time.isoformat(timespec="seconds") for time in ends] for ends in station.periods
                ],
            }
            for station in stations
        ],
        "kinds": [
            {"kind": kind, "byStation": by_kind[kind], "byHour": None if camera else found.activity.get(kind)}
            for kind in sorted(filter(totals.get, totals), key=lambda kind: -totals[kind])
        ],
        "notes": [] if camera else list(map(told, found.notes)),
    }
