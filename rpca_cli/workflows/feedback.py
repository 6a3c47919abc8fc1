"""How a workflow tells its caller what is going on. The command line imports this before any library."""

from collections.abc import Callable
from dataclasses import dataclass


def _ignore(*news: object) -> None:
    pass


@dataclass(frozen=True)
class Feedback:
    progress: Callable[[str, int, int], None] = _ignore
    warn: Callable[[str], None] = _ignore

    def about(self, prefix: str) -> "Feedback":
        """For one part of a larger job: its warnings start with `prefix`, and its progress is not shown."""
        return Feedback(warn=lambda message: self.warn(prefix + message))
