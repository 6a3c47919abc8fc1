"""Things that raised false alarms, recognised again by their look."""

from typing import NamedTuple, Self

import numpy as np

from rpca_cli.models.scene.features.descriptor import MOST_PLACES, Places
from rpca_cli.results.teaching.examples import DescribedFrames, Labelled, some_of, spread

_MOST_KEPT = 512
# Cosines of tokens: one thing in two frames, and the same with hardly a change.
_SAME_THING, _UNCHANGED = 0.78, 0.88
# Boxes are alike if neither side is this many times the other's.
_SIZE_RATIO = 1.7
# Intersection over union. A statue keeps its box, and the next animal on the same path does not.
_SAME_BOX = 0.75
_REPEATED = 3
# The recogniser's log odds for what may be a visitor, and for what surely is.
_MAYBE_VISITOR, SURE_VISITOR = -1.0, 3.0
# A thing is forgotten if it would silence more than one occupied frame for so many false alarms.
_ALARMS_PER_LOSS = 10


class Nuisances(NamedTuple):
    """The objects of false alarms. As in `Places`, with the number of each one's frame and group."""

    tokens: np.ndarray
    boxes: np.ndarray
    recognised: np.ndarray
    owners: np.ndarray
    groups: np.ndarray

    @classmethod
    def learn(cls, labelled: Labelled) -> Self:
        """Keep the false alarms' objects, except those whose like was labelled `occupied`."""
        alarms, visits = labelled.frames[labelled.false_alarms], labelled.frames[labelled.occupied]
        chosen = spread(np.flatnonzero(alarms.places.is_object), _MOST_KEPT)
        kept, owners = some_of(alarms.places, chosen), alarms.owners[chosen]
        things = cls(
            kept.tokens, kept.boxes, kept.recognised, owners, labelled.groups[labelled.false_alarms][owners]
        )
        lost = visits[things.silence(visits)].places
        losses = things._resemble(some_of(lost, lost.is_object)).sum(0)
        gains = things._resemble(some_of(alarms.places, alarms.places.is_object)).sum(0)
        return cls(*(array[_ALARMS_PER_LOSS * losses <= gains] for array in things))

    def silence(self, frames: DescribedFrames) -> np.ndarray:
        """Which frames have objects, all of them known nuisances."""
        places = frames.places
        unknown = places.is_object.copy()
        if len(self.tokens):
            unknown[places.is_object] = ~self._know(some_of(places, places.is_object))
        return frames.has_objects & lists_all_objects(frames) & (frames.count(unknown) == 0)

    def _know(self, objects: Places) -> np.ndarray:
        """Which objects are known nuisances. A label can be a slip, so a likely visitor takes several."""
        alike = self._resemble(objects)
        centres = [boxes[:, :2] + boxes[:, 2:] / 2 for boxes in (objects.boxes, self.boxes)]
        there = alike & (np.abs(centres[0][:, None] - centres[1]) <= 0.6 * self.boxes[:, 2:]).all(-1)
        unchanged = there & (objects.tokens @ self.tokens.T >= _UNCHANGED)
        # A visitor that is half hidden is still known as one by the frames that it resembles.
        recognised = np.maximum(objects.recognised, np.where(alike, self.recognised, -np.inf).max(1))
        return np.select(
            [recognised < _MAYBE_VISITOR, recognised < SURE_VISITOR],
            [unchanged.any(1) | _is_repeated(alike, self.owners), _is_repeated(there, self.owners)],
            _is_repeated(unchanged & (_overlaps(objects.boxes, self.boxes) >= _SAME_BOX), self.groups),
        )

    def _resemble(self, objects: Places) -> np.ndarray:
        """(objects, nuisances): alike in look and size."""
        sides, known = objects.boxes[:, None, 2:], self.boxes[:, 2:]
        is_sized = (np.maximum(sides, known) <= _SIZE_RATIO * np.minimum(sides, known)).all(-1)
        return is_sized & (objects.tokens @ self.tokens.T >= _SAME_THING)


def _overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Intersection over union, (boxes, others). Both are (n, 4): x, y, width and height."""
    starts, sides = boxes[:, None, :2], boxes[:, None, 2:]
    ends = np.minimum(starts + sides, others[:, :2] + others[:, 2:])
    shared = (ends - np.maximum(starts, others[:, :2])).clip(0).prod(-1)
    return shared / (sides.prod(-1) + others[:, 2:].prod(-1) - shared + 1e-9)


def _is_repeated(matches: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Which objects match in several frames, or events. matches: (objects, n). sources: (n,)."""
    order = np.argsort(sources)
    starts = np.unique(sources[order], return_index=True)[1]
    return np.maximum.reduceat(matches[:, order], starts, axis=1).sum(1) >= _REPEATED


def lists_all_objects(frames: DescribedFrames) -> np.ndarray:
    """Which frames' descriptors hold all their objects. In the others, a visitor may have been left out."""
    return frames.count(frames.places.is_object) < MOST_PLACES // 2
