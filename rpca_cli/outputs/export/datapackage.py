"""Camtrap DP's datapackage.json. What only the user can know is left out until they say it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

TABLES = ("deployments", "media", "observations")
_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"


class Project(NamedTuple):
    """Each part is blank until its option has been given."""

    title: str = ""
    contributor: Sequence[str] = ()
    sampling_design: str = ""
    capture_method: Sequence[str] = ()
    labelled_by: str = ""

    def over(self, earlier: Mapping[str, Any]) -> "Project":
        return Project(**{part: value or earlier.get(part, value) for part, value in self._asdict().items()})

    @property
    def missing_options(self) -> list[str]:
        required = ("title", "contributor", "sampling_design", "capture_method")
        return [f"--{part.replace('_', '-')}" for part in required if not getattr(self, part)]


class Extent(NamedTuple):
    """A deployment's place and time."""

    latitude: float
    longitude: float
    start: datetime
    end: datetime


def datapackage(
    project: Project, extents: Sequence[Extent], kinds: Iterable[str], version: str
) -> dict[str, Any]:
    stated = {
        "title": project.title,
        "samplingDesign": project.sampling_design,
        "captureMethod": list(dict.fromkeys(project.capture_method)),
    }
    latitudes, longitudes, starts, ends = zip(*extents, strict=True)
    west, south, east, north = min(longitudes), min(latitudes), max(longitudes), max(latitudes)
    corners = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "contributors": [{"title": name, "role": "contributor"} for name in project.contributor],
        "sources": [{"title": "rpca", "version": version}],
        "project": {
            **{key: value for key, value in stated.items() if value},
            # No observation has an individualID.
            "individualAnimals": False,
            "observationLevel": ["media", "event"],
        },
        "spatial": {"type": "Polygon", "bbox": [west, south, east, north], "coordinates": [corners]},
        "temporal": {"start": min(starts).date().isoformat(), "end": max(ends).date().isoformat()},
        "taxonomic": [{"scientificName": kind} for kind in sorted(kinds)],
        "resources": [
            {
                "name": name,
                "path": f"{name}.csv",
                "profile": "tabular-data-resource",
                "format": "csv",
                "mediatype": "text/csv",
                "encoding": "utf-8",
                "schema": f"{_STANDARD}/{name}-table-schema.json",
            }
            for name in TABLES
        ],
    }
