"""What the head learns from: real, altered and staged sequences, put through the product."""

import pickle
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np

from benchmarks.labelled import OBJECT, UNSCORED, Labelled, is_background, is_object
from rpca_cli.core.errors import InputError
from rpca_cli.core.imageops import enlarge
from rpca_cli.core.records import LearnSettings, Observation
from rpca_cli.models.networks.weights import choose, load
from rpca_cli.models.scene.detection.close_ups import GRID, Window, close_up
from rpca_cli.models.scene.detection.evidence import Surroundings, by_pixels, evidence_for, with_surroundings
from rpca_cli.models.scene.detection.head import CELL, Evidence, HeadInputs, head_inputs
from rpca_cli.models.scene.detection.weighing import whole_frame, window_at
from rpca_cli.models.scene.features.extraction import extracted, patch_grid, picture_size
from rpca_cli.models.scene.learning import passers_by
from rpca_cli.models.scene.learning.learn_scene import learn_scene
from rpca_cli.models.scene.placement import placed_frames
from rpca_cli.models.scene.registration.alignment import moved
from rpca_cli.models.scene.space import Space, working_size
from training.sources import ANYWHERE, FIRST_OBJECT, IN_BOX, object_label
from training.variations import Rng

STEP = 1 / 20
"""What one code of a stored input stands for."""
BODY, PARTING = 1, 2
_SMALL_PATCHES = 5


class Example(NamedTuple):
    """The head's inputs as bytes with their channels last, and what it should say.

    labels: (height, width), as in `sources`. body: the same size, 0, `BODY` or `PARTING`. `object_class` is
    that of an object whose outline is unknown.
    """

    planes: np.ndarray
    patches: np.ndarray
    labels: np.ndarray
    body: np.ndarray
    object_class: str

    @classmethod
    def of(cls, inputs: HeadInputs, labels: np.ndarray, object_class: str) -> "Example":
        planes, patches = (
            np.rint(one / STEP).clip(-127, 127).astype(np.int8).transpose(1, 2, 0) for one in inputs
        )
        labels = cv2.resize(labels, planes.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        return cls(planes.copy(), patches.copy(), labels, _body(labels), object_class)


def kept(name: str, work: Path, make: Callable[[Rng], list[Example]]) -> list[Example]:
    """`work` keeps the examples, which are read as needed. Empty its `prepared` if the inputs change."""
    path = work / "prepared" / name.replace("/", "-")
    index = path.with_name(f"{path.name}.index")
    if not index.exists():
        buffers: list[pickle.PickleBuffer] = []
        examples = make(np.random.default_rng(zlib.crc32(name.encode())))
        described = pickle.dumps(examples, 5, buffer_callback=buffers.append)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join([*buffers, b"\0"]))
        index.write_bytes(
            pickle.dumps((described, np.cumsum([one.raw().nbytes for one in buffers], dtype=int)))
        )
    described, ends = pickle.loads(index.read_bytes())
    return pickle.loads(described, buffers=np.split(np.memmap(path, np.uint8, "r"), ends))


def in_scene(
    sequence: Labelled, rng: Rng, unlearnt: list[int] | None = None, method: str = "deep"
) -> list[Example]:
    """The labelled frames against their background, and close-ups. `unlearnt` frames are new to the scene."""
    everything, weights = range(len(sequence)), np.ones(len(sequence))
    weights[unlearnt or []] = 0
    # The head is not there yet to clear the model's frames.
    by_detector = patch.object(
        passers_by, "aligned_logits", lambda one: by_pixels([(one, Surroundings())])[0].logits
    )
    try:
        with by_detector:
            scene = learn_scene(sequence, LearnSettings(method), weights)
    except InputError:
        return []
    examples, placed = [], placed_frames(scene, sequence.read(everything))
    for place, (frame, around) in enumerate(with_surroundings(placed, everything)):
        if place not in sequence.truth:
            continue
        name = sequence.classes.get(place, "")
        (detected,) = by_pixels([(frame, around)])
        evidence, labels = evidence_for(frame, around, detected), _numbered(sequence.truth[place], name)
        known = enlarge(moved(frame.aligned.known[0], frame.offset, outside=0), labels.shape) > 0
        labels = np.where(known | (labels == ANYWHERE), labels, np.uint8(UNSCORED))
        examples.append(Example.of(whole_frame(frame, evidence), labels, name))
        if evidence.distances is None:
            continue
        suspicion = (
            moved(detected.logits.presence, frame.offset) if rng.random() < 0.6 else evidence.distances[15]
        )
        for window, is_alone in _windows(labels, enlarge(suspicion, labels.shape), rng):
            shown = None if is_alone else evidence
            examples.append(_close_up(scene.space, frame.observation, window, shown, labels, name))
    return examples


