"""One run's hold on a result folder: opening it, and committing judged frames to its catalogue."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import starmap
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError, UsageError
from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import FrameRef, InputFile, Reader
from rpca_cli.results.catalogue import Results, StoredFrame, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.catalogue.entering import FileEntry, FrameEntry
from rpca_cli.results.catalogue.from_tables import remove_format_2
from rpca_cli.results.catalogue.kinds import take_kinds
from rpca_cli.results.catalogue.results import open_catalogue
from rpca_cli.results.catalogue.rows import UNKNOWN
from rpca_cli.results.eigenimages import require_room_for_eigenimages
from rpca_cli.results.labels.lessons import apply_lesson
from rpca_cli.results.store.contents import CHANGED, content_of
from rpca_cli.results.store.documents import CATALOGUE, PRIVATE_FOLDER, RUN
from rpca_cli.results.store.locks import holding_folder, holding_tables
from rpca_cli.results.store.ownership import DETECT, RESULT_FILES, Ownership
from rpca_cli.results.sync.alerts import News
from rpca_cli.results.sync.clocks import Clocks
from rpca_cli.results.sync.copies import Copier
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.publish import prepare, publish
from rpca_cli.results.sync.scan import SMALLEST, Scanned, digest_of, scan, stamped
from rpca_cli.tables import results as tables

FrameKey = tuple[str, int | None]
"""A frame's path and index."""

_MOST_WARNINGS, _MOST_SAID = 100, 200
_AT_ONCE = 500
# A commit keeps out those who label or read, so it leaves the rest of a long copy to `publish`.
_COPYING_SECONDS = 20


