"""`RobustPCA`: any published method as a transformer."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from rpca_cli.api.arrays import ArraySource
from rpca_cli.estimators.fitting import SubspaceEstimator, checked_weights, repeated, unmasked
from rpca_cli.models.eigenspace.space import Eigenspace
from rpca_cli.solvers.catalogue import METHODS
from rpca_cli.solvers.online import Memory, Sample, step_share
from rpca_cli.solvers.ppca import infer
from rpca_cli.solvers.solve import resumed
from rpca_cli.solvers.subspace import Subspace, canonical

_FIRST_SAMPLES = 50


def _is_online(estimator: "RobustPCA") -> bool:
    return METHODS.get(str(estimator.method), METHODS["pca"]).updatable


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SubspaceEstimator):
    """Principal components of data with weights, missing values or outliers.

    Parameters
    ----------
    n_components : int or None
        The number of axes. None counts those that stand above the noise, up to 16.
    method : str
        A published method, as `rpca methods` lists them. `irls` takes weights, NaN and outlying values.
    params : dict or None
        The method's own parameters.
    random_state : int, RandomState or None
        Seeds the methods that draw random numbers.

    Attributes
    ----------
    mean_ : (n_features,)
    components_ : (n_components_, n_features), orthonormal, by falling variance
    explained_variance_ : (n_components_,), normalised by the number of samples or the sum of their weights
    noise_variance_ : the variance in each direction that the axes leave out
    rejected_ : (n_samples,), true for the samples of the last fit that were outliers as a whole
    n_components_, n_iter_, n_samples_seen_, n_features_in_, feature_names_in_
    """

    def __init__(
        self,
        n_components: int | None = None,
        method: str = "irls",
        params: Mapping[str, str | float] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.method, self.params = n_components, method, params
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from X, (n_samples, n_features). A method without weights takes whole numbers, as copies."""
        rows = self._rows(X, reset=True)
        if (self.n_components or 1) > len(rows):
            raise ValueError(f"n_components={self.n_components} is more than n_samples={len(rows)}")
        return self._fit(rows, checked_weights(sample_weight, len(rows)))

    def _fit(self, rows: np.ndarray, weights: np.ndarray) -> Self:
        if (self.n_components or 1) > rows.shape[1]:
            raise ValueError(f"n_components={self.n_components} is more than n_features={rows.shape[1]}")
        space, self.n_iter_, self.rejected_ = self._learnt(
            rows, weights, self.n_components and int(self.n_components)
        )
        self.n_samples_seen_ = len(rows)
        is_few = _is_online(self) and len(rows) < _FIRST_SAMPLES + space.rank
        self._first_samples = (rows.copy(), weights.copy()) if is_few else None
        self._adopt(space, space.noise_variance or _noise_variance(space, rows, weights))
        return self

    @available_if(_is_online)
    def partial_fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Go on learning, with `em`, `oja` or `xu-yuille`. The first 50 or so samples are fitted together."""
        is_first = not hasattr(self, "components_")
        rows = self._rows(X, reset=is_first)
        weights = checked_weights(sample_weight, len(rows))
        if is_first:
            return self._fit(rows, weights)
        if self._first_samples:
            return self._fit(
                np.vstack([self._first_samples[0], rows]), np.append(self._first_samples[1], weights)
            )
        method, params = self._checked_method()
        places = repeated(np.arange(len(rows)), weights, method, rows.shape[1])
        space = self._space
        unit = float(np.sqrt(space.eigenvalues.sum() / len(space.mean) + space.residual_scale**2))
        errors = np.zeros(0) if space.errors is None else space.errors / unit**2
        before = Memory(space.mean, space.components, space.eigenvalues / unit**2, space.counts, unit, errors)
        learner = resumed(method, params, before)
        for step, place in enumerate(places, self.n_samples_seen_):
            known = ~np.isnan(rows[place])
            sample = Sample(
                step, np.nan_to_num(rows[place]), None if known.all() else known.astype(np.float32)
            )
            learner.observe(sample, step_share(step, params["rate"], space.rank))
        after = learner.memory()
        axes = canonical(
            Subspace(after.mean, after.components.T, after.variances * unit**2, np.zeros((space.rank, 0)))
        )
        space = replace(
            space,
            mean=axes.mean,
            components=np.ascontiguousarray(axes.axes.T),
            eigenvalues=axes.eigenvalues,
            counts=after.counts,
            errors=None if space.errors is None else after.errors * unit**2,
        )
        self.n_samples_seen_ += len(places)
        squares = [np.square(space.project(row).residual).sum() for row in ArraySource(rows)]
        self.rejected_ = np.array(
            [learner.rejects(square * (space.residual_scale / unit) ** 2) for square in squares]
        )
        share = len(places) / self.n_samples_seen_
        noise = _noise_variance(space, rows, weights)
        self._adopt(space, self.noise_variance_ + share * (noise - self.noise_variance_))
        return self

    def _adopt(self, space: Eigenspace, noise_variance: float) -> None:
        self._space, self.noise_variance_ = space, noise_variance
        self.mean_, self.components_ = space.mean, space.components.astype(np.float64)
        self.explained_variance_ = space.eigenvalues.astype(np.float64)
        self.n_components_ = self._n_features_out = space.rank

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each sample's coefficients, from its known values. A robust method also leaves out its outliers."""
        return np.array([self._space.project(row).coefficients for row in self._observations(X)])

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """The samples that these coefficients, (n_samples, n_components_), stand for."""
        check_is_fitted(self)
        coefficients = check_array(unmasked(X, np.nan), dtype=np.float64)
        if coefficients.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {coefficients.shape[1]} columns, and there are {self.n_components_} components"
            )
        return np.asarray(coefficients @ self.components_ + self.mean_)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-likelihood of each sample's known values under probabilistic PCA. Outliers score low."""
        scores = []
        for row in self._observations(X):
            centred, known = self._space.centred(row)
            posterior = infer(
                self.components_.T,
                self.explained_variance_,
                self.noise_variance_,
                centred * np.float64(self._space.residual_scale),
                np.ones(len(centred)) if known is None else known,
            )
            scores.append(posterior.log_likelihood)
        return np.array(scores)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())


def _noise_variance(space: Eigenspace, rows: np.ndarray, weights: np.ndarray) -> float:
    """The squared residual per degree of freedom, or for a robust method the squared robust scale."""
    if space.robust:
        return space.residual_scale**2
    squares = [np.square(space.project(row).residual, dtype=np.float64).sum() for row in ArraySource(rows)]
    freedom = weights @ np.maximum((~np.isnan(rows)).sum(axis=1) - space.rank, 0)
    return max(float(weights @ squares / (freedom or 1)), 1e-2) * space.residual_scale**2
