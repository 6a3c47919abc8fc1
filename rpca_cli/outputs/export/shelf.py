"""A folder of clips or copies. A file in it may outlive its card, so it goes only if it can be made again."""

import hashlib
import itertools
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.frames import COLLECTED_MARKER, FrameRef
from rpca_cli.frames.naming import as_text
from rpca_cli.results.catalogue import Results, StoredFrame, survey_queries
from rpca_cli.results.catalogue.scratch import Scratch
from rpca_cli.results.store.contents import content_of, holds
from rpca_cli.results.store.documents import PRIVATE_FOLDER
from rpca_cli.results.store.locks import holding_folder
from rpca_cli.results.store.names import can_write, portable

CENSORED = "censored "
"""Starts the subject of a file that was made with people hidden or left out."""
_RECORD, _SIDECAR = ".rpca-exported.jsonl", ".xmp"


class Item(NamedTuple):
    """A file that an export wrote, below the shelf's folder.

    Items with the same `subject` show the same thing. `origins` are the path, the content and the
    `identity` of each file that it was made from. Older records lack the last, and a folder that is to be
    passed on has blank paths. `owner` tells apart the exports that share the folder.
    """

    file: str
    content: str
    subject: str
    origins: Sequence[Sequence[str]]
    owner: str


def identity(row: StoredFrame, ref: FrameRef | None) -> str:
    """By this the catalogue finds a frame's file again, even if its metadata has been rewritten."""
    is_collected_alone = ref and ref.index is None and row.index is not None
    return row.key if is_collected_alone else row.digest or row.content


class Shelf:
    """Takes the files of one export. They stay in a hidden folder until the block of `shelf` succeeds."""

    def __init__(
        self, folder: Path, owner: str, earlier: Scratch[Item], wanted: Scratch[tuple[Item, str]]
    ) -> None:
        self._folder, self._owner, self._earlier, self._wanted = folder, owner, earlier, wanted
        self._aside = (folder / PRIVATE_FOLDER / "export.tmp" / str(number) for number in itertools.count())

    def earlier(self, subject: str) -> Iterator[Path]:
        """The files of an earlier export that still show this subject."""
        for item in self._earlier.under(subject):
            if holds(str(path := self._folder / item.file), item.content):
                yield path

    def copy(self, file: str, source: Path, known_as: str, xmp: bytes = b"") -> None:
        """A copy of a file, whose `identity` is `known_as`. `xmp` is its sidecar, if it is to have one."""
        content = content_of(str(source))
        origin = str(source.absolute()), content, known_as
        item = Item(self._writable(file), content, content, [origin], self._owner)
        if holds(str(self._folder / item.file), content):
            # A file that was there before is not ours to remove later.
            is_ours = any(
                (one.file, one.owner) == (item.file, item.owner) for one in self._earlier.under(content)
            )
            self._wanted.add(content, (item if is_ours else item._replace(owner=""), ""))
        else:
            disk.copy_atomically(source, staged := next(self._aside))
            if not holds(str(staged), content):
                raise InputError(f"{source} changed while it was copied; run this again")
            self._wanted.add(content, (item, str(staged)))
        self._add_sidecar(item, xmp)

    def make(
        self,
        file: str,
        subject: str,
        origins: Mapping[str, str],
        write: Callable[[Path], object],
        xmp: bytes = b"",
    ) -> bool:
        """`write` makes the file at the path that it is given. False if it made none.

        `origins` has the `identity` of each file that it reads, by its path.
        """
        disk.make_folder((staged := next(self._aside)).parent)
        write(staged)
        if not staged.exists():
            return False
        sources = [(os.path.abspath(path), content_of(path), origins[path]) for path in origins]  # noqa: PTH100
        item = Item(self._writable(file), content_of(str(staged)), subject, sources, self._owner)
        self._wanted.add(subject, (item, str(staged)))
        self._add_sidecar(item, xmp)
        return True

    def _add_sidecar(self, of: Item, xmp: bytes) -> None:
        """Items are placed in order of subject. A sidecar's sorts later, so its file has its name by then."""
        if xmp:
            self.make(of.file + _SIDECAR, of.subject + _SIDECAR, {}, partial(disk.write, content=xmp))

    def _writable(self, file: str) -> str:
        top, _, rest = file.partition("/")
        return file if can_write(self._folder, file) else f"{top}/{portable(rest)}" if rest else portable(top)


@contextmanager
def shelf(folder: Path, results: Results, kind: str, is_censored: bool) -> Iterator[Shelf]:
    """The new files replace those of the last export of this `kind` from `results`, all or none.

    If it `is_censored`, it fails rather than leave an earlier export's picture that may show people.
    """
    disk.require_writable(folder)
    owner = _without_path(f"{kind} {as_text(str(results.folder.resolve()))}")
    aside = folder / PRIVATE_FOLDER / "export.tmp"
    is_new = not (folder.is_dir() and any(folder.iterdir()))
    with holding_folder(folder), Scratch[Item]() as earlier, Scratch[tuple[Item, str]]() as wanted:
        for item in _read_record(folder):
            earlier.add(item.subject, item._replace(owner=_without_path(item.owner)))
        disk.discard(aside)
        try:
            yield Shelf(folder, owner, earlier, wanted)
            outdated = (item for item in earlier if item.owner == owner and not wanted.under(item.subject))
            found = _still_there({one[-1] for item in outdated for one in item.origins}, results, folder)
            _commit(folder, owner, is_censored, earlier, wanted, found)
            if is_new:
                # So that its pictures are not taken for frames, should it lie among them.
                disk.write(folder / COLLECTED_MARKER, b"")
        finally:
            disk.discard(aside)


