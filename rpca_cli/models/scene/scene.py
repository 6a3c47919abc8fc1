"""The whole of what `auto` has learnt, and its arrays in the model file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from rpca_cli.core.records import Observation, Size
from rpca_cli.models.networks.weights import Weights, load
from rpca_cli.models.scene.features.extraction import Patches, patches_of, picture_size
from rpca_cli.models.scene.footage import Footage, footage_by_look
from rpca_cli.models.scene.restoration.gaps import GapFiller
from rpca_cli.models.scene.restoration.sharpness import Sharpness
from rpca_cli.models.scene.sample import CAPACITY, FrameSample
from rpca_cli.models.scene.space import Space, as_colours
from rpca_cli.models.scene.view import View
from rpca_cli.solvers.iteration import Convergence

SIGHTING = np.dtype([("box", "<i2", 4), ("pattern", "<f4", 16)])
_MOST_SIGHTINGS = 256


@dataclass(frozen=True)
class Scene:
    """`views[0]` is the latest viewpoint's. It was learnt from `memory`, whose frames have `coefficients`.

    `overlay` marks the timestamp overlay. `unlearnt` counts what memory has gained since, as a share of what
    calls for learning again. `fixed_rank` and `scale` are the user's. `weights` names the pretrained
    network if the views have features, and `weights_folder` is where the user said that it is. `lacks` says
    why they have none, though the `footage` needs them. `sightings` are of the latest objects. `unnamed`
    counts the frames of the event under way from the last one that got a class. `unmatched` holds the latest
    frames, if none of them showed the current view. Frames of no fixed scene have a `filler` for their gaps.
    """

    shape: tuple[int, ...]
    space: Space
    views: tuple[View, ...]
    coefficients: np.ndarray
    overlay: np.ndarray
    sharpness: Sharpness
    memory: FrameSample
    convergence: Convergence
    fixed_rank: int | None
    scale: float | None
    unlearnt: float = 0.0
    unmatched: FrameSample | None = None
    weights: Weights | None = None
    method: str = "pixels"
    footage: Footage = Footage.CHANGING
    weights_folder: str | None = None
    lacks: str = ""
    unnamed: int = 0
    filler: GapFiller | None = None
    sightings: np.ndarray = field(default_factory=lambda: np.zeros(_MOST_SIGHTINGS, SIGHTING))

    @property
    def decode_size(self) -> Size:
        """Close-ups need more pixels than the features of a whole frame do."""
        height, width = picture_size(self.space.size)
        if not self.weights:
            return self.space.size
        return max(2 * height, self.space.size[0]), max(2 * width, self.space.size[1])

    def is_video(self, frame: Observation) -> bool:
        return self.footage == Footage.STEADY or frame.offset is not None

    def takes_shortcuts(self, frame: Observation) -> bool:
        """Whether work on nearby frames may serve again. Thumbnails and microscopes are judged in full."""
        return self.is_video(frame) and self.footage in (Footage.STEADY, Footage.CHANGING)

    def detail_of(self, view: int, brightness: np.ndarray, size: Size) -> np.ndarray | float:
        """What a view's background, (height, width), lacks at a larger size. Only the latest view has it."""
        return 0.0 if view else self.sharpness.for_background(brightness, size)

    def patches_of(self, frame: Observation, learning: bool = False) -> Patches:
        """The frame's features, as it stands; empty if the scene is judged by pixels."""
        if not self.weights:
            return Patches(np.zeros((0, 0, 0), np.int8), np.zeros((0, 0, 0), np.int8))
        picture = self.space.picture(frame, picture_size(self.space.size))
        return patches_of(load(self.weights), picture, learning)

    @property
    def rank(self) -> int:
        return len(self.views[0].subspace.axes)

    def mean_image(self) -> np.ndarray:
        return self.space.pixels(self.views[0].subspace.mean)

    def axis_images(self) -> np.ndarray:
        return as_colours(self.views[0].subspace.axes)

    def describe(self) -> dict[str, Any]:
        return {
            "shape": self.shape,
            "values": "log brightness" + (" and two log colour ratios" if self.space.channels == 3 else ""),
            "space": asdict(self.space),
            "views": len(self.views),
            "iterations": self.convergence.iterations,
            "history": self.convergence.history,
            "converged": self.convergence.converged,
            "fixed_rank": self.fixed_rank,
            "scale": self.scale,
            "unlearnt": self.unlearnt,
            "strangers": self.unmatched and {"space": asdict(self.space)},
            "footage": self.footage.value,
            "unnamed": self.unnamed,
            **(self.weights.to_meta() if self.weights else {"weights": None}),
        }

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"coefficients": self.coefficients, "stamp": self.overlay}
        arrays |= {"sharpness_layer": self.sharpness.layer, "sharpness_guide": self.sharpness.guide}
        arrays |= {f"sighting_{name}": self.sightings[name] for name in ("box", "pattern")}
        arrays |= self.memory.to_arrays("memory_", CAPACITY)
        for index, view in enumerate(self.views):
            arrays |= view.to_arrays(_view_prefix(index))
        del arrays["exemplars"]  # The latest view's follow from the memory.
        if np.array_equal(arrays.get("features_exemplars", ()), self.memory.features):
            del arrays["features_exemplars"]
        if self.filler:
            arrays |= self.filler.to_arrays()
        if self.unmatched:
            arrays |= self.unmatched.to_arrays("strangers_")
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any]) -> "Scene":
        # In formats 1 and 2 they may be of another shape, for which this model is no longer asked.
        has_unmatched = "strangers_codes" in arrays and meta["strangers"]["space"] == meta["space"]
        memory = FrameSample.from_arrays(arrays, "memory_")
        arrays = {"features_exemplars": memory.features, **arrays}
        if "exemplars" not in arrays:
            arrays = {**arrays, "exemplars": memory.exemplars(bool(arrays.get("steady"))).codes}
        scene = cls(
            tuple(meta["shape"]),
            _space(meta["space"]),
            tuple(View.from_arrays(arrays, _view_prefix(index)) for index in range(max(meta["views"], 1))),
            arrays["coefficients"],
            arrays["stamp"],
            Sharpness(arrays["sharpness_layer"], arrays["sharpness_guide"]),
            memory,
            Convergence(tuple(meta["history"]), meta["converged"]),
            meta["fixed_rank"],
            meta["scale"],
            float(meta["unlearnt"]),
            FrameSample.from_arrays(arrays, "strangers_") if has_unmatched else None,
            Weights.from_meta(meta) if meta.get("weights") else None,
            meta["method"],
            weights_folder=dict(meta.get("settings", {}).get("params", {})).get("weights"),
            filler=GapFiller.from_arrays(arrays),
        )
        if any(view.subspace.mean.shape != (scene.space.channels, *scene.space.size) for view in scene.views):
            raise ValueError("the arrays are not of the working size")
        if "footage" in meta:
            for name in "box", "pattern":
                scene.sightings[name] = arrays[f"sighting_{name}"]
            return replace(
                scene,
                footage=Footage(meta["footage"]),
                unnamed=int(meta["unnamed"]),
            )
        # Formats 1 and 2 do not say.
        footage = footage_by_look(scene.shape, scene.space, scene.views[0], is_timed=False)
        return replace(
            scene, footage=footage or (Footage.STEADY if scene.views[0].steady else Footage.CHANGING)
        )


def _view_prefix(index: int) -> str:
    return f"view{index}_" if index else ""


def _space(described: Mapping[str, Any]) -> Space:
    height, width = described["size"]
    return Space((height, width), described["channels"], described["black"], described["white"])
