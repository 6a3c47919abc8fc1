"""A round of labelling: store, teach and publish. It takes no run's lock, so `update` goes on beside it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Progress, silent
from rpca_cli.results.catalogue import Label, Results, kind_queries, labels
from rpca_cli.results.catalogue import lesson_queries as queries
from rpca_cli.results.labels.lessons import learn_lesson
from rpca_cli.results.store.documents import CATALOGUE, survey_above
from rpca_cli.results.sync import publish as publishing
from rpca_cli.results.sync.survey_tables import publish_survey

Warn = Callable[[str], None]


def label(
    folder: Path,
    given: Mapping[str, Mapping[str, Label]],
    source: str,
    warn: Warn,
    seconds: float = math.inf,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Store labels, learn from them, and bring the tables and copies up to date. Returns a summary.

    `given` has each camera's labels by their frames' `key`, under `camera/`, or "" outside a survey.
    After `seconds` of looking at pictures for their kinds, it leaves the rest and reports `has_more`.
    """
    with opened(folder, warn) as (top, cameras):
        # No camera's labels are committed until all are entered.
        with ExitStack() as transactions:
            for prefix in given:
                transactions.enter_context(cameras[prefix].catalogue.writing())
                labels.store(cameras[prefix].catalogue, given[prefix], source)
        taught = _teach(top, cameras, warn, seconds, progress)
        return {"labels": sum(map(len, given.values())), **taught, **publish_opened(top, cameras, warn)}


def teach_and_publish(folder: Path, warn: Warn, seconds: float = math.inf) -> dict[str, Any]:
    return label(folder, {}, "", warn, seconds)


def guess_new(results: Results, warn: Warn) -> None:
    """Guess the kinds of the frames that a run has judged. A new camera starts from its survey's kinds."""
    catalogue, above = results.catalogue, results.folder.resolve().parent
    if not labels.known_kinds(catalogue) and (above / CATALOGUE).exists():
        with suppress(InputError), Results.open(above) as survey:
            if survey.cameras and (stored := kind_queries.guesser(survey.catalogue)):
                kind_queries.remember(catalogue, kind_queries.remembered(survey.catalogue))
                kind_queries.store_guesser(catalogue, *stored)
    if kind_queries.guesser(catalogue) or labels.known_kinds(catalogue):
        from rpca_cli.results.labels import guessing

        guessing.guess_new(results, warn)


def publish(folder: Path, warn: Warn) -> dict[str, int]:
    with opened(folder, warn) as (top, cameras):
        return publish_opened(top, cameras, warn)


@contextmanager
def opened(folder: Path, warn: Warn) -> Iterator[tuple[Results, dict[str, Results]]]:
    disk.require_writable(folder)
    with ExitStack() as stack:
        top = stack.enter_context(Results.open(folder, live=True, warn=warn))
        cameras = {prefix: stack.enter_context(camera) for prefix, camera in top.each_camera()}
        yield top, cameras


def _teach(
    top: Results, cameras: Mapping[str, Results], warn: Warn, seconds: float, progress: Progress
) -> dict[str, Any]:
    catalogues = [camera.catalogue for camera in cameras.values()]
    before = list(map(queries.verdicts_and_kinds, catalogues))
    account, kept, dropped, named = learn_lesson(catalogues, progress), 0, 0, 0
    has_more = False
    if any(map(labels.known_kinds, catalogues)):
        from rpca_cli.results.labels.guessing import Budget, learn_and_guess

        outcome = learn_and_guess(top, list(cameras.values()), Budget(seconds, progress=progress), warn)
        account += f"; knows {outcome.kinds} kind{'s' * (outcome.kinds > 1)}" if outcome.kinds else ""
        has_more = not outcome.is_complete
    for catalogue, earlier in zip(catalogues, before, strict=True):
        for id, (verdict, kind) in queries.verdicts_and_kinds(catalogue).items():
            old_verdict, old_kind = earlier.get(id, (verdict, kind))
            kept += verdict != old_verdict and verdict != "empty"
            dropped += verdict != old_verdict and verdict == "empty"
            named += kind != old_kind
    said = f"Of the other frames, {kept} now have objects, {dropped} are now empty, and {named} changed kind"
    changed = {"verdicts_changed": kept + dropped, "kinds_changed": named}
    return {**changed, "account": account, "said": said, "has_more": has_more}


def publish_opened(top: Results, cameras: Mapping[str, Results], warn: Warn) -> dict[str, int]:
    totals = Counter(events=0, copied=0, withdrawn=0)
    for camera in cameras.values():
        totals.update(publishing.publish(camera, warn, writes_run=True))
        totals["events"] += camera.catalogue.counts().events
    if top.cameras:
        publish_survey(top, warn)
    elif survey := _open_survey(top.folder):
        with survey:
            publish_survey(survey, warn)
    return dict(totals)


def _open_survey(camera: Path) -> Results | None:
    """The survey of which this result folder is a camera, if that has a catalogue which opens."""
    with suppress(InputError):
        if (folder := survey_above(camera)) and (folder / CATALOGUE).exists():
            return Results.open(folder, live=True)
    return None
