"""`categorise` on a result folder: remember the names and models, guess every event, and list the answers."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.maps import comparable, described
from rpca_cli.core.records import Observation
from rpca_cli.models.categories import words
from rpca_cli.models.categories.backend import CategoryBackend, common_weights
from rpca_cli.models.categories.categoriser import UNKNOWN, Categoriser, Match
from rpca_cli.models.networks import siglip
from rpca_cli.models.networks.weights import load
from rpca_cli.results.catalogue import Kind, Results, StoredEvent, StoredFrame, kind_queries, labels
from rpca_cli.results.catalogue.kind_queries import Remembered
from rpca_cli.results.labels.guessing import Budget, learn_and_guess
from rpca_cli.results.store.documents import RUN
from rpca_cli.solvers.statistics import evenly_spaced
from rpca_cli.tables.kinds import folded_kind
from rpca_cli.workflows.feedback import Feedback

_MOST_FRAMES = 5

Matches = dict[tuple[str, int], Match]
"""By a camera's prefix and an event's id."""


def result_folder(inputs: Sequence[str | Path]) -> Path | None:
    """The folder, if the one input is a result folder or its run.json.

    A folder whose results lie among its own frames stands for those frames, and its run.json for the results.
    """
    given = Path(inputs[0])
    folder = given.parent if given.name == RUN else given
    if len(inputs) != 1 or not (folder / RUN).is_file() or not (folder / "frames.csv").is_file():
        return None
    with Results.open(folder) as results:
        holds_frames = folder.resolve() in {Path(root).resolve() for root in results.inputs}
    return None if holds_frames and given == folder else folder


def guess_by_features(
    top: Results,
    cameras: Mapping[str, Results],
    categories: Mapping[str, CategoryBackend] | None,
    phrases: Mapping[str, str] | None,
    budget: Budget,
    feedback: Feedback,
) -> int:
    """Guess every event's kinds. Returns how many events could not be seen.

    `categories` and `phrases` replace the remembered ones, unless they are None.
    """
    earlier = kind_queries.remembered(top.catalogue)
    spellings = {
        folded_kind(one): one for camera in cameras.values() for one in labels.known_kinds(camera.catalogue)
    }
    told = [one for one in earlier if (phrases if one.phrase else categories) is None]
    if phrases or any(one.phrase for one in told):
        siglip.fetch()
    new = [*_described(phrases or {}, earlier), *_with_examples(categories or {})]
    told += [one._replace(kind=spellings.setdefault(folded_kind(one.kind), one.kind)) for one in new]
    if not (told or spellings or phrases is not None):
        raise UsageError(f"{top.folder} knows no kinds yet; give --names or -m, or label some frames")
    for results in {top, *cameras.values()}:
        kind_queries.remember(results.catalogue, told)
    return learn_and_guess(top, list(cameras.values()), budget, feedback.warn).unseen


def _described(phrases: Mapping[str, str], earlier: Sequence[Remembered]) -> Iterator[Remembered]:
    """The names and their rivals. A phrase that was described before is not described again."""
    pairs = [*(("", rival) for rival in words.RIVALS), *phrases.items()] if phrases else []
    vectors = {one.phrase: np.frombuffer(one.features, np.float16) for one in earlier if one.phrase}
    if lacking := list({phrase: None for _, phrase in pairs if phrase not in vectors}):
        vectors |= zip(lacking, words.describe_names(siglip.fetch(), lacking).astype(np.float16), strict=True)
    for kind, phrase in pairs:
        object_class = words.class_of_name(vectors[phrase], np.stack([vectors[one] for one in words.RIVALS]))
        yield Remembered(kind, phrase, vectors[phrase].tobytes(), len(vectors[phrase]), classes=object_class)


def _with_examples(categories: Mapping[str, CategoryBackend]) -> Iterator[Remembered]:
    for name, category in categories.items():
        examples, weights = category.examples().astype(np.float16), common_weights(categories)
        is_of_crops = category.is_of_pictures and load(weights).width * 2 == examples.shape[1]
        if category.is_of_pictures and not is_of_crops:
            raise InputError(f"the model of {name} does not fit its weights; learn it again")
        network, classes = weights.sha256 if is_of_crops else "", " ".join(category.classes)
        yield Remembered(name, "", examples.tobytes(), examples.shape[1], network, classes)


def guess_by_pixels(cameras: Mapping[str, Results], categoriser: Categoriser, feedback: Feedback) -> Matches:
    """Guess every event's kind by models of pixels, within its masks. Such models are not remembered."""
    matches: Matches = {}
    for prefix, camera in cameras.items():
        guesses: dict[str, list[Kind]] = {}
        for done, (best, frames) in enumerate(kind_queries.event_frames(camera.catalogue, False), 1):
            frames.sort(key=lambda frame: frame.id != best)
            chosen = [frames[at] for at in evenly_spaced(len(frames), _MOST_FRAMES)]
            if match := categoriser.match(_masked(camera, chosen, categoriser)):
                matches[prefix, frames[0].event_id or 0] = match
                kind = Kind(match.category, None, "categorise", 1 / (1 + match.uncertainty))
                guesses |= {frame.key: [kind] if kind.name != UNKNOWN else [] for frame in frames}
            feedback.progress("categorising", done, camera.catalogue.counts().events)
        labels.store_guesses(camera.catalogue, guesses)
    return matches


