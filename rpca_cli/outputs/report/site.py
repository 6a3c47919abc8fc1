"""The report as a folder: a page for each camera, and a picture of every frame.

Only the pictures that the site lacks are drawn. Once a card is wiped, a site's picture may be the last one of
its frame. So none is ever removed, unless a new one takes its place or it shows a person who is to be hidden.
"""

import os
from collections import defaultdict, namedtuple
from collections.abc import Sequence, Set
from dataclasses import astuple
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from rpca_cli.core import disk
from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import Verdict
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.frames import read_image
from rpca_cli.outputs.people import hidden
from rpca_cli.outputs.report.camera import CameraReport, digest
from rpca_cli.outputs.report.frame_images import FrameImages, FrameLayers, Sides, Status
from rpca_cli.outputs.report.page import CameraCard, whole_page
from rpca_cli.outputs.report.writing import CameraPage, Pictures, Report
from rpca_cli.results.catalogue import StoredFrame

INDEX = "index.html"
# A folder of this name is never read as frames, so a site may lie inside the input.
_IMAGES = "thumbnails"
_WITHOUT_PEOPLE = f"{_IMAGES}/without-people.txt"
_ENDINGS = {"frame": ".jpg", "background": "-background.jpg", "outline": ".svg"}
_UNVERIFIED = "-unverified"
_SIDES = Sides(1280, 1280)
_MOST_BACKGROUNDS = 5000
_TABLE_ROOM = 40_000_000
_BATCH = 16
_Box = namedtuple("Blob", "x y width height area score")  # type: ignore[name-match]

_Files = dict[str, tuple[str, bytes | None]]
"""By layer: a file's name below the site, and its content unless the site has it already."""


class Site:
    """The site in `folder`, whose files are `listed`. After `write`, those in `lasting` are to stay."""

    def __init__(self, report: Report, folder: Path, listed: Set[str]) -> None:
        self._report, self._folder, self.lasting = report, folder, set[str]()
        self._unclaimed: defaultdict[str, set[str]] = defaultdict(set)
        for name in listed:
            if _IMAGES in name.split("/") and name != _WITHOUT_PEOPLE and (folder / name).is_file():
                below, _, file = name.rpartition("/")
                self._unclaimed[f"{below}/{file.partition('.')[0].partition('-')[0]}"].add(name)
        if report.people != "show" and self._unclaimed and _WITHOUT_PEOPLE not in listed:
            raise UsageError(f"{folder} keeps pictures in which nobody is hidden; name a new folder")

    def write(self, staged: Path) -> None:
        """Write the pages, and the pictures that are new, into the empty folder `staged`."""
        report, cards = self._report, []
        for camera in report.cameras:
            below = f"cameras/{camera.name}/" if camera.name else ""
            pictures = self._write_camera(camera, staged, below)
            if camera.name:
                address = quote(os.fsencode(below))
                picture = pictures.get(camera.cover() or 0, {"status": "unreadable"})
                cover = {key: address + value if key in _ENDINGS else value for key, value in picture.items()}
                cards.append(CameraCard.of(camera, address + INDEX, cover))
        if report.results.cameras:
            self._add(staged, INDEX, whole_page(report.title, report.index(cards)))
        if report.people != "show":
            self._add(staged, _WITHOUT_PEOPLE, b"People are hidden in these pictures, or left out.\n")
        for name in chain.from_iterable(self._unclaimed.values()):
            if not name.endswith(_ENDINGS["outline"]):
                self._add(staged, name, None)
                report.contents.others += _is_frame(name)

    def _write_camera(self, camera: CameraReport, staged: Path, below: str) -> Pictures:
        workers = self._report.workers
        page = CameraPage(
            self._report, camera, camera.name and f"../../{INDEX}", _TABLE_ROOM, with_figures=True
        )
        total = sum(map(len, page.priority))
        rows = (row for row in camera.results.frames("time") if row.verdict != Verdict.UNREADABLE)

        def draw(batch: Sequence[StoredFrame]) -> list[tuple[StoredFrame, Status, _Files]]:
            return [(row, *self._files(page, row, below)) for row in batch]

        # An earlier picture that no frame claims is kept, so the omitted frames claim theirs too.
        claimed = [stem for row in camera.omitted for stem in _stems(camera.images, row, below)]
        pictures = Pictures()
        with workers.executor.map(draw, batched(rows, _BATCH)) as drawn:
            for row, status, files in chain.from_iterable(drawn):
                pictures[row.id] = {"status": status}
                for layer, (name, content) in files.items():
                    pictures[row.id][layer] = name.removeprefix(below)
                    self._add(staged, name, content)
                claimed += _stems(camera.images, row, below)
                workers.progress(f"drawing {camera.prefix}frames", len(pictures), total)
        for stem in claimed:
            self._unclaimed.pop(stem, None)
        self._add(staged, below + INDEX, whole_page(camera.title, page.body(pictures, pack=True)))
        page.count(pictures)
        return pictures

    def _files(self, page: CameraPage, row: StoredFrame, below: str) -> tuple[Status, _Files]:
        images, sides = page.camera.images, page.sides(row.id, _SIDES, _MOST_BACKGROUNDS)
        cells, stems = images.to_hide(row.id), _stems(images, row, below)
        earlier = sorted(name for stem in stems for name in self._unclaimed.get(stem, ()))
        stems = [f"{stems[0]}-{digest(cells)}"] if cells else stems
        # The frame may be judged again, so its outline goes by the judgement.
        usable = {"frame": stems, "background": stems, "outline": stems[-1:]}
        names = ((layer, stem + _ENDINGS[layer]) for layer in usable for stem in usable[layer])
        files: _Files = {layer: (name, None) for layer, name in names if name in earlier}
        is_whole = "frame" in files and ("background" in files or not sides.background)
        layers = FrameLayers(Status.GONE) if is_whole else images.layers(row.id, sides)
        if layers.status != Status.FOUND and "frame" in files:
            outline = None if "outline" in files else images.outline(row, sides.frame)
            layers = FrameLayers(Status.FOUND, outline=outline)
        elif layers.frame is None and (last := list(filter(_is_frame, earlier))):
            if last[0].endswith(_UNVERIFIED + _ENDINGS["frame"]):
                return Status.UNVERIFIED, files | {"frame": (last[0], None)}
            layers = FrameLayers(Status.FOUND, hidden(read_image(self._folder / last[0]), cells))
        for layer, content in layers.files(sides).items():
            doubt = _UNVERIFIED if layers.status == Status.UNVERIFIED and layer != "outline" else ""
            files[layer] = usable[layer][0] + doubt + _ENDINGS[layer], content
        return layers.status, files

    def _add(self, staged: Path, name: str, content: bytes | None) -> None:
        if content is None:
            self.lasting.add(name)
        else:
            disk.write(staged / name, content)
        self._report.contents.size += len(content) if content else (self._folder / name).stat().st_size


def _is_frame(name: str) -> bool:
    return not name.endswith((_ENDINGS["background"], _ENDINGS["outline"]))


def _stems(images: FrameImages, row: StoredFrame, below: str) -> list[str]:
    """The two stems of a frame's file names: a digest of its content, and one of its judgement.

    The outline has the second. So have all the files of a site from format 2, which are still used.
    """
    boxes = tuple(_Box(*astuple(blob)[:6]) for blob in row.model_blobs)
    judgement = images.channel, row.name, row.time, row.content, row.model_score, row.outlier_fraction, boxes
    keys = [digest((images.channel, row.key)), digest(judgement)] if row.content else [digest(judgement)]
    return [f"{below}{_IMAGES}/{key[:2]}/{key[2:]}" for key in keys]
