"""The subspaces of descriptors, on unit vectors scattered about a few directions."""

import numpy as np
import pytest

from rpca_cli.models.categories.subspaces import NOISE_VARIANCE, fit, outlying_examples, squared_distances


def scattered(kind, count, seed=0):
    vectors = np.eye(80)[kind] + np.random.default_rng([kind, seed]).normal(0, 0.07, (count, 80))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def outlying(*examples):
    found = outlying_examples(examples, [np.ones(len(own)) for own in examples])
    return [np.flatnonzero(own).tolist() for own in found]


def test_the_distance_is_that_of_mahalanobis_under_the_weighted_moments():
    examples, weights, new = scattered(0, 6), np.array([1, 2, 0, 1, 5, 1.0]), scattered(0, 3, seed=1)
    moments = (examples.T * weights) @ examples / weights.sum()
    expected = np.diag(new @ np.linalg.inv(np.eye(80) + moments / NOISE_VARIANCE) @ new.T)
    learnt = fit(examples, weights, 20)
    assert len(learnt.eigenvalues) == 5
    assert squared_distances(learnt.axes.T, learnt.eigenvalues, new) == pytest.approx(expected, abs=1e-5)
    assert squared_distances(learnt.axes.T, learnt.eigenvalues, examples[:2], plain=True).max() < 1e-5


def test_wrongly_sorted_examples_and_strangers_are_rejected_and_no_others():
    twins = scattered(1, 1, seed=1).repeat(2, axis=0)
    first, second = np.vstack([scattered(0, 12), twins]), np.vstack([scattered(2, 1), scattered(1, 8)])
    assert outlying(first, second) == [[12, 13], [0]]
    assert outlying(scattered(0, 12), scattered(1, 4), scattered(2, 1)) == [[], [], []]


def test_a_category_of_two_looks_keeps_both():
    assert outlying(np.vstack([scattered(0, 12), scattered(1, 4)]), scattered(2, 8)) == [[], []]
