"""Declaring an option, and the single ones that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rpca_cli.cli.console import RUNNING_PANEL


def option(panel: str | None, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, readable=False, **more)


def fraction(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter(f"{value:g} is not between 0 and 1.")
    return value


Frames = Annotated[
    list[str],
    typer.Argument(metavar="FRAMES...", help="Folders, files or globs: images, stacks, videos or arrays."),
]
StoredResults = Annotated[
    Path, typer.Argument(metavar="DIR", help="A result folder or a survey.", readable=False)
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
People = Annotated[
    Literal["show", "hide", "omit"],
    typer.Option(
        case_sensitive=False,
        help="Paint over whatever may be a person or hold one (hide), or leave those frames out (omit).",
    ),
]
