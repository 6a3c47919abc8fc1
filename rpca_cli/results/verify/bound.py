"""An upper bound on the occupied frames in a population, from a random sample drawn without replacement.

It holds at every size of the sample at once, so the user may stop whenever it looks good.

With K occupied frames, the number found among the first n is hypergeometric. Having found x, K is ruled out
if x or fewer has a probability of at most RISK / ((x + 1)(x + 2)). For each x that can only happen when the
(x + 1)th occupied frame comes late, which has at most that probability, and these add up to RISK.
"""

from bisect import bisect_left

import numpy as np
from scipy.special import gammaln

RISK = 0.05


def most_occupied(population: int, seen: int, found: int) -> int:
    """The most occupied frames that the population may hold, including the `found` among the `seen`."""
    possible = range(found, population - seen + found + 1)
    risk = RISK / ((found + 1) * (found + 2))
    ruled_out = bisect_left(
        possible, True, key=lambda occupied: _chance_of_at_most(found, population, occupied, seen) <= risk
    )
    return possible[ruled_out - 1]


def more_to_see(population: int, seen: int, found: int, wanted: int) -> int:
    """How many more frames bring `most_occupied` down to `wanted`, if none of them is occupied."""
    sizes = range(seen, population + 1)
    return bisect_left(sizes, True, key=lambda size: most_occupied(population, size, found) <= wanted)


def _chance_of_at_most(found: int, population: int, occupied: int, seen: int) -> float:
    """The hypergeometric distribution function. scipy.stats would take a second to import."""
    counts = np.arange(max(0, seen - population + occupied), found + 1)
    ways = _log_choose(occupied, counts) + _log_choose(population - occupied, seen - counts)
    return float(np.exp(ways - _log_choose(population, seen)).sum())


def _log_choose(total: int, chosen: np.ndarray | int) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)
