"""Making the folder of `--collect` agree with the verdicts."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from rpca_cli.core import disk
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import InputOptions, Reader
from rpca_cli.frames.naming import plain_name
from rpca_cli.results.catalogue import Results, StoredFrame, entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.rows import Copy, position_of
from rpca_cli.results.store.collection import Collection
from rpca_cli.results.store.contents import (
    content_of,
    copy_content,
    digest_of_still,
    hash_of,
    holds,
    is_sampled,
    stamp_of,
)
from rpca_cli.results.store.documents import UPDATE_FOLDER
from rpca_cli.results.store.frame_files import picture_file
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.verify.card import card_of, lies_on

_TIME_IN_NAME = re.compile(r"-\d{8}-\d{6}(-\d+)?$")
_AT_ONCE = 500


class CopiesDue(Exception):
    """A commit was rolled back, since its copies were taking long. Call `make`, and then commit again."""

    def __init__(self, make: Callable[[], object]) -> None:
        self.make = make


class Copier:
    """Makes and removes copies as the catalogue's note `collect` says.

    `missed` is called with the path of each original of which no copy can be made.
    """

    def __init__(
        self, results: Results, warn: Callable[[str], None], missed: Callable[[str], None] = lambda path: None
    ) -> None:
        self._results, self._catalogue, self._warn, self._missed = results, results.catalogue, warn, missed
        self.done, self._held = Counter[str](copied=0, withdrawn=0), results.folder / UPDATE_FOLDER / "held"
        self._made: dict[tuple[str, str], Copy | None] = {}

    def _begin(self) -> bool:
        """Read what is to be collected, which a commit may have changed. Returns whether anything is."""
        notes = self._catalogue.notes
        if not (asked := notes.collect):
            return False
        self._asked, self._least = asked, notes.least_wanted
        self._collection = Collection(Path(asked["folder"]), self._results.folder)
        return True

    def add(self, seconds: float) -> None:
        """Make the copies that a commit's rows need. Raises `CopiesDue` if that takes over `seconds`."""
        if not self._begin():
            return queries.mark_copied(self._catalogue)
        deadline, due = time.monotonic() + seconds, queries.uncopied_frames(self._catalogue, self._least)
        followed = []
        for row in due:
            if time.monotonic() > deadline:
                raise CopiesDue(partial(self._make_all, [row, *due]))
            self._copy_of(row)
            followed.append(row)
        self._follow(followed)
        return None

    def _make_all(self, rows: Iterable[StoredFrame]) -> None:
        for row in rows:
            self._copy_of(row)
        self._collection.sync()

    def run(self) -> None:
        """Make the copies that are due, and withdraw those that are no longer wanted."""
        if self._begin():
            queries.mark_unwanted_copied(self._catalogue, self._least)
            self._follow(queries.uncopied_frames(self._catalogue, 0))
            if self._asked.get("holds"):
                self._hold()

    def mend(self, files: Sequence[int]) -> None:
        """Copy again those of the files with these ids whose copies are missing or damaged."""
        if not self._begin():
            return
        counting, lacking = dict[tuple[Path, str], bool](), []

        def counts(folder: Path, root: str) -> bool:
            """Whether a copy in this folder will do. An earlier run's folder must not be on the card."""
            if (folder, root) not in counting:
                counting[folder, root] = folder == self._collection.folder or not lies_on(
                    card_of(root), folder
                )
            return counting[folder, root]

        for id, root, copies in queries.wanted_with_copies(self._catalogue, files, self._least):
            if not any(counts(folder, root) and self._is_intact(copy, folder) for folder, copy in copies):
                lacking.append(id)
        self._follow(filter(None, map(self._catalogue.frame, lacking)))
        if lacking:
            queries.publish_again(self._catalogue)

    def _is_intact(self, copy: Copy, folder: Path) -> bool:
        """Whether the copy needs no attention.

        A touched one in today's folder always does, so that it is compared in full and gets a new stamp.
        """
        if copy.stamp is not None and copy.stamp == stamp_of(copy.path):
            return True
        return folder != self._collection.folder and holds(str(copy.path), copy.content)

    def _follow(self, rows: Iterable[StoredFrame]) -> None:
        """Make or withdraw these frames' copies, as their verdicts ask, and record that."""
        folder, previous = self._collection.folder, None
        for batch in batched(rows, _AT_ONCE):
            made, withdrawn = [], []
            for row in batch:
                if previous == (previous := (row.file_id, position := _position(row))):
                    continue
                wanted = queries.how_wanted(self._catalogue, row.file_id) if position < 0 else row.wanted
                if wanted < self._least:
                    withdrawn += [(row.file_id, one) for one in self._copies(row) if self._withdraw(row, one)]
                elif copy := self._copy_of(row):
                    made.append((row.file_id, copy))
            self._collection.sync()
            with self._catalogue.writing():
                for file, copy in withdrawn:
                    entering.drop_copy(self._catalogue, file, folder, copy)
                for file, copy in made:
                    entering.put_copy(self._catalogue, file, folder, copy)
                queries.mark_copied(self._catalogue, batch)

    def _copies(self, row: StoredFrame) -> list[Copy]:
        return [one for one in self._results.copies(row) if one.path.is_relative_to(self._collection.folder)]

    def _copy_of(self, row: StoredFrame) -> Copy | None:
        """A sound copy, which is made if there is none. None if that fails, which a run tries only once."""
        key = row.content or row.key, row.name if row.index is None or not row.path else row.path
        if key not in self._made or ((made := self._made[key]) and made.stamp != stamp_of(made.path)):
            copy = self._sound_copy(row) or self._make(row)
            self._made[key] = copy and copy._replace(stamp=stamp_of(copy.path))
        return self._made[key]

    def _sound_copy(self, row: StoredFrame) -> Copy | None:
        position, original = _position(row), self._results.original(row).path
        for copy in (copy for copy in self._copies(row) if copy.position == position):
            if (position >= 0 or row.content in ("", copy.content)) and holds(str(copy.path), copy.content):
                can_compare = position < 0 and is_sampled(copy.content) and holds(original, copy.content)
                if not can_compare or disk.are_same(Path(original), copy.path):
                    return copy
        return None

    def _make(self, row: StoredFrame) -> Copy | None:
        ref, position, put = self._results.locate(row), _position(row), None
        if position < 0:
            ours = (one for one in self._copies(row) if one.is_ours and one.position < 0)
            earlier = next((one.path for one in ours if holds(str(one.path), one.content)), None)
            source = Path(ref.path) if ref else self._held_at(row)
            # A file that was retagged since it was judged has another content, and is copied as it is now.
            now = content_of(str(source))
            is_retagged = now != row.content and row.digest and digest_of_still(str(source)) == row.digest
            content = now if is_retagged else row.content
            put = self._collection.put(self._file_of(row), source, row.name, content, earlier)
        elif ref and (
            frame := Reader(options=InputOptions(channel=self._asked["channel"])).read(ref).observation
        ):
            put = self._collection.put(*picture_file(row.name, frame.pixels), row.name, row.content)
        if not put:
            self._missed(self._results.original(row).path)
            self._warn(f"{row.frame}: not collected, because it is gone or has changed since it was judged")
            return None
        file, content, is_new = put
        self.done["copied"] += is_new
        made = Copy(self._collection.folder / file, content, position, is_new)
        for old in self._copies(row):
            is_beside = is_new and old.position == position and old.path != made.path and old.path.exists()
            # An intact copy of an earlier state of the original needs no warning.
            if is_beside and (old.content == content or not holds(str(old.path), old.content)):
                self._warn(f"the copy {old.path} is damaged or was changed, so {made.path} is a new one")
        return made

    def _file_of(self, row: StoredFrame) -> str:
        """The copy's path. If a camera overwrites one file, it has the time from the frame's NAME."""
        is_dated = row.name != plain_name(self._results.original(row)) and _TIME_IN_NAME.search(row.name)
        return row.name + PurePosixPath(row.path).suffix if is_dated and row.index is None else row.path

    def _withdraw(self, row: StoredFrame, copy: Copy) -> bool:
        """Remove the copy if we made it, and it and its original are unchanged. Returns whether it did."""
        original = self._results.original(row).path
        if copy.position < 0:
            is_spare = disk.are_same(Path(original), copy.path) and copy.path not in Originals([original])
        else:
            is_spare = holds(original, row.content, may_have_grown=True)
        if is_spare := is_spare and copy.is_ours and holds(str(copy.path), copy.content):
            self._collection.withdraw(copy.path)
            self.done["withdrawn"] += 1
        return is_spare

    def _held_at(self, row: StoredFrame) -> Path:
        return self._held / f"{hash_of(row.name) % 2**64:016x}"

    def _hold(self) -> None:
        """Keep the empty frames that may yet fall within an event, before the camera overwrites them."""
        undecided = {self._held_at(row): row for row in queries.undecided_frames(self._catalogue)}
        for path in set(self._held.glob("*")) - undecided.keys():
            disk.discard(path)
        for path, row in undecided.items():
            if not path.exists() and (ref := self._results.locate(row)):
                copy_content(Path(ref.path), path, row.content)


def _position(row: StoredFrame) -> int:
    """The `position` of the frame's `Copy`. Only a stack that was given alone is copied frame by frame."""
    return -1 if row.path else position_of(row.index)
