"""`--frame-weights`: a table of `frame,weight`."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.tables.numbers import read_numbers
from rpca_cli.tables.reading import read_frame_table


def read_frame_weights(path: Path, frames: Sequence[str], left_out: Iterable[str] | None = ()) -> np.ndarray:
    """The weight of each of `frames`, 1 where it is not listed.

    A row may also name one of `left_out`, or anything at all if that is None.
    """
    table = read_frame_table(path, "weight", [*frames, *(left_out or ())])
    weights: dict[int, tuple[float, int]] = {}
    for row, weight in zip(table.rows, read_numbers(table, "weight"), strict=True):
        if weight is None:
            raise table.error(row.line, "a blank weight is not a number; give one such as 0.5")
        if not 0 <= weight < math.inf:
            fault = f"the weight {row['weight']!r} is negative or too large; give 0 or more"
            raise table.error(row.line, fault)
        if row.place is None and left_out is not None:
            remedy = f"use names such as {frames[0]!r}, and save the table as CSV UTF-8"
            raise table.error(row.line, f"no frame is called {row['frame']!r}; {remedy}")
        if row.place is not None and weights.setdefault(row.place, (weight, row.line))[0] != weight:
            fault = f"{row['frame']!r} has another weight on line {weights[row.place][1]}; keep one of them"
            raise table.error(row.line, fault)
    result = np.array([weights.get(place, (1.0,))[0] for place in range(len(frames))])
    if not result.any():
        raise InputError(f"{path} gives every frame the weight 0; give some of them more")
    return result
