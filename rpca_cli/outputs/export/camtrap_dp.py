"""A Camera Trap Data Package, version 1.0.2: https://camtrap-dp.tdwg.org"""

import json
import mimetypes
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Progress
from rpca_cli.frames.formats import VIDEOS, suffix_of
from rpca_cli.outputs.export.datapackage import Extent, Project, datapackage
from rpca_cli.outputs.export.findings import finding_of
from rpca_cli.outputs.export.observations import (
    ObservedFacts,
    may_be_public,
    merged,
    observation_of,
    subject_in,
    types_of_kinds,
)
from rpca_cli.outputs.survey.cameras import Camera, Doubts, Placed
from rpca_cli.outputs.survey.counting import notes_on
from rpca_cli.outputs.survey.dates import zone_of
from rpca_cli.outputs.survey.deployments import Deployment
from rpca_cli.outputs.survey.effort import Effort, stations_of
from rpca_cli.outputs.survey.sightings import Sightings
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.scratch import Scratch
from rpca_cli.results.catalogue.survey_queries import File
from rpca_cli.results.store.tables import Cell, TableWriter

DESCRIPTOR = "datapackage.json"
# Every field of each schema, in its order, as the standard's readers expect.
_FIELDS = {
    "deployments": (
        "deploymentID locationID locationName latitude longitude coordinateUncertainty deploymentStart "
        "deploymentEnd setupBy cameraID cameraModel cameraDelay cameraHeight cameraDepth cameraTilt "
        "cameraHeading detectionDistance timestampIssues baitUse featureType habitat deploymentGroups "
        "deploymentTags deploymentComments "
    ),
    "media": (
        "mediaID deploymentID captureMethod timestamp filePath filePublic fileName fileMediatype exifData "
        "favorite mediaComments "
    ),
    "observations": (
        "observationID deploymentID mediaID eventID eventStart eventEnd observationLevel observationType "
        "cameraSetupType scientificName count lifeStage sex behavior individualID individualPositionRadius "
        "individualPositionAngle individualSpeed bboxX bboxY bboxWidth bboxHeight classificationMethod "
        "classifiedBy classificationTimestamp classificationProbability observationTags observationComments "
    ),
}
COLUMNS = {name: fields.split() for name, fields in _FIELDS.items()}
# A filePath may not begin like these, nor hold two dots in a row.
_REFUSED_IN_PATH = re.compile(r"^[-./~=+@\s]|(?<=\.)\.|[\r\n]")
_MEDIA_TYPES = mimetypes.MimeTypes().types_map[True]
_BOX = ("bboxX", "bboxY", "bboxWidth", "bboxHeight")
# A frame this near to one with a person may show them too, unnoticed.
_PRIVATE_SECONDS = 30
_Cells = dict[str, Cell]


def write_camtrap_dp(
    cameras: Iterable[tuple[str, Results]],
    folder: Path,
    project: Project,
    independence: timedelta,
    progress: Progress,
    warn: Callable[[str], None],
) -> dict[str, Any]:
    with ExitStack() as opened:
        package = _Package(folder, project, opened)
        for prefix, results in cameras:
            _CameraRows(Camera(prefix, results), package).write(progress)
        package.write_events(independence)
    if not package.extents:
        raise InputError("no camera with results has a deployment; give --deployments their rows")
    described = datapackage(project, package.extents, package.kinds, package.version)
    disk.write(folder / DESCRIPTOR, json.dumps(described, indent=2).encode() + b"\n", sync=True)
    stations = stations_of(package.efforts)
    for note in (*package.doubts.notes(), *notes_on(stations)):
        warn(note)
    if missing := project.missing_options:
        warn(
            f"{DESCRIPTOR} is not valid until it says what only you know; "
            f"run this again with {', '.join(missing)}, which are then remembered"
        )
    return {
        **{name: package.counts[name] for name in COLUMNS},
        "unsure": sum(station.unsure for station in stations),
        "obstructed": sum(station.obstructed for station in stations),
        "left_out": sum(package.doubts.outside.values()) + sum(package.doubts.untimed.values()),
        "missing": missing,
    }


