"""The frames from which a plate is made: a bounded sample, aligned and brought into one light."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from rpca_cli.core.errors import InputError
from rpca_cli.core.imageops import weighted_quantile
from rpca_cli.core.maps import conformed, pixel_weights, resized
from rpca_cli.core.records import FrameSource, Observation, Progress, Size

CELL = 8
_MOST_CELLS = 2400
_MOST_SURVEYED, _MOST_SAMPLED, _LEAST_BY_DAY, _MOST_FOR_GAPS = 256, 64, 12, 16
_THUMBNAIL = (72, 96)
# As a share of the range of values. It keeps the logarithm from stretching the noise in the dark.
_PEDESTAL = 0.2
# In log units: how much darker than most a frame of the night is, and the contrast of a cell without texture.
_NIGHT, _FLAT = 0.4, 0.01
# The power of the correlation at which two textures count as one.
_SHARPNESS = 8
_LIGHT_CELLS, _FAINT = 3, 0.01
_LEAST_TRACKED, _STILL_PIXELS = 20, 0.3


@dataclass(frozen=True)
class Levels:
    """Takes pixel values to logarithms and back. `black` is the value whose logarithm would be infinite."""

    black: float

    def logs(self, pixels: np.ndarray, size: Size) -> np.ndarray:
        """(*size, 3), also for a grey frame."""
        return np.log(np.maximum(conformed(pixels, (*size, 3)) - np.float32(self.black), 1e-30))


@dataclass(frozen=True)
class PlateSample:
    """Frames at the working size, each moved onto the first.

    indices: (frames,), their places in the source.
    logs: (frames, height, width, 3), less `exposures`, which are (frames, rows, columns, 3).
    known: (frames, height, width), false where a pixel is missing or was moved out of the picture.
    moves: for each frame None, or the 2×3 matrix from the first frame's pixels to its own.
    """

    indices: list[int]
    logs: np.ndarray
    exposures: np.ndarray
    known: np.ndarray
    moves: list[np.ndarray | None]
    levels: Levels


def take_sample(source: FrameSource, progress: Progress) -> PlateSample:
    cells = min((_MOST_CELLS / np.prod(source.shape[:2])) ** 0.5, 2 / CELL)
    height, width = (CELL * max(round(side * cells), 2) for side in source.shape[:2])
    indices, levels = _by_day(source, progress)
    frames = {}
    for index, frame in _read(source, sorted(indices), (height, width), "sampling", progress):
        frames[index] = levels.logs(frame.pixels, (height, width)), known_pixels(frame, (height, width))
    unseen = ~np.any([known for _, known in frames.values()], axis=0)
    others = [index for index in range(len(source)) if index not in frames] if unseen.any() else []
    for index, frame in _read(source, others, (height, width), "filling gaps", progress):
        if ((known := known_pixels(frame, (height, width))) & unseen).any():
            frames[index], unseen = (levels.logs(frame.pixels, (height, width)), known), unseen & ~known
        if not unseen.any() or len(frames) >= _MOST_SAMPLED + _MOST_FOR_GAPS:
            break
    order = sorted(frames, key=lambda index: index != indices[0])
    logs, known = (np.stack(arrays) for arrays in zip(*map(frames.pop, order), strict=True))
    moves = [None, *_moves(logs)]
    for at, move in enumerate(moves):
        logs[at], known[at] = moved(logs[at], move), moved(known[at].astype(np.float32), move, 0) > 0.99
    exposures = _exposures(logs, known)
    for one, exposure in zip(logs, exposures, strict=True):
        one -= resized(exposure, (height, width))
    return PlateSample(order, logs, exposures, known, moves, levels)


def known_pixels(frame: Observation, size: Size) -> np.ndarray:
    weights = pixel_weights(Observation(frame.pixels, frame.shape, frame.weights, frame.missing), size)
    return np.ones(size, bool) if weights is None else weights > 0


def moved(
    image: np.ndarray, move: np.ndarray | None, outside: float | None = None, size: tuple[int, ...] = ()
) -> np.ndarray:
    """The image at the places that `move` points to. Its border goes on, unless `outside` gives a value."""
    if move is None:
        return image
    border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, move, (size or image.shape)[1::-1], None, flags, border, (outside or 0,))


def _read(
    source: FrameSource, indices: Sequence[int], size: Size, stage: str, progress: Progress
) -> Iterator[tuple[int, Observation]]:
    for done, (index, frame) in enumerate(zip(indices, source.read(indices, size), strict=True), 1):
        progress(stage, done, len(indices))
        if frame:
            yield index, frame


def _spread(items: Sequence[int], most: int) -> list[int]:
    return [items[at] for at in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _by_day(source: FrameSource, progress: Progress) -> tuple[list[int], Levels]:
    """The most typical frame in good light, followed by others of the daytime."""
    surveyed = _read(source, _spread(range(len(source)), _MOST_SURVEYED), _THUMBNAIL, "comparing", progress)
    small = {index: conformed(frame.pixels, (*_THUMBNAIL, 3)) for index, frame in surveyed}
    if not small:
        raise InputError("none of the frames can be read, so there is nothing to make a plate of")
    low, high = np.quantile(list(small.values()), [0, 0.995]).tolist()
    levels, indices = Levels(low - _PEDESTAL * (high - low or 1)), np.array(list(small))
    logs = np.stack([levels.logs(pixels, _THUMBNAIL) for pixels in small.values()])
    # Infrared frames are as bright as daylight, but grey.
    brightness, has_colour = np.median(logs, axis=(1, 2, 3)), logs.std(axis=3).mean(axis=(1, 2)) > 0.01
    darkest = np.quantile(logs, 0.25, axis=(1, 2, 3))
    by_day = has_colour if has_colour.sum() >= min(_LEAST_BY_DAY, len(logs) / 2) else np.ones_like(has_colour)
    by_day &= brightness >= np.quantile(brightness[by_day], 0.75) - _NIGHT
    textures, indices = _textures(logs[by_day]), indices[by_day]
    # Unlike levels, textures do not match by chance. So fog and crowds make no frame typical.
    likeness = np.asarray(sum((cell @ cell.T).clip(0) ** _SHARPNESS for cell in textures))
    merit, darkest = np.sort(likeness)[:, -len(indices) // 3 - 1 : -1].sum(axis=1), darkest[by_day]
    typical = np.where(darkest >= np.quantile(darkest, 0.8) - _NIGHT / 2, merit, -1).argmax()
    alike = np.sort(indices[np.argsort(-likeness[typical])[: max(len(indices) // 4, _MOST_SAMPLED // 2)]])
    # The most alike may all show one person who stood still, so the other half is taken from all times.
    chosen = _spread(alike.tolist(), _MOST_SAMPLED // 2)
    chosen += _spread(np.setdiff1d(indices, chosen).tolist(), _MOST_SAMPLED // 2)
    return list(dict.fromkeys([int(indices[typical]), *chosen])), levels


def _textures(logs: np.ndarray) -> np.ndarray:
    """Each cell's pattern, (cells, frames, pixels): a unit vector, or a shorter one if the cell is flat."""
    patterns = in_cells(logs.mean(axis=3))
    patterns -= patterns.mean(axis=2, keepdims=True)
    return patterns / np.sqrt(np.square(patterns).sum(axis=2, keepdims=True) + (CELL * _FLAT) ** 2)


