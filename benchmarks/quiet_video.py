"""Wall and CPU time on a video in which little happens, beside DVR-Scan.

    python -m benchmarks.quiet_video [VIDEO] [--dvr-scan COMMAND] [--seconds N]

Without VIDEO, one is made: 720p H.264 of the simulated camera, with a visitor in a seventh of it. Install
dvr-scan-headless in an environment of its own, since it brings another OpenCV.
"""

import argparse
import csv
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.processes import Command, rpca
from rpca_cli.frames import read_image
from rpca_cli.results.store.sequence_files import write_film

_SIZE, _RATE, _VISIT_SHARE, _NOISE = (1280, 720), 15, 1 / 7, 2.0
_SAMPLE = Path(__file__).parents[1] / "sample_data"


class Times(NamedTuple):
    wall: float
    cpu: float


def timed(command: Command) -> Times:
    """`cpu` includes the command's worker processes."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began = Times(time.perf_counter(), cpu())
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)
    return Times(time.perf_counter() - began.wall, cpu() - began.cpu)


def quiet_frames(count: int) -> Iterator[np.ndarray]:
    """An empty frame of the sample with fresh noise. At the end, its largest visitor slides through."""
    pairs = [
        (
            cv2.resize(read_image(path), _SIZE),
            cv2.resize(read_image(_SAMPLE / f"truth/{path.stem}.png"), _SIZE) > 127,
        )
        for path in sorted((_SAMPLE / "frames").iterdir())
    ]
    ground = min(pairs, key=lambda pair: pair[1].sum())[0]
    visitor, shape = max(pairs, key=lambda pair: pair[1].sum())
    rng, first = np.random.default_rng(0), round(count * (1 - _VISIT_SHARE))
    noise = rng.normal(0, _NOISE, (2 * _SIZE[1], _SIZE[0], 1)).astype(np.float32)
    for at in range(count):
        frame = ground.copy()
        if at >= first:
            covered = np.roll(shape, 3 * (at - first), axis=1)
            frame[covered] = np.roll(visitor, 3 * (at - first), axis=1)[covered]
        yield (frame + noise[rng.integers(_SIZE[1]) :][: _SIZE[1]]).clip(0, 255).astype(np.uint8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("video", nargs="?", type=Path)
    parser.add_argument("--dvr-scan", default=shutil.which("dvr-scan"))
    parser.add_argument("--seconds", type=int, default=240, help="the length of the video that is made")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        video, out = given.video or Path(scratch, "quiet.mp4"), Path(scratch, "out")
        if not given.video:
            write_film(video, quiet_frames(given.seconds * _RATE), _RATE)
        times = {"rpca": timed(rpca("detect-outliers", video, "--masks", "objects", "-o", out))}
        with (out / "frames.csv").open(encoding="utf-8-sig") as table:
            verdicts = [row["verdict"] for row in csv.DictReader(table)]
        if given.dvr_scan:
            times["DVR-Scan"] = timed([given.dvr_scan, "-i", video, "--scan-only", "-q"])
    print(f"{len(verdicts)} frames, {verdicts.count('objects')} with objects\n")
    print("| | wall, s | CPU, s |\n|---|---|---|")
    for name, (wall, cpu) in times.items():
        print(f"| {name} | {wall:.1f} | {cpu:.1f} |")
    if given.dvr_scan:
        wall, cpu = np.divide(*times.values())
        print(f"| share | {wall:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
