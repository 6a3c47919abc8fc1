"""Where a frame is, its `frame` in tables and its `NAME` among outputs."""

import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core.errors import UsageError
from rpca_cli.frames.formats import REMEDIES, suffix_of
from rpca_cli.frames.listing import InputFile, natural_key
from rpca_cli.frames.picture import Origin

_LONGEST_STEM_BYTES = 200
_ESCAPED_BYTES = re.compile(r"(\\x[89a-f][0-9a-f])+")


class FrameRef(NamedTuple):
    """Where one frame is. `index` is its place in a stack; a stack given alone is `root`, with no `file`.

    Of the frames that `frames_in` lists, only those that cannot be read have no `origin`.
    """

    root: str
    file: str
    name: str = ""
    index: int | None = None  # type: ignore[assignment]
    origin: Origin | None = None

    @property
    def path(self) -> str:
        return f"{self.root}/{self.file}" if self.file else self.root

    @property
    def frame(self) -> str:
        """What tables and messages call it."""
        if self.index is None:
            return as_text(self.file)
        return f"{as_text(self.file)}#{self.index}" if self.file else str(self.index)


def as_text(file: str) -> str:
    r"""A file name that any table can hold: a byte that is not UTF-8 is spelt out, as in \xe9."""
    return file if file.isascii() else os.fsencode(file).decode(errors="backslashreplace")


def in_order(files: Iterable[InputFile]) -> list[InputFile]:
    """Sort the files naturally. If two inputs hold the same name, paths start from their common folder."""
    ordered = list(files)
    roots = {file.root for file in ordered}
    if len(roots) > 1 and len({file.file for file in ordered}) < len(ordered):
        try:
            root = Path(os.path.commonpath(list(roots)))
        except ValueError:
            raise UsageError(
                f"{' and '.join(sorted(roots))} hold files of the same name on different drives; "
                "run each on its own, or copy them below one folder"
            ) from None
        ordered = [InputFile(str(root), Path(file.path).relative_to(root).as_posix()) for file in ordered]
    ordered.sort(key=lambda file: natural_key(file.path if len(roots) > 1 else file.file))
    return ordered


def plain_name(ref: FrameRef) -> str:
    """The `NAME` that a frame gets if no other frame has it already."""
    suffix = suffix_of(ref.file)
    # A raw file keeps its suffix, so that it does not take the name from the JPEG beside it.
    stem = as_text(ref.file[: -len(suffix)] if suffix and suffix not in REMEDIES else ref.file)
    folder, slash, last = stem.rpartition("/")
    stem = folder + slash + last.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    if ref.index is None:
        return stem
    return f"{stem}/{ref.index:06d}" if stem else f"{ref.index:06d}"


def folded(name: str) -> str:
    """A key that is equal for names that macOS, Windows or a memory card take as the same file."""
    return unicodedata.normalize("NFC", name).casefold()


def free_name(name: str, is_taken: Callable[[str], bool]) -> str:
    """`name`, or else the first of `name-2`, `name-3` and so on that is free once folded."""
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(candidate for candidate in candidates if not is_taken(folded(candidate)))


def named(refs: Iterable[FrameRef]) -> Iterator[FrameRef]:
    """Give each frame a `NAME` that no earlier one has."""
    taken: set[str] = set()
    for ref in refs:
        name = free_name(plain_name(ref), taken.__contains__)
        taken.add(folded(name))
        yield FrameRef(ref.root, ref.file, name, ref.index, ref.origin)


def _unescaped(run: re.Match[str]) -> str:
    # Not os.fsdecode, which raises on Windows for a table that was written on Linux.
    return bytes.fromhex(run[0].replace(r"\x", "")).decode(sys.getfilesystemencoding(), "surrogateescape")


def locate(roots: Sequence[str], frame: str) -> FrameRef | None:
    """Find again the frame that a table calls `frame`; None if its file is gone."""
    frame = frame.removeprefix("./")
    unescaped = _ESCAPED_BYTES.sub(_unescaped, frame)
    for root in roots:
        for text in (frame, unescaped):
            file, _, index = text.rpartition("#")
            candidates = [FrameRef(root, text)]
            if index.isdecimal():
                candidates.append(FrameRef(root, file, index=int(index)))
            for ref in candidates:
                if os.path.isfile(ref.path):  # noqa: PTH113 (false too for a folder that may not be entered)
                    return ref._replace(name=plain_name(ref))
    return None
