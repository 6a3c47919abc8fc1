"""What labels have taught, its opinion of any frame, and its stored form."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from rpca_cli.results.teaching.examples import DescribedFrames
from rpca_cli.results.teaching.nuisances import Nuisances
from rpca_cli.results.teaching.second_opinion import SecondOpinion

_AT_ONCE = 256
# Result folders store a lesson under these names and those of the parts' fields.
_PARTS: dict[str, Any] = {"nuisances": Nuisances, "second_opinion": SecondOpinion}


class Opinion(NamedTuple):
    """`occupied` is None where the model's verdict stands. A frame that is kept scores 0.5 or more."""

    score: float
    occupied: bool | None = None


@dataclass(frozen=True, eq=False)
class Lesson:
    """`account` tells the user in one line what was learnt."""

    account: str
    nuisances: Nuisances | None = None
    second_opinion: SecondOpinion | None = None

    def opinions(self, descriptors: Sequence[bytes], scores: Sequence[float]) -> list[Opinion]:
        """One for each frame. `scores` are the model's. A frame without a descriptor is left as it is."""
        opinions = [Opinion(float(score)) for score in scores]
        described = [index for index, descriptor in enumerate(descriptors) if descriptor]
        if self.nuisances or self.second_opinion:
            for start in range(0, len(described), _AT_ONCE):
                indices = described[start : start + _AT_ONCE]
                frames = DescribedFrames.described_by([descriptors[index] for index in indices])
                formed = self._formed(frames, np.array([scores[index] for index in indices]))
                for index, opinion in zip(indices, formed, strict=True):
                    opinions[index] = opinion
        return opinions

    def _formed(self, frames: DescribedFrames, scores: np.ndarray) -> Iterator[Opinion]:
        before = frames.has_objects
        after = before & ~self.nuisances.silence(frames) if self.nuisances else before
        chances, rescored = scores, np.zeros(len(frames), bool)
        if self.second_opinion:
            logits, is_found, is_dropped = self.second_opinion.on(frames)
            after = (after & ~is_dropped) | is_found
            rescored = self.second_opinion.ranks | (after != before)
            chances = 0.5 + np.tanh(logits / 4) / 2
        rescored |= after != before
        scores = np.where(rescored, np.where(after, 0.5 + chances / 2, 0.499 * chances), scores)
        for score, was, now in zip(scores, before, after, strict=True):
            yield Opinion(round(float(score), 4), None if was == now else bool(now))

    def to_bytes(self) -> bytes:
        parts = {name: getattr(self, name) for name in _PARTS}
        arrays = {
            f"{name}.{key}": one
            for name, part in parts.items()
            if part
            for key, one in part._asdict().items()
        }
        np.savez(stored := io.BytesIO(), account=self.account, **arrays)
        return stored.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        with np.load(io.BytesIO(stored)) as arrays:
            parts = {
                name: part(*(arrays[f"{name}.{key}"][()] for key in part._fields))
                for name, part in _PARTS.items()
                if f"{name}.{part._fields[0]}" in arrays
            }
            return cls(str(arrays["account"]), **parts)
