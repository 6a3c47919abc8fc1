"""The pictures of a folder or a stack by name, and pairing them with another's."""

import os
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation
from rpca_cli.frames import FrameRef, InputOptions, Reader, list_files, natural_key, open_frames
from rpca_cli.frames.picture import picture_of


class NamedPicture(NamedTuple):
    """`place` names it to the user. `read` takes the array to use if it is an NPZ that a command wrote."""

    place: str
    read: Callable[[str], Observation]
    is_in_stack: bool = False


def pictures_in(place: Path) -> dict[str, NamedPicture]:
    """A folder's pictures by their paths without suffix, or a stack's by their numbers."""
    if not place.exists():
        raise InputError(f"{place} does not exist; check the path")
    if not place.is_dir():
        if _written_arrays(place):
            return {place.stem: NamedPicture(str(place), partial(_read_array, place))}
        refs, reader = open_frames([place]).refs, Reader()
        return {
            ref.name: NamedPicture(
                f"{place}" if len(refs) == 1 else f"{place}#{ref.index}",
                partial(_read, reader, ref),
                len(refs) > 1,
            )
            for ref in refs
        }
    paths = [Path(file.path) for file in list_files([place], InputOptions(recursive=True), ())]
    paths += [path for path in place.absolute().rglob("*.npz") if not path.name.startswith(".")]
    return {
        Path(os.path.relpath(path, place)).with_suffix("").as_posix(): NamedPicture(
            str(path),
            partial(_read_array, path)
            if path.suffix == ".npz"
            else partial(_read, Reader(), FrameRef(str(path.parent), path.name)),
        )
        for path in paths
    }


def paired(found: Mapping[str, NamedPicture | None], truth: Mapping[str, NamedPicture]) -> dict[str, str]:
    """For each name in `truth` that has one, its partner's: by name, else by the number that it ends in.

    A stack has no names, so it pairs in order with as many files, and so does a single picture.
    """
    names = sorted(truth, key=natural_key)
    is_stack = [any(one and one.is_in_stack for one in side.values()) for side in (found, truth)]
    if len(found) == len(truth) and any(is_stack):
        return dict(zip(names, sorted(found, key=natural_key), strict=True))
    if any(name in found for name in names):
        return {name: name for name in names if name in found}
    found_names, pairs = _by_number(found), {}
    for key, rivals in _by_number(names).items():
        if key in found_names:
            for first, *others in (rivals, found_names[key]):
                if others:
                    raise InputError(
                        f"no file shares a name with a true one, and {first} and {others[0]} end in "
                        "the same number; check the two folders, or give pairs one name"
                    )
            pairs[rivals[0]] = found_names[key][0]
    return pairs


def require_one_size(first: NamedPicture, one: np.ndarray, second: NamedPicture, other: np.ndarray) -> None:
    if one.shape[:2] != other.shape[:2]:
        sizes = ["x".join(map(str, array.shape[1::-1])) for array in (one, other)]
        raise InputError(
            f"{first.place} is {sizes[0]} but {second.place} is {sizes[1]}; they must be one size"
        )


def _by_number(names: Iterable[str]) -> dict[tuple[PurePosixPath, int], list[str]]:
    numbered: dict[tuple[PurePosixPath, int], list[str]] = {}
    for name in names:
        path = PurePosixPath(name)
        if digits := re.findall(r"[0-9]+", path.name):
            numbered.setdefault((path.parent, int(digits[-1])), []).append(name)
    return numbered


def _read(reader: Reader, ref: FrameRef, array: str) -> Observation:
    frame = reader.read(ref)
    if frame.observation is None:
        raise InputError(f"{ref.path}: {frame.reason}")
    return frame.observation


def _written_arrays(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return not {"mask.npy", "reconstruction.npy"}.isdisjoint(archive.namelist())
    return False


def _read_array(path: Path, array: str) -> Observation:
    try:
        with np.load(path) as arrays:
            picture = picture_of(arrays[array])
    except Exception as error:  # zipfile and NumPy raise a dozen unrelated kinds on damage.
        raise InputError(f"{path} is damaged or holds no `{array}`; write it again") from error
    return Observation(picture.pixels, picture.shape, missing=picture.missing)
