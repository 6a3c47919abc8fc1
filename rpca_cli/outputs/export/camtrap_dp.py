"""A Camera Trap Data Package, version 1.0.2: https://camtrap-dp.tdwg.org"""

import json
import mimetypes
import re
import uuid
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.records import ObjectClass, Progress, Verdict
from rpca_cli.frames.formats import VIDEOS, suffix_of
from rpca_cli.outputs.export.datapackage import DESCRIPTOR, Project, datapackage
from rpca_cli.outputs.export.deployment_parts import (
    DeploymentPart,
    DeploymentParts,
    require_places_and_zones,
    stamp,
)
from rpca_cli.outputs.export.findings import finding_of
from rpca_cli.outputs.export.observations import Consent, naming_of_nothing, observation_cells
from rpca_cli.outputs.export.request import Cameras
from rpca_cli.outputs.export.taxa import Taxa
from rpca_cli.outputs.people import people_in
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.effort import Effort
from rpca_cli.outputs.survey.naming import Naming, possible_names
from rpca_cli.outputs.survey.rates import Rules, census
from rpca_cli.outputs.survey.records import Encounter, Record
from rpca_cli.results.catalogue import StoredFrame, survey_queries
from rpca_cli.results.catalogue.scratch import Scratch
from rpca_cli.results.catalogue.survey_queries import File
from rpca_cli.tables.writing import Cell, TableWriter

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
_Cells = dict[str, Cell]


@dataclass
class _Visit:
    """What some frames of one event show. Its times know their offset from UTC."""

    part: DeploymentPart
    start: datetime
    end: datetime
    encounters: dict[str, Encounter] = field(default_factory=dict)

    def add(self, other: "_Visit") -> None:
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)
        for encounter in other.encounters.values():
            encounter.add_to(self.encounters)


def write_camtrap_dp(
    cameras: Cameras, folder: Path, project: Project, rules: Rules, taxa: Taxa
) -> dict[str, Any]:
    with ExitStack() as opened:
        package = _Package(folder, project, taxa, opened)

        def add_camera(camera: Camera, efforts: Iterable[Effort]) -> None:
            require_places_and_zones(camera)
            people = people_in(camera.results, cameras.warn, is_strict=True)
            _CameraRows(camera, efforts, people, package).write(cameras.progress)

        found = census(cameras, rules, package.note_record, with_camera=add_camera)
        package.write_events()
    if not package.deployments:
        raise InputError("no camera with results has a deployment; give --deployments their rows")
    about = package.deployments, taxa.taxonomic(), package.has_individuals, package.version
    disk.write(
        folder / DESCRIPTOR, json.dumps(datapackage(project, *about), indent=2).encode() + b"\n", sync=True
    )
    for note in (*found.notes, *taxa.notes(), *project.notes()):
        cameras.warn(note)
    if package.withheld:
        cameras.warn(
            "kinds seen mostly beside people may be their names, and are written as unknown: "
            f"{', '.join(sorted(package.withheld))}; list those that are animals in --taxa"
        )
    counts = {name: package.counts[name] for name in (*COLUMNS, "public")}
    return {**counts, **found.doubtful_frames, "missing": project.missing()}


