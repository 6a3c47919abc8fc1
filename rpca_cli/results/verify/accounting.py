"""Accounting for every file on a card. It trusts no earlier run, and reads both the card and the copies."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Progress, Verdict, silent
from rpca_cli.frames.decoding import file_header
from rpca_cli.frames.formats import LISTED, suffix_of
from rpca_cli.frames.naming import as_text
from rpca_cli.results.catalogue import Results
from rpca_cli.results.catalogue import sync_queries as queries
from rpca_cli.results.catalogue.sync_queries import StoredFile
from rpca_cli.results.store.contents import content_of, stamp_of
from rpca_cli.results.verify.card import card_of, files_on, holds_no_picture, lies_on, previews
from rpca_cli.results.verify.edits import Edits

_AGAIN = "run `detect-outliers` or `update` on it with --collect"


class AtRisk(NamedTuple):
    """`path` is below the card."""

    path: str
    reason: str


@dataclass
class Verification:
    """How many of a card's files are safe, and why, and those that are not.

    `files` has the catalogue's ids of those that were judged, under `camera/`, or "" outside a survey.
    """

    card: Path
    copied: int = 0
    empty: int = 0
    passed_over: int = 0
    at_risk: list[AtRisk] = field(default_factory=list)
    files: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))


class _Known(NamedTuple):
    """A camera's entry for a file's content."""

    prefix: str
    results: Results
    stored: StoredFile


def verify(results: Results, card: Path, progress: Progress = silent) -> Verification:
    """Account for each file on the card. `card` may also be any folder in the card's `DCIM`.

    Raises `InputError` if no card is there.
    """
    if not os.path.lexists(card):
        raise InputError(f"{card} does not exist; put the card in, and check the path")
    found = Verification(card := card_of(card))
    files, closed = files_on(card)
    if not (files or closed):
        raise InputError(f"{card} holds no files; put the card in, and check the path")
    stamps, risks = list(map(stamp_of, files)), dict[Path, str]()
    with ExitStack() as opened:
        cameras = {
            prefix: opened.enter_context(camera) if prefix else camera
            for prefix, camera in results.each_camera()
        }
        accountant = _Accountant(cameras, Edits(results, cameras), found)
        for done, path in enumerate(files):
            progress("reading the card and its copies", done, len(files))
            if reason := accountant.account_for(path):
                risks[path] = reason
    for path in list(previews(risks.keys(), accountant.pictures - risks.keys())):
        found.passed_over += 1
        del risks[path]
    # Reading takes minutes, in which the card may be swapped or written to.
    before = dict(zip(files, stamps, strict=True))
    for path in {*files, *files_on(card)[0]}:
        if stamp_of(path) != before.get(path):
            risks[path] = "it changed while the card was read; verify again"
    risks |= {path: f"this folder cannot be read ({reason})" for path, reason in closed.items()}
    top = card.parent if card.is_file() else card
    found.at_risk = [AtRisk(as_text(path.relative_to(top).as_posix()), risks[path]) for path in sorted(risks)]
    return found


class _Accountant:
    """Counts the safe files in `found`. `pictures` gets all files but the indexes and settings."""

    def __init__(self, cameras: dict[str, Results], edits: Edits, found: Verification) -> None:
        self._cameras, self._edits, self._found, self.pictures = cameras, edits, found, set[Path]()

    def account_for(self, path: Path) -> str:
        """Returns why the file is at risk, or nothing if it is safe."""
        found = self._found
        if holds_no_picture(path):
            found.passed_over += 1
            return ""
        self.pictures.add(path)
        if not (path.is_file() and (content := content_of(str(path)))):
            return "it cannot be read; check the card and its permissions"
        known = [
            _Known(prefix, camera, stored)
            for prefix, camera in self._cameras.items()
            for stored in queries.files_holding(camera.catalogue, content)
        ]
        for one in known:
            found.files[one.prefix].add(one.stored.id)
        recorded = [copy.path for one in known for copy in one.results.copies_of(one.stored.id)]
        # The run may have been made on a copy of the card.
        originals = [Path(one.stored.where) for one in known]
        is_empty = not any(map(_is_wanted, known))
        doubt = max((self._edits.doubt(one.results, content) for one in known if is_empty), default="")
        if self._is_among(path, [*recorded, *originals]):
            found.copied += 1
        elif is_empty and not doubt and any(_is_whole(one, path) for one in known):
            found.empty += 1
        elif self._is_among(path, self._collected.get(path.stat().st_size, [])):
            found.copied += 1
        else:
            return doubt or self._reason(path, known, recorded)
        return ""

    def _is_among(self, path: Path, copies: Sequence[Path]) -> bool:
        card = self._found.card
        return any(copy != path and not lies_on(card, copy) and disk.are_same(path, copy) for copy in copies)

    @cached_property
    def _collected(self) -> dict[int, list[Path]]:
        """The files in the folders of copies, by size. The user may have renamed some, or added others."""
        by_size = defaultdict(list)
        for path in self._files_in_folders_of_copies():
            if path.is_file():
                by_size[path.stat().st_size].append(path)
        return by_size

    def _files_in_folders_of_copies(self) -> Iterator[Path]:
        for folder in {one for camera in self._cameras.values() for one in camera.folders_of_copies()}:
            # A killed run may have left a copy under a hidden name, which nobody would find.
            yield from (path for path in files_on(folder)[0] if not path.name.startswith(".rpca-"))

    def _reason(self, path: Path, known: Sequence[_Known], recorded: Sequence[Path]) -> str:
        if not known:
            if suffix_of(path.name) in LISTED:
                return f"it has not been judged; {_AGAIN}"
            return "rpca does not read such files; copy it into the folder of --collect, or delete it"
        if not any(map(_is_wanted, known)):
            return f"it has not been judged in full; {_AGAIN}"
        if recorded and all(lies_on(self._found.card, copy) for copy in recorded):
            return "its only copy is on the card itself; give --collect a folder on another disk"
        if not any(one.stored.path for one in known):
            return "at most single frames of it were copied; give the run its folder, to copy it whole"
        if recorded:
            fault = "differs from it" if recorded[0].exists() else "is gone"
            return f"its copy {recorded[0]} {fault}; {_AGAIN}"
        if all(one.stored.is_unreadable for one in known):
            return f"it is {Verdict.UNREADABLE}, so it may show anything, and it has no copy; {_AGAIN}"
        return f"it is not empty, and has no copy; {_AGAIN}"


def _is_wanted(known: _Known) -> bool:
    catalogue = known.results.catalogue
    return queries.how_wanted(catalogue, known.stored.id) >= catalogue.notes.least_wanted


def _is_whole(known: _Known, path: Path) -> bool:
    """Whether each of the file's frames has a row. Those that --every left out have none."""
    stored = known.stored
    frames = len(file_header(str(path), alone=not stored.path).origins) if stored.is_stack else 1
    return queries.count_frames(known.results.catalogue, stored.id) >= frames
