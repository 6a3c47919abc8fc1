"""Giving each object its class, and each frame its descriptor."""

from dataclasses import replace
from typing import NamedTuple, Self

import cv2
import numpy as np

from rpca_cli.core.imageops import shrunk
from rpca_cli.core.maps import resized
from rpca_cli.core.records import Blob, ObjectClass
from rpca_cli.core.sequence.boxes import shared_area
from rpca_cli.models.networks.transformer import VisionTransformer
from rpca_cli.models.networks.weights import Missing
from rpca_cli.models.scene.detection.close_ups import GRID, Window, close_up
from rpca_cli.models.scene.detection.head import CLASSES, Sight, see
from rpca_cli.models.scene.detection.masks import Found, margin_of
from rpca_cli.models.scene.detection.network import CERTAIN
from rpca_cli.models.scene.detection.weighing import CloseUp, Weighed
from rpca_cli.models.scene.features.descriptor import MOST_PLACES, Places
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.pretrained import network_for_close_ups

_MOST_OBJECTS = MOST_PLACES // 2
# A rider and a horse may be one object, which is a person from this share of it.
_PERSON_SHARE = 0.35
# In steady video a close-up costs as much as judging several frames, so an event has one every so many.
FRAMES_PER_CLOSE_UP = 32
_WHOLE = Window(0, 0, 1, 1)


class Named(NamedTuple):
    blobs: tuple[Blob, ...]
    near_misses: tuple[Blob, ...]
    descriptor: bytes = b""
    advice: str = ""


class _Look(NamedTuple):
    """What a place looks like. token: (384,), at unit length. `recognised` is that of its best patch."""

    token: np.ndarray
    recognised: float
    object_class: ObjectClass
    person_chance: float

    @classmethod
    def of(cls, view: CloseUp, box: np.ndarray, mask: np.ndarray | None = None) -> Self:
        """box: x, y, width and height, as shares of the frame. mask: the frame's, at any size."""
        window, sight, tokens = view
        cover = _cover((box - (*window[:2], 0, 0)) / np.tile(window[2:], 2), tokens.shape)
        if mask is not None:
            cover *= resized(mask[window.slices(mask.shape)], tokens.shape[:2]) + np.float32(1)
        chosen = cover >= 0.3 * cover.max()
        weights, logits = cover[chosen] + np.float32(1e-6), sight.classes[:, chosen]
        chances = np.exp(logits - np.logaddexp.reduce(logits))
        votes, person = chances @ weights / weights.sum(), CLASSES.index(ObjectClass.PERSON)
        token = weights @ tokens[chosen]
        return cls(
            token / (np.linalg.norm(token) + 1e-9),
            float(sight.recognised[chosen].max()),
            CLASSES[person if votes[person] > _PERSON_SHARE else votes.argmax()],
            # A driver fills only a few of a vehicle's patches.
            round(float(np.sort(chances[person])[-3:].mean()), 2),
        )


class _Place(NamedTuple):
    look: _Look
    box: np.ndarray
    margin: float
    is_object: bool = False


class Namer:
    """Takes consecutive frames. Where a frame has no features, only a close-up can give a class."""

    def __init__(self, wait: int = 0) -> None:
        """`wait` is the number of frames of steady video before the first close-up."""
        self._wait = wait
        self._recent: list[tuple[Blob, _Look]] = []
        self._network: VisionTransformer | Missing | None = None
        self._has_asked = False

    def named(self, frame: PlacedFrame, found: Found, weighed: Weighed) -> Named:
        shape, others, misses = found.mask.shape, [], found.near_misses
        if weighed.sight:
            mask = shrunk(found.mask, frame.scene.space.size)
            looks = {blob: _look_at(frame, weighed, _box_of(blob, shape), mask) for blob in found.blobs}
            others, self._recent = _suspects(frame, found, weighed), list(looks.items())
            misses = tuple(
                replace(one, person_chance=_look_at(frame, weighed, _box_of(one, shape)).person_chance)
                for one in misses
            )
        else:
            looks = self._by_close_ups(frame, found)
        if found.blobs and isinstance(self._network, Missing):
            return Named(found.blobs, misses, advice=f"objects get no class, as {self._network.message}")
        blobs = tuple(
            replace(one, object_class=look.object_class.value, person_chance=look.person_chance)
            if (look := looks.get(one))
            else one
            for one in found.blobs
        )
        objects = [
            _Place(look, _box_of(one, shape), margin_of(one.score), True) for one, look in looks.items()
        ]
        objects.sort(key=lambda place: -place.margin)
        # Labels could silence a frame's only described object, and with it one that was not described.
        is_whole = len(looks) == len(blobs)
        return Named(blobs, misses, _descriptor(objects[:_MOST_OBJECTS] + others) if is_whole else b"")

    def _by_close_ups(self, frame: PlacedFrame, found: Found) -> dict[Blob, _Look]:
        """An object that has kept its box keeps its look. Of the others, the largest are looked at."""
        looks = {one: look for one in found.blobs for then, look in self._recent if _keeps_box(one, then)}
        is_video = frame.scene.is_video(frame.observation)
        self._wait = self._wait - 1 if found.blobs and is_video else 0
        new = sorted((one for one in found.blobs if one not in looks), key=lambda one: -one.area)
        # With features, the next key frame gives classes.
        if not new or self._wait > 0 or frame.view.features:
            return looks
        if not self._has_asked:
            self._network, self._has_asked = network_for_close_ups(frame.scene), True
        if not isinstance(self._network, VisionTransformer):
            return looks
        for blob in new[: 1 if is_video else 3]:
            box = _box_of(blob, found.mask.shape)
            window = Window.around(box, found.mask.shape)
            inputs, features = close_up(self._network, frame.scene.space, frame.observation, window, None)
            looks[blob] = _Look.of(CloseUp(window, see(inputs), features.tokens), box, found.mask)
        # What has just come into view shows little of itself, and is looked at again soon.
        self._wait = FRAMES_PER_CLOSE_UP if self._recent else FRAMES_PER_CLOSE_UP // 8
        self._recent = list(looks.items())
        return looks


