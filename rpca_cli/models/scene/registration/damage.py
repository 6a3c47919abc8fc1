"""Damage in transfer: a decoder that loses the rest of a picture repeats its last row, or leaves it flat."""

import numpy as np

# In log brightness: the most that a row may differ from the one above and be a copy of it, the least that
# the scene itself does, and the range outside which a flat band is only under- or overexposed.
_SAME, _TEXTURED = 0.0015, 0.004
_DARKEST, _BRIGHTEST = -1.7, 0.0
_LEAST_SHARE = 0.08


def row_changes(brightness: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How much each row differs from the one above, (frames, height - 1); 0 where it is unknown.

    brightness, known: (frames, height, width).
    """
    counted = known[:, 1:, ::4] * known[:, :-1, ::4]
    return (np.abs(np.diff(brightness[..., ::4], axis=1)) * counted).sum(-1) / (counted.sum(-1) + 1e-6)


def first_damaged_rows(brightness: np.ndarray, known: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The row at which each frame's damage begins, (frames,), or the height if it has none.

    `usual` is the scene's `row_changes`, (height - 1,).
    """
    height, changes = brightness.shape[1], row_changes(brightness, known)
    copied = np.logical_and.accumulate(changes[:, ::-1] < _SAME, 1)[:, ::-1]
    lost = (copied & (usual > _TEXTURED) & known[:, 1:, ::4].any(-1)).sum(1)
    rows = np.full(len(brightness), height)
    for index in np.flatnonzero(lost >= _LEAST_SHARE * height):
        start = height - 1 - copied[index].sum()
        darkest, brightest = np.quantile(brightness[index, start:], [0.1, 0.9])
        # Without a sound part above it, this is a covered lens.
        if brightest > _DARKEST and darkest < _BRIGHTEST and (changes[index] > _TEXTURED).any():
            # The row of blocks in which the data ran out is partly lost too.
            rows[index] = max(start - round(_LEAST_SHARE * height), 0)
    return rows
