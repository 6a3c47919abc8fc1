"""Masks scored against true ones, with the pixel counts pooled over all frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rpca_cli.core.records import Progress
from rpca_cli.outputs.evaluation.pictures import NamedPicture, require_one_size
from rpca_cli.solvers.statistics import evenly_spaced

# CDnet's labels: 0 and 50 (shadow) are background, 85 and 170 are not scored, and 255 is an object.
_LEVELS = np.array([0, 50, 85, 170, 255])
_HIGHEST_BACKGROUND = 60
_LOWEST_OBJECT = 201
_MOST_LEVELS = 8
_LOOKED_AT = 9


def score_masks(
    pairs: Sequence[tuple[NamedPicture | None, NamedPicture]], progress: Progress
) -> dict[str, Any]:
    """None stands for a mask with nothing in it."""
    totals = np.zeros(4, np.int64)
    for done, (found, truth) in enumerate(pairs, 1):
        objects, background = regions(truth)
        mask = np.zeros_like(objects) if found is None else _labels(found) > 127
        require_one_size(found or truth, mask, truth, objects)
        totals += [np.count_nonzero(said & true) for said in (mask, ~mask) for true in (objects, background)]
        progress("scoring", done, len(pairs))
    hits, false, missed, clear = totals.tolist()
    return {
        "precision": hits / max(hits + false, 1),
        "recall": hits / max(hits + missed, 1),
        "f_measure": 2 * hits / max(2 * hits + false + missed, 1),
        "frames": len(pairs),
        "true_positives": hits,
        "false_positives": false,
        "false_negatives": missed,
        "true_negatives": clear,
    }


def regions(mask: NamedPicture) -> tuple[np.ndarray, np.ndarray]:
    """Where it marks objects, and where background."""
    labels = _labels(mask)
    return labels >= _LOWEST_OBJECT, labels <= _HIGHEST_BACKGROUND


def are_masks(by_name: Mapping[str, NamedPicture]) -> bool:
    """Judged on a sample. A mask has only a few values, or as a JPEG is flat and near CDnet's levels."""
    pictures = list(by_name.values())
    chosen = [pictures[at] for at in evenly_spaced(len(pictures), _LOOKED_AT)]
    return 2 * sum(map(_is_mask, chosen)) >= len(chosen)


def _is_mask(picture: NamedPicture) -> bool:
    labels = _labels(picture)
    if len(levels := np.unique(labels)) <= _MOST_LEVELS and not (levels % 1).any():
        return True
    is_near = np.abs(np.arange(256)[:, None] - _LEVELS).min(axis=1) <= 12
    on_levels = is_near[labels.clip(0, 255).astype(np.uint8)].mean()
    return bool(on_levels > 0.9 and (labels[:, 1:] == labels[:, :-1]).mean() > 0.7)


def _labels(picture: NamedPicture) -> np.ndarray:
    """(height, width), from 0 to 255. A picture that holds only 0 and 1 is taken as binary."""
    pixels = picture.read("mask").pixels
    labels = pixels.max(axis=2) if pixels.ndim == 3 else np.atleast_2d(pixels)
    highest = labels.max()
    return labels * 255 if highest <= 1 else labels // 257 if highest > 255 else labels
