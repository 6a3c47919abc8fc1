"""Options that take a length of time."""

import re
from datetime import timedelta

from rpca_cli.core.errors import UsageError
from rpca_cli.core.sequence.durations import NUMBER, duration_of


def parse_duration(text: str, name: str, expected: str = "a time", may_be_zero: bool = False) -> timedelta:
    duration = timedelta() if text.strip() == "0" else duration_of(text)
    if duration is None or (duration < timedelta(milliseconds=1) and not may_be_zero):
        raise UsageError(f"{name} takes {expected} such as 30m, 12h or 7d, not {text!r}")
    return duration


def parse_half_life(text: str) -> timedelta | float:
    if re.fullmatch(NUMBER, text.strip()) and float(text):
        return float(text)
    return parse_duration(text, "--half-life", "a count of frames, or a time")
