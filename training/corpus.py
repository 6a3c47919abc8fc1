"""The sequences that the head learns from, and how often each is drawn."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.labelled import OBJECT, Labelled, evenly, is_object
from rpca_cli.core.records import ObjectClass
from rpca_cli.frames import read_image
from sample_data.generate import START, Camera
from training import distractors
from training.pasting import Cutouts, read_cutout
from training.prepared import Example, alone, altered, in_scene
from training.sources import FIRST_OBJECT, SCENERY, Source
from training.staging import filmed, staged
from training.variations import Rng, bare, captured, pattern

_STAGED_FRAMES, _MOST_ALTERED = 36, 150
_GENERATED, _BURSTS, _STATUES = 18, 24, 12


class Part(NamedTuple):
    """A sequence of some `sort`. `source` is its camera, if it has one."""

    name: str
    sort: str
    source: Source | None
    make: Callable[[Rng], list[Example]]


def parts_of(
    sources: list[Source], folders: dict[str, list[list[Path]]], stagings: int, work: Path
) -> Iterator[Part]:
    """Each camera as it is and altered, then staged stretches and generated scenes."""

    @cache
    def cutouts() -> dict[str, Cutouts]:
        return _cutouts([one for one in sources if one.split == "train"], folders, work)

    sequences: dict[str, Labelled] = {}

    def loaded(source: Source) -> Labelled:
        if source.name not in sequences:
            sequences[source.name] = source.load(*((24, 16) if source.is_video else (400, 400)), work=work)
        return sequences[source.name]

    def burst(source: Source, is_statue: bool, rng: Rng) -> list[Example]:
        return _unmoving(loaded(source), is_statue, rng)

    def restless(source: Source, rng: Rng) -> list[Example]:
        """Loose pictures as one scene that is never twice the same, where the background says little."""
        sequence = loaded(source)
        alike = [place for place, frame in enumerate(sequence.frames) if frame.shape == sequence.shape]
        return in_scene(replace(sequence.only(alike), times=None), rng)

    def real(source: Source, is_altered: bool, rng: Rng) -> list[Example]:
        sequence = loaded(source)
        if is_altered:
            start = rng.integers(max(len(sequence) - _MOST_ALTERED, 0) + 1)
            outlined = [place for place, labels in sequence.truth.items() if is_object(labels).any()]
            places = outlined if source.is_loose else range(len(sequence))[start : start + _MOST_ALTERED]
            sequence = altered(sequence.only(places), rng)
        return (alone if source.is_loose else in_scene)(sequence, rng) if sequence.truth else []

    def stage(base: Callable[[Rng], Labelled], number: int, rng: Rng) -> list[Example]:
        sequence = base(rng)
        start = rng.integers(max(len(sequence) - _STAGED_FRAMES, 0) + 1)
        stretch = sequence.only(range(len(sequence))[start : start + _STAGED_FRAMES])
        sequence, troubled = staged(stretch, cutouts(), number, rng)
        # Under cron, a trouble is new to the model when it first comes.
        return in_scene(sequence, rng, troubled if rng.random() < 0.35 else None) if sequence.truth else []

    def film(source: Source, rng: Rng) -> list[Example]:
        sequence = filmed(loaded(source), cutouts(), rng)
        return in_scene(sequence, rng, method="pixels") if sequence.truth else []

    for source in sources:
        sort = "loose" if source.is_loose else "video" if source.is_video else "real"
        yield Part(source.name, sort, source, partial(real, source, False))
        if source.is_outlined:
            yield Part(f"{source.name}-altered", sort, source, partial(real, source, True))
        if source.is_loose:
            yield Part(f"{source.name}-restless", "real", source, partial(restless, source))
        for number in range((_BURSTS + _STATUES) * source.is_loose):
            yield Part(f"{source.name}-{number}", "burst", source, partial(burst, source, number >= _BURSTS))
    stages = [source for source in sources if source.stages]
    shares = np.array([source.stages for source in stages])
    for number in range(stagings if stages else 0):
        source = stages[np.random.default_rng(number).choice(len(stages), p=shares / shares.sum())]
        base = partial(lambda source, rng: loaded(source), source)
        yield Part(f"{source.name}-{number}", "staged", source, partial(stage, base, number))
        if number % 2:
            yield Part(f"{source.name}-{number}-filmed", "filmed", source, partial(film, source))
    for number in range(_GENERATED):
        yield Part(
            f"generated-{number}", "generated", None, partial(stage, partial(_generated, number), 7 * number)
        )
        yield Part(f"pattern-{number}", "burst", None, _still_pattern)


def _unmoving(sequence: Labelled, is_statue: bool, rng: Rng) -> list[Example]:
    """One picture as frames that never change. In a burst its animal rests; over hours it is a statue."""
    usable = [
        at for at, one in sequence.truth.items() if one.max() == 0 or one.max() // 10 == FIRST_OBJECT // 10
    ]
    place = int(rng.choice([at for at in usable if sequence.truth[at].any() or not is_statue]))
    frames = np.stack([sequence.frames[place].astype(np.float32)] * 3)
    distractors.burst(frames, rng)
    shots = [captured(frame, rng, 1) for frame in (*frames, frames[1])]
    if is_statue:
        shots, labels = shots * int(rng.integers(1, 6)), sequence.truth[place]
        truth = dict.fromkeys((0, 2), np.where(is_object(labels), np.uint8(SCENERY), labels))
        return in_scene(
            Labelled(sequence.name, shots, truth, times=[3600.0 * at for at in range(len(shots))]), rng
        )
    return in_scene(Labelled(sequence.name, shots, dict.fromkeys((0, 2), sequence.truth[place])), rng)


def _still_pattern(rng: Rng) -> list[Example]:
    picture = pattern(rng)
    return in_scene(Labelled("pattern", [picture] * 3, {1: np.zeros(picture.shape[:2], np.uint8)}), rng)


def _generated(number: int, rng: Rng) -> Labelled:
    """A scene of the sample data's generator, a plain field or a pattern. Seed 0 is left for the tests."""
    if number % 3 == 0:
        camera = Camera(seed=number + 1, objects=0.5, night=number % 2 == 1, shadows=rng.random() < 0.5)
        shots = camera.shots(24, timedelta(minutes=41), START + timedelta(days=number))
        masks = {place: shot.mask * np.uint8(OBJECT) for place, shot in enumerate(shots)}
        return Labelled("generated", [shot.frame for shot in shots], masks)
    if number % 3 == 1:
        return bare(number)
    scene = pattern(rng).astype(np.float32)
    frames = [captured(scene * np.exp(rng.normal(0, 0.1)), rng, 2) for _ in range(24)]
    return Labelled("pattern", frames, dict.fromkeys(range(24), np.zeros(scene.shape[:2], np.uint8)))


