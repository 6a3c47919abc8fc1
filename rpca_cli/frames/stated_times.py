"""Parsing the dates that files state: in EXIF, in a Reconyx note, and in an AVI's header."""

import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from PIL import ExifTags

_STATED_TIME = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)([.,]\d+)?(Z|[-+][\d:]+)?")
EXIF_TIME_PARTS = ("DateTime", "SubsecTime", "OffsetTime")
_HYPERFIRE_NOTE = b"\x01\xf1"
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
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


def time_of_fields(fields: Mapping[str, str | None]) -> datetime:
    """From the named groups of a pattern. Raises ValueError if there is no such date or time of day."""
    year, day, hour, minute, second = (
        int(fields.get(name) or 0) for name in ("year", "day", "hour", "minute", "second")
    )
    if half := fields.get("half"):
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    month = str(fields["month"]).lower()
    number = int(month) if month.isdecimal() else MONTHS.index(month[:3]) + 1
    return datetime(year, number, day, hour, minute, second)


def with_fraction_and_zone(time: datetime, fraction: object, zone: object) -> datetime:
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
            return with_fraction_and_zone(time, match[7] or fraction, match[8] or zone)
    return None


def avi_time(head: bytes) -> datetime | None:
    """From the start of an AVI: its date chunk, else the EXIF that some makers put there."""
    found = _AVI_DATE_CHUNK.search(head)
    texts = [found[1] if found else b"", *_EXIF_DATE.findall(head)[:1]]
    for match in filter(None, (form.search(text.decode("latin-1")) for text in texts for form in _AVI_DATES)):
        with suppress(ValueError):
            return time_of_fields(match.groupdict())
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
