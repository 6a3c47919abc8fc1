"""Names that the output's disk can take, whatever the input's disk allowed."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, count, filterfalse
from pathlib import Path, PurePosixPath

from rpca_cli.core import disk
from rpca_cli.frames.naming import FrameRef, folded

# What Windows, its shares and memory cards refuse: some characters, a final dot or space, and devices.
_REFUSED = r'[<>:"\\|?*\x00-\x1f\ud800-\udfff]|[. ](?=/)'
_UNPORTABLE = re.compile(rf"{_REFUSED}|(?<![^/])(?=(con|prn|aux|nul|com\d|lpt\d)(\.|/|$))", re.IGNORECASE)
# Windows stops at 260 characters for the whole path unless told otherwise, and encrypted disks at 143 a name.
_SAFE_PATH_BYTES = 200 if os.name == "nt" else 900
_SAFE_NAME_BYTES = 140
_PORTABLE_BYTES = 60
_LIKE_AN_OUTPUT = re.compile(r"\.(png|npz|jpg|tif)/", re.IGNORECASE)


def can_write(folder: Path, file: str) -> bool:
    """Whether a file can be made at this relative path. Only a doubtful name is tried out on the disk."""
    parents = PurePosixPath(file).parents[:-1] if "/" in file else ()
    if any(os.path.lexists(folder / parent) and not (folder / parent).is_dir() for parent in parents):
        return False
    path = os.fsencode(f"{folder.absolute()}/{file}")
    if len(path) > _SAFE_PATH_BYTES or max(map(len, path.split(b"/"))) > _SAFE_NAME_BYTES:
        return disk.takes_name(folder, file)
    return not _UNPORTABLE.search(file) or _takes_pattern(folder.absolute(), re.sub(r"[0-9]", "1", file))


# With its digits made alike, one trial serves all of a camera's names.
_takes_pattern = lru_cache(64)(disk.takes_name)


def with_writable_names(
    refs: Sequence[FrameRef],
    *folders: Path,
    is_kept: Callable[[str], bool] = lambda name: False,
    suffix: Callable[[FrameRef], str] = lambda ref: "",
) -> list[FrameRef]:
    """Give each frame a `NAME` that no other has, and whose files can be made in all the `folders`.

    `is_kept` knows the names of earlier frames. One that is taken gets its `suffix`, and then `-2` and so on.
    """
    wanted, given, named = {folded(ref.name) for ref in refs}, set[str](), []

    def is_taken(name: str) -> bool:
        return folded(name) in wanted or folded(name) in given or is_kept(name)

    for ref in refs:
        name = ref.name
        # The name `a.png/b` needs a folder where the mask of `a` lies.
        shadowed = (name[: found.start()] for found in _LIKE_AN_OUTPUT.finditer(name))
        if not all(can_write(folder, f"{name}.png") for folder in folders) or any(map(is_taken, shadowed)):
            name = portable(name, has_suffix=False)
        if is_taken(name) if name != ref.name else folded(name) in given or is_kept(name):
            stem = name + suffix(ref)
            name = next(filterfalse(is_taken, chain([stem], (f"{stem}-{number}" for number in count(2)))))
        given.add(folded(name))
        named.append(ref if name == ref.name else ref._replace(name=name))
    return named


def portable(file: str, has_suffix: bool = True) -> str:
    """A short name without folders that any disk takes. A digest keeps apart those that were cut."""
    suffix = PurePosixPath(file).suffix if has_suffix else ""
    stem = _UNPORTABLE.sub("_", file.removesuffix(suffix)).replace("/", "_").encode()
    if len(stem) > _PORTABLE_BYTES:
        stem = hashlib.sha256(stem).hexdigest()[:8].encode() + b"-" + stem[9 - _PORTABLE_BYTES :]
    return stem.decode(errors="ignore") + suffix
