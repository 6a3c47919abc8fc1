"""The files that `reconstruct` writes for each frame, as relative paths with their bytes."""

import io

import numpy as np
from PIL import ExifTags, Image

from rpca_cli.core.maps import share
from rpca_cli.core.records import Restoration, TimeSource
from rpca_cli.frames import Frame, jpeg_settings
from rpca_cli.results.store import pictures
from rpca_cli.results.store.frame_files import picture_file

FOLDER = "reconstructions"
_JPEG_QUALITY = 90


def corrected(frame: Frame, restoration: Restoration, show: str) -> np.ndarray:
    """The `difference` or the `ratio` of a frame and its background, as float32.

    They are 0 and 1 at missing pixels, and so is the ratio where the background is not positive.
    """
    assert frame.observation is not None
    seen, background = frame.observation, restoration.pixels
    if show == "ratio":
        result = np.divide(seen.pixels, background, out=np.ones_like(background), where=background > 0)
    else:
        result = np.subtract(seen.pixels, background, dtype=np.float32)
    if seen.missing is not None:
        result[share(seen.missing, result.shape[:2]) > 0] = show == "ratio"
    return result


def restored_arrays(frame: Frame, restoration: Restoration) -> dict[str, np.ndarray]:
    return {
        "reconstruction": restoration.pixels,
        "residual": corrected(frame, restoration, "difference"),
        "coefficients": restoration.coefficients,
        **restoration.posterior,
    }


def arrays_file(frame: Frame, restoration: Restoration, show: str) -> tuple[str, bytes]:
    arrays = restored_arrays(frame, restoration)
    if show == "ratio":
        arrays["ratio"] = corrected(frame, restoration, show)
    return f"{FOLDER}/{frame.ref.name}.npz", pictures.encode_npz(arrays)


def lossless_file(frame: Frame, pixels: np.ndarray) -> tuple[str, bytes]:
    return picture_file(f"{FOLDER}/{frame.ref.name}", pixels)


def jpeg_file(frame: Frame, pixels: np.ndarray) -> tuple[str, bytes]:
    """Compressed as the frame's own file is, if that is a JPEG, and with its capture time."""
    settings = (jpeg_settings(frame.ref.path) if frame.ref.index is None else {}) or {
        "quality": _JPEG_QUALITY
    }
    if frame.time and frame.time_source != TimeSource.MODIFIED:
        exif = Image.Exif()
        exif[ExifTags.IFD.Exif] = {
            ExifTags.Base.DateTimeOriginal: f"{frame.time:%Y:%m:%d %H:%M:%S}",
            ExifTags.Base.SubsecTimeOriginal: f"{frame.time:%f}",
        }
        settings["exif"] = exif.tobytes()
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", **settings)
    return f"{FOLDER}/{frame.ref.name}.jpg", buffer.getvalue()