class _Package:
    """The open tables, and what datapackage.json will need."""

    def __init__(self, folder: Path, project: Project, taxa: Taxa, opened: ExitStack) -> None:
        self.project, self.version, self.taxa = project, version("rpca-cli"), taxa
        self.counts, self.deployments, self.has_individuals = Counter[str](), list[_Cells](), False
        self.withheld = set[str]()
        self.events = opened.enter_context(Scratch[tuple[str, Encounter, _Cells]]())
        self._identified, self._records = (opened.enter_context(Scratch[bool]()) for _ in range(2))
        self._tables = {
            name: opened.enter_context(TableWriter(folder / f"{name}.csv", columns))
            for name, columns in COLUMNS.items()
        }

    def identify(self, what: str, content: str) -> str:
        """An identifier that depends on the content alone. Later copies of one picture are numbered."""
        earlier = len(self._identified.under(key := f"{what} {content}"))
        self._identified.add(key, True)
        return _digest(what, content, earlier)

    def add(self, table: str, cells: _Cells) -> None:
        self.counts[table] += 1
        self._tables[table].add([[cells.get(column) for column in COLUMNS[table]]])

    def observe(
        self, encounter: Encounter, cells: _Cells, tags: dict[str, str], place: int | None = None
    ) -> None:
        """`cells` say where and when. `place` is that of the box, among its frame's."""
        naming, user = encounter.naming, self.project.labelled_by or "the user of rpca"
        subject = cells.get("mediaID"), cells["eventID"], naming.name, place
        seen = observation_cells(encounter, self.taxa, tags, user, f"rpca {self.version}")
        self.has_individuals |= "individualID" in seen
        self.add("observations", {"observationID": _digest(*subject), **cells, **seen})

    def note_record(self, record: Record) -> None:
        self._records.add(f"{record.camera}/{record.event}/{record.kind}", True)

    def write_events(self) -> None:
        """Events are written last, since another camera at the station may decide which hold a record."""
        for event, encounter, cells in self.events:
            is_independent = any(self._records.under(f"{event}/{encounter.naming.name}"))
            self.observe(encounter, cells, {"independent": str(is_independent).lower()})


