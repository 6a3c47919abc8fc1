"""One run's hold on a result folder: opening it, and committing judged frames to its catalogue."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.catalogue import Results, StoredFrame, entering
from rpca_cli.catalogue import sync_queries as queries
from rpca_cli.catalogue.derive import derive
from rpca_cli.catalogue.from_tables import finish_format_2, remove_format_2
from rpca_cli.catalogue.kinds import take_kinds
from rpca_cli.catalogue.results import open_catalogue
from rpca_cli.catalogue.rows import UNKNOWN
from rpca_cli.errors import UsageError
from rpca_cli.frames import FrameRef, Reader, natural_key
from rpca_cli.frames.views import BY_VIEW
from rpca_cli.labels.lessons import apply_lesson
from rpca_cli.records import TimeSource, Verdict
from rpca_cli.sequence.lines import Dated, Timing, timings
from rpca_cli.store import disk, tables
from rpca_cli.store.contents import CHANGED
from rpca_cli.store.documents import CATALOGUE, PRIVATE_FOLDER, RUN
from rpca_cli.store.locks import holding_folder, holding_tables
from rpca_cli.store.ownership import DETECT, Ownership
from rpca_cli.sync.judge import Judged
from rpca_cli.sync.publish import prepare, publish, relocate
from rpca_cli.sync.scan import SMALLEST, Found, digest_of, stamped

_MOST_WARNINGS = 100


class Entry(NamedTuple):
    """A judged frame with its file. `camera` is blank for the folder's first."""

    found: Found
    ref: FrameRef
    judged: Judged
    camera: str = ""


