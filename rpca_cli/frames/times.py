"""When a frame was taken, in local time: from its metadata, else its name, else its modification time."""

import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from rpca_cli.core.records import TimeSource
from rpca_cli.core.sequence.zone import local_time, unix_time
from rpca_cli.frames.name_times import time_in_name
from rpca_cli.frames.options import DateOrder

# A file is saved this soon after its picture was taken.
_SAVING_SECONDS = 600


def capture_time(
    path: str,
    stated: datetime | None = None,
    offset: float | None = None,
    duration: float = 0.0,
    dates: DateOrder | None = None,
) -> tuple[datetime | None, TimeSource | None]:
    """A frame's local time and its source.

    `stated` is the file's own time, `offset` the seconds into a clip, and `duration` the clip's length.
    """
    with suppress(OSError, OverflowError, ValueError):
        if stated:
            start, source = stated, TimeSource.METADATA
        elif named := time_in_name(path, dates):
            start, source = named, TimeSource.NAME
        else:
            # A recording is last changed as it ends.
            start, source = datetime.fromtimestamp(int(_modified(path) - duration), UTC), TimeSource.MODIFIED
        time = _in_its_pass(start, path, duration) + timedelta(seconds=offset or 0)
        return local_time(time.timestamp()) if time.tzinfo else time, source
    return None, None


def _in_its_pass(time: datetime, path: str, duration: float) -> datetime:
    """A wall clock shows one hour twice in autumn. A file that was saved in the second pass is from that."""
    with suppress(OSError, OverflowError, ValueError):
        is_repeated = not time.tzinfo and (second := unix_time(time.replace(fold=1))) > unix_time(time)
        if is_repeated and abs(_modified(path) - duration - second) <= _SAVING_SECONDS:
            return datetime.fromtimestamp(second, UTC)
    return time


def _modified(path: str) -> float:
    return os.stat(path).st_mtime  # noqa: PTH116 (pathlib triples the cost)
