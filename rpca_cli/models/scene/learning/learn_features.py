"""Giving a view its subspaces of pretrained features."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from rpca_cli.core.imageops import enlarge
from rpca_cli.core.records import FrameSource, Observation, Progress
from rpca_cli.models.scene.features.extraction import shifted
from rpca_cli.models.scene.features.subspaces import learn_features
from rpca_cli.models.scene.sample import FrameSample
from rpca_cli.models.scene.scene import Scene
from rpca_cli.models.scene.view import View

_AXES = 3


def with_features(view: View, sample: FrameSample) -> View:
    """The view as it is, if the sample has no features."""
    if not sample.features.size:
        return view
    known = enlarge(sample.known(), sample.features.shape[1:3])
    return replace(view, features=learn_features(sample.features, known, sample.weights))


def features_from_memory(scene: Scene) -> Scene:
    """For a scene that was learnt by pixels. As new frames arrive, their sharper features take over."""

    def codes(planes: np.ndarray) -> np.ndarray:
        pictures = (scene.space.pixels(one) for one in planes)
        return np.stack([scene.patches_of(Observation(one, one.shape)).codes for one in pictures])

    def from_subspace(view: View) -> View:
        """Of an earlier view, no frame is remembered."""
        mean, axes = view.subspace.mean, view.subspace.axes[:_AXES]
        planes = np.concatenate([mean[None], mean + axes, mean - axes])
        known = view.seen[None].repeat(len(planes), 0).astype(np.float32)
        return with_features(view, FrameSample.of(planes, known, np.ones(len(planes)), codes(planes)))

    memory = replace(
        scene.memory, features=np.concatenate([codes(part.planes()) for part in scene.memory.in_parts()])
    )
    views = with_features(scene.views[0], memory), *map(from_subspace, scene.views[1:])
    return replace(scene, views=views, memory=memory, unmatched=None)


def read_features(
    scene: Scene,
    view: View,
    sample: FrameSample,
    source: FrameSource,
    indices: np.ndarray,
    progress: Progress,
) -> FrameSample:
    """The sample with the features of its frames, which are at `indices` in the source."""

    def features(frame: Observation | None) -> np.ndarray | None:
        if frame is None:
            return None
        planes, known = scene.space.encode([frame])
        offsets = view.believed(view.shifts(planes, known * ~scene.overlay), known).offsets
        return shifted(scene.patches_of(frame, learning=True).codes, offsets[0], scene.space.size)

    def each(pool: ThreadPoolExecutor) -> Iterator[np.ndarray | None]:
        ahead: deque[Future[np.ndarray | None]] = deque()
        for done, frame in enumerate(source.read(indices.tolist(), scene.decode_size), 1):
            ahead.append(pool.submit(features, frame))
            progress("extracting features", done, len(indices))
            if len(ahead) > source.jobs:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)

    with ThreadPoolExecutor(source.jobs) as pool:
        found = {place: codes for place, codes in enumerate(each(pool)) if codes is not None}
    return replace(sample[np.array([*found])], features=np.stack([*found.values()]))
