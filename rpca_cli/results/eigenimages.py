"""A model's mean and axes as pictures, one by one and on a contact sheet, and its spectrum."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from rpca_cli.core import disk
from rpca_cli.core.maps import resized
from rpca_cli.models import Model, axis_images, mean_image
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import Ownership
from rpca_cli.results.store.pictures import encode_png, to_bytes, viewable
from rpca_cli.results.store.staging import replacing_outputs

_TILE_SIDE = 240
_CAPTION_HEIGHT = 22
_GAP = 6


def require_room_for_eigenimages(folder: Path) -> None:
    """Refuse, before the work is done, what `write_eigenimages` would."""
    disk.require_writable(folder)
    axes = (path.name for path in folder.glob("eigenimage-[0-9][0-9].png"))
    Ownership(folder, "eigenimages").require_free(["mean.png", "sheet.png", *axes])


def write_eigenimages(
    models: Mapping[str, Model], folder: Path, originals: Originals, spectrum: bool = False
) -> None:
    """Each model's pictures go into the subfolder that its key names, which may be empty."""
    with replacing_outputs(folder, "eigenimages", originals, marker="sheet.png") as staged:
        for subfolder, model in models.items():
            axes = {f"eigenimage-{i:02d}": axis_picture(axis) for i, axis in enumerate(axis_images(model), 1)}
            pictures = {"mean": mean_picture(model), **axes}
            pictures |= {"sheet": _sheet(pictures)} | (
                {"spectrum": _spectrum(model)} if spectrum and model.rank else {}
            )
            for name, picture in pictures.items():
                disk.write(staged / subfolder / f"{name}.png", encode_png(picture))


def mean_picture(model: Model) -> np.ndarray:
    """The mean at its own levels if those are 8-bit ones, and stretched otherwise."""
    mean = np.atleast_2d(mean_image(model))
    return to_bytes(mean) if mean.min() > -32 and 2 < mean.max() < 288 else viewable(mean)


def axis_picture(axis: np.ndarray) -> np.ndarray:
    """Mid-grey is zero, and the largest magnitude is black or white."""
    return to_bytes(127.5 + np.atleast_2d(axis) * (127.5 / (np.abs(axis).max() or 1)))


def _spectrum(model: Model) -> np.ndarray:
    """A bar for each eigenvalue, on a logarithmic axis of up to six decades."""
    logs = np.log10(np.maximum(model.eigenvalues.astype(float), 1e-300))
    highest = math.floor(logs.max()) + 1
    lowest = max(math.ceil(logs.min()) - 1, highest - 6)
    chart = np.full((400, 640, 3), 255, np.uint8)
    left, right, top, bottom = 64, 624, 36, 356

    def height_of(log: float) -> int:
        return round(float(np.interp(log, (lowest, highest), (bottom, top))))

    for decade in range(lowest, highest + 1):
        cv2.line(chart, (left, height_of(decade)), (right, height_of(decade)), (215, 215, 215))
        _write(chart, f"1e{decade}", 12, height_of(decade) + 4)
    step = (right - left) / len(logs)
    for axis, log in enumerate(logs):
        start, end = (round(left + (axis + part) * step) for part in (0.15, 0.85))
        cv2.rectangle(chart, (start, height_of(log)), (end, bottom), (50, 105, 170), cv2.FILLED)
        if axis % math.ceil(len(logs) / 16) == 0:
            _write(chart, str(axis + 1), (start + end) // 2 - 4 * len(str(axis + 1)), bottom + 16)
    _write(chart, f"eigenvalues of {model.method}", left, 20)
    _write(chart, "axis", (left + right) // 2 - 14, bottom + 34)
    return chart


def _write(picture: np.ndarray, text: str, left: int, baseline: int) -> None:
    cv2.putText(picture, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (40, 40, 40), 1, cv2.LINE_AA)


def _sheet(pictures: dict[str, np.ndarray]) -> np.ndarray:
    size = pictures["mean"].shape[:2]
    height, width = (max(_CAPTION_HEIGHT, round(side * _TILE_SIDE / max(size))) for side in size)
    tiles = [(name, resized(picture, (height, width))) for name, picture in pictures.items()]
    columns = math.ceil(math.sqrt(len(tiles)))
    return contact_sheet([tiles[start : start + columns] for start in range(0, len(tiles), columns)])


def contact_sheet(rows: Sequence[Sequence[tuple[str, np.ndarray]]]) -> np.ndarray:
    """Captioned 8-bit pictures of one size, on a grid."""
    height, width = rows[0][0][1].shape[:2]
    down, across = height + _CAPTION_HEIGHT, width + _GAP
    sheet = np.full((len(rows) * down + _GAP, max(map(len, rows)) * across + _GAP, 3), 255, np.uint8)
    for row, tiles in enumerate(rows):
        for column, (caption, picture) in enumerate(tiles):
            top, left = _GAP + row * down, _GAP + column * across
            sheet[top : top + height, left : left + width] = np.atleast_3d(picture)
            _write(sheet, caption, left, top + height + 14)
    return sheet
