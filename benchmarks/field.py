"""Outdoor cameras: the occupied frames kept, the empty ones dropped, and how well objects are outlined.

    python -m benchmarks.field DATA [--method M] [--split train|validation|test]... [--without STAGE...]

The cameras are those of training/manifest.toml that have a labels.csv. Counts are pooled over the cameras
of one folder and split. Boxes match one to one from an intersection over union of a half. With --work, masks
and counts are also scored against the teachers' outlines there, on the frames that they outlined whole.
"""

import argparse
import sys
import tempfile
from collections import Counter, defaultdict
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from benchmarks.ablations import STAGES, without
from benchmarks.labelled import is_background, is_object
from benchmarks.markdown import print_table
from rpca_cli.cli import run
from rpca_cli.core.records import Verdict, class_of
from rpca_cli.frames import read_image
from rpca_cli.outputs.evaluation.boxes import matches
from rpca_cli.results.catalogue import Results, StoredFrame
from training.sources import FIRST_OBJECT, MANIFEST, Source, read_manifest
from training.tokens import cached_tokens

_COLUMNS = "occupied kept", "empty dropped", "boxes, F", "right class", "masks, IoU", "right count"


def count(camera: Source, method: str, work: Path | None) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        if code := run(
            ["detect-outliers", str(camera.folder / "frames"), "-o", folder, "--method", method, "-q"]
        ):
            sys.exit(code)
        with Results.open(Path(folder)) as results:
            rows = {row.frame: row for row in results.frames()}
        counts = _against_labels(camera, rows)
        for row in rows.values():
            if work and (outlined := camera.outline_path(work, Path(row.frame))).exists():
                mask = read_image(Path(folder, "masks", f"{row.name}.png")) > 0
                counts.update(_against_outlines(row, mask, read_image(outlined)))
    return counts


def _against_labels(camera: Source, rows: dict[str, StoredFrame]) -> Counter[str]:
    counts, boxes = Counter(cameras=1), camera.boxes()
    for label in camera.table("labels.csv"):
        row = rows[label["frame"]]
        counts[label["label"]] += 1
        counts[f"{label['label']} dropped"] += row.verdict == Verdict.EMPTY
        if label["label"] == "occupied" and (wanted := camera.class_of(label.get("kind", ""))):
            counts["classed"] += 1
            counts["right class"] += class_of(row.blobs) == wanted
        if (camera.folder / "boxes.csv").exists():
            counts["boxes"] += len(row.blobs) + len(boxes[row.frame])
            counts["matched"] += matches(boxes[row.frame], [(b.x, b.y, b.width, b.height) for b in row.blobs])
    return counts


def _against_outlines(row: StoredFrame, mask: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    true = is_object(labels)
    if not (true | is_background(labels)).all():
        return {}
    objects = len(np.unique((labels[true] - FIRST_OBJECT) % 10))
    return {
        "outlined": 1,
        "overlap": (true & mask).sum() / (true | mask).sum(),
        "counted": objects == len(row.blobs),
    }


def figures(counts: Counter[str]) -> list[str]:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.2f} ({part}/{whole})" if whole else ""

    return [
        share(counts["occupied"] - counts["occupied dropped"], counts["occupied"]),
        share(counts["empty dropped"], counts["empty"]),
        f"{2 * counts['matched'] / counts['boxes']:.2f}" if counts["boxes"] else "",
        share(counts["right class"], counts["classed"]),
        f"{counts['overlap'] / counts['outlined']:.2f}" if counts["outlined"] else "",
        share(counts["counted"], counts["outlined"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--manifest", type=Path, default=MANIFEST)
    parser.add_argument("--method", choices=("auto", "deep", "pixels"), default="auto")
    parser.add_argument("--split", action="append", choices=("train", "validation", "test"))
    parser.add_argument("--without", nargs="+", default=[], choices=STAGES, help="switch off each in turn")
    parser.add_argument("--work", type=Path, help="training's folder, with its outlines and kept tokens")
    options = parser.parse_args()
    cameras = [
        camera
        for camera in read_manifest(options.data, options.manifest)
        if camera.table("labels.csv")
        and not camera.is_loose
        and camera.split in (options.split or [camera.split])
    ]
    totals: defaultdict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for stage in ["", *options.without]:
        for camera in cameras:
            with (
                cached_tokens(options.work) if options.work else nullcontext(),
                without(stage) if stage else nullcontext(),
            ):
                counts = count(camera, options.method, options.work)
            totals[camera.split, camera.folder.parent.name, stage].update(counts)
    rows = ([*key, counts["cameras"], *figures(counts)] for key, counts in sorted(totals.items()))
    print_table(["split", "suite", "without", "cameras", *_COLUMNS], rows)


if __name__ == "__main__":
    main()
