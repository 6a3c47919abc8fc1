"""The scan of `update`: the frames that have no row yet, and the files that must wait for the next run."""

import os
import time
from collections.abc import Iterable, Sequence

from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.zone import local_time
from rpca_cli.frames import FrameRef, InputFile, Reader, frames_in, natural_key
from rpca_cli.frames.naming import plain_name
from rpca_cli.results.catalogue import StoredFrame, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.entering import FileEntry
from rpca_cli.results.store.contents import CHANGED, content_of, holds
from rpca_cli.results.store.names import with_writable_names
from rpca_cli.results.store.ownership import frame_files
from rpca_cli.results.store.waiting_room import WaitingRoom
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.scan import SMALLEST, Scanned, digest_of, was_in_ledger
from rpca_cli.results.sync.session import Sync

_UPLOAD_SECONDS = 60
# Windows has no local time for a file that is dated 1970.
_DAY = 86_400


class Arrivals:
    """`new` has the frames, those of the waiting room first. `alone`: the user named just one file.

    `handled` has the files whose frames all have rows. If any is new, `latest` is the newest's date.
    """

    def __init__(self, sync: Sync, files: Sequence[InputFile], alone: bool, channel: int | None) -> None:
        self._sync, self._alone, self._channel = sync, alone, channel
        self.room, self._waiting = WaitingRoom(sync.folder), set[str]()
        kept = dict.fromkeys(self.room.files())
        found = sync.scan([*files, *kept], trusts_stamps=True)
        self.handled = [one for one in found if one.is_handled]
        self._changed = [
            one for one in found if one.file not in kept and (not one.stored or one.stored.stamp != one.stamp)
        ]
        self.latest = max(one.modified for one in found) if self._changed else None
        due = _in_natural_order(one for one in found if not one.is_handled and one.file not in kept)
        if copies := [one for one in found if not one.stored and one.file in kept]:
            due = [
                one
                for one in self._without_earlier_states([*copies, *self.handled, *due])
                if not one.is_handled
            ]
        listed, first_new = self._frames_in(due), {}
        self._last_frames = {ref.path: ref for ref in listed}
        for path, last in self._last_frames.items():
            first_new[path] = self._first_new(sync.found[path], last)
        self.new = [ref for ref in listed if (ref.index or 0) >= first_new[ref.path]]

    def _frames_in(self, files: Iterable[Scanned]) -> list[FrameRef]:
        return list(frames_in([one.file for one in files], self._alone, self._channel))

    def _first_new(self, found: Scanned, last: FrameRef) -> int:
        """How many of a file's frames are not to be judged."""
        catalogue, whole = self._sync.catalogue, (last.index or 0) + 1
        if not found.stored:
            return whole if was_in_ledger(catalogue, found) else 0
        if found.stored.handled:
            return found.stored.handled
        # We failed on it through no fault of its own. That has been reported once.
        if not last.origin or Reader().read(last, SMALLEST).may_be_sound:
            self._waiting.add(last.path)
            return whole
        with catalogue.writing():
            entering.drop_file(catalogue, found.stored.id)
        found.stored = None
        return 0

    def _without_earlier_states(self, files: Sequence[Scanned]) -> list[Scanned]:
        """Leave out a waiting copy that a later file of its name equals, or has grown from."""

        def is_within(copy: Scanned, later: Scanned) -> bool:
            if holds(later.file.path, content_of(copy.file.path), may_have_grown=True):
                return True
            last = self._frames_in([copy])[-1].index
            return (
                last is not None and len({digest_of(one.file.path, last + 1) for one in (copy, later)}) == 1
            )

        following: dict[str, Scanned] = {}
        kept = []
        for found in reversed(files):
            later, following[found.file.file] = following.get(found.file.file), found
            if not (later and is_within(found, later)):
                kept.append(found)
        return kept[::-1]

    def recent(self, files: int) -> list[FrameRef]:
        """The readable frames of so many of the latest files that have rows and are still there."""
        latest = sorted(self.handled, key=lambda one: one.modified)[-files:]
        return [ref for ref in self._frames_in(_in_natural_order(latest)) if ref.origin]

    def again(self, rows: Iterable[StoredFrame]) -> list[FrameRef]:
        """Those of these frames that can still be seen, as originals or as copies, to be judged again."""
        origins, refs = {}, {}
        for row in rows:
            if ref := self._sync.results.locate(row):
                if ref.path not in origins:
                    listed = frames_in([InputFile(*ref.path.rpartition("/")[::2])], False, self._channel)
                    origins[ref.path] = next((one.origin for one in listed), None)
                if origins[ref.path]:
                    refs[ref._replace(origin=origins[ref.path])] = row
        self._sync.earlier |= refs
        return list(refs)

    def named(self, refs: Iterable[FrameRef]) -> list[FrameRef]:
        """A `NAME` that an earlier frame or any file has gets the date of its file."""
        folder = self._sync.folder

        def is_kept(name: str) -> bool:
            has_file = any(os.path.lexists(f"{folder}/{file}") for file in frame_files(name))
            return has_file or queries.has_name(self._sync.catalogue, name)

        def dated(ref: FrameRef) -> str:
            return f"-{local_time(max(self._sync.found[ref.path].modified, _DAY)):%Y%m%d-%H%M%S}"

        plain = [ref._replace(name=plain_name(ref)) for ref in refs]
        return with_writable_names(
            plain, folder / "masks", folder / "overlays", is_kept=is_kept, suffix=dated
        )

    def keep_waiting(self) -> list[FrameRef]:
        """Copy the readable files to the waiting room, for want of a model. Returns the other frames."""
        kept = {(file.file, content_of(file.path)) for file in self.room.files()}
        for path in dict.fromkeys(ref.path for ref in self.new if ref.origin):
            self._waiting.add(path)
            if ((file := self._sync.found[path].file).file, content := content_of(path)) not in kept:
                self.room.add(file, content)
        return [ref for ref in self.new if not ref.origin]

    def admits(self, judged: Judged) -> bool:
        """Not if its file is still being written. Once a stack's frame has to wait, so do the later ones."""
        ref, row = judged[:2]
        may_be_uploading = row.verdict == Verdict.UNREADABLE and (
            ref in self._sync.earlier or time.time() - self._sync.found[ref.path].modified < _UPLOAD_SECONDS
        )
        if row.content == CHANGED or may_be_uploading:
            self._waiting.add(ref.path)
        return ref.path not in self._waiting

    def close(self) -> None:
        """Within the last commit: say where the known files now are, and that the others are handled."""
        moved = []
        for one in self._changed:
            if one.stored and one.is_handled:
                id, _, path, content, _, handled, digest, *_ = one.stored
                ref = FrameRef(one.file.path, "") if self._alone and not path else FrameRef(*one.file)
                moved.append(FileEntry(id, ref, content, one.stamp, one.modified, handled, digest))
        entering.put_files(self._sync.catalogue, moved)
        self._sync.close_files(ref for path, ref in self._last_frames.items() if path not in self._waiting)


def _in_natural_order(files: Iterable[Scanned]) -> list[Scanned]:
    return sorted(files, key=lambda found: natural_key(found.file.path))
