"""Choosing the log odds at which the probe may overrule the detector, by labels that it did not see."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rpca_cli.results.teaching.examples import Labelled

_MISS_COST = 3
# In standard deviations under the occupied frames' mean: where dropping may begin, and where it is safe.
_SAFETY, _BEYOND_DOUBT = 1.3, 4
# Moving a cut by 1 in log odds must gain as much as this many false alarms.
_STEPS, _STIFFNESS = np.array([0, 0.5, 1, 2]), 6
# To replace the model, it needs this area under the ROC curve, this lead, and so many events of each label.
_GOOD_AREA, _LEAD, _ENOUGH_EVENTS = 0.75, 0.05, 5
_LEAST_DROPPED = 3
# A cut that could not be tested keeps at most this share of the frames that the detector calls empty.
_UNPROVEN_SHARE = 0.05


@dataclass(frozen=True)
class Trial:
    """The labelled frames, each judged by a probe that was fitted without its group.

    logits: (frames,), NaN where no probe could be fitted.
    is_droppable: (frames,), true for a frame that shows nothing new.
    """

    labelled: Labelled
    logits: np.ndarray
    is_droppable: np.ndarray

    def cuts(self) -> tuple[float, float]:
        """The log odds over which a frame is occupied, and under which it is empty. Infinite means never."""
        labelled = self.labelled
        if min(len(logits) for logits in self._by_label) < 2:
            return np.inf, -np.inf
        # Labels on the model's mistakes alone cannot show what a change does to the frames that it has right.
        may_find = labelled.events(~labelled.occupied & ~labelled.false_alarms) >= 2 and labelled.missed.any()
        may_drop = labelled.events(labelled.occupied & ~labelled.missed) >= 2
        drops_below, gain = _best_cut(self._safe_cut(), -_STEPS, self._gain_of_dropping)
        dropped = labelled.events(self.is_droppable & ~labelled.occupied & (self.logits < drops_below))
        may_drop &= dropped >= (2 if self._is_the_better_judge() else _LEAST_DROPPED)
        if may_drop and self._is_the_better_judge():
            # A few labels may include none of the frames that the model misses.
            finds_from = drops_below if may_find else max(drops_below, self._middle())
            if gain + self._gain_of_finding(finds_from) >= 0:
                return finds_from, drops_below
        finds_from = self._finding_cut() if may_find else np.inf
        return finds_from, drops_below if may_drop and gain >= _LEAST_DROPPED else -np.inf

    def unproven_cut(self, calm: np.ndarray) -> float:
        """A cautious cut, for when too few missed frames were labelled to test one.

        calm: (n,), the log odds of unlabelled frames that the detector calls empty.
        """
        empties = self.logits[~self.labelled.occupied & ~self.labelled.false_alarms & ~np.isnan(self.logits)]
        return float(max(0, np.quantile(calm, 1 - _UNPROVEN_SHARE), empties.max(initial=0)))

    def areas(self) -> tuple[float, float]:
        """The probe's and the model's areas under the ROC curve. NaN counts as wrong."""
        occupied = self.labelled.occupied
        gaps = (scores[occupied, None] - scores[~occupied] for scores in (self.logits, self.labelled.scores))
        probe, model = (float(np.mean((gap > 0) + (gap == 0) / 2)) for gap in gaps)
        return probe, model

    @cached_property
    def _by_label(self) -> list[np.ndarray]:
        """The occupied frames' log odds, and the empty ones'."""
        occupied = self.labelled.occupied
        return [self.logits[sort & ~np.isnan(self.logits)] for sort in (occupied, ~occupied)]

    def _is_the_better_judge(self) -> bool:
        (probe, model), occupied = self.areas(), self.labelled.occupied
        events = min(self.labelled.events(occupied), self.labelled.events(~occupied))
        return events >= _ENOUGH_EVENTS and probe >= max(_GOOD_AREA, model + _LEAD)

    def _middle(self) -> float:
        return float(np.mean([logits.mean() for logits in self._by_label]))

    def _safe_cut(self) -> float:
        """A cut below nearly all occupied frames. It uses means and spreads, as errors are noisier."""
        occupied, empty = self._by_label
        deviation = np.sqrt((2 * occupied.var(ddof=1) + empty.var(ddof=1)) / 3)
        # A few occupied labels may leave out the faint visitors, who score just over the empty frames.
        over_empty = (0.1 + 0.4 * np.log(len(occupied))) * empty.std(ddof=1)
        cut = min(occupied.mean() - _SAFETY * deviation, empty.mean() + over_empty)
        return float(max(cut, min(self._middle(), occupied.mean() - _BEYOND_DOUBT * deviation)))

    def _finding_cut(self) -> float:
        cut, gain = _best_cut(self._middle(), _STEPS, self._gain_of_finding)
        return (
            cut
            if gain > 0 and self.labelled.events(self.labelled.missed & (self.logits > cut)) >= 2
            else np.inf
        )

    def _gain_of_finding(self, cut: float) -> int:
        found = (self.logits > cut) & ~self.labelled.frames.has_objects
        return int(np.where(self.labelled.occupied, _MISS_COST, -1)[found].sum())

    def _gain_of_dropping(self, cut: float) -> int:
        return int(
            np.where(self.labelled.occupied, -_MISS_COST, 1)[(self.logits < cut) & self.is_droppable].sum()
        )


def _best_cut(expected: float, steps: np.ndarray, gain_at: Callable[[float], int]) -> tuple[float, int]:
    """The best cut and its gain. A step from the `expected` cut has a cost, so it takes many labels."""
    cut = max(expected + steps, key=lambda cut: gain_at(cut) - _STIFFNESS * abs(cut - expected))
    return float(cut), gain_at(cut)
