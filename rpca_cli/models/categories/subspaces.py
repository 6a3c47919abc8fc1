"""A weighted subspace of descriptors for each category, and the examples that were wrongly sorted.

Descriptors are unit vectors, so a subspace passes through the origin. The distance d is Mahalanobis's under
probabilistic PCA with a fixed noise variance σ²: an axis of eigenvalue λ explains λ / (λ + σ²) of a
descriptor's part along it.
"""

from collections.abc import Sequence

import numpy as np

from rpca_cli.solvers.pca import weighted_pca
from rpca_cli.solvers.subspace import Subspace, canonical

NOISE_VARIANCE = 0.1
_ROUNDS = 3
_FEWEST_TO_REJECT_FROM = 4
# An example is rejected if the rest of its category explain less of it than these shares of what
# another category does, or of what they explain of the median example.
_OF_ANOTHER, _OF_MEDIAN = 0.7, 0.5


def fit(descriptors: np.ndarray, weights: np.ndarray, rank: int) -> Subspace:
    """Algorithm 1 about the origin, for descriptors (N, D) and weights (N,). The rank is at most N."""
    rank = min(rank, int(np.count_nonzero(weights)), descriptors.shape[1])
    origin = np.zeros(descriptors.shape[1], np.float32)
    return canonical(weighted_pca(descriptors.T, origin, weights / weights.max(), rank))


def outlying_examples(examples: Sequence[np.ndarray], weights: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each category, which of its examples (N, D) were wrongly sorted or show nothing like the rest.

    As in the first stage of Algorithm 5, whole frames are rejected and the subspaces are learnt again.
    Fewer than half of a category are ever rejected.
    """
    everything = np.vstack(examples).astype(np.float64)
    owners = np.repeat(np.arange(len(examples)), [len(each) for each in examples])
    given, rejected = np.concatenate(weights), np.zeros(len(everything), bool)
    members = [owners == category for category in range(len(examples))]
    for _ in range(_ROUNDS):
        explained = np.stack([_explained(everything, given * (member & ~rejected)) for member in members])
        for category, member in enumerate(members):
            counted = member & (given > 0)
            by_rest, by_another = explained[category, counted], np.delete(explained, category, 0)[:, counted]
            least = np.maximum(_OF_ANOTHER * by_another.max(axis=0), _OF_MEDIAN * np.median(by_rest))
            odd = by_rest < least
            rejected[counted] = odd & (len(odd) >= _FEWEST_TO_REJECT_FROM and odd.mean() < 0.5)
    return [rejected[member] for member in members]


def _explained(descriptors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """1 − d² for each descriptor, from the subspace of the weighted ones other than itself."""
    shares, used = weights / weights.sum() / NOISE_VARIANCE, weights > 0
    _, values, axes = np.linalg.svd(descriptors[used] * np.sqrt(shares[used, None]), full_matrices=False)
    moments = np.square(values)
    explained = np.square(descriptors @ axes.T) @ (moments / (moments + 1))
    squares = (np.square(descriptors).sum(axis=1) - explained).clip(0)
    # Sherman and Morrison's formula takes each one's own term out of the moments.
    return 1 - squares / (1 - shares * squares)
