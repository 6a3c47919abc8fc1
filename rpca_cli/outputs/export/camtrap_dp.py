"""A Camera Trap Data Package, version 1.0.2: https://camtrap-dp.tdwg.org"""

import json
import mimetypes
import re
import uuid
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Progress, Verdict
from rpca_cli.frames.formats import VIDEOS, suffix_of
from rpca_cli.outputs.export.datapackage import DESCRIPTOR, Extent, Project, datapackage
from rpca_cli.outputs.export.findings import finding_of
from rpca_cli.outputs.export.observations import Consent, naming_of_nothing, observation_cells
from rpca_cli.outputs.export.taxa import Taxa
from rpca_cli.outputs.people import people_in
from rpca_cli.outputs.survey.cameras import Camera, Doubts, Placed
from rpca_cli.outputs.survey.deployments import Deployment
from rpca_cli.outputs.survey.effort import Effort, efforts_of, stations_of
from rpca_cli.outputs.survey.naming import Naming
from rpca_cli.outputs.survey.rates import Rules, notes_on, notes_on_guesses
from rpca_cli.outputs.survey.records import DEFAULT_INDEPENDENCE, Encounter, Sightings
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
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


class _Part(NamedTuple):
    """The standard knows no pauses, so each splits its deployment. `number` counts the pauses before."""

    deployment: Deployment
    number: int


@dataclass
class _Visit:
    """What some frames of one event and one part show. Their times know their offset from UTC.

    `anchor` is the identity of the frame that an event is named after.
    """

    part: _Part
    event: int | None
    start: datetime
    end: datetime
    anchor: str = ""
    encounters: dict[str, Encounter] = field(default_factory=dict)

    def add(self, time: datetime, encounters: Iterable[Encounter]) -> None:
        self.start, self.end = min(self.start, time), max(self.end, time)
        for encounter in encounters:
            encounter.add_to(self.encounters)


def write_camtrap_dp(
    cameras: Iterable[tuple[str, Results]],
    folder: Path,
    project: Project,
    rules: Rules,
    taxa: Taxa,
    progress: Progress,
    warn: Callable[[str], None],
) -> dict[str, Any]:
    with ExitStack() as opened:
        package = _Package(folder, project, taxa, opened)
        for prefix, results in cameras:
            _CameraRows(Camera(prefix, results, rules.guesses), rules, package, warn).write(progress)
        guesses = package.write_events(rules)
    if not package.extents:
        raise InputError("no camera with results has a deployment; give --deployments their rows")
    described = datapackage(
        project, package.extents, taxa.taxonomic(), package.has_individuals, package.version
    )
    disk.write(folder / DESCRIPTOR, json.dumps(described, indent=2).encode() + b"\n", sync=True)
    stations = stations_of(package.efforts)
    for notes in (
        package.doubts.notes(),
        notes_on(stations),
        notes_on_guesses(guesses),
        taxa.notes(),
        project.notes(),
    ):
        for note in notes:
            warn(note)
    return {
        **{name: package.counts[name] for name in (*COLUMNS, "public")},
        "unsure": sum(station.unsure for station in stations),
        "obstructed": sum(station.obstructed for station in stations),
        "left_out": package.doubts.left_out,
        "missing": project.missing(),
    }


class _Package:
    """The open tables, and what datapackage.json and the warnings will need."""

    def __init__(self, folder: Path, project: Project, taxa: Taxa, opened: ExitStack) -> None:
        self.project, self.version, self._taxa = project, version("rpca-cli"), taxa
        self.counts, self.doubts, self.has_individuals = Counter[str](), Doubts(), False
        self.efforts, self.extents = list[Effort](), list[Extent]()
        self.sightings = opened.enter_context(Sightings())
        self.events = opened.enter_context(Scratch[tuple[str, Encounter, _Cells]]())
        self._identified = opened.enter_context(Scratch[bool]())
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
        seen = observation_cells(encounter, self._taxa, tags, user, f"rpca {self.version}")
        self.has_individuals |= "individualID" in seen
        self.add("observations", {"observationID": _digest(*subject), **cells, **seen})

    def write_events(self, rules: Rules) -> list[str]:
        """They come last, as whether one holds a record may depend on another camera at its station.

        Returns the guesses of the records that have no confirmed kind.
        """
        guesses, interval = (
            list[str](),
            DEFAULT_INDEPENDENCE if rules.independence is None else rules.independence,
        )
        with Scratch[bool]() as with_records:
            for record in self.sightings.records(interval):
                with_records.add(f"{record.camera}/{record.event}/{record.kind}", True)
                guesses += record.encounter.guesses
            for event, encounter, cells in self.events:
                is_independent = any(with_records.under(f"{event}/{encounter.naming.name}"))
                self.observe(encounter, cells, {"independent": str(is_independent).lower()})
        return guesses


