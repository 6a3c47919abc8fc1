"""Checking what the user asks to have learnt."""

from typing import Any

from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import LearnSettings
from rpca_cli.models.methods import all_methods, method_named


def describe_settings(settings: LearnSettings) -> dict[str, Any]:
    """What decides the result, with every parameter's value."""
    return {
        "rank": settings.rank,
        "params": method_named(settings.method).completed(settings.params),
        "scale": settings.scale,
        "grey": settings.grey,
        "seed": settings.seed,
        "min_size": settings.min_size and str(settings.min_size),
    }


def check_settings(settings: LearnSettings) -> None:
    """Raise for whatever is wrong regardless of the data."""
    describe_settings(settings)
    if settings.rank is not None and settings.rank < 1:
        raise UsageError(f"--rank must be at least 1, not {settings.rank}")
    if settings.scale is not None and not 0 < settings.scale <= 1:
        raise UsageError(f"--scale must be above 0 and at most 1, not {settings.scale}")
    if settings.seed < 0:
        raise UsageError(f"--seed must be 0 or more, not {settings.seed}")


def require_updatable(method: str) -> None:
    if not method_named(method).updatable:
        able = ", ".join(name for name, other in all_methods().items() if other.updatable)
        raise UsageError(f"{method} models cannot be updated; use one of: {able}")
