"""A simulated year through `update`: hourly frames in daily batches, each deleted once it is handled.

python -m benchmarks.year [--days N] [--method deep]

The scene has nights and seasons, and the camera is knocked halfway through. Exits with 1 unless the last
month is as good as the second. The runs share one process, so their times leave out starting Python.
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from benchmarks.markdown import print_table
from rpca_cli.cli import run
from rpca_cli.core.records import silent
from rpca_cli.outputs.evaluation.choosing import evaluate
from sample_data.generate import Camera, save_shots

_NEW_YEAR = datetime(2025, 1, 1)
_MONTHS = 12
# What "as good" allows for: each month has other visitors and weather, and a machine's speed varies.
_F_MEASURE_SLACK = 0.03
_TIME_SLACK = 1.25


class Month(NamedTuple):
    f_measure: float
    seconds_per_run: float
    array_bytes: int


def simulate(days: int, method: str, scratch: Path) -> Iterator[Month]:
    """Each twelfth of the days is a month."""
    knocked = _NEW_YEAR + timedelta(days=days // 2, hours=13)
    camera = Camera(size=(120, 160), objects=0.4, night=True, seasons=True, reaimed_at=knocked)
    frames, truth, results, model = (scratch / name for name in ("frames", "truth", "results", "model.npz"))
    for month in range(_MONTHS):
        seconds = []
        for day in range(month * days // _MONTHS, (month + 1) * days // _MONTHS):
            paths = save_shots(
                camera.shots(24, timedelta(hours=1), _NEW_YEAR + timedelta(day)), frames, truth
            )
            began = time.perf_counter()
            if code := run(
                ["update", str(frames), "-m", str(model), "-o", str(results), "--method", method, "-q"]
            ):
                sys.exit(code)
            seconds.append(time.perf_counter() - began)
            for path in paths:
                path.unlink()
        scores = evaluate(results / "masks", truth, None, print, silent)
        if scores["frames"] != 24 * len(seconds):
            sys.exit(
                f"in month {month + 1}, only {scores['frames']} of {24 * len(seconds)} frames got a mask"
            )
        yield Month(scores["f_measure"], median(seconds), _array_bytes(model))
        shutil.rmtree(truth)
        shutil.rmtree(results / "masks")


def _array_bytes(model: Path) -> int:
    with np.load(model) as arrays:
        return sum(arrays[name].nbytes for name in arrays if name != "meta")


def shortfalls(second: Month, last: Month) -> list[str]:
    holds = {
        "F-measure": last.f_measure >= second.f_measure - _F_MEASURE_SLACK,
        "time per run": last.seconds_per_run <= _TIME_SLACK * second.seconds_per_run,
        "size of the model's arrays": last.array_bytes <= second.array_bytes,
    }
    return [figure for figure, held in holds.items() if not held]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--days", type=int, default=365, help="the model needs a few to fill up (default: 365)"
    )
    parser.add_argument("--method", choices=("auto", "deep"), default="auto")
    options = parser.parse_args()
    days = options.days
    if days < _MONTHS:
        parser.error(f"--days must be at least {_MONTHS}")
    months: list[Month] = []

    def rows(scratch: Path) -> Iterator[tuple[int, str, str, str]]:
        for number, month in enumerate(simulate(days, options.method, scratch), 1):
            months.append(month)
            yield number, f"{month.f_measure:.3f}", f"{month.seconds_per_run:.2f}", f"{month.array_bytes:,}"

    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ("month", "F-measure", "median s per run", "bytes in the model's arrays"), rows(Path(scratch))
        )
    if worse := shortfalls(months[1], months[-1]):
        sys.exit(f"\nThe last month is worse than the second in: {', '.join(worse)}.")
    print(
        f"\nThe last month is as good as the second: F-measure within {_F_MEASURE_SLACK}, "
        f"time within {_TIME_SLACK}×, and arrays no larger."
    )


if __name__ == "__main__":
    main()
