"""A result folder: its catalogue, and the way from a row to its frame, its copies and its mask."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.frames import FrameRef
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.derive import renumber
from rpca_cli.results.catalogue.from_tables import Written, finish_format_2, from_tables, take_rows
from rpca_cli.results.catalogue.kinds import take_kinds
from rpca_cli.results.catalogue.rows import Copy, StoredEvent, StoredFrame, decode_path
from rpca_cli.results.store import tables
from rpca_cli.results.store.contents import holds
from rpca_cli.results.store.documents import CATALOGUE, FORMAT_VERSION, PRIVATE_FOLDER, RUN, read_document
from rpca_cli.results.store.locks import holding_folder, holding_tables
from rpca_cli.results.store.results import read_mask
from rpca_cli.results.store.waiting_room import WaitingRoom


def _unsaid(warning: str) -> None:
    pass


class Results:
    """What `detect-outliers` or `update` left in a folder. Any mask, frame or model may be gone since.

    `run` has the keys of run.json.
    """

    def __init__(self, folder: Path, catalogue: Catalogue, warn: Callable[[str], None] = _unsaid) -> None:
        self.folder, self.catalogue, self._warn = folder, catalogue, cache(warn)
        run = catalogue.note("run")
        self.run: Mapping[str, Any] = {"format_version": FORMAT_VERSION, **run} if run else {}

    @classmethod
    def open(cls, folder: Path, live: bool = False, warn: Callable[[str], None] = _unsaid) -> "Results":
        """A snapshot, for which nothing in the folder is changed; or if `live` the catalogue itself.

        `warn` is told once of a fault in kinds.csv, here or in a survey's cameras.
        """
        _require_run(folder, (folder / CATALOGUE).exists() or (folder / RUN).exists())
        if (folder / CATALOGUE).exists():
            catalogue = open_catalogue(folder) if live else _relocated(Catalogue.snapshot(folder), folder)
        elif live:
            with holding_folder(folder):
                (catalogue := open_catalogue(folder)).store()
        else:
            catalogue = from_tables(_written(folder))
        results = cls(folder, catalogue, warn)
        _require_run(folder, bool(results.run))
        take_kinds(catalogue, folder, results._warn)
        if not live:
            with catalogue.writing():
                renumber(catalogue)
        return results

    def __enter__(self) -> "Results":
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        self.catalogue.close()

    @property
    def inputs(self) -> list[str]:
        return [_followed(self.run["output"], self.folder, path) for path in self.run["inputs"]]

    @property
    def model(self) -> Path | None:
        return self.run["model"] and Path(_followed(self.run["output"], self.folder, self.run["model"]))

    @property
    def warnings(self) -> list[str]:
        return self.catalogue.note("warnings", [])

    @property
    def cameras(self) -> list[str]:
        """After `--per-camera`, the subfolders that are result folders of their own."""
        return list(self.run.get("cameras", []))

    def camera(self, name: str) -> "Results":
        return Results.open(self.folder / name, self.catalogue.is_stored, self._warn)

    def each_camera(self) -> Iterator[tuple[str, "Results"]]:
        """A survey's cameras, each with the `camera/` before its frames' names; or else this folder."""
        if not self.cameras:
            yield "", self
        for name in self.cameras:
            yield f"{name}/", self.camera(name)

    def frames(self, *order: Any, **filters: Any) -> Iterator[StoredFrame]:
        return self.catalogue.frames(*order, **filters)

    def events(self) -> list[StoredEvent]:
        """In order of time."""
        return list(self.catalogue.events())

    def original(self, row: StoredFrame) -> FrameRef:
        """Where the frame was last seen."""
        return FrameRef(row.root, row.path, row.name, row.index)

    def find(self, row: StoredFrame) -> Iterator[tuple[FrameRef, bool | None]]:
        """The files that may show a frame: its original, then its copies.

        With each comes whether it is the very picture that was judged; None for results of format 1.
        """
        if os.path.isfile((ref := self.original(row)).path):  # noqa: PTH113 (never raises)
            yield ref, holds(ref.path, row.content, row.index is not None) if row.content else None
        for copy in self.copies(row):
            if os.path.isfile(copy.path):  # noqa: PTH113
                index = row.index if copy.position < 0 else None
                ref = FrameRef(str(copy.path.parent), copy.path.name, row.name, index)
                yield ref, holds(ref.path, copy.content) if copy.content else None

    def locate(self, row: StoredFrame) -> FrameRef | None:
        return next((ref for ref, is_same in self.find(row) if is_same is not False), None)

    def copies(self, row: StoredFrame) -> list[Copy]:
        return self.copies_of(row.file_id, row.index)

    def copies_of(self, file: int, index: int | None = None) -> list[Copy]:
        """The copies of a whole file, and those of its frame at `index`."""
        query = "SELECT * FROM copies WHERE file = ? AND position IN (-1, ?)"
        return [
            Copy(Path(decode_path(folder), decode_path(path)), content, position, bool(is_ours))
            for _, position, folder, path, content, is_ours in self.catalogue.select(query, file, index)
        ]

    def folders_of_copies(self) -> set[Path]:
        """Every folder that `--collect` has named."""
        folders = {
            Path(decode_path(row[0])) for row in self.catalogue.select("SELECT DISTINCT folder FROM copies")
        }
        return folders | ({Path(asked["folder"])} if (asked := self.catalogue.note("collect")) else set())

    def mask(self, name: str) -> np.ndarray | None:
        """A frame's boolean mask, or None if it was not written, was deleted or does not open."""
        for suffix in "png", "npz":
            if (path := self.folder / f"masks/{name}.{suffix}").is_file():
                with suppress(InputError):
                    return read_mask(path)
        return None


