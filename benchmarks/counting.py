"""How well tracks count made-up crowds, what tracking adds to a run, and how long `count` takes.

    python -m benchmarks.counting [--video FILE] [--boxes 1000000]

Without a video, one is made in which something moves in every frame. Times are the processor's.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks import crowds
from benchmarks.crowds import Crowd
from benchmarks.markdown import print_table
from benchmarks.processes import measure, rpca
from rpca_cli.frames import read_image
from rpca_cli.outputs.counting import totals
from rpca_cli.results.catalogue import Catalogue
from rpca_cli.results.catalogue.derive import renumber

CROWDS = {
    "a quiet path": Crowd(arrivals=0.1),
    "a busy path": Crowd(),
    "a crowd": Crowd(arrivals=0.8),
    "a fast road": Crowd(speed=400, arrivals=0.6),
    "a busy path, with four times the faults": Crowd(faults=0.2),
    "a busy path, at 2 frames a second": Crowd(rate=2),
}


def accuracy(crowd: Crowd) -> list[int]:
    """The passers-by, the individuals counted, and the crossings that are too many or too few."""
    frames, true = crowds.walks(crowd, 600, seed=7)
    results, crossed = crowds.results_of(Path(), frames, crowd.rate), Counter[str]()
    for total in totals(results, [crowds.LINE]):
        crossed[total.direction] += total.count
    individuals = sum(total.count for total in totals(results))
    return [sum(true.values()), individuals, sum(abs(crossed[way] - true[way]) for way in true)]


def busy_video(path: Path) -> Path:
    import av

    first = min((Path(__file__).parents[1] / "sample_data/frames").iterdir())
    scene, rng = cv2.resize(read_image(first), (crowds.WIDTH, crowds.HEIGHT)), np.random.default_rng(0)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", rate=15, width=crowds.WIDTH, height=crowds.HEIGHT)
        for blobs in crowds.walks(Crowd(faults=0, has_post=False), 120, seed=1)[0]:
            picture = cv2.add(scene, rng.integers(0, 4, scene.shape, np.uint8))
            for one in blobs:
                cv2.rectangle(picture, (one.x, one.y, one.width, one.height), (200, 40, 60), -1)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    return path


def tracking_share(video: Path, folder: Path) -> list[str]:
    """Tracking is timed by doing it again, which also reads and writes the rows again."""
    run = measure(rpca("detect-outliers", video, "--masks", "none", "-o", folder)).cpu_seconds
    catalogue = Catalogue.snapshot(folder)
    with catalogue.writing():
        catalogue.execute("DELETE FROM tracks")
        catalogue.execute("UPDATE events SET individuals = NULL")
        began = time.process_time()
        renumber(catalogue)
    tracking = time.process_time() - began
    return [video.name, f"{run:.1f} s", f"{tracking:.2f} s", f"{tracking / (run - tracking):.1%}"]


def count_costs(folder: Path, boxes: int) -> Iterator[list[str]]:
    frames, _ = crowds.walks(Crowd(arrivals=0.8), 300, seed=1)
    frames += [[]] * 60
    frames *= -(-boxes // sum(map(len, frames)))
    crowds.results_of(folder, frames, 15).catalogue.store()
    for options in ("--per 1h", "--per 1h --line 320,0,320,360 --line 0,200,640,200"):
        cost = measure(rpca("count", folder, *options.split()))
        yield [
            f"{sum(map(len, frames)):,}",
            f"`{options}`",
            f"{cost.cpu_seconds:.1f} s",
            f"{cost.megabytes:.0f} MB",
        ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", type=Path)
    parser.add_argument("--boxes", type=int, default=1_000_000)
    asked = parser.parse_args()
    rows = ([name, *accuracy(crowd)] for name, crowd in CROWDS.items())
    print_table(["ten minutes of", "passers-by", "individuals", "crossings too many or too few"], rows)
    with tempfile.TemporaryDirectory() as scratch:
        share = tracking_share(asked.video or busy_video(Path(scratch, "busy.mp4")), Path(scratch, "video"))
        print_table(["video", "the run", "tracking", "added"], [share])
        print_table(["boxes", "`count`", "time", "memory"], count_costs(Path(scratch, "many"), asked.boxes))
