"""Opening a video, and finding its frames and their times from its packets."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from rpca_cli.frames.picture import DAMAGED, Unreadable, check_size

_OPTIONS = {
    # A playlist that is named like a video must not make FFmpeg open other files or addresses.
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,ogg,mjpeg,mpjpeg,jpeg_pipe,h264,hevc,"
    "m4v,yuv4mpegpipe,mxf,dv,dhav",
    "protocol_whitelist": "file",
    # FFmpeg would take a clock that steps back for one that overflowed, and add 26 hours.
    "correct_ts_overflow": "0",
}
# Before version 19, PyAV raises on metadata that is not UTF-8 unless it is told otherwise.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_DEFAULT_RATE = 25
_TS_PACKET_BYTES = (188, 192, 204)
# EXIF orientations, by the a, b, c and d of a display matrix, which maps (x, y) to (ax + cy, bx + dy).
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


class VideoIndex(NamedTuple):
    """What a video holds.

    offsets: (frames,), seconds from the first frame.
    stamps: (frames,), rising presentation stamps, or None where only counting tells the frames apart.
    key_stamps: the stamps at which decoding can begin.
    orientation: the EXIF value that turns the frames upright.
    is_cut_off: whether the file ends early. Only the frames before the break are listed.
    """

    offsets: np.ndarray
    stamps: np.ndarray | None
    key_stamps: list[int]
    orientation: int
    is_cut_off: bool


class _Entry(NamedTuple):
    """A frame's presentation and decoding stamps, in ticks of the stream's time base."""

    pts: int | None
    dts: int | None
    is_key: bool


def open_video(path: str) -> tuple[InputContainer, av.VideoStream]:
    container = av.open(f"file:{path}", "r", container_options=dict(_OPTIONS), **_LENIENT)
    try:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise Unreadable("it holds no video that can be decoded; convert it to MP4")
        check_size(stream.codec_context.height, stream.codec_context.width)
    except Unreadable:
        container.close()
        raise
    return container, stream


def decoded(
    container: InputContainer, stream: av.VideoStream, first_wanted: Callable[[], int] | None = None
) -> Iterator[list[av.VideoFrame]]:
    """The frames that each packet releases, and last those that the decoder still holds.

    Before the stamp that is `first_wanted`, frames that no other frame refers to are left out.
    """
    # In other codecs, such as HEVC with temporal layers, FFmpeg also drops frames that are referred to.
    first_wanted = first_wanted if stream.codec_context.name == "h264" else None
    for packet in _packets(container, stream):
        if first_wanted:
            is_early = packet.pts is not None and packet.pts < first_wanted()
            stream.codec_context.skip_frame = "NONREF" if is_early else "DEFAULT"
        yield _decode(stream, packet)
    yield _decode(stream, None)


def _decode(stream: av.VideoStream, packet: av.Packet | None) -> list[av.VideoFrame]:
    try:
        return stream.codec_context.decode(packet)
    except av.FFmpegError:  # One damaged packet should cost its own frame, not the rest of the clip.
        return []


def _packets(container: InputContainer, *streams: av.VideoStream) -> Iterator[av.Packet]:
    """The packets of some streams, or of all, up to the end or a break in the file."""
    is_avi = container.format.name == "avi"
    with suppress(av.FFmpegError, IndexError):
        for packet in container.demux(*streams):
            if is_avi:  # It has no presentation stamps, and FFmpeg's guesses fail at a variable rate.
                packet.pts = packet.dts
            if packet.size:
                yield packet


@lru_cache(maxsize=512)
def index_video(path: str, version: object) -> VideoIndex:
    """Headers often misstate the number of frames, so the packets are counted. `version` keys the cache."""
    container, stream = open_video(path)
    with container:
        entries, is_cut_off = _scan(container, stream, Path(path))
        tick = float(stream.time_base or 1)
        nominal_step = 1 / float(stream.guessed_rate or _DEFAULT_RATE) / tick
        is_reordered_avi = container.format.name == "avi" and stream.codec_context.has_b_frames
        is_ts = container.format.name == "mpegts"
    container, stream = open_video(path)
    with container:
        outputs = decoded(container, stream)
        delay, frames = next(((count, frames) for count, frames in enumerate(outputs) if frames), (0, []))
        if not frames or not entries:
            raise Unreadable(DAMAGED)
        orientation = _orientation(frames[0])
        if stream.codec_context.name == "h264" and frames[0].interlaced_frame:
            # Each frame may be one packet or two, a field in each. Only decoding tells which.
            entries = [_Entry(f.pts, f.pts, f.key_frame) for more in chain([frames], outputs) for f in more]
            entries, delay = entries[: len(entries) - is_cut_off], 0
    if is_reordered_avi:
        entries = [entry._replace(pts=None) for entry in entries]
    times, is_seekable = _presentation_times(entries, delay, nominal_step)
    if is_cut_off or is_ts:
        whole = _before_the_break(times, entries[-1], delay, is_cut_off)
        times, is_cut_off = times[:whole], is_cut_off or whole < len(times)
    steps = np.diff(times)
    # Where the clock steps back, time goes on at the usual pace.
    steps[steps <= 0] = np.median(steps[steps > 0]) if (steps > 0).any() else nominal_step
    offsets = np.concatenate([[0], steps.cumsum() * tick])
    if not is_seekable:
        return VideoIndex(offsets, None, [], orientation, is_cut_off)
    keys = sorted(entry.pts or 0 for entry in entries if entry.is_key)
    return VideoIndex(offsets, times.astype(np.int64), keys, orientation, is_cut_off)


def _scan(container: InputContainer, stream: av.VideoStream, path: Path) -> tuple[list[_Entry], bool]:
    """The stream's whole packets in decoding order, and whether the file shows that it was cut off."""
    entries: list[_Entry] = []
    is_partial = is_last_partial = False
    for packet in _packets(container):
        is_partial = packet.is_corrupt
        if packet.stream_index == stream.index and not packet.is_discard:
            entries.append(_Entry(packet.pts, packet.dts, packet.is_keyframe))
            is_last_partial = is_partial
    size = path.stat().st_size
    if container.format.name == "mpegts" and all(size % length for length in _TS_PACKET_BYTES):
        is_last_partial = True
    is_cut_off = is_partial or is_last_partial or _stated_size(path) > size
    return entries[: len(entries) - is_last_partial], is_cut_off


