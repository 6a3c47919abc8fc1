"""From logits at the working size to a mask and its objects at the frame's own."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.records import DEFAULT_SENSITIVITY, Blob, Size
from rpca_cli.models.scene.detection.network import Logits

# The presence at which something is an object at the default sensitivity, and how far the whole range of
# the sensitivity moves that and the outline's threshold.
_PRESENCE_CUT, _PRESENCE_RANGE, _OUTLINE_RANGE = -0.1, 8.0, 4.0
# Outlines are drawn a little wide, so that a box takes in the legs and the tail.
_OUTLINE_CUT = -0.5
# How far under the cut a place still joins the parts of one object, and still is a near miss.
_JOINING, _NEAR_MISS = 1.0, 2.0
# What has less than this share of the area of its group's largest part, or body, is a fragment of that one.
_LEAST_PART, _LEAST_BODY = 0.3, 0.12
_HOLE_DOUBT = 4.0
_CODES_PER_LOGIT = 16
_OUTSIDE = np.float32(-0.5)

Box = tuple[slice, slice]


@dataclass(frozen=True)
class Found:
    """`mask` is 0 or 255 at the frame's own size. `score` is that of the best object or place."""

    mask: np.ndarray
    score: float
    blobs: tuple[Blob, ...] = ()
    near_misses: tuple[Blob, ...] = ()


class Region(NamedTuple):
    """One object at the working size. `margins` fill `box`, and are positive on the object."""

    box: Box
    margins: np.ndarray
    peak: float


def score_of(margin: float) -> float:
    """From 0 to 1, and a half at the cut."""
    return 1 / (1 + math.exp(-margin / 2))


def margin_of(score: float) -> float:
    """The inverse of `score_of`."""
    return 2 * math.log(max(score, 1e-6) / max(1 - score, 1e-6))


def find_objects(
    logits: Logits,
    sensitivity: float,
    size: Size,
    least: float = 0,
    known: np.ndarray | None = None,
    body: np.ndarray | None = None,
) -> Found:
    """Objects under `least` pixels across are left out, and so are the pixels outside `known`, (*size).

    The head's `body` tells objects apart. Without it, only gaps in the outline do.
    """
    presence, outline = _margins(logits, sensitivity)
    mask, best = np.zeros(size, np.uint8), _highest(presence)
    regions = _regions(presence, outline, body) if best > 0 else []
    drawn = [_draw(region, presence.shape, mask, least, known) for region in regions]
    blobs = sorted(filter(None, drawn), key=lambda blob: (blob.y, blob.x))
    score = max((blob.score for blob in blobs), default=score_of(min(best, -0.01)))
    misses = _near_misses(presence, outline, size) if best > -_NEAR_MISS else []
    return Found(
        mask, score, tuple(blobs), tuple(miss for miss in misses if max(miss.width, miss.height) >= least)
    )


def regions_of(logits: Logits) -> list[Region]:
    """The objects at the default sensitivity."""
    return _regions(*_margins(logits, DEFAULT_SENSITIVITY))


def _margins(logits: Logits, sensitivity: float) -> tuple[np.ndarray, np.ndarray]:
    raised = np.float32(sensitivity - DEFAULT_SENSITIVITY)
    presence = logits.presence + (_PRESENCE_RANGE * raised - _PRESENCE_CUT)
    return presence, logits.outline + (_OUTLINE_RANGE * raised - _OUTLINE_CUT)


def _regions(presence: np.ndarray, outline: np.ndarray, body: np.ndarray | None = None) -> list[Region]:
    """Group the outlined pixels by the presence around them, and keep the groups whose presence is sure."""
    regions = []
    for box, inside in _components((presence > -_JOINING) | (outline > 0)):
        if (peak := _highest(presence[box], inside)) > 0:
            # Something is there, so if no pixel is surely its own, the likeliest ones are.
            margins = outline[box] + np.float32(max(1.5 - _highest(outline[box], inside), 0))
            np.minimum(margins, _OUTSIDE, out=margins, where=inside == 0)
            parts = _fill_holes(margins)
            if body is not None:
                objects = _objects_in(margins, presence[box], (body[box] > 0) & (inside > 0), _LEAST_BODY)
            else:
                objects = (
                    _objects_in(margins, presence[box], margins > 0, _LEAST_PART) if parts > 1 else [margins]
                )
            regions += [Region(box, one, peak) for one in objects]
    return regions


def _highest(values: np.ndarray, inside: np.ndarray | None = None) -> float:
    return cv2.minMaxLoc(values, inside)[1]


