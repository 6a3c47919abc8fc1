"""What a place in a frame looks like to the recogniser, and which class that makes an object."""

from typing import NamedTuple

import numpy as np

from rpca_cli.core.maps import resized
from rpca_cli.core.records import Blob, ObjectClass, Observation
from rpca_cli.models.networks.transformer import VisionTransformer
from rpca_cli.models.scene.features import extraction
from rpca_cli.models.scene.features.close_ups import GRID, Window, close_up
from rpca_cli.models.scene.features.recogniser import CLASSES, class_logits, visitor_odds
from rpca_cli.models.scene.placement import PlacedFrame

# How much a patch that looks like background speaks for `other`. Tiny and blurred animals look like it too.
_BACKGROUND_AS_OTHER = 0.04
# A person with a dog, or on a horse, is one object, and is a person from this share of it.
_PERSON_SHARE = 0.35


class Look(NamedTuple):
    """token: (384,), at unit length. `recognised` is the log odds of a visitor at its best patch."""

    token: np.ndarray
    recognised: float
    object_class: ObjectClass

    @classmethod
    def of(cls, tokens: np.ndarray, cover: np.ndarray) -> "Look":
        """tokens: (rows, columns, 384). cover: (rows, columns), the share of each that the place fills."""
        chosen = cover >= 0.3 * cover.max()
        tokens, cover = tokens[chosen], cover[chosen] + np.float32(1e-6)
        logits = class_logits(tokens)
        chances = cover @ np.exp(logits - np.logaddexp.reduce(logits, -1, keepdims=True))
        votes = chances[: len(CLASSES)]
        votes[CLASSES.index(ObjectClass.OTHER)] += _BACKGROUND_AS_OTHER * chances[-1]
        is_person = votes[CLASSES.index(ObjectClass.PERSON)] > _PERSON_SHARE * votes.sum()
        token = cover @ tokens
        return cls(
            token / (np.linalg.norm(token) + 1e-9),
            float(visitor_odds(logits).max()),
            ObjectClass.PERSON if is_person else CLASSES[votes.argmax()],
        )


def box_of(blob: Blob, shape: tuple[int, ...]) -> np.ndarray:
    """x, y, width and height, as shares of a frame of that shape."""
    return np.array([blob.x, blob.y, blob.width, blob.height]) / np.tile(shape[1::-1], 2)


def cover_of(box: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The share of each cell of a grid over the frame, (rows, columns), that lies in a box of shares."""
    across, down = (
        np.diff(np.arange(count + 1).clip(start * count, (start + length) * count))
        for start, length, count in zip(box[:2], box[2:], grid[1::-1], strict=True)
    )
    return np.outer(down, across).astype(np.float32)


def closer_look(
    network: VisionTransformer, frame: PlacedFrame, box: np.ndarray, mask: np.ndarray | None = None
) -> Look:
    """The look of a box, in shares of the frame, in a close-up. `mask` is the object's, at any size."""
    seen = frame.observation
    scale = np.tile(seen.pixels.shape[1::-1], 2)
    window = Window.around(box * scale, seen.pixels.shape)
    part = Observation(window.of(seen.pixels), seen.shape)
    tokens = extraction.unit_tokens(network, close_up(frame.scene.space.picture(part, (window.side,) * 2)))[
        -1
    ]
    cover = cover_of((box * scale - (window.left, window.top, 0, 0)) / window.side, (GRID, GRID))
    if mask is not None:
        factor = mask.shape[1] / seen.pixels.shape[1]
        left, top, side = (int(part * factor) for part in window)
        outlined = Window(left, top, max(side, 1)).of(mask)
        cover *= resized(outlined, (GRID, GRID)) + np.float32(1)
    return Look.of(tokens, cover)
