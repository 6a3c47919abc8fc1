"""The error of reconstructions against clean images, pooled over all their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rpca_cli.core.maps import conformed
from rpca_cli.core.records import Progress
from rpca_cli.outputs.evaluation.masks import regions
from rpca_cli.outputs.evaluation.pictures import NamedPicture, require_one_size


def score_reconstructions(
    pairs: Sequence[tuple[NamedPicture, NamedPicture]],
    masks: Sequence[NamedPicture] | None,
    progress: Progress,
) -> dict[str, Any]:
    """In the clean images' units. With a mask for each pair, also `inside` and `outside` them."""
    totals = np.zeros((3, 3))
    for at, (found, truth) in enumerate(pairs):
        errors, known = _errors(found, truth)
        parts = [known]
        for region in regions(masks[at]) if masks else ():
            assert masks is not None
            require_one_size(masks[at], region, truth, known)
            parts.append(region & known)
        for total, part in zip(totals, parts, strict=False):
            chosen = errors[part]
            total += chosen.size, np.abs(chosen).sum(), np.square(chosen).sum()
        progress("scoring", at + 1, len(pairs))
    overall, inside, outside = (_means(*total) for total in totals.tolist())
    return {**overall, "frames": len(pairs), **({"inside": inside, "outside": outside} if masks else {})}


def _errors(found: NamedPicture, truth: NamedPicture) -> tuple[np.ndarray, np.ndarray]:
    """The differences, (height, width[, channels]), and where both pictures have a value."""
    built, clean = found.read("reconstruction"), truth.read("reconstruction")
    values, wanted = np.atleast_2d(built.pixels, clean.pixels)
    require_one_size(found, values, truth, wanted)
    gain = (
        np.iinfo(wanted.dtype).max / np.iinfo(values.dtype).max
        if values.dtype.kind == wanted.dtype.kind == "u"
        else 1
    )
    known = np.ones(wanted.shape[:2], bool)
    for missing in (built.missing, clean.missing):
        known &= True if missing is None else ~missing
    return gain * conformed(values, wanted.shape).astype(np.float64) - wanted, known


def _means(count: float, absolute: float, squared: float) -> dict[str, float | None]:
    if not count:
        return {"rms_error": None, "mean_absolute_error": None, "mean_squared_error": None, "values": 0}
    return {
        "rms_error": (squared / count) ** 0.5,
        "mean_absolute_error": absolute / count,
        "mean_squared_error": squared / count,
        "values": int(count),
    }
