"""Dates, times of day, clock offsets and time zones as people type them.

Each function raises `ValueError` with the rest of a sentence that begins with the cell.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from rpca_cli.core.sequence.durations import duration_of

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME_OF_DAY = re.compile(
    r"""(?P<hour>\d\d?)
    (?: [:.h] (?P<minute>\d\d) (?: [:.m] (?P<second>\d\d) (?:[.,]\d+|s)? )? | h | (?=\ ?[ap]\.?m) )
    (?: \ ? (?P<half>[ap]) \.?m\.? | \ ?(?:h|uhr) )?
    (?: \ ? (?P<zone> z | (?:utc|gmt)? [-+]\d\d?(?::?\d\d)? | utc | gmt ) )?""",
    re.VERBOSE,
)
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:[t _-]?(\d\d)(\d\d)(\d\d)?(z?))?")
_IN_NUMBERS = re.compile(r"(\d{1,4}) ?([-/.: ]) ?(\d\d?) ?\2 ?(\d{1,4})\.?")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_SPREADSHEET_DAYS = re.compile(r"[3-6]\d{4}([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_YEARS = range(1970, 2100)
_LARGEST_OFFSET = timedelta(days=366 * 200)
_ORDERS = {"dmy": (2, 1, 0), "mdy": (2, 0, 1), "ymd": (0, 1, 2)}


class Dates:
    """Reads the dates of one table. A date such as 31/05 settles the order of day and month for all."""

    def __init__(self, cells: Iterable[str]) -> None:
        readings = (_in_numbers(_split(plain(cell))[0]) for cell in cells)
        self._orders = set(_ORDERS).intersection(*(one for one in readings if one and set(one) != {"ymd"}))

    def read(self, cell: str) -> date | datetime:
        """A `date` if it has no time of day. It has a zone only if the cell states one."""
        text = plain(cell)
        if _SPREADSHEET_DAYS.fullmatch(text):
            moment = _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
            return moment.date() if text.isdecimal() else moment
        if compact := _COMPACT.fullmatch(text):
            year, month, number, hour, minute, second, zone = compact.groups()
            text = f"{year}-{month}-{number}" + (f" {hour}:{minute}:{second or '00'}{zone}" if hour else "")
        day, clock = _split(text)
        return at_time(self._day(day), clock) if clock else self._day(day)

    def _day(self, text: str) -> date:
        readings = _in_numbers(text) or _in_words(text)
        if not readings:
            raise ValueError("is not a date; write it as 2025-05-31 or 2025-05-31 14:30")
        fitting = {day for order, day in readings.items() if order in self._orders} or set(readings.values())
        if len(fitting) == 1:
            return fitting.pop()
        # Nobody writes the month first with dots.
        if "." in text and "dmy" in readings and "dmy" in self._orders:
            return readings["dmy"]
        first, second, *_ = sorted(fitting)
        raise ValueError(
            f"could be {first.day} {first:%B %Y} or {second.day} {second:%B %Y}; "
            f"write it as {first} or {second}"
        )


def plain(cell: str) -> str:
    """In lower case, with ordinary spaces and dashes, and without a spreadsheet's leading apostrophe."""
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", cell))
    return " ".join(text.casefold().removeprefix("'").split())


def at_time(day: date, cell: str) -> datetime:
    found = _TIME_OF_DAY.fullmatch(plain(cell))
    if found:
        hour, minute, second = (int(part or 0) for part in found.group("hour", "minute", "second"))
        is_possible = (1 <= hour <= 12 if found["half"] else hour < 24) and max(minute, second) < 60
    if not found or not (is_possible or (hour, minute, second) == (24, 0, 0)):
        raise ValueError("has no valid time of day; write that as 14:30")
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    midnight = datetime.combine(day, time(), zone_of(zone_name(found["zone"])) if found["zone"] else None)
    return midnight + timedelta(hours=hour, minutes=minute, seconds=second)


