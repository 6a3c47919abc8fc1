"""Training examples: a labelled frame of a clip, augmented, and put through the product's own inputs."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.labelled import UNSCORED, is_background, is_object
from rpca_cli.core.imageops import dilate
from rpca_cli.models.scene.detection import inputs as channels
from rpca_cli.models.scene.detection.inputs import Neighbour, network_inputs
from rpca_cli.models.scene.detection.network import STRIDE
from rpca_cli.models.scene.exemplars import Exemplars
from rpca_cli.models.scene.registration.alignment import moved
from training.clips import Clip
from training.distractors import CHANCES, burst, litter
from training.pasting import CREEPING, RESTING, Cutouts, paste
from training.sources import ANYWHERE, IN_BOX
from training.variations import Rng

CROP = 112, 128
_POOL, _USES = 500, 3
# The median change in brightness, as a share, under which neighbours are of one burst.
_STILL = 0.05
_LEAST_TO_REST_IN = 8


class Example(NamedTuple):
    """inputs: (channels, height, width). labels: (height, width), as in `sources`."""

    inputs: np.ndarray
    labels: np.ndarray


def example_of(clip: Clip, place: int, cutouts: Cutouts | None, rng: Rng) -> Example:
    """Without `cutouts`, the frame is left as it is."""
    number, labels = clip.numbers[place], clip.labels[place].copy()
    view, known = clip.views[number], (~clip.overlay).astype(np.float32)
    near = [
        at if 0 <= at < len(clip.frames) and clip.numbers[at] == number else place
        for at in (place - 1, place + 1)
    ]
    frames = clip.frames[[near[0], place, near[1]]].astype(np.float32)
    used, is_close, exemplars = np.not_equal(near, place), False, view.exemplars
    if cutouts:
        is_vacant = not (labels > UNSCORED).any()
        if rng.random() < (0.3 if is_vacant else 0.05):
            burst(frames, rng)
            near, used = [place, place], np.ones(2, bool)
        used &= rng.random(2) < 0.87
        if rng.random() < 0.05:
            known *= _region(labels.shape, rng)
        if is_vacant and rng.random() < 0.2:
            litter(frames, rng)
        if len(exemplars.codes) >= _LEAST_TO_REST_IN and rng.random() < 0.13:
            exemplars = _add_resting(clip, place, frames, labels, cutouts, rng)
        for _ in range(rng.choice(3, p=(0.5, 0.38, 0.12) if is_vacant else (0.75, 0.2, 0.05))):
            paste(frames, labels, view.subspace.noise[0], cutouts, rng)
        for change, chance in CHANCES.items():
            if rng.random() < chance:
                change(frames, rng)
        if used.any() and rng.random() < 0.45:
            is_close = _add_creeping(frames.clip(0, 255, out=frames), used, labels, cutouts, rng)
    planes = np.stack([clip.space.planes(frame) for frame in frames.clip(0, 255)])
    aligned = view.fit(planes[1:2], known[None].copy(), clip.shifts[np.array([place])])
    neighbours = [
        Neighbour(moved(brightness, -clip.shifts.offsets[at]), known, is_close)
        for at, brightness, is_used in zip(near, planes[::2, 0], used, strict=True)
        if is_used
    ]
    if (offset := aligned.shifts.offsets[0]).any():
        labels = _moved_labels(labels, -offset)
    labels[(aligned.known[0] == 0) & ~is_background(labels)] = UNSCORED
    inputs = network_inputs(
        replace(view, exemplars=exemplars), aligned, neighbours, _exemplar_of(clip, place)
    )
    return Example(inputs, labels)


def _region(size: tuple[int, ...], rng: Rng) -> np.ndarray:
    """A box, as `--roi` leaves, or all but one, as `--ignore` does."""
    height, width = (rng.uniform(0.2, 0.8, 2) * size).astype(int)
    top, left = rng.integers((size[0] - height + 1, size[1] - width + 1))
    box = np.zeros(size, bool)
    box[top : top + height, left : left + width] = True
    return box ^ (rng.random() < 0.4)


def _add_creeping(
    frames: np.ndarray, used: np.ndarray, labels: np.ndarray, cutouts: Cutouts, rng: Rng
) -> bool:
    """If the `used` neighbours are of one burst, paste an object that may show only against them."""
    change = np.abs(frames[::2][used, ..., 1] - frames[1, ..., 1]).max(0) / (frames[1, ..., 1] + 20)
    if is_still := bool(np.median(change[::4, ::4]) < _STILL):
        paste(frames, labels, 1.8 * cv2.blur(change, (15, 15)) + 0.015, cutouts, rng, CREEPING)
    return is_still


def _add_resting(
    clip: Clip, place: int, frames: np.ndarray, labels: np.ndarray, cutouts: Cutouts, rng: Rng
) -> Exemplars:
    """Paste an object that stays, as a parked car does. Returns the exemplars, of which some then show it."""
    view, offset, empty = clip.views[clip.numbers[place]], clip.shifts.offsets[place], frames.copy()
    paste(frames, labels, view.subspace.noise[0], cutouts, rng, RESTING)
    if rng.random() < 0.25:
        frames[0] = empty[0]
    changed = moved(np.abs(frames[1] - empty[1]).max(-1), -offset)[::2, ::2] > 1
    # An object's edge shows in the texture around it.
    shown = dilate(changed.view(np.uint8), 7) > 0
    codes, own = view.exemplars.codes.copy(), _as_exemplar(clip, place, frames[1].clip(0, 255))[shown]
    count, grain = 4 + int(rng.random() ** 2 * 0.35 * len(codes)), rng.choice([0, 0.5, 1, 2, 4])
    for index in rng.choice(len(codes), count, replace=False):
        codes[index][shown] = np.rint(own + grain * rng.standard_normal(len(own))).clip(-127, 127)
    return Exemplars(codes)


def _as_exemplar(clip: Clip, place: int, frame: np.ndarray) -> np.ndarray:
    """The codes, (height / 2, width / 2), of a frame that is aligned as the one at `place` is."""
    brightness = moved(clip.space.planes(frame)[0], -clip.shifts.offsets[place])
    return Exemplars.of(brightness[None]).codes[0]


def _exemplar_of(clip: Clip, place: int) -> int | None:
    """Where the frame, before it was altered, is among its view's exemplars."""
    codes = clip.views[clip.numbers[place]].exemplars.codes[:, 8:-8:3, 8:-8:3]
    own = _as_exemplar(clip, place, clip.frames[place])[8:-8:3, 8:-8:3]
    gaps = np.square(codes - own.astype(np.float32)).sum((1, 2))
    return int(gaps.argmin()) if gaps.min() <= 0.3 * np.sort(gaps)[1] else None


