"""The options that say what to learn."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from rpca_cli.cli.console import print_warning
from rpca_cli.cli.options.shared import option
from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import LearnSettings, MinSize

_LEARNING = "Learning"


def _shrinking(value: float | None) -> float | None:
    if value is not None and not 0 < value <= 1:
        raise typer.BadParameter(f"{value:g} is not above 0 and at most 1.")
    return value


def _bytes(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt])(i?)b?", text.strip().lower())
    if not match or not float(match[1]):
        raise typer.BadParameter(f"{text!r} is not a size such as 500MB or 4GB.")
    return math.ceil(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1))


def method_names() -> list[str]:
    from rpca_cli.workflows.describe import describe_methods

    return [method["name"] for method in describe_methods()]


@dataclass(frozen=True)
class LearningOptions:
    method: Annotated[
        str | None,
        option(_LEARNING, "NAME", "One of `rpca methods`. Default: auto.", autocompletion=method_names),
    ] = None
    rank: Annotated[
        int | None,
        option(_LEARNING, "K", "Axes to learn, or with -m to use. Default: chosen from the data.", min=0),
    ] = None
    param: Annotated[
        list[str] | None, option(_LEARNING, "KEY=VALUE", "A method's own parameter. May be repeated.")
    ] = None
    frame_weights: Annotated[
        Path | None, option(_LEARNING, "CSV", "Columns frame,weight. An unlisted frame weighs 1.")
    ] = None
    scale: Annotated[
        float | None,
        option(_LEARNING, "F", "The model's size, as a share of the frames'.", callback=_shrinking),
    ] = None
    min_size: Annotated[
        str | None,
        option(_LEARNING, "N|P%", "The smallest object to find, across: pixels, or a share of the width."),
    ] = None
    grey: Annotated[bool, option(_LEARNING, None, "Learn from brightness alone.", "--grey")] = False
    seed: Annotated[int, option(_LEARNING, "N", "The seed of any random choices.", min=0)] = 0
    max_memory: Annotated[
        int | None,
        option(
            _LEARNING, "SIZE", "Refuse to learn past this, such as 4GB. Default: half of all.", parser=_bytes
        ),
    ] = None
    eigenimages: Annotated[
        Path | None, option(_LEARNING, "DIR", "Also write the mean, the axes and a contact sheet.")
    ] = None

    def settings(self, default_method: str = "auto") -> LearnSettings:
        return LearnSettings(
            method=self.method or default_method,
            rank=self.rank,
            params=dict(map(_key_and_value, self.param or ())),
            scale=self.scale,
            grey=self.grey,
            seed=self.seed,
            max_memory=self.max_memory,
            min_size=None if self.min_size is None else MinSize.parse(self.min_size),
        )

    def check_unused(self) -> None:
        """With a saved model nothing is learnt. An option that asks for another model is a mistake."""
        for name in ("method", "scale"):
            if getattr(self, name) is not None:
                raise UsageError(f"--{name} is for learning, but -m gives a model; leave out one of them")
        for name in ("frame_weights", "grey"):
            if getattr(self, name):
                print_warning(f"--{name.replace('_', '-')} is for learning, and changes nothing with -m")


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise UsageError(f"--param takes KEY=VALUE, not {text!r}; `rpca methods` lists the keys")
    return key, value
