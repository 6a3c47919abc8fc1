"""Matching the input's files with the catalogue's, also if they were moved or retagged, or have grown."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from rpca_cli.core.errors import RpcaError
from rpca_cli.core.records import Progress, TimeSource, silent
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import FrameRef, InputFile, Reader
from rpca_cli.results.catalogue import Catalogue
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.sync_queries import StoredFile
from rpca_cli.results.store import contents

_CLOCK_SKEW = 2
_AT_ONCE = 1000


@dataclass(slots=True)
class Scanned:
    """A file of the input. `stored` is its entry in the catalogue.

    `content` and `digest` are empty until they are needed. It `is_copy` if `--collect` made it.
    It `was_left_out` if an earlier release handled it without giving it an entry, as under --every.
    """

    file: InputFile
    stamp: int
    size: int
    modified: float
    stored: StoredFile | None = None
    content: str = ""
    digest: str = ""
    is_copy: bool = False
    was_left_out: bool = False

    @property
    def is_handled(self) -> bool:
        """Whether all of its frames are in the catalogue, perhaps under another path."""
        stored = self.stored
        return bool(stored and stored.stamp is not None and stored.handled and stored.content == self.content)

    @property
    def is_untouched(self) -> bool:
        """Whether it has not been written since it was scanned."""
        return contents.stamp_of(self.file.path) == self.stamp


def stamped(file: InputFile) -> Scanned | None:
    """The file with its stamp, or None if it has gone. A dead link counts as an unreadable file."""
    path = file.path
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib would double the cost of an idle run)
    except OSError:
        if not os.path.lexists(path):
            require_still_there([path])
            return None
        status = os.lstat(path)
    modified = status.st_mtime
    if modified > time.time() + _CLOCK_SKEW:
        # Its camera's clock runs ahead. On Windows `st_ctime` is no help, being the time of creation.
        modified = time.time() if os.name == "nt" else status.st_ctime
    return Scanned(file, contents.hash_of(f"{contents.version_of(status)} {path}"), status.st_size, modified)


def require_still_there(files: Iterable[str]) -> None:
    """Fail if the folder of any of these files has gone or is empty, as when its card was pulled."""
    for folder in {file.rpartition("/")[0] or "/" for file in files}:
        with suppress(OSError), os.scandir(folder) as entries:
            if any(entries):
                continue
        raise went_away(folder)


def went_away(where: str) -> RpcaError:
    return RpcaError(f"{where} went away during the run; put the card or disk back, and run this again")


def scan(
    catalogue: Catalogue, files: Iterable[InputFile], trusts_stamps: bool, progress: Progress = silent
) -> list[Scanned]:
    """Find each file's entry in the catalogue, if it has one. No two files get the same entry.

    If it `trusts_stamps`, a file that has not been touched is not read.
    """
    found = list(filter(None, map(stamped, files)))
    if not queries.has_files(catalogue):
        return found
    for batch in batched(found, _AT_ONCE):
        known = queries.files_stamped(catalogue, [one.stamp for one in batch])
        for one in batch:
            if stored := known.get(one.stamp):
                one.stored, one.content = stored, stored.content
    unsure = [one for one in found if not (one.stored and trusts_stamps)]
    for done, one in enumerate(unsure):
        progress("looking for known files", done, len(unsure))
        # A file that cannot be read now is taken to be what its stamp says.
        if (content := contents.content_of(one.file.path)) and content != one.content:
            one.stored, one.content = None, content
            one.digest = contents.digest_of_still(one.file.path)
    taken = {one.stored.id for one in found if one.stored}

    def match(one: Scanned, candidates: Iterable[StoredFile]) -> None:
        if stored := next((stored for stored in candidates if stored.id not in taken), None):
            one.stored = stored
            one.is_copy = one.file.path != stored.where and queries.is_copy(
                catalogue, stored.id, one.file.path
            )
            taken.add(stored.id)

    for candidates in _in_its_place, _moved, _retagged, partial(_earlier_states, not trusts_stamps):
        for one in (one for one in unsure if not one.stored):
            match(one, candidates(catalogue, one))
    if any(not one.stored for one in unsure) and catalogue.notes.has_older_files:
        from rpca_cli.results.migration.older_files import recognised

        for one, stored in recognised(catalogue, found):
            match(one, [stored])
    return found


def _in_its_place(catalogue: Catalogue, found: Scanned) -> Iterator[StoredFile]:
    return (one for one in queries.files_holding(catalogue, found.content) if one.path == found.file.file)


def _moved(catalogue: Catalogue, found: Scanned) -> list[StoredFile]:
    return queries.files_holding(catalogue, found.content) if found.size else []


def _retagged(catalogue: Catalogue, found: Scanned) -> Iterator[StoredFile]:
    """The entries with this picture, and with this path or time. Every black night has the same picture."""
    alike = queries.files_showing(catalogue, found.digest) if found.digest else []
    yield from (one for one in alike if one.path == found.file.file)
    if alike:
        frame, name = (
            Reader().read(FrameRef(*found.file), contents.SMALLEST),
            found.file.path.rpartition("/")[2],
        )
        for stored in alike:
            rows = queries.frames_of_file(catalogue, stored.id, 1)
            is_named = frame.time_source is TimeSource.METADATA or stored.where.endswith(f"/{name}")
            if is_named and rows and (rows[0].time == frame.iso_time or not rows[0].is_timed):
                yield stored


def _earlier_states(may_be_mended: bool, catalogue: Catalogue, found: Scanned) -> Iterator[StoredFile]:
    """The entry at this path, if it is of a stack or an unreadable file that has since grown."""
    path = found.file.path
    for stored in queries.latest_files_called(catalogue, found.file.file):
        is_open = stored.is_stack or (stored.is_unreadable and may_be_mended)
        if is_open and (
            contents.holds(path, stored.content, may_have_grown=True)
            or (stored.digest and stored.digest == contents.digest_of_stack(path, stored.handled))
        ):
            yield stored
