"""Categories of whole photos, in which the object has yet to be found."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Observation, Size
from rpca_cli.models.categories import descriptor, words
from rpca_cli.models.categories.backend import CategoryBackend, common_weights
from rpca_cli.models.categories.categoriser import UNKNOWN, Match
from rpca_cli.models.categories.classifier import LEAST_CONFIDENCE, KindClassifier, Look, chances
from rpca_cli.models.networks import siglip
from rpca_cli.models.networks.weights import choose, load


class PhotoMatcher:
    """`phrases` has the English for each kind that is known by name. It takes images of any `shape`."""

    shape: tuple[int, ...] | None = None
    decode_size: Size | None = descriptor.DECODE_SIZE

    def __init__(self, categories: Mapping[str, CategoryBackend], phrases: Mapping[str, str]) -> None:
        self._weights = common_weights(categories) if categories else choose()
        self._grey = any(one.grey for one in categories.values())
        for name, category in categories.items():
            if len(category.mean) != 2 * load(self._weights).width:
                raise InputError(
                    f"the model of {name} was learnt without pictures, and so serves result folders alone; "
                    "run detect-outliers on these frames, and categorise its results"
                )
        names, self._siglip, known = list({**categories, **phrases}), None, None
        if phrases:
            self._siglip = siglip.fetch()
            vectors = words.describe_names(self._siglip, [*words.RIVALS, *phrases.values()])
            described = dict(zip(phrases, vectors[len(words.RIVALS) :], strict=True))
            known = words.phrases_of(list(map(described.get, names)), vectors[: len(words.RIVALS)])
        looks = [(name, Look(one)) for name, category in categories.items() for one in category.examples()]
        self._classifier = KindClassifier.learn(names, looks, known)

    def match(self, frames: Iterable[Observation]) -> Match | None:
        looks = [self._look(frame, self._siglip) for frame in frames]
        seen = [look for look in looks if look.crop is not None and look.crop.any()]
        if not seen:
            return Match(UNKNOWN, 1.0, 0.0, self._classifier.names[0]) if looks else None
        likely = chances(np.mean([self._classifier.log_odds(look) for look in seen], axis=0))
        nearest = max(self._classifier.evidence(look)[likely.argmax(), 1] for look in seen)
        first, second, *_ = [*(self._classifier.names[at] for at in np.argsort(-likely, kind="stable")), ""]
        figures = float(1 - likely.max()), float(max(1 - nearest**2, 0) ** 0.5)
        is_sure = likely.max() >= LEAST_CONFIDENCE
        return Match(first, *figures, second) if is_sure else Match(UNKNOWN, *figures, first)

    def _look(self, frame: Observation, folder: Path | None) -> Look:
        if len(frame.shape) == 1:
            raise InputError("these categories are of images, not feature vectors; learn some from vectors")
        vector, box = descriptor.find_and_describe(load(self._weights), frame, self._grey)
        return Look(vector, words=words.describe_object(folder, frame.pixels, box) if folder else None)
