"""A method's own parameters, and checking what a user gives for them."""

import math
from dataclasses import dataclass
from typing import Any

from rpca_cli.errors import UsageError


@dataclass(frozen=True)
class Parameter:
    """A choice among `choices`, or else a number of `kind`. A default of None follows from the data."""

    name: str
    default: str | float | None
    meaning: str
    kind: type = float
    choices: tuple[str, ...] = ()
    zero_allowed: bool = False

    @property
    def accepts(self) -> str:
        if self.choices:
            return " or ".join(self.choices)
        number = "a whole number" if self.kind is int else "a number"
        return f"{number} from 0" if self.zero_allowed else f"{number} above 0"

    def parsed(self, given: object) -> Any:
        text = str(given).strip().lower()
        if self.choices:
            if text in self.choices:
                return text
        else:
            try:
                number = self.kind(text)
            except ValueError:
                number = math.nan
            if 0 <= number < 1e9 and (number > 0 or self.zero_allowed):
                return number
        raise UsageError(f"--param {self.name} takes {self.accepts}, not {given!r}")


def choice(name: str, choices: str, meaning: str) -> Parameter:
    """One of the words in `choices`, the first by default."""
    words = tuple(choices.split())
    return Parameter(name, words[0], meaning, str, words)


def stopping(most: int, tolerance: float, measure: str) -> tuple[Parameter, Parameter]:
    return (
        Parameter("max_iterations", most, "stop after this many iterations", int),
        Parameter("tolerance", tolerance, f"converged when {measure} is under this", zero_allowed=True),
    )
