"""Which files of the input are known, moved, grown or new. A file is known by its content."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial

from rpca_cli.core.records import TimeSource
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import FrameRef, InputFile, Reader
from rpca_cli.results.catalogue import Catalogue
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.rows import UNKNOWN
from rpca_cli.results.catalogue.sync_queries import StoredFile
from rpca_cli.results.store.contents import content_of, holds

SMALLEST = (1, 1)
_CLOCK_SKEW = 2
_AT_ONCE = 1000


@dataclass(slots=True)
class Scanned:
    """A file of the input. `stored` is its entry in the catalogue, and `content` empty until it is read."""

    file: InputFile
    stamp: int
    size: int
    modified: float
    stored: StoredFile | None = None
    content: str = ""

    @property
    def is_handled(self) -> bool:
        """Whether all of its frames are in the catalogue, perhaps under another path."""
        stored = self.stored
        return bool(stored and stored.stamp is not None and stored.handled and stored.content == self.content)


def hash_of(fact: str) -> int:
    digest = hashlib.blake2b(fact.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def stamped(file: InputFile) -> Scanned | None:
    """None if the file has gone. A dead link is there, as an unreadable file."""
    path = file.path
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib would double the cost of an idle run)
    except OSError:
        if not os.path.lexists(path):
            return None
        status = os.lstat(path)
    modified = status.st_mtime
    if modified > time.time() + _CLOCK_SKEW:
        # Its camera's clock runs ahead. On Windows `st_ctime` is no help, being the time of creation.
        modified = time.time() if os.name == "nt" else status.st_ctime
    return Scanned(
        file, hash_of(f"stamp {status.st_size} {status.st_mtime_ns} {path}"), status.st_size, modified
    )


def scan(catalogue: Catalogue, files: Iterable[InputFile], trusts_stamps: bool) -> list[Scanned]:
    """Match each file with at most one of the catalogue's, and each of those with at most one file."""
    found = list(filter(None, map(stamped, files)))
    if not queries.has_files(catalogue):
        return found
    for batch in batched(found, _AT_ONCE):
        known = queries.files_stamped(catalogue, [one.stamp for one in batch])
        for one in batch:
            stored = known.get(one.stamp)
            if stored and (
                trusts_stamps or stored.content[0] == UNKNOWN or holds(one.file.path, stored.content)
            ):
                one.stored, one.content = stored, stored.content
    taken = {one.stored.id for one in found if one.stored}
    holding = cache(partial(queries.files_holding, catalogue))
    for one in found:
        if not one.stored and queries.knows_size(catalogue, one.size):
            one.content = content_of(one.file.path)

    def same_path(one: Scanned) -> Iterable[StoredFile]:
        return (stored for stored in holding(one.content) if stored.path == one.file.file)

    def moved(one: Scanned) -> Iterable[StoredFile]:
        return holding(one.content) if one.size else ()

    for candidates in same_path, moved, partial(_earlier_states, catalogue, not trusts_stamps):
        for one in found:
            if not one.stored and (stored := next((s for s in candidates(one) if s.id not in taken), None)):
                one.stored, one.content = stored, one.content or content_of(one.file.path)
                taken.add(stored.id)
    return found


def _earlier_states(catalogue: Catalogue, may_be_mended: bool, found: Scanned) -> Iterable[StoredFile]:
    """The entry at this path, if the file has grown from it, or seems to be it and it has no content."""
    path = found.file.path
    for stored in filter(None, (queries.latest_file_at(catalogue, name) for name in (found.file.file, ""))):
        if not stored.path and os.path.basename(stored.root) != found.file.file:  # noqa: PTH119
            continue
        if stored.content.startswith(UNKNOWN):
            is_same = was_in_ledger(catalogue, found) or _looks_the_same(catalogue, stored, found)
        elif stored.is_stack or (stored.is_unreadable and may_be_mended):
            is_same = holds(path, stored.content, may_have_grown=True)
            is_same = is_same or bool(stored.digest and stored.digest == digest_of(path, stored.handled))
        else:
            is_same = False
        if is_same:
            yield stored


def digest_of(path: str, frames: int) -> str:
    """Of a stack's first frame and its last so far. They stay when it grows, although its header changes."""
    digest = hashlib.sha256()
    for index in (0, frames - 1):
        if frame := Reader().read(FrameRef(path, "", index=index), SMALLEST).observation:
            digest.update(frame.pixels.tobytes())
    return digest.hexdigest()[:16]


def was_in_ledger(catalogue: Catalogue, found: Scanned) -> bool:
    """Whether `update` handled the file in format 1 or 2, with or without giving it a row."""
    with suppress(OSError):
        if queries.in_ledger(catalogue):
            with open(found.file.path, "rb") as file:  # noqa: PTH123
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            return queries.in_ledger(catalogue, hash_of(f"content {digest} {found.file.file}"))
    return False


def _looks_the_same(catalogue: Catalogue, stored: StoredFile, found: Scanned) -> bool:
    """The next card has the same names and may be older than the table, but its pictures have other times."""
    (row,) = queries.frames_of_file(catalogue, stored.id, 1)
    frame = Reader().read(FrameRef(*found.file, index=row.index), SMALLEST)
    if frame.iso_time == row.time and frame.observation and not row.fault:
        return True
    if found.modified > catalogue.note("tables_modified", 0):
        return False
    with suppress(ValueError):
        if frame.time and frame.time_source is TimeSource.METADATA and row.index is None:
            # The time zone may have been another, or have been ignored.
            apart = frame.time.replace(tzinfo=None, microsecond=0) - datetime.fromisoformat(row.time[:19])
            return abs(apart) < timedelta(days=1) and not apart % timedelta(minutes=15)
    return True
