"""An MP4 for each event, named by its camera, true time, number and kind."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from rpca_cli.frames.formats import is_filmed
from rpca_cli.outputs.export.film import Shot, excerpt, write_film
from rpca_cli.outputs.export.folders import folder_name
from rpca_cli.outputs.export.hiding import Censor
from rpca_cli.outputs.export.request import Cameras
from rpca_cli.outputs.export.shelf import CENSORED, Shelf, identity
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.naming import namings_of
from rpca_cli.results.catalogue import Results, StoredEvent, StoredFrame, survey_queries

_STILL_SECONDS, _SHORTEST_SECONDS, _DEFAULT_PAD_SECONDS = 0.5, 0.02, 2.0


@dataclass
class _Cut:
    """The frames of a film that can still be found. It `is_whole` unless a frame with objects is gone."""

    results: Results
    censor: Censor
    shots: list[Shot] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)
    is_whole: bool = True
    omitted: int = 0

    def add(self, rows: Iterable[StoredFrame], pad: float) -> None:
        """`rows` are of one file. A video is filmed from `pad` seconds before them to as long after."""
        first = next(rows := iter(rows))
        ref, interval = self.results.locate(first), self.results.run.get("settings", {}).get("interval")
        if ref and ref.index is not None and is_filmed(ref.path, interval):
            shot = excerpt(ref, ref.index, max((row.index or 0 for row in rows), default=ref.index), pad)
            cells_at = self.censor.of_video(first.file_id)
            shot = shot._replace(covered=[cells_at(frame.index or 0) for frame, _ in shot.frames])
            self.origins[ref.path] = identity(first, ref)
        else:
            shot = self._stills([first, *rows])
        if self.censor.mode == "omit":
            shown = [frame for frame, cells in zip(shot.frames, shot.covered, strict=True) if not cells]
            self.omitted += len(shot.frames) - len(shown)
            shot = shot._replace(frames=shown, covered=())
        # A voice may be heard when nobody is in view.
        self.shots.append(shot if self.censor.mode == "show" else shot._replace(sound=None))

    def write(self, path: Path) -> None:
        write_film(path, self.shots, self.censor.reader)

    def _stills(self, rows: list[StoredFrame]) -> Shot:
        """A still is shown for half a second, and the frames of a faster stack at their own pace."""
        span, frames, covered = (rows[-1].offset or 0) - (rows[0].offset or 0), [], []
        seconds = (
            min(max(span / (len(rows) - 1), _SHORTEST_SECONDS), _STILL_SECONDS) if span else _STILL_SECONDS
        )
        for row in rows:
            if ref := self.results.locate(row):
                self.origins[ref.path] = identity(row, ref)
                frames.append((ref, seconds))
                covered.append(self.censor.people.get(row.id, 0))
            elif row.has_objects:
                self.is_whole = False
        return Shot(frames, covered=covered)


def cut_clips(cameras: Cameras, shelf: Shelf) -> dict[str, Any]:
    people, asked = cameras.request.people, cameras.request.pad
    pad = _DEFAULT_PAD_SECONDS if asked is None else asked.total_seconds()
    counts, partial_clips = Counter(clips=0, gone=0, hidden=0, omitted=0), 0
    for prefix, results in cameras:
        camera, censor = Camera(prefix, results), Censor(results, people, cameras.warn)
        total = results.catalogue.counts().events
        for done, event in enumerate(results.catalogue.events()):
            cameras.progress("cutting clips", done, total)
            cut, rows = _Cut(results, censor), survey_queries.around(results.catalogue, event, pad)
            for _, of_file in groupby(rows, lambda row: row.file_id):
                cut.add(of_file, pad)
            best = results.catalogue.frame(event.best)
            assert best is not None
            # A clip that lacks frames must never take the place of one that has them.
            subject = f"{prefix}{best.key} {event.start} {event.end}" + ("" if cut.is_whole else " in part")
            subject = subject if people == "show" else f"{CENSORED}{people} {subject}"
            if shelf.make(_name(camera, event, censor), subject, cut.origins, cut.write):
                counts.update(clips=1, hidden=any(any(shot.covered) for shot in cut.shots))
                partial_clips += not cut.is_whole
            else:
                counts["omitted" if cut.omitted else "gone"] += 1
    if gone := counts["gone"]:
        cameras.warn(
            f"events without a new clip, because their files are gone or changed and have no copy: {gone}"
        )
    if partial_clips:
        cameras.warn(f"clips that lack frames whose files are gone or changed: {partial_clips}")
    return dict(counts)


def write_whole_file(path: Path, row: StoredFrame, results: Results, censor: Censor) -> None:
    """Film the video or stack that this frame is of, from its start to its end."""
    cut = _Cut(results, censor)
    cut.add(survey_queries.of_file(results.catalogue, row.file_id), math.inf)
    cut.write(path)


def _name(camera: Camera, event: StoredEvent, censor: Censor) -> str:
    start, kinds = camera.clock.true_time(event.start, event.best_frame), [kind.name for kind in event.kinds]
    if censor.mode != "show":
        frames = survey_queries.of_event(camera.results.catalogue, event)
        namings = (censor.anonymous(one) for frame in frames for one in namings_of(frame, camera.classes))
        public = {naming.kind for naming in namings}
        kinds = [kind for kind in kinds if kind in public]
    words = (
        camera.prefix.removesuffix("/"),
        f"{start:%Y-%m-%d_%H-%M-%S}" if start else "",
        f"{event.number:04}",
    )
    return "_".join(map(folder_name, filter(None, [*words, *(kinds or [event.object_class])]))) + ".mp4"
