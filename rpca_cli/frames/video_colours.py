"""A video's frames as grey or RGB."""

import av
import cv2
import numpy as np

from rpca_cli.core.imageops import shrunk
from rpca_cli.core.records import Size
from rpca_cli.frames.picture import Unreadable, white

# FFmpeg's numbers for a colour space and a range.
_YCGCO = 8
_FULL_RANGE = 2
# The shares of red and blue in luma, by ITU-T H.273: BT.709, BT.601 (also where none is stated) and BT.2020.
_LUMA_SHARES = {1: (0.2126, 0.0722), **dict.fromkeys((2, 5, 6), (0.299, 0.114)), 9: (0.2627, 0.0593)}
_PLANAR = {f"yuv{scale}{sampling}p" for scale in ("", "j") for sampling in (420, 422, 444)}


def full_samples(frame: av.VideoFrame, converter: av.video.reformatter.VideoReformatter) -> np.ndarray:
    """Grey or RGB, in 16 bits if the video has more than 8."""
    is_deep = frame.format.components[0].bits > 8
    if frame.format.name.startswith("gray"):
        wanted = "gray16le" if is_deep else "gray"
    elif frame.colorspace == _YCGCO and not frame.format.is_rgb:
        return _from_ycgco(frame, np.dtype(np.uint16 if is_deep else np.uint8))
    else:
        wanted = "rgb48le" if is_deep else "rgb24"
    try:
        return converter.reformat(frame, format=wanted, threads=1).to_ndarray()
    except av.FFmpegError:
        raise Unreadable("its colour space is not read; convert the video to BT.709") from None


def reduced_samples(frame: av.VideoFrame, size: Size) -> np.ndarray | None:
    """RGB, (*size, 3), from planes that are shrunk first, which is cheaper. None for rare formats."""
    if frame.format.name not in _PLANAR or frame.colorspace not in _LUMA_SHARES:
        return None
    red, blue = _LUMA_SHARES[frame.colorspace]
    green = 1 - red - blue
    is_full = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
    matrix = np.array(
        [
            [1, 0, 2 * (1 - red)],
            [1, -2 * blue * (1 - blue) / green, -2 * red * (1 - red) / green],
            [1, 2 * (1 - blue), 0],
        ]
    ) * ((1, 1, 1) if is_full else (255 / 219, 255 / 224, 255 / 224))
    planes = cv2.merge([shrunk(plane, size) for plane in _planes(frame, np.dtype(np.uint8))])
    return cv2.transform(planes, np.column_stack([matrix, -matrix @ (0 if is_full else 16, 128, 128)]))


def _planes(frame: av.VideoFrame, dtype: np.dtype) -> list[np.ndarray]:
    return [
        np.frombuffer(plane, dtype).reshape(plane.height, -1)[:, : plane.width]  # type: ignore[call-overload]
        for plane in frame.planes[:3]
    ]


def _from_ycgco(frame: av.VideoFrame, dtype: np.dtype) -> np.ndarray:
    """RGB by the YCgCo equations of ITU-T H.273, which FFmpeg's converter lacks."""
    bits, size = frame.format.components[0].bits, (frame.width, frame.height)
    luma, green, orange = (cv2.resize(plane.astype(np.float32), size) for plane in _planes(frame, dtype))
    green, orange = green - 2 ** (bits - 1), orange - 2 ** (bits - 1)
    rgb = np.dstack([luma - green + orange, luma + green, luma - green - orange])
    black, top = (0, 2**bits - 1) if frame.color_range == _FULL_RANGE else (16 << bits - 8, 235 << bits - 8)
    return np.rint(((rgb - black) / (top - black)).clip(0, 1) * white(dtype)).astype(dtype)
