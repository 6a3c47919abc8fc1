"""Lengths of time as people type them."""

import re
from datetime import timedelta

NUMBER = r"\d{1,9}(?:\.\d+)?"
_SECONDS = {
    spelling: seconds
    for spellings, seconds in {
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "w week weeks": 604_800,
    }.items()
    for spelling in spellings.split()
}


def duration_of(text: str) -> timedelta | None:
    """From text such as `30m` or `1h 30m`. None for anything else."""
    parts = re.findall(rf"({NUMBER}) *([a-z]+) *|.", text.strip().lower())
    if not parts or any(unit not in _SECONDS for _, unit in parts):
        return None
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    return timedelta(seconds=seconds) if seconds <= timedelta.max.total_seconds() / 2 else None
