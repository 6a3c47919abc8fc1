"""What the recogniser and the scorer learn from: real and staged sequences, put through the product."""

import pickle
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.labelled import UNSCORED, Labelled, is_background
from rpca_cli.core.errors import InputError
from rpca_cli.core.imageops import enlarge
from rpca_cli.core.records import LearnSettings
from rpca_cli.core.sequence.neighbours import neighbourhoods
from rpca_cli.models.networks.weights import load
from rpca_cli.models.scene.detection.evidence import evidence_for, pixel_logits, surroundings_of
from rpca_cli.models.scene.detection.judging import FEATURE_REACH
from rpca_cli.models.scene.detection.network import Logits
from rpca_cli.models.scene.features import extraction
from rpca_cli.models.scene.features.close_ups import GRID, Window, close_up
from rpca_cli.models.scene.learning.learn_scene import learn_scene
from rpca_cli.models.scene.placement import PlacedFrame, placed_frames
from rpca_cli.models.scene.registration.alignment import moved
from training.pasting import Cutouts
from training.sources import ANYWHERE, PRESENT, Source
from training.staging import staged
from training.tokens import cached_tokens
from training.variations import Rng

CELL = 6
"""The side of a patch in the labels."""
_STAGED_FRAMES = 48


class Picture(NamedTuple):
    """tokens: (rows, columns, 384). labels: (rows × CELL, columns × CELL), as in `sources`.

    `object_class` is blank if it is unknown or mixed. `inputs` are the scorer's, without the recogniser's
    word; a close-up has none.
    """

    tokens: np.ndarray
    labels: np.ndarray
    object_class: str
    inputs: np.ndarray | None = None


@dataclass(frozen=True)
class Prepared:
    source: Source
    is_staged: bool
    frames: dict[int, Picture]
    close_ups: list[Picture]


def prepared(
    sources: list[Source], cutouts: dict[str, Cutouts], stagings: int, work: Path
) -> Iterator[Prepared]:
    """Each camera as it is, then staged stretches. `work` keeps them: empty it if the inputs change."""

    def kept(source: Source, number: int | None) -> Prepared:
        name = f"{source.name.replace('/', '-')}-{number}"
        path, rng = work / "prepared" / name, np.random.default_rng(zlib.crc32(name.encode()))
        if not path.exists():
            sequence = source.load(30, 30) if source.is_video else source.load(400, 400)
            if number is not None:
                start = rng.integers(max(len(sequence) - _STAGED_FRAMES, 0) + 1)
                stretch = sequence.only(range(len(sequence))[start : start + _STAGED_FRAMES])
                sequence = staged(stretch, cutouts, number, rng)
            path.parent.mkdir(parents=True, exist_ok=True)
            with cached_tokens(work):
                path.write_bytes(pickle.dumps(_pictures(sequence, rng)))
        return Prepared(source, number is not None, *pickle.loads(path.read_bytes()))

    yield from (kept(source, None) for source in sources)
    stages = [source for source in sources if source.stages and source.split != "test"]
    shares = np.array([source.stages for source in stages])
    for number in range(stagings):
        chosen = np.random.default_rng(number).choice(len(stages), p=shares / shares.sum())
        yield kept(stages[chosen], number)


def _pictures(sequence: Labelled, rng: Rng) -> tuple[dict[int, Picture], list[Picture]]:
    try:
        scene = learn_scene(sequence, LearnSettings("deep"))
    except InputError:
        return {}, []
    everything, frames, close_ups = range(len(sequence)), {}, []
    placed = placed_frames(scene, sequence.read(everything))
    for place, (before, frame, after) in enumerate(neighbourhoods(placed, everything, FEATURE_REACH)):
        if place not in sequence.truth:
            continue
        around, object_class = surroundings_of(frame, before, after), sequence.classes.get(place, "")
        (pixels,) = pixel_logits([(frame, around)])
        grid, labels = frame.codes.shape[:2], sequence.truth[place]
        inputs = evidence_for(frame, around, pixels, np.zeros(grid, np.float32)).astype(np.float16)
        small = _at_cells(labels, grid)
        small = np.where(
            enlarge(frame.aligned.known[0], small.shape) > 0,
            extraction.shifted(small, frame.offset, scene.space.size),
            UNSCORED,
        ).astype(np.uint8)
        frames[place] = Picture(
            frame.to_view(frame.patches.tokens).astype(np.float16), small, object_class, inputs
        )
        if rng.random() < 0.7:
            close_ups += [Picture(*one, object_class) for one in _close_ups(frame, labels, pixels, rng)]
    return frames, close_ups


def _at_cells(labels: np.ndarray, grid: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(labels, (grid[1] * CELL, grid[0] * CELL), interpolation=cv2.INTER_NEAREST_EXACT)


def _close_ups(
    frame: PlacedFrame, labels: np.ndarray, pixels: Logits, rng: Rng
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The tokens and labels of an object, often blurred as a distant one is, or of the worst false alarm."""
    picture = frame.observation.pixels
    outline, presence = (enlarge(moved(plane, frame.offset), labels.shape) for plane in pixels)
    if (labels == ANYWHERE).any():
        labels = np.where((outline > 1) & (presence > 3), PRESENT, UNSCORED).astype(np.uint8)
    boxes = cv2.connectedComponentsWithStats((labels > UNSCORED).view(np.uint8))[2][1:]
    clear = cv2.erode(is_background(labels).view(np.uint8), np.ones((15, 15), np.uint8))
    if len(boxes) and rng.random() < 0.75:
        box = boxes[boxes[:, 4].argmax(), :4].astype(float)
        growth = rng.choice([0, 0, 0.5, 1.5]) * box[2:]
        window = Window.around(box + np.r_[-growth / 2, growth], labels.shape)
        side = min(window.side, round(np.exp(rng.uniform(np.log(36), np.log(200)))))
    elif clear.any():
        x, y = cv2.minMaxLoc(presence + 0.3 * outline, clear)[3]
        reach = labels.shape[1] * rng.choice([0, 0, 0.1])
        window = Window.around(np.array([x - reach, y - reach, 2 * reach, 2 * reach]), labels.shape)
        side = window.side
    else:
        return
    part = cv2.resize(window.of(picture), (side, side), interpolation=cv2.INTER_AREA)
    tokens = extraction.unit_tokens(load(frame.scene.weights), close_up(part))[-1]
    yield tokens.astype(np.float16), _at_cells(window.of(labels), (GRID, GRID))
