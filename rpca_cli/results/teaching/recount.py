"""Whether a colony's filter counts better than the detector, and a frame's objects when it does."""

import io
from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from rpca_cli.core.records import Blob
from rpca_cli.core.sequence.boxes import Box, overlap, share_inside
from rpca_cli.models.scene.features.descriptor import Places
from rpca_cli.results.teaching.colony import Colony, CountedFrame, count_errors
from rpca_cli.results.teaching.examples import nearest, spread
from rpca_cli.results.teaching.nuisances import SURE_VISITOR
from rpca_cli.results.teaching.second_opinion import FAMILIAR

_LEAST_FRAMES, _LEAST_OCCUPIED, _LEAST_WRONG = 6, 3, 3
# Labels without a count say less, so it takes more of them.
_LEAST_UNCOUNTED = 6
# It is tried if the detector errs by this much a frame, and used if it makes this share of the errors.
_WORTH_TRYING, _SHARE_OF_ERRORS = 0.2, 0.7
# A colony's members cover at most this many cells of the grid. A sure visitor of this width is not one.
_MOST_CELLS, _WIDEST = 12, 0.12
_MOST_KNOWN = 512
# A small object that the detector has found needs only this share of the filter's cut.
_SECONDED = 0.8


class Detected(NamedTuple):
    """What the detector made of a frame of this width and height."""

    blobs: Sequence[Blob]
    descriptor: bytes
    width: int
    height: int

    def box_of(self, blob: Blob) -> Box:
        return blob.x / self.width, blob.y / self.height, blob.width / self.width, blob.height / self.height


class Tallied(NamedTuple):
    """A frame in which the user sees from `least` to `most` objects. Frames of one visit share `group`."""

    detected: Detected
    least: int
    most: float
    group: int


class Recount(NamedTuple):
    """A `colony`, and the tokens, (n, 384), of what the detector saw in the frames that the user counted."""

    colony: Colony
    known: np.ndarray
    object_class: str

    @classmethod
    def learn(
        cls,
        tallied: Sequence[Tallied],
        frames: Sequence[CountedFrame],
        watched: np.ndarray,
        object_class: str,
    ) -> tuple[Self | None, str]:
        """None unless it beats the detector on labels that were held out. With it comes a line on that."""
        colony, held_out = Colony.learn(frames, watched)
        counts = []
        for frame, scores in zip(tallied, held_out, strict=True):
            unseen = cls(colony, _known([one for one in tallied if one.group != frame.group]), object_class)
            counts.append(len(unseen.objects(frame.detected, scores)))
        least, most, before = _counts(tallied)
        # Labels may have been given to the detector's mistakes alone, so it must also beat a fixed guess.
        rivals = [before, *(np.full(len(least), guess) for guess in {0, *least})]
        error, *others = (count_errors(np.array(one), least, most).sum() for one in (counts, *rivals))
        said = _said(np.array(counts), before, least, most)
        if _usual_cells(held_out[least > 0], colony.cut) > _MOST_CELLS:
            return None, ""
        if error > _SHARE_OF_ERRORS * min(others):
            return None, f"keeps the detector's counts, as its own were not clearly better ({said})"
        return cls(colony, _known(tallied), object_class), f"counts small objects itself ({said})"

    def objects(self, detected: Detected, scores: np.ndarray) -> list[Blob]:
        """The members, and those of the detector's objects that may be one or that no label accounts for."""
        members, kept, strangers = self.colony.members(scores), list[Blob](), self._strangers(detected)
        for blob in detected.blobs:
            box = detected.box_of(blob)
            if blob in strangers or (
                box[2] <= _WIDEST and _highest(scores, box) > _SECONDED * self.colony.cut
            ):
                others = [one for one in members if not _coincide(one[0].tolist(), box)]
                # The detector's outline is the better one, unless it is around several.
                if len(members) - len(others) < 2:
                    members, kept = others, [*kept, blob]
        for place, score in members:
            x, y, width, height = (round(one) for one in place * (2 * (detected.width, detected.height)))
            area = max(round(0.6 * width * height), 1)
            kept.append(Blob(x, y, width or 1, height or 1, area, round(score, 4), self.object_class))
        return kept

    def _strangers(self, detected: Detected) -> list[Blob]:
        """A fox among the gulls, or a parcel: a sure visitor, or something unlike all that was counted."""
        places = Places.from_bytes(detected.descriptor)
        is_strange = (nearest(places.tokens, self.known) < FAMILIAR) | (places.recognised > SURE_VISITOR)
        boxes = places.boxes[is_strange & places.is_object].tolist()
        return [
            blob for blob in detected.blobs if any(overlap(detected.box_of(blob), box) > 0.5 for box in boxes)
        ]

    def to_bytes(self) -> bytes:
        np.savez(stored := io.BytesIO(), *self.colony, self.known, self.object_class)
        return stored.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        with np.load(io.BytesIO(stored)) as arrays:
            *colony, known, object_class = (arrays[name][()] for name in arrays.files)
        return cls(Colony(*colony), known, str(object_class))


