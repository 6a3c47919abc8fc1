"""Finding the files that hold frames, and those that are passed over."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core.errors import InputError
from rpca_cli.frames.formats import ARRAYS, LISTED, suffix_of
from rpca_cli.frames.options import NO_OPTIONS, InputOptions

COLLECTED_MARKER = ".rpca-collected"
"""An empty file that marks a folder of copies made by `--collect`."""

_CLUTTER_FOLDERS = re.compile(
    r"\..*|@eaDir|@Recycle|@Recently-Snapshot|#recycle|#snapshot|\$RECYCLE\.BIN|__MACOSX|lost\+found"
    r"|System Volume Information|[@_]*(thumb(nail)?s?|thmbnl)",
    re.IGNORECASE,
)
_RESULT_MARKERS = ("run.json", "reconstructions.json", "frames.csv")
_RESULT_FOLDERS = {"masks", "overlays", "reconstructions"}
_OUTPUT_FILES = re.compile(r"(mean|sheet|eigenimage-\d+)\.png|reconstructions\.(tif|mp4)")
# As the Design rule for Camera File system has them, but for 20250614, which is a date.
_CARD_FOLDERS = re.compile(r"DCIM|[1-9]\d\d(?!\d{5})[0-9A-Z_]{5}")
_SIDECARS_AND_UPLOADS = re.compile(r"\.(thm|lrv|lrf|te?mp|part(ial)?|filepart|(cr)?download|bak|m4a)|.*~")
_PICTURE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|II\*\0|MM\0\*|RIFF....AVI |....ftyp", re.DOTALL)
_MOST_NAMED = 3
_WILDCARD = re.compile(r"[*?[]")
_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_NUMBER = re.compile(r"(\d+)")


class InputFile(NamedTuple):
    """`file` is the path below the absolute folder `root`, with forward slashes."""

    root: str
    file: str

    @property
    def path(self) -> str:
        return f"{self.root}/{self.file}"


class Listing(NamedTuple):
    """The files to read, each once and in no order, and what else seems to hold frames.

    `unread_files` has one file for each suffix that is not known, although the file starts as a picture does.
    """

    files: list[InputFile]
    unread_folders: list[Path]
    unread_files: list[Path]

    @property
    def notices(self) -> list[str]:
        notices = [
            f"{path} seems to be a picture or a video, but no file with its suffix is read; rename such files"
            for path in self.unread_files[:_MOST_NAMED]
        ]
        if folders := self.unread_folders:
            more = f" and {len(folders) - _MOST_NAMED} more folders" if len(folders) > _MOST_NAMED else ""
            named = ", ".join(map(str, folders[:_MOST_NAMED]))
            notices.append(f"the frames in {named}{more} are not read; add --recursive to read subfolders")
        return notices


def natural_key(path: str) -> str:
    """A sort key under which frame2 comes before frame10, and a folder's files stay together."""
    cut = len(path) - len(suffix_of(path))
    parts = _NUMBER.split(path[:cut].casefold().replace("/", "\1"))
    parts[1::2] = [f"{int(digits):024d}" for digits in parts[1::2]]
    return f"{''.join(parts)}\0{path}"


def list_files(
    inputs: Sequence[str | Path], options: InputOptions = NO_OPTIONS, outputs: Sequence[Path] = ()
) -> list[InputFile]:
    return list_input(inputs, options, outputs).files


def list_input(
    inputs: Sequence[str | Path], options: InputOptions = NO_OPTIONS, outputs: Sequence[Path] = ()
) -> Listing:
    """Search any mix of folders, files and globs. `outputs` are the folders that this run writes."""
    # A shell's `cam/*` may bring a model along, so arrays count only where nothing else is given.
    only_arrays = all(suffix_of(str(given)) in ARRAYS for given in inputs)
    search = _Search(options, outputs, ARRAYS if only_arrays else LISTED)
    files = [file for given in inputs for file in search.given(str(given), alone=len(inputs) == 1)]
    if len(inputs) > 1:
        files = list({file.path: file for file in reversed(files)}.values())
    return Listing(files, search.unread_folders(), search.unread_files())


