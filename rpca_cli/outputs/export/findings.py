"""What MegaDetector's format and COCO both say of a frame: its file and its boxes."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.frames.naming import as_text
from rpca_cli.outputs.export.request import Cameras
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.label_rows import Kind, kinds_of_objects
from rpca_cli.results.catalogue.survey_queries import File

THRESHOLD = 0.5
"""Objects score at least this, and near misses less."""

_HIGHEST_MISS = 0.499
_LEAST_MISS = 0.1


@dataclass(frozen=True)
class Finding:
    """A frame after its label. `kinds` has one for each of its `objects`.

    `doubt` says why a frame that has no objects cannot be called empty.
    """

    row: StoredFrame
    width: int
    height: int
    objects: tuple[Blob, ...] = ()
    near_misses: tuple[Blob, ...] = ()
    doubt: str = ""
    kinds: tuple[Kind | None, ...] = ()

    def whole_frame(self, score: float, object_class: str = "") -> Blob:
        """The box of something whose place is not known."""
        return Blob(0, 0, self.width, self.height, self.width * self.height, score, object_class)

    def shares(self, box: Blob) -> list[float]:
        """Left, top, width and height, as shares of the frame's."""
        width, height = self.width, self.height
        return [
            round(one, 6) for one in (box.x / width, box.y / height, box.width / width, box.height / height)
        ]


class FoundFile(NamedTuple):
    """`path` is below the input, or else that of a collected copy. `findings` can be read once."""

    prefix: str
    results: Results
    path: str
    findings: Iterator[Finding]


def found_files(cameras: Cameras, counts: Counter[str]) -> Iterator[FoundFile]:
    """It adds to `counts` the `frames`, `objects`, `unjudged` frames and `labels` that are read."""

    def counted(frame: StoredFrame, results: Results) -> Finding:
        finding = finding_of(frame, results)
        counts["frames"] += 1
        counts["objects"] += len(finding.objects)
        counts["unjudged"] += bool(finding.doubt)
        counts["labels"] += bool(frame.label)
        return finding

    for prefix, results in cameras:
        lost = 0
        for file in survey_queries.files(results.catalogue, cameras.progress):
            if path := path_of(file, prefix, results):
                yield FoundFile(prefix, results, path, (counted(one, results) for one in file.frames))
            else:
                lost += not file.first.fault
        if lost:
            cameras.warn(f"{results.folder}: overwritten files that have no copy are left out: {lost}")


def path_of(file: File, prefix: str, results: Results) -> str | None:
    """The path by which an export names a file. One that was overwritten goes by its copy, or by None."""
    row = file.first
    if not file.is_shared:
        return prefix + row.file
    original, found = results.original(row), results.locate(row)
    if found and found.path != original.path and found.index == row.index:
        return as_text(os.path.abspath(found.path))  # noqa: PTH100 (links are kept)
    if file.is_latest if not row.content or not os.path.lexists(original.path) else found == original:
        return prefix + row.file
    return None


def finding_of(row: StoredFrame, results: Results) -> Finding:
    height, width = (results.run.get("shape") or (1, 1))[:2]
    finding = Finding(row, row.width or width, row.height or height)
    if row.has_objects:
        least = 1.0 if row.label == "occupied" else THRESHOLD
        boxes = row.blobs or (finding.whole_frame(row.score, row.object_class),)
        objects = tuple(replace(box, score=max(box.score, least)) for box in boxes)
        known = {kind.name: kind for kind in row.kinds if kind.name != "unknown"}
        kinds = list(map(known.get, kinds_of_objects(boxes, row.kinds)))
        # A kind that the user named must not get lost for want of its own box.
        unplaced = [kind for kind in known.values() if kind not in kinds and kind.source == "label"]
        objects += (finding.whole_frame(least, row.given_class),) * len(unplaced)
        return replace(finding, objects=objects, kinds=(*kinds, *unplaced))
    if row.verdict != Verdict.EMPTY:
        return replace(finding, doubt=f"{row.verdict}: {row.reason}" if row.reason else str(row.verdict))
    if row.label:
        return finding
    misses = row.near_misses or ((finding.whole_frame(row.score),) if row.score >= _LEAST_MISS else ())
    return replace(
        finding, near_misses=tuple(replace(box, score=min(box.score, _HIGHEST_MISS)) for box in misses)
    )
