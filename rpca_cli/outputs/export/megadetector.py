"""MegaDetector's output format, version 1.6: https://lila.science/megadetector-output-format

It also keeps to what Timelapse's reader needs (src/Timelapse/Recognition in its source):

- A failure has no `detections`. The format also allows null, on which Timelapse fails.
- Timelapse lists a failure as empty, so a frame that may hold something gets a detection.
- It refuses a file whose first classification has the name of a detection category.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import zip_longest
from typing import Any

from rpca_cli.frames.formats import VIDEOS, suffix_of
from rpca_cli.outputs.export.findings import THRESHOLD, Finding, FoundFile
from rpca_cli.results.catalogue import StoredFrame

# The first three are MegaDetector's. What has no class is an animal, since other tools look for that name.
_CATEGORIES = {"animal": "1", "person": "2", "vehicle": "3", "other": "4", "unsure": "5"}
_CONSERVATIVE_THRESHOLD = 0.25
_UNKNOWN_RATE = 1.0


def megadetector_members(files: Iterable[FoundFile], detector: str) -> Iterator[tuple[str, Any]]:
    kinds: dict[str, str] = {}
    thresholds = {
        "typical_detection_threshold": THRESHOLD,
        "conservative_detection_threshold": _CONSERVATIVE_THRESHOLD,
    }
    yield "detection_categories", {number: name for name, number in _CATEGORIES.items()}
    yield "images", (_entry(file, kinds) for file in files)
    info = {"format_version": "1.6", "detector": detector, "detector_metadata": thresholds}
    if kinds:
        info |= {"classifier": detector, "classifier_metadata": {"typical_classification_threshold": 0.5}}
        yield "classification_categories", {number: name for name, number in kinds.items()}
    yield "info", info


def _entry(file: FoundFile, kinds: dict[str, str]) -> dict[str, Any]:
    """One file. A video that shows nothing is a failure if any frame is, since it may not be empty."""
    detections: list[dict[str, Any]] = []
    processed, faults, ends = [], [], list[StoredFrame]()
    for finding in file.findings:
        row = finding.row
        if row.fault:
            faults.append(finding.doubt)
            continue
        detections += _detections(finding, kinds)
        processed.append(row.index)
        ends = [ends[0] if ends else row, row]
    entry: dict[str, Any] = {"file": file.path}
    if row.index is not None or suffix_of(file.path) in VIDEOS:
        entry |= {"frame_rate": _frame_rate(ends), "frames_processed": processed}
    elif row.label:
        entry["label"] = row.label
    if row.index is None and row.given.columns:
        entry["columns"] = row.given.cells()
    if faults and not any(one["conf"] >= THRESHOLD for one in detections):
        count = f"{len(faults)} of {len(faults) + len(processed)} frames, the first " * (
            row.index is not None
        )
        return {**entry, "failure": count + faults[0]}
    return {**entry, "detections": detections}


def _detections(finding: Finding, kinds: dict[str, str]) -> Iterator[dict[str, Any]]:
    boxes = finding.objects
    if finding.doubt:
        suspects = finding.row.blobs or (finding.whole_frame(THRESHOLD),)
        boxes = tuple(
            replace(box, score=max(box.score, THRESHOLD), object_class="unsure") for box in suspects
        )
    named = zip_longest([*boxes, *finding.near_misses], finding.kinds)
    for box, its_kind in sorted(named, key=lambda pair: -pair[0].score):
        kind = its_kind.name if its_kind else ""
        category = _CATEGORIES.get(kind.casefold()) or _CATEGORIES[box.object_class or "animal"]
        detection = {"category": category, "conf": round(box.score, 4), "bbox": finding.shares(box)}
        if finding.row.index is not None:
            detection["frame_number"] = finding.row.index
        if its_kind and kind.casefold() not in _CATEGORIES:
            number = kinds.setdefault(kind, str(len(kinds) + 1))
            detection["classifications"] = [[number, round(its_kind.confidence, 4)]]
        yield detection


def _frame_rate(ends: list[StoredFrame]) -> float:
    """The mean rate, from the times of the first and the last frame that were read."""
    with suppress(ValueError, ZeroDivisionError, TypeError):
        first, last = ends
        seconds = (datetime.fromisoformat(last.time) - datetime.fromisoformat(first.time)).total_seconds()
        rate = ((last.index or 0) - (first.index or 0)) / seconds
        return float(f"{rate:.5g}") if rate > 0 else _UNKNOWN_RATE
    return _UNKNOWN_RATE
