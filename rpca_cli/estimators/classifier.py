"""`SubspaceClassifier`: `rpca categorise` on feature vectors."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from rpca_cli.estimators.fitting import SubspaceEstimator, checked_weights, distinct
from rpca_cli.models.categories.per_category import MOST_DEFAULT_RANK
from rpca_cli.models.eigenspace.matching import PixelMatcher
from rpca_cli.models.eigenspace.space import Eigenspace


class SubspaceClassifier(ClassifierMixin, SubspaceEstimator):
    """Learns a subspace for each class, and gives a sample the class of the nearest.

    Parameters
    ----------
    n_components : int or None
        The axes of each class, as far as it has samples for them, and always fewer than the features.
        None is all that the smallest class supports, up to 20 and to a quarter of the features.
    method : str
        A published method, as `rpca methods` lists them. `wpca` takes weights and NaN.
    params : dict or None
        The method's own parameters.
    plain : bool
        Use the Euclidean distance, in place of one that withstands outlying values.
    random_state : int, RandomState or None
        Seeds the methods that draw random numbers.

    Attributes
    ----------
    classes_ : (n_classes,), without those whose samples all have weight 0
    n_components_, n_features_in_, feature_names_in_
    """

    def __init__(
        self,
        n_components: int | None = None,
        method: str = "wpca",
        params: Mapping[str, str | float] | None = None,
        plain: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.method, self.params = n_components, method, params
        self.plain, self.random_state = plain, random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn scores on round clusters in a plane, which a line for each class cannot tell apart.
        tags.classifier_tags.poor_score = self.n_components is not None
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from X, (n_samples, n_features). Weights say how typical of its class each sample is."""
        rows, labels = self._rows(X, y, reset=True)
        check_classification_targets(labels)
        weights = checked_weights(sample_weight, len(rows))
        self.classes_ = np.unique(labels[weights > 0])
        members = [(labels == label) & (weights > 0) for label in self.classes_]
        supported = [len(distinct(rows[chosen])[0]) - 1 for chosen in members]
        default = min(MOST_DEFAULT_RANK, rows.shape[1] // 4, *supported)
        self.n_components_ = min(int(self.n_components or default), rows.shape[1] - 1)
        spaces = {
            str(place): self._space(rows[chosen], weights[chosen], min(self.n_components_, most))
            for place, (chosen, most) in enumerate(zip(members, supported, strict=True))
        }
        self._matcher = PixelMatcher(spaces, bool(self.plain))
        return self

    def _space(self, rows: np.ndarray, weights: np.ndarray, rank: int) -> Eigenspace:
        """At rank 0 a class is its mean, with one axis of zeros."""
        space = self._learnt(rows, weights, max(rank, 1)).space
        return space if rank else replace(space, components=0 * space.components, eigenvalues=np.zeros(1))

    def _distances(self, samples: ArrayLike) -> np.ndarray:
        return np.array([self._matcher.distances(row) for row in self._observations(samples)])

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Minus the distance to each class. For two classes, one column: how much nearer the second is."""
        scores = -self._distances(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class whose subspace is nearest to each sample."""
        nearest = self._distances(X).argmin(axis=1)
        return np.asarray(self.classes_[nearest])
