"""Replacing one command's outputs in a folder, all or nothing, where no catalogue keeps track of them.

A run writes under `DIR/.rpca/`, and its files move into place only when all are there. A list of them
stays behind, so that the next run can tell stale outputs from the user's own files.
"""

import os
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError
from rpca_cli.results.store.documents import PRIVATE_FOLDER
from rpca_cli.results.store.locks import holding_folder
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import Ownership, encode_listing, listing_path


@contextmanager
def replacing_outputs(
    folder: Path,
    kind: str,
    originals: Originals,
    *,
    marker: str | None = None,
    lasting: Container[str] = (),
    ownership: Ownership | None = None,
) -> Iterator[Path]:
    """Yield an empty folder whose files replace the earlier outputs of this `kind`, unless the block raises.

    It refuses to replace any other file, unless a given `ownership` allows it. `marker` is the file that
    says the outputs are complete: it is the first to go and the last to arrive. Earlier outputs that are in
    `lasting` by then stay, though this run did not write them.
    """
    disk.require_writable(folder)
    work = folder.absolute() / PRIVATE_FOLDER / f"{kind}.tmp"
    with holding_folder(folder):
        try:
            disk.discard(work)
            disk.make_folder(work / "new")
            with disk.standing_for(work / "new", folder):
                yield work / "new"
            _commit(work, ownership or Ownership(folder, kind), originals, marker, lasting)
        finally:
            disk.discard(work)


def write_staged(staged: Path, name: str, content: bytes) -> None:
    """Write a worker's file. A cluster's worker can outlast a failed run, and must not remake its folder."""
    if not staged.is_dir():
        raise RpcaError(f"{staged} is gone or out of a worker's sight; run the command again")
    disk.write(staged / name, content)


def _commit(
    work: Path, ownership: Ownership, originals: Originals, marker: str | None, lasting: Container[str]
) -> None:
    new, folder, listing = work / "new", ownership.folder, listing_path(ownership.folder, ownership.kind)
    staged = sorted(path.relative_to(new).as_posix() for path in new.rglob("*") if path.is_file())
    ownership.require_free(staged)
    earlier = ownership.recorded
    current = {*staged, *(name for name in earlier if name in lasting)}
    stale = [
        name for name in earlier - current if (folder / name).is_file() and folder / name not in originals
    ]
    with ExitStack() as undo:

        def set_aside(name: str) -> None:
            if os.path.lexists(folder / name):
                originals.require_replaceable(folder / name)
                undo.callback(disk.move_back, work / "old" / name, folder / name)
                disk.move_across(folder / name, work / "old" / name, shown=folder / name)

        if not earlier:
            undo.callback(disk.discard, listing)
        undo.callback(disk.discard_empty_parents, folder, staged)
        # Should the process be killed among the moves, the next run must know both sets of files as its own.
        disk.write_atomically(listing, encode_listing(earlier | current))
        for name in [marker, *stale] if marker else stale:
            set_aside(name)
        for name in sorted(staged, key=lambda name: name == marker):
            set_aside(name)
            undo.callback(disk.move_back, folder / name, new / name)
            disk.move_across(new / name, folder / name)
        if earlier - current:
            disk.write_atomically(listing, encode_listing(current))
        undo.pop_all()
    disk.sync_folder(folder)
    disk.discard_empty_parents(folder, stale)
