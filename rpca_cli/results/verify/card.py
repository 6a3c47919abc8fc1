"""A camera's card: where it begins, all of its files, and those of them that hold no picture."""

import os
import re
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path

from rpca_cli.frames.listing import absolute

_INDEX_FOLDERS = re.compile(
    r"\.Spotlight-V100|\.fseventsd|\.TemporaryItems|\.DocumentRevisions-V100|System Volume Information", re.I
)
_THUMBNAIL_FOLDERS = re.compile(r"[.@_]*(thumb(nail)?s?|thmbnl|eaDir)", re.I)
_THUMBNAIL_CACHES = re.compile(r"(eh)?thumbs(_vista)?\.db", re.I)
_SYSTEM_AND_SETTINGS = re.compile(
    r"\._.*|\.(DS_Store|nomedia|metadata_never_index.*|dropbox\.device|com\.apple\..*|Trashes|rpca-.*)"
    r"|.*\.(cfg|conf|ini|inf|set|log|ctg|ind|idx|bnp|inp|int|bdm|cpi|mpl|mrk|dsc)"
    r"|.*(set(up|ting)|config|cfg|camera|profile|version|info|status|log(?![a-z])).*\.(txt|xml|json|dat|bin)",
    re.I,
)
_PREVIEWS = (".thm", ".lrv", ".lrf")
_PICTURE_MARKS = re.compile(rb"\xff\xd8\xff[\xdb\xe0-\xef]|\x89PNG|II\*\0\x08\0|MM\0\*\0\0|AVI LIST|ftyp")
_LARGEST_SETTINGS = 16 << 20


def card_of(path: str | Path) -> Path:
    """The folder above `DCIM` if the path is or lies in such a folder, and otherwise the path itself."""
    given = absolute(path)
    folders = (given, *given.parents, given.resolve(), *given.resolve().parents)
    return next((folder.parent for folder in folders if folder.name.upper() == "DCIM"), given)


def lies_on(card: Path, path: Path) -> bool:
    """Whether wiping or formatting the card would take this path with it, however it is spelt."""
    real = Path(os.path.realpath(path))
    with suppress(OSError):
        above = (folder for folder in (real, *real.parents) if os.path.lexists(folder))
        return any(folder.samefile(card) for folder in above)
    return False


def files_on(card: Path) -> tuple[list[Path], dict[Path, str]]:
    """Every file, hidden ones too, and the folders that cannot be listed, each with the system's reason."""
    files, closed, visited = list[Path](), dict[Path, str](), set[str]()

    def note(error: OSError) -> None:
        if not _INDEX_FOLDERS.fullmatch((folder := Path(error.filename)).name):
            closed[folder] = error.strerror or str(error)

    if card.is_file():
        return [card], closed
    for folder, below, names in os.walk(card, onerror=note, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            below.clear()
            continue
        visited.add(real)
        files += (Path(folder, name) for name in names)
    return sorted(files), closed


def holds_no_picture(path: Path) -> bool:
    """Whether it is a system's index or a camera's settings. Its name must say so, and its bytes agree."""
    if _THUMBNAIL_CACHES.fullmatch(path.name):
        return True
    is_index = any(map(_INDEX_FOLDERS.fullmatch, path.parts))
    with suppress(OSError):
        if path.is_file() and (is_index or _SYSTEM_AND_SETTINGS.fullmatch(path.name)):
            with path.open("rb") as file:
                content = file.read(_LARGEST_SETTINGS + 1)
            # A packed index, or the attributes that macOS keeps beside a file, may hold any bytes inside.
            if is_index or content.startswith(b"\0\5\x16\7"):
                return not _PICTURE_MARKS.search(content[:16])
            return len(content) <= _LARGEST_SETTINGS and not _PICTURE_MARKS.search(content)
    return False


def previews(files: Set[Path], safe: Set[Path]) -> Iterator[Path]:
    """Those of `files` that are small versions of a `safe` file, and of no other."""
    candidates = {
        path
        for path in files
        if path.suffix.lower() in _PREVIEWS or _THUMBNAIL_FOLDERS.fullmatch(path.parent.name)
    }
    sources: dict[tuple[Path, str], bool] = {}
    for path in (safe | files) - candidates if candidates else ():
        # Sony keeps the previews of CLIP/ in THMBNL/ beside it.
        for key in (path.parent, _stem(path)), (path.parent.parent / "*", _stem(path)):
            sources[key] = sources.get(key, True) and path in safe
    for path in candidates:
        above = path.parent.parent
        folders = [path.parent] if path.suffix.lower() in _PREVIEWS else [above, above / "*"]
        if any(sources.get((folder, _stem(path))) for folder in folders):
            yield path


def _stem(path: Path) -> str:
    """It is the same for GoPro's GX010001 and GL010001, and for Sony's C0001 and C0001T01."""
    return re.sub(r"^G[HXL](?=\d{6}$)|(?<=\d)T\d\d$", "", path.stem.upper())
