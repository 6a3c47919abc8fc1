"""Arrays as the bytes of picture files."""

import functools
import io
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from rpca_cli.core.errors import RpcaError


def encode_npz(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def encode_png(pixels: np.ndarray) -> bytes:
    """8 or 16 bits, grey or RGB."""
    return _encode(".png", pixels, [])


def encode_mask(mask: np.ndarray) -> bytes:
    """An 8-bit grey PNG. mask: (height, width)."""
    return _encode_runs(mask) if cv2.hasNonZero(mask) else _empty_mask(mask.shape)


@functools.lru_cache(8)
def _empty_mask(shape: tuple[int, ...]) -> bytes:
    return _encode_runs(np.zeros(shape, np.uint8))


def _encode_runs(mask: np.ndarray) -> bytes:
    """Five times as fast as OpenCV's PNG writer, which saves a fifteenth of a run on full-HD stills."""
    from imagecodecs import zlibng_encode

    # Each row starts with the number of its filter, and 0 is none.
    rows = cv2.copyMakeBorder(mask, 0, 0, 1, 0, cv2.BORDER_CONSTANT)
    header = struct.pack(">2I5B", mask.shape[1], mask.shape[0], 8, 0, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlibng_encode(rows.tobytes(), 2), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def encode_jpeg(pixels: np.ndarray, quality: int = 88) -> bytes:
    return _encode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])


def encode_tiff(pixels: np.ndarray) -> bytes:
    import imageio.v3 as iio

    photometric = "rgb" if pixels.ndim == 3 else "minisblack"
    return iio.imwrite("<bytes>", pixels, plugin="tifffile", extension=".tif", photometric=photometric)


def _encode(suffix: str, pixels: np.ndarray, options: list[int]) -> bytes:
    ordered = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    succeeded, content = cv2.imencode(suffix, ordered, options)
    if not succeeded:
        raise RpcaError(f"a {pixels.shape[1]}x{pixels.shape[0]} picture does not fit in a {suffix} file")
    return content.tobytes()


def viewable(pixels: np.ndarray) -> np.ndarray:
    """8-bit pixels as they are; deeper ones stretched over the range that they use."""
    return pixels if pixels.dtype == np.uint8 else stretched(pixels, *used_range(pixels))


def used_range(pixels: np.ndarray) -> tuple[float, float]:
    """The lowest and highest values, without the outermost thousandth."""
    step = max(1, min(pixels.shape[:2]) // 256)
    low, high = np.percentile(pixels[::step, ::step], [0.1, 99.9]).tolist()
    return low, high


def stretched(pixels: np.ndarray, low: float, high: float) -> np.ndarray:
    """As bytes, with 0 at `low` and 255 at `high`."""
    gain = 255 / (high - low or 1)
    # OpenCV rounds and clips in one pass, but would turn a value beyond 32 bits into 0.
    rows = np.minimum(pixels, low + 256 / gain, dtype=np.float32).reshape(len(pixels), -1)
    return cv2.addWeighted(rows, gain, rows, 0, -low * gain, dtype=cv2.CV_8U).reshape(pixels.shape)


def to_bytes(levels: np.ndarray) -> np.ndarray:
    return levels if levels.dtype == np.uint8 else stretched(levels, 0, 255)


def outlined(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """An RGB picture of a frame with the mask's outline in yellow on black, which shows on any scene."""
    shown = viewable(pixels)
    picture = cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB) if shown.ndim == 2 else shown.copy()
    outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    width = max(1, round(max(mask.shape) / 600))
    cv2.drawContours(picture, outlines, -1, (0, 0, 0), width + 2)
    cv2.drawContours(picture, outlines, -1, (255, 230, 0), width)
    return picture
