"""All frames in one file, written as they come: a TIFF stack for Fiji, or an MP4 film for browsers."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rpca_cli.core import disk
from rpca_cli.frames.picture import Calibration

_FRAMES_A_SECOND = 25
# Within H.264's level 5.1, which is as much as phones and browsers decode.
_LONGEST_SIDE, _MOST_PIXELS = 4096, 3840 * 2160
_H264 = {"crf": "20", "preset": "veryfast", "profile": "high"}
# FFmpeg's numbers for BT.709 and for video's limited range.
_BT709 = _LIMITED = 1


def write_tiff_stack(path: Path, frames: Iterable[np.ndarray], calibration: Calibration) -> None:
    """An ImageJ hyperstack of frames of one type. Those of another size are resized to the first's."""
    import tifffile

    metadata: dict[str, Any] = {"finterval": calibration.interval} if calibration.interval else {}
    resolution = None
    if calibration.pixel_size:
        resolution = 1 / calibration.pixel_size[0], 1 / calibration.pixel_size[1]
        # The description is ASCII, in which ImageJ escapes other letters as Java does.
        metadata["unit"] = "".join(c if c.isascii() else f"\\u{ord(c):04X}" for c in calibration.unit)
    with disk.changing(path):
        stack = tifffile.TiffWriter(path, imagej=True)
    count = 0
    with _closing(stack, path):
        for pixels in _of_one_size(frames):
            # ImageJ holds colour of more than 8 bits as three channels.
            axes = "YX" if pixels.ndim == 2 else "YXS" if pixels.dtype == np.uint8 else "CYX"
            planes = np.moveaxis(pixels, 2, 0) if axes == "CYX" else pixels
            count += 1
            with disk.changing(path):
                stack.write(
                    planes,
                    contiguous=True,
                    photometric="rgb" if axes == "YXS" else "minisblack",
                    resolution=resolution,
                    metadata={**metadata, "reserved": "-" * 100},
                )
    # Appending cannot name the axes, so the description is written last, into the room reserved for it.
    metadata["mode"] = "composite" if axes == "CYX" else None
    with disk.changing(path):
        tifffile.tiffcomment(
            path, tifffile.imagej_description((count, *planes.shape), f"T{axes}", **metadata)
        )


def write_film(path: Path, frames: Iterable[np.ndarray], rate: float | None = None) -> None:
    """H.264 in 4:2:0, with its index first so that it plays while it loads. The frames are 8-bit."""
    import av

    frames = _of_one_size(frames)
    first = next(frames)
    height, width = first.shape[:2]
    scale = min(1, _LONGEST_SIDE / max(height, width), (_MOST_PIXELS / (height * width)) ** 0.5)
    size = round(width * scale), round(height * scale)
    film = av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"})
    with _closing(film, path):
        exact_rate = Fraction(rate or _FRAMES_A_SECOND).limit_denominator(1001)
        stream = film.add_stream("libx264", exact_rate, dict(_H264))
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = size[0] + size[0] % 2, size[1] + size[1] % 2, "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
        codec.color_range = _LIMITED
        converter = av.video.reformatter.VideoReformatter()
        for number, pixels in enumerate(chain([first], frames)):
            # 4:2:0 needs even sides.
            even = cv2.copyMakeBorder(
                _resized(pixels, size), 0, size[1] % 2, 0, size[0] % 2, cv2.BORDER_REPLICATE
            )
            rgb = even if even.ndim == 3 else cv2.cvtColor(even, cv2.COLOR_GRAY2RGB)
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(np.asarray(rgb, np.uint8), "rgb24"),
                format="yuv420p",
                dst_colorspace=_BT709,
                dst_color_range=_LIMITED,
            )
            frame.pts = number
            with disk.changing(path):
                film.mux(stream.encode(frame))
        with disk.changing(path):
            film.mux(stream.encode())


@contextmanager
def _closing(file: Any, path: Path) -> Iterator[Any]:
    """Closing writes the file's index, and so can fail; but after another failure, that one is reported."""
    try:
        yield file
        with disk.changing(path):
            file.close()
    except BaseException:
        with suppress(Exception):
            file.close()
        raise


def _of_one_size(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    size = None
    for pixels in frames:
        size = size or (pixels.shape[1], pixels.shape[0])
        yield _resized(pixels, size)


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`size` is the width, then the height."""
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
