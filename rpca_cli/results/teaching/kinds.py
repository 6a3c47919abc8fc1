"""Naming what is in a frame, from the frames whose kind the user gave."""

from typing import NamedTuple, Self

import numpy as np

from rpca_cli.results.teaching.examples import DescribedFrames, Labelled, spread

_MOST_KEPT = 1024
_SHARPNESS, _RIDGE = 2.0, 0.3
# A kind weighs no more than this many frames, so that the commonest does not get every doubtful one.
_MOST_WEIGHT = 4
# The confidence is one half where the best kind has this vote, or this lead over the next.
_VOTE, _LEAD = 0.3, 0.05
# Or this cosine with its nearest example, if 1, 2, 3 or more kinds are known. Few give the vote no rivals.
_RESEMBLES = 0.68, 0.55, 0.45, 0.3
_CUTS, _LEAST_PRECISION = (0.5, 0.6, 0.7, 0.8, 0.9, 0.97), 0.8


class Kinds(NamedTuple):
    """Kernel ridge regression. tokens: (n, 384). kinds: (n,), indices of `names`. duals: (n, len(names)).

    A kind is given from a confidence of `cut`.
    """

    names: np.ndarray
    tokens: np.ndarray
    kinds: np.ndarray
    duals: np.ndarray
    cut: float = _CUTS[0]

    @classmethod
    def learn(cls, labelled: Labelled) -> Self | None:
        """None if no kind was given, or if held-out events get theirs wrong however sure it is."""
        chosen, names = np.zeros(len(labelled), bool), np.setdiff1d(labelled.kinds, [""])
        for name in names:
            chosen[spread(np.flatnonzero(labelled.kinds == name), max(_MOST_KEPT // len(names), 4))] = True
        if not chosen.any():
            return None
        labelled = labelled[chosen]
        confidences, is_right = cls._held_out(labelled)
        for cut in _CUTS:
            # Four right answers are assumed, so that one slip among a few labels blanks nothing.
            if (np.sum(is_right[confidences >= cut]) + 4) / (
                np.sum(confidences >= cut) + 4
            ) >= _LEAST_PRECISION:
                return cls._fitted(labelled)._replace(cut=cut)
        return None

    def of(self, frames: DescribedFrames) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's kind and its confidence; blank and 0 where it is unsure."""
        cosines = _subjects(frames) @ self.tokens.T
        votes = _kernel(cosines) @ self.duals
        best = votes.argmax(1)
        second, first = np.sort(np.pad(votes, ((0, 0), (1, 0))))[:, -2:].T
        closest = np.where(self.kinds == best[:, None], cosines, -1).max(1)
        enough = _RESEMBLES[min(len(self.names), len(_RESEMBLES)) - 1]
        slack = np.min([first - _VOTE, 1.5 * (first - second - _LEAD), 2 * (closest - enough)], 0)
        confidences = 0.5 + np.tanh(5 * slack) / 2
        is_sure = confidences >= self.cut
        return np.where(is_sure, self.names[best], ""), confidences * is_sure

    @classmethod
    def _fitted(cls, labelled: Labelled) -> Self:
        names, kinds = np.unique(labelled.kinds, return_inverse=True)
        tokens = _subjects(labelled.frames)
        gram = _kernel(tokens @ tokens.T) + np.diag(
            _RIDGE * np.maximum(np.bincount(kinds) / _MOST_WEIGHT, 1)[kinds]
        )
        duals = np.linalg.solve(gram, np.eye(len(names))[kinds])
        return cls(names, tokens, kinds, duals.astype(np.float32))

    @classmethod
    def _held_out(cls, labelled: Labelled) -> tuple[np.ndarray, np.ndarray]:
        """Each frame's confidence and whether it is right; 0 for a kind that only its group shows."""
        confidences, is_right = np.zeros(len(labelled)), np.zeros(len(labelled), bool)
        for fold in labelled.folds():
            tested = fold & np.isin(labelled.kinds, labelled.kinds[~fold])
            if tested.any():
                kinds, confidences[tested] = cls._fitted(labelled[~fold]).of(labelled.frames[tested])
                is_right[tested] = kinds == labelled.kinds[tested]
        return confidences, is_right


def _subjects(frames: DescribedFrames) -> np.ndarray:
    """(frames, 384): the mean of each frame's tokens, weighted to large objects that look like visitors."""
    places = frames.places
    sizes = np.where(places.is_object, (60 * np.sqrt(places.boxes[:, 2:].prod(1))).clip(3), 1)
    weights = sizes * np.exp(places.recognised.clip(-8, 8) / 2)
    sums = np.add.reduceat(places.tokens * weights[:, None], frames.starts)
    return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)


def _kernel(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (cosines - 1))
