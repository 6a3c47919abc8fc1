"""The frames that a user looks at until 99% of the occupied ones are kept: in the queue, and by score.

    python -m benchmarks.review_effort DATA [--method M] [--camera FOLDER]...

The cameras are the folders below DATA with a labels.csv that training/manifest.toml does not train on. The
user gives the true labels, and each teaches before the next. An event whose best frame is occupied takes one
look; before any other is labelled, each of its frames takes one. By score, nothing is learnt, and the user
goes down from the highest: through all frames, or through those called empty alone.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from benchmarks.markdown import print_table
from rpca_cli.cli import run
from rpca_cli.core.records import Verdict
from rpca_cli.outputs.review.queue import queue
from rpca_cli.results.catalogue import Label, Results, StoredFrame, labels, review_queries
from rpca_cli.results.sync import labelling
from training.sources import MANIFEST, Source, read_manifest

_MOST_LOST = 0.01


def lost(rows: Iterable[StoredFrame], truth: Mapping[str, str]) -> int:
    return sum(row.verdict == Verdict.EMPTY and truth.get(row.frame) == "occupied" for row in rows)


def by_score(rows: list[StoredFrame], truth: Mapping[str, str], allowed: int) -> int:
    ranked = sorted(rows, key=lambda row: -row.score)
    misses = [looks for looks, row in enumerate(ranked, 1) if lost([row], truth)]
    return misses[-allowed - 1] if len(misses) > allowed else 0


def by_queue(results: Results, truth: Mapping[str, str], allowed: int) -> int:
    catalogue, looks = results.catalogue, 0
    while lost(results.frames(), truth) > allowed:
        best = queue(catalogue, 1)[0].frame
        span = review_queries.event_span(catalogue, best.event) if best.event else [best]
        frames = [frame for frame in span if frame.event == best.event and not frame.given.label]
        if truth.get(best.frame) == "occupied":
            given, looks = {frame.key: Label("occupied") for frame in frames}, looks + 1
        else:
            given = {frame.key: Label(truth.get(frame.frame, "unsure")) for frame in frames}
            looks += len(frames)
        labels.store(catalogue, given, "review")
        labelling.teach_and_publish(results.folder, print)
    return looks


def play(folder: Path, truth: Mapping[str, str]) -> list[int]:
    """The frames, the occupied ones, those of them called empty, and the looks in each order."""
    with Results.open(folder, live=True) as results:
        rows = list(results.frames())
        occupied = sum(truth.get(row.frame) == "occupied" for row in rows)
        allowed, empty = int(_MOST_LOST * occupied), [row for row in rows if row.verdict == Verdict.EMPTY]
        plain = [by_score(some, truth, allowed) for some in (rows, empty)]
        return [len(rows), occupied, lost(rows, truth), *plain, by_queue(results, truth, allowed)]


def measure(camera: Path, method: str) -> list[int]:
    truth = {row["frame"]: row["label"] for row in Source("", camera, "", 0, ()).table("labels.csv")}
    with tempfile.TemporaryDirectory() as folder:
        if code := run(["detect-outliers", str(camera / "frames"), "-o", folder, "--method", method, "-q"]):
            sys.exit(code)
        return play(Path(folder), truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument("--method", choices=("auto", "deep", "pixels"), default="auto")
    parser.add_argument("--camera", type=Path, action="append", help="these folders below DATA instead")
    options = parser.parse_args()
    if not (cameras := [options.data / camera for camera in options.camera or ()]):
        trained = {
            one.folder for one in read_manifest(options.data, options.manifest) if one.split == "train"
        }
        cameras = sorted({table.parent for table in options.data.glob("**/labels.csv")} - trained)
    totals: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros(6, int))
    for camera in cameras:
        figures = measure(camera, options.method)
        print(camera.relative_to(options.data), *figures, file=sys.stderr, flush=True)
        totals[camera.parent.name] += figures
    totals["all"] = np.sum(list(totals.values()), axis=0)
    columns = [
        "cameras",
        "frames",
        "occupied",
        "missed at first",
        "by score",
        "by score, empty only",
        "queue",
    ]
    print_table(columns, ([name, *figures] for name, figures in totals.items()))


if __name__ == "__main__":
    main()
