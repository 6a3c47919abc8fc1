"""The report as a folder: a page for each camera, and a picture of every frame.

Once a card is wiped, a site's picture may be the last one of its frame. So none is ever removed, unless a
new one of that frame takes its place.
"""

import os
from collections import namedtuple
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple
from itertools import chain, islice, product
from pathlib import Path
from urllib.parse import quote

from rpca_cli.core import disk
from rpca_cli.core.records import Verdict
from rpca_cli.outputs.report.camera import CameraReport, digest
from rpca_cli.outputs.report.frame_images import FrameImages, Sides, Status
from rpca_cli.outputs.report.page import CameraCard, whole_page
from rpca_cli.outputs.report.writing import CameraPage, Contents, Pictures, Report, Workers
from rpca_cli.results.catalogue import Results, StoredFrame, review_queries

INDEX = "index.html"
# A folder of this name is never read as frames, so a site may lie inside the input.
_IMAGES = "thumbnails"
_ENDINGS = {"frame": ".jpg", "background": "-background.jpg", "outline": ".svg"}
_SIDES = Sides(1280, 1280)
_MOST_BACKGROUNDS = 5000
_TABLE_ROOM = 40_000_000
_BATCH = 16
_Box = namedtuple("Blob", "x y width height area score")  # type: ignore[name-match]


def write_site(
    results: Results, staged: Path, earlier: Path, listed: Iterable[str], workers: Workers
) -> Contents:
    """Write into the empty folder `staged`. `earlier` may hold the last site, whose files are `listed`."""
    report, cards = Report(results, workers), []
    unclaimed = {name for name in listed if _IMAGES in name.split("/")}
    for camera in report.cameras:
        below = f"cameras/{camera.name}/" if camera.name else ""
        pictures = _camera(report, camera, staged / below, earlier / below, unclaimed, below)
        if camera.name:
            address, id = quote(os.fsencode(below)), review_queries.cover_frame(camera.catalogue)
            picture = pictures.get(id or 0, {"status": "unreadable"})
            cover = {key: address + value if key in _ENDINGS else value for key, value in picture.items()}
            cards.append(CameraCard.of(camera, address + INDEX, cover))
    if results.cameras:
        _write(staged / INDEX, whole_page(report.title, report.index(cards)), report.contents)
    for name in unclaimed:
        with suppress(FileNotFoundError):
            _write(staged / name, (earlier / name).read_bytes(), report.contents)
            report.contents.others += not name.endswith((_ENDINGS["background"], _ENDINGS["outline"]))
    return report.contents


def _camera(
    report: Report, camera: CameraReport, staged: Path, earlier: Path, unclaimed: set[str], below: str
) -> Pictures:
    """Takes the files of its frames out of `unclaimed`, where they have `below` before their names."""
    page = CameraPage(report, camera, camera.name and f"../../{INDEX}", _TABLE_ROOM, with_figures=True)
    rows = (row for row in camera.results.frames("time") if row.verdict != Verdict.UNREADABLE)
    with_background = set(islice(chain(*page.priority), _MOST_BACKGROUNDS) if camera.images.model else ())
    total, kept_in = sum(map(len, page.priority)), earlier if (earlier / _IMAGES).is_dir() else None

    def draw(batch: Sequence[StoredFrame]) -> list[tuple[StoredFrame, Status, dict[str, bytes]]]:
        return [(row, *_files(camera.images, row, row.id in with_background, kept_in)) for row in batch]

    pictures: Pictures = {}
    with report.workers.executor.map(draw, iter(lambda: list(islice(rows, _BATCH)), [])) as drawn:
        for row, status, files in chain.from_iterable(drawn):
            stems = _stems(camera.images, row)
            stem = f"{stems[0]}-unverified" if status == Status.UNVERIFIED else stems[0]
            pictures[row.id] = {"status": status, **{layer: stem + _ENDINGS[layer] for layer in files}}
            for layer, content in files.items():
                _write(staged / pictures[row.id][layer], content, report.contents)
            unclaimed -= {below + taken + ending for taken in (stem, *stems) for ending in _ENDINGS.values()}
            report.workers.progress(f"drawing {camera.prefix}frames", len(pictures), total)
    _write(staged / INDEX, whole_page(camera.title, page.body(pictures, pack=True)), report.contents)
    page.count(pictures)
    return pictures


def _stems(images: FrameImages, row: StoredFrame) -> list[str]:
    """What a frame's files are called: by its content, and in sites of format 2 by its judgement."""
    boxes = tuple(_Box(*astuple(blob)[:6]) for blob in row.model_blobs)
    judgement = images.channel, row.name, row.time, row.content, row.model_score, row.outlier_fraction, boxes
    keys = [digest((images.channel, row.key)), digest(judgement)] if row.content else [digest(judgement)]
    return [f"{_IMAGES}/{key[:2]}/{key[2:]}" for key in keys]


def _files(
    images: FrameImages, row: StoredFrame, with_background: bool, earlier: Path | None
) -> tuple[Status, dict[str, bytes]]:
    """A frame's status, and its files' content by layer. The earlier site's pictures are not drawn again."""
    kept = {}
    if earlier:
        # Not the outline, since the frame may have been judged again.
        for stem, layer in product(_stems(images, row), ("frame", "background")):
            with suppress(FileNotFoundError):
                kept[layer] = (earlier / (stem + _ENDINGS[layer])).read_bytes()
    sides = _SIDES if with_background else _SIDES._replace(background=0)
    if "frame" in kept and ("background" in kept or not with_background):
        outline = images.outline(row, sides.frame)
        return Status.FOUND, kept | ({"outline": outline} if outline else {})
    layers = images.layers(row.id, sides)
    if layers.status != Status.FOUND and "frame" in kept:
        return Status.FOUND, kept | ({"outline": layers.outline} if layers.outline else {})
    return layers.status, layers.files(sides)


def _write(path: Path, content: bytes, contents: Contents) -> None:
    disk.write(path, content)
    contents.size += len(content)
