"""What is on the card now: which of its files were judged, and whether the kept ones have sound copies."""

import filecmp
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from rpca_cli.core.errors import InputError
from rpca_cli.frames import InputFile, InputOptions, list_files
from rpca_cli.frames.naming import as_text
from rpca_cli.results.catalogue import Copy, Results, review_queries
from rpca_cli.results.catalogue.rows import UNKNOWN
from rpca_cli.results.store.contents import holds
from rpca_cli.results.sync.scan import scan


class Card:
    """The last run's inputs with all their subfolders, as they are when this is made.

    `files` has the judged ones by their ids, and `unjudged` the others' names.
    """

    def __init__(self, results: Results) -> None:
        self.results = results
        self.files: dict[int, InputFile] = {}
        self.unjudged: list[str] = []
        for found in scan(results.catalogue, self._listed(), trusts_stamps=True):
            stored = found.stored
            if stored and (stored.content == found.content or stored.content.startswith(UNKNOWN)):
                self.files[stored.id] = found.file
            else:
                self.unjudged.append(as_text(found.file.file))

    @property
    def is_there(self) -> bool:
        return bool(self.files or self.unjudged)

    def _listed(self) -> list[InputFile]:
        settings = self.results.run.get("settings", {})
        options = InputOptions(
            recursive=True, roi=settings.get("roi"), ignore=tuple(settings.get("ignore") or ())
        )
        with suppress(InputError):
            return list_files(self.results.inputs, options, [self.results.folder])
        return []


class CopyCheck:
    """Reads the copies of a card's kept files, a few at each call of `advance`.

    `compared` remembers the pairs of files that were alike, so that a later check need not read them again.
    """

    def __init__(self, card: Card, compared: set[object]) -> None:
        results = card.results
        self._results, self._card, self._compared = results, card, compared
        self._inputs = [Path(given).resolve() for given in results.inputs]
        self.unchecked: defaultdict[int, list[int]] = defaultdict(list)
        for frame, file in review_queries.every_kept_frame(results.catalogue):
            if file in card.files:
                self.unchecked[file].append(frame)
        self.kept, self.lacking = len(self.unchecked), list[str]()

    def advance(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self.unchecked and time.monotonic() < deadline:
            id = next(iter(self.unchecked))
            if not self._is_copied(self._card.files[id].path, self.unchecked.pop(id)):
                self.lacking.append(as_text(self._card.files[id].file))

    def _is_copied(self, original: str, frames: list[int]) -> bool:
        """Whether there is a copy of the whole file, or else one of each of its kept frames."""
        for row in filter(None, map(self._results.catalogue.frame, frames)):
            sound = [copy for copy in self._results.copies(row) if self._is_sound(copy, original)]
            if not sound or any(copy.position < 0 for copy in sound):
                return bool(sound)
        return True

    def _is_sound(self, copy: Copy, original: str) -> bool:
        """A copy on the card itself would be wiped with it."""
        if any(map(copy.path.resolve().is_relative_to, self._inputs)):
            return False
        if copy.position >= 0:
            return holds(str(copy.path), copy.content)
        with suppress(OSError):
            pair = _version(copy.path), _version(Path(original))
            filecmp.clear_cache()  # Its own goes by size and date alone.
            if pair in self._compared or filecmp.cmp(copy.path, original, shallow=False):
                self._compared.add(pair)
                return True
        return False


def _version(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, status.st_mtime_ns, status.st_ctime_ns
