"""A folder of copies. A copy may outlive its camera card, so each is flushed, and none is lost."""

import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.frames.naming import as_text
from rpca_cli.results.store.contents import content_of, content_of_bytes, copy_content, digest_of_still, holds
from rpca_cli.results.store.names import can_write, portable
from rpca_cli.tables.reading import read_written
from rpca_cli.tables.writing import encode_rows

_RECORD = ".rpca-copies.csv"


class ListedCopy(NamedTuple):
    """A file that rpca wrote, for the frame with this `name` and `source` content.

    A later row for the same file takes its place, and one without `content` says that it was removed.
    """

    file: str
    content: str
    name: str = ""
    source: str = ""
    results: str = ""


def read_copies(folder: Path) -> list[ListedCopy]:
    """The copies that rpca made in this folder. There are none if their list is lost or damaged."""
    with suppress(InputError):
        latest = {
            row["file"]: ListedCopy(*map(row.__getitem__, ListedCopy._fields))
            for row in read_written(folder / _RECORD, ListedCopy._fields).rows
        }
        return [copy for copy in latest.values() if copy.content]
    return []


class Collection:
    """The copies of the result folder `results`. Changes are safe from a power cut once `sync` returns."""

    def __init__(self, folder: Path, results: Path) -> None:
        self.folder, self._results = folder, as_text(str(results.resolve()))
        self._changed: set[Path] = set()
        disk.make_folder(folder)

    def put(
        self, file: str, original: Path | bytes, name: str, source: str, earlier: Path | None = None
    ) -> tuple[str, str, bool] | None:
        """Copy a file, or write a picture's bytes, to `file` or to the first free name like it.

        Returns that name, the copy's content, and whether it is new. Returns None if the original no longer
        has the content `source`. An original that has grown from our `earlier` copy, or shows the same
        picture with other metadata, replaces that copy.
        """
        if isinstance(original, bytes):
            content = content_of_bytes(original)
        elif not (content := content_of(str(original))) or (
            source and not holds(str(original), source, may_have_grown=True)
        ):
            return None
        elif earlier and _succeeds(original, earlier):
            file = earlier.relative_to(self.folder).as_posix()
        else:
            earlier = None
        for place in self._places(file):
            target = self.folder / place
            if (
                holds(str(target), content)
                if isinstance(original, bytes)
                else disk.are_same(original, target)
            ):
                return place, content, False
            if target == earlier or not os.path.lexists(target):
                break
        if isinstance(original, bytes):
            disk.write_atomically(target, original)
        elif not copy_content(original, target, content):
            return None
        self._record(ListedCopy(as_text(place), content, name, source, self._results))
        return place, content, True

    def withdraw(self, copy: Path) -> None:
        file = copy.relative_to(self.folder).as_posix()
        self._record(ListedCopy(as_text(file), ""))
        disk.remove(copy)
        disk.discard_empty_parents(self.folder, [file])

    def sync(self) -> None:
        while self._changed:
            disk.sync_folder(self._changed.pop())

    def _places(self, file: str) -> Iterator[str]:
        path = PurePosixPath(file if can_write(self.folder, file) else portable(file))
        yield str(path)
        yield from (str(path.with_stem(f"{path.stem}-{number}")) for number in itertools.count(2))

    def _record(self, copy: ListedCopy) -> None:
        record = self.folder / _RECORD
        self._changed.update(
            [self.folder.parent, *(self.folder / above for above in Path(copy.file).parents)]
        )
        disk.write(record, encode_rows([copy] if record.exists() else [copy._fields, copy]), append=True)


def _succeeds(original: Path, copy: Path) -> bool:
    """Whether the original is a later state of the copy."""
    if original.stat().st_size > copy.stat().st_size and holds(str(original), content_of(str(copy)), True):
        return True
    return digest_of_still(str(original)) == (digest_of_still(str(copy)) or None)