class _CameraRows:
    """One camera's rows of a package."""

    def __init__(self, camera: Camera, rules: Rules, package: _Package, warn: Callable[[str], None]) -> None:
        _require_complete(camera)
        self._camera, self._catalogue, self._package = camera, camera.results.catalogue, package
        self._efforts, self._people = efforts_of(camera, rules.pauses), people_in(camera.results, warn)
        self._event_ids: dict[tuple[int | None, _Part], str] = {}
        self._used, self._by_file_date = set[_Part](), set[_Part]()

    def write(self, progress: Progress) -> None:
        for event in self._catalogue.events():
            self._add_event(survey_queries.of_event(self._catalogue, event))
        for file in survey_queries.files(self._catalogue, progress):
            self._add_file(file)
        for effort in self._efforts.values():
            self._add_deployment(effort)

    def _part(self, frame: StoredFrame, placed: Placed) -> _Part | None:
        """None for a frame in a pause."""
        effort = self._efforts[placed.deployment]
        before = bisect(effort.breaks, placed.time, key=lambda pause: pause[0] + (pause[1] - pause[0]) / 2)
        return None if effort.is_paused(frame, placed.time) else _Part(placed.deployment, before)

    def _encounters(self, frame: StoredFrame, namings: Iterable[Naming]) -> list[Encounter]:
        return [Encounter.of(self._camera, frame, naming) for naming in namings]

    def _add_event(self, frames: Iterable[StoredFrame]) -> None:
        visits: dict[_Part, _Visit] = {}
        firsts: dict[_Part, str] = {}
        for frame in frames:
            namings, placed = self._camera.namings(frame), self._camera.place(frame)
            if namings and placed and (part := self._part(frame, placed)):
                time = placed.deployment.zoned(placed.time)
                visit = visits.setdefault(part, _Visit(part, frame.event_id, time, time))
                visit.add(time, self._encounters(frame, namings))
                firsts.setdefault(part, _identity(frame))
                # A label that adds a frame in front of the detector's first does not rename the event.
                visit.anchor = visit.anchor or _identity(frame) * (frame.model_verdict == Verdict.OBJECTS)
                for encounter in self._encounters(frame, namings):
                    self._package.sightings.note(self._camera, frame, placed, encounter)
        for part, visit in visits.items():
            self._event_ids[visit.event, part] = self._package.identify("event", visit.anchor or firsts[part])
            # Readers find an event's media by its times, so all of its observations have the same.
            cells = self._cells(visit) | {"observationLevel": "event"}
            for encounter in visit.encounters.values():
                self._package.events.add("", (f"{self._camera.name}/{visit.event}", encounter, cells))

    def _add_file(self, file: File) -> None:
        """A video is one medium, of the part in which it first has a frame."""
        visits, consent = dict[int | None, _Visit](), Consent()
        for frame in file.frames:
            namings, placed = self._camera.namings(frame), self._camera.place(frame, self._package.doubts)
            consent.add(frame, namings, frame.id in self._people)
            if placed:
                self._efforts[placed.deployment].add(placed.time, frame.verdict)
            if placed and (part := self._part(frame, placed)):
                time, event = placed.deployment.zoned(placed.time), frame.event_id if namings else None
                visit = visits.setdefault(event, _Visit(part, event, time, time))
                visit.add(time, self._encounters(frame, namings or [naming_of_nothing(frame)]))
        if not visits:
            return
        row, first = file.first, next(iter(visits.values()))
        medium = self._add_medium(file, first, consent.is_public)
        tags = (
            {"verdict": row.verdict, "class": row.object_class, "label": row.label}
            if row.index is None
            else {}
        )
        seen = [(visit, encounter) for visit in visits.values() for encounter in visit.encounters.values()]
        for visit, encounter in [one for one in seen if one[1].naming.object_class != "blank"] or seen:
            cells = self._cells(visit) | {"observationLevel": "media", "mediaID": medium}
            cells["deploymentID"] = self._id_of(first.part)
            for place, one, box in self._boxes(row, encounter):
                self._package.observe(one, cells | box, tags, place)

    def _add_medium(self, file: File, first: _Visit, is_public: bool) -> str:
        methods, path = set(self._package.project.capture_method), self._camera.prefix + file.name
        medium = self._package.identify("medium", _identity(file.first))
        cells: _Cells = {
            "mediaID": medium,
            "deploymentID": self._id_of(first.part),
            "captureMethod": min(methods) if len(methods) == 1 else None,
            "timestamp": _stamp(first.start),
            "filePath": _REFUSED_IN_PATH.sub(lambda found: f"%{ord(found[0]):02X}", path),
            "filePublic": str(is_public).lower(),
            "fileName": path.rpartition("/")[2],
            "fileMediatype": _media_type(path),
        }
        self._package.add("media", cells)
        self._package.counts["public"] += is_public
        if not file.first.is_timed:
            self._by_file_date.add(first.part)
        return medium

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

    def _cells(self, visit: _Visit) -> _Cells:
        self._used.add(visit.part)
        return {
            "deploymentID": self._id_of(visit.part),
            "eventID": self._event_ids.get((visit.event, visit.part)),
            "eventStart": _stamp(visit.start),
            "eventEnd": _stamp(visit.end),
        }

    def _id_of(self, part: _Part) -> str:
        breaks = self._efforts[part.deployment].breaks
        start = breaks[part.number - 1][1] if part.number else part.deployment.period[0]
        return f"{self._camera.name}-{start:%Y%m%dT%H%M%S}"

    def _add_deployment(self, effort: Effort) -> None:
        deployment = effort.deployment
        assert effort.period and deployment.latitude is not None and deployment.longitude is not None
        self._package.efforts.append(effort)
        start, end = (deployment.zoned(time, by_watch=True) for time in effort.period)
        if effort.frames:
            # Where only a day was given, its noon may not cover that day's frames.
            first, last = deployment.zoned(effort.first), deployment.zoned(effort.last)
            start, end = min(start, first), max(end, last) if deployment.end else last
        ends = [start, *(deployment.zoned(time) for pause in effort.breaks for time in pause), end]
        for number, (start, end) in enumerate(zip(ends[::2], ends[1::2], strict=True)):
            if (part := _Part(deployment, number)) not in self._used and effort.breaks and end <= start:
                continue
            self._package.extents.append(Extent(deployment.latitude, deployment.longitude, start, end))
            cells: _Cells = {
                "deploymentID": self._id_of(part),
                "locationID": deployment.station,
                "locationName": deployment.station,
                "latitude": deployment.latitude,
                "longitude": deployment.longitude,
                "deploymentStart": _stamp(start),
                "deploymentEnd": _stamp(end),
                "cameraID": deployment.camera,
                "timestampIssues": "true" if part in self._by_file_date else None,
            }
            self._package.add("deployments", cells)


def _identity(frame: StoredFrame) -> str:
    """Its content, and its time unless that is only the date of a copy."""
    return f"{frame.key} {frame.time if frame.is_timed else ''}"


def _digest(*parts: object) -> str:
    """As a UUID, which no spreadsheet takes for a number."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts)))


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


def _stamp(time: datetime) -> str:
    return time.isoformat("T", "seconds")


def _media_type(path: str) -> str:
    suffix = suffix_of(path)
    family, known = "video" if suffix in VIDEOS else "image", _MEDIA_TYPES.get(suffix, "")
    return known if known.startswith(family) else f"{family}/x-{suffix[1:] or 'unknown'}"
