"""When a frame was taken, in local time: from EXIF, else the file's name, else its modification time."""

import os
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from PIL import ExifTags

from rpca_cli.core.records import TimeSource
from rpca_cli.core.sequence.zone import local_time, unix_time

_DATE_IN_NAME = re.compile(
    r"""(?<!\d) (?P<year>(?:19|20)\d\d) ([-_./]?) (?P<month>\d\d) \2 (?P<day>\d\d)
    (?: (?:(?P<iso>T) | [-_ T./]{0,3} | \ at\ ) (?P<hour>\d\d|\d(?=[.:])) [-_.:h/]? (?P<minute>\d\d)
        (?: [-_.:m]? (?P<second>\d\d) (?P<fraction>[.,]\d{1,9} | \d{6} | \d{3})? )?
        (?: \s? (?P<half>[AP]M) (?![a-z]) )?
        # After a minus, four digits are more often a counter than a zone.
        (?P<zone> (?:Z | [-_ ]?(?:UTC|GMT)(?![-+]\d)) (?![a-z])
            | (?:[-_ ]?(?:UTC|GMT))? (?: \+[01]\d(?:[-_:]?[0-5]\d)? | -[01]\d:[0-5]\d )
            | (?(iso) -(?:0[1-9]|1[0-2])[-_]?[03]0 | (?!)) )?
    )? (?!\d)""",
    re.IGNORECASE | re.VERBOSE,
)
_UNIX_TIME_IN_NAME = re.compile(r"(?<![^\W_])(1[2-9]\d{8}|2[01]\d{8})(\d{3}|\d{6}|\.\d+)?(?![^\W_])")
_STATED_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)([.,]\d+)?(Z|[-+][\d:]+)?")
EXIF_TIME_PARTS = ("DateTime", "SubsecTime", "OffsetTime")
_HYPERFIRE_NOTE = b"\x01\xf1"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_AVI_DATE_CHUNK = re.compile(rb"IDIT.\0\0\0([^\0]{1,64})", re.DOTALL)
_AVI_CLOCK = r"(?P<hour>\d\d?): ?(?P<minute>\d\d?)(?:: ?(?P<second>\d\d?))? ?(?P<half>[AP]M)?"
_AVI_DATES = [
    # Mon Mar 10 15:04:43 2003
    re.compile(rf"(?P<month>[a-z]{{3}}) +(?P<day>\d\d?) +{_AVI_CLOCK} *(?P<year>\d{{4}})", re.IGNORECASE),
    # Casio's 2001/ 1/27  1:42PM and 2005/11/28/ 09:19, Konica's 2002-12-16  15:35:01, and EXIF's form.
    re.compile(
        rf"(?P<year>\d{{4}})[-/:] ?(?P<month>\d\d?)[-/:] ?(?P<day>\d\d?)/? +{_AVI_CLOCK}", re.IGNORECASE
    ),
]
_EXIF_DATE = re.compile(rb"\d{4}:\d\d:\d\d \d\d:\d\d:\d\d")
# A file is saved this soon after its picture was taken.
_SAVING_SECONDS = 600


def capture_time(
    path: str, stated: datetime | None = None, offset: float | None = None, duration: float = 0.0
) -> tuple[datetime | None, TimeSource | None]:
    """A frame's local time and its source.

    `stated` is the file's own time, `offset` the seconds into a clip, and `duration` the clip's length.
    """
    with suppress(OSError, OverflowError, ValueError):
        if stated:
            start, source = stated, TimeSource.METADATA
        elif named := time_in_name(path):
            start, source = named, TimeSource.NAME
        else:
            # A recording is last changed as it ends.
            start, source = datetime.fromtimestamp(int(_modified(path) - duration), UTC), TimeSource.MODIFIED
        time = _in_its_pass(start, path, duration) + timedelta(seconds=offset or 0)
        return local_time(time.timestamp()) if time.tzinfo else time, source
    return None, None


def _in_its_pass(time: datetime, path: str, duration: float) -> datetime:
    """A wall clock shows one hour twice in autumn. A file that was saved in the second pass is from that."""
    with suppress(OSError, OverflowError, ValueError):
        is_repeated = not time.tzinfo and (second := unix_time(time.replace(fold=1))) > unix_time(time)
        if is_repeated and abs(_modified(path) - duration - second) <= _SAVING_SECONDS:
            return datetime.fromtimestamp(second, UTC)
    return time


