"""Captioned pictures on a grid."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from rpca_cli.store.pictures import to_bytes

Tile = tuple[str, np.ndarray]
_CAPTION, _GAP = 22, 6


def save_sheet(rows: Sequence[Sequence[Tile]], path: Path, height: int = 180, width: int = 240) -> None:
    down, across = height + _CAPTION, width + _GAP
    sheet = np.full((len(rows) * down + _GAP, max(map(len, rows)) * across + _GAP, 3), 255, np.uint8)
    for row, tiles in enumerate(rows):
        for column, (caption, picture) in enumerate(tiles):
            top, left = _GAP + row * down, _GAP + column * across
            small = cv2.resize(to_bytes(picture), (width, height), interpolation=cv2.INTER_AREA)
            sheet[top : top + height, left : left + width] = np.atleast_3d(small)
            corner = left, top + height + 15
            cv2.putText(sheet, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (40, 40, 40), 1, cv2.LINE_AA)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(sheet).save(path, quality=88)
