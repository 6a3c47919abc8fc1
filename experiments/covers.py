"""Beyond the paper: categorising images of which a quarter is covered."""

from collections.abc import Callable, Mapping
from math import ceil
from pathlib import Path

import numpy as np

import rpca_cli
from experiments.output import table
from experiments.scenes import morphs, random_boxes, read_grey
from rpca_cli.api.arrays import ArraySource
from rpca_cli.frames import first_level_folders
from rpca_cli.models import LearnSettings
from rpca_cli.models.categories.per_category import learn_categories

_MOST_PER_CATEGORY = 36

Cover = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _under(
    images: np.ndarray, cover: np.ndarray, rng: np.random.Generator, parts: tuple[int, int] = (2, 2)
) -> np.ndarray:
    box = images.shape[1] // parts[0], images.shape[2] // parts[1]
    return np.where(random_boxes(len(images), images.shape[1:], box, rng), cover, images)


COVERS: dict[str, Cover] = {
    "none": lambda images, rng: images,
    "black or white": lambda images, rng: _under(
        images, rng.choice([0, images.max()], (len(images), 1, 1)), rng
    ),
    "grey bar": lambda images, rng: _under(
        images, rng.uniform(0, images.max(), (len(images), 1, 1)), rng, (4, 1)
    ),
    "noise": lambda images, rng: _under(images, rng.uniform(0, images.max(), images.shape), rng),
    "another image, upside down": lambda images, rng: _under(images, rng.permutation(images)[:, ::-1], rng),
}


def categories(root: Path | None) -> dict[str, np.ndarray]:
    if root is None:
        return {str(kind): morphs(kind, np.linspace(0, 1, 10)) for kind in range(25)}
    return {folder.name: read_grey(folder)[0] for folder in first_level_folders(root)}


def run(sets: Mapping[str, np.ndarray]) -> list[str]:
    """Each category is thinned to at most 36 images, which are learnt from and tested in turn."""
    thinned = {name: images[:: ceil(len(images) / _MOST_PER_CATEGORY)] for name, images in sets.items()}
    models = learn_categories(
        {name: ArraySource(images[::2]) for name, images in thinned.items()}, LearnSettings()
    )
    tested = np.concatenate([images[1::2] for images in thinned.values()])
    answers = np.array([name for name, images in thinned.items() for _ in images[1::2]])

    def share_right(images: np.ndarray, plain: bool) -> float:
        matches = rpca_cli.categorise(models, images, plain=plain)
        return float(np.mean(answers == [match.category for match in matches]))

    covered = {name: cover(tested, np.random.default_rng(0)) for name, cover in COVERS.items()}
    rows = [(name, share_right(images, True), share_right(images, False)) for name, images in covered.items()]
    return [table(f"Share right among {len(sets)} categories", ("cover", "plain", "default"), rows)]
