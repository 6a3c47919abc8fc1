"""Camtrap DP's datapackage.json. What only the user can know is left out until they say it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

DESCRIPTOR = "datapackage.json"
TABLES = ("deployments", "media", "observations")
_STANDARD = "https://raw.githubusercontent.com/tdwg/camtrap-dp/1.0.2"
_REQUIRED = ("title", "contributor", "sampling_design", "capture_method")
_FOR_ARCHIVES = ("description", "data_license", "media_license")


class Project(NamedTuple):
    """Each part is blank until its option has been given."""

    title: str = ""
    contributor: Sequence[str] = ()
    sampling_design: str = ""
    capture_method: Sequence[str] = ()
    labelled_by: str = ""
    description: str = ""
    data_license: str = ""
    media_license: str = ""

    def over(self, earlier: Mapping[str, Any]) -> "Project":
        """With its blank parts filled in from an earlier export's."""
        return Project(**{part: value or earlier.get(part, value) for part, value in self._asdict().items()})

    def missing(self, parts: Iterable[str] = (*_REQUIRED, *_FOR_ARCHIVES)) -> list[str]:
        """The options that have not been given yet."""
        return [f"--{part.replace('_', '-')}" for part in parts if not getattr(self, part)]

    def notes(self) -> list[str]:
        faults = {
            _REQUIRED: f"{DESCRIPTOR} is not valid until it says what only you know",
            _FOR_ARCHIVES: "GBIF and camtrapdp's write_eml also need a description and both licences",
        }
        return [
            f"{fault}; run this again with {', '.join(missing)}, which are then remembered"
            for parts, fault in faults.items()
            if (missing := self.missing(parts))
        ]


def datapackage(
    project: Project,
    deployments: Sequence[Mapping[str, Any]],
    taxonomic: list[Any],
    has_individuals: bool,
    version: str,
) -> dict[str, Any]:
    licenses = {"data": project.data_license, "media": project.media_license}
    about = {
        "title": project.title,
        "description": project.description,
        # The standard takes both licences or none.
        "licenses": all(licenses.values()) and [{"name": name, "scope": of} for of, name in licenses.items()],
    }
    stated = {
        "title": project.title,
        "samplingDesign": project.sampling_design,
        "captureMethod": list(dict.fromkeys(project.capture_method)),
    }
    columns = "latitude", "longitude", "deploymentStart", "deploymentEnd"
    latitudes, longitudes, starts, ends = ([row[column] for row in deployments] for column in columns)
    west, south, east, north = min(longitudes), min(latitudes), max(longitudes), max(latitudes)
    corners = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    return {
        "profile": f"{_STANDARD}/camtrap-dp-profile.json",
        **{key: value for key, value in about.items() if value},
        "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "contributors": [{"title": name, "role": "contributor"} for name in project.contributor],
        "sources": [{"title": "rpca", "version": version}],
        "project": {
            **{key: value for key, value in stated.items() if value},
            "individualAnimals": has_individuals,
            "observationLevel": ["media", "event"],
        },
        "spatial": {"type": "Polygon", "bbox": [west, south, east, north], "coordinates": [corners]},
        "temporal": {"start": min(starts)[:10], "end": max(ends)[:10]},
        "taxonomic": taxonomic,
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