def _masked(results: Results, rows: Sequence[StoredFrame], categoriser: Categoriser) -> Iterator[Observation]:
    """The frames that can still be seen. The region of each is its mask, or else its boxes."""
    shape, size = categoriser.matcher.shape, categoriser.matcher.decode_size
    for row in rows:
        if not ((ref := results.locate(row)) and (frame := results.reader.read(ref, size).observation)):
            continue
        if shape and not comparable(shape, frame.shape):
            raise InputError(
                f"the categories are of {described(shape)} and {results.folder} has "
                f"{described(frame.shape)}; learn them with --method deep, which takes any frames"
            )
        mask = results.mask(row.name) if len(frame.shape) > 1 else None
        if len(frame.shape) > 1 and (mask is None or not mask.any()):
            mask = np.zeros(frame.shape[:2], bool)
            for blob in row.blobs:
                mask[blob.y : blob.y + blob.height, blob.x : blob.x + blob.width] = True
        yield replace(frame, region=mask if mask is not None and mask.any() else None)


def answers(cameras: Mapping[str, Results], matches: Matches) -> Iterator[dict[str, Any]]:
    """A row of kinds.csv for each event. `guess` repeats `category`, so that a correction shows."""
    for prefix, camera in cameras.items():
        for event in camera.events():
            best = camera.catalogue.frame(event.best)
            key = best.key if best else ""
            cells = _cells(
                event,
                matches.get((prefix, event.id)),
                kind_queries.likeliest(camera.catalogue, key),
            )
            place = {
                "frame": prefix + event.best_frame,
                "event": f"{prefix}{event.number}",
                "start": event.start,
            }
            yield {**cells, **place, "guess": cells["category"], "content": key}


def _cells(event: StoredEvent, match: Match | None, likeliest: Kind | None) -> dict[str, Any]:
    if event.kind_source != "label" and match:
        return match.cells()
    if event.kinds or not likeliest:
        return {"category": event.kind or UNKNOWN, "uncertainty": f"{1 - event.kind_confidence:.4f}"}
    return {
        "category": UNKNOWN,
        "uncertainty": f"{1 - likeliest.confidence:.4f}",
        "runner_up": likeliest.name,
    }


def tally(cameras: Mapping[str, Results]) -> Counter[str]:
    """The number of events of each kind."""
    events = (event for camera in cameras.values() for event in camera.events())
    return Counter(name for event in events for name in [kind.name for kind in event.kinds] or [UNKNOWN])
