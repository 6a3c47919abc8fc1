"""When a video began, and which camera took it. Its own date is often missing, or in an unknown zone.

The stills beside it on the card settle that: they carry EXIF, and share the camera's counter with it.
"""

import os
import re
from bisect import bisect_left
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from rpca_cli.core.records import TimeSource
from rpca_cli.core.sequence.zone import unix_time
from rpca_cli.frames.faults import explained
from rpca_cli.frames.formats import VIDEOS, suffix_of
from rpca_cli.frames.name_times import time_in_name
from rpca_cli.frames.picture import Unreadable
from rpca_cli.frames.stated_times import avi_time, stated_time
from rpca_cli.frames.stills import still_header
from rpca_cli.frames.video_index import open_video

_DATED_STILLS = (".jpg", ".jpeg", ".thm")
_AVI_HEADER_BYTES = 1 << 16
# As the Design rule for Camera File system has it: four characters, then the counter.
_CARD_NAME = re.compile(r"\w{4}(\d{4})")
_NUMBER = re.compile(r"\d+")
_PHONE_KEYS = ("com.apple.", "com.android.")
_CLIPS_EACH_SIDE = 3
# A camera in photo and video mode starts its clip this soon after its still. FAT rounds times to 2 seconds.
_SAME_TRIGGER_SECONDS, _SLACK_SECONDS = 60, 5
_ZONE_STEP_SECONDS, _MOST_ZONE_SECONDS = 900, 14 * 3600


class ClipStart(NamedTuple):
    """`time` is None if nothing but the file's modification time is known."""

    time: datetime | None
    source: TimeSource | None
    camera: str


class _Still(NamedTuple):
    """`time` and `modified` are Unix times. `is_adjacent` says that no file lies between it and the clip."""

    time: float
    modified: float
    camera: str
    is_adjacent: bool


def clip_start(path: str, metadata: Mapping[str, str], duration: float) -> ClipStart:
    files, place = _numbered_beside(path)
    before, after = _stills_around(files, place)
    nearest = before or after
    camera = nearest.camera if nearest else ""
    exact = stated_time(metadata.get("com.apple.quicktime.creationdate")) or _time_in_avi(path)
    stated = _plausible(exact) or _creation_time(metadata)
    if stated and not exact and stated.tzinfo:
        stated = _in_camera_zone(stated, path, metadata, duration, _shift_to_stills(files, place))
    if stated:
        return ClipStart(stated, TimeSource.METADATA, camera)
    if named := time_in_name(path):
        return ClipStart(named, TimeSource.NAME, camera)
    seconds = _between(before, after, Path(path).stat().st_mtime, duration)
    if seconds is None:
        return ClipStart(None, None, camera)
    return ClipStart(datetime.fromtimestamp(round(seconds), UTC), TimeSource.NEIGHBOURS, camera)


def _creation_time(metadata: Mapping[str, str]) -> datetime | None:
    return _plausible(stated_time(metadata.get("creation_time")) or stated_time(metadata.get("date")))


def _plausible(time: datetime | None) -> datetime | None:
    """A camera with no clock writes the start of 1904 or of 1970."""
    return time if time and 1970 < time.year < 3000 else None


def _time_in_avi(path: str) -> datetime | None:
    with Path(path).open("rb") as file:
        head = file.read(_AVI_HEADER_BYTES)
    return avi_time(head) if head.startswith(b"RIFF") else None


def _in_camera_zone(
    stamp: datetime, path: str, metadata: Mapping[str, str], duration: float, shift: float | None
) -> datetime:
    """Decide whether an MP4's date is UTC, as the standard says, or local time, as most cameras write it."""
    if shift is not None:
        return stamp + timedelta(seconds=shift)
    wall = stamp.replace(tzinfo=None)
    named = time_in_name(path)
    witnesses = [Path(path).stat().st_mtime, *([unix_time(named)] if named else [])]
    is_witnessed = any(abs(time - unix_time(wall)) <= duration + _SAME_TRIGGER_SECONDS for time in witnesses)
    is_from_card = _CARD_NAME.fullmatch(Path(path).stem) and not any(
        k.startswith(_PHONE_KEYS) for k in metadata
    )
    return wall if is_witnessed or is_from_card else stamp