def _split(text: str) -> tuple[str, str]:
    """The day, and the time of day or nothing."""
    for gap in re.finditer(r"(?<=\d)t(?=\d)|,? at |,? |_", text):
        day, clock = text[: gap.start()], text[gap.end() :]
        if _TIME_OF_DAY.fullmatch(clock) and len(re.findall(r"\d+|[a-z]+", day)) >= 3:
            return _WEEKDAY.sub("", day), clock
    return _WEEKDAY.sub("", text), ""


def _in_numbers(text: str) -> dict[str, date]:
    """The day by each order of day, month and year that gives one."""
    found = _IN_NUMBERS.fullmatch(text)
    if not found:
        return {}
    parts = found.group(1, 3, 4)
    # A year of two digits comes first only before hyphens.
    orders = ["ymd"] if len(parts[0]) == 4 else list(_ORDERS) if found[2] == "-" else ["dmy", "mdy"]
    days = {order: _date(*(parts[place] for place in _ORDERS[order])) for order in orders}
    return {order: day for order, day in days.items() if day}


def _in_words(text: str) -> dict[str, date]:
    """From the likes of `31 May 2025`, `May 31st, 2025` and `31-May-25`."""
    words = [word for word in re.findall(r"[^\W\d]+", text) if word not in ("st", "nd", "rd", "th", "of")]
    numbers = re.findall(r"\d+", text)
    if len(words) != 1 or len(words[0]) < 3 or len(numbers) != 2:
        return {}
    month = next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(words[0])), 0)
    year, number = numbers if len(numbers[0]) == 4 else numbers[::-1]
    day = _date(year, str(month), number)
    return {"words": day} if day else {}


def _date(year: str, month: str, day: str) -> date | None:
    whole_year = int(year) + (0 if len(year) != 2 else 2000 if int(year) < 70 else 1900)
    with suppress(ValueError, OverflowError):
        return date(whole_year, int(month), int(day)) if whole_year in _YEARS else None
    return None


def clock_offset(cell: str) -> timedelta:
    """From the likes of `+1h`, `-365d`, `1,5 hours` and `-01:30`. A blank is none."""
    text = plain(cell).replace(",", ".")
    size = text.removeprefix("+").removeprefix("-").strip()
    if re.fullmatch(r"[0.]*", size):
        return timedelta()
    if digital := re.fullmatch(r"(\d+):([0-5]\d)(?::([0-5]\d))?", size):
        size = "{}h{}m{}s".format(*digital.groups("0"))
    offset = duration_of(size)
    if offset is None or offset > _LARGEST_OFFSET:
        raise ValueError("is not a length of time; write it with its unit, such as +1h, -90s or -365d")
    return -offset if text.startswith("-") else offset


def zone_name(cell: str) -> str:
    """The name in the time zone database, or a fixed offset such as `UTC+01:00`."""
    text = plain(cell)
    fixed = re.fullmatch(r"z|utc|gmt|(?:utc|gmt)? ?([-+]) ?(0?\d|1[0-4])(?::?([0-5]\d))?", text)
    if fixed:
        return f"UTC{fixed[1]}{int(fixed[2]):02}:{fixed[3] or '00'}" if fixed[1] else "UTC"
    if name := _zones().get(text.replace(" ", "_")):
        return name
    raise ValueError("is not a time zone; write a name such as Europe/Brussels, or an offset such as UTC+1")


def zone_of(name: str) -> tzinfo:
    """`name` is from `zone_name`."""
    if fixed := re.fullmatch(r"UTC([-+])(\d\d):(\d\d)", name):
        ahead = timedelta(hours=int(fixed[2]), minutes=int(fixed[3]))
        return timezone(ahead if fixed[1] == "+" else -ahead)
    return ZoneInfo(name)


@cache
def _zones() -> dict[str, str]:
    return {name.casefold(): name for name in available_timezones() - {"localtime", "Factory"}}
