"""Properties that hold for any data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpca_cli.solvers.catalogue import FRAME_WEIGHTS, PIXEL_WEIGHTS
from rpca_cli.solvers.least_squares import solve_columns, solve_rows
from rpca_cli.solvers.statistics import weighted_median
from tests.subspaces import degrees, learn, planted, taking

quick = settings(max_examples=8, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)


@pytest.mark.parametrize("method", ["twpca", "wpca", "gsvd", "criss-cross"])
@quick
@given(seeds, st.integers(6, 20), st.integers(4, 30))
def test_weight_two_is_two_copies(method, seed, count, length):
    vectors, _ = planted(count, length, noise=0.2, seed=seed)
    copies = np.random.default_rng(seed).integers(1, 4, count)
    weighted, copied = learn(vectors, method, frame_weights=copies), learn(vectors.repeat(copies, 0), "pca")
    assert weighted.mean == pytest.approx(copied.mean, abs=1e-4)
    assert weighted.eigenvalues == pytest.approx(copied.eigenvalues, rel=1e-3)
    assert weighted.components == pytest.approx(copied.components, abs=2e-3)


@pytest.mark.parametrize("variant", taking(FRAME_WEIGHTS))
@quick
@given(seeds)
def test_a_frame_of_weight_zero_might_as_well_be_absent(variant, seed):
    vectors, _ = planted(14, 10, noise=0.1, seed=seed)
    vectors[0] *= 1000
    weighted = learn(vectors, variant, frame_weights=np.arange(14) > 0)
    assert weighted.components == pytest.approx(learn(vectors[1:], variant).components, abs=1e-5)
    assert len(weighted.coefficients) == 14


@pytest.mark.parametrize("variant", taking(PIXEL_WEIGHTS))
@quick
@given(seeds, st.sampled_from([2.0**-60, 1, 2.0**60]))
def test_only_relative_weights_count_and_weight_zero_hides_a_value(variant, seed, factor):
    vectors, _ = planted(14, 10, noise=0.1, seed=seed)
    rng = np.random.default_rng(seed)
    shape = (10,) if variant == "gsvd" else vectors.shape
    weights = rng.uniform(0.2, 1, shape) * (rng.random(shape) > 0.15)
    changed = learn(np.where(weights > 0, vectors, -1e6), variant, pixel_weights=weights * factor)
    assert changed.components == pytest.approx(
        learn(vectors, variant, pixel_weights=weights).components, abs=1e-5
    )


@quick
@given(seeds)
def test_three_routes_to_separable_weights_agree(seed):
    vectors, _ = planted(16, 12, noise=0.2, seed=seed)
    rng = np.random.default_rng(seed)
    weights = {"pixel_weights": rng.uniform(0.05, 1, 12), "frame_weights": rng.uniform(0.05, 1, 16)}
    exact = learn(vectors, "gsvd", **weights)
    for variant in ("wpca start=random tolerance=0", "criss-cross start=random tolerance=0"):
        assert degrees(learn(vectors, variant, **weights), exact.components) < 0.1


@quick
@given(seeds, st.integers(1, 5))
def test_the_core_is_weighted_least_squares(seed, rank):
    rng = np.random.default_rng(seed)
    design, offset = rng.normal(size=(30, rank)), rng.normal(size=30).astype(np.float32)
    targets, weights = rng.normal(size=(30, 4)).astype(np.float32), rng.random((30, 4), np.float32)
    roots = np.sqrt(weights.T)
    exact = [
        np.linalg.lstsq(design * w[:, None], x * w)[0] for x, w in zip(targets.T - offset, roots, strict=True)
    ]
    assert solve_rows(design, targets.T - offset, weights.T) == pytest.approx(np.array(exact), abs=1e-4)
    assert pytest.approx(np.array(exact), abs=1e-4) == solve_columns(design, targets, weights, offset).T


@quick
@given(seeds, st.integers(1, 40))
def test_the_weighted_median_minimises_absolute_error(seed, count):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(5, count)).round(1).astype(np.float32)
    weights = rng.random((5, count), np.float32)
    costs = (np.abs(values[:, None] - values[..., None]) * weights[:, None]).sum(axis=2)
    reached = (np.abs(values - weighted_median(values, weights)[:, None]) * weights).sum(axis=1)
    assert reached == pytest.approx(costs.min(axis=1), abs=1e-5)
