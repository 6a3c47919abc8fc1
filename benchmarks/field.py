"""Outdoor cameras: the occupied frames kept, the empty ones dropped, and the boxes' F-measure.

    python -m benchmarks.field DATA [--method M] [--split train|validation|test]... [--without STAGE...]

The cameras are those of training/manifest.toml that have a labels.csv. Counts are pooled over the cameras
of one folder and split. Boxes match one to one from an intersection over union of a half. With --folds, each
camera is judged by the recogniser and the scorer that `training.heads --folds` trained without it.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

from benchmarks.ablations import STAGES, without
from benchmarks.markdown import print_table
from rpca_cli.cli import run
from rpca_cli.core.records import Blob, Verdict, class_of
from rpca_cli.models.scene.features import recogniser, scoring
from rpca_cli.results.catalogue import Results
from training.sources import MANIFEST, Source, read_manifest
from training.tokens import cached_tokens


def overlap(box: list[int], blob: Blob) -> float:
    x, y, width, height = box
    across = max(min(x + width, blob.x + blob.width) - max(x, blob.x), 0)
    down = max(min(y + height, blob.y + blob.height) - max(y, blob.y), 0)
    return across * down / (width * height + blob.width * blob.height - across * down)


def count(camera: Source, method: str) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        if code := run(
            [
                "detect-outliers",
                str(camera.folder / "frames"),
                "-o",
                folder,
                "--method",
                method,
                "--masks",
                "none",
                "-q",
            ]
        ):
            sys.exit(code)
        rows = {row.frame: row for row in Results.open(Path(folder)).frames()}
    counts, boxes = Counter(cameras=1), camera.boxes()
    for label in camera.table("labels.csv"):
        row = rows[label["frame"]]
        counts[label["label"]] += 1
        counts[f"{label['label']} dropped"] += row.verdict == Verdict.EMPTY
        if label["label"] == "occupied" and (wanted := camera.class_of(label.get("kind", ""))):
            counts["classed"] += 1
            counts["right class"] += class_of(row.blobs) == wanted
        if (camera.folder / "boxes.csv").exists():
            left = list(row.blobs)
            counts["boxes"] += len(left) + len(boxes[row.frame])
            for box in boxes[row.frame]:
                best = max(left, key=lambda blob: overlap(box, blob), default=None)
                if best and overlap(box, best) >= 0.5:
                    left.remove(best)
                    counts["matched"] += 1
    return counts


def figures(counts: Counter[str]) -> list[str]:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.2f} ({part}/{whole})" if whole else ""

    return [
        share(counts["occupied"] - counts["occupied dropped"], counts["occupied"]),
        share(counts["empty dropped"], counts["empty"]),
        f"{2 * counts['matched'] / counts['boxes']:.2f}" if counts["boxes"] else "",
        share(counts["right class"], counts["classed"]),
    ]


@contextmanager
def heads_in(folder: Path) -> Iterator[None]:
    def forget() -> None:
        recogniser._layers.cache_clear()
        scoring._session.cache_clear()

    with ExitStack() as stack:
        for module in recogniser, scoring:
            stack.enter_context(patch.object(module, "WEIGHTS", folder / module.WEIGHTS.name))
        stack.callback(forget)
        forget()
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument("--method", choices=("auto", "deep", "pixels"), default="auto")
    parser.add_argument("--split", action="append", choices=("train", "validation", "test"))
    parser.add_argument("--without", nargs="+", default=[], choices=STAGES, help="switch off each in turn")
    parser.add_argument("--work", type=Path, help="keep the transformer's tokens here, as training does")
    parser.add_argument("--folds", type=Path, help="the folder `folds` of training's --work")
    options = parser.parse_args()
    cameras = [
        camera
        for camera in read_manifest(options.data, options.manifest)
        if camera.table("labels.csv") and camera.split in (options.split or [camera.split])
    ]
    totals: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for stage in ["", *options.without]:
        for camera in cameras:
            with (
                cached_tokens(options.work) if options.work else nullcontext(),
                without(stage) if stage else nullcontext(),
                heads_in(options.folds / str(camera.fold)) if options.folds else nullcontext(),
            ):
                totals[camera.split, camera.folder.parent.name, stage] += count(camera, options.method)
    rows = ([*key, counts["cameras"], *figures(counts)] for key, counts in sorted(totals.items()))
    columns = "occupied kept", "empty dropped", "boxes, F", "right class"
    print_table(["split", "suite", "without", "cameras", *columns], rows)


if __name__ == "__main__":
    main()
