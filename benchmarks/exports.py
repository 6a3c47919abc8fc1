"""The time and peak memory of exporting a survey, as its frames grow. They are rows without pictures.

python -m benchmarks.exports [--cameras 100] [--frames 1000 10000]
"""

import argparse
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.markdown import print_table
from benchmarks.processes import measure, rpca
from benchmarks.rows import enter_still
from rpca_cli.core.records import Blob, FrameResult, Verdict
from rpca_cli.results.catalogue import Catalogue, Label, labels
from rpca_cli.results.catalogue.derive import derive

OUTPUTS = {
    "camtrapr": "tables",
    "camtrap-dp": "package",
    "megadetector": "md.json",
    "coco": "coco.json",
    "labels": "labels.csv",
}
_START = datetime(2025, 1, 1)


def write_results(folder: Path, frames: int, **run: object) -> None:
    """Bursts of three each hour. A third have an animal, and a tenth of those frames a label."""
    catalogue, given = Catalogue.empty(folder), {}
    with catalogue.writing():
        for number in range(frames):
            time = _START + timedelta(hours=number // 3, seconds=number % 3)
            name, content = f"IMG_{number:06}", f"1-{number:016x}"
            blobs = (Blob(10, 10, 40, 30, 900, 0.9, "animal"),) if number % 9 < 3 else ()
            verdict = Verdict.OBJECTS if blobs else Verdict.EMPTY
            known = {"width": 640, "height": 480, "time_source": "metadata", "timestamp": time.timestamp()}
            row = FrameResult(f"{name}.JPG", name, time.isoformat(), verdict, blobs=blobs, **known)
            enter_still(catalogue, "cards", row, content, time.timestamp())
            if number % 27 == 0:
                given[content] = Label(kinds=((f"kind {number % 7}", None),))
        derive(catalogue)
        labels.store(catalogue, given, "benchmark")
        catalogue.notes.run = {"inputs": [], "model": None, "output": str(folder), **run}
    catalogue.store()
    catalogue.close()


def write_survey(root: Path, cameras: int, frames: int) -> None:
    names = [f"camera-{number:03}" for number in range(cameras)]
    write_results(root / "results", 0, cameras=names)
    write_results(root / "results" / names[0], frames)
    for name in names[1:]:
        shutil.copytree(root / "results" / names[0], root / "results" / name)
    rows = [f"{name},2025-01-01,,51.5,4.25,Europe/Brussels,+1h\n" for name in names]
    (root / "deployments.csv").write_text(
        "camera,start,end,latitude,longitude,timezone,clock_offset\n" + "".join(rows)
    )


def costs(cameras: int, frames: int) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_survey(root, cameras, frames)
        export = "export", root / "results", "--deployments", root / "deployments.csv"
        found = [measure(rpca(*export, "--to", to, "-o", root / output)) for to, output in OUTPUTS.items()]
    return [f"{cost.megabytes:.0f} MB, {cost.seconds:.0f} s" for cost in found]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=100)
    parser.add_argument("--frames", type=int, nargs="+", default=[1000, 10_000], help="of each camera")
    asked = parser.parse_args()
    rows = ([f"{asked.cameras} × {frames:,}", *costs(asked.cameras, frames)] for frames in asked.frames)
    print_table(["frames", *OUTPUTS], rows)
