"""The figures that the pages plot: those of `export --to camtrapr`, and those of `count`."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any

import cv2
import numpy as np

from rpca_cli.outputs.counting import Total, totals
from rpca_cli.outputs.report.camera import CameraReport
from rpca_cli.outputs.report.frame_images import plane
from rpca_cli.outputs.survey.pauses import Pause
from rpca_cli.outputs.survey.rates import Census
from rpca_cli.results.catalogue.tracks import tracks_of

_PERIODS = {"week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60}
_ENOUGH_BARS, _MOST_BARS = 30, 200
_MOST_TRACKS = 400


def glance_of(found: Census, told: Callable[[str], str], camera: str = "") -> dict[str, Any]:
    """As scripts/plots.js takes it. `found` is of the whole survey, and a `camera` gets only its stations."""
    stations = {one.name: one for one in found.stations if not camera or camera in one.cameras}
    kinds: dict[str, dict[str, Any]] = {}
    for rate in found.rates:
        if rate.station in stations:
            kind = kinds.setdefault(rate.kind, {"kind": rate.kind, "byStation": [], "byHour": [0] * 24})
            figures = {"records": rate.records, "guessed": rate.guessed, "rate": rate.per_100_nights}
            kind["byStation"].append({"station": rate.station, **figures})
            kind["byHour"] = np.add(kind["byHour"], rate.hours).tolist()
    return {
        "stations": [
            {
                "name": name,
                "nights": round(station.nights, 1),
                "periods": [[time.isoformat()[:19] for time in ends] for ends in station.periods],
            }
            for name, station in stations.items()
        ],
        "kinds": sorted(
            (one for one in kinds.values() if any(one["byHour"])), key=lambda one: -sum(one["byHour"])
        ),
        "pauses": [_pause(pause) for station in stations.values() for pause in station.pauses],
        "independence": f"{found.independence / timedelta(minutes=1):g} minutes",
        "notes": list(map(told, found.notes)),
    }


def _pause(pause: Pause) -> dict[str, Any]:
    ends = {"start": pause.start.isoformat()[:19], "end": pause.end.isoformat()[:19]}
    return {"camera": pause.camera, "key": pause.key, "isOverruled": pause.is_overruled, **ends}


def counts_of(camera: CameraReport, folder: str) -> dict[str, Any]:
    """A camera's totals and tracks, as scripts/activity.js takes them. `folder` stands in its command."""
    size, (per, rows) = plane(camera.images.shape), _totals(camera)
    tracks = [track for track in tracks_of(camera.catalogue) if track.frames > 1]
    return {
        "size": size,
        "command": f"rpca count {folder}",
        "per": per and {"name": per, "seconds": _PERIODS[per]},
        "totals": rows_of(rows),
        "tracks": [
            {"kind": track.kind, "objectClass": track.object_class, "path": _simplified(track.path, size[1])}
            for track in tracks[:: len(tracks) // _MOST_TRACKS + 1]
        ],
        "hasMore": len(tracks) >= _MOST_TRACKS,
    }


def _totals(camera: CameraReport) -> tuple[str, list[Total]]:
    """A period that gives enough bars, and the totals by it. Without capture times there is none."""
    if not camera.span():
        return "", totals(camera.results)
    chosen: tuple[str, list[Total]] = "", []
    for name, seconds in _PERIODS.items():
        rows = totals(camera.results, per=timedelta(seconds=seconds))
        ends = [datetime.fromisoformat(row.start) for row in rows[:1] + rows[-1:]]
        if chosen[0] and ends and (ends[1] - ends[0]).total_seconds() > _MOST_BARS * seconds:
            break
        chosen = name, rows
        if not ends or (ends[1] - ends[0]).total_seconds() > _ENOUGH_BARS * seconds:
            break
    return chosen


def rows_of(found: Iterable[Total]) -> list[dict[str, Any]]:
    return [
        {"start": start, "direction": direction, "objectClass": object_class, "kind": kind, "count": count}
        for _, start, _, direction, object_class, kind, count in found
    ]


def _simplified(path: np.ndarray, frame_width: int) -> list[int]:
    """x, y, x, y of its corners. path: (frames, 4), each box's centre and size."""
    centres = np.ascontiguousarray(path[:, :2], np.int32)
    return list(map(int, cv2.approxPolyDP(centres, frame_width / 300, closed=False).flat))
