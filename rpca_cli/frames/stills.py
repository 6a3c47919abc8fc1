"""Single images other than TIFF: libjpeg-turbo for ordinary JPEGs, and Pillow for the rest."""

import io
import os
import re
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from rpca_cli.core.records import Size
from rpca_cli.frames.exif import read_exif
from rpca_cli.frames.picture import (
    DAMAGED,
    Header,
    Layout,
    Origin,
    Picture,
    Unreadable,
    check_size,
    grey_if_neutral,
    picture_of,
    reduction,
    too_large,
    upright,
    upright_shape,
)

try:
    import simplejpeg
except ImportError:  # Only installed where it has a wheel. Pillow gives the same pixels, more slowly.
    simplejpeg = None

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "DIB", "WEBP", "AVIF")
_JPEG_START, _JPEG_SCAN = b"\xff\xd8\xff", b"\xff\xda"
_EXIF_WITHIN_BYTES = 1 << 18
_HEAD_BYTES, _TAIL_BYTES = 4096, 1 << 14
# What a whole file ends in. Neither can stand in a JPEG's scan, and the second all but never in a PNG's data.
_ENDINGS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"\0\0\0\0IEND"}
_HEADER_TYPES = {**dict.fromkeys(("L", "RGB", "RGBA"), np.uint8), "I;16": np.uint16}
_JPEG_METADATA = (b"Exif\0\0", b"tiff:Orientation")
_PNG_METADATA = (b"eXIf", b"XML:com.adobe.xmp", b"Raw profile type exif")
_PNG_BIT_DEPTH_AT = 24
_COLOUR_PFM = re.compile(rb"PF\s+(\d{1,9})\s+(\d{1,9})\s+(-?)[\d.e+-]+\r?\s")
_PPM_HEADER = re.compile(rb"P[36](?:(?:\s|#[^\n]*\n)+(\d+)){3}")
_BMP_BIT_FIELDS = re.compile(rb"BM.{26}\x20\x00\x03", re.DOTALL)


def read_still(data: bytes, at_least: Size | None) -> Picture:
    """Decode a file's bytes. A JPEG may be decoded at any size down to `at_least`."""
    if simplejpeg and data.startswith(_JPEG_START) and (picture := _fast_jpeg(data, at_least)):
        return picture
    if header := _COLOUR_PFM.match(data):
        return picture_of(_colour_pfm(header, data))
    if _BMP_BIT_FIELDS.match(data) and (picture := _odd_bit_fields(data)):
        return picture
    with open_image(io.BytesIO(data)) as image:
        if image.format in ("JPEG", "MPO"):
            return _any_jpeg(image, at_least)
        samples = _deep_colour(image, data) if _is_deep_colour(image, data) else _samples(image, data)
        return picture_of(samples, *read_exif(image)[:2])


