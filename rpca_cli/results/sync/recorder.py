"""Entering a run's judged frames and their files in the catalogue. All of it is done within a commit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from rpca_cli.core.records import TimeSource, Verdict
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import FrameRef, Reader
from rpca_cli.results.catalogue import Catalogue, entering
from rpca_cli.results.catalogue.entering import FileEntry, FrameEntry
from rpca_cli.results.catalogue.rows import UNKNOWN
from rpca_cli.results.store.contents import CHANGED, SMALLEST, content_of, digest_of_stack, digest_of_still
from rpca_cli.results.sync.clocks import Clocks
from rpca_cli.results.sync.judge import Judged
from rpca_cli.results.sync.plan import Plan
from rpca_cli.results.sync.scan import Scanned

_AT_ONCE = 500
_WHEN = ("time", "time_source", "timestamp", "offset")


class Recorder:
    """`files` has the ids, by path, of the files that this run's earlier commits have entered."""

    def __init__(self, catalogue: Catalogue, plan: Plan, files: dict[str, int]) -> None:
        self._catalogue, self._plan, self.files = catalogue, plan, dict(files)
        self._frames: dict[tuple[str, int | None], int] = {}

    def enter(self, frames: Iterable[Judged], judged_by: str, by_view: bool) -> None:
        """Enter these frames with their files. With `by_view`, each view gets events of its own."""
        plan, clocks = self._plan, Clocks(self._catalogue, by_view)
        for listed in batched(frames, _AT_ONCE):
            batch = [one._replace(earlier=one.earlier or plan.row_of_copy(one.ref)) for one in listed]
            new = [one for one in batch if not one.earlier]
            lasts = {one.ref.path: one for one in new}
            files = [self._file(ref, row.content, row.verdict) for ref, row, *_ in lasts.values()]
            self.files.update(zip(lasts, entering.put_files(self._catalogue, files), strict=True))
            entries = [self._frame(one, clocks) for one in batch]
            ids = entering.put_frames(self._catalogue, entries, judged_by)
            if plan.anew:
                self._frames.update(zip(((one.ref.path, one.ref.index) for one in batch), ids, strict=True))
        clocks.enter(follows_others=not plan.anew)

    def _frame(self, judged: Judged, clocks: Clocks) -> FrameEntry:
        ref, row, files, _, earlier, is_news = judged
        is_news = is_news and not self._plan.anew
        if not earlier:
            clocks.add(self.files[ref.path], ref, row, self._plan.found[ref.path].modified)
            return FrameEntry(self.files[ref.path], ref.index, row, files, is_news)
        # A copy may have another name or date, so only the original can give its frame another time.
        is_original = (ref.root, ref.file) == (earlier.root, earlier.path)
        if is_original and row.time_source != TimeSource.MODIFIED and row.timestamp != earlier.timestamp:
            clocks.add(earlier.file_id, ref, row, row.timestamp or 0.0)
        else:
            row = replace(row, **{key: getattr(earlier, key) for key in _WHEN})
        return FrameEntry(earlier.file_id, earlier.index, replace(row, frame=earlier.frame), files, is_news)

    def _file(self, last: FrameRef, content: str, verdict: Verdict | None) -> FileEntry:
        """The entry of a file that is handled up to its frame `last`, which has this verdict."""
        found = self._plan.found[last.path]
        found.content = found.content if content in ("", CHANGED) else content
        id = self.files.get(last.path, found.stored.id if found.stored else None)
        content = found.content or f"{UNKNOWN}{found.stamp}"
        if last.index is not None:
            # Without a stamp, the next scan looks for more frames in it.
            return FileEntry(id, last, content, None, found.modified, last.index + 1)
        if verdict != Verdict.UNREADABLE:
            return FileEntry(id, last, content, found.stamp, found.modified, 1, _digest(found))
        is_our_fault = not found.content or Reader().read(last, SMALLEST).may_be_sound
        return FileEntry(id, last, content, found.stamp, found.modified, 0 if is_our_fault else 1, "")

    def close(self, order: Sequence[FrameRef]) -> None:
        """In the last commit, store where the known files now are, and mark those that were read as handled.

        If the input was judged anew, its rows are also put in this order, and the plan's `dropped` rows go.
        """
        plan, entries = self._plan, list[FileEntry | None]()
        for one in plan.touched:
            if (
                (stored := one.stored)
                and one.is_handled
                and not one.is_copy
                and one.file.path not in plan.last_frames
            ):
                ref = FrameRef(one.file.path, "") if plan.alone and not stored.path else FrameRef(*one.file)
                digest = stored.digest if stored.is_stack or stored.is_unreadable else _digest(one)
                entries.append(
                    FileEntry(stored.id, ref, one.content, one.stamp, one.modified, stored.handled, digest)
                )
        entries += (self._whole(last) for path, last in plan.last_frames.items() if path not in plan.waiting)
        entering.put_files(self._catalogue, list(filter(None, entries)))
        if self._frames:
            waiting = [
                one.stored.id for path, one in plan.found.items() if one.stored and path in plan.waiting
            ]
            entering.drop_frames(
                self._catalogue, plan.dropped, but_of_files=waiting, even_labelled=plan.replaces
            )
            if any(one.stored for one in plan.found.values()):
                entering.regroup_all(self._catalogue)  # Their times may have changed.
            keys = ((ref.path, ref.index) for ref in order)
            entering.order_batch(self._catalogue, [self._frames[key] for key in keys if key in self._frames])

    def _whole(self, last: FrameRef) -> FileEntry | None:
        """The entry of a file that is handled to its end, or None if it needs no new one.

        That includes a file of which --every has left out all frames.
        """
        found, stored = self._plan.found[last.path], self._plan.found[last.path].stored
        if found.is_copy or (last.index is None and last.path in self.files):
            return None
        verdict = Verdict.UNREADABLE if stored and stored.is_unreadable else None
        entry = self._file(last, found.content or content_of(last.path), verdict)
        if last.index is None:
            return (
                entry._replace(handled=stored.handled, digest=stored.digest)
                if stored and stored.is_stack
                else entry
            )
        is_known = stored and (stored.content, stored.handled) == (entry.content, entry.handled)
        digest = (is_known and stored and stored.digest) or digest_of_stack(last.path, entry.handled)
        # A stack that grew while it was read has frames that were not listed.
        return entry._replace(stamp=found.stamp if found.is_untouched else None, digest=digest)


def _digest(found: Scanned) -> str:
    """A still's digest. It is empty if the file has changed since the scan, and may show another picture."""
    if found.stored and found.stored.digest and found.stored.content == found.content:
        return found.stored.digest
    digest = found.digest or digest_of_still(found.file.path)
    return digest if found.is_untouched else ""
