"""Sequences with true masks: folders that hold frames/ and truth/, labelled as CDnet labels them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rpca_cli.core.records import Observation, Size
from rpca_cli.frames import natural_key, read_image

OBJECT, UNSCORED = 255, 170


def is_object(truth: np.ndarray) -> np.ndarray:
    return truth > 200


def is_background(truth: np.ndarray) -> np.ndarray:
    return truth <= 60


def counts(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Hits, false alarms and misses."""
    objects = is_object(truth)
    return np.array([(mask & objects).sum(), (mask & is_background(truth)).sum(), (~mask & objects).sum()])


def f_measure(hits: float, false: float, missed: float) -> float:
    return 2 * hits / max(2 * hits + false + missed, 1)


@dataclass(frozen=True)
class Labelled:
    """Frames in order, and the true masks of some by their place. It serves as a `FrameSource`.

    `classes` are those of some frames' objects, by place. `times` are in seconds.
    """

    name: str
    frames: list[np.ndarray]
    truth: dict[int, np.ndarray]
    classes: dict[int, str] = field(default_factory=dict)
    times: list[float] | None = None
    jobs = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.frames[0].shape

    def __len__(self) -> int:
        return len(self.frames)

    def read(self, indices: Sequence[int], at_least: Size | None = None) -> Iterator[Observation]:
        for index in indices:
            frame = self.frames[index]
            yield Observation(frame, frame.shape, time=self.times[index] if self.times else None)

    def only(self, places: Sequence[int]) -> "Labelled":
        truth = {new: self.truth[old] for new, old in enumerate(places) if old in self.truth}
        classes = {new: self.classes[old] for new, old in enumerate(places) if old in self.classes}
        times = self.times and [self.times[place] for place in places]
        return Labelled(self.name, [self.frames[place] for place in places], truth, classes, times)


def sequence_folders(root: Path) -> list[Path]:
    return sorted(truth.parent for truth in root.glob("**/truth") if (truth.parent / "frames").is_dir())


def evenly(items: Sequence[int], most: int) -> list[int]:
    return [items[place] for place in np.unique(np.linspace(0, len(items) - 1, most).round().astype(int))]


def load(folder: Path, root: Path, most_scored: int = 1000, most_others: int = 100_000) -> Labelled:
    paths = sorted((folder / "frames").iterdir(), key=lambda path: natural_key(path.name))
    masks = {path.stem: path for path in (folder / "truth").iterdir()}
    scored = evenly([place for place, path in enumerate(paths) if path.stem in masks], most_scored)
    places = sorted({*scored, *evenly(range(len(paths)), most_others)})
    truth = {
        places.index(place): np.atleast_3d(read_image(masks[paths[place].stem]))[..., 0] for place in scored
    }
    name = folder.relative_to(root).as_posix() if folder != root else root.name
    return Labelled(name, [read_image(paths[place]) for place in places], truth)
