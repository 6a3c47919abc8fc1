"""`update` with one new frame, into result folders of few and of many rows whose own frames are gone.

python -m benchmarks.catalogue [--rows 1000 100000 1000000] [--repeats N]

Exits with 1 if the most rows take over 1.5 times as long as the fewest, or over 1.1 times the memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path
from statistics import median

from benchmarks.markdown import print_table
from benchmarks.rows import enter_still
from rpca_cli.core.records import Blob, FrameResult, Verdict
from rpca_cli.results.sync.session import syncing
from sample_data.generate import START, Camera, save_shots

_STEP = timedelta(minutes=10)
_AT_ONCE = 20_000


def fill(folder: Path, rows: int) -> None:
    """A timed camera's rows up to `START`, of which two in ten have an object."""
    with syncing(folder, print, keep_lock=True) as sync:
        for first in range(0, rows, _AT_ONCE):
            with sync.commit(None):
                for number in range(first, min(first + _AT_ONCE, rows)):
                    taken, name = START - (rows - number) * _STEP, f"{number:08}"
                    blobs = (Blob(number % 50, 10, 20, 20, 400, 0.9),) * (number % 10 < 2)
                    verdict = Verdict.OBJECTS if blobs else Verdict.EMPTY
                    figures = {"blobs": blobs, "width": 80, "height": 60, "time_source": "name"}
                    row = FrameResult(f"{name}.jpg", name, taken.isoformat(), verdict, **figures)
                    enter_still(sync.catalogue, "/gone", row, f"1-{name}", taken.timestamp(), number)


def measure(rows: int, repeats: int) -> tuple[float, ...]:
    """The median seconds, processor seconds and megabytes of a run."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, shots = Path(temporary), Camera(size=(60, 80)).shots(20 + repeats, _STEP)
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run(
            [sys.executable, "-m", __spec__.name, "--fill", folder / "out", "--rows", str(rows)], check=True
        )
        command = [sys.executable, "-m", "rpca_cli", "update", folder / "cam", "-m", folder / "m.npz"]
        figures = []
        for arriving in [shots[:20], *([shot] for shot in shots[20:])]:
            save_shots(arriving, folder / "cam")
            started = time.perf_counter()
            child = subprocess.Popen([*command, "-o", folder / "out", "--method", "pixels", "-q"])
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit("`rpca update` failed")
            figures.append(
                (time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
            )
    return tuple(map(median, zip(*figures[1:], strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000])
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--fill", type=Path, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.fill:
        return fill(asked.fill, asked.rows[0])
    figures = {rows: measure(rows, asked.repeats) for rows in sorted(asked.rows)}
    (fewest, *_), (*_, most) = figures.values(), figures.values()
    print_table(
        ["rows", "seconds", "against the fewest", "processor time against the fewest", "MB"],
        (
            [f"{rows:,}", f"{wall:.2f}", f"{wall / fewest[0]:.2f}", f"{used / fewest[1]:.2f}", f"{peak:.0f}"]
            for rows, (wall, used, peak) in figures.items()
        ),
    )
    sys.exit(most[0] > 1.5 * fewest[0] or most[2] > 1.1 * fewest[2])


if __name__ == "__main__":
    main()
