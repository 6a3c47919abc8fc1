"""Local time: that of the zone which `TZ` names, on Windows too, or else this machine's."""

import os
from datetime import datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo


def local_time(seconds: float) -> datetime:
    """The wall clock at a Unix time. Its `fold` is 1 in the second pass through the hour that repeats."""
    zone = _zone(os.environ.get("TZ"))
    return datetime.fromtimestamp(seconds, zone).replace(tzinfo=None)


def unix_time(time: datetime) -> float:
    """Seconds since 1970. A time without a zone is local."""
    return time.replace(tzinfo=time.tzinfo or _zone(os.environ.get("TZ"))).timestamp()


@lru_cache(4)
def _zone(name: str | None) -> tzinfo | None:
    """None leaves it to the C library, which also reads rules such as `EST5EDT,M3.2.0,M11.1.0`."""
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        return None
