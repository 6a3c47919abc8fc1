"""Which of a TIFF's planes are times, depths and channels, from ImageJ's, OME's or tifffile's description."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from rpca_cli.frames.picture import Calibration
from rpca_cli.frames.stated_times import stated_time

ABSENT = -1
_MOST_PLANES = 10**7
_SECONDS = {
    **dict.fromkeys(("µs", "us", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("m", "min", "minute"), 60.0),
    **dict.fromkeys(("h", "hr", "hour"), 3600.0),
    **dict.fromkeys(("d", "day"), 86400.0),
}


@dataclass(frozen=True)
class Axes:
    """What a TIFF says about the planes of one of its images.

    planes: (times, depths, channels), each plane's number in the file, or `ABSENT`.
    offsets: (times,), seconds after `start`, where the file tells.
    place: which stage position and depth it shows, where its data set has others. Else empty.
    """

    planes: np.ndarray
    calibration: Calibration
    offsets: np.ndarray | None = None
    start: datetime | None = None
    place: str = ""


def read_axes(page: tifffile.TiffPage, count: int) -> list[Axes]:
    """From the first page of a file with `count` planes. Without a usable description, each is a time."""
    plain = Axes(np.arange(count).reshape(-1, 1, 1), Calibration(*_pixel_size(page)))
    # Editors keep a description that no longer fits, as on a page that was cut from a stack.
    with suppress(ValueError, TypeError, LookupError, ElementTree.ParseError):
        images = [plain]
        if page.is_ome:
            images = _from_ome(ElementTree.fromstring(page.description), page, count)
        elif page.is_imagej:
            images = [_from_imagej(page.parent.imagej_metadata or {}, page, count)]
        elif page.is_shaped:
            images = [replace(plain, planes=_from_shape(json.loads(page.description), page, count))]
        if images and all(axes.planes.size and (count > 1 or axes.planes.max() == 0) for axes in images):
            return images
    return [plain]


def stated_planes(page: tifffile.TiffPage) -> int:
    """How many planes lie behind a file's only page. Past 4 GB, ImageJ describes just the first."""
    with suppress(ValueError, TypeError, LookupError):
        if page.is_imagej:
            return int((page.parent.imagej_metadata or {})["images"])
        if page.is_shaped and (description := json.loads(page.description))["truncated"]:
            return int(math.prod(description["shape"])) // _plane_size(page)
    return page.imagedepth


def _plane_size(page: tifffile.TiffPage) -> int:
    return page.size // page.imagedepth


def _numbered(sizes: dict[str, int]) -> np.ndarray:
    """Plane numbers as (times, depths, channels), from the axes' sizes in stored order, slowest first."""
    sizes = {**sizes, **{axis: 1 for axis in "TZC" if axis not in sizes}}
    if not 0 < math.prod(sizes.values()) <= _MOST_PLANES:
        raise ValueError
    numbers = np.arange(math.prod(sizes.values())).reshape(*sizes.values())
    return numbers.transpose([list(sizes).index(axis) for axis in "TZC"])


def _from_imagej(stated: dict[str, Any], page: tifffile.TiffPage, count: int) -> Axes:
    times, depths, channels = (stated.get(key, 1) for key in ("frames", "slices", "channels"))
    # In a plain stack, ImageJ calls every plane a slice, whatever it is.
    if times == channels == 1 and not stated.get("hyperstack"):
        times, depths = depths if len(page.parent.pages) == 1 else count, 1
    planes = _numbered({"T": times, "Z": depths, "C": channels})
    if planes.size < count:
        raise ValueError
    interval = _seconds(stated.get("finterval"), stated.get("tunit")) or None
    offsets = np.arange(times) * interval if interval and times > 1 else None
    return Axes(planes, Calibration(*_pixel_size(page, stated.get("unit")), interval), offsets)


def _from_shape(stated: dict[str, Any], page: tifffile.TiffPage, count: int) -> np.ndarray:
    """Unnamed axes are taken in ImageJ's order. Arrays that were appended to the file are further times."""
    shape = stated["shape"]
    names = stated.get("axes", "Q" * len(shape))
    leading = [
        (names[at], size) for at, size in enumerate(shape) if math.prod(shape[at:]) > _plane_size(page)
    ]
    leading = [(name, size) for name, size in leading if size > 1]
    free = [axis for axis in ("TZC" if len(leading) > 2 else "TCZ") if axis not in dict(leading)]
    planes = _numbered({name if name in "TZC" else free.pop(0): size for name, size in leading})
    if planes.size < count and count % planes.size:
        raise ValueError
    firsts = np.arange(0, max(count, 1), planes.size).reshape(-1, 1, 1, 1)
    return (firsts + planes).reshape(-1, *planes.shape[1:])


