"""Encoding images as data URIs, and masks as SVG."""

from base64 import b64encode
from collections.abc import Sequence

import cv2
import numpy as np

from rpca_cli.core.imageops import shrunk
from rpca_cli.core.records import Blob, Size
from rpca_cli.results.store.pictures import encode_jpeg

_JPEG_QUALITY = 70
_STRIP = (128, 512)
_MOST_CONTOURS = 300
_CROP_GROWTH = 1.25
_SMALLEST_CROP = 0.2


def fitted(shape: tuple[int, ...], side: int) -> Size:
    """The size at which a frame is shown: its own, or less if that is longer than `side`."""
    if len(shape) == 1:
        return _STRIP
    factor = min(1, side / max(shape[:2]))
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def drawn_at(values: np.ndarray, size: Size) -> np.ndarray:
    """A frame or a map at `size`. A feature vector becomes a strip, with a stripe for each value."""
    if values.ndim == 1 or len(values) == 1:
        return cv2.resize(np.atleast_2d(values), size[::-1], interpolation=cv2.INTER_NEAREST)
    return shrunk(values, size)


def around(boxes: Sequence[Blob], size: Size) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of a square around the boxes, as far as the frame has room for one."""
    if not boxes:
        return 0, 0, size[1], size[0]
    starts = np.min([(box.x, box.y) for box in boxes], axis=0)
    ends = np.max([(box.x + box.width, box.y + box.height) for box in boxes], axis=0)
    room = np.array(size[::-1])
    sides = np.minimum(int(max(_CROP_GROWTH * (ends - starts).max(), _SMALLEST_CROP * min(size))), room)
    corner = np.clip((starts + ends - sides) // 2, 0, room - sides)
    left, top, right, bottom = np.r_[corner, corner + sides].tolist()
    return left, top, right, bottom


def jpeg(picture: np.ndarray) -> bytes:
    return encode_jpeg(picture, _JPEG_QUALITY)


def as_data_uri(content: bytes) -> str:
    """Of a JPEG or an SVG file."""
    kind = "svg+xml" if content.startswith(b"<svg") else "jpeg"
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def data_uri(picture: np.ndarray) -> str:
    return as_data_uri(jpeg(picture))


def _cover(mask: np.ndarray, size: Size) -> np.ndarray:
    """How much of each pixel at `size` a boolean mask covers, from 0 to 255."""
    return drawn_at(mask.astype(np.uint8) * np.uint8(255), size)


def outline_svg(mask: np.ndarray, size: Size) -> bytes:
    """The outlines, yellow on black, in the pixels of `size`. No object is too small to keep one."""
    contours, _ = cv2.findContours(_cover(mask, size), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    longest = sorted(contours, key=len, reverse=True)[:_MOST_CONTOURS]
    polygons = (cv2.approxPolyDP(contour, 0.7, closed=True) for contour in longest)
    path = "".join(f"M{' '.join(map(str, corners.ravel().tolist()))}z" for corners in polygons)
    # Contours run through the centres of pixels.
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-.5 -.5 {size[1]} {size[0]}" fill="none" '
        'stroke-linejoin="round" stroke-linecap="round">'
        f'<defs><path id="p" vector-effect="non-scaling-stroke" d="{path}"/></defs>'
        '<use href="#p" stroke="#000a" stroke-width="3.5"/>'
        '<use href="#p" stroke="#ffe600" stroke-width="1.5"/></svg>'
    ).encode()
