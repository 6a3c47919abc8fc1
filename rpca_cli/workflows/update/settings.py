"""What `update` takes beyond the options of `detect-outliers`, and what one run leaves for the next."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from rpca_cli.core.sequence.freshness import Freshness

COMMAND = "update"


@dataclass(frozen=True)
class UpdateOptions:
    """`half_life` is a time, or a number of frames."""

    model: Path
    half_life: timedelta | float | None = None
    stale_after: timedelta | None = None

    def settings(self) -> dict[str, str | float | None]:
        given = {"half_life": self.half_life, "stale_after": self.stale_after}
        return {
            name: f"{value.total_seconds():.15g}s" if isinstance(value, timedelta) else value
            for name, value in given.items()
        }


@dataclass
class State(Freshness):
    """With the frames `offered` to --every so far, and the type of their pixels.

    It `has_news` until a run finishes. `names_folders` once two input folders have had a path in common.
    """

    offered: int = 0
    dtype: str = ""
    has_news: bool = False
    names_folders: bool = False
