from functools import cache

import numpy as np
import pytest

from rpca_cli.results.verify.bound import RISK, more_to_see, most_occupied

POPULATION = 120
bound = cache(most_occupied)


def bounds_along(occupied, trials=2000):
    """(trials, POPULATION + 1): the bound after each answer, in random orders."""
    frames = np.tile(np.arange(POPULATION) < occupied, (trials, 1))
    found = np.random.default_rng(occupied).permuted(frames, axis=1).cumsum(axis=1)
    table = np.zeros((POPULATION + 1, occupied + 1), int)
    for seen, count in {(seen + 1, count) for row in found.tolist() for seen, count in enumerate(row)}:
        table[seen, count] = bound(POPULATION, seen, count)
    return table[np.arange(1, POPULATION + 1), found]


@pytest.mark.parametrize("occupied", [1, 3, 10, 30])
def test_the_bound_covers_even_a_user_who_stops_as_soon_as_it_looks_good(occupied):
    # The worst user stops the moment that the bound is too low, which covers every other rule for stopping.
    is_ever_wrong = (bounds_along(occupied) < occupied).any(axis=1)
    assert RISK / 5 < is_ever_wrong.mean() <= RISK


def test_with_nothing_found_it_is_the_exact_bound_at_half_the_risk():
    def chance_of_none(occupied):
        return np.prod(1 - occupied / (1000 - np.arange(100)))

    assert most_occupied(1000, 100, 0) == 34
    assert chance_of_none(34) > RISK / 2 >= chance_of_none(35)


@pytest.mark.parametrize(
    ("sample", "most"), [((50, 0, 0), 50), ((50, 50, 3), 3), ((0, 0, 0), 0), ((5, 2, 2), 5)]
)
def test_the_bound_at_the_ends(sample, most):
    assert most_occupied(*sample) == most


@pytest.mark.parametrize(("population", "seen", "found", "wanted"), [(100_000, 40, 0, 1000), (300, 30, 2, 2)])
def test_it_asks_for_just_enough_further_frames(population, seen, found, wanted):
    enough = seen + more_to_see(population, seen, found, wanted)
    assert most_occupied(population, enough, found) <= wanted < most_occupied(population, enough - 1, found)
