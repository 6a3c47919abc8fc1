"""Checking the options of the Python functions, by name, so that a wrong one is always a `UsageError`."""

import functools
import inspect
import operator
import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from rpca_cli.core.errors import UsageError
from rpca_cli.models import Model

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def _instance_of(kind: type) -> Callable[[Any], Any]:
    def checked(given: Any) -> Any:
        if not isinstance(given, kind):
            raise TypeError
        return given

    return checked


def _share(given: Any) -> float:
    if not 0 <= given <= 1:
        raise ValueError
    return float(given)


def _from_one(given: Any) -> int:
    if operator.index(given) < 1:
        raise ValueError
    return operator.index(given)


def _bytes(given: Any) -> float:
    if not given >= 0:
        raise ValueError
    return given


_CONVERSIONS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "model": (_instance_of(Model), "a model from learn or load_model"),
    "path": (os.fspath, "a path"),
    "method": (_instance_of(str), "a method's name"),
    "fill": (_instance_of(str), "a word"),
    "rank": (operator.index, "a whole number"),
    "every": (_from_one, "a whole number from 1"),
    "channel": (_from_one, "a whole number from 1"),
    "recursive": (bool, "True or False"),
    "seed": (operator.index, "a whole number"),
    "scale": (float, "a number"),
    "params": (
        lambda given: {_instance_of(str)(key): value for key, value in dict(given).items()},
        "a dict by name",
    ),
    "grey": (bool, "True or False"),
    "plain": (bool, "True or False"),
    "max_memory": (_bytes, "a number of bytes"),
    "sensitivity": (_share, "from 0 to 1"),
    "max_uncertainty": (_share, "from 0 to 1"),
}


def checking_options(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """None passes where it is the default."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def checked(*positional: Parameters.args, **named: Parameters.kwargs) -> Result:
        try:
            call = signature.bind(*positional, **named)
        except TypeError as error:
            raise UsageError(f"{function.__name__}: {error}") from None
        for name, given in call.arguments.items():
            if name in _CONVERSIONS and not (given is None and signature.parameters[name].default is None):
                call.arguments[name] = _converted(name, given)
        return function(*call.args, **call.kwargs)

    return checked


def _converted(name: str, given: Any) -> Any:
    convert, expected = _CONVERSIONS[name]
    try:
        return convert(given)
    except (TypeError, ValueError):
        shown = repr(given) if isinstance(given, str | int | float | None) else type(given).__name__
        raise UsageError(f"{name} must be {expected}, not {shown}") from None
