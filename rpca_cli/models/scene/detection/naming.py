"""Giving each object its class, and each frame its descriptor."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import shrunk
from rpca_cli.core.records import Blob
from rpca_cli.core.sequence.boxes import shared_area
from rpca_cli.models.networks.transformer import VisionTransformer
from rpca_cli.models.networks.weights import Missing
from rpca_cli.models.scene.detection.looks import Look, box_of, closer_look, cover_of
from rpca_cli.models.scene.detection.masks import Found, margin_of
from rpca_cli.models.scene.detection.network import CERTAIN
from rpca_cli.models.scene.detection.weighing import Weighed
from rpca_cli.models.scene.features.descriptor import MOST_PLACES, Places
from rpca_cli.models.scene.footage import Footage
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.pretrained import network_for_close_ups

_MOST_OBJECTS = MOST_PLACES // 2
# An object that fills fewer patches than this is looked at in a close-up.
_LEAST_PATCHES = 3
# In steady footage, a close-up costs as much as judging several frames. So one is earned every so many
# frames, and one by each frame without objects.
_FRAMES_PER_CLOSE_UP, MOST_CLOSE_UPS = 200, 3
# An object that has grown this much since its close-up was then only entering, or far off.
_GROWTH = 2.5


class Named(NamedTuple):
    blobs: tuple[Blob, ...]
    descriptor: bytes = b""
    advice: str = ""


class _Place(NamedTuple):
    look: Look
    box: np.ndarray
    margin: float
    is_object: bool = False


class _Track(NamedTuple):
    """An object of the last frame, with its look, and the object as it was when that was taken."""

    blob: Blob
    look: Look
    looked_at: Blob


class Namer:
    """Takes consecutive frames. Without features, an object keeps its look while it can be followed."""

    def __init__(self, close_ups: float) -> None:
        """`close_ups` is how many it may take at once in steady footage."""
        self._tracks: list[_Track] = []
        self._close_ups = close_ups
        self._network: VisionTransformer | Missing | None = None
        self._has_asked = False

    def named(self, frame: PlacedFrame, found: Found, weighed: Weighed) -> Named:
        self._close_ups = min(
            self._close_ups + (1 / _FRAMES_PER_CLOSE_UP if found.blobs else 1), MOST_CLOSE_UPS
        )
        if frame.scene.footage != Footage.STEADY:
            self._close_ups = max(self._close_ups, float(frame.observation.offset is None))
        if not found.blobs and weighed.recognised is None:
            self._tracks = []
            return Named(())
        if weighed.recognised is None and self._close_ups < 1 and not self._tracks:
            return Named(found.blobs)
        if not self._has_asked:
            self._network, self._has_asked = network_for_close_ups(frame.scene), True
        if not isinstance(network := self._network, VisionTransformer):
            return Named(found.blobs, advice=f"objects get no class, as {network.message}" if network else "")
        if weighed.recognised is None:
            self._tracks, others = self._followed(network, frame, found), []
        else:
            self._tracks, others = self._looked_at(network, frame, found), _suspects(frame, found, weighed)
        looks = {track.blob: track.look for track in self._tracks}
        objects = [
            _Place(look, box_of(blob, found.mask.shape), margin_of(blob.score), True)
            for blob, look in looks.items()
        ]
        objects.sort(key=lambda place: -place.margin)
        blobs = (
            replace(one, object_class=looks[one].object_class.value) if one in looks else one
            for one in found.blobs
        )
        # Labels could silence a frame's only described object, and with it one that was not described.
        # The same goes for a look that was taken elsewhere, as of a thing that a person now walks over.
        is_whole = len(looks) == len(found.blobs) and all(map(_is_current, self._tracks))
        return Named(tuple(blobs), _descriptor(objects[:_MOST_OBJECTS] + others) if is_whole else b"")

    def _followed(self, network: VisionTransformer, frame: PlacedFrame, found: Found) -> list[_Track]:
        tracks = []
        for blob in sorted(found.blobs, key=lambda blob: -blob.area)[:MOST_PLACES]:
            earlier = max(self._tracks, key=lambda track: _overlap(track.blob, blob), default=None)
            if earlier and not _overlap(earlier.blob, blob):
                earlier = None
            if self._close_ups >= 1 and (not earlier or blob.area > _GROWTH * earlier.looked_at.area):
                self._close_ups -= 1
                look = closer_look(network, frame, box_of(blob, found.mask.shape), found.mask)
                tracks.append(_Track(blob, look, blob))
            elif earlier:
                tracks.append(earlier._replace(blob=blob))
        return tracks

    def _looked_at(self, network: VisionTransformer, frame: PlacedFrame, found: Found) -> list[_Track]:
        """From the frame's features, or from a close-up if the object fills few patches."""
        if not found.blobs:
            return []
        tokens, tracks = frame.patches.tokens, []
        if frame.scene.footage != Footage.STEADY:
            self._close_ups = MOST_CLOSE_UPS
        small = shrunk(found.mask, frame.scene.space.size)
        outlined = cv2.resize(small, tokens.shape[1::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
        for blob in sorted(found.blobs, key=lambda blob: -blob.score):
            box = box_of(blob, found.mask.shape)
            boxed = cover_of(box, tokens.shape)
            cover = np.minimum(boxed, outlined) + np.float32(1e-3) * boxed
            if cover.sum() < _LEAST_PATCHES and self._close_ups >= 1:
                self._close_ups -= 1
                tracks.append(_Track(blob, closer_look(network, frame, box, found.mask), blob))
            else:
                tracks.append(_Track(blob, Look.of(tokens, cover), blob))
        return tracks


def _is_current(track: _Track) -> bool:
    now, then = track.blob, track.looked_at
    return 3 * _overlap(now, then) > now.width * now.height + then.width * then.height


def _overlap(first: Blob, second: Blob) -> float:
    return shared_area(*((blob.x, blob.y, blob.width, blob.height) for blob in (first, second)))


def _suspects(frame: PlacedFrame, found: Found, weighed: Weighed) -> list[_Place]:
    """Places outside the objects: those looked at closely, then the best patches by each measure."""
    assert weighed.recognised is not None
    tokens = frame.patches.tokens
    grid = tokens.shape[:2]
    margins = cv2.resize(weighed.logits.presence, grid[::-1], interpolation=cv2.INTER_AREA)
    taken = margins <= -CERTAIN
    for blob in found.blobs:
        taken |= cover_of(box_of(blob, found.mask.shape), grid) > 0.2
    highest = margin_of(found.score) if not found.blobs else -0.01
    places = []
    for box, look in weighed.close_ups:
        if not taken[spot := cover_of(box, grid) > 0].all():
            places.append(_Place(look, box, min(margins[spot].max(), highest)))
    while len(places) < MOST_PLACES and not taken.all():
        measure = margins if len(places) % 3 == 2 else weighed.recognised
        row, column = divmod(int(np.where(taken, -np.inf, measure).argmax()), grid[1])
        taken[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = True
        look = Look.of(tokens[row, column, None, None], np.ones((1, 1), np.float32))
        box = np.array([column, row, 1, 1]) / np.tile(grid[::-1], 2)
        places.append(_Place(look, box, min(margins[row, column], highest)))
    return places


def _descriptor(places: list[_Place]) -> bytes:
    if not places:
        return b""
    rows = ((look.token, box, margin, look.recognised, is_object) for look, box, margin, is_object in places)
    return Places(*map(np.array, zip(*rows, strict=True))).to_bytes()