def open_catalogue(folder: Path) -> Catalogue:
    """For writing: the folder's own, or under the folder's lock a private one made from any tables."""
    if not (folder / CATALOGUE).exists():
        finish_format_2(folder)
        return from_tables(_written(folder))
    catalogue = _relocated(Catalogue.live(folder), folder)
    if (folder / tables.CONTENTS).exists() and (folder / tables.FRAMES).exists():
        _catch_up(catalogue, folder)
    return catalogue


def _catch_up(catalogue: Catalogue, folder: Path) -> None:
    """If it is from a backup, and so older than the one table that no user saves."""
    with catalogue.reading():
        (size, modified), *_ = catalogue.note("frames_written", [(0, math.inf)])
        is_writing, now = queries.is_writing(catalogue), (folder / tables.CONTENTS).stat()
    if now.st_mtime_ns > modified and not is_writing:
        # A folder that was copied has later dates too, and its frames.csv may be in any state.
        with holding_tables(folder), suppress(InputError) if now.st_size == size else nullcontext():
            take_rows(catalogue, _written(folder), {})


def _relocated(catalogue: Catalogue, folder: Path) -> Catalogue:
    """After the folder has moved, store where the frames and copies that moved with it now are."""
    if (written_to := catalogue.note("folder")) != str(folder.absolute()):
        follow = partial(_followed, written_to or str(folder), folder)
        with catalogue.writing():
            queries.relocate(catalogue, follow)
            if collect := catalogue.note("collect"):
                catalogue.set_note("collect", collect | {"folder": follow(collect["folder"])})
            catalogue.set_note("folder", folder.absolute())
    return catalogue


def _written(folder: Path) -> Written:
    run = read_document(folder / RUN) if (folder / RUN).exists() else {}
    try:
        inputs = [_followed(run["output"], folder, path) for path in run["inputs"]] if run else []
        collect = run.get("settings", {}).get("collect")
        return Written(folder, run, inputs, collect and _followed(run["output"], folder, collect))
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"{folder / RUN} is damaged; delete it and run `rpca detect-outliers` again"
        ) from None


def _require_run(folder: Path, has_run: bool) -> None:
    if not has_run:
        if waiting := len(WaitingRoom(folder).files()):
            raise InputError(
                f"{folder} has no results yet: `update` has {waiting} frames, and waits for more"
            )
        if any(folder.glob(f"{PRIVATE_FOLDER}/staged-*")):
            raise InputError(
                f"{folder} has no results yet: its first run has not finished; wait, or run it again"
            )
        raise InputError(f"{folder} has no {RUN}; name a folder that `detect-outliers` or `update` wrote")


def _followed(written_to: str, folder: Path, path: str) -> str:
    """Where a path is now, if the results were moved or copied from `written_to` together with it."""
    with suppress(ValueError):
        way = os.path.relpath(path, written_to)
        moved = os.path.normpath(folder.absolute() / way)
        if os.path.lexists(moved) and not (way.startswith("..") and os.path.lexists(path)):
            return moved
    return path
