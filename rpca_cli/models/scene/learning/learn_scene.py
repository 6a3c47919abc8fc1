"""Learning a scene: read a bounded sample of the frames, and learn a view for each viewpoint."""

import math
from dataclasses import replace

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import FrameSource, LearnSettings, Progress, silent
from rpca_cli.models.networks.weights import Weights, choose, load
from rpca_cli.models.scene.detection.particles import needs_particles
from rpca_cli.models.scene.detection.resting import holds_resting_animal
from rpca_cli.models.scene.features.extraction import TOKEN_WIDTH
from rpca_cli.models.scene.footage import Footage, SampleTimes, footage_by_look, footage_by_timing
from rpca_cli.models.scene.learning.learn_features import read_features, with_features
from rpca_cli.models.scene.learning.learn_view import learn_view
from rpca_cli.models.scene.learning.passers_by import cleared
from rpca_cli.models.scene.learning.reinclusion import light_distances
from rpca_cli.models.scene.pretrained import needs_features, weights_for
from rpca_cli.models.scene.registration.damage import first_damaged_rows, row_changes
from rpca_cli.models.scene.registration.timestamp_overlay import TimestampOverlayFinder
from rpca_cli.models.scene.registration.viewpoints import find_viewpoints
from rpca_cli.models.scene.restoration.gaps import GapFiller
from rpca_cli.models.scene.restoration.sharpness import Sharpness, choose_frames, learn_sharpness, sharp_size
from rpca_cli.models.scene.sample import CAPACITY, FrameSample
from rpca_cli.models.scene.scene import Scene
from rpca_cli.models.scene.space import SMALLEST_OBJECT, Space, choose_space, working_size

_LEAST_FRAMES = 3
_FRAMES_FOR_LEVELS = 12
# Light that differs this much between frames, as over days and nights, has more states than a sample shows.
_RESTLESS_LIGHT = 0.12
_WIDE_SAMPLE = 256
_MOST_WORKING_PIXELS, _MOST_PIXELS_FOR_MIN_SIZE = 640 * 480, 384 * 288
_DEFAULTS = LearnSettings("pixels")
# Measured, for each pixel of a colour sample: learning holds it several times over.
_BYTES_PER_PIXEL = 56


def learn_scene(
    source: FrameSource,
    settings: LearnSettings = _DEFAULTS,
    frame_weights: np.ndarray | None = None,
    progress: Progress = silent,
) -> Scene:
    """`settings.method` is `auto`, `deep` or `pixels`."""
    folder = settings.params.get("weights")
    required = _required_weights(folder) if settings.method == "deep" else None
    scale, rank = _scale_for(source.shape, settings), settings.rank
    weights = np.ones(len(source)) if frame_weights is None else np.asarray(frame_weights, np.float64)
    chosen = _spread_out(np.flatnonzero(weights > 0), CAPACITY, settings.seed)
    space = _space_for(source, chosen, scale, settings.grey)
    sample, indices, overlay, timing = _read_sample(source, chosen, weights, space, progress)
    if (
        len(chosen) < np.count_nonzero(weights)
        and np.median(light_distances(sample.thumbnails())) > _RESTLESS_LIGHT
    ):
        chosen = _spread_out(np.flatnonzero(weights > 0), _WIDE_SAMPLE, settings.seed)
        sample, indices, overlay, timing = _read_sample(source, chosen, weights, space, progress)
    _require_enough(len(sample), rank)

    progress("learning", 0, 2)
    viewpoints = find_viewpoints(sample)
    learnt = [learn_view(viewpoint.sample, rank, jobs=source.jobs) for viewpoint in viewpoints]
    progress("learning", 1, 2)
    latest = learnt[0]
    thinnings = [viewpoint.sample.thinning() for viewpoint in viewpoints]
    clear = [
        cleared(one.view, replace(viewpoint.sample, weights=weights)[kept], jobs=source.jobs)
        for one, viewpoint, (kept, weights) in zip(learnt, viewpoints, thinnings, strict=True)
    ]
    views = tuple(
        replace(
            one.view, exemplars=memory.exemplars(one.view.steady), period=timing.period(viewpoint.members)
        )
        for one, viewpoint, (memory, _, _) in zip(learnt, viewpoints, clear, strict=True)
    )
    scene = Scene(
        source.shape,
        space,
        views,
        latest.coefficients,
        overlay,
        Sharpness.none(),
        clear[0].sample,
        latest.convergence,
        rank,
        scale,
        filler=GapFiller.learnt(sample, space, latest.view.recognised),
        method=settings.method,
        weights_folder=folder,
        occupancy=float(clear[0].objects.any((1, 2)).mean()),
    )
    scene = replace(scene, footage=_footage(scene, timing, indices.tolist(), clear[0].objects))
    if (size := sharp_size(source.shape))[0] > space.size[0]:
        for_particles = needs_particles(scene, settings.min_size)
        sharp = indices[viewpoints[0].members[choose_frames(latest.inliers, for_particles)]]
        frames = filter(None, source.read(sharp.tolist(), size))
        scene = replace(scene, sharpness=learn_sharpness(frames, space, views[0], size, for_particles))
    progress("learning", 2, 2)
    if settings.method == "auto" and scene.footage == Footage.STEADY and holds_resting_animal(scene):
        scene = replace(scene, footage=Footage.CHANGING)
    found = required or (weights_for(scene) if needs_features(scene) else None)
    if not isinstance(found, Weights):
        return scene
    scene = replace(scene, weights=found)
    samples = [
        read_features(scene, view, memory, source, indices[viewpoint.members[kept]], progress)
        for view, viewpoint, (memory, _, _), (kept, _) in zip(
            views, viewpoints, clear, thinnings, strict=True
        )
    ]
    return replace(scene, views=tuple(map(with_features, views, samples)), memory=samples[0])


