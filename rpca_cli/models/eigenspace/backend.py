"""The published methods behind the `Backend` protocol of `model/backend.py`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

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
from rpca_cli.core.sequence.neighbours import wanted_frames
from rpca_cli.models.eigenspace.applying import judge_frame, restore_frame
from rpca_cli.models.eigenspace.learning import learn_eigenspace
from rpca_cli.models.eigenspace.space import Eigenspace
from rpca_cli.models.eigenspace.updating import folded
from rpca_cli.solvers.catalogue import METHODS

_MOST_NAMED = 10


@dataclass(frozen=True, eq=False)
class EigenspaceBackend:
    space: Eigenspace
    method: str
    params: dict[str, Any]

    reach = Reach()

    @classmethod
    def learn(
        cls,
        source: FrameSource,
        settings: LearnSettings,
        frame_weights: np.ndarray | None,
        progress: Progress,
    ) -> tuple[Self, dict[str, Any]]:
        space, account = learn_eigenspace(source, settings, frame_weights, progress)
        return cls(space, settings.method, dict(settings.params)), account

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> Self:
        method, stored = METHODS[meta["method"]], meta["settings"]["params"]
        defaults = method.completed({})
        if not stored.keys() <= defaults.keys():
            raise ValueError("the parameters are not the method's")
        # A method may have gained parameters since the model was saved.
        return cls(
            Eigenspace.from_arrays(arrays, meta, bool(method.robust_to)), method.name, defaults | stored
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        return self.space.to_arrays()

    def describe(self) -> dict[str, Any]:
        return self.space.describe()

    def notices(self, meta: Mapping[str, Any], name_of: Callable[[int], str]) -> Iterator[str]:
        def named(indices: list[int]) -> str:
            more = f" and {len(indices) - _MOST_NAMED} more" if len(indices) > _MOST_NAMED else ""
            return ", ".join(name_of(index) for index in indices[:_MOST_NAMED]) + more

        if meta.get("unseen_pixels"):
            yield f"pixels that are known in no frame, and so are not modelled: {meta['unseen_pixels']}"
        if meta.get("empty_frames"):
            yield f"frames left out because nothing in them is known: {named(meta['empty_frames'])}"
        if meta.get("rejected_frames"):
            yield f"frames that {self.method} rejected as outliers: {named(meta['rejected_frames'])}"
        if meta.get("converged") is False:
            yield (
                f"{self.method} did not converge in {meta['iterations']} iterations; "
                "the model is usable, and --param max_iterations=N allows more"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space.shape

    @property
    def rank(self) -> int:
        return self.space.rank

    def mean_image(self) -> np.ndarray:
        return self.space.mean_image()

    def axis_images(self) -> np.ndarray:
        return self.to_arrays()["components"]

    def decode_size(self, criteria: Criteria) -> Size | None:
        return self.space.decode_size

    def judge(
        self, frames: Iterable[Observation | None], wanted: range, criteria: Criteria
    ) -> Iterator[Judgement]:
        for frame in wanted_frames(frames, wanted):
            yield judge_frame(self.space, frame, self.space.project(frame), criteria)

    def restore(
        self, frames: Iterable[Observation | None], wanted: range, fill: Fill, criteria: Criteria
    ) -> Iterator[Restoration]:
        return (restore_frame(self.space, frame, fill, criteria) for frame in wanted_frames(frames, wanted))

    def advance(
        self, frames: Sequence[Observation], elapsed: Sequence[float], criteria: Criteria
    ) -> tuple[Self, list[Judgement], list[str]]:
        space, method, judgements = self.space, METHODS[self.method], []
        for frame, wait in zip(frames, elapsed, strict=True):
            projection = space.project(frame)
            judgements.append(judge_frame(space, frame, projection, criteria))
            space = folded(space, method, self.params, frame, projection, wait, criteria.sensitivity)
        return replace(self, space=space), judgements, []
