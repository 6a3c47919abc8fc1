"""The events of a result folder, each as a few of its frames with their masks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rpca_cli.core.records import FrameResult, Observation, Size
from rpca_cli.frames import InputOptions, Reader
from rpca_cli.results.catalogue import Results, StoredEvent, StoredFrame
from rpca_cli.results.catalogue.kinds import refuse
from rpca_cli.results.store import tables
from rpca_cli.results.store.documents import RUN
from rpca_cli.solvers.statistics import evenly_spaced

_MOST_FRAMES = 5


@dataclass(frozen=True)
class EventFrames:
    """`rows` are the frames to look at, best first. `prefix` is `camera/` in a survey, else empty."""

    results: Results
    prefix: str
    event: StoredEvent
    rows: Sequence[StoredFrame]

    def masked_frames(self, at_least: Size | None) -> Iterator[Observation]:
        """Those that are still as they were judged, each with its objects as its region."""
        reader = Reader(options=InputOptions(channel=self.results.run.get("settings", {}).get("channel")))
        for row in self.rows:
            ref = self.results.locate(row)
            if frame := ref and reader.read(ref, at_least).observation:
                yield replace(frame, region=self._objects(row, frame.shape[:2]))

    def _objects(self, row: FrameResult, size: tuple[int, ...]) -> np.ndarray | None:
        """The mask, or the boxes if it was not kept. A feature vector is taken whole."""
        if len(size) == 1:
            return None
        mask = self.results.mask(row.name)
        if mask is None or not mask.any():
            mask = np.zeros(size, bool)
            for blob in row.blobs:
                mask[blob.y : blob.y + blob.height, blob.x : blob.x + blob.width] = True
        return mask if mask.any() else None


def result_folder(inputs: Sequence[str | Path]) -> Results | None:
    """The results, if the one input is a result folder or its run.json.

    A folder whose results lie among its own frames stands for those frames, and its run.json for the results.
    """
    if len(inputs) != 1:
        return None
    given = Path(inputs[0])
    folder = given.parent if given.name == RUN else given
    if not ((folder / RUN).is_file() and (folder / tables.FRAMES).is_file()):
        return None
    results = Results.open(folder, warn=refuse)
    holds_frames = folder.resolve() in {Path(root).resolve() for root in results.inputs}
    return None if holds_frames and given == folder else results


def frames_by_event(results: Results) -> list[EventFrames]:
    """Every event, camera by camera, with its best frame and others spread evenly over it."""
    found = []
    for prefix, camera in results.each_camera():
        for event in camera.events():
            rows = [row for row in camera.frames(event=event.id) if row.has_objects or row.id == event.best]
            rows.sort(key=lambda row: row.id != event.best)
            chosen = [rows[at] for at in evenly_spaced(len(rows), _MOST_FRAMES)]
            found.append(EventFrames(camera, prefix, event, chosen))
    return found
