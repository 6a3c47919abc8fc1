"""The options that several commands share, each declared once, in groups."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rpca_cli.cli.console import RUNNING_PANEL, print_warning
from rpca_cli.errors import UsageError

if TYPE_CHECKING:
    from rpca_cli.frames import InputOptions
    from rpca_cli.model import LearnSettings
    from rpca_cli.store.frame_files import MaskOutput
    from rpca_cli.workflows.job import Job


def option(panel: str | None, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, readable=False, **more)


def fraction(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter(f"{value:g} is not between 0 and 1.")
    return value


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


_INPUT, _LEARNING, _DETECTING = "Input", "Learning", "Detecting"

Frames = Annotated[
    list[str],
    typer.Argument(metavar="FRAMES...", help="Folders, files or globs: images, stacks, videos or arrays."),
]
ResultFolder = Annotated[Path, option(None, "DIR", "The folder for the results.", "-o", "--output")]
SavedModel = Annotated[
    Path | None,
    option(None, "MODEL", "Apply this model. Without it, one is learnt and saved in DIR.", "-m", "--model"),
]
Format = Annotated[Literal["png", "npz"], option(None, None, "Write pictures, or NumPy arrays.", "--format")]
Jobs = Annotated[
    int | None,
    option(
        RUNNING_PANEL, "N", "Threads, or local Dask workers. Default: one per core.", "-j", "--jobs", min=1
    ),
]
Scheduler = Annotated[str | None, option(RUNNING_PANEL, "WHERE", "Run on Dask: `local`, or tcp://HOST:PORT.")]


@dataclass(frozen=True)
class Reading:
    recursive: Annotated[bool, option(_INPUT, None, "Read subfolders too.", "-r", "--recursive")] = False
    every: Annotated[int, option(_INPUT, "N", "Take only every Nth frame.", min=1)] = 1
    roi: Annotated[
        str | None, option(_INPUT, "IMG|X,Y,W,H", "Look only here: a box, or an image's white.")
    ] = None
    ignore: Annotated[list[str] | None, option(_INPUT, "IMG|X,Y,W,H", "Leave this out. May be repeated.")] = (
        None
    )
    pixel_weights: Annotated[
        Path | None, option(_INPUT, "IMG|DIR", "A weight image for all frames, or one per frame. White is 1.")
    ] = None
    missing: Annotated[
        Path | None, option(_INPUT, "IMG|DIR", "Likewise, with white where pixels are missing.")
    ] = None

    def options(self) -> "InputOptions":
        from rpca_cli.frames import InputOptions

        return InputOptions(**{**vars(self), "ignore": tuple(self.ignore or ())})


@dataclass(frozen=True)
class Learning:
    method: Annotated[
        str | None,
        option(_LEARNING, "NAME", "One of `rpca methods`. Default: auto.", autocompletion=method_names),
    ] = None
    rank: Annotated[
        int | None, option(_LEARNING, "K", "Axes to keep. Default: chosen from the data.", min=0)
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

    def settings(self, default_method: str = "auto") -> "LearnSettings":
        from rpca_cli.model import LearnSettings, check_settings

        settings = LearnSettings(
            method=self.method or default_method,
            rank=self.rank,
            params=dict(map(_key_and_value, self.param or ())),
            scale=self.scale,
            grey=self.grey,
            seed=self.seed,
            max_memory=self.max_memory,
        )
        check_settings(settings)
        return settings

    def check_unused(self) -> None:
        """With a saved model nothing is learnt. An option that asks for another model is a mistake."""
        for name in ("method", "rank", "param", "scale"):
            if getattr(self, name) not in (None, []):
                raise UsageError(f"--{name} is for learning, but -m gives a model; leave out one of them")
        for name in ("frame_weights", "grey"):
            if getattr(self, name):
                print_warning(f"--{name.replace('_', '-')} is for learning, and changes nothing with -m")


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise UsageError(f"--param takes KEY=VALUE, not {text!r}; `rpca methods` lists the keys")
    return key, value


@dataclass(frozen=True)
class Detecting:
    sensitivity: Annotated[
        float, option(_DETECTING, "S", "From 0 to 1; higher finds more.", callback=fraction)
    ] = 0.5
    masks: Annotated[
        Literal["all", "objects", "none"], option(_DETECTING, None, "Which frames get a mask.")
    ] = "all"
    format: Format = "png"
    overlays: Annotated[
        bool, option(_DETECTING, None, "Also write each frame with its outliers outlined.", "--overlays")
    ] = False
    collect: Annotated[Path | None, option(_DETECTING, "DIR", "Copy the frames with objects here.")] = None
    exit_code: Annotated[
        bool, option(_DETECTING, None, "Exit with 4 if objects were found.", "--exit-code")
    ] = False

    def output(self) -> "MaskOutput":
        from rpca_cli.store.frame_files import MaskOutput

        return MaskOutput(self.masks, self.format, self.overlays)

    def exit_if_found(self, frames_with_objects: int) -> None:
        if self.exit_code and frames_with_objects:
            raise typer.Exit(4)


def make_job(
    frames: list[str],
    output: Path,
    reading: Reading,
    learning: Learning,
    default_method: str = "auto",
    **more: Any,
) -> "Job":
    from rpca_cli.workflows.job import Job

    if more.get("model"):
        learning.check_unused()
    return Job(
        frames,
        output,
        reading.options(),
        learning=learning.settings(default_method),
        frame_weights=learning.frame_weights,
        eigenimages=learning.eigenimages,
        **more,
    )
