"""A bounded set of frames at the working size: what a view is learnt from, and all that it remembers."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np

from rpca_cli.core.imageops import grid_means
from rpca_cli.models.scene.exemplars import Exemplars

CAPACITY = 96
# OpenCV filters no more channels than the first.
_MOST_EXEMPLARS, _STEADY_EXEMPLARS = 128, 32
# Two looks closer than this, in log units, are as good as the same.
_SAME_LOOK = 0.02


@dataclass(frozen=True)
class FrameSample:
    """Frames in order of time, at a byte a value.

    codes: (frames, channels, height, width); a plane is codes × steps + floors.
    known_codes: (frames, height, width), each pixel's weight out of 255. weights: (frames,).
    features: (frames, rows, columns, features), empty if the scene is judged by pixels.
    is_cleared: (frames,), true once the background has taken the place of a frame's objects.
    """

    codes: np.ndarray
    floors: np.ndarray
    steps: np.ndarray
    known_codes: np.ndarray
    weights: np.ndarray
    features: np.ndarray
    is_cleared: np.ndarray

    @classmethod
    def of(
        cls, planes: np.ndarray, known: np.ndarray, weights: np.ndarray, features: np.ndarray | None = None
    ) -> "FrameSample":
        floors = planes.min((-2, -1), keepdims=True)
        steps = (planes.max((-2, -1), keepdims=True) - floors) / 255 + np.float32(1e-6)
        codes = ((planes - floors) / steps + np.float32(0.5)).astype(np.uint8)
        return cls(
            codes,
            floors,
            steps,
            np.ceil(known * 255).astype(np.uint8),
            weights.astype(np.float64),
            _no_features(len(codes)) if features is None else features,
            np.zeros(len(codes), bool),
        )

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, chosen: np.ndarray | slice) -> "FrameSample":
        return FrameSample(*(array[chosen] for array in self._arrays().values()))

    def __add__(self, later: "FrameSample") -> "FrameSample":
        return FrameSample.joined([self, later])

    @classmethod
    def joined(cls, parts: list["FrameSample"]) -> "FrameSample":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def planes(self) -> np.ndarray:
        planes = self.codes * self.steps
        planes += self.floors
        return planes

    def brightness(self) -> np.ndarray:
        return self.codes[:, 0] * self.steps[:, 0] + self.floors[:, 0]

    def exemplars(self, steady: bool) -> Exemplars:
        """Of evenly spread frames. A `steady` scene needs fewer."""
        stride = -(-len(self) // (_STEADY_EXEMPLARS if steady else _MOST_EXEMPLARS))
        # A few at a time stay in the processor's cache.
        parts = (Exemplars.of(part.brightness()).codes for part in self[::stride].in_parts(4))
        return Exemplars(np.concatenate(list(parts)))

    def in_parts(self, length: int = 16) -> list["FrameSample"]:
        return [self[start : start + length] for start in range(0, len(self), length)]

    def band(self, rows: slice) -> "FrameSample":
        return replace(self, codes=self.codes[..., rows, :], known_codes=self.known_codes[:, rows])

    def thumbnails(self) -> np.ndarray:
        return self.codes[..., ::4, ::4] * self.steps + self.floors

    def known(self) -> np.ndarray:
        return self.known_codes * np.float32(1 / 255)

    def aged(self, half_lives: float) -> "FrameSample":
        return replace(self, weights=np.maximum(self.weights * 0.5**half_lives, 1e-12))

    def thinned(self) -> "FrameSample":
        if len(self) <= CAPACITY:
            return self
        kept, weights = self.thinning()
        return replace(self, weights=weights)[kept]

    def thinning(self) -> tuple[np.ndarray, np.ndarray]:
        """The places of the frames that fit in the capacity, and new weights for all.

        A frame goes first if it weighs little and another is lit like it. Its weight passes to the frame
        before it, so that each stretch of time keeps its say.
        """
        if len(self) <= CAPACITY:
            return np.arange(len(self)), self.weights
        gaps, weights = self._look_gaps(), self.weights.copy()
        kept = list(range(len(self)))
        while len(kept) > CAPACITY:
            nearest = gaps[np.ix_(kept, kept)].min(1)
            place = int((weights[kept] * (nearest + _SAME_LOOK)).argmin())
            dropped = kept.pop(place)
            weights[kept[max(place - 1, 0)]] += weights[dropped]
        return np.array(kept), weights

    def _look_gaps(self) -> np.ndarray:
        """The distance in light between each pair of frames: a median over cells, to ignore objects."""
        looks = grid_means(self.thumbnails(), (5, 5))
        looks = looks.reshape(*looks.shape[:2], -1)
        gaps = np.median(np.abs(looks[:, None] - looks).sum(2), axis=-1)
        np.fill_diagonal(gaps, np.inf)
        return gaps

    def _arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_arrays(self, prefix: str, room: int = 0) -> dict[str, np.ndarray]:
        """Padded to `room` with frames of weight 0, so that a stored model does not grow as it fills."""
        spare = max(room - len(self), 0)
        return {
            prefix + name: np.pad(array, [(0, spare)] + [(0, 0)] * (array.ndim - 1)) if spare else array
            for name, array in self._arrays().items()
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "FrameSample":
        # Format 1 lacks both of these, and format 2 the second.
        count = len(arrays[prefix + "weights"])
        arrays = {
            prefix + "features": _no_features(count),
            prefix + "is_cleared": np.zeros(count, bool),
            **arrays,
        }
        padded = cls(*(arrays[prefix + field.name] for field in fields(cls)))
        return padded[: np.count_nonzero(padded.weights)]


def _no_features(frames: int) -> np.ndarray:
    return np.zeros((frames, 0, 0, 0), np.int8)
