"""The frames with objects of a whole survey, put in order on disk, and the records among them."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import groupby
from operator import attrgetter

from rpca_cli.outputs.survey.cameras import Camera, Placed
from rpca_cli.outputs.survey.independence import Record, independent
from rpca_cli.outputs.survey.naming import naming_of
from rpca_cli.results.catalogue import StoredFrame
from rpca_cli.results.catalogue.scratch import Scratch


class Sightings(Scratch[Record]):
    def note(self, camera: Camera, frame: StoredFrame, placed: Placed) -> None:
        """A frame without objects is passed over."""
        station = placed.deployment.station
        if frame.has_objects:
            naming = naming_of(frame)
            said = naming.name, naming.source, naming.object_class, frame.count, frame.event
            sighting = Record(station, camera.name, camera.prefix + frame.file, placed.time, *said)
            self.add(f"{station}\t{placed.time.isoformat(timespec='microseconds')}", sighting)

    def records(self, independence: timedelta) -> Iterator[Record]:
        """In order of station and time."""
        for _, frames in groupby(self, attrgetter("station")):
            yield from independent(frames, independence)