def still_header(path: str) -> Header:
    """What `read_still` would give. A file that is cut off is refused; most need only their ends read."""
    with open(path, "rb") as file:  # noqa: PTH123
        head = file.read(_HEAD_BYTES)
        if layout := _bare_jpeg_layout(head, file):
            return Header(Origin("", layout))
        if _BMP_BIT_FIELDS.match(head) or _COLOUR_PFM.match(head):
            return Header(Origin("", read_still(head + file.read(), None).layout))
        with open_image(file) as image:
            start = file.tell()
            file.seek(max(start, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            tail = file.read()
            # A PNG's metadata may follow its pixels, and Pillow finds them only by decoding those.
            if image.format == "PNG" and any(mark in tail for mark in _PNG_METADATA):
                image.load()
            exif, dtype = read_exif(image), _HEADER_TYPES.get(image.mode)
            if dtype and not _is_deep_colour(image, head) and _is_whole(image, file, start, tail):
                shape = upright_shape(image.height, image.width, image.mode[0] == "R", exif.orientation)
                return Header(Origin(exif.camera, Layout(shape, np.dtype(dtype))), exif.taken)
    return Header(Origin(exif.camera, read_still(Path(path).read_bytes(), (1, 1)).layout), exif.taken)


def _bare_jpeg_layout(head: bytes, file: io.BufferedReader) -> Layout | None:
    """The layout of a whole JPEG without metadata, found faster than Pillow can. None for any other file."""
    if not simplejpeg or not head.startswith(_JPEG_START) or any(mark in head for mark in _JPEG_METADATA):
        return None
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(head)
    except (ValueError, KeyError):
        return None
    if space not in ("Gray", "YCbCr") or _JPEG_SCAN not in head:
        return None
    check_size(height, width)
    file.seek(-2, os.SEEK_END)
    is_whole = file.read() == _ENDINGS["JPEG"]
    file.seek(len(head))
    return Layout(upright_shape(height, width, space != "Gray", 1), np.dtype(np.uint8)) if is_whole else None


def _is_whole(image: Image.Image, file: io.BufferedReader, start: int, tail: bytes) -> bool:
    """Whether the file's end shows that it is not cut off. Its pixels begin at `start`."""
    if ending := _ENDINGS.get(image.format or ""):
        # Cameras append previews, padding and even clips.
        return ending in tail or (file.seek(start) == start and ending in file.read())
    if image.format in ("BMP", "DIB", "PPM"):
        return file.seek(0, os.SEEK_END) - start >= image.height * image.width * len(image.getbands())
    return True


def may_be_animated(head: bytes) -> bool:
    """From the start of a file, where each format announces an animation."""
    if head.startswith(b"\x89PNG"):
        return b"acTL" in head or b"IDAT" not in head
    return head.startswith(b"GIF") or head[8:16] == b"WEBPVP8X" or head[4:8] == b"ftyp"


def open_image(source: str | io.BufferedIOBase) -> Image.Image:
    """Read the header alone, whatever the suffix claims."""
    try:
        image = Image.open(source, formats=_FORMATS)  # type: ignore[arg-type]
    except Image.DecompressionBombError:
        raise too_large("its size") from None
    except Image.UnidentifiedImageError:
        raise Unreadable("it is not an image, or its header is damaged; replace or remove it") from None
    try:
        check_size(image.height, image.width)
    except Unreadable:
        image.close()
        raise
    return image


def animation_length(image: Image.Image) -> int:
    """The number of frames, without an MPO's previews and second view, or an animated PNG's poster."""
    posters = int(image.info.get("default_image", False))
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1) - posters


def _fast_jpeg(data: bytes, at_least: Size | None) -> Picture | None:
    """Decode with libjpeg-turbo. None for CMYK or a slightly flawed file, which Pillow then tries."""
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data)
    except (ValueError, KeyError):
        return None
    if space not in ("Gray", "YCbCr"):
        return None
    check_size(height, width)
    orientation, taken = 1, None
    if any(data.find(mark, 0, _EXIF_WITHIN_BYTES) > 0 for mark in _JPEG_METADATA):
        orientation, taken, _ = read_exif(open_image(io.BytesIO(data)))
    colour = space != "Gray"
    shape = upright_shape(height, width, colour, orientation)
    factor = reduction(shape, at_least)
    smaller = {"min_height": -(-height // factor), "min_width": -(-width // factor)} if factor > 1 else {}
    try:
        pixels = simplejpeg.decode_jpeg(data, "RGB" if colour else "GRAY", **smaller)
    except ValueError as flaw:
        # Pillow would paint in the rest of a file that was closed early, or reserved and never filled.
        if "end of data segment" in str(flaw) or ("end of JPEG" in str(flaw) and data.endswith(bytes(64))):
            raise
        return None
    pixels = upright(pixels if colour else pixels[..., 0], orientation)
    return Picture(np.ascontiguousarray(pixels), shape, taken=taken)


def _any_jpeg(image: Image.Image, at_least: Size | None) -> Picture:
    orientation, taken, _ = read_exif(image)
    shape = upright_shape(image.height, image.width, image.mode != "L", orientation)
    factor = reduction(shape, at_least)
    image.draft(None, (image.width // factor, image.height // factor))
    pixels = np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    return Picture(np.ascontiguousarray(upright(pixels, orientation)), shape, taken=taken)


def _samples(image: Image.Image, data: bytes) -> np.ndarray:
    clear = image.info.get("transparency")
    if image.mode in ("P", "PA"):
        return grey_if_neutral(np.asarray(image.convert("RGBA")))
    # Pillow holds 16-bit PGM in 32 bits.
    samples = np.asarray(image, np.uint16 if image.mode == "I" else None)
    if clear is None:
        return samples
    if image.mode == "1":
        return np.asarray(image.convert("LA"))
    if image.format == "PNG" and data[_PNG_BIT_DEPTH_AT] < 8:
        levels = 2 ** data[_PNG_BIT_DEPTH_AT] - 1
        clear = clear * 255 // levels if clear <= levels else clear
    opaque = (np.atleast_3d(samples) != clear).any(axis=2)
    return np.dstack([samples, opaque * samples.dtype.type(np.iinfo(samples.dtype).max)])


def _is_deep_colour(image: Image.Image, head: bytes) -> bool:
    """Whether this is 16-bit colour, which Pillow would silently cut to 8 bits."""
    if image.format == "PNG":
        return head[_PNG_BIT_DEPTH_AT] == 16 and image.mode in ("RGB", "RGBA", "LA")
    return _ppm_white(head) > 255


def _ppm_white(head: bytes) -> int:
    header = _PPM_HEADER.match(head)
    return int(header[1]) if header else 0


def _deep_colour(image: Image.Image, data: bytes) -> np.ndarray:
    if image.format == "PNG":
        import imagecodecs

        image.load()  # Unlike libpng's wrapper, this is sure to reject a file that was cut off.
        return imagecodecs.png_decode(data)
    return np.rint(_with_opencv(data) * (65535 / _ppm_white(data))).clip(max=65535).astype(np.uint16)


def _colour_pfm(header: re.Match[bytes], data: bytes) -> np.ndarray:
    """Rows of float32 from the bottom up. Pillow reads only grey PFM, and OpenCV needs a temporary file."""
    width, height = int(header[1]), int(header[2])
    check_size(height, width)
    if len(data) < header.end() + height * width * 12:
        raise Unreadable(DAMAGED)
    return np.ndarray((height, width, 3), "<f4" if header[3] else ">f4", data, header.end())[::-1]


def _odd_bit_fields(data: bytes) -> Picture | None:
    """A 32-bit BMP whose channels do not lie in whole bytes. None for one that Pillow reads."""
    with suppress(OSError):
        open_image(io.BytesIO(data))
        return None
    # OpenCV reads the channels' masks only from a header that claims at least 56 bytes.
    return picture_of(_with_opencv(data[:14] + bytes([56]) + data[15:]))


def _with_opencv(data: bytes) -> np.ndarray:
    """RGB samples at their own depth, (height, width, 3)."""
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if samples is None:
        raise Unreadable(DAMAGED)
    check_size(*samples.shape[:2])
    return samples[..., ::-1]
