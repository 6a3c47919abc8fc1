"""The options that say how to read the input."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from rpca_cli.cli.options.durations import parse_duration
from rpca_cli.cli.options.shared import option

if TYPE_CHECKING:
    from rpca_cli.frames import InputOptions

_INPUT = "Input"


@dataclass(frozen=True)
class Reading:
    recursive: Annotated[bool, option(_INPUT, None, "Read subfolders too.", "-r", "--recursive")] = False
    every: Annotated[int, option(_INPUT, "N", "Take only every Nth frame.", min=1)] = 1
    channel: Annotated[
        int | None, option(_INPUT, "N", "Which channel of a microscope's TIFF to read, from 1.", min=1)
    ] = None
    interval: Annotated[
        str | None, option(_INPUT, "D", "The time between the frames of a time-lapse video or a stack.")
    ] = None
    dates: Annotated[
        Literal["month-first", "day-first", "year-first"] | None,
        option(_INPUT, "ORDER", "month-first, day-first or year-first, where the names leave it open."),
    ] = None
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

        interval = (
            None if self.interval is None else parse_duration(self.interval, "--interval").total_seconds()
        )
        return InputOptions(**{**vars(self), "ignore": tuple(self.ignore or ()), "interval": interval})