def alone(sequence: Labelled, rng: Rng) -> list[Example]:
    """Single pictures, which have no background."""
    examples, network = [], load(choose(None))
    for place, labels in sequence.truth.items():
        pixels, name = sequence.frames[place], sequence.classes.get(place, "")
        frame, space = Observation(pixels, pixels.shape), Space(working_size(pixels.shape, None), 3, 0, 255)
        features = extracted(network, space.picture(frame, picture_size(space.size)))
        examples.append(
            Example.of(
                head_inputs(space.planes(pixels), patch_grid(space.size), features, None), labels, name
            )
        )
        for window, _ in _windows(labels, rng.random(labels.shape, np.float32), rng):
            examples.append(_close_up(space, frame, window, None, labels, name))
    return examples


def altered(sequence: Labelled, rng: Rng) -> Labelled:
    """Mirrored and cropped, so that the transformer sees each object anew."""
    shares, starts = rng.uniform(0.65, 0.95), rng.random(2)

    def cut(image: np.ndarray) -> np.ndarray:
        size = (shares * np.array(image.shape[:2])).astype(int)
        top, left = (starts * (image.shape[:2] - size)).astype(int)
        how = cv2.INTER_CUBIC if image.ndim == 3 else cv2.INTER_NEAREST_EXACT
        part = image[top : top + size[0], left : left + size[1]][:, ::-1]
        return cv2.resize(part, image.shape[1::-1], interpolation=how)

    # An object whose place is unknown may be cut away.
    truth = {place: cut(one) for place, one in sequence.truth.items() if not (one == ANYWHERE).any()}
    return replace(sequence, frames=[*map(cut, sequence.frames)], truth=truth)


def _close_up(
    space: Space, frame: Observation, window: Window, evidence: Evidence | None, labels: np.ndarray, name: str
) -> Example:
    inputs = close_up(load(choose(None)), space, frame, window, evidence)[0]
    return Example.of(inputs, window.of(labels, GRID * CELL, cv2.INTER_NEAREST), name)


def _windows(labels: np.ndarray, suspicion: np.ndarray, rng: Rng) -> Iterator[tuple[Window, bool]]:
    """Where the product may look closer, and whether it does so without the background, to name an object."""
    size = np.array(labels.shape[::-1])
    stats = cv2.connectedComponentsWithStats((is_object(labels) | (labels == IN_BOX)).view(np.uint8))[2][1:]
    is_small = stats[:, 4] < _SMALL_PATCHES * labels.size / 432
    for box in rng.permutation(stats[is_small & (stats[:, 4] > 6), :4])[:2]:
        x, y = np.clip(box[:2] + box[2:] / 2 + rng.normal(0, 0.015 * size.max(), 2), 0, size - 1)
        yield window_at(x, y, labels.shape), False
    if len(stats) and rng.random() < 0.25:
        yield Window.around(stats[stats[:, 4].argmax(), :4] / np.tile(size, 2), labels.shape), True
    clear = cv2.erode(is_background(labels).view(np.uint8), np.ones((21, 21), np.uint8))
    if clear.any() and rng.random() < 0.55:
        yield window_at(*cv2.minMaxLoc(suspicion, clear)[3], labels.shape), False


def _numbered(labels: np.ndarray, object_class: str) -> np.ndarray:
    """A true mask does not number its objects, so each of its parts counts as one."""
    parts = cv2.connectedComponents(cv2.dilate((labels == OBJECT).view(np.uint8), np.ones((5, 5), np.uint8)))[
        1
    ]
    return np.where(labels == OBJECT, object_label(object_class, 0) + (parts - 1) % 4, labels).astype(
        np.uint8
    )


def _body(labels: np.ndarray) -> np.ndarray:
    numbers = np.where(is_object(labels), (labels - FIRST_OBJECT) % 10, 255)
    disc = lambda side: cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))  # noqa: E731
    body, near = np.zeros(labels.shape, np.uint8), np.zeros(labels.shape, np.uint8)
    for number in np.unique(numbers[numbers < 255]):
        own = (numbers == number).view(np.uint8)
        side = int(np.clip(0.5 * own.sum() ** 0.5, 3, 21)) | 1
        closed = cv2.dilate(cv2.morphologyEx(own, cv2.MORPH_CLOSE, disc(side)), disc(3))
        body |= closed
        near += cv2.dilate(own, disc(min(side + 2, 9)))
    body[near > 1] = PARTING
    return body
