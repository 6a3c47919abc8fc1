"""Clips: a variation of a camera's frames at the working size, with the views that `auto` learns from it."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np

import rpca_cli.models.scene
from benchmarks.labelled import OBJECT, Labelled
from rpca_cli.core.imageops import shrunk
from rpca_cli.models.scene.learning.learn_scene import learn_scene
from rpca_cli.models.scene.placement import best_views
from rpca_cli.models.scene.registration.alignment import Shifts
from rpca_cli.models.scene.space import Space
from rpca_cli.models.scene.view import View
from sample_data.generate import Camera
from training.sources import Source
from training.variations import bare, varied

_GENERATED, _GENERATED_SHARE = 36, 0.09


@dataclass(frozen=True)
class Clip:
    """frames: (N, height, width, 3) bytes. Each shows the view at its place in `numbers`, by `shifts`.

    `labels` are by frame, (height, width).
    """

    space: Space
    views: tuple[View, ...]
    overlay: np.ndarray
    frames: np.ndarray
    numbers: np.ndarray
    shifts: Shifts
    labels: dict[int, np.ndarray]


def clip_of(sequence: Labelled) -> Clip:
    scene = learn_scene(sequence)
    size = scene.space.size
    planes, known = scene.space.encode(list(sequence.read(range(len(sequence)))))
    frames = np.stack([np.broadcast_to(np.atleast_3d(shrunk(f, size)), (*size, 3)) for f in sequence.frames])
    nearest = partial(cv2.resize, dsize=size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    labels = {place: nearest(truth) for place, truth in sequence.truth.items()}
    placement = best_views(scene.views, planes, known * ~scene.overlay)
    return Clip(scene.space, scene.views, scene.overlay, frames, *placement, labels)


def prepared_clips(
    sources: list[Source], work: Path, generated: int = _GENERATED
) -> Iterator[tuple[Clip, float]]:
    """Every training clip with its share of the examples, learnt now unless `work` has it.

    A clip is kept under a hash of the code that learns it, so it never outlives a change to that.
    """
    for source in sources:
        load = cache(partial(_load, source))
        for recipe in source.recipes * (source.split == "train"):
            name = f"{source.name} {recipe}"
            clip = _cached(work, name, lambda load=load, recipe=recipe: varied(load(bool(recipe)), recipe))
            if clip.labels:
                yield clip, source.share / (len(source.recipes) + 1) * (1 if recipe else 2)
    for number in range(generated):
        yield (
            _cached(work, f"generated {number}", partial(_generated, number)),
            _GENERATED_SHARE / generated,
        )


def _load(source: Source, to_vary: bool) -> Labelled:
    """Of a long video, a few labelled frames with their neighbours are enough."""
    if len(source.paths) > 320:
        return source.load(30, 20) if to_vary else source.load(60, 150, reach=1)
    return source.load()


def _cached(work: Path, name: str, make: Callable[[], Labelled]) -> Clip:
    stem = hashlib.sha256(name.encode()).hexdigest()[:16]
    path = work / "clips" / f"{stem}-{_code_hash()}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(clip_of(make())))
    return pickle.loads(path.read_bytes())


@cache
def _code_hash() -> str:
    package, here = Path(rpca_cli.models.scene.__file__).parent, Path(__file__).parent
    files = [*package.glob("*.py"), *package.glob("learning/*.py"), *package.glob("registration/*.py")]
    files += [
        *package.parents[1].glob("core/imageops/*.py"),
        *(here / f"{n}.py" for n in ("clips", "sources", "variations")),
    ]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()[:12]


def _generated(number: int) -> Labelled:
    """Every fourth is a bare field, as under a microscope. The rest are landscapes by day and night."""
    if number % 4 == 0:
        return varied(bare(number), ("visited", "visited+grey", "distant")[number % 3])
    rng, night = np.random.default_rng(number), number % 3
    camera = Camera(
        size=((60, 80), (120, 160), (120, 160), (240, 320))[rng.integers(4)],
        seed=100 + number,
        objects=rng.uniform(0.15, 0.8),
        noise=rng.choice([1, 2, 2, 4, 6]),
        night=night == 1,
        infrared=night == 2,
        seasons=rng.random() < 0.2,
        shake=rng.choice([0, 0, 0, 2]),
        shadows=rng.random() < 0.5,
    )
    count = int(rng.choice([12, 24, 40]))
    shots = camera.shots(count, every=timedelta(hours=(30 if night else 7) / count))
    truth = {place: shot.mask * np.uint8(OBJECT) for place, shot in enumerate(shots)}
    sequence = Labelled(f"camera-{number}", [shot.frame for shot in shots], truth)
    return varied(sequence, "looming" * (number % 6 == 5))
