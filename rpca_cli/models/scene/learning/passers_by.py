"""Clearing objects and ignored parts out of the frames that a model remembers, for sharing it.

An object that stays must still become background. So each leaves a sighting, its box with a pattern of 4×4
tones, and what matches earlier sightings is remembered as it is.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from rpca_cli.core.imageops import dilate
from rpca_cli.core.records import Observation
from rpca_cli.models.scene.detection.inputs import tracer_inputs
from rpca_cli.models.scene.detection.masks import Region, regions_of
from rpca_cli.models.scene.detection.network import trace
from rpca_cli.models.scene.detection.weighing import aligned_logits
from rpca_cli.models.scene.features.extraction import Patches
from rpca_cli.models.scene.placement import PlacedFrame
from rpca_cli.models.scene.registration.alignment import Shifts
from rpca_cli.models.scene.sample import FrameSample
from rpca_cli.models.scene.scene import SIGHTING, Scene
from rpca_cli.models.scene.view import AlignedFrames

_SIDE, _RIM = 4, 7
_AT_ONCE = 8
_LEAST_SIGHTINGS, _LEAST_LIKENESS, _LEAST_COVER = 2, 0.9, 0.7


class Cleared(NamedTuple):
    """objects: (frames, height, width), where the frames that were not yet cleared had any."""

    sample: FrameSample
    objects: np.ndarray
    sightings: np.ndarray


def cleared(
    scene: Scene, number: int, sample: FrameSample, sightings: np.ndarray | None = None, jobs: int = 1
) -> Cleared:
    """Put the background of the view with that number in the place of objects and ignored parts.

    Without `sightings`, no object has stayed.
    """
    sample = replace(
        sample, codes=sample.codes.copy(), floors=sample.floors.copy(), steps=sample.steps.copy()
    )
    objects = np.zeros(sample.known_codes.shape, bool)
    seen = np.zeros(0, SIGHTING) if sightings is None else sightings

    places = np.flatnonzero(~sample.is_cleared)
    parts = (sample[places[start : start + _AT_ONCE]] for start in range(0, len(places), _AT_ONCE))
    with ThreadPoolExecutor(jobs) as pool:
        searched = chain.from_iterable(pool.map(partial(_searched, scene, number), parts))
        for place, (aligned, background, regions) in zip(places, searched, strict=True):
            planes, passing, earlier = aligned.planes, np.zeros(objects.shape[1:], np.uint8), seen
            for region in regions:
                objects[place][region.box] |= region.margins > 0
                rows, columns = (
                    range(side)[part] for side, part in zip(passing.shape, region.box, strict=True)
                )
                box = np.array([rows.start, rows.stop, columns.start, columns.stop])
                if sightings is None or not _has_stayed(box, planes[0, 0], earlier):
                    passing[region.box] |= region.margins > -2
                if sightings is not None:
                    seen = np.append(seen, np.array([(box, _pattern(planes[0, 0], box))], SIGHTING))
            hidden = (dilate(passing, _RIM) > 0) | (aligned.known[0] == 0)
            if hidden.any():
                np.copyto(planes, background, where=hidden)
                again = FrameSample.of(planes, aligned.known, np.ones(1))
                for name in "codes", "floors", "steps":
                    getattr(sample, name)[place] = getattr(again, name)[0]
    return Cleared(replace(sample, is_cleared=np.ones(len(sample), bool)), objects, seen)


def _searched(
    scene: Scene, number: int, part: FrameSample
) -> list[tuple[AlignedFrames, np.ndarray, list[Region]]]:
    """Each of these frames, which are aligned already, with its background and its objects."""
    view, found = scene.views[number], []
    fitted = view.fit(part.planes(), part.known(), Shifts(np.zeros((len(part), 4)), np.zeros(len(part))))
    seen = Observation(np.zeros(0), scene.shape, time=None if math.isnan(view.period[0]) else view.period[0])
    for index, codes in enumerate(part.features):
        features = Patches(codes, codes[..., :0])
        frame = PlacedFrame(scene, seen, number, fitted[index : index + 1], None, remembered=features)
        if view.steady and not view.features:
            logits = trace(tracer_inputs(view, frame.aligned, frame.background))
        else:
            logits = aligned_logits(frame)
        found.append((frame.aligned, frame.background, regions_of(logits)))
    return found


def without_passers_by(scene: Scene) -> Scene:
    """Clear the frames that the scene has taken in, and make them its view's exemplars."""
    view = scene.views[0]
    memory, _, sightings = cleared(scene, 0, scene.memory, scene.sightings)
    view = replace(view, exemplars=memory.exemplars(view.steady))
    return replace(
        scene, views=(view, *scene.views[1:]), memory=memory, sightings=sightings[-len(scene.sightings) :]
    )


def _has_stayed(box: np.ndarray, brightness: np.ndarray, sightings: np.ndarray) -> bool:
    """box: top, bottom, left and right. brightness: (height, width)."""
    boxes = sightings["box"].astype(int)
    sides = (np.minimum(boxes[:, 1::2], box[1::2]) - np.maximum(boxes[:, ::2], box[::2])).clip(0)
    covering = sightings[sides.prod(1) > _LEAST_COVER * (box[1::2] - box[::2]).prod()]
    alike = [one["pattern"] @ _pattern(brightness, one["box"]) > _LEAST_LIKENESS for one in covering]
    return sum(alike) >= _LEAST_SIGHTINGS


def _pattern(brightness: np.ndarray, box: np.ndarray) -> np.ndarray:
    """The tones in a box, (16,), with mean 0 and length 1."""
    part = np.ascontiguousarray(brightness[box[0] : box[1], box[2] : box[3]])
    tones = cv2.resize(part, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).ravel()
    tones -= tones.mean()
    return tones / (np.linalg.norm(tones) + 1e-6)
