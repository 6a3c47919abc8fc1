"""Copies of the files that are not empty, in a folder for each kind."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rpca_cli.frames import FrameRef
from rpca_cli.frames.formats import suffix_of
from rpca_cli.outputs.export.hiding import Censor
from rpca_cli.outputs.export.keywords import sidecar
from rpca_cli.outputs.export.request import Cameras
from rpca_cli.outputs.export.shelf import CENSORED, Shelf, identity
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.records import Encounter
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.survey_queries import File
from rpca_cli.results.store.names import portable

_JPEGS = (".jpg", ".jpeg")


@dataclass
class _Source:
    """A file to copy, under its `name` below the camera. `ref` is None if it is gone.

    `row` is its first kept frame. It `is_stack` if it holds several frames.
    """

    name: str
    ref: FrameRef | None
    row: StoredFrame
    is_stack: bool
    has_people: bool = False
    folders: dict[str, None] = field(default_factory=dict)
    encounters: dict[str, Encounter] = field(default_factory=dict)


def sort_copies(cameras: Cameras, shelf: Shelf) -> dict[str, Any]:
    """It takes what --collect takes. A file is copied whole, once for each kind in it."""
    people, with_sidecars = cameras.request.people, cameras.request.xmp
    folders, fates, first_gone = Counter[str](), Counter(gone=0, hidden=0, omitted=0), ""
    for prefix, results in cameras:
        camera, censor = Camera(prefix, results, guesses=True), Censor(results, people, cameras.warn)
        for file in survey_queries.files(results.catalogue, cameras.progress):
            for source in _sources(file, camera, censor):
                shown = list(source.encounters.values())
                xmp = sidecar(shown) if with_sidecars and shown else b""
                for folder in source.folders:
                    fate = _shelve(source, f"{folder}/{prefix}{source.name}", xmp, shelf, censor, results)
                    fates[fate] += 1
                    folders.update([folder] if fate in ("copied", "hidden") else [])
                    first_gone = first_gone or (prefix + source.name) * (fate == "gone")
    if gone := fates["gone"]:
        cameras.warn(
            f"files left out because they are gone or changed, and have no copy: {gone}, from {first_gone}"
        )
    fates.pop("copied", None)
    return {"files": folders.total(), "folders": dict(sorted(folders.items())), **fates}


def _sources(file: File, camera: Camera, censor: Censor) -> Sequence[_Source]:
    """The file itself or, where it is a video that is gone, those of its frames that were collected."""
    whole, pictures, has_people = None, list[_Source](), False
    for row in file.frames:
        has_people |= row.id in censor.people
        if not row.is_kept:
            continue
        ref = whole.ref if whole and whole.ref else camera.results.locate(row)
        if ref and ref.index is None and row.index is not None:
            source = _Source(row.name + Path(ref.path).suffix, ref, row, False, row.id in censor.people)
            pictures.append(source)
        else:
            source = whole = whole or _Source(file.name, ref, row, row.index is not None)
        namings = list(map(censor.anonymous, camera.namings(row)))
        source.folders |= dict.fromkeys(map(folder_name, [one.name for one in namings] or [row.verdict]))
        for naming in namings:
            encounter = Encounter.of(camera, row, naming)
            if censor.mode != "show" and naming.object_class == "person":
                encounter.columns.clear()
            encounter.add_to(source.encounters)
    if whole:
        whole.has_people = has_people
    return [*filter(None, [whole]), *pictures]


def _shelve(source: _Source, name: str, xmp: bytes, shelf: Shelf, censor: Censor, results: Results) -> str:
    """Returns what became of it: `copied`, `hidden`, `omitted` or `gone`."""
    ref, row = source.ref, source.row
    if not source.has_people:
        if not (path := Path(ref.path) if ref else next(shelf.earlier(row.content), None)):
            return "gone"
        shelf.copy(name, path, identity(row, ref), xmp)
        return "copied"
    if censor.mode == "omit" or (source.is_stack and find_spec("av") is None):
        return "omitted"
    if not ref:
        return "gone"
    if source.is_stack:
        from rpca_cli.outputs.export.clips import write_whole_file

        write, suffixes = partial(write_whole_file, row=row, results=results, censor=censor), [".mp4"]
    else:
        is_jpeg = suffix_of(name) in _JPEGS
        write = partial(censor.write_still, ref=ref, row=row, is_jpeg=is_jpeg)
        suffixes = list(_JPEGS) if is_jpeg else [".png"]
    name += "" if suffix_of(name) in suffixes else suffixes[0]
    origins = {ref.path: identity(row, ref)}
    return "hidden" if shelf.make(name, CENSORED + row.key, origins, write, xmp) else "gone"


def folder_name(kind: str) -> str:
    """A name that any disk takes. If the kind had to be changed, a digest keeps it apart from others."""
    name = portable(re.sub(r"^[.\s]|[.\s]$", "_", kind), has_suffix=False)
    return name if name == kind else f"{name}-{hashlib.sha256(kind.encode()).hexdigest()[:4]}"
