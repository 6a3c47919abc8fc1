"""A frame's identity: the content of its file, as text such as `48213-9f86d081884c7d65`.

That is the size in bytes, and the start of the SHA-256 of those bytes. A stack that has since grown at its
end still holds the frames that it had.
"""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from rpca_cli.core.records import Size
from rpca_cli.frames import Frame, FrameRef, Reader

CHANGED = "0-changed"
"""A content that no file has."""

_BLOCK = 1 << 20
# Of a larger file, this many blocks are read, evenly spread from its start to its end.
_MOST_BLOCKS = 64
_DIGITS = 16


def read_identified(reader: Reader, ref: FrameRef, at_least: Size | None = None) -> Frame:
    """The frame with its `content`, which is `CHANGED` if the file was changed while it was read."""
    before = _version(ref.path)
    frame = reader.read(ref, at_least)
    content = _content(ref.path, before, before[0], cached=ref.index is not None) if before else ""
    return replace(frame, content=content if _version(ref.path) == before else CHANGED)


def content_of(path: str) -> str:
    """Empty if the file cannot be read."""
    version = _version(path)
    return _content(path, version, version[0], cached=True) if version else ""


def content_of_bytes(content: bytes) -> str:
    return _as_text(len(content), (content[start : start + _BLOCK] for start in _block_starts(len(content))))


def holds(path: str, content: str, may_have_grown: bool = False) -> bool:
    """Whether the file has this content, or with `may_have_grown` begins with it."""
    size, version = content.partition("-")[0], _version(path)
    if version is None or not size.isdecimal() or int(size) > version[0]:
        return False
    if int(size) < version[0] and not may_have_grown:
        return False
    return _content(path, version, int(size), cached=may_have_grown) == content


def stamp_of(path: str | Path) -> int | None:
    """A number that changes when the file is written or replaced, whatever its date. None if it is gone."""
    version = _version(str(path))
    return version and hash_of(f"{version} {path}")  # type: ignore[return-value]


def hash_of(fact: str) -> int:
    digest = hashlib.blake2b(fact.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def _version(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib triples the cost)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _content(path: str, version: tuple[int, ...], size: int, cached: bool) -> str:
    """Of the first `size` bytes. A stack is asked about once for each of its frames, so it is `cached`."""
    return (_hashed if cached else _hashed.__wrapped__)(path, version, size)


@lru_cache(256)
def _hashed(path: str, version: tuple[int, ...], size: int) -> str:
    try:
        with open(path, "rb") as file:  # noqa: PTH123

            def block(start: int) -> bytes:
                file.seek(start)
                return file.read(min(_BLOCK, size - start))

            return _as_text(size, map(block, _block_starts(size)))
    except OSError:
        return ""


def _block_starts(size: int) -> Iterable[int]:
    if size <= _MOST_BLOCKS * _BLOCK:
        return range(0, size, _BLOCK)
    return ((size - _BLOCK) * number // (_MOST_BLOCKS - 1) for number in range(_MOST_BLOCKS))


def _as_text(size: int, blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return f"{size}-{digest.hexdigest()[:_DIGITS]}"
