"""A result folder: its catalogue, and the way from a row to its frame, its copies and its mask."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.frames import FrameRef, InputOptions, Reader
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.derive import renumber
from rpca_cli.results.catalogue.rows import Copy, StoredEvent, StoredFrame, decode_path
from rpca_cli.results.store.contents import digest_of_stack, digest_of_still, holds
from rpca_cli.results.store.documents import (
    CATALOGUE,
    FORMAT_VERSION,
    PRIVATE_FOLDER,
    RUN,
    UPDATE_FOLDER,
)
from rpca_cli.results.store.frame_files import read_mask
from rpca_cli.results.store.locks import holding_folder, holding_tables
from rpca_cli.results.store.table_files import Publication
from rpca_cli.results.store.waiting_room import WaitingRoom
from rpca_cli.tables.results import FRAMES

Warn = Callable[[str], None]


def _unsaid(warning: str) -> None:
    pass


class Results:
    """What `detect-outliers` or `update` left in a folder. Any mask, frame or model may be gone since.

    `run` has the keys of run.json.
    """

    def __init__(self, folder: Path, catalogue: Catalogue, warn: Warn = _unsaid) -> None:
        self.folder, self.catalogue, self.warn = folder, catalogue, cache(warn)
        run = catalogue.notes.run
        self.run: Mapping[str, Any] = {"format_version": FORMAT_VERSION, **run} if run else {}

    @classmethod
    def open(cls, folder: Path, live: bool = False, warn: Warn = _unsaid) -> "Results":
        """Open a snapshot, which changes nothing in the folder. If `live`, open the catalogue itself.

        `warn` is told if the catalogue was lost or is from a backup, here or in a survey's cameras.
        """
        _require_run(folder, (folder / CATALOGUE).exists() or (folder / RUN).exists())
        with holding_folder(folder) if live and not (folder / CATALOGUE).exists() else nullcontext():
            results = cls(folder, catalogue := open_catalogue(folder, warn, live), warn)
            if live:
                store_catalogue(catalogue, folder)
        _require_run(folder, bool(results.run))
        if catalogue.notes.has_older_kinds:
            from rpca_cli.results.migration.older_kinds import take_kinds

            take_kinds(catalogue, folder, results.warn)
        if not live:
            with catalogue.writing():
                renumber(catalogue)
        return results

    def __enter__(self) -> "Results":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with closing(self):
            # Facts that no table shows, such as deployments, also make a backup out of date.
            if kind is None and self.catalogue.is_stored and self.catalogue.has_changed:
                with suppress(RpcaError), holding_tables(self.folder):
                    with self.catalogue.writing():
                        self.catalogue.notes.serial = serial = self.catalogue.notes.serial + 1
                    replace(Publication.read(self.folder), serial=serial).write(self.folder)

    def close(self) -> None:
        self.catalogue.close()

    @property
    def inputs(self) -> list[str]:
        return [after_move(self.run["output"], self.folder, path) for path in self.run["inputs"]]

    @property
    def model(self) -> Path | None:
        return self.run["model"] and Path(after_move(self.run["output"], self.folder, self.run["model"]))

    @property
    def settings(self) -> Mapping[str, Any]:
        """The last run's options."""
        return self.run.get("settings", {})

    @property
    def reader(self) -> Reader:
        """A reader that decodes the channel that was judged."""
        return Reader(options=InputOptions(channel=self.settings.get("channel")))

    @property
    def warnings(self) -> list[str]:
        return self.catalogue.notes.warnings

    @property
    def cameras(self) -> list[str]:
        """After `--per-camera`, the subfolders that are result folders of their own."""
        return list(self.run.get("cameras", []))

    def camera(self, name: str) -> "Results":
        return Results.open(self.folder / name, self.catalogue.is_stored, self.warn)

    def each_camera(self) -> Iterator[tuple[str, "Results"]]:
        """Each camera of a survey, after its prefix `camera/`. Any other folder gives itself, after ""."""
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

        With each comes whether it is the picture that was judged, though perhaps with other metadata. That
        is None for results of format 1.
        """

        def shows(ref: FrameRef, content: str) -> bool | None:
            if not content or holds(ref.path, content, may_have_grown=ref.index is not None):
                return bool(content) or None
            if row.index is None:
                return bool(row.digest) and digest_of_still(ref.path) == row.digest
            frames = queries.frames_handled(self.catalogue, row.file_id)
            return (
                bool(row.digest) and ref.index is not None and digest_of_stack(ref.path, frames) == row.digest
            )

        if os.path.isfile((ref := self.original(row)).path):  # noqa: PTH113 (never raises)
            yield ref, shows(ref, row.content)
        for copy in self.copies(row):
            if os.path.isfile(copy.path):  # noqa: PTH113
                index = row.index if copy.position < 0 else None
                ref = FrameRef(str(copy.path.parent), copy.path.name, row.name, index)
                yield ref, shows(ref, copy.content)

    def locate(self, row: StoredFrame) -> FrameRef | None:
        """A file that still shows the frame: its original, or else a copy."""
        return next((ref for ref, is_same in self.find(row) if is_same is not False), None)

    def copies(self, row: StoredFrame) -> list[Copy]:
        return self.copies_of(row.file_id, row.index)

    def copies_of(self, file: int, index: int | None = None) -> list[Copy]:
        """The copies of a whole file, and those of its frame at `index`."""
        query = "SELECT * FROM copies WHERE file = ? AND position IN (-1, ?)"
        return [
            Copy(Path(decode_path(folder), decode_path(path)), content, position, bool(is_ours), stamp)
            for _, position, folder, path, content, is_ours, stamp in self.catalogue.select(
                query, file, index
            )
        ]

    def folders_of_copies(self) -> set[Path]:
        """Every folder that `--collect` has named."""
        collect = self.catalogue.notes.collect
        named = [*self.run.get("collected", ()), collect and collect["folder"]]
        if "collected" not in self.run:
            named += queries.folders_of_copies(self.catalogue)
        moved = (after_move(self.run.get("output", ""), self.folder, one) for one in filter(None, named))
        return set(map(Path, moved))

    def mask(self, name: str) -> np.ndarray | None:
        """A frame's boolean mask. None if it has none that opens, or if a later run has replaced it."""
        staged = self.folder / PRIVATE_FOLDER / self.catalogue.notes.staged
        for file in f"masks/{name}.png", f"masks/{name}.npz":
            due = queries.how_due(self.catalogue, file)
            for path in [staged / file] * (due == "place") + [self.folder / file] * (due != "remove"):
                with suppress(InputError):
                    if path.is_file():
                        mask = read_mask(path)
                        return None if self._was_judged_again(name) else mask
        return None

    def _was_judged_again(self, name: str) -> bool:
        """Whether a run has judged the frame again since this snapshot was made."""
        # A run raises the serial before it replaces any mask.
        if self.catalogue.is_stored or Publication.read(self.folder).serial <= self.catalogue.notes.serial:
            return False
        with closing(Catalogue.live(self.folder)) as now:
            return queries.judgement_of(now, name) != queries.judgement_of(self.catalogue, name)