def first_level_folders(root: Path, outputs: Sequence[Path] = ()) -> list[Path]:
    """The cameras or categories in `root`, in natural order."""
    written = {output.resolve() for output in outputs}
    folders = [Path(entry.path) for entry in _entries(root) if entry.is_dir()]
    kept = [
        folder
        for folder in folders
        if not _is_clutter(folder) and folder.resolve() not in written and not _holds_only_results(folder)
    ]
    return sorted(kept, key=lambda folder: natural_key(f"{folder.name}/"))


def is_glob(given: str | Path) -> bool:
    """Whether the path has wildcards and is not the literal name of a file or folder."""
    return bool(_WILDCARD.search(str(given))) and not os.path.lexists(given)


def absolute(path: str | Path) -> Path:
    """The absolute path with links unresolved, because a frame is known by the name that the user sees."""
    return Path(path).resolve() if ".." in Path(path).parts else Path(path).absolute()


class _Search:
    def __init__(self, options: InputOptions, outputs: Sequence[Path], suffixes: Set[str]) -> None:
        self._options, self._suffixes = options, suffixes
        self._outputs = [output.resolve() for output in outputs]
        self._maps = {absolute(path) for path in options.map_paths}
        self._visited: set[Path] = set()
        self._not_entered: list[Path] = []
        self._other_files: dict[str, Path] = {}

    def unread_folders(self) -> list[Path]:
        """The subfolders with frames that the search did not go into."""
        inside = _Search(replace(self._options, recursive=True), self._outputs, LISTED)

        def holds_frames(folder: Path) -> bool:
            try:
                return any(inside.given(str(folder), alone=False))
            except InputError:
                return False

        folders = (path for path in self._not_entered if path.resolve() not in self._visited)
        return sorted(filter(holds_frames, (path for path in folders if path.resolve() not in self._outputs)))

    def unread_files(self) -> list[Path]:
        return sorted(path for path in self._other_files.values() if _starts_as_picture(path))

    def given(self, given: str, alone: bool) -> Iterable[InputFile]:
        path = absolute(given)
        if address := _URL.match(given):
            # The rest of the address may hold a password.
            raise InputError(
                f"{address[0]}... is an address, and rpca reads only files; record the camera with "
                "`ffmpeg -i ADDRESS -an -c copy -f segment -segment_time 300 -reset_timestamps 1 "
                "-strftime 1 cam/%Y%m%d_%H%M%S.ts`, and run `rpca update cam -m model.npz -o results`"
            )
        if is_glob(given):
            return self._matches(absolute(os.path.expanduser(given)))  # noqa: PTH111 (never raises)
        if not os.path.exists(given):  # noqa: PTH110 (pathlib raises for a folder that may not be entered)
            raise InputError(f"{given} does not exist or may not be read; check the path")
        if path.is_dir():
            # A shell's `cam/*` brings the clutter along.
            return self._walk(str(path), path) if alone or not self._passes_over(path) else ()
        wanted = path.is_file() if alone else self._is_frame(path)
        return [InputFile(str(path.parent), path.name)] if wanted else ()

    def _matches(self, pattern: Path) -> Iterator[InputFile]:
        root = Path(*takewhile(lambda part: not _WILDCARD.search(part), pattern.parts))
        while (root / pattern.parts[len(root.parts)]).is_dir():
            root /= pattern.parts[len(root.parts)]
        parts = pattern.relative_to(root).parts
        below = Path(*(part if part == "**" else re.sub(r"\*+", "*", part) for part in parts))
        # pathlib's `**` follows no links, so it cannot loop; but it ends in folders only.
        found = root.glob(f"{below}/*" if below.name == "**" else str(below))
        usable: dict[Path, bool] = {root: True}

        def is_usable(folder: Path) -> bool:
            if folder not in usable:
                usable[folder] = is_usable(folder.parent) and not self._passes_over(folder)
            return usable[folder]

        for path in found:
            if path.is_dir():
                if below.name != "**" and is_usable(path):
                    yield from self._walk(str(root), path)
            elif is_usable(path.parent) and self._is_frame(path):
                yield InputFile(str(root), path.relative_to(root).as_posix())

    def _is_frame(self, path: Path) -> bool:
        drawn = _OUTPUT_FILES.fullmatch(path.name) and _is_output(path)
        listed = suffix_of(path.name) in self._suffixes and not path.name.startswith(".")
        return listed and path not in self._maps and not drawn and path.is_file()

    def _walk(self, root: str, top: Path) -> Iterator[InputFile]:
        waiting, linked = [top], list[Path]()
        # Links come last, so that a folder with two names is known by its real one.
        while queue := waiting or linked:
            folder = queue.pop()
            real = folder.resolve()
            if real in self._visited:
                continue
            self._visited.add(real)
            below: list[Path] = []
            yield from self._scan(root, folder, below)
            for child in sorted(below, reverse=True):
                if self._passes_over(child):
                    continue
                if not child.is_symlink():
                    waiting.append(child)
                elif not top.resolve().is_relative_to(child.resolve()):
                    linked.append(child)

    def _scan(self, root: str, folder: Path, below: list[Path]) -> Iterator[InputFile]:
        """Yield one folder's files, and add to `below` the folders to go into."""
        prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
        maps = {path.name for path in self._maps if path.parent == folder}
        for entry in _entries(folder):
            name = entry.name
            if (
                name[0] == "."
                or name in maps
                or (_OUTPUT_FILES.fullmatch(name) and _is_output(folder / name))
            ):
                continue
            if suffix_of(name) in LISTED and _is_file_or_dead_link(entry):
                yield InputFile(root, prefix + name)
            elif os.path.isdir(entry):  # noqa: PTH112 (false for a looping link)
                is_entered = self._options.recursive or _CARD_FOLDERS.fullmatch(name)
                (below if is_entered else self._not_entered).append(folder / name)
            elif (suffix := suffix_of(name)) not in self._other_files:
                self._other_files[suffix] = folder / name

    def _passes_over(self, folder: Path) -> bool:
        if _is_clutter(folder) or folder in self._maps:
            return True
        if folder.name not in _RESULT_FOLDERS:
            return False
        being_written = any(folder.resolve().is_relative_to(output) for output in self._outputs)
        return being_written or _holds_results(folder.parent)


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            yield from entries
    except OSError as error:
        raise InputError(
            f"cannot list {folder}: {error.strerror}; check the path and its permissions"
        ) from None


