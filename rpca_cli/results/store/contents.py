"""Knowing a file again, in three ways.

Its content is text such as `48213-9f86d081884c7d65`: the size in bytes, and the start of their SHA-256.
Its digest is of the picture alone, so it stays when the metadata is rewritten or a stack grows.
Its stamp takes no reading, and only says that the file has not been touched.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.core.errors import RpcaError
from rpca_cli.core.records import Size
from rpca_cli.frames import Frame, FrameRef, Reader
from rpca_cli.frames.formats import suffix_of

CHANGED = "0-changed"
"""A content that no file has."""
SMALLEST = (1, 1)
"""The size to ask for where any will do."""

_BLOCK = 1 << 20
# Of a larger file, this many blocks are read, evenly spread from its start to its end.
_MOST_BLOCKS = 64
_DIGITS = 16
_DECODED_STILLS = (".tif", ".tiff", ".webp", ".avif", ".gif")


def read_identified(reader: Reader, ref: FrameRef, at_least: Size | None = None) -> Frame:
    """The frame with its `content`, which is `CHANGED` if the file was changed while it was read."""
    before = _version(ref.path)
    frame = reader.read(ref, at_least)
    content = _content(ref.path, before, before[0], cached=ref.index is not None) if before else ""
    return replace(frame, content=content if _version(ref.path) == before else CHANGED)


def content_of(path: str) -> str:
    """The file's content, which is empty if it cannot be read."""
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


def is_sampled(content: str) -> bool:
    """Whether the file is so large that its content does not cover all of its bytes."""
    return int(content.partition("-")[0] or 0) > _MOST_BLOCKS * _BLOCK


def copy_content(source: Path, target: Path, content: str) -> bool:
    """Copy a file, and read the copy back. False, with no copy made, if it no longer has this content."""
    try:
        disk.copy_atomically(
            source, target, lambda copy: holds(str(copy), content) and disk.are_same(source, copy)
        )
    except RpcaError:
        if holds(str(source), content):
            raise
        return False
    return True


def digest_of_still(path: str) -> str:
    """The digest of a still. It is empty for any other file, and for formats that hold no metadata."""
    parts: list[bytes] = []
    with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123
        if (start := file.read(8)).startswith((b"\xff\xd8", b"\x89PNG")):
            parts = list(_coded_pixels(start + file.read()))
        elif suffix_of(path) in _DECODED_STILLS and (
            still := Reader().read(FrameRef(path, ""), SMALLEST).observation
        ):
            parts = [still.pixels.tobytes()]
    return _hash(parts) if parts else ""


def _coded_pixels(data: bytes) -> Iterator[bytes]:
    """A JPEG's scans or a PNG's IDAT chunks. Those who write keywords leave these as they are."""
    if data.startswith(b"\x89PNG"):
        at = 8
        while at < len(data):
            length = int.from_bytes(data[at : at + 4])
            if data[at + 4 : at + 8] == b"IDAT":
                yield data[at + 8 : at + 8 + length]
            at += length + 12
        return
    at = 2
    while (marker := data[at : at + 2]).startswith(b"\xff") and marker != b"\xff\xda":
        at += 1 if marker == b"\xff\xff" else 2 + int.from_bytes(data[at + 2 : at + 4])
    if marker == b"\xff\xda":
        yield data[at : data.find(b"\xff\xd9", at)]


def digest_of_stack(path: str, frames: int) -> str:
    """The digest of the first and the last of so many frames.

    It is empty if each of those is of one tone, since all clips that start and end in black would be alike.
    """
    return _digest_of_stack(path, _version(path), frames)


@lru_cache(64)
def _digest_of_stack(path: str, version: tuple[int, ...] | None, frames: int) -> str:
    read = (Reader().read(FrameRef(path, "", index=index), SMALLEST) for index in (0, frames - 1))
    ends = [frame.observation.pixels for frame in read if frame.observation]
    shows_something = any((pixels != pixels.flat[0]).any() for pixels in ends)
    return _hash(pixels.tobytes() for pixels in ends) if shows_something else ""


def stamp_of(path: str | Path) -> int | None:
    """A number that changes when the file is written or replaced, whatever its date. None if it is gone."""
    return hash_of(f"{version} {path}") if (version := _version(str(path))) else None


def hash_of(fact: str) -> int:
    digest = hashlib.blake2b(fact.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def version_of(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _version(path: str) -> tuple[int, ...] | None:
    try:
        return version_of(os.stat(path))  # noqa: PTH116 (pathlib triples the cost)
    except OSError:
        return None


def _content(path: str, version: tuple[int, ...], size: int, cached: bool) -> str:
    """The content of the first `size` bytes. Each frame of a stack asks for it, so it can be `cached`."""
    with suppress(OSError):
        return (_hashed if cached else _hashed.__wrapped__)(path, version, size)
    return ""


@lru_cache(256)
def _hashed(path: str, version: tuple[int, ...], size: int) -> str:
    with open(path, "rb") as file:  # noqa: PTH123

        def block(start: int) -> bytes:
            file.seek(start)
            return file.read(min(_BLOCK, size - start))

        return _as_text(size, map(block, _block_starts(size)))


def _block_starts(size: int) -> Iterable[int]:
    if size <= _MOST_BLOCKS * _BLOCK:
        return range(0, size, _BLOCK)
    return ((size - _BLOCK) * number // (_MOST_BLOCKS - 1) for number in range(_MOST_BLOCKS))


def _as_text(size: int, blocks: Iterable[bytes]) -> str:
    return f"{size}-{_hash(blocks)}"


def _hash(blocks: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    return digest.hexdigest()[:_DIGITS]
