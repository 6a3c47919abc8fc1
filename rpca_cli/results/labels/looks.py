"""What the networks make of a frame's objects: from its picture, from the cache, or from its descriptor."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from rpca_cli.core.execution import usable_cores
from rpca_cli.core.records import Blob, ObjectClass
from rpca_cli.models.categories import descriptor, words
from rpca_cli.models.categories.classifier import Look
from rpca_cli.models.networks import siglip
from rpca_cli.models.networks.weights import FILE, Weights, found_again, load
from rpca_cli.models.scene.features.descriptor import Places
from rpca_cli.results.catalogue import Results, StoredFrame
from rpca_cli.results.catalogue import kind_queries as queries
from rpca_cli.results.catalogue.label_rows import NOT_ANIMALS

_MOST_OBJECTS = 4
# An object with less than this share of the largest one's area is looked at only if it is of another class.
_LEAST_SHARE = 0.15
_SIGLIP = siglip.PUBLISHED.files[FILE]


class SeenObject(NamedTuple):
    """`place` is among its frame's blobs, or None in a frame without any. `weight` grows with its size.

    `object_class` is its `broad_class` after any label, and `detected_class` what the detector said.
    """

    frame: StoredFrame
    place: int | None
    object_class: str
    detected_class: str
    weight: float
    look: Look


def broad_class(object_class: str) -> str:
    """Whatever is no person and no vehicle counts as an animal."""
    return object_class if object_class in NOT_ANIMALS else ObjectClass.ANIMAL.value


def prominence(blob: Blob) -> float:
    return math.sqrt(blob.area) * (blob.score + 0.01)


class Observer:
    """It describes close-ups with the `weights` of DINOv2, if given, and with SigLIP if it `reads_words`.

    It fetches neither network, and without one makes do with what is cached.
    After `seconds` it reads no more pictures, and is then no longer `is_complete`.
    """

    def __init__(
        self, weights: Weights | None, reads_words: bool, seconds: float = math.inf, jobs: int | None = None
    ) -> None:
        self.is_complete, self._seconds, self._jobs = True, seconds, jobs or usable_cores()
        self._digests = {"crop": weights.sha256} if weights else {}
        self._digests |= {"words": _SIGLIP} if reads_words else {}
        self._networks: dict[str, Callable[[np.ndarray, descriptor.Box], np.ndarray]] = {}
        if weights and isinstance(found := found_again(weights, fetch=False), Weights):
            self._networks["crop"] = lambda pixels, box: descriptor.describe_box(load(found), pixels, box)
        if reads_words and (folder := siglip.find()):
            self._networks["words"] = partial(words.describe_object, folder)
        self.lacks_words = reads_words and "words" not in self._networks

    def objects(self, results: Results, frames: Sequence[StoredFrame]) -> list[list[SeenObject]]:
        """Each frame's chief objects, the most prominent first."""
        chosen = [_chief_objects(frame) for frame in frames]
        boxes = [[_box(blob) for _, blob in objects] for objects in chosen]
        found = [self._cached(results, *pair) for pair in zip(frames, boxes, strict=True)]
        lacking = [at for at, parts in enumerate(found) if self._networks.keys() - parts.keys()]
        with ThreadPoolExecutor(self._jobs) as pool:
            for start in range(0, len(lacking), step := 4 * self._jobs):
                if self._seconds <= 0:
                    self.is_complete = False
                    break
                batch, began = lacking[start : start + step], time.monotonic()
                tasks = ([one[at] for at in batch] for one in (frames, boxes, found))
                rows = []
                for at, parts in zip(batch, pool.map(partial(self._described, results), *tasks), strict=True):
                    found[at] |= parts
                    rows += [(frames[at].key, self._digests[p], boxes[at], parts[p].tobytes()) for p in parts]
                queries.store_crop_features(results.catalogue, rows)
                self._seconds -= time.monotonic() - began if rows else 0
        return [_seen(results, *each) for each in zip(frames, chosen, found, strict=True)]

    def _cached(
        self, results: Results, frame: StoredFrame, boxes: Sequence[descriptor.Box]
    ) -> dict[str, np.ndarray]:
        return {
            part: np.frombuffer(stored, np.float16).reshape(len(boxes), -1)
            for part, digest in self._digests.items()
            if (stored := queries.crop_features(results.catalogue, frame.key, digest, boxes))
        }

    def _described(
        self,
        results: Results,
        frame: StoredFrame,
        boxes: Sequence[descriptor.Box],
        known: Mapping[str, object],
    ) -> dict[str, np.ndarray]:
        """The parts that are not yet `known`, each (objects, width); none if the picture is gone."""
        if not (frame.width and frame.height and (ref := results.locate(frame))):
            return {}
        size = frame.height, frame.width
        picture = results.reader.read(ref, descriptor.size_for(boxes, size)).observation
        if picture is None or len(picture.shape) == 1:
            return {}
        scale = picture.pixels.shape[1] / frame.width
        scaled = [[scale * one for one in box] for box in boxes]
        return {
            part: np.array([describe(picture.pixels, box) for box in scaled], np.float16)
            for part, describe in self._networks.items()
            if part not in known
        }


def _chief_objects(frame: StoredFrame) -> list[tuple[int | None, Blob]]:
    """The objects that are worth a close look, each after its place among the frame's blobs.

    They have the detector's own classes, so that no label changes which are chosen.
    Where nothing was found, the closest call or else the whole frame stands in.
    """
    detected = {tuple(_box(blob)): blob for blob in frame.model_blobs}
    if not (blobs := [detected.get(tuple(_box(blob)), blob) for blob in frame.blobs or frame.model_blobs]):
        whole = Blob(0, 0, frame.width or 1, frame.height or 1, 1, 0.0)
        return [(None, max(frame.near_misses, key=lambda blob: blob.score, default=whole))]
    chosen: list[tuple[int | None, Blob]] = []
    for place, blob in sorted(enumerate(blobs), key=lambda pair: -prominence(pair[1])):
        classes = {"", ObjectClass.OTHER, *(other.object_class for _, other in chosen)}
        if not chosen or blob.area >= _LEAST_SHARE * chosen[0][1].area or blob.object_class not in classes:
            chosen.append((place, blob))
    return chosen[:_MOST_OBJECTS]


def _box(blob: Blob) -> list[int]:
    return [blob.x, blob.y, blob.width, blob.height]


def _seen(
    results: Results,
    frame: StoredFrame,
    chosen: Sequence[tuple[int | None, Blob]],
    parts: Mapping[str, np.ndarray],
) -> list[SeenObject]:
    tokens, objects = _tokens(results, frame, [blob for _, blob in chosen]), []
    for at, (place, blob) in enumerate(chosen):
        look = Look(token=tokens[at], **{part: vectors[at].astype("f") for part, vectors in parts.items()})
        name = frame.blobs[place].object_class if frame.blobs and place is not None else frame.object_class
        if any(part is not None for part in look):
            objects.append(
                SeenObject(frame, place, broad_class(name), blob.object_class, prominence(blob), look)
            )
    return objects


def _tokens(results: Results, frame: StoredFrame, blobs: Sequence[Blob]) -> list[np.ndarray | None]:
    """For each object, the stored token of the place whose box is nearest to its own."""
    if not (frame.width and frame.height and (stored := results.catalogue.descriptor(frame.id))):
        return [None] * len(blobs)
    places = Places.from_bytes(stored)
    boxes = np.array(list(map(_box, blobs))) / ([frame.width, frame.height] * 2)
    return list(places.tokens[np.abs(boxes[:, None] - places.boxes).sum(axis=2).argmin(axis=1)])