@contextmanager
def syncing(folder: Path, warn: Callable[[str], None], keep_lock: bool = False) -> Iterator["Sync"]:
    """Lock the folder, and finish what a killed run had committed. A new catalogue is stored by `commit`."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"{folder} is a file; name a folder for the results")
    with holding_folder(folder, keep_lock):
        if not (folder / CATALOGUE).exists():
            Ownership(folder, DETECT).require_free([tables.FRAMES, RUN])
        finish_format_2(folder)
        with closing(open_catalogue(folder)) as catalogue:
            sync = Sync(relocate(Results(folder, catalogue)), warn)
            if catalogue.note("staged"):
                sync.publish()
            yield sync


class Sync:
    """`warn` also keeps each warning for the report."""

    def __init__(self, results: Results, warn: Callable[[str], None]) -> None:
        self.results, self.folder, self.catalogue = results, results.folder, results.catalogue
        self.warnings: list[str] = []
        self._warn, self._warn_once = warn, cache(warn)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._warn(message)

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these relative paths would replace something that is not ours."""
        Ownership(self.folder, DETECT, lambda name: queries.is_output(self.catalogue, name)).require_free(
            names
        )

    def require_one_camera(self) -> None:
        if "cameras" in self.results.run:
            raise UsageError(f"{self.folder} covers many cameras; name one camera's folder, or a new one")

    def camera_of(self, ref: FrameRef) -> str:
        """Blank for the first camera that names itself, which shares its events with unnamed frames."""
        camera = ref.origin.camera if ref.origin else ""
        if camera and not camera.startswith(BY_VIEW) and self.catalogue.note("camera") is None:
            self.catalogue.set_note("camera", camera)
        return "" if not camera or camera == self.catalogue.note("camera") else camera

    @staticmethod
    def staged_at(folder: Path, name: str) -> Path:
        return folder.absolute() / PRIVATE_FOLDER / f"staged-{name}"

    def stage(self, name: str) -> Path:
        """A folder for the files of the next commit. What other runs had staged and not committed goes."""
        for other in self.folder.glob(f"{PRIVATE_FOLDER}/staged-*"):
            if other.name != f"staged-{name}":
                disk.discard(other)
        disk.make_folder(staged := self.staged_at(self.folder, name))
        return staged

    @contextmanager
    def commit(self, staged: Path | None, **notes: Any) -> Iterator[None]:
        """What the block enters counts all at once or not at all, with the files that were staged for it."""
        catalogue = self.catalogue
        with holding_tables(self.folder), catalogue.writing():
            yield
            if "event_gap" in notes and notes["event_gap"] != catalogue.note("event_gap"):
                entering.regroup_all(catalogue)
            for key, value in notes.items():
                catalogue.set_note(key, value)
            apply_lesson(catalogue, stale_only=True)
            derive(catalogue)
            prepare(catalogue)
            if staged:
                catalogue.set_note("staged", staged.name)
            self.keep_warnings()
        catalogue.store()
        remove_format_2(self.folder)
        take_kinds(catalogue, self.folder, self._warn_once)

    def keep_warnings(self) -> None:
        said = dict.fromkeys([*self.results.warnings, *self.warnings])
        self.catalogue.set_note("warnings", list(said)[-_MOST_WARNINGS:])

    def enter(self, entries: Iterable[Entry], is_news: bool) -> list[int]:
        """Within `commit`. Returns the frames' ids."""
        ids, files, handled = [], dict[int, tuple[int, Entry]](), {}
        for entry in entries:
            found, ref, (row, outputs, _), _ = entry
            if id(found) not in files:
                light = entry._replace(judged=Judged(replace(row, descriptor=b"", thumbnail=b"")))
                files[id(found)] = self.enter_file(found, ref, row.content, ref.index is None), light
            file = files[id(found)][0]
            ids.append(entering.put_frame(self.catalogue, file, ref.index, row, outputs, is_news=is_news))
            if ref.index is not None:
                handled[file] = ref.index + 1
        for file, count in handled.items():
            entering.put_progress(self.catalogue, file, count)
        self._time_files(list(files.values()), is_news)
        return ids

    def enter_file(self, found: Found, ref: FrameRef, content: str, is_whole: bool) -> int:
        """Unless it `is_whole`, the file gets no stamp, so that the next scan looks for more frames in it."""
        content = found.content if content in ("", CHANGED) else content
        content, stamp = content or f"{UNKNOWN}{found.stamp}", found.stamp if is_whole else None
        known = found.stored and found.stored.id
        file = entering.put_file(self.catalogue, known, ref.root, ref.file, content, stamp, found.modified)
        found.stored, found.content = queries.file_by_id(self.catalogue, file), content
        return file

    def enter_again(self, earlier: StoredFrame, judged: Judged) -> None:
        """The frame may have been read from a copy, so only its judgement is new."""
        same = {key: getattr(earlier, key) for key in ("frame", "time", "time_source", "timestamp", "offset")}
        row = replace(judged.row, **same)
        entering.put_frame(self.catalogue, earlier.file_id, earlier.index, row, judged.files, is_news=True)

    def close_file(self, found: Found, last: FrameRef, content: str) -> None:
        """Say that all of a file is handled, up to its `last` frame. One that we failed on is tried again."""
        # A stack that grew while it was read has frames that were not listed.
        now = found if last.index is None else stamped(found.file)
        file = self.enter_file(found, last, content, bool(now and now.stamp == found.stamp))
        stored = found.stored
        if last.index is not None:
            entering.put_progress(self.catalogue, file, last.index + 1, digest_of(last.path, last.index + 1))
        elif stored and stored.is_unreadable and (not content or Reader().read(last, SMALLEST).may_be_sound):
            entering.put_progress(self.catalogue, file, 0)

    def _time_files(self, files: Sequence[tuple[int, Entry]], follows_others: bool) -> None:
        """Put the files on their lines. A clock's faults show only in a run of files."""
        cameras = defaultdict(list)
        in_order = sorted(files, key=lambda one: (natural_key(one[1].ref.file), one[1].found.modified))
        for file, (found, ref, (row, *_), camera) in in_order:
            if row.verdict == Verdict.UNREADABLE and ref.index is None:
                entering.time_file(self.catalogue, file, Timing("", False, found.modified))
                continue
            is_copied = row.timestamp is None or row.time_source in (TimeSource.MODIFIED, TimeSource.ORDER)
            taken = None if is_copied else (row.timestamp or 0) - (row.offset or 0)
            cameras[camera].append((file, Dated(ref.file, taken, found.modified)))
        for camera, listed in cameras.items():
            ids, dated = zip(*listed, strict=True)
            before = queries.files_before(self.catalogue, ids[0], camera) if follows_others else []
            is_reset = not before and queries.reuses_name_and_time(self.catalogue, ids[0], dated[0].taken)
            found_timings = list(timings([*before, *dated], camera, is_reset))[len(before) :]
            for file, one, timing in zip(ids, dated, found_timings, strict=True):
                entering.time_file(self.catalogue, file, timing, camera=camera, taken=one.taken)

    def publish(self) -> dict[str, int]:
        return publish(self.results, self.warn)
