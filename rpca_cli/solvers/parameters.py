"""A method's own parameters, and checking what a user gives for them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rpca_cli.core.errors import UsageError

# What a method can take, and what it can be robust to.
FRAME_WEIGHTS, PIXEL_WEIGHTS, MISSING = "frame weights", "pixel weights", "missing pixels"
PIXELS, FRAMES = "pixels", "frames"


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


def completed(method: str, parameters: Sequence[Parameter], given: Mapping[str, object]) -> dict[str, Any]:
    """Every parameter's value: those `given`, checked, and the defaults of the others."""
    table = {parameter.name: parameter for parameter in parameters}
    values: dict[str, Any] = {name: parameter.default for name, parameter in table.items()}
    for key, value in given.items():
        name = key.strip().replace("-", "_")
        if name not in table:
            offer = f"it has {', '.join(table)}" if table else "it has none"
            raise UsageError(f"{method} has no parameter {key!r}; {offer}")
        if value is not None:
            values[name] = table[name].parsed(value)
    return values


def choice(name: str, choices: str, meaning: str) -> Parameter:
    """One of the words in `choices`, the first by default."""
    words = tuple(choices.split())
    return Parameter(name, words[0], meaning, str, words)


def stopping(most: int, tolerance: float, measure: str) -> tuple[Parameter, Parameter]:
    return (
        Parameter("max_iterations", most, "stop after this many iterations", int),
        Parameter("tolerance", tolerance, f"converged when {measure} is under this", zero_allowed=True),
    )
