"""`auto`, `deep` and `pixels` behind the `Backend` protocol of `model/backend.py`."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.memory import require_within_limit
from rpca_cli.core.records import (
    Criteria,
    Fill,
    FrameSource,
    Judgement,
    LearnSettings,
    Observation,
    Progress,
    Reach,
    Restoration,
    Size,
)
from rpca_cli.models.networks.runtime import why_slow
from rpca_cli.models.networks.weights import Weights
from rpca_cli.models.scene.detection import evidence, judging
from rpca_cli.models.scene.detection.particles import needs_particles, particle_size
from rpca_cli.models.scene.footage import Footage
from rpca_cli.models.scene.learning.updating import advance
from rpca_cli.models.scene.pretrained import equipped, needs_features, weights_for
from rpca_cli.models.scene.restoration import restoring
from rpca_cli.models.scene.scene import Scene

_lock = threading.Lock()
_equipped: WeakKeyDictionary["SceneBackend", Scene] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class SceneBackend:
    scene: Scene

    @property
    def _equipped(self) -> Scene:
        """The scene with its weights, which are looked for once in a process."""
        with _lock:
            if self not in _equipped:
                _equipped[self] = equipped(self.scene)
            return _equipped[self]

    @property
    def reach(self) -> Reach:
        return Reach(evidence.REACH, restoring.REACH)

    def is_steady(self) -> bool:
        return self.scene.footage == Footage.STEADY

    def holds_gil(self) -> bool:
        return not self._equipped.weights

    def can_settle(self) -> bool:
        return not needs_features(self.scene) or isinstance(weights_for(self.scene), Weights)

    @classmethod
    def learn(
        cls,
        source: FrameSource,
        settings: LearnSettings,
        frame_weights: np.ndarray | None,
        progress: Progress,
    ) -> tuple[Self, dict[str, Any]]:
        from rpca_cli.models.scene.learning.learn_scene import learn_scene, learning_bytes

        if len(source.shape) == 1:
            raise InputError(
                f"{settings.method} is for images; for feature vectors choose a --method, such as pca or rpca"
            )
        # With no options it needs little, and is never refused.
        if settings.max_memory or settings.scale:
            needed = learning_bytes(source.shape, len(source), settings)
            require_within_limit(settings, needed, "these frames", "choose a smaller --scale,")
        scene = learn_scene(source, settings, frame_weights, progress)
        return cls(scene), {"frames": len(source)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> Self:
        return cls(Scene.from_arrays(arrays, meta))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return self.scene.to_arrays()

    def describe(self) -> dict[str, Any]:
        return self.scene.describe()

    def notices(self, meta: Mapping[str, Any], name_of: Callable[[int], str]) -> Iterable[str]:
        return filter(None, [why_slow()])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scene.shape

    @property
    def rank(self) -> int:
        return self.scene.rank

    def mean_image(self) -> np.ndarray:
        return self.scene.mean_image()

    def axis_images(self) -> np.ndarray:
        return self.scene.axis_images()

    def decode_size(self, criteria: Criteria) -> Size | None:
        size = self._equipped.decode_size
        if criteria.min_size and needs_particles(self.scene, criteria.min_size):
            return max(size, particle_size(self.shape, criteria.min_size.pixels(self.shape[1])))
        return size

    def judge(
        self, frames: Iterable[Observation | None], wanted: range, criteria: Criteria
    ) -> Iterator[Judgement]:
        return judging.judge(self._equipped, frames, wanted, criteria)

    def restore(
        self, frames: Iterable[Observation | None], wanted: range, fill: Fill, criteria: Criteria
    ) -> Iterator[Restoration]:
        return restoring.restore(self._equipped, frames, wanted, fill)

    def advance(
        self, frames: Sequence[Observation], elapsed: Sequence[float], criteria: Criteria
    ) -> tuple[Self, list[Judgement], list[str]]:
        scene, judgements, notices = advance(self._equipped, frames, elapsed, criteria)
        return replace(self, scene=scene), judgements, notices
