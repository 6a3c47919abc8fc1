"""Guessing the kinds in one event."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from rpca_cli.models.categories import words
from rpca_cli.models.categories.classifier import LEAST_CONFIDENCE, KindClassifier, Look, chances
from rpca_cli.results.catalogue import Kind, StoredFrame
from rpca_cli.results.catalogue.kind_queries import Remembered
from rpca_cli.results.catalogue.label_rows import CLASSES_OF_WORDS, NOT_ANIMALS
from rpca_cli.results.labels.looks import SeenObject, broad_class, prominence
from rpca_cli.solvers.statistics import evenly_spaced

_FRAMES_OF_AN_EVENT, _FRAMES_OF_A_TRACK, _MOST_FRAMES = 3, 2, 400
# The log odds against a kind whose examples are all of another class than the detector gives an object.
_OTHER_CLASS = 4.0
# An object is of another kind than the rest of its event if that is this likely, and this much likelier.
# Animals that share a frame are nearly always of one species, though the young look different.
_LEAST_TO_DIFFER, _TIMES_LIKELIER, _TIMES_IN_COMPANY = 0.6, 20, 400


class Guess(NamedTuple):
    """A frame's kinds, which are none if nothing is sure enough, and its likeliest kind in any case."""

    kinds: tuple[Kind, ...]
    likeliest: Kind


@dataclass(frozen=True)
class Guesser:
    """`classes` has the classes that each kind may have, and `labelled` the kinds that labels have taught.

    `network` is the digest of the weights that describe its crops, or blank if it has none.
    It names nothing with a confidence under `least`.
    """

    classifier: KindClassifier
    classes: Mapping[str, Sequence[str]]
    labelled: Sequence[str]
    network: str
    least: float = LEAST_CONFIDENCE

    @classmethod
    def learn(
        cls, examples: Sequence[tuple[str, SeenObject]], remembered: Sequence[Remembered], network: str
    ) -> Self | None:
        """None if no kind is known."""
        looks, classes = [(kind, one.look) for kind, one in examples], dict[str, set[str]]()
        for kind, one in examples:
            classes.setdefault(kind, set()).add(one.object_class)
        labelled, described, rivals = list(filter(None, classes)), {}, []
        for told in remembered:
            vectors = np.frombuffer(told.features, np.float16).reshape(-1, told.width).astype("f")
            classes.setdefault(told.kind, set()).update(told.classes.split() or _classes_by_name(told.kind))
            if not told.phrase:
                part = "crop" if told.network else "token"
                looks += [(told.kind, Look(**{part: vector})) for vector in vectors]
            elif told.kind:
                described[told.kind] = vectors[0]
            else:
                rivals.append(vectors[0])
        if not (names := list(filter(None, classes))):
            return None
        phrases = words.phrases_of(list(map(described.get, names)), np.stack(rivals)) if described else None
        classifier = KindClassifier.learn(names, looks, phrases)
        network = network if "crop" in classifier.examples else ""
        return cls(classifier, {name: sorted(classes[name]) for name in names}, labelled, network)

    def stored(self) -> tuple[bytes, str]:
        about = {
            "classes": self.classes,
            "labelled": self.labelled,
            "network": self.network,
            "least": self.least,
        }
        return self.classifier.to_bytes(), json.dumps(about)

    @classmethod
    def from_stored(cls, classifier: bytes, about: str) -> Self:
        return cls(KindClassifier.from_bytes(classifier), **json.loads(about))

    def can_tell(self, look: Look) -> bool:
        """Whether it has any of the parts that the kinds were learnt from."""
        parts = [*self.classifier.examples, *["words"] * bool(self.classifier.phrases)]
        return any(getattr(look, part) is not None for part in parts)

    def guesses(self, frames: Sequence[Sequence[SeenObject]]) -> dict[str, Guess]:
        """A guess for each of one event's frames, by `key`.

        Timed frames are guessed together, since they show one visit. Any other is guessed alone.
        """
        groups: dict[object, list[SeenObject]] = {}
        for one in (one for objects in frames for one in objects):
            is_alone = not one.frame.is_timed or one.frame.given.kinds
            groups.setdefault((one.object_class, is_alone and one.frame.id), []).append(one)
        named: dict[str, list[tuple[SeenObject, int, float]]] = {}
        for group in groups.values():
            for one, kind, confidence in self._named(group):
                named.setdefault(one.frame.key, []).append((one, kind, confidence))
        return {key: self._guess(objects) for key, objects in named.items()}

    def _named(self, group: Sequence[SeenObject]) -> Iterator[tuple[SeenObject, int, float]]:
        """Each object with its kind's number and the confidence. All get one kind, unless plainly unlike."""
        odds = np.stack([self._log_odds(one) for one in group])
        is_told = np.isfinite(odds).any(axis=1)
        group, odds = [one for one, told in zip(group, is_told, strict=True) if told], odds[is_told]
        weights, tracks = np.array([one.weight for one in group]), dict[object, list[int]]()
        for at, one in enumerate(group):
            track = one.frame.tracks[one.place] if one.place is not None and one.frame.tracks else None
            tracks.setdefault(track or (at,), []).append(at)

        def pooled(places: Sequence[int]) -> np.ndarray:
            return chances(np.average(odds[places], axis=0, weights=weights[places]))

        own = {track: pooled(places) for track, places in tracks.items()}
        animals = Counter(
            one.frame.id for one in group if one.object_class == "animal" and not one.frame.given.kinds
        )
        times = {
            t: _TIMES_IN_COMPANY if animals[group[at].frame.id] > 1 else _TIMES_LIKELIER
            for t, (at, *_) in tracks.items()
        }
        left = list(tracks)
        while left:
            first = int(pooled([at for track in left for at in tracks[track]]).argmax())
            others = [t for t in left if own[t].max() > max(_LEAST_TO_DIFFER, times[t] * own[t][first])]
            others = others if len(others) < len(left) else left[1:]
            places = [at for track in left if track not in others for at in tracks[track]]
            likely, left = pooled(places), others
            yield from ((group[at], int(likely.argmax()), float(likely.max())) for at in places)

    def _log_odds(self, one: SeenObject) -> np.ndarray:
        names, odds = self.classifier.names, self.classifier.log_odds(one.look)
        if given := [name for name, _ in one.frame.given.kinds or () if name]:
            # It is one of the user's kinds for this frame, and the question is only which.
            fitting = [name in given and one.object_class in self.classes[name] for name in names]
            return np.where(fitting, odds, -np.inf)
        penalty = np.inf if one.frame.given_class in NOT_ANIMALS else _OTHER_CLASS
        return odds - np.where([one.object_class in self.classes[name] for name in names], 0, penalty)

    def _guess(self, objects: Sequence[tuple[SeenObject, int, float]]) -> Guess:
        kinds: dict[int, Kind] = {}
        for one, number, confidence in sorted(objects, key=lambda named: -named[0].weight):
            name = self.classifier.names[number]
            source = "learnt" if name in self.labelled else "categorise"
            kind = kinds.setdefault(number, Kind(name, None, source, round(confidence, 3)))
            if one.place is not None and confidence >= self.least:
                kind = kind._replace(objects=(*kind.objects, one.place))
            kinds[number] = kind._replace(confidence=max(kind.confidence, round(confidence, 3)))
        sure = tuple(kind for kind in kinds.values() if kind.confidence >= self.least)
        return Guess(sure, next(iter(sure or kinds.values())))


