"""The one iteration driver. A method is a generator of (estimate, measure), and this decides when to stop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from rpca_cli.core.records import Progress, silent

Estimate = TypeVar("Estimate")

# The rounding error of a standardised residual in float32.
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Limits:
    max_iterations: int = 100
    tolerance: float = 1e-5
    progress: Progress = silent


@dataclass(frozen=True)
class Convergence:
    """`history` has the measure after each iteration. A closed-form method has none."""

    history: tuple[float, ...] = ()
    converged: bool = True

    @property
    def iterations(self) -> int:
        return max(len(self.history), 1)


CLOSED_FORM = Convergence()


def levels_off(history: Sequence[float], tolerance: float) -> bool:
    """Whether the last iteration changed an objective by less than the share `tolerance` of it."""
    if len(history) < 2:
        return False
    before, now = history[-2:]
    return abs(before - now) <= tolerance * now + _ROUNDING * (now**0.5 + 100 * _ROUNDING)


def vanishes(history: Sequence[float], tolerance: float) -> bool:
    """Whether a measure that is itself a change or a gap has fallen to `tolerance`."""
    return history[-1] <= tolerance


def iterate(
    sweeps: Iterator[tuple[Estimate, float]],
    limits: Limits,
    settled: Callable[[Sequence[float], float], bool] = levels_off,
) -> tuple[Estimate, Convergence]:
    history: list[float] = []
    for estimate, measure in islice(sweeps, limits.max_iterations):  # noqa: B007
        history.append(float(measure))
        limits.progress("learning", len(history), limits.max_iterations)
        if converged := settled(history, limits.tolerance):
            break
    limits.progress("learning", limits.max_iterations, limits.max_iterations)
    return estimate, Convergence(tuple(history), converged)
