"""What pages that are passed on must not tell: the folders in paths, people's names, and when they came."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rpca_cli.core.records import ObjectClass, Verdict
from rpca_cli.outputs.survey.naming import classes_of_kinds, namings_of
from rpca_cli.results.catalogue import Results, StoredFrame, labels
from rpca_cli.results.catalogue.derive import derive
from rpca_cli.results.catalogue.entering import drop_frames

_SLASH = re.compile(r"[\\/]")
# From the root, a drive, a share, the home folder or a parent. A space ends it, unless a slash follows soon.
_PART = r"""[^\s\\/'"`;,:]+"""
_START = r"(?<![\w.…\\/>)])(?:[A-Za-z]:|~\w*|\.\.)?[\\/]+"
_FOLDERS = re.compile(rf"{_START}(?:{_PART}(?: (?!\.){_PART}){{0,2}}[\\/]+)+")


def withhold_names(cameras: Sequence[Results]) -> None:
    """Call every kind that may be somebody's name `person`. It changes the cameras' snapshots alone.

    That is a kind that names a person anywhere, or that only frames with a person have.
    """
    private, with_people, without = set[str](), set[str](), set[str]()
    for results in cameras:
        classes = classes_of_kinds(results)
        for frame in (frame for frame in results.frames() if frame.kinds):
            private |= {
                one.kind for one in namings_of(frame, classes) if one.object_class == ObjectClass.PERSON
            }
            seen = with_people if frame.object_class == ObjectClass.PERSON else without
            seen.update(kind.name for kind in frame.kinds)
    for results in cameras:
        assert not results.catalogue.is_stored
        for kind in sorted((private | (with_people - without)) - {"", ObjectClass.PERSON}):
            labels.rename(results.catalogue, kind, ObjectClass.PERSON.value)


def omit_frames(results: Results, ids: Container[int]) -> list[StoredFrame]:
    """Take these frames out of a snapshot, and return them. The events that are left keep their numbers."""
    assert not results.catalogue.is_stored
    frames = [one for one in results.frames() if one.id in ids and one.verdict != Verdict.UNREADABLE]
    with results.catalogue.writing():
        drop_frames(results.catalogue, [frame.id for frame in frames])
        derive(results.catalogue)
    return frames


def last_part(path: object) -> str:
    """Of a path from any system."""
    return _SLASH.split(str(path).rstrip("\\/"))[-1]


class PathHider:
    """Leaves only the last part of each path in a text.

    The folders that a run names are found whatever they are called, and others by the look of a path.
    """

    def __init__(self, run: Mapping[str, Any], folder: Path) -> None:
        folders = {
            "/".join(parts)
            for path in (*_texts(run), str(folder), str(folder.absolute()))
            for parts in _parents(path)
        }
        patterns = (
            re.escape(name).replace("/", r"[\\/]+") for name in sorted(folders, key=len, reverse=True)
        )
        self._known = re.compile(rf"(?<![\w.…\\/])(?:{'|'.join(patterns) or '(?!)'})[\\/]+")

    def __call__(self, text: str) -> str:
        return _FOLDERS.sub("…/", self._known.sub("…/", text)) if _SLASH.search(text) else text


def _texts(run: Mapping[str, Any]) -> Iterator[str]:
    for value in (*map(run.get, ("inputs", "output", "model")), *run.get("settings", {}).values()):
        values = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        yield from (text for text in values if isinstance(text, str))


def _parents(path: str) -> Iterator[list[str]]:
    """Every stretch of consecutive folders in a path, since a message may hold it as a relative one."""
    parts = _SLASH.split(path.rstrip("\\/"))
    return (parts[start:end] for end in range(len(parts)) for start in range(end) if any(parts[start:end]))
