"""What `reconstruct` makes of a frame and its background: `--show`, `--deflicker` and `--format`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Literal

import cv2
import numpy as np

from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import Fill, Restoration
from rpca_cli.core.sequence.deflicker import channel_means, steady_means, with_means
from rpca_cli.frames import Frame, FrameSet
from rpca_cli.frames.picture import Layout
from rpca_cli.results.store import pictures
from rpca_cli.results.store.reconstructions import corrected
from rpca_cli.workflows.feedback import Feedback

_THUMBNAIL = (64, 64)
_FRAMES_FOR_RANGE = 9


@dataclass(frozen=True)
class ReconstructOptions:
    fill: Fill = "all"
    format: Literal["png", "npz", "jpg", "tiff", "mp4"] = "png"
    show: Literal["background", "difference", "ratio"] = "background"
    deflicker: bool = False

    def __post_init__(self) -> None:
        if self.show != "background" and self.is_8_bit:
            raise UsageError(
                f"--show {self.show} gives floats, which {self.format} cannot hold; use --format tiff"
            )
        if self.show != "background" and self.deflicker:
            raise UsageError(f"--show {self.show} takes out the light already; leave out --deflicker")
        if self.format == "npz" and self.deflicker:
            raise UsageError("--deflicker is for pictures, not --format npz; leave out one of them")
        if self.format == "mp4" and find_spec("av") is None:
            raise UsageError("--format mp4 needs an extra: pip install 'rpca-cli[video]'")

    @property
    def is_8_bit(self) -> bool:
        return self.format in ("jpg", "mp4")

    @property
    def single_file(self) -> str | None:
        """The file that takes all frames, if the format has one."""
        return {"tiff": "reconstructions.tif", "mp4": "reconstructions.mp4"}.get(self.format)

    def require_fit(self, frames: FrameSet) -> None:
        if len(frames.shape) == 1 and (self.deflicker or self.format not in ("png", "npz")):
            option = "--deflicker" if self.deflicker else f"--format {self.format}"
            raise UsageError(
                f"{option} is for images, and {frames.refs[0].path} holds feature vectors; leave it out"
            )


@dataclass(frozen=True)
class Renderer:
    """Turns restorations into the pixels to write.

    means: by `NAME`, the mean red, green and blue that `--deflicker` gives each frame.
    levels: the values that become black and white, where deeper frames go to an 8-bit format.
    """

    options: ReconstructOptions
    usual: Layout
    means: Mapping[str, np.ndarray] = field(default_factory=dict)
    levels: tuple[float, float] = (0, 255)

    @classmethod
    def of(cls, options: ReconstructOptions, frames: FrameSet, feedback: Feedback) -> "Renderer":
        assert frames.reader.usual is not None
        is_stretched = options.is_8_bit and frames.reader.usual.dtype != np.uint8
        means = _steady_means(frames, feedback) if options.deflicker else {}
        return cls(options, frames.reader.usual, means, _levels(frames) if is_stretched else (0, 255))

    def pixels(self, frame: Frame, restoration: Restoration) -> np.ndarray:
        """In the type that the format takes: float32, uint8, the stack's, or else the frame's own."""
        assert frame.observation is not None
        pixels, dtype = restoration.pixels, frame.observation.pixels.dtype
        if self.options.show != "background":
            pixels = corrected(frame, restoration, self.options.show)
        elif frame.ref.name in self.means:
            pixels = with_means(pixels, self.means[frame.ref.name], dtype == np.uint8)
        if self.options.single_file and pixels.ndim != len(self.usual.shape):
            pixels = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_RGB2GRAY)
        if self.options.is_8_bit:
            return pictures.stretched(pixels, *self.levels)
        if self.options.show != "background":
            return pixels
        return (replace(frame, dtype=self.usual.dtype) if self.options.single_file else frame).to_file_depth(
            pixels
        )


def _steady_means(frames: FrameSet, feedback: Feedback) -> dict[str, np.ndarray]:
    means = np.full((len(frames), 3), np.nan)
    for at, observation in enumerate(frames.read(range(len(frames)), _THUMBNAIL)):
        if observation:
            means[at] = channel_means(observation.pixels)
        feedback.progress("measuring the light", at + 1, len(frames))
    return dict(zip((ref.name for ref in frames.refs), steady_means(means), strict=True))


def _levels(frames: FrameSet) -> tuple[float, float]:
    """One range for all frames, since one for each would flicker."""
    sample = np.unique(np.linspace(0, len(frames) - 1, _FRAMES_FOR_RANGE).astype(int)).tolist()
    ranges = [pictures.used_range(seen.pixels) for seen in frames.read(sample) if seen] or [(0, 255)]
    return min(low for low, _ in ranges), max(high for _, high in ranges)
