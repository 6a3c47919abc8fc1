"""The kinds of an event and of its frames, from the labels and guesses that some of those frames have."""

from bisect import bisect
from collections import Counter
from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from rpca_cli.core.records import ObjectClass
from rpca_cli.results.catalogue.label_rows import NOT_ANIMALS, Kind, Label, kind_cells

_WITHOUT_KINDS = kind_cells(())


class KindClues(NamedTuple):
    """What is known of one frame with objects. `guesses` is None until the classifier has looked at it."""

    given: Label
    guesses: tuple[Kind, ...] | None
    object_class: str

    @property
    def named(self) -> tuple[Kind, ...]:
        """The kinds that the user gave it."""
        objects = {guess.name: guess.objects for guess in self.guesses or ()}
        counted = self.given.kinds or ()
        return tuple(Kind(name, n, "label", 1.0, True, objects.get(name, ())) for name, n in counted if name)

    @property
    def unnamed(self) -> int | None:
        """The count that the user gave it without a kind."""
        return dict(self.given.kinds or ()).get("")


def own_cells(given: Label) -> dict[str, Any]:
    """The cells of a frame that is in no event."""
    frame = KindClues(given, (), "")
    return kind_cells(frame.named, frame.unnamed) if given.kinds else _WITHOUT_KINDS


def event_cells(frames: Sequence[KindClues], is_timed: bool) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The cells of an event, and those of each of its `frames`, which are in order of time.

    The user's kinds prevail over guesses. A frame without a kind takes those of the nearest that has some.
    Frames that are not `is_timed` may be of different visitors, so there each keeps its own guess.
    """
    named = {place: kinds for place, frame in enumerate(frames) if (kinds := frame.named)}
    # Calling it a person confirms a guess of `person`, which then has no more to say.
    classes = {frame.given.object_class for frame in frames}.intersection(NOT_ANIMALS)
    frames = [_without_guesses_of(classes, frame) for frame in frames] if classes else frames
    guessed = {place: frame.guesses for place, frame in enumerate(frames) if frame.guesses}
    if not (guessed or any(frame.given.kinds for frame in frames)):
        return _WITHOUT_KINDS, [_WITHOUT_KINDS] * len(frames)
    sources = [_Neighbours(frames, named), _Neighbours(frames, guessed)]
    each = []
    for place, frame in enumerate(frames):
        kinds = named.get(place, ())
        if not (kinds or is_timed) and frame.guesses is not None:
            kinds = frame.guesses
        elif not kinds and (is_timed or frame.object_class != ObjectClass.PERSON):
            kinds = sources[0].lend(place, is_timed) or frame.guesses or sources[1].lend(place, False)
        if frame.unnamed and len(kinds) == 1:
            kinds = (kinds[0]._replace(count=frame.unnamed),)
        each.append(kinds)

    everywhere = [kind for kinds in each for kind in kinds]
    names = [kind.name for kinds in named.values() for kind in kinds] or _agreed(list(guessed.values()))
    merged = [_merged([kind for kind in everywhere if kind.name == name]) for name in dict.fromkeys(names)]
    cells = [kind_cells(kinds, frame.unnamed) for kinds, frame in zip(each, frames, strict=True)]
    return kind_cells(merged, max(frame.unnamed or 0 for frame in frames) or None), cells


def _without_guesses_of(names: Set[str | None], frame: KindClues) -> KindClues:
    return frame._replace(
        guesses=frame.guesses and tuple(one for one in frame.guesses if one.name not in names)
    )


class _Neighbours:
    """The frames of an event that have kinds to lend, by their places among its frames."""

    def __init__(self, frames: Sequence[KindClues], kinds: dict[int, tuple[Kind, ...]]) -> None:
        self._frames, self._kinds = frames, kinds
        self._places: dict[tuple[str, str], list[int]] = {}

    def lend(self, place: int, is_confirmed: bool) -> tuple[Kind, ...]:
        if not self._kinds or not (places := self._fitting(self._frames[place])):
            return ()
        at = bisect(places, place)
        nearest = min(places[max(at - 1, 0) : at + 1], key=lambda other: abs(other - place))
        return tuple(
            Kind(kind.name, None, kind.source.replace("label", "learnt"), kind.confidence, is_confirmed)
            for kind in self._kinds[nearest]
        )

    def _fitting(self, frame: KindClues) -> list[int]:
        """A walker is not the deer before them, so a person or a vehicle borrows only from its like."""
        wanted = frame.object_class, frame.given.object_class or ""
        if wanted not in self._places:
            self._places[wanted] = [
                place
                for place in self._kinds
                if frame.object_class not in NOT_ANIMALS
                or (
                    self._frames[place].object_class == frame.object_class
                    and wanted[1] in ("", self._frames[place].given.object_class)
                )
            ]
        return self._places[wanted]


def _agreed(guesses: Sequence[Sequence[Kind]]) -> list[str]:
    """The guessed kinds with at least half the votes of the first, and any that share a frame with that."""
    votes = Counter[str]()
    for kinds in guesses:
        votes.update({kind.name: round(1000 * kind.confidence) for kind in kinds})
    if not votes:
        return []
    first, most = votes.most_common(1)[0]
    beside = {kind.name for kinds in guesses if first in (one.name for one in kinds) for kind in kinds}
    return [name for name, count in votes.most_common() if 2 * count > most or name in beside]


def _merged(kinds: Sequence[Kind]) -> Kind:
    """One kind of an event, from what its frames have of it. `objects` are of the frame with the most."""
    surest = max(kinds, key=lambda kind: (kind.source == "label", kind.confidence))
    count = max(kind.count or 0 for kind in kinds) or None
    return surest._replace(count=count, objects=max((kind.objects for kind in kinds), key=len))
