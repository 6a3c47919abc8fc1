"""What a batch does to a folder's earlier rows. It drops those that have no label and can be made again."""

from collections.abc import Iterable, Sequence
from itertools import starmap

from rpca_cli.frames import FrameRef, InputFile
from rpca_cli.frames.naming import folded
from rpca_cli.results.catalogue import entering
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.store.contents import holds
from rpca_cli.results.store.names import with_writable_names
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.session import Sync


class Rerun:
    """The scan of a batch that judges `refs`. If it `replaces`, no other row stays.

    `dropped` has the ids of the rows that go, and `kept_names` the folded names of those that stay.
    """

    def __init__(self, sync: Sync, refs: Sequence[FrameRef], replaces: bool) -> None:
        self._sync, self._catalogue, self._refs, self._replaces = sync, sync.catalogue, refs, replaces
        # A stack that is given alone is its own root.
        files = dict.fromkeys(ref[:2] if ref.file else ref.root.rpartition("/")[::2] for ref in refs)
        found = sync.scan(starmap(InputFile, files), trusts_stamps=False)
        taken = {one.stored.id for one in found if one.stored}
        # The files that are not in the input, but are still there and unchanged.
        self._elsewhere = [
            stored
            for stored in queries.all_files(self._catalogue)
            if stored.id not in taken
            and (path := FrameRef(stored.root, stored.path).path) not in sync.found
            and holds(path, stored.content, stored.is_stack)
        ]
        self.kept_names: set[str] = set()
        self.dropped = self._droppable()

    def named(self) -> list[FrameRef]:
        """A `NAME` that a row keeps gets `-2`."""
        return with_writable_names(
            self._refs, self._sync.folder, is_kept=lambda name: folded(name) in self.kept_names
        )

    def _droppable(self) -> set[int]:
        stored = {path: one.stored.id for path, one in self._sync.found.items() if one.stored}
        judged = {(stored.get(ref.path), -1 if ref.index is None else ref.index) for ref in self._refs}
        can_be_made, ids = {*stored.values(), *(file.id for file in self._elsewhere)}, set()
        for row in queries.frame_ids(self._catalogue):
            if (row["file"], row["position"]) in judged:
                continue
            if self._replaces or (row["file"] in can_be_made and not row["label"]):
                ids.add(row["id"])
            else:
                self.kept_names.add(row["folded_name"])
        return ids

    def enter(self, frames: Iterable[Judged], by_view: bool) -> None:
        """Within a commit. The rows take the order of `refs`. A file that was gone at the scan gets none."""
        sync, catalogue = self._sync, self._catalogue
        # Labels may have come while the frames were judged.
        dropped = self.dropped and self.dropped & self._droppable()
        earlier = catalogue.counts().frames
        ids = sync.enter((one for one in frames if one.ref.path in sync.found), False, by_view)
        if dropped or catalogue.counts().frames < earlier + len(ids):
            entering.drop_frames(catalogue, sorted(dropped))
        entering.order_batch(
            catalogue, [ids[key] for ref in self._refs if (key := (ref.path, ref.index)) in ids]
        )
        others = {file.root for file in self._elsewhere} - {ref.root for ref in self._refs}
        if others and dropped and not self._replaces:
            sync.warn(
                f"the rows of {min(others)} can be made again, and are dropped; name it too to keep them"
            )
