"""Copies of the files that are not empty, in a folder for each kind."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from rpca_cli.core.records import Progress
from rpca_cli.outputs.export.shelf import Shelf
from rpca_cli.outputs.survey.naming import naming_of
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.survey_queries import File
from rpca_cli.results.store.contents import content_of
from rpca_cli.results.store.names import portable


def sort_copies(
    cameras: Iterable[tuple[str, Results]], shelf: Shelf, progress: Progress, warn: Callable[[str], None]
) -> dict[str, Any]:
    """It takes what --collect takes. A video is copied whole, once for each kind in it."""
    folders, gone, first_gone = Counter[str](), 0, ""
    for prefix, results in cameras:
        for file in survey_queries.files(results.catalogue, progress):
            for folder, name, source in _copies(file, results, shelf):
                if source:
                    shelf.copy(f"{folder}/{prefix}{name}", source, content_of(str(source)))
                    folders[folder] += 1
                else:
                    gone, first_gone = gone + 1, first_gone or prefix + name
    if gone:
        warn(f"files left out because they are gone or changed, and have no copy: {gone}, from {first_gone}")
    return {"files": folders.total(), "folders": dict(sorted(folders.items())), "gone": gone}


def _copies(file: File, results: Results, shelf: Shelf) -> Iterator[tuple[str, str, Path | None]]:
    """Each copy's folder and name, and the file to copy if there still is one."""
    done: set[str] = set()
    for row in file.frames:
        if not row.is_kept or (folder := _folder_of(row)) in done:
            continue
        ref = results.locate(row)
        if ref and ref.index != row.index:
            # The video is gone, and this frame was collected as a picture.
            yield folder, row.name + Path(ref.path).suffix, Path(ref.path)
            continue
        done.add(folder)
        source = Path(ref.path) if ref else next(shelf.earlier(row.content), None)
        yield folder, file.name, source


def _folder_of(frame: StoredFrame) -> str:
    return folder_name(naming_of(frame).name if frame.has_objects else frame.verdict)


def folder_name(kind: str) -> str:
    """One visible name that any disk takes. Where it is not the kind itself, a digest keeps kinds apart."""
    name = portable(re.sub(r"^[.\s]|[.\s]$", "_", kind), has_suffix=False)
    return name if name == kind else f"{name}-{hashlib.sha256(kind.encode()).hexdigest()[:4]}"
