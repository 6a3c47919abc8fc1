"""Which file names are frames, and what to tell people about the formats that are not read."""

import os


def _suffixes(names: str) -> frozenset[str]:
    return frozenset(f".{name}" for name in names.split())


TIFFS = _suffixes("tif tiff btf")
IMAGES = TIFFS | _suffixes("jpg jpeg jpe jfif mpo bmp dib pbm pgm ppm pnm pfm png webp avif gif apng")
# Trail cameras save a day's time-lapse as an AVI under these names. Its frame rate is only that of playback.
TIME_LAPSES = _suffixes("tlv tls mlt")
VIDEOS = TIME_LAPSES | _suffixes(
    "mp4 m4v mov qt avi mkv webm mpg mpeg vob tod mts m2ts ts wmv asf flv 3gp 3g2 ogv mjpg mjpeg "
    "h264 264 h265 265 hevc y4m mxf dv dav"
)
ARRAYS = _suffixes("npy npz")

_RAW = _suffixes("3fr arw cr2 cr3 crw dng erf gpr iiq mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f")
_OTHER = _suffixes("dcm exr fit fits fts hdr j2k jp2 jxl jxr pam pcx psd qoi tga xcf")
REMEDIES = {
    **dict.fromkeys(_RAW, "camera raw is not read; export it as TIFF or JPEG, with darktable for example"),
    **dict.fromkeys(
        _suffixes("heic heif hif"), "HEIC is not read; convert it to JPEG, with heif-convert for example"
    ),
    **dict.fromkeys(
        _suffixes("czi ims lif lsm nd2 oib oir stk vsi zvi"),
        "this microscope's format is not read; convert it to OME-TIFF, with Fiji for example",
    ),
    **{
        suffix: f"{suffix[1:].upper()} is not read; convert it to PNG or TIFF, with ImageMagick for example"
        for suffix in _OTHER
    },
}

LISTED = IMAGES | VIDEOS | REMEDIES.keys()
"""What is taken from a folder. Arrays count only when they are named, since models and results are NPZ."""


def suffix_of(file: str) -> str:
    """The suffix in lower case. Several times cheaper than pathlib, which counts in a huge folder."""
    dot = file.rfind(".")
    return file[dot:].lower() if dot > max(file.rfind("/"), file.rfind(os.sep)) + 1 else ""


def is_filmed(file: str, interval: float | None = None) -> bool:
    """Whether this is a video that plays at the pace at which it was taken. `interval` is --interval."""
    return not interval and (suffix := suffix_of(file)) in VIDEOS and suffix not in TIME_LAPSES
