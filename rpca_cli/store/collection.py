"""Copies of the frames with objects. A copy may outlive its camera card, so none is ever overwritten."""

import filecmp
import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rpca_cli.errors import UsageError
from rpca_cli.frames import COLLECTED_MARKER, FrameRef, Reader
from rpca_cli.store import disk
from rpca_cli.store.frame_files import picture_file
from rpca_cli.store.staging import remove_empty_folders


class Collection:
    """The folder of `--collect`. `earlier` names the copies that the run being replaced made."""

    def __init__(self, folder: Path, roots: Sequence[str], earlier: Iterable[str] = ()) -> None:
        self._folder, self._earlier = folder, set(earlier)
        self._withdrawn: list[str] = []
        self.names: list[str] = []
        place, inputs = folder.resolve(), [Path(root).resolve() for root in roots]
        if place in inputs:
            raise UsageError(f"--collect {folder} is the input itself; name another folder")
        disk.make_folder(folder)
        if any(place.is_relative_to(root) for root in inputs) and not any(folder.iterdir()):
            disk.write(folder / COLLECTED_MARKER, b"")

    def add(self, ref: FrameRef) -> None:
        """Copy a frame's file, or write a stack's frame as a picture. Doing it again changes nothing."""
        name, content = _copy_of(ref)
        name = self._place_for(name, ref.name, content)
        target = self._folder / name
        if not target.exists():
            if isinstance(content, Path):
                disk.copy_atomically(content, target)
            else:
                disk.write_atomically(target, content, sync=False)
        self.names.append(name)

    def withdraw(self, ref: FrameRef) -> None:
        """Note that a frame has no objects now, should the earlier run have copied it."""
        names = [ref.file] if ref.index is None else [f"{ref.name}.{kind}" for kind in ("png", "tif", "npz")]
        if self._earlier.isdisjoint(names):
            return
        name, content = _copy_of(ref)
        target = self._folder / name
        if _holds(target, content) and not target.samefile(ref.path):
            self._withdrawn.append(name)

    def remove_withdrawn(self) -> None:
        for name in self._withdrawn:
            disk.remove(self._folder / name)
        remove_empty_folders(self._folder, self._withdrawn)

    def _place_for(self, name: str, frame_name: str, content: Path | bytes) -> str:
        """Where a camera overwrites one file, the frame's NAME has the time that tells its copies apart."""
        path = PurePosixPath(name)
        numbered = (str(path.with_stem(f"{path.stem}-{number}")) for number in itertools.count(2))
        return next(
            candidate
            for candidate in itertools.chain([name, frame_name + path.suffix], numbered)
            if not (self._folder / candidate).exists() or _holds(self._folder / candidate, content)
        )


def _copy_of(ref: FrameRef) -> tuple[str, Path | bytes]:
    observation = None if ref.index is None else Reader().read(ref).observation
    if observation is None:
        return ref.file or Path(ref.path).name, Path(ref.path)
    return picture_file(ref.name, observation.pixels)


def _holds(path: Path, content: Path | bytes) -> bool:
    with suppress(OSError):
        if isinstance(content, Path):
            return filecmp.cmp(path, content, shallow=False)
        return path.read_bytes() == content
    return False
