"""A round of labelling: store, teach and publish. It takes no run's lock, so `update` goes on beside it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.results.catalogue import Label, Results, labels
from rpca_cli.results.catalogue import lesson_queries as queries
from rpca_cli.results.labels.lessons import learn_lesson
from rpca_cli.results.sync import publish as publishing

Warn = Callable[[str], None]


def label(folder: Path, given: Mapping[str, Mapping[str, Label]], source: str, warn: Warn) -> dict[str, Any]:
    """`given` has each camera's labels by their frames' `key`, under `camera/`, or "" outside a survey."""
    with _opened(folder, warn) as (top, cameras):
        # No camera's labels are committed until all are entered.
        with ExitStack() as transactions:
            for prefix in given:
                transactions.enter_context(cameras[prefix].catalogue.writing())
                labels.store(cameras[prefix].catalogue, given[prefix], source)
        return {"labels": sum(map(len, given.values())), **_teach(cameras), **_publish(top, cameras, warn)}


def teach_and_publish(folder: Path, warn: Warn) -> dict[str, Any]:
    return label(folder, {}, "", warn)


def publish(folder: Path, warn: Warn) -> dict[str, int]:
    with _opened(folder, warn) as (top, cameras):
        return _publish(top, cameras, warn)


@contextmanager
def _opened(folder: Path, warn: Warn) -> Iterator[tuple[Results, dict[str, Results]]]:
    disk.require_writable(folder)
    with ExitStack() as opened:
        top = opened.enter_context(Results.open(folder, live=True, warn=warn))
        cameras = {prefix: opened.enter_context(camera) for prefix, camera in top.each_camera()}
        yield top, cameras


def _teach(cameras: Mapping[str, Results]) -> dict[str, Any]:
    catalogues = [camera.catalogue for camera in cameras.values()]
    before = list(map(queries.verdicts_and_kinds, catalogues))
    account, kept, dropped, named = learn_lesson(catalogues), 0, 0, 0
    for catalogue, earlier in zip(catalogues, before, strict=True):
        for id, (verdict, kind) in queries.verdicts_and_kinds(catalogue).items():
            old_verdict, old_kind = earlier.get(id, (verdict, kind))
            kept += verdict != old_verdict and verdict != "empty"
            dropped += verdict != old_verdict and verdict == "empty"
            named += kind != old_kind
    said = f"Of the other frames, {kept} now have objects, {dropped} are now empty, and {named} changed kind"
    return {"verdicts_changed": kept + dropped, "kinds_changed": named, "account": account, "said": said}


def _publish(top: Results, cameras: Mapping[str, Results], warn: Warn) -> dict[str, int]:
    totals = Counter(events=0, copied=0, withdrawn=0)
    for camera in cameras.values():
        totals.update(publishing.publish(camera, warn, writes_run=True))
        totals["events"] += camera.catalogue.counts().events
    if top.cameras:
        publishing.publish_survey(top)
    elif survey := publishing.survey_of(top.folder):
        with survey:
            publishing.publish_survey(survey)
    return dict(totals)