def _moved_labels(labels: np.ndarray, offset: np.ndarray) -> np.ndarray:
    rows, columns = (moved(axis, offset) for axis in np.indices(labels.shape, np.float32))
    return cv2.remap(labels, columns, rows, cv2.INTER_NEAREST)


def cropped(example: Example, rng: Rng) -> Example:
    """A part of `CROP`'s size, more often one with an object or a large residual."""
    inputs, labels = example
    height, width = labels.shape
    interest = is_object(labels) | (labels == IN_BOX)
    if not interest.any() or rng.random() < 0.3:
        interest = np.abs(inputs[channels.RESIDUAL][0]) > 1
    places = np.flatnonzero(interest)
    y, x = divmod(
        rng.choice(places) if len(places) and rng.random() < 0.8 else rng.integers(labels.size), width
    )
    top, left = (
        int(np.clip(at - rng.uniform(0.15, 0.85) * side, 0, max(length - side, 0)))
        for at, side, length in ((y, CROP[0], height), (x, CROP[1], width))
    )
    return _part(example, np.s_[..., top : top + CROP[0], left : left + CROP[1]], CROP, rng)


def whole(example: Example, rng: Rng) -> Example:
    """All but a few rows and columns, padded as the product pads a frame."""
    height, width = (side + -side % STRIDE for side in example.labels.shape)
    top, left = rng.integers(5, size=2) * (rng.random() < 0.6)
    return _part(example, np.s_[..., top:, left:], (height, width), rng)


def _part(example: Example, box: tuple, size: tuple[int, int], rng: Rng) -> Example:
    """Padded to `size`, and at random mirrored in space and time."""
    (inputs, labels), mirror = example, rng.choice([-1, 1])
    part = labels[box][:, ::mirror]
    # Padding beside background is background. Unscored, it would leave the last row of cells untrained.
    padding = (0, size[0] - part.shape[0]), (0, size[1] - part.shape[1])
    around = np.pad(~is_background(part), padding, "edge") * np.uint8(UNSCORED)
    result = Example(np.zeros((len(inputs), *size), np.float32), around)
    shown = result.inputs[:, : part.shape[0], : part.shape[1]]
    shown[:] = inputs[box][..., ::mirror]
    result.labels[: part.shape[0], : part.shape[1]] = part
    if part.size < 0.6 * labels.size:
        result.labels[result.labels == ANYWHERE] = UNSCORED
    if rng.random() < 0.5:
        result.inputs[channels.MOTION] = result.inputs[channels.MOTION][::-1]
    if rng.random() < 0.5:
        # Other colours and another exposure, so that no scene is learnt by heart.
        hue = rng.normal(0.8, 0.5, (2, 1, 1)).clip(-1, 1.2).astype(np.float32)
        for planes in result.inputs[channels.FRAME], result.inputs[channels.RESIDUAL]:
            planes[1:] *= hue
        shown[[0, channels.SCENE]] += np.float32(rng.normal(0, 0.25))
    return result


def batches(
    clips: list[tuple[Clip, float]],
    cutouts: Cutouts,
    size: int,
    cut: Callable[[Example, Rng], Example],
    rng: Rng,
) -> Iterator[list[Example]]:
    """Batches without end, each stacked by shape. Making an example is costly, so each serves a few times."""
    shares = np.array([share for _, share in clips])
    pool: deque[Example] = deque(maxlen=_POOL)
    while True:
        for _ in range(-(-size // _USES) if pool else 4 * size):
            clip = clips[rng.choice(len(clips), p=shares / shares.sum())][0]
            pool.append(example_of(clip, rng.choice(list(clip.labels)), cutouts, rng))
        by_shape = defaultdict(list)
        for _ in range(size):
            example = cut(pool[rng.integers(len(pool))], rng)
            by_shape[example.labels.shape].append(example)
        yield [Example(*map(np.stack, zip(*alike, strict=True))) for alike in by_shape.values()]
