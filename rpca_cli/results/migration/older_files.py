"""Recognising the files of which an earlier format recorded too little.

Format 1 recorded no content, and formats 2 and 3 no digest. The next card has the same names, so a file is
taken for the earlier one of its name only if the card as a whole bears that out.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from rpca_cli.frames import FrameRef, Reader
from rpca_cli.frames.decoding import decode
from rpca_cli.frames.picture import Unreadable
from rpca_cli.results.catalogue import Catalogue, Results, StoredFrame
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.rows import UNKNOWN
from rpca_cli.results.catalogue.sync_queries import StoredFile
from rpca_cli.results.store.contents import SMALLEST, digest_of_still, hash_of
from rpca_cli.results.sync.scan import Scanned


def recognised(catalogue: Catalogue, files: Sequence[Scanned]) -> Iterator[tuple[Scanned, StoredFile]]:
    """Pair the files that have no entry yet with the entries that they are found to have.

    It also sets their `was_left_out`, which holds for those that then still have none.
    """
    by_folder = defaultdict(list)
    for found in (found for found in files if not found.stored):
        found.was_left_out = _is_in_ledger(catalogue, found)
        for stored in queries.latest_files_called(catalogue, found.file.file):
            has_no_content = stored.content.startswith(UNKNOWN)
            if has_no_content and found.was_left_out:
                yield found, stored
            elif has_no_content or (stored.digest is None and found.digest):
                for row in queries.frames_of_file(catalogue, stored.id, 1):
                    by_folder[Path(found.file.path).parent].append((found, stored, row))
    unchanged = {
        Path(one.file.path).parent for one in files if one.stored and one.stored.path == one.file.file
    }
    results = Results(catalogue.path.parent, catalogue)
    for folder, pairs in by_folder.items():
        agreeing = [(found, stored, row) for found, stored, row in pairs if _has_its_time(found, row)]
        copies_agree = {
            digest == found.digest
            for found, stored, _ in agreeing
            for copy in results.copies_of(stored.id)
            if copy.is_ours and (digest := digest_of_still(str(copy.path)))
        }
        is_stuck = len({row.time for *_, row in agreeing}) < len(agreeing) / 10
        if False not in copies_agree and not is_stuck and len(agreeing) >= len(pairs) / 2:
            is_proven = bool(copies_agree) or folder in unchanged
            yield from ((found, stored) for found, stored, row in agreeing if is_proven or not row.content)


def _is_in_ledger(catalogue: Catalogue, found: Scanned) -> bool:
    """Whether `update` handled the file in format 1 or 2, with or without giving it a row."""
    with suppress(OSError):
        if queries.in_ledger(catalogue):
            with Path(found.file.path).open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            return queries.in_ledger(catalogue, hash_of(f"content {digest} {found.file.file}"))
    return False


def _has_its_time(found: Scanned, row: StoredFrame) -> bool:
    if Reader().read(FrameRef(*found.file, index=row.index), SMALLEST).iso_time == row.time:
        return True
    with suppress(Unreadable, ValueError):
        # A time that states its zone was given in the computer's, which may have been another.
        if (taken := decode(found.file.path, row.index, SMALLEST).taken) and taken.tzinfo:
            apart = taken.replace(tzinfo=None, microsecond=0) - datetime.fromisoformat(row.time[:19])
            return abs(apart) < timedelta(days=1) and not apart % timedelta(minutes=15)
    return False
