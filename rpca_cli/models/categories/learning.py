"""Learning all the categories together, so that each can tell the others' examples from its own."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.records import FrameSource, LearnSettings, Observation, Progress
from rpca_cli.models.categories.backend import CategoryBackend
from rpca_cli.models.categories.descriptor import DECODE_SIZE, find_and_describe
from rpca_cli.models.categories.subspaces import outlying_examples
from rpca_cli.models.networks.weights import choose, load


def learn_appearances(
    sources: Mapping[str, FrameSource],
    settings: LearnSettings,
    frame_weights: Mapping[str, np.ndarray],
    progress: Progress,
) -> dict[str, tuple[CategoryBackend, dict[str, Any]]]:
    """Each category's backend, and the account of its learning for `meta`."""
    _require_fitting(sources, settings)
    chosen = choose(settings.params["weights"])
    network, total, done = load(chosen), sum(map(len, sources.values())), count(1)
    places, examples, weights = [], [], []
    for name, source in sources.items():
        described = {}
        for index, descriptor in _described(
            source, lambda frame: find_and_describe(network, frame, settings.grey)[0]
        ):
            if descriptor is not None:
                described[index] = descriptor
            progress("learning", next(done), total)
        given = frame_weights.get(name, np.ones(len(source)))[list(described)] * [
            one.any() for one in described.values()
        ]
        if not given.any():
            raise InputError(f"category {name} has no usable example with a weight above 0; add some")
        places.append(np.array(list(described)))
        examples.append(np.stack(list(described.values())))
        weights.append(given)

    learnt, outlying = {}, outlying_examples(examples, weights)
    for name, indices, descriptors, given, rejected in zip(
        sources, places, examples, weights, outlying, strict=True
    ):
        shape, kept = tuple(sources[name].shape), given * ~rejected
        learnt[name] = (
            CategoryBackend.of(descriptors, kept, settings.rank, shape, chosen, grey=settings.grey),
            {
                "frames": len(indices),
                "rejected_frames": indices[rejected].tolist(),
                "empty_frames": indices[~descriptors.any(axis=1)].tolist(),
            },
        )
    return learnt


def _require_fitting(sources: Mapping[str, FrameSource], settings: LearnSettings) -> None:
    for option, value in (("--scale", settings.scale), ("--min-size", settings.min_size)):
        if value is not None:
            raise UsageError(f"{option} does not apply to categories by deep, which finds its own scale")
    for name, source in sources.items():
        if len(source.shape) == 1:
            raise InputError(
                f"deep is for images, and category {name} has feature vectors; leave out --method"
            )


def _described(
    source: FrameSource, descriptor_of: Callable[[Observation], np.ndarray]
) -> Iterator[tuple[int, np.ndarray | None]]:
    """Each frame's place and descriptor, or None if it is unusable. Only a few frames are held at once."""
    frames, places = source.read(range(len(source)), DECODE_SIZE), count()
    with ThreadPoolExecutor(source.jobs) as pool:
        while batch := list(islice(frames, 2 * source.jobs)):
            for descriptor in pool.map(lambda frame: frame and descriptor_of(frame), batch):
                yield next(places), descriptor
