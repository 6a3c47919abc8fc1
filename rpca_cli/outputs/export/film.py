"""Excerpts of videos and stills, joined into one MP4 that browsers play: H.264 in 4:2:0, and AAC.

Everything is encoded anew. So a clip starts on the very frame, whatever the key frames, and is upright
without the help of a player.
"""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain, repeat, zip_longest
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from rpca_cli.core import disk
from rpca_cli.frames import FrameRef, Reader
from rpca_cli.frames.video_index import index_video, open_video
from rpca_cli.outputs.people import Cells, hidden
from rpca_cli.results.store.pictures import viewable

_TICK = Fraction(1, 90_000)
_SAMPLE_RATE = 48_000
_H264 = {"crf": "20", "preset": "veryfast", "profile": "high"}
# FFmpeg's numbers for BT.709 and for video's limited range.
_BT709 = _LIMITED = 1
# A video stays within H.264's level 5.1, which is as much as browsers decode. Stills are far larger.
_MOST_VIDEO_PIXELS, _MOST_STILL_PIXELS, _LONGEST_SIDE = 3840 * 2160, 1920 * 1440, 4096
_LONE_FRAME_SECONDS = 0.5
# Stamps are rounded, so sound is moved only where it is further than this from its stamp.
_SLACK_SAMPLES = _SAMPLE_RATE // 20


class Shot(NamedTuple):
    """Frames that follow each other, each with the seconds for which it is shown.

    From a video, `sound` is its path and the stamp, in seconds, of the first of these frames. `covered` has,
    for each frame, the part to paint over.
    """

    frames: Sequence[tuple[FrameRef, float]]
    is_video: bool = False
    sound: tuple[str, float] | None = None
    pixel_aspect: float = 1.0
    covered: Sequence[Cells] = ()


def excerpt(video: FrameRef, first: int, last: int, pad: float) -> Shot:
    """From the frame that shows `pad` seconds before the frame `first`, to as long after the frame `last`."""
    status = Path(video.path).stat()
    index = index_video(video.path, (status.st_size, status.st_mtime_ns))
    offsets = index.offsets
    # A video that is cut off ends in a frame that is not there.
    ends = offsets[np.minimum([first, last], len(offsets) - 1)] + (-pad, pad)
    start, stop = offsets.searchsorted(ends + 1e-6, "right").clip(1) - (1, 0)
    steps = np.diff(offsets)
    seconds = np.append(steps, np.median(steps) if steps.size else _LONE_FRAME_SECONDS)
    container, stream = open_video(video.path)
    with container:
        origin = (stream.start_time or 0) if index.stamps is None else int(index.stamps[0])
        stamp = float(origin * (stream.time_base or 0) + offsets[start])
        has_sound = any(track.codec_context for track in container.streams.audio)
        aspect = float(stream.sample_aspect_ratio or 1)
    frames = [(video._replace(index=place), float(seconds[place])) for place in range(start, stop)]
    is_turned = index.orientation > 4
    return Shot(frames, True, (video.path, stamp) if has_sound else None, 1 / aspect if is_turned else aspect)


def write_film(path: Path, shots: Sequence[Shot], reader: Reader) -> float:
    """Returns its length in seconds. That is 0, and nothing is written, if no frame could be read."""
    pictures = _pictures(shots, reader)
    first = next(pictures, None)
    if first is None:
        return 0.0
    length = sum(seconds for shot in shots for _, seconds in shot.frames)
    rate = Fraction(sum(len(shot.frames) for shot in shots) / length).limit_denominator(1001)
    options = {"movflags": "+faststart"}
    with disk.changing(path), av.open(f"file:{path}", "w", "mp4", container_options=options) as film:
        video = film.add_stream("libx264", max(rate, Fraction(1, 1000)), dict(_H264))
        codec = video.codec_context
        codec.width, codec.height, codec.pix_fmt = first.frame.width, first.frame.height, "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range, codec.time_base, video.time_base = _LIMITED, _TICK, _TICK
        # Reordered frames would make the file's length that of its decoding stamps, at an uneven rate.
        codec.max_b_frames = 0
        has_sound = any(shot.sound for shot in shots)
        audio = film.add_stream("aac", _SAMPLE_RATE, layout="stereo") if has_sound else None
        ticks: dict[int | None, int] = {}

        def mux(packets: list[av.Packet]) -> None:
            for packet in packets:
                packet.duration = ticks.pop(packet.pts)
                film.mux(packet)

        sounds = _sounds(shots) if audio else iter(())
        for _, frame, seconds in heapq.merge(chain([first], pictures), sounds, key=itemgetter(0)):
            if isinstance(frame, av.VideoFrame):
                ticks[frame.pts] = round(seconds / _TICK)
                mux(video.encode(frame))
            elif audio and isinstance(frame, av.AudioFrame):
                film.mux(audio.encode(frame))
        mux(video.encode())
        if audio:
            film.mux(audio.encode())
    return length


