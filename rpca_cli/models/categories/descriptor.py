"""One vector for an object: from a close-up of its box, or from a photo in which it has yet to be found."""

from collections.abc import Sequence

import cv2
import numpy as np

from rpca_cli.core.maps import conformed, share
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.networks.siglip import SIDE
from rpca_cli.models.networks.transformer import PATCH, VisionTransformer

_WHOLE_PATCHES = 400
_CLOSE_UP_SIDE = 12 * PATCH
_MARGIN = 1.3
_LEAST_CROP = 0.3
_MOST_GAIN = 4.0
# A box's close-up is this much wider than the box, and at least this share of the frame's shorter side.
_BOX_MARGIN, _LEAST_BOX_CROP = 1.4, 0.2

Box = Sequence[float]
"""x, y, width and height, in pixels."""

DECODE_SIZE: Size = (round(_CLOSE_UP_SIDE / _LEAST_CROP),) * 2
"""A frame decoded at this size has all the detail that the smallest close-up can hold."""


def close_up(pixels: np.ndarray, box: Box) -> np.ndarray:
    """The square around a box, with its contrast stretched: (`SIDE`, `SIDE`, 3), RGB from 0 to 255."""
    size, centre = np.array(pixels.shape[:2]), np.array([box[1] + box[3] / 2, box[0] + box[2] / 2])
    window = _window(centre, _crop_side(box, pixels.shape), size)
    return _stretched(_resampled(_levels(pixels)[window], (SIDE, SIDE)))


def stretched_box(pixels: np.ndarray, box: Box) -> np.ndarray:
    """As `close_up`, but of the box and a quarter of its size around it, pulled out to a square."""
    left, top, width, height = box
    rows, columns = (
        slice(first := int(np.clip(start - side / 4, 0, size - 1)), max(int(start + 1.25 * side), first + 1))
        for start, side, size in ((top, height, pixels.shape[0]), (left, width, pixels.shape[1]))
    )
    return _stretched(_resampled(_levels(pixels)[rows, columns], (SIDE, SIDE)))


def size_for(boxes: Sequence[Box], size: Size) -> Size:
    """The least at which a frame of this size has all the detail that its boxes' close-ups can hold."""
    scale = min(SIDE / min(_crop_side(box, size) for box in boxes), 1)
    return round(size[0] * scale), round(size[1] * scale)


def describe_box(network: VisionTransformer, pixels: np.ndarray, box: Box) -> np.ndarray:
    """A unit vector, (2 × width,): its close-up's class token, then the patch tokens by their attention."""
    return _unit(_pooled(*network.attend(close_up(pixels, box))).ravel())


def find_and_describe(
    network: VisionTransformer, frame: Observation, grey: bool = False
) -> tuple[np.ndarray, Box]:
    """As `describe_box`, averaged over the whole frame and a close-up of the box that is also returned.

    The frame's region, weights and gaps say where the object may be. With nowhere to look, the vector is 0.
    """
    picture = _levels(frame.pixels)
    picture = conformed(picture, picture.shape[:2]) if grey else picture
    height, width = picture.shape[:2]
    scale = (_WHOLE_PATCHES / (height * width)) ** 0.5
    grid = tuple(int(np.clip(round(side * scale), 1, _WHOLE_PATCHES)) for side in (height, width))
    allowed = _allowed(frame, grid)
    if not allowed.any():
        return np.zeros(2 * network.width, np.float32), (0, 0, width, height)
    tokens, attention = network.attend(_resampled(picture, (grid[0] * PATCH, grid[1] * PATCH)))
    attention = (attention.reshape(grid) + np.float32(1e-12)) * allowed
    left, top, across, down = box = _object_in(attention, (height, width))
    side = max(_MARGIN * max(across, down), _LEAST_CROP * min(height, width))
    window = _window(np.array([top + down / 2, left + across / 2]), side, np.array([height, width]))
    near = _stretched(_resampled(picture[window], (_CLOSE_UP_SIDE,) * 2))
    views = _pooled(tokens, attention.ravel()) + _pooled(*network.attend(near))
    return _unit(_unit(views).ravel()), box


def _crop_side(box: Box, size: Sequence[int]) -> float:
    return max(_BOX_MARGIN * max(box[2:]), _LEAST_BOX_CROP * min(size[:2]), 1)


def _window(centre: np.ndarray, side: float, size: np.ndarray) -> tuple[slice, ...]:
    """The rows and columns of a square, which is moved and cut to lie within the picture."""
    sides = np.minimum(max(side, 1), size).astype(int)
    starts = np.clip(centre - sides / 2, 0, size - sides).astype(int)
    return tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))


def _levels(pixels: np.ndarray) -> np.ndarray:
    """From 0 to 255. Deep frames seldom fill their range, so their own brightest value is white."""
    if pixels.dtype == np.uint8:
        return pixels
    darkest, brightest = min(float(pixels.min()), 0.0), float(pixels.max())
    return ((pixels.astype(np.float64) - darkest) * (255 / (brightest - darkest or 1))).astype(np.float32)


def _allowed(frame: Observation, grid: tuple[int, ...]) -> np.ndarray:
    """The weight of each patch, from 0 to 1. Even a mask of a few pixels leaves its patch some."""
    allowed = np.ones(grid, np.float32)
    if frame.weights is not None:
        allowed *= conformed(frame.weights.astype(np.float32), grid)
    if frame.missing is not None:
        allowed *= share(~frame.missing, grid)
    if frame.region is not None:
        allowed *= conformed(frame.region.astype(np.float32), grid)
    return allowed / (allowed.max() or 1)


def _resampled(picture: np.ndarray, size: Size) -> np.ndarray:
    """RGB in float32."""
    how = cv2.INTER_AREA if picture.shape[1] > size[1] else cv2.INTER_CUBIC
    return conformed(cv2.resize(picture, size[::-1], interpolation=how).astype(np.float32), (*size, 3))


def _object_in(attention: np.ndarray, size: Size) -> Box:
    """The box of the connected patches that hold the most attention."""
    smooth = cv2.GaussianBlur(attention, (0, 0), 0.8, borderType=cv2.BORDER_CONSTANT)
    level = (3 * np.median(smooth) + smooth.max()) / 4
    _, labels, boxes, _ = cv2.connectedComponentsWithStats((smooth >= level).astype(np.uint8))
    box = boxes[1 + np.bincount(labels.ravel(), smooth.ravel())[1:].argmax(), :4]
    return (box * np.tile(np.divide(size, attention.shape)[::-1], 2)).tolist()


def _stretched(picture: np.ndarray) -> np.ndarray:
    """With more contrast, for dim animals at night."""
    low, high = np.percentile(picture, (0.5, 99.5))
    return ((picture - low) * min(255 / max(high - low, 1), _MOST_GAIN)).clip(0, 255)


def _pooled(tokens: np.ndarray, attention: np.ndarray) -> np.ndarray:
    """(2, width): the class token and the weighted mean of the patches, each of unit length."""
    tokens = _unit(tokens)
    return np.stack([tokens[0], _unit(attention / attention.sum() @ tokens[1:])])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-12))
