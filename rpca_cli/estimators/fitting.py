"""What both estimators share: their parameters, their input, and learning a subspace from weighted rows."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rpca_cli.api.arrays import ArraySource, is_masked
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.records import LearnSettings, Observation, silent
from rpca_cli.models.eigenspace.learning import learn_eigenspace
from rpca_cli.models.eigenspace.space import Eigenspace
from rpca_cli.solvers.catalogue import FRAME_WEIGHTS, METHODS, MISSING, Method, methods_that_take

_MOST_REPEATED_VALUES = 100_000_000


class Fit(NamedTuple):
    """`rejected` is true for each row that the method found to be an outlier as a whole."""

    space: Eigenspace
    iterations: int
    rejected: np.ndarray


class SubspaceEstimator(BaseEstimator):
    """A subclass sets these four in its constructor. NaN is allowed where the method takes missing values."""

    n_components: int | None
    method: str
    params: Mapping[str, str | float] | None
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = MISSING in METHODS.get(str(self.method), METHODS["pca"]).takes
        return tags

    def _checked_method(self) -> tuple[Method, dict[str, Any]]:
        """The method, and all its parameters."""
        if not isinstance(self.method, str) or self.method not in METHODS:
            raise ValueError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}")
        if self.n_components is not None and not (
            isinstance(self.n_components, Integral) and self.n_components > 0
        ):
            raise ValueError(f"n_components must be None or a whole number from 1, not {self.n_components!r}")
        given = {} if self.params is None else self.params
        if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
            raise ValueError(f"params must be None or a dict by name, not {given!r}")
        with _as_value_error():
            return METHODS[self.method], METHODS[self.method].completed(given)

    def _rows(self, samples: ArrayLike, y: Any = "no_validation", *, reset: bool) -> Any:
        """As `validate_data`: the samples in float64, with `y` if it is given."""
        method, _ = self._checked_method()
        if np.ma.is_masked(y):
            raise ValueError("y has masked values; leave out the samples whose class is unknown")
        checked = validate_data(
            self, unmasked(samples, np.nan), y, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"
        )
        if (
            MISSING not in method.takes
            and np.isnan(checked[0] if isinstance(checked, tuple) else checked).any()
        ):
            raise ValueError(
                f"X contains NaN or masked values, which {method.name} cannot take; "
                f"use one of: {methods_that_take(MISSING)}"
            )
        return checked

    def _observations(self, samples: ArrayLike) -> Iterator[Observation]:
        check_is_fitted(self)
        rows = self._rows(samples, reset=False)
        with _as_value_error():
            yield from ArraySource(rows)

    def _learnt(self, rows: np.ndarray, weights: np.ndarray, rank: int | None) -> Fit:
        method, params = self._checked_method()
        is_ordered = params.get("inner") == "smooth" or (
            method.name == "mppca-smooth" and np.isnan(rows).any()
        )
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        first, group = (np.arange(len(rows)),) * 2 if is_ordered else distinct(rows)
        totals = np.bincount(group, weights)
        order = np.flatnonzero(totals)
        order = order if is_ordered else np.random.default_rng(seed).permutation(order)
        if FRAME_WEIGHTS not in method.takes:
            order = repeated(order, totals[order], method, rows.shape[1])
        # The solvers want more samples than axes, and repeating them all changes no subspace.
        order = np.tile(order, (rank or 1) // len(order) + 1)
        with _as_value_error():
            space, account = learn_eigenspace(
                ArraySource(rows[first[order]]),
                LearnSettings(method.name, rank, params, seed=seed),
                totals[order] if FRAME_WEIGHTS in method.takes else None,
                silent,
            )
        if not account["converged"]:
            message = f"{method.name} did not converge in {account['iterations']} iterations"
            warnings.warn(f"{message}; raise params['max_iterations']", ConvergenceWarning, stacklevel=3)
        return Fit(space, account["iterations"], np.isin(group, order[account["rejected_frames"]]))


def unmasked(given: Any, value: float) -> Any:
    """With `value` for whatever is masked. scikit-learn would drop the mask and use what lies under it."""
    return np.ma.filled(np.ma.asarray(given).astype(np.float64), value) if is_masked(given) else given


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the distinct rows, sorted by value, and each row's place among those.

    Learning from these makes a weight of 2 exactly two copies, for every method.
    """
    values = np.ascontiguousarray(np.where(np.isnan(rows), np.inf, rows))
    whole = values.view(np.dtype((np.void, values.strides[0]))).ravel()
    _, first, group = np.unique(whole, return_index=True, return_inverse=True)
    return first, group


def repeated(places: np.ndarray, weights: np.ndarray, method: Method, length: int) -> np.ndarray:
    """Each place as often as its weight says, for a method that has no weights of its own."""
    if (weights % 1).any() or (weights.sum() - len(weights)) * length > _MOST_REPEATED_VALUES:
        raise ValueError(
            f"{method.name} takes only small whole numbers as sample_weight, which count as copies; "
            f"for any weights use one of: {methods_that_take(FRAME_WEIGHTS)}"
        )
    return np.repeat(places, weights.astype(int))


def checked_weights(given: ArrayLike | None, count: int) -> np.ndarray:
    weights = np.ones(count) if given is None else np.full(count, given) if np.isscalar(given) else given
    weights = check_array(unmasked(weights, 0), ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(count,)}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must not be negative, and the weights must not all be zero")
    return weights


@contextmanager
def _as_value_error() -> Iterator[None]:
    """Our errors as scikit-learn's users expect them, with its words for the options."""
    try:
        yield
    except (InputError, UsageError) as error:
        message = str(error).replace("--rank", "n_components").replace("--param ", "the parameter ")
        raise ValueError(message) from error