def _is_file_or_dead_link(entry: os.DirEntry[str]) -> bool:
    """True for a file, and for a dead link, which deserves a warning. False for a pipe, which would block."""
    try:
        return entry.is_file() or not entry.stat()
    except OSError:
        return True


def _starts_as_picture(path: Path) -> bool:
    with suppress(OSError):
        if not _SIDECARS_AND_UPLOADS.fullmatch(suffix_of(path.name)) and path.is_file():
            with path.open("rb") as file:
                return bool(_PICTURE_START.match(file.read(12)))
    return False


def _is_clutter(folder: Path) -> bool:
    return bool(_CLUTTER_FOLDERS.fullmatch(folder.name)) or os.path.lexists(folder / COLLECTED_MARKER)


def _holds_results(folder: Path) -> bool:
    return any(os.path.lexists(folder / marker) for marker in _RESULT_MARKERS)


def _is_output(file: Path) -> bool:
    """Whether a file with the name of one of ours has the files that rpca writes beside it."""
    if file.suffix == ".png":
        return _holds_eigenimages(file.parent)
    return os.path.lexists(file.with_suffix(".json"))


def _holds_eigenimages(folder: Path) -> bool:
    return os.path.lexists(folder / "sheet.png") and os.path.lexists(folder / "mean.png")


def _holds_only_results(folder: Path) -> bool:
    if not _holds_results(folder) and not _holds_eigenimages(folder):
        return False
    return not any(_Search(InputOptions(recursive=True), (), LISTED).given(str(folder), alone=True))
