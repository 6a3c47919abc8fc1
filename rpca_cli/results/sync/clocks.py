"""Putting the files of a commit on their cameras' timelines.

The files are timed together, since a clock that is stuck or was reset shows only in a run of them.
"""

from collections import defaultdict

from rpca_cli.core.records import FrameResult, TimeSource, Verdict
from rpca_cli.core.sequence.lines import Dated, Timing, timings
from rpca_cli.frames import FrameRef, natural_key
from rpca_cli.frames.views import BY_VIEW
from rpca_cli.results.catalogue import Catalogue, entering
from rpca_cli.results.catalogue import sync_queries as queries


class Clocks:
    """Collects the dates of a commit's files. With `by_view`, each view counts as a camera of its own."""

    def __init__(self, catalogue: Catalogue, by_view: bool) -> None:
        self._catalogue, self._by_view, self._first = catalogue, by_view, catalogue.notes.camera
        self._seen, self._unreadable = set[int](), dict[int, Timing]()
        self._cameras = defaultdict[str, dict[int, Dated]](dict)

    def add(self, file: int, ref: FrameRef, row: FrameResult, modified: float) -> None:
        """Note the date of the file with this id. Only the first of its frames counts."""
        if file in self._seen:
            return
        self._seen.add(file)
        camera = ref.origin.camera if ref.origin else ""
        if camera and self._first is None and not camera.startswith(BY_VIEW):
            self._catalogue.notes.camera = camera
            self._first = camera
        if row.verdict == Verdict.UNREADABLE and ref.index is None:
            self._unreadable[file] = Timing("", False, modified)
            return
        # The first camera that names itself shares its events with unnamed frames.
        camera = "" if camera == self._first else camera
        camera += f" view {row.view}" if self._by_view and row.view else ""
        is_copied = row.time_source in (TimeSource.MODIFIED, TimeSource.ORDER)
        taken = None if is_copied or row.timestamp is None else row.timestamp - (row.offset or 0)
        self._cameras[camera][file] = Dated(ref.file, taken, modified)

    def enter(self, follows_others: bool) -> None:
        """Store the files' timelines, once their frames are entered.

        With `follows_others`, they are taken to continue the files of earlier runs.
        """
        catalogue = self._catalogue
        entering.time_files(catalogue, self._unreadable)
        for camera, dated in self._cameras.items():
            ids = sorted(dated, key=lambda id: (natural_key(dated[id].path), dated[id].modified))
            before = queries.files_before(catalogue, ids[0], camera) if follows_others else []
            is_reset = not before and queries.reuses_name_and_time(catalogue, ids[0], dated[ids[0]].taken)
            found = list(timings([*before, *(dated[id] for id in ids)], camera, is_reset))[len(before) :]
            entering.time_files(catalogue, dict(zip(ids, found, strict=True)), camera)
