"""COCO's format for object detection, with polygons: https://cocodataset.org/#format-data"""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import Any

import numpy as np

from rpca_cli.core.execution import Executor
from rpca_cli.core.records import Blob
from rpca_cli.outputs.export.findings import Finding, FoundFile
from rpca_cli.outputs.export.polygons import polygons_of, split_mask
from rpca_cli.results.catalogue.scratch import Scratch

_NO_KIND = "object"
_Item = dict[str, Any]
_Traced = tuple[int, Finding, list[_Item], bool]


def coco_members(
    files: Iterable[FoundFile], detector: str, executor: Executor, warn: Callable[[str], None]
) -> Iterator[tuple[str, Any]]:
    categories = {_NO_KIND: 1}
    yield "info", {"description": f"Objects found by {detector}"}
    yield "licenses", []
    with (
        Scratch[_Item]() as images,
        Scratch[_Item]() as videos,
        executor.map(_shapes, _occupied(files, images, videos, warn)) as traced,
    ):
        yield "annotations", _annotations(traced, categories, warn)
        yield "images", iter(images)
        if any(videos):
            yield "videos", iter(videos)
    listed = [{"id": number, "name": name, "supercategory": ""} for name, number in categories.items()]
    yield "categories", listed


def _occupied(
    files: Iterable[FoundFile], images: Scratch[_Item], videos: Scratch[_Item], warn: Callable[[str], None]
) -> Iterator[tuple[int, FoundFile, Finding]]:
    """The frames with objects, each with its image's id. It fills `images` and `videos` on the way.

    An image without annotations is an empty one, so frames that may not be are left out.
    """
    image_ids, video_ids, doubtful, first = count(1), count(1), 0, ""
    for file in files:
        video = None
        for finding in file.findings:
            if finding.doubt:
                doubtful, first = doubtful + 1, first or f"{file.path} ({finding.doubt})"
                continue
            if finding.row.index is not None and video is None:
                video = next(video_ids)
                videos.add("", {"id": video, "file_name": file.path})
            image = next(image_ids)
            images.add("", _image(image, file, finding, video))
            if finding.objects:
                yield image, file, finding
    if doubtful:
        warn(f"frames left out because COCO would call them empty: {doubtful}, from {first}")


def _annotations(
    traced: Iterable[_Traced], categories: dict[str, int], warn: Callable[[str], None]
) -> Iterator[_Item]:
    """It adds to `categories` those that it meets."""
    ids, without_masks = count(1), 0
    for image, finding, shapes, has_mask in traced:
        without_masks += not has_mask
        for box, its_kind, shape in zip(finding.objects, finding.kinds, shapes, strict=True):
            kind, source = (its_kind.name, its_kind.source) if its_kind else ("", "")
            category = categories.setdefault(kind or box.object_class or _NO_KIND, len(categories) + 1)
            said = {"class": box.object_class, "kind": kind, "kind_source": source}
            place = {"id": next(ids), "image_id": image, "category_id": category}
            yield {**place, **shape, "iscrowd": 0, "attributes": said}
    if without_masks:
        warn(
            "frames without a mask, or that only your labels call occupied, "
            f"get rectangles as outlines: {without_masks}"
        )


def _image(number: int, file: FoundFile, finding: Finding, video: int | None) -> _Item:
    row = finding.row
    image = {"id": number, "file_name": file.path, "width": finding.width, "height": finding.height}
    if video:
        image |= {"file_name": f"{file.prefix}{row.name}.png", "video_id": video, "frame_id": row.index}
    if row.time:
        image["date_captured"] = row.time[:19].replace("T", " ")
    if row.label:
        image["label"] = row.label
    if row.given.columns:
        image["columns"] = row.given.cells()
    return image


def _shapes(task: tuple[int, FoundFile, Finding]) -> _Traced:
    """Adds each object's box, polygons, area and score, and whether the polygons are from a mask."""
    image, file, finding = task
    mask = file.results.mask(finding.row.name)
    if mask is None or mask.shape != (finding.height, finding.width) or not mask.any():
        return image, finding, [_shape(box, None) for box in finding.objects], False
    pieces = zip(finding.objects, split_mask(mask, finding.objects), strict=True)
    return image, finding, [_shape(box, piece) for box, piece in pieces], True


def _shape(box: Blob, pixels: np.ndarray | None) -> _Item:
    right, bottom = box.x + box.width, box.y + box.height
    polygons, area = [[box.x, box.y, right, box.y, right, bottom, box.x, bottom]], box.width * box.height
    if pixels is not None and pixels.any():
        polygons, area = polygons_of(pixels, (box.x, box.y)), int(np.count_nonzero(pixels))
    return {
        "bbox": [box.x, box.y, box.width, box.height],
        "segmentation": polygons,
        "area": area,
        "score": round(box.score, 4),
    }
