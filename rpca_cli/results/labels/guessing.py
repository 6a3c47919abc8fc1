"""Learning kinds from the labels and from what `categorise` was told, and storing a guess for each event."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from rpca_cli.core.execution import check_cancelled
from rpca_cli.core.execution.threads import single_threaded
from rpca_cli.core.records import Progress, silent
from rpca_cli.core.sequence.neighbours import batched
from rpca_cli.models.networks.weights import FILE, PUBLISHED, Weights, available
from rpca_cli.results.catalogue import Results, StoredFrame, labels
from rpca_cli.results.catalogue import kind_queries as queries
from rpca_cli.results.labels.examples import labelled_objects
from rpca_cli.results.labels.guesser import Guess, Guesser, frames_to_look_at
from rpca_cli.results.labels.looks import Observer

# A label that comes meanwhile waits for the guesses of this many events to be stored.
_EVENTS_AT_ONCE = 32
_NO_WORDS = (
    "the weights for --names are gone, so new frames are guessed without; run `rpca categorise` to fetch them"
)


class Budget(NamedTuple):
    """After `seconds` of reading pictures, the rest is left for the next round."""

    seconds: float = math.inf
    jobs: int | None = None
    progress: Progress = silent


class Outcome(NamedTuple):
    """`unseen` events had neither a picture nor features to go by. It `is_complete` unless time ran out."""

    kinds: int = 0
    unseen: int = 0
    is_complete: bool = True


def learn_and_guess(
    top: Results, cameras: Sequence[Results], budget: Budget, warn: Callable[[str], None]
) -> Outcome:
    """Learn from all the cameras of `top`, and guess every event again."""
    weights = weights_for(top, cameras[0])
    with single_threaded():
        observer = Observer(weights, False, budget.seconds / 2, budget.jobs)
        examples = labelled_objects(cameras, observer)
        guesser = Guesser.learn(examples, queries.remembered(top.catalogue), weights.sha256)
        if guesser and (uncertainty := top.catalogue.notes.max_uncertainty) is not None:
            guesser = replace(guesser, least=1 - uncertainty)
        for results in {top, *cameras}:
            queries.store_guesser(results.catalogue, *(guesser.stored() if guesser else (b"", "")))
        if guesser is None:
            for camera in cameras:
                labels.forget_guesses(camera.catalogue, queries.revisable_guesses(camera.catalogue))
            return Outcome(is_complete=observer.is_complete)
        outcome = _guess(guesser, cameras, False, budget, warn)
    return outcome._replace(is_complete=outcome.is_complete and observer.is_complete)


def guess_new(results: Results, warn: Callable[[str], None]) -> None:
    """Guess the events that have new frames, by what was last learnt."""
    if stored := queries.guesser(results.catalogue):
        with single_threaded():
            _guess(Guesser.from_stored(*stored), [results], True, Budget(), warn)
    else:
        learn_and_guess(results, [results], Budget(), warn)


def weights_for(top: Results, camera: Results) -> Weights:
    """The weights of the remembered models, or else those that judged the frames. They may be missing."""
    if digest := max((one.network for one in queries.remembered(top.catalogue)), default=""):
        return Weights(digest)
    found = available(camera.settings.get("params", {}).get("weights"), fetch=False)
    return found if isinstance(found, Weights) else Weights(PUBLISHED.files[FILE])


def _guess(
    guesser: Guesser, cameras: Sequence[Results], new_only: bool, budget: Budget, warn: Callable[[str], None]
) -> Outcome:
    weights = Weights(guesser.network) if guesser.network else None
    observer = Observer(weights, bool(guesser.classifier.phrases), budget.seconds, budget.jobs)
    if observer.lacks_words:
        warn(_NO_WORDS)
    done, unseen, total = 0, 0, sum(camera.catalogue.counts().events for camera in cameras)
    for camera in cameras:
        last = queries.last_frame(camera.catalogue)
        for events in batched(queries.event_frames(camera.catalogue, new_only), _EVENTS_AT_ONCE):
            check_cancelled()
            unseen += _guess_events(guesser, observer, camera, events)
            budget.progress("naming", done := done + len(events), total)
        if observer.is_complete:
            queries.note_seen(camera.catalogue, last)
    return Outcome(len(guesser.classifier.names), unseen, observer.is_complete)


def _guess_events(
    guesser: Guesser, observer: Observer, camera: Results, events: Sequence[tuple[int, list[StoredFrame]]]
) -> int:
    """Store the guesses of these events. Returns how many there was no way to see."""
    chosen = [frames_to_look_at(frames, best) for best, frames in events]
    seen = iter(observer.objects(camera, [frame for frames in chosen for frame in frames]))
    guesses, outdated, unseen = dict[str, Guess](), list[str](), 0
    for (_, frames), looked_at in zip(events, chosen, strict=True):
        objects = list(islice(seen, len(looked_at)))
        found = guesser.guesses(objects)
        earlier = queries.guessed_frames(camera.catalogue, [frame.key for frame in frames])
        if looked_at and not any(guesser.can_tell(one.look) for frame in objects for one in frame):
            unseen += 1
        # What a model of pixels or an earlier release guessed stands until there is a better answer.
        elif any(guess.kinds for guess in found.values()) or all(earlier.values()):
            guesses |= found
            outdated += [key for key in earlier if key not in found]
    with camera.catalogue.writing():
        labels.forget_guesses(camera.catalogue, outdated)
        likeliest = {key: guess.likeliest for key, guess in guesses.items()}
        labels.store_guesses(camera.catalogue, {key: one.kinds for key, one in guesses.items()}, likeliest)
    return unseen