def in_cells(images: np.ndarray) -> np.ndarray:
    """From (frames, height, width, ...) to (cells, frames, values)."""
    count, height, width = images.shape[:3]
    blocks = images.reshape(count, height // CELL, CELL, width // CELL, -1).transpose(1, 3, 0, 2, 4)
    return blocks.reshape(height * width // CELL**2, count, -1)


def _moves(logs: np.ndarray) -> Iterator[np.ndarray | None]:
    """How the camera had moved in each frame after the first, or None if it had not."""
    edges = (grey - cv2.blur(grey, (15, 15)) for grey in (one.mean(axis=2) for one in logs))
    first, *others = ((128 + 400 * one).clip(0, 255).astype(np.uint8) for one in edges)
    corners = cv2.goodFeaturesToTrack(first, 300, 0.02, min(first.shape) / 25)
    for other in others:
        move = None
        if corners is not None and len(corners) >= _LEAST_TRACKED:
            found = cv2.calcOpticalFlowPyrLK(first, other, corners, corners.copy(), maxLevel=4)[0]
            move, fitting = cv2.estimateAffinePartial2D(corners, found, ransacReprojThreshold=1)
            still = np.linalg.norm(found - corners, axis=2) < _STILL_PIXELS
            # Something large may move as a whole too. But then much of the rest stands still.
            if move is not None and fitting.sum() < max(4 * still.sum(), len(corners) / 3):
                move = None
        yield move


def _exposures(logs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How much brighter each frame is than the first, (frames, rows, columns, 3).

    It is measured where both show the same texture, and carried smoothly from there.
    """
    textures, means = _textures(logs), cell_means(logs)
    is_known = (cell_means(known & known[0]) == 1)[..., None]
    means, textures = (means - means[0]) * is_known, textures * is_known.reshape(len(logs), -1).T[..., None]
    weights = (textures @ textures[:, 0, :, None]).clip(0).transpose(1, 0, 2) ** _SHARPNESS
    overall = weighted_quantile(means.reshape(len(logs), -1, 3).mT, weights.mT + 1e-4, 0.5)[:, None, None]
    return overall + smoothed(means - overall, weights.reshape(means.shape[:3]))


def smoothed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted local means of (frames, rows, columns, 3). They fade to 0 far from any weight."""
    blurred = partial(gaussian_filter, sigma=_LIGHT_CELLS, axes=(1, 2))
    return blurred(values * weights[..., None]) / (blurred(weights)[..., None] + _FAINT)


def cell_means(images: np.ndarray) -> np.ndarray:
    """From (frames, height, width, ...) to (frames, rows, columns, ...)."""
    size = images.shape[2] // CELL, images.shape[1] // CELL
    return np.stack(
        [cv2.resize(one.astype(np.float32), size, interpolation=cv2.INTER_AREA) for one in images]
    )
