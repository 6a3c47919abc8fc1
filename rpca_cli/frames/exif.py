"""What a still's EXIF says: which way is up, when it was taken, and by which camera."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from PIL import ExifTags, Image

from rpca_cli.frames.stated_times import exif_time

_CARRIERS = {"exif", "xmp", "Raw profile type exif"}
# By how a Reconyx maker note starts: where its serial number is, and its encoding.
_RECONYX_SERIALS = {
    b"\x01\xf1": (slice(42, 72), "utf-16-le"),
    b"RECONYXUF": (slice(75, 90), "ascii"),
    b"RECONYXH2": (slice(126, 156), "utf-16-le"),
    b"RECONYXMF\0": (slice(140, 170), "utf-16-le"),
    b"RECONYXHF4K\0": (slice(132, 147), "ascii"),
}


class Exif(NamedTuple):
    orientation: int = 1
    taken: datetime | None = None
    camera: str = ""


def read_exif(image: Image.Image) -> Exif:
    found = Exif()
    if _CARRIERS.isdisjoint(image.info):
        return found
    try:
        exif = image.getexif()
        found = Exif(exif.get(ExifTags.Base.Orientation, 1))
        tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        return found._replace(taken=exif_time(tags), camera=_camera(tags))
    except Exception:  # Damaged EXIF fails in many ways, and none of them spoils the pixels.
        return found


def _camera(tags: Mapping[int, object]) -> str:
    """Its make, model and serial number, as far as they are given."""
    parts = [tags.get(ExifTags.Base[name]) for name in ("Make", "Model", "BodySerialNumber")]
    note = tags.get(ExifTags.Base.MakerNote)
    for start, (place, encoding) in _RECONYX_SERIALS.items():
        if isinstance(note, bytes) and note.startswith(start):
            parts[2] = note[place].decode(encoding, "ignore")
    texts = (part.partition("\0")[0] for part in parts if isinstance(part, str))
    return " ".join("".join(filter(str.isprintable, " ".join(texts))).split())
