"""What to learn, and how."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rpca_cli.errors import UsageError
from rpca_cli.solvers.catalogue import METHODS, method_named


@dataclass(frozen=True)
class LearnSettings:
    """Values in `params` may be text, as typed. `max_memory` is in bytes."""

    method: str = "auto"
    rank: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    scale: float | None = None
    grey: bool = False
    seed: int = 0
    max_memory: int | None = None

    def describe(self) -> dict[str, Any]:
        """What decides the result, with every parameter's value."""
        params = method_named(self.method).completed(self.params)
        return {
            "rank": self.rank,
            "params": params,
            "scale": self.scale,
            "grey": self.grey,
            "seed": self.seed,
        }


def check_settings(settings: LearnSettings) -> None:
    """Raise for whatever is wrong regardless of the data."""
    settings.describe()
    if settings.rank is not None and settings.rank < 1:
        raise UsageError(f"--rank must be at least 1, not {settings.rank}")
    if settings.scale is not None and not 0 < settings.scale <= 1:
        raise UsageError(f"--scale must be above 0 and at most 1, not {settings.scale}")
    if settings.seed < 0:
        raise UsageError(f"--seed must be 0 or more, not {settings.seed}")


def require_updatable(method: str) -> None:
    if not method_named(method).updatable:
        able = ", ".join(name for name, other in METHODS.items() if other.updatable)
        raise UsageError(f"{method} models cannot be updated; use one of: {able}")
