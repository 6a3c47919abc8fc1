"""Which of a run's frames are to be judged, what they are called, and which judgements may be entered."""

import os
import time
from collections.abc import Collection, Iterable, Sequence

from rpca_cli.core.records import Progress, Verdict
from rpca_cli.core.sequence.zone import local_time
from rpca_cli.frames import FrameRef, InputFile, InputOptions, Reader, frames_in, natural_key
from rpca_cli.frames.naming import folded, plain_name
from rpca_cli.results.catalogue import StoredFrame, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.rows import UNKNOWN, position_of
from rpca_cli.results.store.contents import CHANGED, SMALLEST, content_of, digest_of_stack, holds
from rpca_cli.results.store.names import with_writable_names
from rpca_cli.results.store.ownership import frame_files
from rpca_cli.results.store.waiting_room import WaitingRoom
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.scan import Scanned, require_still_there, scan, went_away
from rpca_cli.results.sync.session import Sync

_UPLOAD_SECONDS = 60
# Windows has no local time for a file that is dated 1970.
_DAY = 86_400
# If so many files in a row have gone, it is the card that has gone.
_MOST_LOST = 3


class Plan:
    """Compares the input's files with the catalogue.

    With `anew`, every frame of the input is judged again. `alone` says that the user named just one file.

    `found` has all files by their paths. Those that are `handled` have all their frames in the catalogue,
    and those that are `touched` are new or have been written since it saw them. `last_frames` has the last
    frame of each file that this run reads. `waiting` has the paths that are left for the next run, and
    `dropped` the ids of the rows that this run removes.
    """

    def __init__(
        self,
        sync: Sync,
        files: Sequence[InputFile],
        reading: InputOptions,
        progress: Progress,
        alone: bool = False,
        anew: bool = False,
    ) -> None:
        self._sync, self._catalogue = sync, sync.catalogue
        self.reading, self.alone, self.anew, self.replaces = reading, alone, anew, False
        self.room = WaitingRoom(sync.folder)
        self._in_room = dict.fromkeys(() if anew else self.room.files())
        scanned = scan(self._catalogue, [*files, *self._in_room], not anew, progress)
        self.found = sync.found = {one.file.path: one for one in scanned}
        self.handled = [one for one in scanned if one.is_handled]
        self.touched = [
            one
            for one in scanned
            if one.file not in self._in_room and not (one.stored and one.stored.stamp == one.stamp)
        ]
        self.last_frames: dict[str, FrameRef] = {}
        self.waiting, self.dropped, self._lost = set[str](), set[int](), set[str]()
        self._staying: set[str] = set()

    def lacking(self) -> list[FrameRef]:
        """The frames that have no row yet, those of the waiting room first."""
        files = self.found.values()
        due = _in_natural_order(one for one in files if not one.is_handled and one.file not in self._in_room)
        if copies := [one for one in files if not one.stored and one.file in self._in_room]:
            due = [one for one in self._latest_states([*copies, *self.handled, *due]) if not one.is_handled]
        listed = self._frames_in(due)
        self.last_frames = {ref.path: ref for ref in listed}
        first_new = {path: self._first_new(self.found[path], last) for path, last in self.last_frames.items()}
        return [ref for ref in listed if (ref.index or 0) >= first_new[ref.path]]

    def take_all(self, refs: Sequence[FrameRef], left_out: Collection[str], replaces: bool) -> None:
        """Plan to judge all of these frames, and work out which earlier rows are to be dropped.

        Those are the unlabelled rows of the frames that --every leaves out: `left_out`, and the rest of these
        files' frames. If the run `replaces` the results, they are all other rows.
        """
        self.replaces = replaces
        self.last_frames = {ref.path: ref for ref in refs if ref.path in self.found}
        stored = {path: one.stored.id for path, one in self.found.items() if one.stored}
        judged, files = {(stored.get(ref.path), position_of(ref.index)) for ref in refs}, set(stored.values())

        def is_left_out(id: int) -> bool:
            row = self._catalogue.frame(id)
            return bool(row and holds(self._sync.results.original(row).path, row.content))

        for id, _, file, position, frame, name, label in queries.frame_ids(self._catalogue):
            if (file, position) in judged:
                continue
            if replaces or (not label and (file in files or (frame in left_out and is_left_out(id)))):
                self.dropped.add(id)
            else:
                self._staying.add(name)

    def _frames_in(self, files: Iterable[Scanned]) -> list[FrameRef]:
        listed = [one.file for one in files]
        return list(frames_in(listed, self.alone, self.reading.channel, self.reading.dates))

    def _first_new(self, found: Scanned, last: FrameRef) -> int:
        """The index of the file's first frame that is to be judged. It is past the `last` if none is."""
        whole = (last.index or 0) + 1
        if not found.stored:
            return whole if found.was_left_out else 0
        if found.stored.handled:
            return found.stored.handled
        # An earlier run could not read it, though the file may be sound. It is judged once it can be read.
        if not last.origin or Reader().read(last, SMALLEST).may_be_sound:
            self.waiting.add(last.path)
            return whole
        with self._catalogue.writing():
            entering.drop_file(self._catalogue, found.stored.id)
        found.stored = None
        return 0

    def _latest_states(self, files: Sequence[Scanned]) -> list[Scanned]:
        """These files, without any that a later file of the same name equals or has grown from."""

        def is_within(copy: Scanned, later: Scanned) -> bool:
            if holds(later.file.path, content_of(copy.file.path), may_have_grown=True):
                return True
            last = self._frames_in([copy])[-1].index
            digest = "" if last is None else digest_of_stack(copy.file.path, last + 1)
            return bool(digest) and digest == digest_of_stack(later.file.path, (last or 0) + 1)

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

    def again(self, rows: Iterable[StoredFrame]) -> dict[FrameRef, StoredFrame]:
        """Those of these frames that can still be seen, as originals or as copies, to be judged again."""
        origins, refs = {}, {}
        for row in rows:
            if ref := self._sync.results.locate(row):
                if ref.path not in origins:
                    file, reading = InputFile(*ref.path.rpartition("/")[::2]), self.reading
                    listed = frames_in([file], not ref.file, reading.channel, reading.dates)
                    origins[ref.path] = next((one.origin for one in listed), None)
                if origins[ref.path]:
                    refs[ref._replace(origin=origins[ref.path])] = row
        return refs

    def named(self, refs: Sequence[FrameRef], steps_around: bool) -> list[FrameRef]:
        """Give each frame a `NAME` that no remaining row has.

        A name that is taken gets `-2`, or under `update` the date of its file. With `steps_around`, a name
        also counts as taken if a file is in the way of its mask.
        """
        folder = self._sync.folder

        def is_kept(name: str) -> bool:
            if steps_around and any(os.path.lexists(f"{folder}/{file}") for file in frame_files(name)):
                return True
            return folded(name) in self._staying if self.anew else queries.has_name(self._catalogue, name)

        def dated(ref: FrameRef) -> str:
            return (
                "" if self.anew else f"-{local_time(max(self.found[ref.path].modified, _DAY)):%Y%m%d-%H%M%S}"
            )

        def wanted(ref: FrameRef) -> FrameRef:
            row = self.row_of_copy(ref)
            return ref._replace(name=row.name if row else ref.name or plain_name(ref))

        places = folder / "masks", folder / "overlays"
        return with_writable_names(list(map(wanted, refs)), *places, is_kept=is_kept, suffix=dated)

    def row_of_copy(self, ref: FrameRef) -> StoredFrame | None:
        """If the frame is read from a collected copy, its original's row, which keeps its name and time."""
        if (found := self.found.get(ref.path)) and found.is_copy and found.stored:
            return queries.frame_at(self._catalogue, found.stored.id, position_of(ref.index))
        return None

    def keep_waiting(self, refs: Sequence[FrameRef]) -> list[FrameRef]:
        """Copy the readable files to the waiting room, until there is a model. Returns the other frames."""
        kept = {(file.file, content_of(file.path)) for file in self.room.files()}
        for path in dict.fromkeys(ref.path for ref in refs if ref.origin):
            self.waiting.add(path)
            if ((file := self.found[path].file).file, content := content_of(path)) not in kept:
                self.room.add(file, content)
        return [ref for ref in refs if not ref.origin]

    def admits(self, judged: Judged) -> bool:
        """Whether the judgement may be entered. Raises if the whole card has gone.

        It may not if the file has changed since the scan, or if a failure to read would replace a good row.
        Such a file waits for the next run, and so do the later frames of a stack.
        """
        ref, row = judged[:2]
        path, is_read = ref.path, row.verdict != Verdict.UNREADABLE
        if judged.earlier:
            if not is_read and path in self.found:
                require_still_there([path])
            return is_read and row.content != CHANGED
        if path in self.waiting:
            return False
        if fault := self._fault(judged):
            self.waiting.add(path)
            if self.anew:
                self._sync.warn(f"{row.frame}: {fault}, so its results stay as they were; run this again")
        elif is_read:
            self._lost.clear()
        return not fault

    def _fault(self, judged: Judged) -> str:
        """Why the judgement may not be entered, or blank."""
        (ref, row, *_), found = judged, self.found.get(judged.ref.path)
        if not found or (row.content in ("", CHANGED) and not os.path.lexists(ref.path)):
            require_still_there([ref.path])
            self._lost.add(ref.path)
            return "it was removed during the run"
        if row.content == CHANGED:
            # A recording that is under way is judged as far as it goes.
            return "" if self.anew and ref.index is not None else "it changed while it was read"
        is_other = row.content and found.content not in ("", row.content) and found.content[0] != UNKNOWN
        if is_other and not holds(ref.path, found.content, may_have_grown=ref.index is not None):
            self._lost.add(ref.path)
            return "it was replaced during the run"
        if row.verdict != Verdict.UNREADABLE:
            return ""
        if ref.origin and not row.content:
            self._lost.add(ref.path)
        if not self.anew and time.time() - found.modified < _UPLOAD_SECONDS:
            return "it may still be on its way"
        if found.stored and queries.was_judged(self._catalogue, found.stored.id, ref.index):
            return row.reason
        return ""

    def require_card(self) -> None:
        """Fail if the run's last files were all lost. A pulled or swapped card may leave its folders."""
        if len(self._lost) >= _MOST_LOST:
            raise went_away(os.path.commonpath(list(self._lost)))


def _in_natural_order(files: Iterable[Scanned]) -> list[Scanned]:
    return sorted(files, key=lambda found: natural_key(found.file.path))
