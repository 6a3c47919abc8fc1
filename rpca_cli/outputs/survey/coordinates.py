"""Latitudes and longitudes, in degrees."""

import math
import re

from rpca_cli.outputs.survey.dates import plain

_NUMBER = r"(?:\d{1,3}(?:\.\d*)?|\.\d+)(?:e[-+]\d\d?)?"
_ANGLE = re.compile(
    rf"""(?P<before>[-+nsew])? \ ? (?P<degrees>{_NUMBER})
    (?: [° ]+ (?P<minutes>{_NUMBER}) (?: ['′’ ]+ (?P<seconds>{_NUMBER}) )? )?
    [°'′’"” ]* (?P<after>[nsew])?""",
    re.VERBOSE,
)
_EARTH_RADIUS = 6_371_000


def latitude(cell: str) -> float:
    return _degrees(cell, "ns", 90)


def longitude(cell: str) -> float:
    return _degrees(cell, "ew", 180)


def _degrees(cell: str, sides: str, limit: int) -> float:
    """From the likes of `-4.25`, `4,25 W` and `4°15'W`. No angle has thousands, so a comma is a point."""
    found = _ANGLE.fullmatch(plain(cell.replace("º", "°")).replace(",", "."))
    if found and (found["before"] or "") + (found["after"] or "") in ("", "+", "-", *sides):
        degrees, minutes, seconds = (
            float(part or 0) for part in found.group("degrees", "minutes", "seconds")
        )
        angle = round(degrees + minutes / 60 + seconds / 3600, 7)
        if angle <= limit and max(minutes, seconds) < 60:
            return -angle if (found["before"] or found["after"]) in ("-", sides[1]) else angle
    raise ValueError(f"is not an angle from -{limit} to {limit}; write decimal degrees, such as 51.5")


def metres_between(one: tuple[float, float], other: tuple[float, float]) -> float:
    """For places near each other, each a latitude and a longitude."""
    north, east = one[0] - other[0], (one[1] - other[1] + 180) % 360 - 180
    return _EARTH_RADIUS * math.radians(math.hypot(north, east * math.cos(math.radians(one[0]))))
