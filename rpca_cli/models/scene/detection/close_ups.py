"""Close-ups: a small part of a frame, enlarged and put through the transformer and the head on its own."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from rpca_cli.core.records import Observation
from rpca_cli.models.networks.transformer import PATCH, VisionTransformer
from rpca_cli.models.scene.detection.head import CELL, Evidence, HeadInputs, head_inputs
from rpca_cli.models.scene.features.extraction import Patches, extracted
from rpca_cli.models.scene.space import Space

GRID = 9
"""The patches along a close-up's side. It costs a sixth of a whole frame."""
# A close-up shows this many times its subject, and no less than this share of the frame's longer side.
_SURROUNDINGS, _LEAST_SHARE = 1.5, 0.15


class Window(NamedTuple):
    """A square of a frame, in shares of its width and height."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def around(cls, box: np.ndarray, shape: tuple[int, ...]) -> Self:
        """box: x, y, width and height, as shares of a frame of that shape."""
        size = np.array(shape[1::-1])
        sides = min(max(_SURROUNDINGS * max(box[2:] * size), _LEAST_SHARE * size.max()), size.min()) / size
        return cls(*np.clip(box[:2] + (box[2:] - sides) / 2, 0, 1 - sides), *sides)

    def slices(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Its rows and columns in an image of the whole frame."""

        def span(start: float, length: float, side: int) -> slice:
            first = min(round(start * side), side - 1)
            return slice(first, max(round((start + length) * side), first + 1))

        return span(self.top, self.height, shape[0]), span(self.left, self.width, shape[1])

    def of(self, image: np.ndarray, side: int, how: int = cv2.INTER_LINEAR) -> np.ndarray:
        """Its part of one plane of the whole frame, resampled to a square of `side` pixels."""
        across, down = self.width * image.shape[1] / side, self.height * image.shape[0] / side
        left, top = self.left * image.shape[1] + (across - 1) / 2, self.top * image.shape[0] + (down - 1) / 2
        matrix, flags = np.array([[across, 0, left], [0, down, top]]), how | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def patches_in(self, grid: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        """For each patch of the close-up, the index of the frame's patch that it lies in."""
        middles = (np.arange(GRID) + 0.5) / GRID
        rows, columns = (
            (self.top + self.height * middles) * grid[0],
            (self.left + self.width * middles) * grid[1],
        )
        return np.ix_(rows.astype(int), columns.astype(int))


def close_up(
    network: VisionTransformer, space: Space, frame: Observation, window: Window, evidence: Evidence | None
) -> tuple[HeadInputs, Patches]:
    """The head's inputs for a window, and its features. `evidence` is the whole frame's."""
    part = Observation(frame.pixels[window.slices(frame.pixels.shape)], frame.shape)
    picture, side = space.picture(part, (GRID * PATCH,) * 2), GRID * CELL
    features = extracted(
        network, cv2.convertScaleAbs(picture, alpha=np.clip(100 / (picture.mean() + 1), 1, 3))
    )
    if evidence:
        planes, distances, scenery, is_brief = evidence
        if distances is not None and scenery is not None:
            patches = window.patches_in(scenery.shape)
            distances, scenery = distances[:, patches[0], patches[1]], scenery[patches]
        evidence = Evidence(np.stack([window.of(one, side) for one in planes]), distances, scenery, is_brief)
    planes = space.planes(part.pixels, (side, side))
    return head_inputs(planes, (GRID, GRID), features, evidence, is_close_up=True), features
