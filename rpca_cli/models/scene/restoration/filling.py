"""Filling the place of an object or a gap, from frames near in time where they fit better than the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from rpca_cli.core.imageops import blur, dilate, regions
from rpca_cli.core.maps import share
from rpca_cli.models.scene.detection.evidence import seconds_apart
from rpca_cli.models.scene.detection.masks import regions_of
from rpca_cli.models.scene.detection.weighing import aligned_logits
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.registration.alignment import moved
from rpca_cli.models.scene.space import carried

# A nearby frame has its own noise, which the model has not, so it is held to this much of the model's error.
_HANDICAP = 1.15
_FAINT = 0.004
# In the usual noise, and in log brightness.
_SHADOW_DEVIATIONS, _LEAST_SHADOW = 2.5, 0.1
# What is still there after this long is no passer-by, if it differs by this share of the model's error.
_LASTING_SECONDS, _LASTING_ERROR = 3600, 0.4


@dataclass(frozen=True)
class Occupied:
    """A frame and its objects, which are only looked for when they are needed."""

    placed: PlacedFrame

    @cached_property
    def objects(self) -> np.ndarray:
        """(height, width), aligned to the view. With a rim, since a blurred edge would be left as a halo."""
        frame = self.placed
        mask = np.zeros(frame.scene.space.size, np.uint8)
        if frame.observation.objects is not None:
            mask[moved(share(frame.observation.objects, mask.shape), -frame.offset) > 0.2] = 1
        else:
            for region in regions_of(aligned_logits(frame)):
                mask[region.box] |= region.margins > 0
        return dilate(mask, 5).view(bool)


def with_shadows(objects: np.ndarray, frame: PlacedFrame) -> np.ndarray:
    """Add what is clearly darker than the background, joins an object, and lies within its width of it."""
    if not objects.any():
        return objects
    darkening = blur(frame.background[0] - frame.aligned.planes[0, 0], 3)
    noise = frame.view.subspace.noise[0] * frame.aligned.light.level[0, 0]
    is_near = cv2.distanceTransform((~objects).view(np.uint8), cv2.DIST_L2, 3) < objects.sum() ** 0.5
    shaded = (darkening > np.maximum(_SHADOW_DEVIATIONS * noise, _LEAST_SHADOW)) & is_near
    count, (labels,) = regions((shaded | objects)[None])
    return dilate((np.bincount(labels[objects], minlength=count) > 0)[labels].view(np.uint8), 3).view(bool)


def seam(frame: PlacedFrame, picture: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """The frame less the picture, carried smoothly into the gaps, so that a filling meets the frame.

    picture and the result: (channels, height, width). gaps: (height, width).
    """
    return carried(frame.aligned.planes[0] - picture, (~gaps).astype(np.float32))


def borrowed(
    frame: PlacedFrame, nearby: list[Occupied], background: np.ndarray, gaps: np.ndarray
) -> Iterator[tuple[PlacedFrame, np.ndarray, np.ndarray]]:
    """Nearby frames, their planes in this frame's light, and the weights by which to blend each in.

    Each candidate for a gap weighs by how well it predicts a ring of the frame around that gap.
    """
    if not nearby or not (gaps & frame.view.seen).any():
        return
    around = dilate(gaps.view(np.uint8), 9)
    count, (labels,) = regions(around[None])
    ring = around.view(bool) & ~gaps

    def merit(picture: np.ndarray) -> np.ndarray:
        errors = np.abs(frame.aligned.planes[0] - picture).sum(0)[ring]
        mean = np.bincount(labels[ring], errors, count) / (np.bincount(labels[ring], minlength=count) + 1e-6)
        return ((mean + _FAINT) ** -4).astype(np.float32)[labels]

    total = merit(background + seam(frame, background, around.view(bool))) * _HANDICAP**4
    inside = blur(dilate(gaps.view(np.uint8), 3).astype(np.float32), 3)
    for other in nearby:
        planes = other.placed.aligned.planes[0]
        hidden = other.objects | (other.placed.aligned.known[0] == 0)
        weight = (
            merit(planes + seam(frame, planes, around.view(bool) | hidden))
            * blur((~hidden).astype(np.float32), 3) ** 4
        )
        total += weight
        weights = weight / total * inside
        if weights.max() > 0.15:
            yield other.placed, planes + seam(frame, planes, gaps | hidden), weights


def lasting_changes(frame: Occupied, nearby: list[Occupied]) -> np.ndarray:
    """The objects that a frame an hour or more away shows too, as a wall that was built. (height, width)."""
    count, (labels,) = regions(frame.objects[None])
    planes, lasting = frame.placed.aligned.planes[0], np.zeros(count, bool)

    def errors(picture: np.ndarray) -> np.ndarray:
        return np.bincount(labels.ravel(), np.abs(planes - picture).sum(0).ravel(), count)

    for other in nearby:
        if count > 1 and seconds_apart(frame.placed, other.placed) >= _LASTING_SECONDS:
            picture = other.placed.aligned.planes[0]
            lasting |= errors(picture + seam(frame.placed, picture, frame.objects)) < _LASTING_ERROR * errors(
                frame.placed.background
            )
    return lasting[labels]
