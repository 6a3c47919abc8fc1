"""The files written for each frame, as relative paths with their bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Judgement
from rpca_cli.frames import Frame, Reader, read_image
from rpca_cli.results.store import pictures

Format = Literal["png", "npz"]


@dataclass(frozen=True)
class MaskOutput:
    """Which frames get a mask, in which format, and whether overlays are drawn."""

    masks: Literal["all", "objects", "none"] = "all"
    format: Format = "png"
    overlays: bool = False

    def needs_evidence(self, shape: tuple[int, ...]) -> bool:
        return self.masks != "none" and (self.format == "npz" or len(shape) == 1)

    def possible_files(self, name: str, shape: tuple[int, ...]) -> list[str]:
        masks = (
            [] if self.masks == "none" else [f"masks/{name}.{'npz' if self.needs_evidence(shape) else 'png'}"]
        )
        return [*masks, f"overlays/{name}.jpg"] if self.overlays else masks

    def wants_mask(self, judgement: Judgement) -> bool:
        return self.masks == "all" or (self.masks == "objects" and judgement.has_objects)

    def wants_overlay(self, judgement: Judgement) -> bool:
        drawable = self.overlays and judgement.mask.ndim == 2
        return drawable and (self.masks == "none" or self.wants_mask(judgement))


def judgement_files(
    frame: Frame, judgement: Judgement, reader: Reader, output: MaskOutput
) -> Iterator[tuple[str, bytes]]:
    """A frame's mask and overlay, as far as they are wanted."""
    if output.wants_mask(judgement):
        yield mask_file(frame.ref.name, judgement)
    if output.wants_overlay(judgement):
        seen = frame.observation
        # Judging always uses the reduced picture, so that asking for overlays changes no mask.
        if seen and seen.pixels.shape[:2] != judgement.mask.shape:
            seen = reader.read(frame.ref).observation
        if seen and seen.pixels.shape[:2] == judgement.mask.shape:
            yield overlay_file(frame.ref.name, seen.pixels, judgement.mask)


def mask_file(name: str, judgement: Judgement) -> tuple[str, bytes]:
    """An NPZ if the judgement carries evidence, else a PNG."""
    if judgement.evidence is None:
        return f"masks/{name}.png", pictures.encode_mask(judgement.mask)
    return f"masks/{name}.npz", pictures.encode_npz(
        {"mask": judgement.mask > 0, "evidence": judgement.evidence}
    )


def read_mask(path: Path) -> np.ndarray:
    """The flags in a PNG or NPZ mask: (height, width), or (features,) for a feature vector."""
    if path.suffix != ".npz":
        image = read_image(path)
        return (image if image.ndim == 2 else image.max(axis=2)) > 127
    try:
        with np.load(path) as arrays:
            return arrays["mask"].astype(bool)
    except Exception as error:  # zipfile and NumPy raise a dozen unrelated kinds on damage.
        raise InputError(f"{path} is damaged or holds no `mask`; write the masks again") from error


def overlay_file(name: str, pixels: np.ndarray, mask: np.ndarray) -> tuple[str, bytes]:
    return f"overlays/{name}.jpg", pictures.encode_jpeg(pictures.outlined(pixels, mask))


def picture_file(stem: str, pixels: np.ndarray) -> tuple[str, bytes]:
    """In the lossless format that holds these values."""
    if pixels.ndim == 1:
        return f"{stem}.npz", pictures.encode_npz({"frame": pixels})
    if pixels.dtype.kind == "f":
        return f"{stem}.tif", pictures.encode_tiff(pixels)
    return f"{stem}.png", pictures.encode_png(pixels)
