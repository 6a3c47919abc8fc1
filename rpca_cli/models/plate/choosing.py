"""Which frame shows the empty scene in each cell of the picture.

Three things speak for a frame: other frames agree with it there, it joins its neighbours without a seam, and
it lacks the outlines that objects have. The last two find the scene even where someone stands most of the
time. Their sum is minimised by alpha expansion (Boykov, Veksler and Zabih, 2001).
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from rpca_cli.models.plate.sampling import CELL, cell_means, in_cells

# In log units: noise, the contrast of a faint texture, a difference that surely is another thing, and the
# difference past which a seam looks no worse.
_NOISE, _FAINT, _OTHER_THING, _WORST_SEAM = 0.015, 0.03, 0.2, 0.5
_TEXTURE_SHARE, _OVER_CLOSEST, _MOST_TOLERANCE = 0.3, 1.5, 3
_LONE_COST, _SEAM_COST, _OUTLINE_COST, _GAP_COST = 2.0, 5.0, 15.0, 50.0
_PARTNERS, _SWEEPS, _EDGE_BLUR = 8, 2, 1.5
_COST_STEPS = 200
_INDEPENDENT_SHARE = 0.1


class Choice(NamedTuple):
    """frames: (rows, columns), the frame for each cell.

    agreement: (frames, rows, columns), from 0 to 1: how well each frame agrees with the chosen one.
    """

    frames: np.ndarray
    agreement: np.ndarray


def choose(logs: np.ndarray, known: np.ndarray) -> Choice:
    """logs: (frames, height, width, 3). known: (frames, height, width). The sides are whole cells."""
    shown = cell_means(known)
    distances = _distances(logs, known)
    count, rows, columns = shown.shape
    # Shake and compression change a textured cell more than a flat one, which also matches by chance.
    contrast = in_cells(logs.mean(axis=3)).std(axis=2)
    contrast = np.minimum(contrast[:, :, None], contrast[:, None])
    relative = distances / (_NOISE + _TEXTURE_SHARE * contrast)
    tolerance = np.clip(_OVER_CLOSEST * _closest(relative), 1, _MOST_TOLERANCE)
    agreement = np.exp(-((relative / tolerance[:, None, None]) ** 4).clip(max=50))
    # Copies of a picture, and frames between which nothing moved, are hardly independent witnesses.
    independence = ((agreement < 0.1).mean(axis=0) / _INDEPENDENT_SHARE).clip(0.1, 1) * (1 - np.eye(count))
    votes = (agreement * independence * np.square(contrast / (contrast + _FAINT))).sum(axis=2)
    shown = shown.reshape(count, -1).T
    costs = _LONE_COST / np.sqrt(1 + votes) + _GAP_COST * (1 - shown)
    # A smooth animal before a rough scene lacks edges too, so the lack counts only where others confirm it.
    outlines, confirmed = _outlines(logs, known).reshape(count, -1).T, (agreement.sum(axis=2) - 1).clip(0, 1)
    costs += _OUTLINE_COST * outlines * np.where(outlines < 0, confirmed, 1)
    # Where even the scene differs from frame to frame, as a forest does, a seam hardly shows.
    seam_cost = _SEAM_COST / max(np.median(_closest(distances)) / _NOISE, 1)
    frames = _cheapest(costs, seam_cost * np.minimum(distances, _WORST_SEAM), rows, columns)
    with_chosen = agreement[np.arange(len(frames)), frames] * (shown > 0)
    return Choice(frames.reshape(rows, columns), with_chosen.T.reshape(count, rows, columns))


def _closest(distances: np.ndarray) -> np.ndarray:
    """For each cell, the distance within which a sixteenth of the frames lie. Crowds hardly raise it."""
    count = distances.shape[1]
    return np.sort(distances, axis=2)[..., min(max(count // 16, 1), count - 1)].min(axis=1)


def _distances(logs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The root mean square difference between any two frames in each cell, (cells, frames, frames).

    A cell's neighbours count a little, as the pieces are blended across its border.
    """
    count, height, width, _ = logs.shape
    squares = np.empty((height // CELL, width // CELL, count, count), np.float32)
    for row, top in enumerate(range(0, height, CELL)):
        strip = logs[:, top : top + CELL]
        mask = in_cells(known[:, top : top + CELL, :, None].repeat(3, axis=3)).astype(np.float32)
        values = in_cells(strip - strip[0]) * mask
        own, shared = values**2 @ mask.mT, mask @ mask.mT
        mean = (own + own.mT - 2 * values @ values.mT) / np.maximum(shared, 1)
        squares[row] = np.where(shared, mean.clip(0), _OTHER_THING**2) * (1 - np.eye(count))
    for axis in (0, 1):
        places = np.arange(squares.shape[axis])
        before, after = (squares.take(places + step, axis, mode="clip") for step in (-1, 1))
        squares = 0.9 * squares + 0.05 * (before + after)
    return np.sqrt(squares).reshape(-1, count, count)


def _outlines(logs: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How much of an object's outline each frame has in each cell, (frames, rows, columns).

    Where two frames differ, the border of that region is an edge in the one that holds the object.
    """
    square, count = np.ones((3, 3), np.uint8), len(logs)
    halves = [cv2.resize(one, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for one in logs]
    smooth = (cv2.GaussianBlur(half, (0, 0), _EDGE_BLUR) for half in halves)
    edges = [cv2.morphologyEx(half, cv2.MORPH_GRADIENT, square).mean(axis=2) for half in smooth]
    owned = np.zeros((count, *edges[0].shape), np.float32)
    steps = np.unique(np.linspace(0, count, _PARTNERS + 2)[1:-1].round().astype(int) % count)
    for one in range(count):
        for other in (one + steps) % count:
            apart = cv2.transform(cv2.absdiff(halves[one], halves[other]), np.full((1, 3), 1 / 3))
            differs = (apart > _OTHER_THING / 3) & (known[one] & known[other])[::2, ::2]
            region = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_CLOSE, square, iterations=2)
            region = cv2.morphologyEx(region, cv2.MORPH_OPEN, square)
            border = cv2.morphologyEx(region, cv2.MORPH_GRADIENT, square)
            lean = border * (edges[one] - edges[other]) / (edges[one] + edges[other] + 0.05)
            owned[one] += lean
            owned[other] -= lean
    return cell_means(owned.repeat(2, axis=1).repeat(2, axis=2)) / (2 * len(steps))


def _cheapest(costs: np.ndarray, seams: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """The frame for each cell, (cells,). costs: (cells, frames). seams: (cells, frames, frames)."""
    cells = np.arange(rows * columns)
    grid = cells.reshape(rows, columns)
    left = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
    right = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
    source, sink = len(cells), len(cells) + 1

    def seam(first: np.ndarray | int, second: np.ndarray | int) -> np.ndarray:
        return seams[left, first, second] + seams[right, first, second]

    best_first = np.argsort(costs.sum(axis=0))
    frames = np.full(len(cells), best_first[0])
    for offered in np.tile(best_first, _SWEEPS):
        # Each cell keeps its frame or takes the offered one. The cheapest such move is a minimum cut.
        now = seam(frames[left], frames[right])
        if_left, if_right = seam(offered, frames[right]), seam(frames[left], offered)
        change = costs[:, offered] - costs[cells, frames]
        change += np.bincount(left, if_left - now, len(cells)) - np.bincount(right, if_left, len(cells))
        capacities = np.concatenate([if_left + if_right - now, change, -change]).clip(0) * _COST_STEPS
        starts = np.concatenate([left, np.full(len(cells), source), cells]).astype(np.int32)
        ends = np.concatenate([right, cells, np.full(len(cells), sink)]).astype(np.int32)
        graph = csr_array((capacities.round().astype(np.int32), (starts, ends)), (sink + 1, sink + 1))
        spare = graph - maximum_flow(graph, source, sink).flow
        taking = breadth_first_order((spare > 0).T, sink, return_predecessors=False)
        frames[taking[1:]] = offered
    return frames
