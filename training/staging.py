"""Staged sequences: a stretch of a real camera, with troubles and pasted objects in some of its frames."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from benchmarks.labelled import OBJECT, UNSCORED, Labelled, is_object
from rpca_cli.core.records import ObjectClass
from training import distractors
from training.pasting import CREEPING, RESTING, ROAMING, Cutouts, Gait, paste
from training.sources import ANYWHERE, SCENERY, object_label
from training.troubles import BLINDING, TROUBLES, night_vision
from training.variations import Rng, captured

_SINGLE = ROAMING._replace(log_side=(3.5, 0.65), least_contrast=2)
_LOOMING = ROAMING._replace(log_side=(6.0, 0.35), least_contrast=0, largest=2.5)
_STAYING = RESTING._replace(log_side=(3.7, 0.45))
_FLOCKING = ROAMING._replace(log_side=(2.3, 0.25), least_contrast=2.5)
_WALKING = ROAMING._replace(log_side=(3.5, 0.7), speeds=(0.02, 0.1, 0.3, 0.7, np.inf), least_contrast=2)
_FILMED_FRAMES = 36
# Hard-edged light is the most like an object.
_TURNS = [*TROUBLES, "sun_patches", "sun_patches", "flare", "insects"]
_PLOTS = "passing", "staying", "passing", "statue", "colony", "staying", "passing"
_CHANCES = {
    ObjectClass.ANIMAL: 0.52,
    ObjectClass.PERSON: 0.13,
    ObjectClass.VEHICLE: 0.08,
    ObjectClass.OTHER: 0.27,
}
_NOISE = 0.05


@dataclass
class _Stage:
    """The frames that have been changed so far, as floats, with their labels."""

    base: Labelled
    cutouts: dict[str, Cutouts]
    rng: Rng

    def __post_init__(self) -> None:
        self.frames: dict[int, np.ndarray] = {}
        self.labels = {place: labels.copy() for place, labels in self.base.truth.items()}
        self.usable = [place for place, labels in self.labels.items() if not (labels == ANYWHERE).any()]
        self.pasted = 4

    def frame(self, place: int) -> np.ndarray:
        return self.frames.setdefault(place, self.base.frames[place].astype(np.float32))

    def some(self, count: float, in_a_row: bool = False) -> list[int]:
        count = min(int(count), len(self.usable))
        start = self.rng.integers(len(self.usable) - count + 1)
        chosen = (
            self.usable[start : start + count] if in_a_row else self.rng.choice(self.usable, count, False)
        )
        return sorted(map(int, chosen))

    def any_class(self) -> str:
        chances = np.array([_CHANCES[name] for name in self.cutouts])
        return str(self.rng.choice(list(self.cutouts), p=chances / chances.sum()))

    def trouble(self, places: list[int], change) -> None:
        if not places:
            return
        frames = np.stack([self.frame(place) for place in places])
        change(frames, self.rng)
        self.frames.update(zip(places, frames.clip(0, 255), strict=True))
        for place in places if change in BLINDING else ():
            if self.labels[place].any():
                self.labels[place][:] = UNSCORED

    def visit(self, places: list[int], gait: Gait, name: str, label: int = 0, beside=None) -> np.ndarray:
        """Paste one object, the same in each of the frames, and give its cover in the last."""
        seed, cover = self.rng.integers(1 << 30), np.zeros(0, bool)
        self.pasted += 1
        for place in places:
            triple = np.stack([self.frame(place)] * 3)
            labels = self._paste(triple, name, gait, np.random.default_rng(seed), beside)
            self.frames[place], cover = triple[1], labels > 0
            self._note(place, labels, label or object_label(name, self.pasted))
        return cover

    def creep(self, place: int) -> None:
        """Make a burst of the frame and the two beside it, through which a small animal moves."""
        triple = np.stack([self.frame(place)] * 3)
        distractors.burst(triple, self.rng)
        if self.rng.random() < 0.6:
            labels = self._paste(triple, ObjectClass.ANIMAL, CREEPING._replace(camouflage=0.3), self.rng)
            self._note(place, labels, object_label(ObjectClass.ANIMAL, 4))
        self.frames.update(zip(range(place - 1, place + 2), triple, strict=True))
        for beside in place - 1, place + 1:
            self.labels.pop(beside, None)

    def _paste(self, triple: np.ndarray, name: str, gait: Gait, rng: Rng, beside=None) -> np.ndarray:
        size, (log_side, spread) = triple.shape[1:3], gait.log_side
        labels = np.zeros(size, np.uint8)
        gait = gait._replace(log_side=(log_side + np.log(size[1] / 256), spread))
        paste(triple, labels, np.full(size, _NOISE), self.cutouts[name], rng, gait, beside)
        return labels

    def _note(self, place: int, labels: np.ndarray, label: int) -> None:
        if place in self.labels:
            own = self.labels[place]
            own[labels == OBJECT] = label
            own[(labels == UNSCORED) & ~is_object(own)] = UNSCORED


def staged(base: Labelled, cutouts: dict[str, Cutouts], number: int, rng: Rng) -> tuple[Labelled, list[int]]:
    """The sequence, in which only the changed frames keep their labels, and the places of the troubled ones.

    `number` chooses the trouble and the plot, so that each has its turn.
    """
    name, plot = _TURNS[number % len(_TURNS)], _PLOTS[number % len(_PLOTS)]
    is_night = name == "insects" or rng.random() < 0.1
    is_burst = base.times[-1] - base.times[0] < 600 if base.times else rng.random() < 0.3
    stage = _Stage(base, cutouts, rng)
    if plot != "passing" or is_night or is_burst or name == "beams":
        # Most frames change, and each costs a pass of the transformer.
        stage = _Stage(base.only(stage.some(rng.integers(8, 13) if is_burst else 20, True)), cutouts, rng)
    if len(stage.usable) < 3:
        return replace(base, truth={}), []
    everything = list(range(len(stage.base)))
    _enact(plot, stage, is_burst)
    if is_night:
        stage.trouble(everything, night_vision)
    elif name == "beams" or (name == "flare" and plot != "passing"):
        stage.trouble(everything, lambda frames, rng: np.multiply(frames, rng.uniform(0.15, 0.5), out=frames))
    troubled = stage.some(min(8, len(everything) // 2), in_a_row=rng.random() < 0.5)
    stage.trouble(troubled, TROUBLES[name])
    for place in stage.some(len(everything) >= 15):
        if 0 < place < everything[-1]:
            stage.creep(place)
    frames = [
        captured(stage.frames[place], rng, 1) if place in stage.frames else frame
        for place, frame in enumerate(stage.base.frames)
    ]
    truth = {place: labels for place, labels in stage.labels.items() if place in stage.frames}
    times = stage.base.times or [place * (2.0 if is_burst else 3600.0) for place in everything]
    return replace(stage.base, frames=frames, truth=truth, times=times), troubled


def filmed(base: Labelled, cutouts: dict[str, Cutouts], rng: Rng) -> Labelled:
    """A video of one of the empty frames. Visitors are in three frames each, and moths and flaws in one."""
    empty = [place for place, labels in base.truth.items() if not labels.any()]
    if not empty:
        return replace(base, truth={})
    still = base.frames[rng.choice(empty)]
    still = cv2.resize(still, (320, 320 * still.shape[0] // still.shape[1]), interpolation=cv2.INTER_AREA)
    frames, is_night = np.stack([still] * _FILMED_FRAMES).astype(np.float32), rng.random() < 0.7
    truth = {place: np.zeros(still.shape[:2], np.uint8) for place in range(1, _FILMED_FRAMES - 1, 3)}
    visited = rng.choice(list(truth), len(truth) // 2 - 1, replace=False)
    for place in visited:
        labels, name = truth[place], str(rng.choice(list(cutouts)))
        paste(
            frames[place - 1 : place + 2], labels, np.full(labels.shape, _NOISE), cutouts[name], rng, _WALKING
        )
        labels[labels == OBJECT] = object_label(name, 0)
    if is_night:
        night_vision(frames, rng)
    for place in truth.keys() - set(visited):
        trouble = (
            "insects" if is_night and rng.random() < 0.85 else rng.choice(["snow", "precipitation", "drops"])
        )
        TROUBLES[trouble](frames[place : place + 1], rng)
    shots = [captured(frame, rng, 1.5) for frame in frames]
    return Labelled(base.name, shots, truth, times=[0.1 * place for place in range(len(shots))])


def _enact(plot: str, stage: _Stage, is_burst: bool) -> None:
    """Paste the objects of a plot, and then some that pass."""
    rng, count = stage.rng, len(stage.base)
    if plot == "statue":
        for name in stage.any_class(), stage.any_class():
            # Through a burst an animal may rest, but a thing that never moves cannot be told from scenery.
            is_resting = is_burst and name == ObjectClass.ANIMAL
            label = 0 if is_resting else UNSCORED if is_burst and name != ObjectClass.OTHER else SCENERY
            stage.visit(list(range(count)), _STAYING, name, label)
    elif plot == "staying":
        name = stage.any_class()
        # A parcel that is there most of the time looks like the gap that it leaves.
        share = rng.uniform(0.2, 0.4) if name == ObjectClass.OTHER else rng.uniform(0.45, 0.85)
        stage.visit(stage.some(share * count, in_a_row=True), _STAYING, name)
        for place in stage.usable:
            stage.frame(place)
    elif plot == "colony":
        for place in stage.some(0.7 * count):
            for _ in range(rng.integers(1, 10)):
                stage.visit([place], _FLOCKING, ObjectClass.ANIMAL)
    elif count >= 15:
        stage.visit(stage.some(rng.integers(2, 5), in_a_row=True), RESTING, stage.any_class())
    for place in stage.some(min(6, count // 3)):
        name = stage.any_class()
        cover = stage.visit([place], _SINGLE, name)
        while cover.any() and name != ObjectClass.OTHER and rng.random() < 0.35:
            cover = stage.visit(
                [place], _SINGLE, name if rng.random() < 0.7 else stage.any_class(), beside=cover
            )
    for place in stage.some(rng.choice([0, 0, 1, 2])):
        stage.visit([place], _LOOMING, stage.any_class())