@contextmanager
def syncing(folder: Path, warn: Callable[[str], None], keep_lock: bool = False) -> Iterator["Sync"]:
    """Lock the folder, and finish what a killed run had committed. A new catalogue is stored by `commit`."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise UsageError(f"{folder} is a file; name a folder for the results")
    with holding_folder(folder, keep_lock):
        if not (folder / CATALOGUE).exists():
            Ownership(folder, DETECT).require_free([tables.FRAMES, RUN])
        with closing(open_catalogue(folder, warn)) as catalogue:
            sync = Sync(Results(folder, catalogue), warn)
            if catalogue.note("staged"):
                sync.publish()
            yield sync


class Sync:
    """`found` has the input's files by path, and `earlier` the rows of the frames that are judged again."""

    def __init__(self, results: Results, warn: Callable[[str], None]) -> None:
        self.results, self.folder, self.catalogue = results, results.folder, results.catalogue
        self.found: dict[str, Scanned] = {}
        self.earlier: dict[FrameRef, StoredFrame] = {}
        self.said: list[str] = []
        self._warn, self._warn_once, self._warnings = warn, cache(warn), list[str]()
        self._entered, self._faults = dict[str, int](), set[tuple[str, str]]()

    def warn(self, message: str) -> None:
        """It is also kept for the report."""
        self._warnings.append(message)
        self._warn(message)

    def say_once(self, notice: str) -> None:
        """`update` stores what was `said`, so that cron mails it once in the folder's life."""
        if notice and notice not in self.said:
            self.said = [*self.said[-_MOST_SAID:], notice]
            self.warn(notice)

    def announce(self, judged: Judged) -> None:
        """A clip that is skipped gets one warning, not one for each of its frames."""
        ref, row = judged[:2]
        if row.fault and (ref.path, row.fault) not in self._faults:
            self._faults.add((ref.path, row.fault))
            self.warn(f"{row.frame}: {row.fault}")
        self.say_once(row.advice)

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these relative paths would replace something that is not ours."""
        Ownership(self.folder, DETECT, partial(queries.is_output, self.catalogue)).require_free(names)

    def require_room(self, names: Iterable[str], eigenimages: Path | None) -> None:
        """For one camera's tables, and for these files."""
        if "cameras" in self.results.run:
            raise UsageError(f"{self.folder} covers many cameras; name one camera's folder, or a new one")
        self.require_free([*RESULT_FILES, *names])
        if eigenimages:
            require_room_for_eigenimages(eigenimages)

    def scan(self, files: Iterable[InputFile], trusts_stamps: bool) -> list[Scanned]:
        self.found = {one.file.path: one for one in scan(self.catalogue, files, trusts_stamps)}
        return list(self.found.values())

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
        """What the block enters counts all at once or not at all, with the files that were staged for it.

        Copies are made first, since a kill may come in between, and the camera then overwrite their files.
        """
        catalogue = self.catalogue
        with holding_tables(self.folder), catalogue.writing():
            if "event_gap" in notes and notes["event_gap"] != catalogue.note("event_gap"):
                entering.regroup_all(catalogue)
            for key, value in notes.items():
                catalogue.set_note(key, value)
            yield
            apply_lesson(catalogue, stale_only=True)
            derive(catalogue)
            Copier(self.results, self.warn).run(only_adding_for=_COPYING_SECONDS)
            if not catalogue.note("collect"):
                queries.mark_copied(catalogue)
            prepare(catalogue)
            if staged:
                catalogue.set_note("staged", staged.name)
            self._keep_warnings()
        catalogue.store()
        remove_format_2(self.folder)
        take_kinds(catalogue, self.folder, self._warn_once)

    def _keep_warnings(self) -> None:
        said = dict.fromkeys([*self.results.warnings, *self._warnings])
        self.catalogue.set_note("warnings", list(said)[-_MOST_WARNINGS:])

    def enter(self, frames: Iterable[Judged], is_news: bool, by_view: bool = False) -> dict[FrameKey, int]:
        """Within `commit`. `by_view` takes each view for a camera. Returns the frames' ids."""
        ids, clocks = dict[FrameKey, int](), Clocks(self.catalogue, by_view)
        for batch in batched(frames, _AT_ONCE):
            new = [(one.ref, one.row) for one in batch if one.ref not in self.earlier]
            lasts = {ref.path: (ref, row.content, row.verdict == Verdict.UNREADABLE) for ref, row in new}
            files = list(starmap(self._file_entry, lasts.values()))
            self._entered.update(zip(lasts, entering.put_files(self.catalogue, files), strict=True))
            entered = entering.put_frames(self.catalogue, list(map(self._frame_entry, batch)), is_news)
            ids.update(zip(((one.ref.path, one.ref.index) for one in batch), entered, strict=True))
            for ref, row in new:
                clocks.add(self._entered[ref.path], ref, row, self.found[ref.path].modified)
        clocks.enter(follows_others=is_news)
        return ids

    def close_files(self, last_frames: Iterable[FrameRef]) -> None:
        """Within `commit`: say that these files are handled whole, with or without rows."""
        entries = []
        for last in last_frames:
            found, stored = self.found[last.path], self.found[last.path].stored
            if last.index is None and last.path in self._entered:
                continue
            entry = self._file_entry(
                last, found.content or content_of(last.path), bool(stored and stored.is_unreadable)
            )
            if last.index is not None:
                # A stack that grew while it was read has frames that were not listed.
                is_whole = (now := stamped(found.file)) and now.stamp == found.stamp
                entry = entry._replace(
                    stamp=found.stamp if is_whole else None, digest=digest_of(last.path, entry.handled)
                )
            elif stored and stored.is_stack:
                entry = entry._replace(handled=stored.handled, digest=stored.digest)
            entries.append(entry)
        entering.put_files(self.catalogue, entries)

    def _file_entry(self, last: FrameRef, content: str, is_unreadable: bool) -> FileEntry:
        """Of a file as far as its frame `last`."""
        found = self.found[last.path]
        found.content = found.content if content in ("", CHANGED) else content
        id = self._entered.get(last.path, found.stored.id if found.stored else None)
        content = found.content or f"{UNKNOWN}{found.stamp}"
        if last.index is not None:
            # Without a stamp, the next scan looks for more frames in it.
            return FileEntry(id, last, content, None, found.modified, last.index + 1)
        is_our_fault = is_unreadable and (not found.content or Reader().read(last, SMALLEST).may_be_sound)
        return FileEntry(id, last, content, found.stamp, found.modified, 0 if is_our_fault else 1)

    def _frame_entry(self, judged: Judged) -> FrameEntry:
        ref, row, files, _ = judged
        if not (earlier := self.earlier.get(ref)):
            return FrameEntry(self._entered[ref.path], ref.index, row, files)
        # It may have been read from a copy, so only its judgement is new.
        same = {key: getattr(earlier, key) for key in ("frame", "time", "time_source", "timestamp", "offset")}
        return FrameEntry(earlier.file_id, earlier.index, replace(row, **same), files)

    def publish(self) -> None:
        publish(self.results, self.warn)

    def acknowledge(self, news: News, **notes: Any) -> None:
        """Once the user has been told. Should this fail, the worst is that the next run tells it again."""
        with suppress(RpcaError), self.catalogue.writing():
            news.acknowledge()
            self._keep_warnings()
            for key, value in notes.items():
                self.catalogue.set_note(key, value)
