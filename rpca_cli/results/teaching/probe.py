"""A logistic regression on places, fitted to labels of whole frames through each frame's best places."""

from typing import NamedTuple, Self

import numpy as np

from rpca_cli.models.scene.features.descriptor import Places
from rpca_cli.results.teaching.examples import DescribedFrames, Labelled

# The prior's mean and spread: for the token, the model's margin, the recogniser's log odds and the bias.
_PRIOR_MEAN, _PRIOR_SPREAD = (0, 0.15, 0.3, 0), (5, 0.15, 0.15, 5)
_SUREST = 8
_WRONG_LABELS = 0.03


class Probe(NamedTuple):
    """weights: (384 + 3,), in the order of the prior."""

    weights: np.ndarray

    @classmethod
    def learn(cls, labelled: Labelled) -> Self:
        """Fit the weights. The occupied frames together weigh as much as the empty ones."""
        from scipy.optimize import minimize
        from scipy.special import expit

        frames, signs = labelled.frames, np.where(labelled.occupied, 1, -1)
        features = _features(frames.places)
        mean, spread = (
            np.repeat(one, (features.shape[1] - 3, 1, 1, 1)) for one in (_PRIOR_MEAN, _PRIOR_SPREAD)
        )
        shares = labelled.weights()
        totals = np.bincount(labelled.occupied, shares, minlength=2)
        shares *= np.sqrt(totals.prod()) / totals[labelled.occupied.astype(int)]

        def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
            logits = (features @ (mean + spread * steps).astype(np.float32)).astype(np.float64)
            pooled = _pooled(logits, frames)
            right = expit(signs * pooled)
            likelihood = _WRONG_LABELS + (1 - 2 * _WRONG_LABELS) * right
            slopes = -shares * signs * (1 - 2 * _WRONG_LABELS) * right * (1 - right) / likelihood
            by_place = slopes[frames.owners] * np.exp(logits - pooled[frames.owners])
            gradient = steps + spread * (by_place.astype(np.float32) @ features)
            return steps @ steps / 2 - shares @ np.log(likelihood), gradient

        # From a start at which half of the frames are called occupied, so that none looks like a wrong label.
        start = np.zeros(len(mean))
        start[-1] = -np.median(_pooled(features @ mean, frames)) / spread[-1]
        best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60, "ftol": 1e-5})
        return cls((mean + spread * best.x).astype(np.float32))

    def logits(self, frames: DescribedFrames) -> np.ndarray:
        """Each frame's log odds of being occupied."""
        return _pooled(_features(frames.places) @ self.weights, frames)


def _features(places: Places) -> np.ndarray:
    odds = np.column_stack([places.margins, places.recognised]).clip(-_SUREST, _SUREST)
    return np.column_stack([places.tokens, odds, np.ones(len(places), np.float32)])


def _pooled(logits: np.ndarray, frames: DescribedFrames) -> np.ndarray:
    return np.logaddexp.reduceat(logits, frames.starts)