class _Timed(NamedTuple):
    start: float
    frame: av.VideoFrame
    seconds: float


def _pictures(shots: Sequence[Shot], reader: Reader) -> Iterator[_Timed]:
    """All at the size of the first. While a frame cannot be read, the one before it stays."""
    converter, size, now, last_stamp = av.video.reformatter.VideoReformatter(), None, 0.0, -1
    for shot in shots:
        for (ref, seconds), cells in zip_longest(shot.frames, shot.covered):
            start, now = now, now + seconds
            seen = reader.read(ref).observation
            if seen is None:
                continue
            pixels = hidden(viewable(seen.pixels), cells) if cells else viewable(seen.pixels)
            shown = pixels.shape[1] * shot.pixel_aspect, pixels.shape[0]
            size = size or _film_size(*shown, _MOST_VIDEO_PIXELS if shot.is_video else _MOST_STILL_PIXELS)
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(_fitted(pixels, shown, size), "rgb24"),
                format="yuv420p",
                dst_colorspace=_BT709,
                dst_color_range=_LIMITED,
            )
            frame.pts = last_stamp = max(round(start / _TICK), last_stamp + 1)
            frame.time_base = _TICK
            yield _Timed(start, frame, seconds)


def _film_size(width: float, height: float, most_pixels: int) -> tuple[int, int]:
    """Width and height, which 4:2:0 needs even."""
    scale = min(1, _LONGEST_SIDE / max(width, height), (most_pixels / (width * height)) ** 0.5)
    return max(round(width * scale / 2), 1) * 2, max(round(height * scale / 2), 1) * 2


def _fitted(pixels: np.ndarray, shown: tuple[float, float], size: tuple[int, int]) -> np.ndarray:
    """RGB of `size`, with black bars where the shape that the picture is `shown` in is another."""
    rgb = pixels if pixels.ndim == 3 else cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    scale = min(size[0] / shown[0], size[1] / shown[1])
    left, top = (
        min(int(side - part * scale) // 4 * 2, side // 2 - 1) for side, part in zip(size, shown, strict=True)
    )
    inner = size[0] - 2 * left, size[1] - 2 * top
    if rgb.shape[1::-1] != inner:
        rgb = cv2.resize(rgb, inner, interpolation=cv2.INTER_AREA)
    return cv2.copyMakeBorder(rgb, top, top, left, left, cv2.BORDER_CONSTANT)


def _sounds(shots: Sequence[Shot]) -> Iterator[tuple[float, av.AudioFrame, float]]:
    """One unbroken track, silent wherever a shot has no sound."""
    done, end = 0, 0.0
    for shot in shots:
        end += sum(seconds for _, seconds in shot.frames)
        blocks = chain(_samples(*shot.sound) if shot.sound else (), repeat(_silence(_SAMPLE_RATE)))
        while (missing := round(end * _SAMPLE_RATE) - done) > 0:
            block = np.ascontiguousarray(next(blocks)[:, :missing])
            frame = av.AudioFrame.from_ndarray(block, "fltp", "stereo")
            frame.sample_rate, frame.pts, frame.time_base = _SAMPLE_RATE, done, Fraction(1, _SAMPLE_RATE)
            yield done / _SAMPLE_RATE, frame, 0.0
            done += frame.samples


def _samples(path: str, start: float) -> Iterator[np.ndarray]:
    """Blocks of (2, samples) from the stamp `start`, in seconds, to the file's end or a break in it."""
    container, _ = open_video(path)
    with container, suppress(av.FFmpegError, IndexError, ValueError):
        track = next(track for track in container.streams.audio if track.codec_context)
        resampler, reached = av.AudioResampler("fltp", "stereo", _SAMPLE_RATE), None
        if start > 2:
            with suppress(av.FFmpegError):
                container.seek(int((start - 2) * av.time_base))
        given = 0
        for frame in container.decode(track):
            stated = round(((frame.time or 0) - start) * _SAMPLE_RATE)
            if reached is None or stated > reached + _SLACK_SAMPLES:
                reached = stated
            for resampled in resampler.resample(frame):
                while given < reached:
                    yield (gap := _silence(min(reached - given, _SAMPLE_RATE)))
                    given += gap.shape[1]
                block = resampled.to_ndarray()[:, given - reached :]
                reached += resampled.samples
                if block.size:
                    given += block.shape[1]
                    yield block


def _silence(samples: int) -> np.ndarray:
    return np.zeros((2, samples), np.float32)
