"""Reconstruction: the scene as it was lit in a frame, at the frame's own size."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from rpca_cli.core.imageops import enlarge
from rpca_cli.core.maps import resized, share
from rpca_cli.core.records import Fill, Observation, Restoration, Verdict
from rpca_cli.core.sequence.neighbours import neighbourhoods
from rpca_cli.models.scene.placement import PlacedFrame, placed_frames
from rpca_cli.models.scene.registration.alignment import moved
from rpca_cli.models.scene.restoration.filling import Occupied, borrowed, lasting_changes, seam, with_shadows
from rpca_cli.models.scene.restoration.sharpness import lost_detail
from rpca_cli.models.scene.scene import Scene

REACH = 2


def restore(
    scene: Scene, frames: Iterable[Observation | None], wanted: range, fill: Fill
) -> Iterator[Restoration]:
    occupied = (Occupied(frame) if frame else None for frame in placed_frames(scene, frames))
    for before, frame, after in neighbourhoods(occupied, wanted, REACH):
        yield _restored(
            frame, [one for one in before + after if one and frame.placed.shares_view(one.placed)], fill
        )


def _restored(frame: Occupied, nearby: list[Occupied], fill: Fill) -> Restoration:
    placed, observation = frame.placed, frame.placed.observation
    needs_objects = fill == "outliers" or (fill == "all" and bool(nearby))
    objects = frame.objects if needs_objects else np.zeros(placed.scene.space.size, bool)
    if fill == "outliers":
        objects = with_shadows(objects & ~lasting_changes(frame, nearby), placed)
    pixels = resized(observation.pixels.astype(np.float32, "C"), (observation.shape[0], observation.shape[1]))
    if (replaced := _replaced(placed, objects, fill)).any():
        cv2.copyTo(_scene_in(placed, nearby, objects, fill), replaced.view(np.uint8), pixels)
    lengths = np.sqrt((placed.view.subspace.axes**2).sum((1, 2, 3)))
    is_other_scene = bool(placed.fault and placed.fault.verdict is Verdict.CAMERA_MOVED)
    return Restoration(pixels, placed.aligned.light.coefficients[0, : len(lengths)] * lengths, is_other_scene)


def _scene_in(placed: PlacedFrame, nearby: list[Occupied], objects: np.ndarray, fill: Fill) -> np.ndarray:
    """The frame without objects or gaps, at its own size and with its own channels."""
    scene, observation = placed.scene, placed.observation
    size, gaps = (observation.shape[0], observation.shape[1]), objects | (placed.aligned.known[0] == 0)
    background = (
        placed.background if fill == "all" else placed.background + seam(placed, placed.background, gaps)
    )
    detail = scene.detail_of(placed.number, background[0], size)
    for other, picture, weights in borrowed(placed, nearby, background, gaps):
        background = background + weights * (picture - background)
        own_detail = lost_detail(other.observation, scene.space, other.offset, size)
        detail = detail + enlarge(weights, size) * (own_detail - detail)

    pixels = moved(
        scene.space.pixels(background, size, detail), placed.offset * size[1] / scene.space.size[1]
    )
    if pixels.ndim != observation.pixels.ndim:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if pixels.ndim == 3 else cv2.COLOR_GRAY2RGB)
    if scene.filler and observation.missing is not None:
        missing = share(observation.missing, size) > 0
        pixels[missing] = scene.filler.filling(observation, scene.space)[missing]
    return pixels


def _replaced(placed: PlacedFrame, objects: np.ndarray, fill: Fill) -> np.ndarray:
    """The pixels that come from the model, at the frame's own size."""
    frame = placed.observation
    size = frame.shape[0], frame.shape[1]
    if fill == "all":
        shown = moved(placed.view.seen.astype(np.float32), placed.offset) * ~placed.scene.overlay
        replaced = enlarge(shown, size) > 0.99
    else:
        replaced = enlarge(moved(objects * np.uint8(255), placed.offset), size) > 127
        if frame.region is not None:
            replaced &= share(frame.region, size) > 0.5
    return replaced if frame.missing is None else replaced | (share(frame.missing, size) > 0)
