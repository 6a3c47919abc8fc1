"""Captioned pictures on a grid."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from rpca_cli.results.eigenimages import contact_sheet
from rpca_cli.results.store.pictures import to_bytes

Tile = tuple[str, np.ndarray]


def save_sheet(rows: Sequence[Sequence[Tile]], path: Path, height: int = 180, width: int = 240) -> None:
    def fitted(picture: np.ndarray) -> np.ndarray:
        return cv2.resize(to_bytes(picture), (width, height), interpolation=cv2.INTER_AREA)

    sheet = contact_sheet([[(caption, fitted(picture)) for caption, picture in tiles] for tiles in rows])
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(sheet).save(path, quality=88)
