"""Keeping a scene up to date: new frames join its memory, old ones fade, and it is learnt again as needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from rpca_cli.core.records import Criteria, Judgement, Observation, Verdict, class_of
from rpca_cli.models.scene.detection.evidence import Surroundings, with_surroundings
from rpca_cli.models.scene.detection.inputs import Neighbour
from rpca_cli.models.scene.detection.judging import judge_placed
from rpca_cli.models.scene.footage import Footage, footage_by_look
from rpca_cli.models.scene.learning.learn_features import with_features
from rpca_cli.models.scene.learning.passers_by import without_passers_by
from rpca_cli.models.scene.placement import PlacedFrame, placed_frames
from rpca_cli.models.scene.pretrained import equipped
from rpca_cli.models.scene.registration.viewpoints import Viewpoint, find_viewpoints, same_viewpoint
from rpca_cli.models.scene.restoration.sharpness import Sharpness
from rpca_cli.models.scene.sample import FrameSample
from rpca_cli.models.scene.scene import Scene
from rpca_cli.models.scene.space import without_ignored
from rpca_cli.models.scene.view import AlignedFrames

# Learning again is due after this much of a half-life, or after a few frames in a light that is new.
_HALF_LIVES_BETWEEN = 0.25
_NOVEL_FRAMES_BETWEEN = 3
# A frame's light may be new if its noise is this far over the usual, or this share of it is outliers.
_NOVEL_LEVEL, _NOVEL_SHARE = 1.2, 0.25
_UNMATCHED_TO_RELEARN = 12
# No more than stay among the recent features, so that a frame's are computed once.
_LONGEST_STRETCH = 64
# While an event goes on in steady video, this many frames in a row take its class without a close-up.
_MOST_UNNAMED = 3


def advance(
    scene: Scene, frames: Sequence[Observation], elapsed: Sequence[float], criteria: Criteria
) -> tuple[Scene, list[Judgement], list[str]]:
    """Fold frames into the scene and judge them. `elapsed` is the half-lives between each and the one before.

    A stretch of frames is learnt before it is judged, so that a new light is known by then. It is kept too
    short to outweigh the past, so an object that has just come is still found.
    """
    judgements: list[Judgement] = []
    notices = []
    while len(judgements) < len(frames):
        start, previous = len(judgements), scene.memory[-1:]
        stop = start + 1 + int(np.searchsorted(np.cumsum(elapsed[start + 1 :]), _HALF_LIVES_BETWEEN))
        stop = min(stop, start + _LONGEST_STRETCH)
        placed = _placed(scene, frames[start:stop])
        scene, count = _remembering(scene, placed, elapsed[start:stop])
        if scene.unlearnt >= 1:
            scene = equipped(_relearnt(scene))
            placed = _placed(scene, frames[start : start + count])
        wait = _MOST_UNNAMED + 2 - scene.unnamed if scene.unnamed else 0
        judgements += judge_placed(_following(placed[:count], previous), criteria, wait)
        scene = replace(scene, unnamed=reduce(_unnamed_after, judgements[start:], scene.unnamed))
        if scene.unmatched and len(scene.unmatched) >= _UNMATCHED_TO_RELEARN:
            scene, notice = _reaimed(scene, scene.unmatched)
            notices += notice
    return without_passers_by(scene), judgements, notices


def _unnamed_after(unnamed: int, judgement: Judgement) -> int:
    if not judgement.blobs:
        return 0
    return 1 if class_of(judgement.blobs) else unnamed + 1


def _following(
    placed: list[PlacedFrame], previous: FrameSample
) -> Iterator[tuple[PlacedFrame, Surroundings]]:
    """`previous` is the frame that the scene remembers from before them."""
    for frame, around in with_surroundings(placed, range(len(placed))):
        if frame is placed[0] and not (frame.number or frame.fault):
            around = around._replace(
                adjacent=[Neighbour(previous.brightness()[0], previous.known()[0]), *around.adjacent]
            )
        yield frame, around


def _placed(scene: Scene, frames: Sequence[Observation]) -> list[PlacedFrame]:
    return list(filter(None, placed_frames(scene, frames)))


def _remembering(scene: Scene, placed: list[PlacedFrame], elapsed: Sequence[float]) -> tuple[Scene, int]:
    """Take frames in until there are enough unmatched ones to decide on. Returns how many were taken."""
    memory, unmatched, unlearnt, count = scene.memory, scene.unmatched, scene.unlearnt, 0
    fresh: list[FrameSample] = []
    ages: list[float] = []
    for one, step in zip(placed, elapsed, strict=True):
        frame, count = one.observation, count + 1
        if one.fault.verdict is Verdict.CAMERA_MOVED if one.fault else one.number:
            unmatched = unmatched + _unaligned(one) if unmatched else _unaligned(one)
            if len(unmatched) >= _UNMATCHED_TO_RELEARN:
                break
        elif not one.fault and one.aligned.known.any() and frame.frame_weight > 0:
            unmatched = None
            fresh.append(
                FrameSample.of(
                    one.aligned.planes, one.aligned.known, np.array([frame.frame_weight]), one.codes[None]
                )
            )
            # After a long silence the past must still count, or the first frame would be the scene.
            ages.append(min(step, _HALF_LIVES_BETWEEN))
            growth = 3 / (len(memory) + 1) if len(memory) < 64 else 0
            unlearnt += max(
                ages[-1] / _HALF_LIVES_BETWEEN, growth, _is_novel(one.aligned) / _NOVEL_FRAMES_BETWEEN
            )
    if fresh:
        later = np.cumsum(ages[::-1])[::-1]
        parts = [one.aged(age) for one, age in zip([memory, *fresh], [*later, 0.0], strict=True)]
        memory = FrameSample.joined(parts).thinned()
    return replace(scene, memory=memory, unmatched=unmatched, unlearnt=float(unlearnt)), count


def _is_novel(aligned: AlignedFrames) -> bool:
    unexplained = 1 - aligned.light.inliers.mean() / aligned.known.mean()
    return bool(aligned.light.level.max() > _NOVEL_LEVEL or unexplained > _NOVEL_SHARE)


def _unaligned(frame: PlacedFrame) -> FrameSample:
    planes, known = frame.scene.space.encode([frame.observation])
    planes[0] = without_ignored(planes[0], known[0])
    return FrameSample.of(planes, known * ~frame.scene.overlay, np.ones(1), frame.patches.codes[None])


def _relearnt(scene: Scene) -> Scene:
    from rpca_cli.models.scene.learning.learn_view import learn_view  # Few runs from cron need it.

    sample = reduce(Viewpoint.joined, find_viewpoints(scene.memory)[::-1]).sample
    learnt = learn_view(sample, scene.fixed_rank, forgetting=True)
    # The first frames may have been in one light by chance, and so have passed for a video or a microscope's.
    has_changed = not learnt.view.one_light and not footage_by_look(
        scene.shape, scene.space, learnt.view, False
    )
    return replace(
        scene,
        footage=Footage.CHANGING if has_changed else scene.footage,
        views=(with_features(learnt.view, sample),),
        coefficients=learnt.coefficients,
        convergence=learnt.convergence,
        unlearnt=0.0,
    )


def _reaimed(scene: Scene, unmatched: FrameSample) -> tuple[Scene, list[str]]:
    """If most of the unmatched frames show one view, it is the scene from now on."""
    group = find_viewpoints(unmatched)[0]
    if len(group.members) < 2 * len(unmatched) // 3:
        return replace(scene, unmatched=unmatched[3:]), []
    if same_viewpoint(group.sample, scene.memory):
        return _relearnt(replace(scene, memory=(scene.memory + group.sample).thinned(), unmatched=None)), []
    scene = replace(
        scene,
        sharpness=Sharpness.none(),
        memory=group.sample,
        unmatched=None,
        sightings=np.zeros_like(scene.sightings),
    )
    return _relearnt(scene), ["the camera's view has changed for good; the model has learnt the new one"]
