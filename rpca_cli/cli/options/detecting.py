"""The options of the commands that find objects."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from rpca_cli.cli.options.durations import parse_duration
from rpca_cli.cli.options.shared import Format, fraction, option
from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import DEFAULT_SENSITIVITY

if TYPE_CHECKING:
    from rpca_cli.workflows.presets import DetectOptions

_DETECTING = "Detecting"


@dataclass(frozen=True)
class Detecting:
    sensitivity: Annotated[
        float, option(_DETECTING, "S", "From 0 to 1; higher finds more.", callback=fraction)
    ] = DEFAULT_SENSITIVITY
    masks: Annotated[
        Literal["all", "objects", "none"], option(_DETECTING, None, "Which frames get a mask.")
    ] = "all"
    format: Format = "png"
    overlays: Annotated[
        bool, option(_DETECTING, None, "Also write each frame with its outliers outlined.", "--overlays")
    ] = False
    collect: Annotated[Path | None, option(_DETECTING, "DIR", "Copy every file that is not empty here.")] = (
        None
    )
    collect_events: Annotated[
        bool,
        option(_DETECTING, None, "Also copy the rest of each burst and event.", "--collect-events"),
    ] = False
    event_gap: Annotated[
        str | None,
        option(
            _DETECTING,
            "D",
            "The longest pause within an event. Default: 2m, or 1.5 intervals at a steady rate.",
        ),
    ] = None
    exit_code: Annotated[
        bool, option(_DETECTING, None, "Exit with 4 if objects were found.", "--exit-code")
    ] = False
    alert_for: Annotated[
        list[str] | None,
        option(_DETECTING, "CLASS|KIND", "Limit --exit-code to this, such as person. May be repeated."),
    ] = None

    def options(self, pictures: bool = False, replaces: bool = False) -> "DetectOptions":
        from rpca_cli.results.store.frame_files import MaskOutput
        from rpca_cli.workflows.presets import DetectOptions

        if self.collect_events and not self.collect:
            raise UsageError("--collect-events needs a folder to copy to; add --collect DIR")
        gap = (
            None if self.event_gap is None else parse_duration(self.event_gap, "--event-gap").total_seconds()
        )
        output = MaskOutput(self.masks, self.format, self.overlays)
        return DetectOptions(
            self.sensitivity, output, gap, self.collect_events, self.alert_for or (), pictures, replaces
        )

    def exit_if_found(self, found: int) -> None:
        if self.exit_code and found:
            raise typer.Exit(4)
