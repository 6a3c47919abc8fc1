"""A TIFF's planes by time, depth and channel, as tifffile's series have them, with their calibration."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
from tifffile import RESUNIT, TiffFile, TiffPage, TiffPageSeries

from rpca_cli.core.sequence.durations import duration_of
from rpca_cli.frames.picture import DAMAGED, Calibration, Unreadable
from rpca_cli.frames.stated_times import stated_time

ABSENT = -1
_MOST_PLANES = 10**7
_FRACTIONS = {"µs": 1e-6, "us": 1e-6, "usec": 1e-6, "ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3}


@dataclass(frozen=True)
class Axes:
    """One of a TIFF's images.

    planes: (times, depths, channels), each plane's number in the series, or `ABSENT` if another file has it.
    offsets: (times,), seconds after `start`, where the file tells.
    place: which stage position and depth it shows, where its data set has others. Else empty.
    """

    series: TiffPageSeries
    planes: np.ndarray
    calibration: Calibration
    offsets: np.ndarray | None = None
    start: datetime | None = None
    place: str = ""


def read_axes(file: TiffFile) -> list[Axes]:
    """Without a usable description, each page is a time point."""
    pages = [page for page in (one.aspage() for one in file.pages) if not _is_preview(page)]
    pages = pages or [file.pages.first]
    first, stated = pages[0], file.imagej_metadata or {}
    # Of a compressed stack that is cut off, tifffile would give the channels as time points.
    if stated.get("hyperstack") and not first.is_final and 1 < len(pages) < stated.get("images", 0):
        raise Unreadable(DAMAGED)
    described = _described_series(file)
    # Editors keep a description that no longer fits, as on a page that was cut from a stack.
    room = file.filehandle.size - first.dataoffsets[0] if first.is_final else 0
    if not described or (len(pages) == 1 and room < 2 * first.nbytes and first.imagedepth == 1):
        series = TiffPageSeries(pages, (len(pages), *first.shape), axes=f"I{first.axes}")
        images = [
            Axes(series, np.arange(len(pages) * first.imagedepth).reshape(-1, 1, 1), _calibration(first))
        ]
    else:
        images = [Axes(series, _planes(series), _calibration(first)) for series in described]
    with suppress(ValueError, LookupError, ElementTree.ParseError):
        if described and described[0].kind == "ome":
            return _with_ome(images, ElementTree.fromstring(file.ome_metadata or ""), file.filename)
    if (interval := images[0].calibration.interval) and len(images[0].planes) > 1:
        return [replace(images[0], offsets=np.arange(len(images[0].planes)) * interval)]
    return images


def _is_preview(page: TiffPage) -> bool:
    return page.is_reduced or page.is_mask


def _described_series(file: TiffFile) -> list[TiffPageSeries]:
    first, found = file.pages.first, []
    with suppress(ValueError, TypeError, LookupError):
        found = file.series if first.is_ome or first.is_imagej or first.is_shaped else []
    found = [
        one for one in found if one.kind in ("ome", "imagej", "shaped") and not _is_preview(one.keyframe)
    ]
    if found or not (first.is_final and (stated := file.imagej_metadata)):
        return found
    # tifffile gives up on an ImageJ stack that is cut off, whose first time points are still sound.
    sizes = [stated.get(key, 1) for key in ("frames", "slices", "channels")]
    return [
        TiffPageSeries(
            [first], (*sizes, *first.shape), axes=f"TZC{first.axes}", kind="imagej", truncated=True
        )
    ]


def _planes(series: TiffPageSeries) -> np.ndarray:
    """Unnamed axes are taken in ImageJ's order."""
    page, shape = series.keyframe, series.shape
    sizes = [size for at, size in enumerate(shape) if math.prod(shape[at:]) > page.size // page.imagedepth]
    if math.prod(sizes) > _MOST_PLANES:
        raise Unreadable(DAMAGED)
    names = series.axes[: len(sizes)].replace("I", "T")
    # In a plain stack, ImageJ calls every plane a slice, whatever it is.
    stated = page.parent.imagej_metadata
    if names == "Z" and (page.imagedepth > 1 or (stated and not stated.get("hyperstack"))):
        names = "T"
    free = (axis for axis in ("TZC" if len(sizes) > 2 else "TCZ") if axis not in names)
    roles = ["TZC".index(name if name in "TZC" else next(free, "T")) for name in names]
    numbers = np.arange(math.prod(sizes)).reshape(sizes).transpose(np.argsort(roles, stable=True))
    return numbers.reshape(
        [math.prod(n for n, of in zip(sizes, roles, strict=True) if of == role) for role in range(3)]
    )


def _with_ome(images: list[Axes], root: ElementTree.Element, name: str) -> list[Axes]:
    """A data set may span files. Only this file's planes count."""

    def is_here(owner: ElementTree.Element | None) -> bool:
        return owner is None or owner.text == root.get("UUID") or owner.get("FileName") == name

    elements, found = root.findall("{*}Image"), list[Axes]()
    for position, element in enumerate(elements, 1):
        blocks = [is_here(block.find("{*}UUID")) for block in element.iterfind("{*}Pixels/{*}TiffData")]
        if not any(blocks):
            continue
        axes, pixels = images[len(found)], element.findall("{*}Pixels")[0]
        times, depths, _ = axes.planes.shape
        is_held = np.array([all(blocks) or page is not None for page in axes.series])[axes.planes]
        has_time, has_depth = is_held.any(axis=(1, 2)), is_held.any(axis=(0, 2))
        # Images of one plane each are more often the times of one place, and so are the depths of one time.
        place = (
            f"position {position}" if len(elements) > 1 and times * depths > 1 else "",
            f"depth {has_depth.argmax() + 1}" if has_time.sum() > 1 and not has_depth.all() else "",
        )
        offsets = _ome_offsets(pixels, times)
        interval = float(np.median(np.diff(offsets))) if offsets is not None else None
        width, height = (float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XY")
        size = (width, height or width) if 0 < width < math.inf else None
        found.append(
            Axes(
                axes.series,
                np.where(is_held, axes.planes, ABSENT)[has_time][:, has_depth],
                Calibration(size, pixels.get("PhysicalSizeXUnit", "µm") if size else "", interval),
                None if offsets is None else offsets[has_time],
                stated_time(element.findtext("{*}AcquisitionDate")),
                ", ".join(filter(None, place)),
            )
        )
    return found or images


def _ome_offsets(pixels: ElementTree.Element, times: int) -> np.ndarray | None:
    """When each time point's first plane was taken, else as the stated interval implies."""
    taken: dict[int, float] = {}
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        taken.setdefault(int(plane.attrib["TheT"]), _seconds(plane.get("DeltaT"), plane.get("DeltaTUnit")))
    offsets = np.array([taken.get(time, np.nan) for time in range(times)])
    if not offsets[-1] > offsets[0] or np.isnan(offsets).any():
        offsets = np.arange(times) * _seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit"))
    return offsets if offsets[-1] > offsets[0] else None


def _seconds(amount: str | float | None, unit: str | None) -> float:
    """0 if the amount is absent or the unit unknown."""
    name = str(unit or "s").lower()
    whole = duration_of(f"1{name}")
    each = whole.total_seconds() if whole else _FRACTIONS.get(name, _FRACTIONS.get(name.removesuffix("s"), 0))
    with suppress(ValueError):
        if 0 < (seconds := float(amount or 0) * each) < math.inf:
            return seconds
    return 0


def _calibration(page: TiffPage) -> Calibration:
    """From the tags and ImageJ's description. Dots per inch are for printing, and are left out."""
    stated = page.parent.imagej_metadata or {}
    interval = _seconds(stated.get("finterval"), stated.get("tunit")) or None
    unit = stated.get("unit") or ("cm" if page.tags.valueof("ResolutionUnit") == RESUNIT.CENTIMETER else "")
    with suppress(ValueError, TypeError, ZeroDivisionError):
        (columns, width), (rows, height) = (page.tags.valueof(f"{axis}Resolution") for axis in "XY")
        if unit and width and height:
            return Calibration((width / columns, height / rows), str(unit).replace("\\u00B5", "µ"), interval)
    return Calibration(interval=interval)