def _stated_size(path: Path) -> int:
    """The bytes that an AVI's or a Matroska file's header promises, or 0. FFmpeg only logs a shortfall."""
    with path.open("rb") as file:
        head = file.read(128)
    if head.startswith(b"RIFF") and head[4:8] != b"\xff" * 4:
        return int.from_bytes(head[4:8], "little")
    # The Segment's length, in its usual 8-byte form. A live stream leaves it at all ones.
    _, _, length = head.partition(b"\x18\x53\x80\x67\x01")
    return int.from_bytes(length[:7]) if length[:7] != b"\xff" * 7 else 0


def _presentation_times(entries: list[_Entry], delay: int, nominal_step: float) -> tuple[np.ndarray, bool]:
    """Each frame's time in ticks, (frames,), and whether those are stamps that one can seek by.

    `delay` is the number of packets by which the decoder's output lags.
    """
    pts, dts = np.array([entry[:2] for entry in entries], float).T
    if not np.isnan(pts).any():
        # Recordings that were joined each have a clock of their own.
        recordings = np.split(pts, np.flatnonzero(np.diff(dts) < 0) + 1)
        times = np.concatenate([np.sort(recording) for recording in recordings])
        return times, bool((np.diff(times) > 0).all())
    if np.isnan(dts).any():
        return np.arange(len(entries)) * nominal_step, False
    # A frame is shown when the packet that releases it is decoded. The last few repeat a time.
    return np.pad(dts, (0, delay), "edge")[delay:], False


def _before_the_break(times: np.ndarray, last: _Entry, delay: int, is_cut_off: bool) -> int:
    """How many frames are sure of their number. A cut can take B-frames and leave the frame after them."""
    if last.pts is None or last.dts is None:
        return max(len(times) - delay * is_cut_off, 1)
    steps = np.diff(times)
    # Any lost frame lies after the last decoding stamp.
    sure = max(len(times) - int(np.cumprod(times[::-1] > last.dts).sum()), 1)
    usual = steps[: sure - 1][steps[: sure - 1] > 0]
    if not usual.size:
        return sure if is_cut_off else len(times)
    # An MPEG-TS may end cleanly between two packets. Then only a step longer than any other shows the loss.
    holes = np.flatnonzero(steps[sure - 1 :] > 1.5 * (usual.min() if is_cut_off else usual.max()))
    return sure + int(holes[0]) if holes.size else len(times)


def _orientation(frame: av.VideoFrame) -> int:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]] if matrix else np.zeros(4)
    a, b, c, d = np.rint(turn / max(np.abs(turn).max(), 1)).astype(int).tolist()
    return _ORIENTATIONS.get((a, b, c, d), 1)