def _classes_by_name(kind: str) -> list[str]:
    """For a kind that was learnt from sorted photos, which have no class. Few such kinds are people."""
    plain = CLASSES_OF_WORDS.get(kind.casefold())
    return [plain] if plain else ["animal", "vehicle"]


def frames_to_look_at(frames: Sequence[StoredFrame], best: int) -> list[StoredFrame]:
    """Of an event's frames: the best few, and the best of each track and class. Without times, every one."""
    mixed = [frame for frame in frames if len(frame.given.kinds or ()) > 1]
    unnamed = [frame for frame in frames if not any(name for name, _ in frame.given.kinds or ())]
    if not frames[0].is_timed:
        chosen = [*mixed, *unnamed]
    elif len(unnamed) < len(frames):
        chosen = [mixed[at] for at in evenly_spaced(len(mixed), _FRAMES_OF_AN_EVENT)]
    else:
        views: dict[object, list[tuple[float, StoredFrame]]] = {}
        for frame in frames:
            for blob, track in zip(frame.blobs, frame.tracks or [None] * len(frame.blobs), strict=True):
                views.setdefault(track or broad_class(blob.object_class), []).append(
                    (prominence(blob), frame)
                )
        chosen = [frame for frame in frames if frame.id == best]
        for subject, seen in views.items():
            parts = min(len(seen), _FRAMES_OF_AN_EVENT if isinstance(subject, str) else _FRAMES_OF_A_TRACK)
            for part in np.array_split(np.arange(len(seen)), parts):
                chosen.append(max(seen[part[0] : part[-1] + 1], key=lambda view: view[0])[1])
    chosen = list({frame.id: frame for frame in chosen}.values())
    return [chosen[at] for at in evenly_spaced(len(chosen), _MOST_FRAMES)]
