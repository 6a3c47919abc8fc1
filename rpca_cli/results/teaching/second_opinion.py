"""The probe as a second opinion on the model's verdicts and scores."""

from typing import NamedTuple, Self

import numpy as np

from rpca_cli.results.teaching.cuts import Trial
from rpca_cli.results.teaching.examples import DescribedFrames, Labelled, nearest, spread
from rpca_cli.results.teaching.nuisances import SURE_VISITOR, lists_all_objects
from rpca_cli.results.teaching.probe import Probe

_MOST_LABELS, _MOST_SCENERY = 400, 1024
_LEAST_OF_EACH = 3
# An object is familiar if its token has this cosine with one that the labels account for.
FAMILIAR = 0.42


class SecondOpinion(NamedTuple):
    """A frame is occupied over `finds_from`, and empty under `drops_below` if it shows only `scenery`.

    `weights` are the probe's. scenery: (n, 384), the tokens of empty frames. `ranks` is true if the probe
    orders frames better than the model.
    """

    weights: np.ndarray
    scenery: np.ndarray
    finds_from: float = np.inf
    drops_below: float = -np.inf
    ranks: bool = False

    @classmethod
    def learn(cls, labelled: Labelled, unlabelled: DescribedFrames) -> Self | None:
        """Returns None unless the probe improves on the detector's verdicts or scores."""
        labelled, calm = _thinned(labelled), unlabelled[~unlabelled.has_objects]
        has_empties = np.count_nonzero(~labelled.occupied) >= _LEAST_OF_EACH
        # Most frames that the model calls empty are, so they can stand in for that label.
        shown = labelled if has_empties else labelled.with_empty(calm)
        if shown.occupied.all() or not shown.occupied.any():
            return None
        probe = Probe.learn(shown)
        trial = Trial(shown, *_held_out(shown))
        finds_from, drops_below = trial.cuts()
        if finds_from == np.inf and labelled.missed.any() and len(calm):
            given = Trial(labelled, trial.logits[: len(labelled)], trial.is_droppable[: len(labelled)])
            finds_from = given.unproven_cut(probe.logits(calm))
        area, models_area = trial.areas()
        ranks = has_empties and labelled.events(labelled.occupied) >= _LEAST_OF_EACH and area > models_area
        if finds_from == np.inf and drops_below == -np.inf and not ranks:
            return None
        scenery = _scenery(shown)[: None if drops_below > -np.inf else 0]
        return cls(probe.weights, scenery, finds_from, drops_below, bool(ranks))

    def on(self, frames: DescribedFrames) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each frame's log odds, and whether to call it occupied, or empty, whatever the model said."""
        logits = Probe(self.weights).logits(frames)
        is_dropped = (logits < self.drops_below) & _is_droppable(frames, self.scenery)
        return logits, logits > self.finds_from, is_dropped


def _thinned(labelled: Labelled) -> Labelled:
    """An even sample of each label, small enough to be learnt in a moment."""
    chosen = np.zeros(len(labelled), bool)
    for sort in labelled.occupied, ~labelled.occupied:
        chosen[spread(np.flatnonzero(sort), _MOST_LABELS)] = True
    return labelled[chosen]


def _held_out(labelled: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's log odds, and `_is_droppable`, without its group. NaN if that leaves one label."""
    logits, is_droppable = np.full(len(labelled), np.nan), np.zeros(len(labelled), bool)
    for fold in labelled.folds():
        rest = labelled[~fold]
        if rest.occupied.any() and not rest.occupied.all():
            logits[fold] = Probe.learn(rest).logits(labelled.frames[fold])
            is_droppable[fold] = _is_droppable(labelled.frames[fold], _scenery(rest))
    return logits, is_droppable


def _scenery(labelled: Labelled) -> np.ndarray:
    """(n, 384), tokens of the frames labelled empty. Up to half are of their false objects."""
    places = labelled.frames[~labelled.occupied].places
    chosen = [
        spread(np.flatnonzero(sort), _MOST_SCENERY // 2) for sort in (places.is_object, ~places.is_object)
    ]
    return places.tokens[np.concatenate(chosen)]


def _is_droppable(frames: DescribedFrames, scenery: np.ndarray) -> np.ndarray:
    """Which frames have only objects like `scenery`. A parcel or a bear that no label showed must stay."""
    places = frames.places
    stays = places.is_object.copy()
    stays[stays] = (nearest(places.tokens[stays], scenery) < FAMILIAR) | (
        places.recognised[stays] > SURE_VISITOR
    )
    return frames.has_objects & lists_all_objects(frames) & (frames.count(stays) == 0)