def _keeps_box(now: Blob, then: Blob) -> bool:
    """Whether their intersection is over half of their union."""
    shared = shared_area(*((blob.x, blob.y, blob.width, blob.height) for blob in (now, then)))
    return 3 * shared > now.width * now.height + then.width * then.height


def _box_of(blob: Blob, shape: tuple[int, ...]) -> np.ndarray:
    """x, y, width and height, as shares of a frame of that shape."""
    return np.array([blob.x, blob.y, blob.width, blob.height]) / np.tile(shape[1::-1], 2)


def _cover(box: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    """The share of each cell of a grid, (rows, columns), that lies in a box of shares."""
    across, down = (
        np.diff(np.arange(count + 1).clip(start * count, (start + length) * count))
        for start, length, count in zip(box[:2], box[2:], grid[1::-1], strict=True)
    )
    return np.outer(down, across).astype(np.float32)


def _look_at(frame: PlacedFrame, weighed: Weighed, box: np.ndarray, mask: np.ndarray | None = None) -> _Look:
    """In a close-up that shows the box, or else in the whole frame."""
    assert weighed.sight
    shows = (one for one in weighed.close_ups if shared_area(one.window, tuple(box)) > 0.8 * box[2] * box[3])
    return _Look.of(next(shows, None) or CloseUp(_WHOLE, weighed.sight, frame.patches.tokens), box, mask)


def _suspects(frame: PlacedFrame, found: Found, weighed: Weighed) -> list[_Place]:
    """Places outside the objects: those looked at closely, then the best patches by each measure."""
    sight: Sight | None = weighed.sight
    assert sight
    grid, whole = sight.recognised.shape, CloseUp(_WHOLE, sight, frame.patches.tokens)
    margins = cv2.resize(sight.presence, grid[::-1], interpolation=cv2.INTER_AREA)
    taken = margins <= -CERTAIN
    for blob in found.blobs:
        taken |= _cover(_box_of(blob, found.mask.shape), grid) > 0.2
    highest, places = margin_of(found.score) if not found.blobs else -0.01, []
    for one in weighed.close_ups:
        corner, sides = np.array(one.window[:2]), np.array(one.window[2:])
        middle = np.r_[corner + sides * (GRID // 3) / GRID, sides / 3]
        if not taken[spot := _cover(middle, grid) > 0].any():
            places.append(_Place(_Look.of(one, middle), middle, min(margins[spot].max(), highest)))
    while len(places) < MOST_PLACES and not taken.all():
        measure = margins if len(places) % 3 == 2 else sight.recognised
        row, column = divmod(int(np.where(taken, -np.inf, measure).argmax()), grid[1])
        taken[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
        token = whole.tokens[row, column]
        look = _Look(
            token / (np.linalg.norm(token) + 1e-9), sight.recognised[row, column], ObjectClass.OTHER, 0
        )
        box = np.array([column, row, 1, 1]) / np.tile(grid[::-1], 2)
        places.append(_Place(look, box, min(margins[row, column], highest)))
    return places


def _descriptor(places: list[_Place]) -> bytes:
    if not places:
        return b""
    rows = ((look.token, box, margin, look.recognised, is_object) for look, box, margin, is_object in places)
    return Places(*map(np.array, zip(*rows, strict=True))).to_bytes()