class _CameraRows:
    """One camera's rows of a package. `people` has the ids of the frames that may show a person."""

    def __init__(
        self, camera: Camera, efforts: Iterable[Effort], people: Container[int], package: _Package
    ) -> None:
        self._camera, self._people, self._package = camera, people, package
        self._parts = {effort.deployment: DeploymentParts(effort) for effort in efforts}
        self._event_ids: dict[tuple[int | None, DeploymentPart], str] = {}
        self._private = {kind for kind in possible_names(camera.results) if not package.taxa.find(kind)}

    def write(self, progress: Progress) -> None:
        catalogue = self._camera.results.catalogue
        for event in catalogue.events():
            self._add_event(event.id, survey_queries.of_event(catalogue, event))
        for file in survey_queries.files(catalogue, progress):
            self._add_file(file)
        for cells in (cells for parts in self._parts.values() for cells in parts.rows()):
            self._package.add("deployments", cells)
            self._package.deployments.append(cells)

    def _visit(self, frame: StoredFrame, namings: Sequence[Naming]) -> _Visit | None:
        """The visit that this one frame shows. None if it lies in a pause or in no deployment."""
        placed = self._camera.place(frame)
        if not (placed and (part := self._parts[placed.deployment].of(frame, placed.time))):
            return None
        time = placed.deployment.zoned(placed.time)
        return _Visit(part, time, time, {one.name: Encounter.of(self._camera, frame, one) for one in namings})

    def _anonymous(self, encounter: Encounter) -> Encounter:
        """Without the kinds that may be somebody's name. Only an animal's kind is ever written."""
        naming, guesses = encounter.naming, encounter.guesses - self._private
        if naming.kind not in self._private or naming.object_class != ObjectClass.ANIMAL:
            return replace(encounter, guesses=guesses)
        self._package.withheld.add(naming.kind)
        return replace(encounter, naming=naming._replace(object_class=""), columns={})

    def _add_event(self, event: int, frames: Iterable[StoredFrame]) -> None:
        """Its id comes from the detector's first frame, so labelling an earlier one does not change it."""
        visits, anchors = dict[DeploymentPart, _Visit](), dict[tuple[DeploymentPart, bool], str]()
        for frame in frames:
            if (namings := self._camera.namings(frame)) and (visit := self._visit(frame, namings)):
                visits.setdefault(visit.part, visit).add(visit)
                anchors.setdefault((visit.part, frame.model_verdict == Verdict.OBJECTS), frame.first_key)
        for part, visit in visits.items():
            anchor = anchors.get((part, True)) or anchors[part, False]
            self._event_ids[event, part] = self._package.identify("event", anchor)
            # Readers find an event's media by its times, so all of its observations have the same.
            cells = self._cells(event, visit) | {"observationLevel": "event"}
            for encounter in map(self._anonymous, visit.encounters.values()):
                self._package.events.add("", (f"{self._camera.name}/{event}", encounter, cells))

    def _add_file(self, file: File) -> None:
        """A video is one medium. It belongs to the deployment of its first frame that is not left out."""
        visits, consent, row = dict[int | None, _Visit](), Consent(), file.first
        for frame in file.frames:
            namings = self._camera.namings(frame)
            consent.add(frame, namings, frame.id in self._people)
            if visit := self._visit(frame, namings or [naming_of_nothing(frame)]):
                visits.setdefault(frame.event_id if namings else None, visit).add(visit)
        if not visits:
            return
        medium = self._add_medium(file, next(iter(visits.values())), consent.is_public)
        tags = {"verdict": row.verdict, "class": row.object_class, "label": row.label}
        seen = [(event, one) for event, visit in visits.items() for one in visit.encounters.values()]
        for event, encounter in [one for one in seen if one[1].naming.object_class != "blank"] or seen:
            cells = self._cells(event, visits[event]) | medium | {"observationLevel": "media"}
            for place, one, box in self._boxes(row, self._anonymous(encounter)):
                self._package.observe(one, cells | box, tags if row.index is None else {}, place)

    def _add_medium(self, file: File, first: _Visit, is_public: bool) -> _Cells:
        """Returns the cells by which an observation refers to it."""
        methods, path = set(self._package.project.capture_method), self._camera.prefix + file.name
        medium = self._package.identify("medium", file.first.first_key)
        keys: _Cells = {"mediaID": medium, "deploymentID": first.part.id}
        cells: _Cells = {
            "captureMethod": min(methods) if len(methods) == 1 else None,
            "timestamp": stamp(first.start),
            "filePath": _REFUSED_IN_PATH.sub(lambda found: f"%{ord(found[0]):02X}", path),
            "filePublic": str(is_public).lower(),
            "fileName": path.rpartition("/")[2],
            "fileMediatype": _media_type(path),
        }
        self._package.add("media", keys | cells)
        self._package.counts["public"] += is_public
        first.part.has_file_dates |= not file.first.is_timed
        return keys

    def _boxes(
        self, frame: StoredFrame, encounter: Encounter
    ) -> Iterator[tuple[int | None, Encounter, _Cells]]:
        """A still gets an observation for each box, and one more if the user counted another number."""
        places = encounter.naming.objects if frame.index is None else ()
        is_counted_apart = len(places) > 1 and encounter.count not in (None, len(places))
        if not places or is_counted_apart:
            yield None, encounter, {}
        for place in places:
            box = finding_of(frame, self._camera.results).shares(frame.blobs[place])
            count = encounter.count if len(places) == 1 else None
            one = replace(encounter, count=count, objects=0 if is_counted_apart else 1, tracks={})
            yield place, one, dict(zip(_BOX, box, strict=True))

    def _cells(self, event: int | None, visit: _Visit) -> _Cells:
        visit.part.has_media = True
        times: _Cells = {"eventStart": stamp(visit.start), "eventEnd": stamp(visit.end)}
        return {"deploymentID": visit.part.id, "eventID": self._event_ids.get((event, visit.part)), **times}


def _digest(*parts: object) -> str:
    """As a UUID, which no spreadsheet takes for a number."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts)))


def _media_type(path: str) -> str:
    suffix = suffix_of(path)
    family, known = "video" if suffix in VIDEOS else "image", _MEDIA_TYPES.get(suffix, "")
    return known if known.startswith(family) else f"{family}/x-{suffix[1:] or 'unknown'}"
