"""32-bit BMP whose channels do not lie in whole bytes, which Pillow refuses and OpenCV misreads."""

import struct

import numpy as np

from rpca_cli.frames.picture import check_size

_HEADER = struct.Struct("<2s8xI4xii2xHI20x3I")
_BIT_FIELDS = 3
_WHOLE_BYTES = {0xFF, 0xFF00, 0xFF0000, 0xFF000000}


def has_odd_bit_fields(head: bytes) -> bool:
    if not head.startswith(b"BM") or len(head) < _HEADER.size:
        return False
    *_, bits, compression, red, green, blue = _HEADER.unpack_from(head)
    return (bits, compression) == (32, _BIT_FIELDS) and not {red, green, blue} <= _WHOLE_BYTES


def read_bit_fields(data: bytes) -> np.ndarray:
    _, start, width, height, _, _, *masks = _HEADER.unpack_from(data)
    check_size(abs(height), width)
    packed = np.frombuffer(data, "<u4", abs(height) * width, start).reshape(-1, width)
    channels = [np.rint((packed & mask) * (255 / mask)).astype(np.uint8) for mask in masks]
    return np.dstack(channels)[:: -1 if height > 0 else 1]