def _cutouts(sources: list[Source], folders: dict[str, list[list[Path]]], work: Path) -> dict[str, Cutouts]:
    """By class: the manifest's cut-outs, and a group for each camera of the whole objects outlined in it."""
    textures = [read_image(source.paths[0]) for source in sources]
    textures = [np.dstack([one] * 3) if one.ndim == 2 else one for one in textures]
    groups = {name: [list(map(read_cutout, paths)) for paths in own] for name, own in folders.items()}
    for source in sources:
        found: dict[str, list[np.ndarray]] = {}
        for path in source.paths:
            if (outlined := source.outline_path(work, path)).exists():
                for name, cutout in _whole_objects(read_image(path), read_image(outlined)):
                    found.setdefault(name, []).append(cutout)
        for name, own in found.items():
            own = [own[place] for place in evenly(range(len(own)), 80)]
            groups.setdefault(name, []).extend([own] * round(len(own) ** 0.5 / 2))
    return {
        name: Cutouts(own, textures, 0.7 * (name == ObjectClass.OTHER)) for name, own in groups.items() if own
    }


def _whole_objects(picture: np.ndarray, labels: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The class and the RGBA cut-out of each object that is large, in one piece and clear of the sides."""
    picture = np.dstack([picture] * 3) if picture.ndim == 2 else picture
    for value in np.unique(labels[is_object(labels) & (labels < FIRST_OBJECT + 30)]):
        mask = (labels == value).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        is_inside = x > 2 and x + width < mask.shape[1] - 2 and y + height < 0.96 * mask.shape[0]
        name = list(ObjectClass)[(value - FIRST_OBJECT) // 10]
        if (
            (is_inside or name == ObjectClass.VEHICLE)
            and mask.sum() > 500
            and cv2.connectedComponents(mask)[0] == 2
        ):
            cover = cv2.GaussianBlur(cv2.erode(mask, np.ones((2, 2), np.uint8)).astype(np.float32), (3, 3), 0)
            yield name, np.dstack([picture / np.float32(255), cover])[y : y + height, x : x + width]
