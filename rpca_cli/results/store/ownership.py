"""Which files in an output folder are rpca's own. No other file is ever replaced or removed."""

import json
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.results.store.documents import (
    CATALOGUE,
    FORMAT_VERSION,
    MODEL,
    PRIVATE_FOLDER,
    RECONSTRUCTIONS,
    RUN,
    read_document,
)
from rpca_cli.tables import results as tables
from rpca_cli.tables.reading import has_columns

DETECT, RECONSTRUCT = "detect-outliers", "reconstruct"
RESULT_FILES = (tables.FRAMES, tables.OBJECTS, tables.EVENTS, tables.NEAR_MISSES, tables.TRACKS, RUN)

_EIGENIMAGE = re.compile(r"(mean|sheet|eigenimage-\d+)\.png")


def listing_path(folder: Path, kind: str) -> Path:
    return folder / PRIVATE_FOLDER / f"{kind}.json"


def read_listing(path: Path) -> list[str]:
    """The relative paths in a list of outputs. A lost or damaged list claims no file."""
    try:
        names = json.loads(path.read_bytes())["files"]
        return [name for name in names if disk.is_below(name)]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def encode_listing(names: Iterable[str]) -> bytes:
    return json.dumps({"format_version": FORMAT_VERSION, "files": sorted(names)}).encode()


def frame_files(name: str) -> tuple[str, str, str]:
    """Every file that finding objects may write for a `NAME`."""
    return f"masks/{name}.png", f"masks/{name}.npz", f"overlays/{name}.jpg"


def names_its_model(document: Mapping[str, Any]) -> bool:
    """Whether the run that this document describes used the model.npz in its own output folder."""
    # Either slash, since the folder may have been written on another system.
    return document.get("model") in [f"{document.get('output')}{slash}{MODEL}" for slash in "/\\"]


class Ownership:
    """What the outputs of one `kind` may replace. `detect-outliers` and `update` count as one kind.

    Their files are recorded in the catalogue, which answers through `is_output`. Every other kind keeps a
    list, `recorded`. If that list was deleted with `.rpca/`, a file is known by those beside it.
    """

    def __init__(
        self, folder: Path, kind: str, is_output: Callable[[str], bool] = lambda name: False
    ) -> None:
        self.folder, self.kind, self._is_output = folder, kind, is_output

    @cached_property
    def recorded(self) -> set[str]:
        return set(read_listing(listing_path(self.folder, self.kind)))

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these relative paths would replace something that is not ours."""
        folders: set[str] = set()
        for name in names:
            parent = name.rpartition("/")[0]
            for above in () if parent in folders else PurePath(name).parents[:-1]:
                if os.path.lexists(path := self.folder / above) and not path.is_dir():
                    raise UsageError(
                        f"{path} is a file, where a folder is to be written; choose another output"
                    )
            folders.add(parent)
            if os.path.lexists(f"{self.folder}/{name}") and not self._owns(name):
                raise UsageError(
                    f"{self.folder / name} would be replaced, and is not an earlier output of this command; "
                    "move it away, or choose another output"
                )

    def _owns(self, name: str) -> bool:
        if name == MODEL and self.kind == RECONSTRUCT:
            run = _document(self.folder / RUN)
            if run.get("command") == "update" and names_its_model(run):
                return False  # It holds all that `update` has learnt.
        if name.startswith(f"{PRIVATE_FOLDER}/") or self._is_output(name):
            return True
        if self.kind != DETECT:
            return self._is_listed(name)
        if name == MODEL:
            return Ownership(self.folder, RECONSTRUCT)._is_listed(name)
        return self._is_table_or_run(name)

    def _is_listed(self, name: str) -> bool:
        return name in self.recorded if self.recorded else self._is_vouched_for(name)

    def _is_table_or_run(self, name: str) -> bool:
        """Whether it is a table or run.json of ours.

        Beside a catalogue its name is proof enough, since an edited table is moved aside and not lost.
        """
        if name in (*tables.COLUMNS, RUN) and (self.folder / CATALOGUE).exists():
            return (self.folder / name).is_file()
        if columns := (tables.COLUMNS | tables.columns_in(1)).get(name):
            return has_columns(self.folder / name, *columns)
        return name == RUN and bool(_document(self.folder / RUN))

    def _is_vouched_for(self, name: str) -> bool:
        """Whether the files beside it show that it is ours, now that the list is gone."""
        path = self.folder / name
        if self.kind == RECONSTRUCT:
            if name == MODEL:
                return names_its_model(self._reconstructions)
            return name.startswith("reconstructions") and bool(self._reconstructions)
        if self.kind == "eigenimages":
            return bool(_EIGENIMAGE.fullmatch(path.name)) and all(
                path.with_name(f"{stem}.png").exists() for stem in ("mean", "sheet", "eigenimage-01")
            )
        with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return self.kind == "learn" and "meta.npy" in archive.namelist()
        return False

    @cached_property
    def _reconstructions(self) -> dict[str, Any]:
        return _document(self.folder / RECONSTRUCTIONS)


def _document(path: Path) -> dict[str, Any]:
    """The JSON file's content, or nothing if rpca did not write it."""
    with suppress(InputError):
        document = read_document(path)
        return document if {"command", "model", "output"} <= document.keys() else {}
    return {}
