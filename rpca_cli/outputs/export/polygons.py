"""Masks as polygons whose corners lie on the pixels' corners, as COCO's do."""

from collections.abc import Sequence

import cv2
import numpy as np

from rpca_cli.core.records import Blob

# How far an outline may stray, as a share of the area over the perimeter. Thin things keep every pixel.
_TOLERANCE = 0.05


def split_mask(mask: np.ndarray, boxes: Sequence[Blob]) -> list[np.ndarray]:
    """Each object's own pixels, as a boolean array of its box's size. mask: (height, width), boolean.

    Boxes may overlap, so a connected part that fits in several belongs to the smallest.
    """
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if len(boxes) < 2 or not width:
        return [mask[box.y : box.y + box.height, box.x : box.x + box.width] for box in boxes]
    parts, busy = np.zeros(mask.shape, np.int32), np.s_[top : top + height, left : left + width]
    _, parts[busy], stats, _ = cv2.connectedComponentsWithStats(mask[busy].view(np.uint8), connectivity=8)
    starts = stats[:, :2] + (left, top)
    ends = starts + stats[:, 2:4]
    owners = np.full(len(stats), -1)
    for number, box in sorted(enumerate(boxes), key=lambda item: -item[1].width * item[1].height):
        fits = (starts >= (box.x, box.y)) & (ends <= (box.x + box.width, box.y + box.height))
        owners[fits.all(axis=1)] = number
    pieces = []
    for number, box in enumerate(boxes):
        window = np.s_[box.y : box.y + box.height, box.x : box.x + box.width]
        piece = mask[window] & (owners[parts[window].astype(np.intp)] == number)
        pieces.append(piece if piece.any() else mask[window])
    return pieces


def polygons_of(mask: np.ndarray, origin: tuple[int, int] = (0, 0)) -> list[list[int]]:
    """A list x1, y1, x2, y2, … for each connected part of a boolean mask whose corner is at `origin`."""
    # Contours run through pixels' centres. At twice the size, those round to the true pixels' corners.
    doubled = mask.view(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, hierarchy = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return []
    rings = [_simplified((contour + 1) // 2) for contour in contours]
    parents = hierarchy[0, :, 3].tolist()
    holes: dict[int, list[np.ndarray]] = {number: [] for number, parent in enumerate(parents) if parent < 0}
    for ring, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            holes[parent].append(ring)
    return [(_with_holes(rings[number], inner) + origin).ravel().tolist() for number, inner in holes.items()]


def _simplified(ring: np.ndarray) -> np.ndarray:
    """ring: (corners, 1, 2). Returns (corners, 2)."""
    tolerance = _TOLERANCE * cv2.contourArea(ring) / cv2.arcLength(ring, closed=True)
    corners = (cv2.approxPolyDP(ring, tolerance, closed=True) if tolerance >= 1 else ring)[:, 0]
    return corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]


def _with_holes(outer: np.ndarray, holes: Sequence[np.ndarray]) -> np.ndarray:
    """COCO's polygons have no holes, so each is joined to the outline by a cut of no width."""
    pieces = [[corner[None]] for corner in outer]
    for hole in holes:
        nearest = int(np.abs(outer - hole[0]).sum(axis=1).argmin())
        pieces[nearest] += [hole, hole[:1], outer[nearest][None]]
    return np.concatenate([piece for outlines in pieces for piece in outlines])