def _shift_to_stills(files: list[str], place: int) -> float | None:
    """The seconds to add to the dates of the clips near `place` so that they fall between their stills.

    None if the stills cannot tell the wall clock from UTC.
    """
    clips: list[tuple[float, _Still | None, _Still | None]] = []
    for at in sorted(range(len(files))[max(place - 12, 0) : place + 12], key=lambda at: abs(at - place)):
        is_wanted = len(clips) <= 2 * _CLIPS_EACH_SIDE and suffix_of(files[at]) in VIDEOS
        if is_wanted and any(around := _stills_around(files, at)) and (stamp := _stamp_of(files[at])):
            clips.append((stamp, *around))
    if not clips:
        return None

    def fit(shift: float) -> tuple[int, int]:
        """How many clips then follow a still's trigger, and how many are in order."""
        triggered = ordered = 0
        for stamp, before, after in clips:
            start = stamp + shift
            is_late_enough = not before or start >= before.time - _SLACK_SECONDS
            if is_late_enough and (not after or start <= after.time + _SLACK_SECONDS):
                ordered += 1
                triggered += any(
                    abs(start - one.time) <= _SAME_TRIGGER_SECONDS for one in (before, after) if one
                )
        return triggered, ordered

    stamp = clips[0][0]
    wall = unix_time(datetime.fromtimestamp(stamp, UTC).replace(tzinfo=None)) - stamp
    best = max(wall, 0, key=fit)
    # The camera may know its zone and write true UTC, while this machine is set to another.
    zones = range(-_MOST_ZONE_SECONDS, _MOST_ZONE_SECONDS + 1, _ZONE_STEP_SECONDS)
    other = max((wall + zone for zone in sorted(zones, key=abs)), key=fit)
    is_lone_misfit = fit(other)[0] == len(clips) == 1 and not fit(best)[1]
    if fit(other) > fit(best) and (fit(other)[0] >= max(2, len(clips) / 2) or is_lone_misfit):
        return other
    return None if fit(wall) == fit(0) else best


def _stamp_of(path: str) -> float | None:
    with suppress(Unreadable), explained(), open_video(path)[0] as container:
        stated = _creation_time(container.metadata)
        return stated.timestamp() if stated and stated.tzinfo else None
    return None


def _between(before: _Still | None, after: _Still | None, modified: float, duration: float) -> float | None:
    """An undated clip's start, from the stills around it."""
    stills = [still for still in (before, after) if still]
    lags = [still.modified - still.time for still in stills]
    # Where the stills' files were last changed as they were taken, in whatever zone, so was the clip's.
    is_a_zone = [
        abs(lag) <= _MOST_ZONE_SECONDS + _SAME_TRIGGER_SECONDS
        and (lag + _SLACK_SECONDS) % _ZONE_STEP_SECONDS <= _SAME_TRIGGER_SECONDS
        for lag in lags
    ]
    is_steady = len(lags) == 2 and abs(lags[0] - lags[1]) <= _SLACK_SECONDS
    if stills and (all(is_a_zone) or is_steady):
        start = modified - lags[0] - duration
        if not after or start <= after.time:
            return max(start, before.time) if before else start
    if before and before.is_adjacent:
        return before.time + 1
    return after.time - duration - 1 if after and after.is_adjacent and not before else None


def _stills_around(files: list[str], place: int) -> tuple[_Still | None, _Still | None]:
    def nearest(places: range) -> _Still | None:
        at = next((at for at in places if suffix_of(files[at]) in _DATED_STILLS), None)
        with suppress(Unreadable), explained():
            if at is not None and (header := still_header(files[at])).taken:
                modified = Path(files[at]).stat().st_mtime
                return _Still(unix_time(header.taken), modified, header.origin.camera, abs(at - place) == 1)
        return None

    return nearest(range(place - 1, -1, -1)), nearest(range(place + 1, len(files)))


def _numbered_beside(path: str) -> tuple[list[str], int]:
    """The stills and clips of its folder that share a counter with this clip, in order, and its place."""
    folder, name = os.path.split(path)
    try:
        series = _series_in(folder, os.stat(folder).st_mtime_ns)  # noqa: PTH116
    except OSError:
        return [path], 0
    for pattern, number in _series_of(name):
        members = series.get(pattern, [])
        place = bisect_left(members, (number, True, name))
        if members[place : place + 1] == [(number, True, name)] and not all(clip for _, clip, _ in members):
            return [f"{folder}/{file}" for *_, file in members], place
    return [path], 0


@lru_cache(4)
def _series_in(folder: str, version: int) -> dict[str, list[tuple[tuple[int, ...], bool, str]]]:
    """The folder's files by pattern of name, as (numbers, is a clip, name). `version` keys the cache."""
    series: dict[str, list[tuple[tuple[int, ...], bool, str]]] = {}
    for name in os.listdir(folder):  # noqa: PTH208
        if not name.startswith(".") and (
            (is_clip := suffix_of(name) in VIDEOS) or suffix_of(name) in _DATED_STILLS
        ):
            for pattern, number in _series_of(name):
                series.setdefault(pattern, []).append((number, is_clip, name))
    return {pattern: sorted(members) for pattern, members in series.items()}


def _series_of(name: str) -> list[tuple[str, tuple[int, ...]]]:
    """A name's pattern and numbers. On a card, IMG_0001.JPG and MVI_0002.MOV are also of one series."""
    stem = name.rpartition(".")[0].casefold()
    series = [(_NUMBER.sub("#", stem), tuple(map(int, _NUMBER.findall(stem))))]
    on_card = _CARD_NAME.fullmatch(stem)
    return [*series, ("/", (int(on_card[1]),))] if on_card else series
