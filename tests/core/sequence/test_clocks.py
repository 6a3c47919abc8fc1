from datetime import datetime

import numpy as np
import pytest

from rpca_cli.core.sequence.clocks import read_clock
from rpca_cli.core.sequence.zone import local_time, unix_time

JUNE, NEW_YEAR = datetime(2025, 6, 1, 8).timestamp(), datetime(2020, 1, 1).timestamp()


def ticks(start, count, step=600):
    return [start + step * at for at in range(count)]


def numbered(times, first=1, folder="card"):
    return [(f"{folder}/IMG_{(first + at) % 10000:04}.JPG", time) for at, time in enumerate(times)]


def restored(files):
    """The files, given in order of capture, and their stretches, as found from the order of their names."""
    by_name = sorted(files)
    ranked = sorted(zip(read_clock(by_name), by_name, strict=True), key=lambda pair: pair[0][:2])
    return [file for _, file in ranked], [moment.stretch for moment, _ in ranked]


SHUFFLED = np.random.default_rng(0).permutation(20)
CARDS = {
    "counter rolls over": (numbered(ticks(JUNE, 30), 9985), [0] * 30),
    "names in a ring": ([(f"{(at + 7) % 20:02}.jpg", JUNE + 60 * at) for at in range(20)], [0] * 20),
    "shuffled names": ([(f"{n:02}.jpg", JUNE + 600 * at) for at, n in enumerate(SHUFFLED)], [0] * 20),
    "folders by month": (
        numbered(ticks(JUNE, 3), 1, "June") + numbered(ticks(JUNE + 3e6, 3), 4, "July"),
        [0] * 6,
    ),
    "reset twice": (
        numbered(ticks(JUNE, 5) + ticks(NEW_YEAR, 5) + ticks(NEW_YEAR + 30, 5)),
        [0] * 5 + [1] * 5 + [2] * 5,
    ),
    "set back by an hour": (numbered(ticks(JUNE, 9) + ticks(JUNE + 1800, 4)), [0] * 9 + [1] * 4),
    "restarts as it wakes": (numbered(ticks(NEW_YEAR, 3, 1) * 5), sorted([0, 1, 2, 3, 4] * 3)),
    "two cards at once": (
        numbered(ticks(JUNE, 4), 1, "a") + numbered(ticks(JUNE, 4), 1, "b"),
        [0] * 4 + [1] * 4,
    ),
    "undated among dated": (numbered([JUNE, None, JUNE + 9, None], 9998), [0] * 4),
}


@pytest.mark.parametrize("card", CARDS)
def test_files_come_in_order_of_capture(card):
    files, stretches = CARDS[card]
    assert restored(files) == (files, stretches)


@pytest.mark.parametrize(
    "times, timed",
    [
        (ticks(JUNE, 3) + [JUNE + 9000] * 12, [True] * 3 + [False] * 12),
        ([JUNE] * 10 + [JUNE + 9000] * 10, [True] * 20),
        ([JUNE] * 25 + [JUNE + 1] * 25 + [JUNE + 2] * 3, [True] * 53),
    ],
    ids=["stuck", "bursts", "frames of a video"],
)
def test_a_stuck_clock_times_nothing(times, timed):
    assert [moment.is_timed for moment in read_clock(numbered(times))] == timed


def test_the_counter_tells_the_two_passes_of_the_autumn_hour_apart(monkeypatch):
    # Without tzset, as on Windows.
    monkeypatch.setenv("TZ", "Europe/Berlin")
    true = ticks(datetime.fromisoformat("2025-10-25T23:35Z").timestamp(), 18)
    shown = [local_time(seconds).replace(fold=0) for seconds in true]
    assert shown[3] == shown[9] == datetime(2025, 10, 26, 2, 5)
    moments = read_clock(numbered(map(unix_time, shown)))
    assert [moment[:2] for moment in moments] == [(0, seconds) for seconds in true]
