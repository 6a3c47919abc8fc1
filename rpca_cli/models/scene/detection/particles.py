"""Particles: objects too small for the working size, found as spots of the residual at the frame's own.

A spot is a peak of the difference of Gaussians, in units of the robust spread of that filter around it.
"""

from dataclasses import replace

import cv2
import numpy as np

from rpca_cli.core.imageops import enlarge
from rpca_cli.core.maps import pixel_weights, resized
from rpca_cli.core.records import DEFAULT_SENSITIVITY, Blob, MinSize, Size
from rpca_cli.models.scene.detection.masks import Found, score_of
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.registration.alignment import moved
from rpca_cli.models.scene.restoration.sharpness import sharp_size
from rpca_cli.models.scene.scene import Scene
from rpca_cli.models.scene.space import SMALLEST_OBJECT

# In robust standard deviations, at the default sensitivity and over its whole range.
_CUT, _CUT_RANGE = 5.5, 4.0
# In log brightness. Frames without noise still have their rounding.
_LEAST_SPREAD = 6e-4
# The filter is tuned to spots this many times the smallest, and larger ones still stand out.
_SIGMA_PER_SIZE = 0.45
_CELL = 32
_MOST_PARTICLES = 20_000


def needs_particles(scene: Scene, min_size: MinSize | None) -> bool:
    return bool(
        min_size and min_size.pixels(scene.shape[1]) * scene.space.size[1] / scene.shape[1] < SMALLEST_OBJECT
    )


def particle_size(shape: tuple[int, ...], least: float) -> Size:
    """The size at which to look: the frame's own, unless the smallest object is then over 4 pixels."""
    height, width = sharp_size(shape)
    factor = min(4 * shape[1] / (least * width), 1)
    return round(height * factor), round(width * factor)


def with_particles(found: Found, frame: PlacedFrame, least: float, sensitivity: float) -> Found:
    """Add the spots of about `least` pixels across. The detector's objects stay if they are much larger."""
    scene, observation, own_size = frame.scene, frame.observation, found.mask.shape
    size = particle_size(observation.shape, least)
    sigma = _SIGMA_PER_SIZE * max(least * size[1] / own_size[1], 2)
    background = enlarge(frame.background[0], size) + scene.detail_of(frame.number, frame.background[0], size)
    background = moved(background, frame.offset * size[1] / scene.space.size[1])
    residual = replace(scene.space, channels=1).planes(observation.pixels, size)[0] - background
    known = enlarge(moved(frame.aligned.known[0], frame.offset, outside=0), size) > 0.5
    if (weights := pixel_weights(observation, size)) is not None:
        known &= weights > 0
    strength = spot_strength(residual * known, background, sigma)

    large = [blob for blob in found.blobs if min(blob.width, blob.height) > 8 * least]
    mask = np.zeros(own_size, np.uint8)
    for blob in large:
        box = np.s_[blob.y : blob.y + blob.height, blob.x : blob.x + blob.width]
        mask[box] = found.mask[box]
    strength *= known & (resized(mask, size) == 0)
    cut = _CUT - _CUT_RANGE * (sensitivity - DEFAULT_SENSITIVITY)
    spots = [_draw_spot(strength, y, x, sigma, cut, mask) for y, x in peaks(strength, cut, sigma)]
    blobs = sorted([*large, *spots], key=lambda blob: (blob.y, blob.x))
    score = max(
        (blob.score for blob in blobs), default=score_of(2 * min(np.abs(strength).max() - cut, -0.01))
    )
    return Found(mask, score, tuple(blobs))


def spot_strength(residual: np.ndarray, background: np.ndarray, sigma: float) -> np.ndarray:
    """Signed, in standard deviations. All arrays are (height, width), in log brightness."""
    response, structure = (
        cv2.GaussianBlur(image, (0, 0), sigma) - cv2.GaussianBlur(image, (0, 0), 3 * sigma)
        for image in (residual, background)
    )
    height, width = response.shape
    rows, columns = max(height // _CELL, 1), max(width // _CELL, 1)
    cells = np.abs(response[: height - height % rows, : width - width % columns]).reshape(
        rows, -1, columns, width // columns
    )
    # The lower part of the sizes holds no spot, however crowded the frame is. Its 30% point is 0.385 σ.
    spread = np.quantile(cells[:, ::2, :, ::2], 0.3, (1, 3)).astype(np.float32) / 0.385
    spread = enlarge(cv2.medianBlur(spread, 3), (height, width)) + _LEAST_SPREAD
    # An edge of the scene leaves a residual when it moves by a fraction of a pixel.
    return response / cv2.magnitude(spread, 0.08 * cv2.dilate(np.abs(structure), np.ones((5, 5), np.uint8)))


def peaks(strength: np.ndarray, cut: float, sigma: float) -> np.ndarray:
    """The row and column of each spot, (spots, 2), strongest first. A stronger spot's halo is none."""
    sizes = np.abs(strength)
    near, around = (cv2.dilate(sizes, np.ones((2 * round(k * sigma) + 1,) * 2, np.uint8)) for k in (1, 5))
    places = np.argwhere((sizes == near) & (sizes > cut) & (sizes > 0.4 * around))
    return places[np.argsort(-sizes[tuple(places.T)], kind="stable")[:_MOST_PARTICLES]]


def _draw_spot(strength: np.ndarray, y: int, x: int, sigma: float, cut: float, mask: np.ndarray) -> Blob:
    """Add to the mask the pixels around a peak that reach half of it."""
    reach, factor = round(2 * sigma), mask.shape[1] / strength.shape[1]
    top, left = max(y - reach, 0), max(x - reach, 0)
    half = (strength[top : y + reach + 1, left : x + reach + 1] / strength[y, x] >= 0.5).view(np.uint8)
    top, left = (min(round(at * factor), side - 1) for at, side in zip((top, left), mask.shape, strict=True))
    window = mask[top : top + round(len(half) * factor), left : left + round(half.shape[1] * factor)]
    spot = cv2.resize(half * np.uint8(255), window.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    window |= spot
    across, down, width, height = cv2.boundingRect(spot)
    score = score_of(2 * min(abs(float(strength[y, x])) - cut, 6))
    return Blob(left + across, top + down, width, height, cv2.countNonZero(spot), score)
