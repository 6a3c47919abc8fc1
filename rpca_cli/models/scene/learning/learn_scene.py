"""Learning a scene: read a bounded sample of the frames, and learn a view for each viewpoint."""

import math
from dataclasses import replace

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.maps import resized
from rpca_cli.core.records import FrameSource, LearnSettings, ObjectClass, Observation, Progress, silent
from rpca_cli.models.networks.transformer import VisionTransformer
from rpca_cli.models.networks.weights import Weights, choose, load
from rpca_cli.models.scene.detection.evidence import is_brief
from rpca_cli.models.scene.detection.head import CLASSES, head_inputs, see
from rpca_cli.models.scene.detection.particles import needs_particles
from rpca_cli.models.scene.features.extraction import TOKEN_WIDTH, extracted, patch_grid, picture_size
from rpca_cli.models.scene.footage import Footage, SampleTimes, footage_by_look, is_filmed
from rpca_cli.models.scene.learning.learn_features import read_features, with_features
from rpca_cli.models.scene.learning.learn_view import learn_view
from rpca_cli.models.scene.learning.passers_by import cleared
from rpca_cli.models.scene.learning.reinclusion import light_distances
from rpca_cli.models.scene.pretrained import needs_features, network_for_close_ups, weights_for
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
_SURELY_THERE = 2.0
_UNLIKE_AFTER, _LEAST_FROM_CLIPS = 50, 12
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
    samples = [
        replace(viewpoint.sample, weights=weights)[kept]
        for viewpoint, (kept, weights) in zip(viewpoints, thinnings, strict=True)
    ]
    scene = Scene(
        source.shape,
        space,
        tuple(
            replace(one.view, period=timing.period(viewpoint.members))
            for one, viewpoint in zip(learnt, viewpoints, strict=True)
        ),
        latest.coefficients,
        overlay,
        Sharpness.none(),
        samples[0],
        latest.convergence,
        rank,
        scale,
        filler=GapFiller.learnt(sample, space, latest.view.recognised),
        method=settings.method,
        weights_folder=folder,
    )
    scene = replace(scene, footage=_footage(scene, timing, indices.tolist()))
    if (size := sharp_size(source.shape))[0] > space.size[0]:
        for_particles = needs_particles(scene, settings.min_size)
        sharp = indices[viewpoints[0].members[choose_frames(latest.inliers, for_particles)]]
        frames = filter(None, source.read(sharp.tolist(), size))
        scene = replace(scene, sharpness=learn_sharpness(frames, space, scene.views[0], size, for_particles))
    progress("learning", 2, 2)
    found = required or (weights_for(scene) if needs_features(scene) else None)
    if isinstance(found, Weights):
        scene = replace(scene, weights=found)
        for number, (viewpoint, (kept, _)) in enumerate(zip(viewpoints, thinnings, strict=True)):
            places = indices[viewpoint.members[kept]]
            step = _step_between_unlike(places) if timing.is_filmed else 1
            view, memory = scene.views[number], samples[number][::step]
            samples[number] = read_features(scene, view, memory, source, places[::step], progress)
        scene = replace(scene, views=tuple(map(with_features, scene.views, samples)))
    samples = [cleared(scene, number, one, jobs=source.jobs).sample for number, one in enumerate(samples)]
    views = (
        replace(view, exemplars=one.exemplars(view.steady))
        for view, one in zip(scene.views, samples, strict=True)
    )
    return replace(scene, views=tuple(views), memory=samples[0])


def _step_between_unlike(places: np.ndarray) -> int:
    """Features are costly, and those of frames that are close in a clip are much the same."""
    apart = (places[-1] - places[0] + 1) / len(places)
    return max(1, min(round(_UNLIKE_AFTER / apart), len(places) // _LEAST_FROM_CLIPS))


def _footage(scene: Scene, timing: SampleTimes, places: list[int]) -> Footage:
    view = scene.views[0]
    if by_look := footage_by_look(scene.shape, scene.space, view, is_timed=not math.isnan(view.period[0])):
        return by_look
    is_steady = all(view.one_light for view in scene.views) and is_filmed(
        timing, places, lambda: cleared(scene, 0, scene.memory).objects
    )
    return Footage.STEADY if is_steady and not _holds_resting_animal(scene) else Footage.CHANGING


def _holds_resting_animal(scene: Scene) -> bool:
    """Whether the background of a short clip has an animal in it, which pixels alone would never find."""
    view = scene.views[0]
    if scene.method != "auto" or not is_brief(view, view.period[0]):
        return False
    if not isinstance(network := network_for_close_ups(scene), VisionTransformer):
        return False
    background, size = scene.mean_image(), scene.space.size
    features = extracted(
        network, scene.space.picture(Observation(background, background.shape), picture_size(size))
    )
    sight = see(head_inputs(view.subspace.mean, patch_grid(size), features, None))
    is_animal = sight.classes.argmax(0) == CLASSES.index(ObjectClass.ANIMAL)
    return bool((resized(sight.presence, patch_grid(size))[is_animal] > _SURELY_THERE).any())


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
