"""Sorting files into timelines. A timeline holds one camera's files between two resets of its clock."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rpca_cli.core.sequence.cadence import DEFAULT_GAP
from rpca_cli.core.sequence.clocks import read_clock

TIMED, COPIED = "timed", "copied"


class Timing(NamedTuple):
    """A file's place in time. Only files of one `line` share events.

    `start` is in seconds since 1970, and `taken` is what the camera's clock showed, right or wrong.
    """

    line: str
    is_timed: bool
    start: float
    taken: float | None = None


class Dated(NamedTuple):
    """A file's `taken` time, unless it is only that of copying, and the `line` that it is on already."""

    path: str
    taken: float | None
    modified: float
    line: str = ""


def timings(files: Sequence[Dated], camera: str, is_reset: bool = False) -> Iterator[Timing]:
    """Place one camera's files, which are in natural order. `is_reset` if its clock was just reset."""
    moments = read_clock([(file.path, file.taken) for file in files])
    lines = {} if is_reset else {0: f"{TIMED} {camera}".strip()}
    lines |= {
        moment.stretch: file.line
        for file, moment in zip(files, moments, strict=True)
        if file.line.startswith(TIMED)
    }
    before, was_stuck = None, False
    for file, moment in zip(files, moments, strict=True):
        # The clock has stopped if it shows the time that it showed for a file of a run well before.
        is_late = bool(before and before.line and file.modified - before.modified > DEFAULT_GAP)
        was_stuck = before is not None and file.taken == before.taken and (was_stuck or is_late)
        before = file
        if moment.is_timed and not was_stuck:
            line = lines.setdefault(moment.stretch, f"{TIMED} {camera} from {file.path!a} {file.modified}")
            yield Timing(line, True, moment.seconds, file.taken)
        else:
            yield Timing(f"{COPIED} {camera}".strip(), False, file.modified, file.taken)