def _components(flags: np.ndarray) -> Iterator[tuple[Box, np.ndarray]]:
    """Each connected part's box, two pixels wider on every side, and 1 on all that it encloses in that box.

    Tracing outlines is several times faster than labelling pixels.
    """
    for outline in cv2.findContours(flags.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, width, height = cv2.boundingRect(outline)
        top, left = max(y - 2, 0), max(x - 2, 0)
        box = np.s_[top : y + height + 2, left : x + width + 2]
        inside = np.zeros(flags[box].shape, np.uint8)
        yield box, cv2.drawContours(inside, [outline], 0, (1,), cv2.FILLED, offset=(-left, -top))


def _objects_in(
    margins: np.ndarray, presence: np.ndarray, cores: np.ndarray, share: float
) -> list[np.ndarray]:
    """Split a group among those of its `cores` that are sure, and have this share of the largest one's area.

    Each pixel goes with the nearest of them.
    """
    parts = [(box, inside, cv2.countNonZero(inside)) for box, inside in _components(cores)]
    least = share * max((area for _, _, area in parts), default=0)
    large = [(box, part) for box, part, area in parts if area >= least and _highest(presence[box], part) > 2]
    if len(large) < 2:
        return [margins]
    distances = np.empty((len(large), *margins.shape), np.float32)
    for distance, (box, inside) in zip(distances, large, strict=True):
        elsewhere = np.ones(margins.shape, np.uint8)
        elsewhere[box] -= inside
        cv2.distanceTransform(elsewhere, cv2.DIST_L2, 3, distance)
    nearest, others = distances.min(0), np.minimum(margins, _OUTSIDE)
    return [np.where(distance == nearest, margins, others) for distance in distances]


def _fill_holes(margins: np.ndarray) -> int:
    """Fill, in place, the enclosed gaps that the detector was unsure of. A real gap shows the scene clearly.

    Returns how many separate parts there were.
    """
    flags = (margins > 0).view(np.uint8)
    outlines, nesting = cv2.findContours(flags, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = [outline for outline, links in zip(outlines, nesting[0], strict=True) if links[3] >= 0]
    for outline in holes:
        hole = cv2.drawContours(np.zeros_like(flags), [outline], 0, (1,), cv2.FILLED) > flags
        if margins[hole].mean() > -_HOLE_DOUBT:
            margins[hole] = 1
    return len(outlines) - len(holes)


def _scaled(box: Box, working: tuple[int, ...], size: Size) -> Box:
    def scaled(part: slice, length: int, side: int) -> slice:
        return slice(round(part.start * side / length), round(min(part.stop, length) * side / length))

    return scaled(box[0], working[0], size[0]), scaled(box[1], working[1], size[1])


def _draw(
    region: Region, working: tuple[int, ...], mask: np.ndarray, least: float, known: np.ndarray | None
) -> Blob | None:
    """Add a region to the mask. Interpolating the margins puts its outline between the working pixels."""
    box = _scaled(region.box, working, (mask.shape[0], mask.shape[1]))
    if not mask[box].size:
        return None
    codes = cv2.addWeighted(region.margins, _CODES_PER_LOGIT, region.margins, 0, 127.5, dtype=cv2.CV_8U)
    drawn = cv2.threshold(cv2.resize(codes, mask[box].shape[::-1]), 127, 255, cv2.THRESH_BINARY)[1]
    if known is not None:
        drawn *= known[box]
    x, y, width, height = cv2.boundingRect(drawn)
    if max(width, height) < max(least, 1):
        return None
    mask[box] |= drawn
    return Blob(
        box[1].start + x, box[0].start + y, width, height, cv2.countNonZero(drawn), score_of(region.peak)
    )


def _near_misses(presence: np.ndarray, outline: np.ndarray, size: Size) -> list[Blob]:
    misses = []
    for box, inside in _components(presence > -_NEAR_MISS):
        if (peak := _highest(presence[box], inside)) <= 0:
            likeliest = inside & (outline[box] > _highest(outline[box], inside) - 2)
            x, y, width, height = cv2.boundingRect(likeliest)
            top, left = box[0].start + y, box[1].start + x
            rows, columns = _scaled(np.s_[top : top + height, left : left + width], presence.shape, size)
            width, height = max(columns.stop - columns.start, 1), max(rows.stop - rows.start, 1)
            misses.append(
                Blob(columns.start, rows.start, width, height, width * height, score_of(peak - 0.01))
            )
    return misses
