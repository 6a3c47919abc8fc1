"""How a workflow tells its caller what is going on. The command line imports this before any library."""

from collections.abc import Callable
from dataclasses import dataclass


def _ignore(*news: object) -> None:
    pass


@dataclass(frozen=True)
class Feedback:
    progress: Callable[[str, int, int], None] = _ignore
    warn: Callable[[str], None] = _ignore

    def about(self, prefix: str, stage: str = "") -> "Feedback":
        """For one part of a larger job: warnings start with `prefix`, and progress shows as `stage`."""
        return Feedback(
            lambda own_stage, done, total: self.progress(stage or own_stage, done, total),
            lambda message: self.warn(prefix + message),
        )