def is_worth_trying(tallied: Sequence[Tallied]) -> bool:
    """Whether the labels suffice, and show the detector to be bad at things that may be small."""
    occupied = [one for one in tallied if one.least]
    counted = {one.group for one in occupied if one.most < np.inf}
    groups, empty = {one.group for one in occupied}, {one.group for one in tallied if not one.most}
    is_enough = len(counted) >= _LEAST_OCCUPIED or min(len(groups), len(empty)) >= _LEAST_UNCOUNTED
    if not is_enough or (
        len(tallied) < _LEAST_FRAMES and sum(one.least for one in tallied) < 4 * len(tallied)
    ):
        return False
    least, most, before = _counts(tallied)
    errors, places = (
        count_errors(before, least, most),
        [Places.from_bytes(one.detected.descriptor) for one in occupied],
    )
    large = sum(
        (one.is_object & (one.recognised > SURE_VISITOR) & (one.boxes[:, 2] > _WIDEST)).any()
        for one in places
    )
    return bool(
        errors.mean() >= _WORTH_TRYING
        and np.count_nonzero(errors) >= _LEAST_WRONG
        and 2 * large < len(places)
    )


def _highest(scores: np.ndarray, box: Box) -> float:
    x, y, width, height = np.multiply(box, 2 * scores.shape[::-1])
    return float(scores[int(y) : int(y + height) + 1, int(x) : int(x + width) + 1].max(initial=0))


def _coincide(one: Box, other: Box) -> bool:
    return max(share_inside(one, other), share_inside(other, one)) >= 0.4


def _counts(tallied: Sequence[Tallied]) -> np.ndarray:
    """(3, frames): the user's least and most, and the detector's."""
    return np.array([(one.least, one.most, len(one.detected.blobs)) for one in tallied], float).T


def _known(tallied: Sequence[Tallied]) -> np.ndarray:
    places = Places.from_bytes(b"".join(one.detected.descriptor for one in tallied if one.most < np.inf))
    sorts = places.is_object, ~places.is_object
    return places.tokens[np.concatenate([spread(np.flatnonzero(one), _MOST_KNOWN // 2) for one in sorts])]


def _usual_cells(scores: np.ndarray, cut: float) -> float:
    """The usual size of the patches over the cut, in these frames' scores."""
    found = (cv2.connectedComponentsWithStats((one > cut).view(np.uint8))[2][1:, -1] for one in scores)
    sizes = np.concatenate([[1], *found])
    return float(np.median(np.repeat(sizes, np.sqrt(sizes).astype(int))))


def _said(counts: np.ndarray, before: np.ndarray, least: np.ndarray, most: np.ndarray) -> str:
    is_exact = least == most
    if (least[is_exact] > 0).any():
        ours, theirs = (np.abs(one - least)[is_exact].mean() for one in (counts, before))
        return (
            f"on {is_exact.sum()} counts that were held out, which average {least[is_exact].mean():.1f}, "
            f"it is off by {ours:.1f} a frame, and the detector by {theirs:.1f}"
        )
    ours, theirs = (((one > 0) != (least > 0)).sum() for one in (counts, before))
    return f"of {len(least)} labels that were held out, it gets {ours} wrong, and the detector {theirs}"