def _modified(path: str) -> float:
    return os.stat(path).st_mtime  # noqa: PTH116 (pathlib triples the cost)


def time_in_name(path: str) -> datetime | None:
    """Year-first dates, which may begin in the folders (2024/05/01/1230.jpg), and Unix times."""
    stem = (path.rpartition(".")[0] or path).replace(os.sep, "/")
    name_start = stem.rfind("/") + 1
    for match in _DATE_IN_NAME.finditer(stem, max(name_start - len("/2024/05/01/12/"), 0)):
        # Below a dated folder, 0012.jpg is more likely a counter than a time of day.
        if match.start() >= name_start or (match["second"] and match.end() == len(stem)):
            with suppress(ValueError, OverflowError):
                return _from_match(match)
    unix = _UNIX_TIME_IN_NAME.search(stem, name_start)
    return _completed(datetime.fromtimestamp(int(unix[1]), UTC), unix[2], None) if unix else None


def _from_match(match: re.Match[str]) -> datetime:
    year, month, day, hour, minute, second = (
        int(part or 0) for part in match.group("year", "month", "day", "hour", "minute", "second")
    )
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
    return _completed(datetime(year, month, day, hour, minute, second), match["fraction"], match["zone"])


def _completed(time: datetime, fraction: object, zone: object) -> datetime:
    """Add a fraction of a second, such as `25`, and a zone, such as `Z` or `+02:00`. Either may be blank."""
    if digits := re.search(r"\d{1,6}", str(fraction)):
        time = time.replace(microsecond=int(digits[0].ljust(6, "0")))
    if ahead := re.search(r"([-+])([01]\d)\D?([0-5]\d)?", str(zone)):
        offset = timedelta(hours=int(ahead[2]), minutes=int(ahead[3] or 0))
        return time.replace(tzinfo=timezone(offset if ahead[1] == "+" else -offset))
    return time.replace(tzinfo=UTC) if re.search("Z|UTC|GMT", str(zone).upper()) else time


def stated_time(text: object, fraction: object = None, zone: object = None) -> datetime | None:
    """From ISO 8601, or from EXIF's `2024:05:01 12:30:00`, whose fraction and zone are tags of their own.

    None for anything else. A camera whose clock was never set writes zeros or blanks.
    """
    match = _STATED_TIME.search(text) if isinstance(text, str) else None
    if match:
        with suppress(ValueError):
            time = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.groups()))
            return _completed(time, match[7] or fraction, match[8] or zone)
    return None


def avi_time(head: bytes) -> datetime | None:
    """From the start of an AVI: its date chunk, else the EXIF that some makers put there."""
    found = _AVI_DATE_CHUNK.search(head)
    texts = [found[1] if found else b"", *_EXIF_DATE.findall(head)[:1]]
    for match in filter(None, (form.search(text.decode("latin-1")) for text in texts for form in _AVI_DATES)):
        with suppress(ValueError):
            month = match["month"].lower()
            year, day, hour, minute, second = (
                int(part or 0) for part in match.group("year", "day", "hour", "minute", "second")
            )
            if match["half"]:
                hour = hour % 12 + (12 if match["half"].upper() == "PM" else 0)
            number = int(month) if month.isdecimal() else _MONTHS.index(month) + 1
            return datetime(year, number, day, hour, minute, second)
    return None


def exif_time(tags: Mapping[int, object]) -> datetime | None:
    def time_of(event: str) -> datetime | None:
        return stated_time(*(tags.get(ExifTags.Base[part + event]) for part in EXIF_TIME_PARTS))

    note = tags.get(ExifTags.Base.MakerNote)
    return time_of("Original") or _hyperfire_time(note) or time_of("Digitized") or time_of("")


def _hyperfire_time(note: object) -> datetime | None:
    """Reconyx HyperFire cameras keep the time only in their maker note, from its twelfth 16-bit word."""
    if isinstance(note, bytes) and note.startswith(_HYPERFIRE_NOTE):
        with suppress(struct.error, ValueError):
            second, minute, hour, month, day, year = struct.unpack_from("<6H", note, 22)
            return datetime(year, month, day, hour, minute, second)
    return None