class _Package:
    """The open tables, and what datapackage.json and the warnings will need."""

    def __init__(self, folder: Path, project: Project, opened: ExitStack) -> None:
        self.project, self.version = project, version("rpca-cli")
        self.counts, self.doubts = Counter[str](), Doubts()
        self.efforts, self.extents, self.kinds = list[Effort](), list[Extent](), set[str]()
        self.sightings = opened.enter_context(Sightings())
        self.events = opened.enter_context(Scratch[tuple[str, _Cells]]())
        self._tables = {
            name: opened.enter_context(TableWriter(folder / f"{name}.csv", columns))
            for name, columns in COLUMNS.items()
        }

    def add(self, table: str, cells: _Cells) -> None:
        self.counts[table] += 1
        numbered = {"observationID": f"observation-{self.counts[table]}", **cells}
        self._tables[table].add([[numbered.get(column) for column in COLUMNS[table]]])

    def write_events(self, independence: timedelta) -> None:
        """They come last, as whether one holds a record may depend on another camera at its station."""
        with Scratch[bool]() as with_records:
            for record in self.sightings.records(independence):
                with_records.add(_event_key(record.camera, record.event, record.kind), True)
            for key, cells in self.events:
                tags = f"{cells['observationTags']}|independent:{str(any(with_records.under(key))).lower()}"
                self.add("observations", cells | {"observationTags": tags})


