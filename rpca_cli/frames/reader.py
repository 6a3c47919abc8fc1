"""Reading one frame with all that belongs to it: its time, its weights and its gaps."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from rpca_cli.core.maps import comparable, share
from rpca_cli.core.records import Observation, Size, TimeSource, Verdict
from rpca_cli.core.sequence.zone import unix_time
from rpca_cli.frames.decoding import decode
from rpca_cli.frames.faults import ReaderError
from rpca_cli.frames.formats import is_filmed
from rpca_cli.frames.naming import FrameRef
from rpca_cli.frames.options import NO_OPTIONS, InputOptions
from rpca_cli.frames.picture import Layout, Picture, Unreadable, white
from rpca_cli.frames.pixel_maps import FrameMaps, RegionOfInterest, as_flags, as_weights, describe
from rpca_cli.frames.times import capture_time


@dataclass(frozen=True)
class Frame:
    """A decoded frame, with its place in the input and its time.

    `verdict` is None for a usable frame. One that is skipped for its shape still has its observation.
    `dtype` is the file's own type, where the observation has been brought to the usual one.
    `offset` is the seconds into a clip, which hold whatever `time_source` is. It is None for a still, and
    in a stack that states no frame interval. `content` identifies the file's bytes: see `store/contents.py`.
    `may_be_sound` marks an unreadable frame for which the file is not to blame, so that it is tried again.
    """

    ref: FrameRef
    observation: Observation | None
    time: datetime | None
    verdict: Verdict | None = None
    reason: str = ""
    dtype: np.dtype | None = None
    time_source: TimeSource | None = None
    offset: float | None = None
    content: str = ""
    may_be_sound: bool = False

    @property
    def iso_time(self) -> str:
        if self.time is None:
            return ""
        is_whole_milliseconds = self.time.microsecond and not self.time.microsecond % 1000
        return self.time.isoformat(timespec="milliseconds" if is_whole_milliseconds else "auto")

    @property
    def timestamp(self) -> float | None:
        """`time` in seconds since 1970, which unlike its text is plain in the hour that repeats in autumn."""
        with suppress(OverflowError, ValueError, OSError):
            return unix_time(self.time) if self.time else None
        return None

    @property
    def seconds(self) -> float | None:
        """`timestamp` for the model. It is None if the time is that of copying, or is a whole stack's."""
        is_captured = self.ref.index is None and self.time_source is not TimeSource.MODIFIED
        return self.timestamp if is_captured or self.offset is not None else None

    def to_file_depth(self, pixels: np.ndarray) -> np.ndarray:
        """Bring values in the observation's units to the units and type of the frame's file."""
        assert self.observation is not None and self.dtype is not None
        return _converted(pixels, self.observation.pixels.dtype, self.dtype)


class Reader:
    """Reads frames and brings them to the `usual` type, if one is given. It is picklable and thread-safe.

    `drawn_on` is the shape for which the options' boxes and maps were made, where that is not the usual one.
    """

    def __init__(
        self,
        usual: Layout | None = None,
        options: InputOptions = NO_OPTIONS,
        drawn_on: tuple[int, ...] | None = None,
    ) -> None:
        self.usual, self.channel = usual, options.channel
        self._interval, self._dates = options.interval, options.dates
        self._weights = self._missing = self._region = None
        if usual is not None:
            self._region = RegionOfInterest(options, usual.shape, drawn_on)
            if options.pixel_weights:
                self._weights = FrameMaps(options.pixel_weights, usual.shape, as_weights, drawn_on)
            if options.missing:
                self._missing = FrameMaps(options.missing, usual.shape, as_flags, drawn_on)

    def check_maps(self, refs: list[FrameRef]) -> None:
        """Raise now what reading these frames' weights, gaps and region would raise later."""
        for maps in filter(None, (self._weights, self._missing)):
            maps.check(refs)
        if self._region:
            _ = self._region.flags

    def read(self, ref: FrameRef, at_least: Size | None = None) -> Frame:
        """Decode one frame, at any size down to `at_least`. Stacks are fastest when read in rising order.

        An unusable frame is returned with a verdict. An unusable weight or gap map raises `InputError`.
        """
        try:
            picture = decode(ref.path, ref.index, at_least, self.channel, self._interval)
        except Unreadable as fault:
            time, source = capture_time(ref.path, dates=self._dates)
            frame = Frame(ref, None, time, Verdict.UNREADABLE, str(fault), time_source=source)
            return replace(frame, may_be_sound=isinstance(fault, ReaderError))
        time, source = capture_time(ref.path, picture.taken, picture.offset, picture.duration, self._dates)
        dtype = picture.pixels.dtype
        frame = Frame(
            ref, None, time, dtype=dtype, time_source=picture.time_source or source, offset=picture.offset
        )
        usual = self.usual or picture.layout
        pixels = picture.pixels
        if dtype != usual.dtype and dtype.kind == usual.dtype.kind == "u":
            pixels = _converted(pixels, dtype, usual.dtype)
        if not comparable(picture.shape, usual.shape):
            reason = (
                f"it is {describe(picture.shape)}, unlike the usual {describe(usual.shape)}, so it is skipped"
            )
            observation = Observation(pixels, picture.shape, missing=picture.missing, time=frame.seconds)
            return replace(frame, observation=observation, verdict=Verdict.SKIPPED, reason=reason)
        weights = self._weights.of(ref) if self._weights else None
        region = self._region.flags if self._region else None
        offset = picture.offset if ref.index is not None and is_filmed(ref.path, self._interval) else None
        observation = Observation(
            pixels, picture.shape, weights, self._gaps(ref, picture), region, frame.seconds, offset=offset
        )
        return replace(frame, observation=observation)

    def _gaps(self, ref: FrameRef, picture: Picture) -> np.ndarray | None:
        given = self._missing.of(ref) if self._missing else None
        if given is None or picture.missing is None:
            return picture.missing if given is None else given
        return picture.missing | (share(given, picture.missing.shape) > 0)


def _converted(pixels: np.ndarray, source: np.dtype, target: np.dtype) -> np.ndarray:
    """Rescale between 8 and 16 bits so that the ranges match. Float values are left as they are."""
    if target.kind != "u":
        return pixels.astype(np.float32, copy=False)
    scaled = pixels * np.float32(white(target) / white(source))
    return np.rint(scaled, out=scaled).clip(0, white(target), out=scaled).astype(target)
