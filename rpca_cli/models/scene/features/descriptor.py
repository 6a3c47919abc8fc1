"""A frame's descriptor: what its most suspect places look like, kept so that labels can teach later."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rpca_cli.models.scene.features.extraction import TOKEN_WIDTH

MOST_PLACES = 16
# Stored in result folders, so this layout never changes.
_PLACE = np.dtype(
    [
        ("token", "i1", TOKEN_WIDTH),
        ("box", "<f2", 4),
        ("margin", "<f2"),
        ("recognised", "<f2"),
        ("is_object", "?"),
    ]
)


@dataclass(frozen=True)
class Places:
    """The frame's objects, then other places that look most like one.

    tokens: (n, 384), the last block's tokens at unit length, averaged over an object.
    boxes: (n, 4), x, y, width and height as shares of the frame.
    margins: (n,), the model's log odds over its cut. recognised: (n,), those of a visitor by look alone.
    is_object: (n,), true for those that the frame's verdict rests on.
    """

    tokens: np.ndarray
    boxes: np.ndarray
    margins: np.ndarray
    recognised: np.ndarray
    is_object: np.ndarray

    def __len__(self) -> int:
        return len(self.tokens)

    def to_bytes(self) -> bytes:
        places = np.zeros(len(self), _PLACE)
        places["token"] = np.rint(127 * self.tokens / (np.abs(self.tokens).max(1, keepdims=True) + 1e-9))
        places["box"], places["margin"] = self.boxes, self.margins
        places["recognised"], places["is_object"] = self.recognised, self.is_object
        return places[:MOST_PLACES].tobytes()

    @classmethod
    def from_bytes(cls, descriptor: bytes) -> Self:
        places = np.frombuffer(descriptor, _PLACE)
        tokens = places["token"].astype(np.float32)
        tokens /= np.linalg.norm(tokens, axis=1, keepdims=True) + 1e-9
        boxes, margins, recognised = (
            places[key].astype(np.float32) for key in ("box", "margin", "recognised")
        )
        return cls(tokens, boxes, margins, recognised, places["is_object"])