def open_catalogue(folder: Path, warn: Warn, live: bool = True) -> Catalogue:
    """The folder's catalogue or a snapshot of it, with whatever only the tables have.

    If there is none, it is a private one, made from any tables. A `live` caller then holds the folder's lock.
    """
    serial, catalogue = Publication.read(folder).serial, None
    if (folder / CATALOGUE).exists():
        catalogue = Catalogue.live(folder) if live else Catalogue.snapshot(folder)
        _follow_move(catalogue, folder)
        if catalogue.notes.tables is not None and serial <= catalogue.notes.serial:
            return catalogue
    elif not any(os.path.lexists(folder / name) for name in (RUN, FRAMES, UPDATE_FOLDER)):
        notes = Catalogue.empty(folder).notes
        notes.folder, notes.serial, notes.tables = str(folder.absolute()), serial, {}
        return notes.catalogue
    from rpca_cli.results.migration.opening import migrated

    return migrated(folder, catalogue, warn, live)


def store_catalogue(catalogue: Catalogue, folder: Path) -> None:
    """Make a private catalogue the folder's own, in place of any records of an earlier format."""
    if not catalogue.is_stored:
        catalogue.store()
        if catalogue.notes.has_older_files:
            from rpca_cli.results.migration import older_records

            older_records.remove(folder)


def _follow_move(catalogue: Catalogue, folder: Path) -> None:
    """If the folder has moved, store where the frames and copies that moved with it now are."""
    notes = catalogue.notes
    if notes.folder != str(folder.absolute()):
        follow = partial(after_move, notes.folder or str(folder), folder)
        with catalogue.writing():
            queries.relocate(catalogue, follow)
            if collect := notes.collect:
                notes.collect = {**collect, "folder": follow(collect["folder"])}
            notes.folder = str(folder.absolute())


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


def after_move(written_to: str, folder: Path, path: str) -> str:
    """Where a path is now, if the results were moved or copied from `written_to` together with it."""
    with suppress(ValueError):
        way = os.path.relpath(path, written_to)
        moved = os.path.normpath(folder.absolute() / way)
        if os.path.lexists(moved) and not (way.startswith("..") and os.path.lexists(path)):
            return moved
    return path