def _from_ome(root: ElementTree.Element, page: tifffile.TiffPage, count: int) -> list[Axes]:
    """A data set may span files. Only this file's planes count, and no other file is opened."""
    images, found = root.findall("{*}Image"), []
    for number, image in enumerate(images, 1):
        blocks = image.findall("{*}Pixels/{*}TiffData")
        if here := [block for block in blocks if _is_here(block.find("{*}UUID"), root, page.parent.filename)]:
            found.append(_ome_image(image, here, page, count, number if len(images) > 1 else 0))
    return found


def _ome_image(
    image: ElementTree.Element,
    blocks: list[ElementTree.Element],
    page: tifffile.TiffPage,
    count: int,
    position: int,
) -> Axes:
    pixels = image.findall("{*}Pixels")[0]
    channel = pixels.find("{*}Channel[@SamplesPerPixel]")
    samples = page.samplesperpixel if channel is None else max(int(channel.attrib["SamplesPerPixel"]), 1)
    sizes = {
        axis: int(pixels.attrib[f"Size{axis}"]) for axis in reversed(pixels.attrib["DimensionOrder"][2:])
    }
    sizes["C"] = max(sizes["C"] // samples, 1)
    order = _numbered(sizes)
    stored = np.full(order.size, ABSENT)
    for block in blocks:
        first = order[tuple(int(block.get(f"First{axis}", 0)) for axis in "TZC")]
        run = stored[first : first + int(block.get("PlaneCount", 1 if "IFD" in block.attrib else count))]
        run[:] = int(block.get("IFD", 0)) + np.arange(len(run))
    planes = stored[order]
    has_time, has_depth = ((planes != ABSENT).any(axis=others) for others in ((1, 2), (0, 2)))

    # Images of one plane each are more often the times of one place, and so are the depths of a single time.
    place = (
        f"position {position}" if position and sizes["T"] * sizes["Z"] > 1 else "",
        f"depth {has_depth.argmax() + 1}"
        if sizes["T"] > 1 and not has_depth.all() and has_time.sum() > 1
        else "",
    )
    offsets = _ome_offsets(pixels, len(planes))
    interval = float(np.median(np.diff(offsets))) if offsets is not None else None
    width, height = (float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "XY")
    size = (width, height or width) if 0 < width < math.inf else None
    return Axes(
        planes[has_time][:, has_depth],
        Calibration(size, pixels.get("PhysicalSizeXUnit", "µm") if size else "", interval),
        None if offsets is None else offsets[has_time],
        stated_time(image.findtext("{*}AcquisitionDate")),
        ", ".join(filter(None, place)),
    )


def _is_here(owner: ElementTree.Element | None, root: ElementTree.Element, name: str) -> bool:
    return owner is None or owner.text == root.get("UUID") or owner.get("FileName") == name


def _ome_offsets(pixels: ElementTree.Element, times: int) -> np.ndarray | None:
    """When each time point's first plane was taken, else as the stated interval implies."""
    taken: dict[int, float] = {}
    for plane in pixels.iterfind("{*}Plane[@DeltaT]"):
        seconds = _seconds(plane.get("DeltaT"), plane.get("DeltaTUnit"))
        taken.setdefault(int(plane.attrib["TheT"]), seconds)
    offsets = np.array([taken.get(time, np.nan) for time in range(times)])
    if not offsets[-1] > offsets[0] or np.isnan(offsets).any():
        offsets = np.arange(times) * _seconds(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit"))
    return offsets if offsets[-1] > offsets[0] else None


def _seconds(amount: str | float | None, unit: str | None) -> float:
    """0 if the amount is absent or the unit unknown."""
    name = str(unit or "s").lower()
    seconds = float(amount or 0) * _SECONDS.get(name, _SECONDS.get(name.removesuffix("s"), 0))
    return seconds if 0 < seconds < math.inf else 0


def _pixel_size(page: tifffile.TiffPage, unit: object = None) -> tuple[tuple[float, float] | None, str]:
    """A pixel's width and height, and their unit. Dots per inch are for printing, and are left out."""
    if page.tags.valueof("ResolutionUnit") == tifffile.RESUNIT.CENTIMETER:
        unit = unit or "cm"
    with suppress(ValueError, TypeError, ZeroDivisionError):
        (columns, width), (rows, height) = (page.tags.valueof(f"{axis}Resolution") for axis in "XY")
        if unit and width and height:
            return (width / columns, height / rows), str(unit).replace("\\u00B5", "µ")
    return None, ""
