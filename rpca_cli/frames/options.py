"""What the user says about the input, beside where it is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

DateOrder = Literal["year-first", "month-first", "day-first"]


class RememberedChannel(int):
    """The channel that a model was learnt from. Unlike with --channel, a one-channel file is read."""


@dataclass(frozen=True)
class InputOptions:
    """`roi` and each of `ignore` are an image's path or `X,Y,W,H`, as typed. `channel` counts from 1.

    `interval` is the seconds between the frames of a video or stack. `dates` is the order of those in names.
    """

    recursive: bool = False
    every: int = 1
    pixel_weights: Path | None = None
    missing: Path | None = None
    roi: str | None = None
    ignore: tuple[str, ...] = ()
    channel: int | None = None
    interval: float | None = None
    dates: DateOrder | None = None

    @property
    def map_paths(self) -> list[str | Path]:
        """The files and folders that describe the frames, and so are not frames themselves."""
        return [given for given in (self.pixel_weights, self.missing, self.roi, *self.ignore) if given]

    def remembered(self) -> dict[str, Any]:
        """What a model keeps of these, as `reading` in its `meta`. Its region it holds as pixels."""
        return {"channel": int(self.channel)} if self.channel else {}

    def for_model(self, meta: Mapping[str, Any]) -> "InputOptions":
        """These options, completed by those with which a model was learnt."""
        reading = meta.get("reading")
        channel = reading.get("channel") if isinstance(reading, dict) else None
        if self.channel is None and isinstance(channel, int) and channel >= 1:
            return replace(self, channel=RememberedChannel(channel))
        return self


NO_OPTIONS = InputOptions()
