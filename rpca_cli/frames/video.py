"""Video, streamed: decoded in order, with a seek where a key frame offers a short cut."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path

import av
import numpy as np

from rpca_cli.core.records import Size
from rpca_cli.frames.clip_start import clip_start
from rpca_cli.frames.formats import is_filmed
from rpca_cli.frames.picture import (
    Header,
    Origin,
    Picture,
    Unreadable,
    check_size,
    reduction,
    upright,
    upright_shape,
)
from rpca_cli.frames.video_colours import full_samples, reduced_samples
from rpca_cli.frames.video_index import decoded, index_video, open_video

_SEEK_COSTS_FRAMES = 4
# Chunks overlap by their neighbours, and without stamps a step back means decoding from the start.
_RECENT_FRAMES = 8
_COVER = av.stream.Disposition.attached_pic


class Video:
    """An open video. If it is cut off, it ends in one unreadable frame, which stands for all that is lost."""

    def __init__(self, path: str, version: object) -> None:
        self._path = path
        self._index = index_video(path, version)
        self._container, self._stream = open_video(path)
        self._is_filmed = is_filmed(path)
        self._duration = float(self._index.offsets[-1]) + self.interval if self.interval else 0.0
        self._start = clip_start(path, self._container.metadata, self._duration)
        self._converter = av.video.reformatter.VideoReformatter()
        self._is_shrunk, self._wanted = False, 0
        self._begin()

    def __len__(self) -> int:
        return len(self._index.offsets) + self._index.is_cut_off

    @property
    def interval(self) -> float | None:
        """The mean seconds between frames. A time-lapse does not say."""
        offsets = self._index.offsets
        return float(offsets[-1]) / (len(offsets) - 1) if len(offsets) > 1 and self._is_filmed else None

    def header(self, index: int) -> Header:
        self._require_whole(index)
        stamps, keys, key_frame = self._index.stamps, self._index.key_stamps, 0
        if stamps is not None and (key := bisect_right(keys, stamps[index])):
            key_frame = int(stamps.searchsorted(keys[key - 1]))
        return Header(self._header.origin._replace(key_frame=key_frame), self._header.taken)

    @cached_property
    def _header(self) -> Header:
        # A cover picture is a stream too.
        streams = sum(not one.disposition & _COVER for one in self._container.streams.video)
        notice = f"holds {streams} videos: only the main one is read" if streams > 1 else ""
        # A recording may begin between two key frames.
        layout = self._picture(self._frame_at(min(self._index.key_stamps, default=0)), 0).layout
        return Header(Origin(self._start.camera, layout, notice), self._start.time)

    def read(self, index: int, at_least: Size | None = None) -> Picture:
        self._require_whole(index)
        offsets, stamps, codec = self._index.offsets, self._index.stamps, self._stream.codec_context
        shape = upright_shape(codec.height, codec.width, False, self._index.orientation)
        if (is_shrunk := reduction(shape, at_least) > 1) != self._is_shrunk:
            self._is_shrunk = is_shrunk
            self._reopen()
        frame = self._frame_at(index if stamps is None else int(stamps[index]))
        return self._picture(frame, offsets[index], at_least)

    def _require_whole(self, index: int) -> None:
        if index >= len(self._index.offsets):
            raise Unreadable(f"{Path(self._path).name!r} is cut off here; copy it again to get the rest")

    def _picture(self, frame: av.VideoFrame, offset: float, at_least: Size | None = None) -> Picture:
        check_size(frame.height, frame.width)
        orientation, start = self._index.orientation, self._start
        factor = reduction(upright_shape(frame.height, frame.width, False, orientation), at_least)
        samples = (
            reduced_samples(frame, (frame.height // factor, frame.width // factor)) if factor > 1 else None
        )
        if samples is None:
            samples = full_samples(frame, self._converter)
        return Picture(
            np.ascontiguousarray(upright(samples, orientation)),
            upright_shape(frame.height, frame.width, samples.ndim == 3, orientation),
            taken=start.time,
            offset=round(float(offset), 3) if self._is_filmed else None,
            duration=self._duration,
            time_source=start.source,
        )

    def _begin(self) -> None:
        self._frames = self._placed()
        self._recent: deque[tuple[int, av.VideoFrame]] = deque(maxlen=_RECENT_FRAMES)

    def _placed(self) -> Iterator[tuple[int, av.VideoFrame]]:
        """Each frame with its place: its stamp, or else its number."""
        is_counted = self._index.stamps is None
        packets = decoded(self._container, self._stream, None if is_counted else lambda: self._wanted)
        frames = enumerate(chain.from_iterable(packets))
        return ((number if is_counted or frame.pts is None else frame.pts, frame) for number, frame in frames)

    def _advance(self) -> bool:
        following = next(self._frames, None)
        if following:
            self._recent.append(following)
        return following is not None

    def _frame_at(self, place: int) -> av.VideoFrame:
        keys = self._index.key_stamps
        key = bisect_right(keys, place) - 1
        if place in (recent := dict(self._recent)) and not recent[place].is_corrupt:
            return recent[place]
        is_behind = bool(recent) and (place < self._wanted or place < self._recent[0][0])
        self._wanted = place
        if is_behind or (key > 0 and self._frames_until(keys[key]) > _SEEK_COSTS_FRAMES):
            self._go_before(place, key)
        while (not self._recent or self._recent[-1][0] < place) and self._advance():
            pass
        frame = dict(self._recent).get(place)
        if frame is None or frame.is_corrupt:
            name = Path(self._path).name
            raise Unreadable(f"this frame of {name!r} is damaged or cut off; copy the video again")
        return frame

    def _frames_until(self, stamp: int) -> int:
        assert self._index.stamps is not None
        here = self._recent[-1][0] if self._recent else self._index.stamps[0]
        return int(np.diff(self._index.stamps.searchsorted([here, stamp]))[0])

    def _go_before(self, place: int, key: int) -> None:
        # Some containers land late, so earlier key frames are tried too, and then the start.
        for stamp in self._index.key_stamps[max(key - 2, 1) : key + 1][::-1]:
            with suppress(av.FFmpegError):
                self._container.seek(stamp, stream=self._stream)
                self._begin()
                if self._advance() and self._recent[0][1].key_frame and self._recent[0][0] <= place:
                    return
        self._reopen()

    def _reopen(self) -> None:
        self._container.close()
        self._container, self._stream = open_video(self._path)
        if self._is_shrunk:
            # Shrinking smooths the blocks' edges anyway, and no other frame is predicted from these.
            self._stream.codec_context.options = {"skip_loop_filter": "noref"}
        self._begin()

    def close(self) -> None:
        # The generator refers back to this video, so the decoder and its frames would wait for a collection.
        self._frames = iter(())
        self._recent.clear()
        self._container.close()