def _footage(scene: Scene, timing: SampleTimes, places: list[int], objects: np.ndarray) -> Footage:
    view = scene.views[0]
    if by_look := footage_by_look(scene.shape, scene.space, view, is_timed=not math.isnan(view.period[0])):
        return by_look
    if not all(view.one_light for view in scene.views):
        return Footage.CHANGING
    return footage_by_timing(timing, places, objects)


def _required_weights(folder: str | None) -> Weights:
    weights = choose(folder)
    if load(weights).width != TOKEN_WIDTH:
        raise InputError(f"{weights.folder} holds a network of another size; deep needs DINOv2-small")
    return weights


def learning_bytes(shape: tuple[int, ...], frames: int, settings: LearnSettings) -> int:
    """The most memory that `learn_scene` needs, beyond decoding a frame and holding a pretrained network."""
    pixels = math.prod(working_size(shape, _scale_for(shape, settings)))
    return _BYTES_PER_PIXEL * pixels * min(frames, _WIDE_SAMPLE)


def _scale_for(shape: tuple[int, ...], settings: LearnSettings) -> float | None:
    """The user's, or else one that makes their smallest object large enough, within bounds; else None."""
    pixels = shape[0] * shape[1]
    if settings.scale:
        return min(settings.scale, math.sqrt(_MOST_WORKING_PIXELS / pixels))
    if not settings.min_size:
        return None
    wanted = 1.5 * SMALLEST_OBJECT / settings.min_size.pixels(shape[1])
    scale = min(wanted, math.sqrt(_MOST_PIXELS_FOR_MIN_SIZE / pixels), 1.0)
    return scale if scale * shape[1] > working_size(shape, None)[1] else None


def _spread_out(indices: np.ndarray, count: int, seed: int) -> np.ndarray:
    """One from each of `count` equal stretches. An even step could fall on the same hour of every day."""
    if len(indices) <= count:
        return indices
    edges = np.arange(count + 1) * len(indices) // count
    return indices[np.random.default_rng(seed).integers(edges[:-1], edges[1:])]


def _space_for(source: FrameSource, chosen: np.ndarray, scale: float | None, grey: bool) -> Space:
    size = working_size(source.shape, scale)
    channels = 1 if grey or len(source.shape) == 2 else 3
    return choose_space(
        filter(None, source.read(_spread_out(chosen, _FRAMES_FOR_LEVELS, 0).tolist(), size)), size, channels
    )


def _read_sample(
    source: FrameSource, chosen: np.ndarray, weights: np.ndarray, space: Space, progress: Progress
) -> tuple[FrameSample, np.ndarray, np.ndarray, SampleTimes]:
    """The usable frames, their indices in the source, their timestamp overlay and their times."""
    finder = TimestampOverlayFinder(source.shape, space)
    parts, indices, times, filmed = [], [], [], []
    for done, (index, frame) in enumerate(
        zip(chosen, source.read(chosen.tolist(), finder.size), strict=True), 1
    ):
        progress("sampling", done, len(chosen))
        if frame is None:
            continue
        planes, known = space.encode([frame])
        if known.any():
            finder.add(frame.pixels)
            parts.append(FrameSample.of(planes, known, weights[[index]] / weights.max()))
            indices.append(index)
            times.append(math.nan if frame.time is None else frame.time)
            filmed.append(frame.offset is not None)
    _require_enough(len(parts), None)
    sample, overlay = FrameSample.joined(parts), finder.overlay()
    sample = replace(sample, known_codes=sample.known_codes * ~overlay)
    sound = _undamaged(sample)
    return sample[sound], np.array(indices)[sound], overlay, SampleTimes(np.array(times)[sound], all(filmed))


def _undamaged(sample: FrameSample) -> np.ndarray:
    """Which frames to learn from: those without damage, unless that would leave too few."""
    parts = [(part.brightness(), part.known()) for part in sample.in_parts()]
    usual = np.median(np.concatenate([row_changes(*part) for part in parts]), 0)
    sound = np.concatenate([first_damaged_rows(*part, usual) for part in parts]) == sample.codes.shape[2]
    return sound | (sound.sum() < _LEAST_FRAMES)


def _require_enough(count: int, rank: int | None) -> None:
    if count < _LEAST_FRAMES:
        raise InputError(
            f"learning a scene needs at least {_LEAST_FRAMES} usable frames, and got {count}; "
            "add frames (--recursive reads subfolders), or apply a saved model with -m"
        )
    if rank is not None and rank >= count:
        raise InputError(
            f"rank {rank} is more than a sample of {count} frames can support; use --rank {count - 1} or less"
        )
