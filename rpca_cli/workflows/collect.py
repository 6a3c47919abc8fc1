"""The folder of `--collect`, which must never feed its copies back into the input."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.frames import COLLECTED_MARKER, InputOptions, list_files
from rpca_cli.results.store.collection import read_copies
from rpca_cli.results.store.documents import RUN, read_document
from rpca_cli.workflows.job import Job


def mark_collect_folder(job: Job, roots: Sequence[str]) -> bool:
    """Mark one inside the input, so that listing passes over it. Returns whether that was done now."""
    if is_due := check_collect_folder(job, roots):
        assert job.collect is not None
        disk.write(job.collect / COLLECTED_MARKER, b"")
    return is_due


def check_collect_folder(job: Job, roots: Sequence[str]) -> bool:
    """Refuse one whose copies could not be told from the input. Returns whether it is yet to be marked."""
    if job.collect is None:
        return False
    place, inputs = job.collect.resolve(), [Path(root).resolve() for root in roots]
    if place in inputs:
        raise UsageError(f"--collect {job.collect} is the input itself; name another folder")
    if not any(place.is_relative_to(root) for root in inputs) or (place / COLLECTED_MARKER).exists():
        return False
    ours = {copy.file for copy in read_copies(place)}
    found = list_files([place], InputOptions(recursive=True)) if place.is_dir() else []
    theirs = [] if _was_collected_into(job) else [file.file for file in found if file.file not in ours]
    if theirs and job.reading.recursive:
        raise UsageError(
            f"--collect {job.collect} lies in the input and holds frames, such as {min(theirs)}; "
            "name an empty folder, or one outside the input"
        )
    return not theirs


def _was_collected_into(job: Job) -> bool:
    """Format 1 left the folder unmarked if it held a hidden file."""
    with suppress(InputError, KeyError):
        run = read_document(job.output / RUN)
        return bool(run["format_version"] == 1 and run["settings"]["collect"] == str(job.collect))
    return False
