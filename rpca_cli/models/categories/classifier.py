"""The classifier of kinds. It weighs examples and words, and says how likely it is to be right."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

LEAST_CONFIDENCE = 0.3
"""Below this, an object stays unnamed."""
_RIDGE = 0.1
_LEAST_LEAD = -2.0
# The log odds of a kind against "none of them" are a weighted sum of the terms of `KindClassifier.evidence`.
# They are rounded from a fit to four labelled sets. `python -m benchmarks.kinds` tests and refits them.
WEIGHTS = np.array([8.9, 4.6, -9.25, 1.15, -3.2, -0.3, -2.7, 4.0, 2.6])


class Look(NamedTuple):
    """What the networks made of one object, as unit vectors. Any part may be lacking.

    `crop` is DINOv2's descriptor of its close-up, and `words` SigLIP's. `token` is the coarser descriptor
    that judging stored, which is all that is left once the picture is gone.
    """

    crop: np.ndarray | None = None
    token: np.ndarray | None = None
    words: np.ndarray | None = None


class Phrases(NamedTuple):
    """Each kind's phrase, (kinds, width), which is 0 if it has none, and the phrases that compete with them.

    Of the `rivals` (rivals, width), it must beat the best, less its `handicaps` (kinds, rivals).
    The vectors are scaled so that a product with `Look.words` is in log odds.
    """

    own: np.ndarray
    rivals: np.ndarray
    handicaps: np.ndarray


class Examples(NamedTuple):
    """Kernel ridge regression, in which every kind weighs the same however many examples it has.

    vectors: (n, width). `owners` (n,) has each one's kind, or -1 for what is none. duals: (n, kinds).
    """

    vectors: np.ndarray
    owners: np.ndarray
    duals: np.ndarray

    @classmethod
    def learn(cls, vectors: np.ndarray, owners: np.ndarray, kinds: int) -> Self:
        sizes = np.bincount(owners + 1)[owners + 1]
        gram = np.exp(vectors @ vectors.T - 1, dtype=np.float64) + np.diag(_RIDGE * sizes)
        return cls(vectors, owners, np.linalg.solve(gram, owners[:, None] == np.arange(kinds)).astype("f"))

    @property
    def known(self) -> np.ndarray:
        """The kinds that have examples."""
        return np.setdiff1d(self.owners, [-1])

    def terms(self, vector: np.ndarray) -> np.ndarray:
        """(kinds, 3): the regression's vote, the nearest example's cosine, and whether there is one."""
        cosines, nearest = self.vectors @ vector, np.full(self.duals.shape[1] + 1, -np.inf)
        np.maximum.at(nearest, self.owners, cosines)
        has_any = np.isfinite(nearest[:-1])
        return np.column_stack(
            [np.exp(cosines - 1) @ self.duals, np.where(has_any, nearest[:-1], 0), has_any]
        )


@dataclass(frozen=True, eq=False)
class KindClassifier:
    """`examples` has an entry for `crop` and for `token`, where any example has that part."""

    names: Sequence[str]
    examples: Mapping[str, Examples]
    phrases: Phrases | None = None

    @classmethod
    def learn(
        cls, names: Sequence[str], looks: Sequence[tuple[str, Look]], phrases: Phrases | None = None
    ) -> Self:
        """`looks` are the examples, each with its kind. A blank kind marks what is none of them."""
        examples, numbers = {}, {"": -1} | {name: number for number, name in enumerate(names)}
        for part in "crop", "token":
            pairs = [(numbers[kind], one) for kind, look in looks if (one := getattr(look, part)) is not None]
            if any(number >= 0 for number, _ in pairs):
                owners, vectors = zip(*pairs, strict=True)
                examples[part] = Examples.learn(np.stack(vectors).astype("f"), np.array(owners), len(names))
        # The part that knows the most kinds comes first, since it is the one to use.
        return cls(names, dict(sorted(examples.items(), key=lambda pair: -len(pair[1].known))), phrases)

    def evidence(self, look: Look) -> np.ndarray:
        """(kinds, 9), for `WEIGHTS`: three terms of examples, two of words, three of both, and a prior.

        The prior rises with the number of kinds, as the more are known, the rarer is a new one.
        """
        terms = np.zeros((len(self.names), len(WEIGHTS)))
        if part := next((part for part in self.examples if getattr(look, part) is not None), None):
            terms[:, :3] = self.examples[part].terms(getattr(look, part))
        if self.phrases and look.words is not None:
            own, rivals, handicaps = self.phrases
            terms[:, 4] = own.any(axis=1)
            terms[:, 3] = terms[:, 4] * (own @ look.words - (rivals @ look.words - handicaps).max(axis=1))
        has_both = terms[:, 2] * terms[:, 4]
        # SigLIP sees nothing in a small, dark animal, and must not then overrule the examples.
        terms[:, 3] = np.where(has_both, terms[:, 3].clip(_LEAST_LEAD), terms[:, 3])
        terms[:, 5:8] = terms[:, [3, 0, 2]] * has_both[:, None]
        terms[:, 8] = np.log(max(terms[:, [2, 4]].any(axis=1).sum(), 1))
        return terms

    def log_odds(self, look: Look) -> np.ndarray:
        """(kinds,), against none of them. It is -inf for a kind of which nothing can be told."""
        terms = self.evidence(look)
        return np.where(terms[:, [2, 4]].any(axis=1), terms @ WEIGHTS, -np.inf)

    def to_bytes(self) -> bytes:
        parts: dict[str, Examples | Phrases] = {**self.examples}
        parts |= {"phrases": self.phrases} if self.phrases else {}
        arrays = {f"{name}.{key}": one for name, part in parts.items() for key, one in part._asdict().items()}
        np.savez(stored := io.BytesIO(), names=np.array(self.names, str), **arrays)
        return stored.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        with np.load(io.BytesIO(stored)) as arrays:
            parts: dict[str, list[np.ndarray]] = {}
            for key in arrays:
                parts.setdefault(key.partition(".")[0], []).append(arrays[key])
        names, phrases = parts.pop("names")[0].tolist(), parts.pop("phrases", None)
        examples = {name: Examples(*part) for name, part in parts.items()}
        return cls(names, examples, Phrases(*phrases) if phrases else None)


def chances(log_odds: np.ndarray) -> np.ndarray:
    """Each kind's probability. What is left of 1 is that of none of them."""
    return np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0))
