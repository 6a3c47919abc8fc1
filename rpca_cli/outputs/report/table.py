"""Frames' facts as scripts/frames.js takes them. Columns compress several times better than rows."""

import gzip
import json
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence, Set
from typing import Any

from rpca_cli.core.records import Blob, Size, Verdict
from rpca_cli.frames.formats import is_filmed
from rpca_cli.outputs.report.camera import CameraReport
from rpca_cli.outputs.report.frame_images import plane
from rpca_cli.outputs.report.priority import appeals
from rpca_cli.outputs.report.proposals import names_given, proposal_for
from rpca_cli.results.catalogue import Label
from rpca_cli.results.catalogue.review_queries import ShownFrame

_BOXES_PER_FRAME = (12, 3, 1, 0)


def table_of(
    camera: CameraReport,
    frames: Sequence[ShownFrame],
    revision: int = 0,
    events: Set[int | None] | None = None,
    most_boxes: int = _BOXES_PER_FRAME[0],
) -> dict[str, Any]:
    """`frames` follow each other in time. `events` are the ids of those that they hold whole, if not all."""
    usual, sizes = plane(camera.images.shape), dict[Size, int]()
    interval = camera.results.run.get("settings", {}).get("interval")
    times = [time.isoformat(timespec="seconds") if time else "" for time in map(camera.time_of, frames)]
    found = [() if frame.judged == Verdict.EMPTY else frame.blobs for frame in frames]
    # A box that the labels taught it to ignore is shown as a near miss.
    missed = [frame.near_misses + (frame.blobs if frame.judged == Verdict.EMPTY else ()) for frame in frames]
    columns = {
        "id": [frame.id for frame in frames],
        "frame": [frame.frame for frame in frames],
        "content": [frame.key for frame in frames],
        "time": times,
        "fileTime": ["" if time else frame.time[:19] for frame, time in zip(frames, times, strict=True)],
        "video": [frame.file if is_filmed(frame.file, interval) else "" for frame in frames],
        "offset": [frame.offset for frame in frames],
        "judged": [frame.judged for frame in frames],
        "score": [round(frame.score, 3) for frame in frames],
        "reason": [camera.told(frame.reason) for frame in frames],
        "objects": [len(blobs) for blobs in found],
        "boxes": [_largest(blobs, most_boxes) for blobs in found],
        "nearMisses": [_largest(blobs, most_boxes) for blobs in missed],
        "size": [
            sizes.setdefault((frame.height or usual[0], frame.width or usual[1]), len(sizes))
            for frame in frames
        ],
        "eventNumber": [frame.event_number for frame in frames],
        "objectClass": [frame.object_class for frame in frames],
        "guesses": [[kind.name for kind in frame.guesses] for frame in frames],
        "confidence": [
            round(min((kind.confidence for kind in frame.guesses), default=0), 2) for frame in frames
        ],
        "isReboxed": [frame.is_reboxed for frame in frames],
        "isSilenced": [frame.is_silenced for frame in frames],
        "given": [label_of(frame.given) for frame in frames],
    }
    listed = _events([frame for frame in frames if frame.event and (events is None or frame.event in events)])
    return {"columns": columns, "sizes": list(sizes), "events": listed, "revision": revision}


def _events(frames: Sequence[ShownFrame]) -> list[dict[str, Any]]:
    bests, labels = [frame for frame in frames if frame.best_of], defaultdict(list)
    for frame in frames:
        labels[frame.event].append(frame.given)
    appeal = appeals(bests)
    return [
        {
            "number": best.event_number,
            "best": best.id,
            "appeal": round(appeal[best.id], 5),
            "proposal": proposal_for(best, names_given(labels[best.event])),
        }
        for best in bests
    ]


def label_of(given: Label) -> dict[str, Any] | None:
    """As scripts/labels.js has it."""
    if not given.label:
        return None
    kinds = [list(counted) for counted in given.kinds or ()]
    return {"label": given.label, "objectClass": given.object_class, "nobody": given.nobody, "kinds": kinds}


def packed(data: object) -> str:
    """Base64 of gzipped JSON."""
    text = json.dumps(data, separators=(",", ":"))
    return b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()


def packed_table(camera: CameraReport, frames: Sequence[ShownFrame], room: float) -> str:
    """Each frame's smaller boxes are left out until it fits in `room` bytes."""
    for most in _BOXES_PER_FRAME:
        if len(table := packed(table_of(camera, frames, most_boxes=most))) <= room:
            break
    return table


def _largest(boxes: Sequence[Blob], most: int) -> list[tuple[int, int, int, int]]:
    return [(box.x, box.y, box.width, box.height) for box in sorted(boxes, key=lambda box: -box.area)[:most]]