def _commit(
    folder: Path,
    owner: str,
    is_censored: bool,
    earlier: Scratch[Item],
    wanted: Scratch[tuple[Item, str]],
    found: Set[str],
) -> None:
    """Outdated files are first moved aside, so that their names are free and every step can be undone.

    `found` are the identities of their origins that are still there.
    """
    retired = folder / PRIVATE_FOLDER / "export.tmp/retired"
    with Scratch[tuple[Path, Path]]() as moves, Scratch[Item]() as record:
        steps, renamed = itertools.count(1), dict[str, str]()

        def move(source: Path, target: Path) -> None:
            moves.add(f"{10**12 - next(steps):012}", (source, target))
            disk.move_across(source, target)

        try:
            for number, item in enumerate(earlier):
                successors = wanted.under(item.subject)
                if any(one.file == item.file and not staged for one, staged in successors):
                    continue
                is_ours = item.owner == owner and holds(str(folder / item.file), item.content)
                if is_ours and (successors or _can_be_made_again(item, folder, found)):
                    move(folder / item.file, retired / str(number))
                elif os.path.lexists(folder / item.file):
                    # What this export copies too shows nobody.
                    if is_censored and item.origins and not (successors or item.subject.startswith(CENSORED)):
                        raise UsageError(
                            f"{folder / item.file} is from an earlier export, may show people and cannot "
                            "be made again; choose a new folder for what you share"
                        )
                    record.add("", item)
            for item, staged in wanted:
                if staged:
                    is_sidecar, described = not item.origins, item.file.removesuffix(_SIDECAR)
                    place = (
                        renamed.get(described, described) + _SIDECAR if is_sidecar else _place(folder, item)
                    )
                    renamed |= {item.file: place} if place != item.file else {}
                    item = item._replace(file=place)
                    if os.path.lexists(folder / item.file):
                        continue
                    move(Path(staged), folder / item.file)
                record.add("", item)
            _write_record(folder, record, is_censored)
        except BaseException:
            for source, target in moves:
                disk.move_back(target, source)
            raise
        finally:
            for pair in moves:
                disk.discard_empty_parents(folder, [path.relative_to(folder).as_posix() for path in pair])


def _can_be_made_again(item: Item, folder: Path, found: Set[str]) -> bool:
    return all(
        one[-1] in found or (holds(one[0], one[1]) and _is_outside(one[0], folder)) for one in item.origins
    )


def _still_there(identities: Set[str], results: Results, folder: Path) -> set[str]:
    """Of these identities of files, those whose pictures still exist outside the shelf's folder."""
    found = set[str]()
    for prefix, camera in results.each_camera() if identities else ():
        for name, row in survey_queries.identified(camera.catalogue, identities):
            refs = (ref for ref, is_same in camera.find(row) if is_same and _is_outside(ref.path, folder))
            # One frame that was collected does not stand for its whole video.
            if any(name == row.key or ref.index == row.index for ref in refs):
                found.add(name)
        if prefix:
            camera.close()
    return found


def _is_outside(path: str, folder: Path) -> bool:
    return not Path(path).resolve().is_relative_to(folder.resolve())


def _without_path(owner: str) -> str:
    """An owner is stored as a digest of `KIND PATH`. Records of earlier releases hold that text itself."""
    return hashlib.sha256(owner.encode()).hexdigest()[:16] if " " in owner else owner


def _place(folder: Path, item: Item) -> str:
    """Its own name, or with `-2` and so on: the first that is free or already has its content."""
    path = PurePosixPath(item.file)
    places = itertools.chain(
        [path], (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    )
    return next(
        str(one)
        for one in places
        if not os.path.lexists(folder / one) or holds(str(folder / one), item.content)
    )


def _read_record(folder: Path) -> Iterator[Item]:
    """If the record is lost or damaged, no file counts as ours."""
    with suppress(OSError, ValueError, TypeError), (folder / _RECORD).open("rb") as lines:
        yield from (item for line in lines if disk.is_below((item := Item(*json.loads(line))).file))


def _write_record(folder: Path, items: Scratch[Item], is_censored: bool) -> None:
    with (
        disk.replacing(folder / _RECORD) as temporary,
        disk.changing(temporary),
        temporary.open("w") as record,
    ):
        for item in items:
            origins = [("" if is_censored else path, *rest) for path, *rest in item.origins]
            record.write(f"{json.dumps(item._replace(origins=origins))}\n")
