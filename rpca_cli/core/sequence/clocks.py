"""The order in which a camera took its files, from a clock and a counter that may each be wrong.

Times are trusted over names, since counters roll over. But where the counter goes on by a step and the time
goes back, it is the clock that was reset.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from typing import NamedTuple

from rpca_cli.core.sequence.zone import local_time, unix_time

_COUNTER = re.compile(r"(.*?)(\d{1,18})(\D*)", re.DOTALL)
# Files may have been deleted in between.
_LONGEST_COUNTER_STEP = 100
# A clip may be stamped before the still that precedes it, and a time server sets a clock back a little.
_JITTER_SECONDS = 120
_LONGEST_BURST = 10
_COARSEST_TICK_SECONDS = 60
_SHUFFLED_SHARE = 0.25


class Moment(NamedTuple):
    """Sorting a camera's files by `stretch` and then `seconds`, stably, gives the order of capture.

    Times compare only within a stretch. Without `is_timed`, `seconds` says no more than that order.
    """

    stretch: int
    seconds: float
    is_timed: bool


def read_clock(files: Sequence[tuple[str, float | None]]) -> list[Moment]:
    """A moment for each (path, Unix time or None) of one camera, which come in natural order of the paths."""
    names = [name for name, time in files if time is not None]
    times = _with_repeated_hour(names, [time for _, time in files if time is not None])
    dated = map(Moment, _stretches(names, times), times, _is_ticking(times))
    moments, latest = [], Moment(0, min(times, default=0.0), False)
    for _, time in files:
        latest = latest._replace(is_timed=False) if time is None else next(dated)
        moments.append(latest)
    return moments


def _with_repeated_hour(names: list[str], times: list[float]) -> list[float]:
    """A camera that follows summer time writes one hour twice. Its counter tells which pass is the second."""
    for at in range(1, len(times)):
        if times[at] < times[at - 1] and _counts_on(names[at - 1], names[at]):
            with suppress(OverflowError, ValueError, OSError):
                second_pass = unix_time(local_time(times[at]).replace(fold=1))
                if second_pass >= times[at - 1]:
                    times[at] = second_pass
    return times


def _stretches(names: list[str], times: list[float]) -> list[int]:
    backs = [at for at in range(1, len(times)) if times[at] < times[at - 1]]
    # A clock that restarts whenever the camera wakes steps back as often, but repeats its times.
    is_shuffled = len(backs) > max(2, _SHUFFLED_SHARE * len(times)) and 2 * len(set(times)) > len(times)
    stretches: list[int] = []
    number, earliest, latest = 0, float("inf"), float("-inf")
    for start, stop in pairwise([0, *backs, len(times)]):
        run = times[start:stop]
        if start and _is_reset(
            names[start - 1], names[start], (earliest, times[start - 1], latest), run, is_shuffled
        ):
            number, earliest, latest = number + 1, run[0], run[-1]
        earliest, latest = min([earliest, *run[:1]]), max([latest, *run[-1:]])
        stretches += [number] * len(run)
    return stretches


def _is_reset(
    previous: str, name: str, before: tuple[float, float, float], run: list[float], is_shuffled: bool
) -> bool:
    """Whether the step back to a rising `run` of times was the clock's.

    before: the earliest, the last and the latest time of the stretch so far.
    """
    earliest, last, latest = before
    if previous.rpartition("/")[0] != name.rpartition("/")[0]:
        return (run[-1] >= earliest and latest - run[0] > _JITTER_SECONDS) or _is_new_year(run[0])
    if is_shuffled or not _counts_on(previous, name):
        return False
    if _is_new_year(run[0]) and (run[0] <= earliest or last - run[0] > _JITTER_SECONDS):
        return True
    # A recorder that reuses its names in a ring leaves its oldest files last, just before the newest.
    longest_pause = max((later - earlier for earlier, later in pairwise(run)), default=0)
    is_ring = 0 < earliest - run[-1] <= 2 * max(longest_pause, last - earliest)
    return last - run[0] > _JITTER_SECONDS and not is_ring


def _is_new_year(seconds: float) -> bool:
    """Whether this is the day on which a clock starts that has lost its power."""
    with suppress(OverflowError, ValueError, OSError):
        return local_time(seconds).timetuple().tm_yday == 1
    return True


def _counts_on(previous: str, name: str) -> bool:
    """Whether the names differ only by a small step of their last number: IMG_0040.JPG and IMG_0041.MP4."""
    first, second = (_COUNTER.fullmatch(path.rpartition(".")[0] or path) for path in (previous, name))
    if not first or not second or first.group(1, 3) != second.group(1, 3):
        return False
    return 0 <= int(second[2]) - int(first[2]) <= _LONGEST_COUNTER_STEP


def _is_ticking(times: list[float]) -> list[bool]:
    """For each file, whether the clock was running. It was stuck if more files share a time than a burst has.

    A fast camera with a coarse clock is no such case: there, the next tick is shared by about as many files.
    """
    runs = [(time, sum(1 for _ in equal)) for time, equal in groupby(times)]
    ticking: list[bool] = []
    for at, (time, count) in enumerate(runs):
        beside = [*runs[max(at - 1, 0) : at], *runs[at + 1 : at + 2]]
        is_fast = any(
            abs(other - time) <= _COARSEST_TICK_SECONDS and 2 * more >= count for other, more in beside
        )
        ticking += [count <= _LONGEST_BURST or is_fast] * count
    return ticking
