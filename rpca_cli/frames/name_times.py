"""The time in a file's name.

One name does not show whether `0059` is a clock or a counter, nor whether `06-07` is in June or July. So a
reading counts only if it also suits the like names in the file's folder.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from rpca_cli.frames.formats import LISTED, suffix_of
from rpca_cli.frames.options import DateOrder
from rpca_cli.frames.stated_times import MONTHS, time_of_fields, with_fraction_and_zone

_CLOCK = r"""(?P<clock> (?:(?P<iso>T) | [-_ T./,]{0,3} | \ at\ )
    (?P<hour>\d\d|\d(?=[.:]|[-_]\d\d[-_]\d\d[-_ ]?[AP]M)) [-_.:h/]? (?P<minute>\d\d)
    (?: [-_.:m]? (?P<second>\d\d) (?P<fraction>[.,]\d{1,9} | \d{6} | \d{3})? )?
    (?: [-_ ]? (?P<half>[AP]M) (?![a-z]) )?
    # After a minus, four digits are more often a counter than a zone.
    (?P<zone> (?:Z | [-_ ]?(?:UTC|GMT)(?![-+]\d)) (?![a-z])
        | (?:[-_ ]?(?:UTC|GMT))? (?: \+[01]\d(?:[-_:]?[0-5]\d)? | -[01]\d:[0-5]\d )
        | (?(iso) -(?:0[1-9]|1[0-2])[-_]?[03]0 | (?!)) )? )"""
_YEAR, _MONTH = r"(?:19|20)\d\d", rf"(?<![a-z])(?:{'|'.join(MONTHS)})[a-z]{{0,6}}"
_SHORT = r"\d\d|\d(?!\d)"
# Which of a date's parts `a`, `b` and `c` are its year, month and day.
_PARTS = {"year-first": "abc", "month-first": "cab", "day-first": "cba"}
_DATES = {
    rf"(?P<a>{_YEAR}) ([-_./]?) (?P<b>\d\d|{_MONTH}) \2 (?P<c>\d\d) {_CLOCK}?": ("year-first",),
    rf"(?P<a>{_SHORT}|{_MONTH}) ([-_. ]?) (?P<b>{_SHORT}|{_MONTH}) ,?\2 (?P<c>{_YEAR}) {_CLOCK}?": (
        "month-first",
        "day-first",
    ),
    # Six digits are a date only before a clock with seconds.
    rf"(?!\d{{8}}\D) (?P<a>\d\d) ([-_.]?) (?P<b>\d\d) \2 (?P<c>\d\d) {_CLOCK} (?(second)|(?!))": tuple(
        _PARTS
    ),
}
_FORMS = {
    **{re.compile(rf"(?<!\d) {form} (?!\d)", re.I | re.X): orders for form, orders in _DATES.items()},
    re.compile(r"(?<![^\W_])(?P<unix>\d{10})(?P<fraction>\d{3}|\d{6}|\.\d+)?(?![^\W_])"): ("unix",),
}
_UNIX_TIMES = range(1_200_000_000, 2_200_000_000)
_AFTER_PREFIX = re.compile(r"\d.*", re.DOTALL)
_WORD, _NUMBER = re.compile(r"[^\W_]+"), re.compile(r"\d+")
_MOST_NAMES, _MOST_FOLDERS = 300, 30
_COPYING_SECONDS, _LONGEST_BURST = 10, 5


class _Series(NamedTuple):
    """Names that are alike. They start with `prefix`, and hold a date of one `form` in the same `place`.

    `place` counts the form's matches in a name, and `shape` is the date's punctuation.
    """

    prefix: str
    form: re.Pattern[str]
    place: int
    shape: str


def time_in_name(path: str, dates: DateOrder | None = None) -> datetime | None:
    """None unless there is just one reading. `dates` chooses among several."""
    times = readings(path, dates)
    return times.pop() if len(times) == 1 else None


def readings(path: str, dates: DateOrder | None = None) -> set[datetime]:
    """The times that a name may stand for. A date may begin in the folders, as in 2024/05/01/123005.jpg."""
    path = path.replace(os.sep, "/")
    folder, _, name = path.rpartition("/")
    for form in _FORMS:
        for place, match in enumerate(_matches(form, path)):
            series = _Series(_prefix(name), form, place, _WORD.sub("#", match[0]))
            orders = _orders(folder, _version(folder), series)
            chosen = [dates] if dates and dates in orders else orders
            if times := {time for order in chosen if (time := _time(match, order))}:
                return times
    return set()


def _matches(form: re.Pattern[str], path: str) -> Iterator[re.Match[str]]:
    stem = path.rpartition(".")[0] or path
    name_start = stem.rfind("/") + 1
    for match in form.finditer(stem, max(name_start - len("/2024/05/01/12/"), 0)):
        # Below a dated folder, 0012.jpg is more likely a counter than a time of day.
        if match.start() >= name_start or (match.groupdict().get("second") and match.end() == len(stem)):
            yield match


def _time(match: re.Match[str], order: str) -> datetime | None:
    if order == "unix":
        time = (
            datetime.fromtimestamp(seconds, UTC) if (seconds := int(match["unix"])) in _UNIX_TIMES else None
        )
        return time and with_fraction_and_zone(time, match["fraction"], None)
    year, month, day = match.group(*_PARTS[order])
    with suppress(ValueError, OverflowError):
        if len(year) == 4 or int(year := f"20{year}") <= date.today().year:
            time = time_of_fields(match.groupdict() | {"year": year, "month": month, "day": day})
            return with_fraction_and_zone(time, match["fraction"], match["zone"])
    return None


@lru_cache(64)
def _orders(folder: str, version: int, series: _Series) -> tuple[str, ...]:
    """The orders in which all of these names are times. `version` keys the cache."""
    found = _sample(folder, series)
    orders = tuple(order for order in _FORMS[series.form] if all(_time(one, order) for one in found.values()))
    if not orders or (found and not _is_clock(found)):
        return ()
    # With a folder for each day, only other folders may show the order of the dates, or a counter past 59.
    numbers = _bare_clocks(found)
    may_count = bool(numbers) and max(numbers) - min(numbers) == len(numbers) - 1
    for other in _like_folders(folder) if len(orders) > 1 or may_count else ():
        matches = _sample(other, series).values()
        suiting = tuple(order for order in orders if all(_time(one, order) for one in matches))
        if may_count and not suiting:
            return ()
        orders = suiting or orders
        if len(orders) == 1 and not may_count:
            break
    return orders


def _bare_clocks(found: dict[str, re.Match[str]]) -> list[int]:
    """The times of day that are written as plain digits, as numbers."""
    texts = ((match.groupdict().get("clock") or "").lstrip("-_ ./") for match in found.values())
    return [int(text) for text in texts if text.isdecimal()]


def _is_clock(found: dict[str, re.Match[str]]) -> bool:
    """Whether the times in these names advance as a clock does, and not as a counter or a serial number.

    `found` has each name's match by its path, in order of the paths.
    """
    matches = list(found.values())
    first, count = matches[0].groupdict(), len(matches)
    # A number without a four-digit year may be the camera's serial, which never changes.
    changes = len({match[0] for match in matches}) > 1
    if "unix" in first:
        return changes or count <= _LONGEST_BURST
    if not changes and 4 not in (len(first["a"]), len(first["c"])):
        return False
    days = len({match.group("a", "b", "c") for match in matches})
    if not first["clock"]:
        # A day alone cannot part that day's files, as their modification times do unless they were copied.
        changed = [_version(path) / 1e9 for path in found]
        return days > count / 2 or max(changed) - min(changed) < _COPYING_SECONDS * count
    numbers = _bare_clocks(found)
    if len(set(numbers)) < 3 or days == count:
        return True
    # A counter that has not reached 60 yet, or one that goes on from day to day.
    by_ones = [later - earlier == 1 for earlier, later in pairwise(numbers)]
    is_young = max(numbers) < 100 and not first["second"] and 2 * sum(by_ones) >= len(by_ones)
    return not (is_young or (days > 1 and all(by_ones)))


def _sample(folder: str, series: _Series) -> dict[str, re.Match[str]]:
    """By path, the matches of the series' names in a folder. Of very many, an even sample is taken."""
    names = _names_by_prefix(folder, _version(folder)).get(series.prefix, [])
    found = {}
    for path in (f"{folder}/{name}" for name in (*names[:: len(names) // _MOST_NAMES + 1], *names[-1:])):
        match = next(islice(_matches(series.form, path), series.place, None), None)
        if match and _WORD.sub("#", match[0]) == series.shape:
            found[path] = match
    return found


@lru_cache(4)
def _names_by_prefix(folder: str, version: int) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name in _listed(folder):
        if suffix_of(name) in LISTED:
            names.setdefault(_prefix(name), []).append(name)
    return names


def _like_folders(folder: str) -> list[str]:
    """The nearest folders beside this one whose names differ from it only in their numbers."""
    parent, _, name = folder.rpartition("/")
    alike = [other for other in _listed(parent) if _NUMBER.sub("#", other) == _NUMBER.sub("#", name)]
    start = max(sum(other < name for other in alike) - _MOST_FOLDERS // 2, 0)
    return [f"{parent}/{other}" for other in alike[start : start + _MOST_FOLDERS] if other != name]


def _prefix(name: str) -> str:
    """What comes before the first digit, which may lie within a random hexadecimal word."""
    return _AFTER_PREFIX.sub("", name).lower().rstrip("abcdef")


def _listed(folder: str) -> Sequence[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder or "/"))  # noqa: PTH208
    return ()


def _version(path: str) -> int:
    with suppress(OSError):
        return os.stat(path or "/").st_mtime_ns  # noqa: PTH116
    return 0
