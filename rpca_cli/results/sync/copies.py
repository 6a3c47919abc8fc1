"""Making the folder of `--collect` agree with the verdicts."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path, PurePosixPath

from rpca_cli.core import disk
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import InputOptions, Reader
from rpca_cli.frames.naming import plain_name
from rpca_cli.results.catalogue import Results, StoredFrame, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.rows import KEPT, KEPT_WITH_EVENTS, Copy, position_of
from rpca_cli.results.store.collection import Collection
from rpca_cli.results.store.contents import holds
from rpca_cli.results.store.documents import UPDATE_FOLDER
from rpca_cli.results.store.frame_files import picture_file
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.sync.scan import hash_of

_TIME_IN_NAME = re.compile(r"-\d{8}-\d{6}(-\d+)?$")
_AT_ONCE = 500


class Copier:
    """It follows the note `collect`: the `folder`, whether whole `events` are taken, and the `channel`."""

    def __init__(self, results: Results, warn: Callable[[str], None]) -> None:
        self._results, self._catalogue, self._warn = results, results.catalogue, warn
        self._asked, self.done = results.catalogue.note("collect"), Counter[str](copied=0, withdrawn=0)
        self._held = results.folder / UPDATE_FOLDER / "held"
        self._least = KEPT_WITH_EVENTS if self._asked and self._asked["events"] else KEPT

    def run(self, only_adding_for: float | None = None) -> None:
        """With `only_adding_for`, it withdraws no copy, and begins none after so many seconds."""
        if not self._asked:
            return
        collection, previous = Collection(Path(self._asked["folder"]), self._results.folder), None
        deadline = time.monotonic() + (only_adding_for or math.inf)
        due = queries.uncopied_frames(self._catalogue, self._least if only_adding_for else 0)
        for batch in batched(due, _AT_ONCE):
            followed, made, withdrawn = [], [], []
            for row in takewhile(lambda row: time.monotonic() < deadline, batch):
                followed.append(row)
                # A stack that was given alone is copied frame by frame, and any other file whole.
                position = -1 if row.path else position_of(row.index)
                if previous == (row.file_id, position):
                    continue
                previous = row.file_id, position
                copies = [
                    one for one in self._results.copies(row) if one.path.is_relative_to(collection.folder)
                ]
                if (
                    queries.how_wanted(self._catalogue, row.file_id) if position < 0 else row.wanted
                ) < self._least:
                    withdrawn += [
                        (row.file_id, copy) for copy in copies if self._withdraw(row, copy, collection)
                    ]
                elif copy := self._make(row, position, copies, collection):
                    made.append((row.file_id, copy))
            collection.sync()
            with self._catalogue.writing():
                for file, copy in withdrawn:
                    entering.drop_copy(self._catalogue, file, collection.folder, copy)
                for file, copy in made:
                    entering.put_copy(self._catalogue, file, collection.folder, copy)
                queries.mark_copied(self._catalogue, followed)
        if self._asked.get("holds") and not only_adding_for:
            self._hold()

    def _make(
        self, row: StoredFrame, position: int, copies: Sequence[Copy], collection: Collection
    ) -> Copy | None:
        """None if one of its `copies` will do, or if none can be made."""
        whole = [copy for copy in copies if copy.position == position and holds(str(copy.path), copy.content)]
        if any(position >= 0 or row.content in ("", copy.content) for copy in whole):
            return None
        ref, put = self._results.locate(row), None
        if position < 0:
            shorter = next((copy.path for copy in whole if copy.is_ours), None)
            original = Path(ref.path) if ref else self._held_at(row)
            put = collection.put(self._file_of(row), original, row.name, row.content, shorter)
        elif ref and (
            frame := Reader(options=InputOptions(channel=self._asked["channel"])).read(ref).observation
        ):
            put = collection.put(*picture_file(row.name, frame.pixels), row.name, row.content)
        if not put:
            self._warn(f"{row.frame}: not collected, because it was changed or removed after it was judged")
            return None
        file, content, is_new = put
        self.done["copied"] += is_new
        return Copy(collection.folder / file, content, position, is_new)

    def _file_of(self, row: StoredFrame) -> str:
        """Where a camera overwrites one file, the frame's NAME has the time that tells its copies apart."""
        is_dated = row.name != plain_name(self._results.original(row)) and _TIME_IN_NAME.search(row.name)
        return row.name + PurePosixPath(row.path).suffix if is_dated and row.index is None else row.path

    def _withdraw(self, row: StoredFrame, copy: Copy, collection: Collection) -> bool:
        """Only if nothing is lost by that. Returns whether it did."""
        original = self._results.original(row).path
        is_unchanged = holds(original, row.content, row.index is not None) and holds(
            str(copy.path), copy.content
        )
        if is_spare := copy.is_ours and is_unchanged and copy.path not in Originals([original]):
            collection.withdraw(copy.path)
            self.done["withdrawn"] += 1
        return is_spare

    def _held_at(self, row: StoredFrame) -> Path:
        return self._held / f"{hash_of(row.name) % 2**64:016x}"

    def _hold(self) -> None:
        """An empty frame is within an event only once objects follow. Its camera may overwrite it first."""
        undecided = {self._held_at(row): row for row in queries.undecided_frames(self._catalogue)}
        for path in set(self._held.glob("*")) - undecided.keys():
            disk.discard(path)
        for path, row in undecided.items():
            if not path.exists() and (ref := self._results.locate(row)):
                disk.copy_atomically(Path(ref.path), path)