class _CameraRows:
    """One camera's part of a package."""

    def __init__(self, camera: Camera, package: _Package) -> None:
        _require_complete(camera)
        deployments = camera.clock.deployments
        self._camera, self._catalogue, self._package = camera, camera.results.catalogue, package
        self._types, self._has_people = (
            types_of_kinds(camera.results),
            survey_queries.has_people(self._catalogue),
        )
        self._ids = {one: f"{camera.name}-{number}" for number, one in enumerate(deployments, 1)}
        self._efforts = {one: Effort(one, is_stated=True) for one in deployments}
        self._by_file_date: set[Deployment] = set()

    def write(self, progress: Progress) -> None:
        for file in survey_queries.files(self._catalogue, progress):
            self._add_file(file)
        for event in self._catalogue.events():
            self._add_event(survey_queries.of_event(self._catalogue, event))
        for effort in self._efforts.values():
            self._add_deployment(effort)

    def _add_file(self, file: File) -> None:
        """A video is one medium, of the deployment in which it first has a frame."""
        first, is_public, seen = None, True, list[ObservedFacts]()
        for frame in file.frames:
            placed = self._camera.place(frame, self._package.doubts)
            observation = observation_of(frame, placed.time if placed else datetime.min, self._types)
            is_public &= may_be_public(frame, observation.subject)
            if placed:
                first = first or placed
                self._efforts[placed.deployment].add(placed.time, frame.verdict)
                self._package.sightings.note(self._camera, frame, placed)
                seen = merged([*seen, observation])
        if first is None:
            return
        row = file.first
        if is_public and self._has_people:
            is_public = not survey_queries.is_near_a_person(self._catalogue, row, _PRIVATE_SECONDS)
        medium = f"{self._camera.name}-file-{row.file_id}"
        self._add_medium(medium, self._camera.prefix + file.name, first, is_public)
        if not file.first.is_timed:
            self._by_file_date.add(first.deployment)
        if row.index is None and row.blobs:
            parts = self._boxes(file.first, seen[0])
        else:
            parts = [(one, {}) for one in [one for one in seen if one.subject.type != "blank"] or seen]
        for observation, box in parts:
            of_medium = {"observationLevel": "media", "mediaID": medium, **box}
            self._package.add("observations", self._cells(observation, first.deployment) | of_medium)

    def _add_medium(self, medium: str, path: str, placed: Placed, is_public: bool) -> None:
        methods = set(self._package.project.capture_method)
        cells: _Cells = {
            "mediaID": medium,
            "deploymentID": self._ids[placed.deployment],
            "captureMethod": min(methods) if len(methods) == 1 else None,
            "timestamp": _stamp(placed.time, placed.deployment),
            "filePath": _REFUSED_IN_PATH.sub(lambda found: f"%{ord(found[0]):02X}", path),
            "filePublic": str(is_public).lower(),
            "fileName": path.rpartition("/")[2],
            "fileMediatype": _media_type(path),
        }
        self._package.add("media", cells)

    def _boxes(self, frame: StoredFrame, whole: ObservedFacts) -> list[tuple[ObservedFacts, _Cells]]:
        """The user's count is of the frame, so it is given only where that has one box."""
        finding, parts = finding_of(frame, self._camera.results), list[tuple[ObservedFacts, _Cells]]()
        for box in frame.blobs:
            observation = replace(whole, count=whole.count if len(frame.blobs) == 1 else None)
            if (subject := subject_in(box, frame, whole.subject)) != whole.subject:
                observation = replace(observation, subject=subject, is_by_user=False, probability=box.score)
            parts.append((observation, dict(zip(_BOX, finding.shares(box), strict=True))))
        return parts

    def _add_event(self, frames: Iterable[StoredFrame]) -> None:
        seen: dict[Deployment, list[ObservedFacts]] = {}
        for frame in frames:
            if frame.has_objects and (placed := self._camera.place(frame)):
                observation = observation_of(frame, placed.time, self._types)
                seen[placed.deployment] = merged([*seen.get(placed.deployment, ()), observation])
        for deployment, observations in seen.items():
            # Readers find an event's media by these times, so all of its observations have the same.
            start, end = min(one.start for one in observations), max(one.end for one in observations)
            for one in observations:
                cells = self._cells(replace(one, start=start, end=end), deployment)
                key = _event_key(self._camera.name, one.event, one.name)
                self._package.events.add("", (key, cells | {"observationLevel": "event"}))

    def _cells(self, observation: ObservedFacts, deployment: Deployment) -> _Cells:
        self._package.kinds.update(filter(None, [observation.subject.kind]))
        cells: _Cells = {
            "deploymentID": self._ids[deployment],
            "eventID": observation.event and f"{self._ids[deployment]}-event-{observation.event}",
            "eventStart": _stamp(observation.start, deployment),
            "eventEnd": _stamp(observation.end, deployment),
            "observationType": observation.subject.type,
            "scientificName": observation.subject.kind,
            "count": observation.count,
            "observationTags": observation.tags,
        }
        if observation.is_by_user:
            return cells | {
                "classificationMethod": "human",
                "classifiedBy": self._package.project.labelled_by or "the user of rpca",
                "classificationTimestamp": observation.labelled_at,
            }
        if observation.probability is not None:
            cells["classificationProbability"] = f"{min(max(observation.probability, 0), 1):.4f}"
        return cells | {"classificationMethod": "machine", "classifiedBy": f"rpca {self._package.version}"}

    def _add_deployment(self, effort: Effort) -> None:
        deployment = effort.deployment
        assert effort.period and deployment.latitude is not None and deployment.longitude is not None
        # Where only a day was given, its noon may not cover that day's frames.
        start, end = min(effort.period[0], effort.first), max(effort.period[1], effort.last)
        self._package.efforts.append(effort)
        self._package.extents.append(Extent(deployment.latitude, deployment.longitude, start, end))
        cells: _Cells = {
            "deploymentID": self._ids[deployment],
            "locationID": deployment.station,
            "locationName": deployment.station,
            "latitude": deployment.latitude,
            "longitude": deployment.longitude,
            "deploymentStart": _stamp(start, deployment),
            "deploymentEnd": _stamp(end, deployment),
            "cameraID": deployment.camera,
            "timestampIssues": "true" if deployment in self._by_file_date else None,
        }
        self._package.add("deployments", cells)


def _event_key(camera: str, event: int | None, kind: str) -> str:
    return f"{camera}/{event}/{kind}"


def _require_complete(camera: Camera) -> None:
    needs = "Camtrap DP needs each deployment's start, end, latitude, longitude and timezone"
    if not camera.is_stated:
        raise InputError(f"{needs}; give --deployments a table of them, with a row for {camera.name!r}")
    for one in camera.clock.deployments:
        if one.latitude is None or not one.timezone:
            lacking = "latitude and longitude" if one.latitude is None else "timezone"
            raise InputError(
                f"{needs}; fill in the {lacking} of {camera.name!r} from {one.start}, and give --deployments"
            )


def _stamp(time: datetime, deployment: Deployment) -> str:
    return time.replace(tzinfo=zone_of(deployment.timezone)).isoformat("T", "seconds")


def _media_type(path: str) -> str:
    suffix = suffix_of(path)
    family, known = "video" if suffix in VIDEOS else "image", _MEDIA_TYPES.get(suffix, "")
    return known if known.startswith(family) else f"{family}/x-{suffix[1:] or 'unknown'}"
