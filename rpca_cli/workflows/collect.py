"""Where a run may write. Copies must not be read as input, and nothing may be lost with the card."""

import os
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.frames import COLLECTED_MARKER, InputOptions, first_level_folders, list_files
from rpca_cli.frames.listing import absolute
from rpca_cli.results.store.collection import read_copies
from rpca_cli.results.sync.scan import require_still_there
from rpca_cli.results.verify.card import card_of, lies_on
from rpca_cli.workflows.job import Job


def card_notices(job: Job) -> list[str]:
    """What to warn of about the cards that the input is on. Refuses to write to one that is a volume."""
    notices, given = [], [absolute(path) for path in job.inputs]
    for card in dict.fromkeys(map(card_of, {path if path.is_dir() else path.parent for path in given})):
        folders = [one for one in (card / "DCIM", card / "dcim") if one.is_dir()][:1]
        for option, path in (("-o", job.output), ("--collect", job.collect)) if folders else ():
            if path and lies_on(card, path):
                if os.path.ismount(card.resolve()):
                    raise UsageError(f"{option} {path} is on the card itself; name a folder on another disk")
                notices.append(f"{option} {path} lies in {card}, and would be lost if that card is wiped")
        left = [
            str(folder)
            for dcim in folders
            if all(path.is_dir() for path in given)
            for folder in first_level_folders(dcim, job.written)
            if not any(folder.is_relative_to(path) or path.is_relative_to(folder) for path in given)
            and list_files([folder], InputOptions(recursive=True))
        ]
        if left:
            notices.append(
                f"the frames in {', '.join(left[:3])} are on the card too, and not read; name {card}"
            )
    return notices


@contextmanager
def watching_card(job: Job) -> Iterator[None]:
    """If the block finds the input unusable because its card has gone, report a failed run instead."""
    files = []
    for path in map(absolute, filter(os.path.lexists, job.inputs)):
        with suppress(OSError), os.scandir(path) as entries:
            path = next((Path(entry) for entry in entries), path)
        files.append(str(path))
    try:
        yield
    except InputError:
        require_still_there(files)
        raise


def mark_collect_folder(job: Job, roots: Sequence[str], known: Set[Path]) -> bool:
    """Mark a folder of copies that is inside the input, so that it is not read. Returns whether it did."""
    if is_due := check_collect_folder(job, roots, known):
        assert job.collect is not None
        disk.write(job.collect / COLLECTED_MARKER, b"")
    return is_due


def check_collect_folder(job: Job, roots: Sequence[str], known: Set[Path]) -> bool:
    """Refuse a folder of copies that could not be told from the input. Returns whether it needs its mark.

    `known` are the folders that earlier runs have copied to.
    """
    if job.collect is None:
        return False
    place, inputs = job.collect.resolve(), [Path(root).resolve() for root in roots]
    if place in inputs:
        raise UsageError(f"--collect {job.collect} is the input itself; name another folder")
    if not any(place.is_relative_to(root) for root in inputs) or (place / COLLECTED_MARKER).exists():
        return False
    ours = {copy.file for copy in read_copies(place)}
    found = list_files([place], InputOptions(recursive=True)) if place.is_dir() else []
    # A folder that we have copied to may have no list of its copies.
    was_ours = place in {folder.resolve() for folder in known}
    theirs = [file.file for file in found if file.file not in ours and not (was_ours and not ours)]
    if theirs and job.reading.recursive:
        raise UsageError(
            f"--collect {job.collect} lies in the input and holds frames, such as {min(theirs)}; "
            "name an empty folder, or one outside the input"
        )
    return not theirs
