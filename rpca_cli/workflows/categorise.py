"""`categorise`: an answer for each frame, or for each event of a result folder."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.execution import check_cancelled, chunks_of, open_executor
from rpca_cli.frames import FrameRef, Reader, natural_key
from rpca_cli.models import Model, leading_each, method_named, with_paths
from rpca_cli.models.categories.categoriser import Categoriser, Match, deep_categories
from rpca_cli.models.networks import siglip
from rpca_cli.results.labels.guessing import Budget
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.originals import Originals, require_output_file
from rpca_cli.results.store.table_files import set_aside
from rpca_cli.results.sync import labelling
from rpca_cli.tables.kinds import COLUMNS, EVENT_COLUMNS, KINDS, is_corrected, read_kinds
from rpca_cli.tables.names import read_names
from rpca_cli.tables.reading import has_columns
from rpca_cli.tables.writing import TableWriter
from rpca_cli.workflows import categorise_events as events
from rpca_cli.workflows.categories import with_any_aspect
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job


@dataclass(frozen=True)
class Question:
    """What `categorise` is asked. `models` is a folder, `names` is as typed, and `table` is its -o."""

    models: Path | None = None
    names: str | None = None
    table: Path | None = None
    plain: bool = False
    max_uncertainty: float | None = None


def categorise(job: Job, question: Question, feedback: Feedback) -> dict[str, Any]:
    started = time.perf_counter()
    phrases = None if question.names is None else read_names(question.names)
    files = _model_files(question.models) if question.models else []
    models = leading_each(_loaded(files, job.learning.params), job.learning.rank)
    if phrases and models and not deep_categories(models):
        raise UsageError("--names cannot be joined with models of pixels; learn them with --method deep")
    if phrases:
        siglip.require_tokenizer()
    for name in (name for name, phrase in (phrases or {}).items() if not phrase.isascii()):
        feedback.warn(f"names are read as English; put the English beside {name!r}, as in '{name}=red fox'")
    folder, table = events.result_folder(job.inputs), question.table
    if folder and table and table.resolve() == folder.resolve():
        question = replace(question, table=(table := folder / KINDS))
    if table:
        require_output_file(table, Originals(files))
        _require_replaceable(table, folder)
    if folder:
        summary = _for_events(job, folder, question, models, phrases, feedback)
    else:
        summary = _for_frames(job, question, models, phrases or {}, feedback)
    return {"output": table or folder, **summary, "seconds": round(time.perf_counter() - started, 3)}


def _model_files(folder: Path) -> list[Path]:
    files = [path for path in folder.glob("*.npz") if not path.name.startswith(".")]
    if not files:
        raise InputError(
            f"{folder} is not a folder of models; make one with `rpca learn ROOT --per-category`"
        )
    return sorted(files, key=lambda path: natural_key(path.stem))


def _loaded(files: Sequence[Path], params: Mapping[str, Any]) -> dict[str, Model]:
    """A model is called after its file, unless that has a stand-in for a name that no file can have."""
    models = {}
    for path, model in zip(files, map(load_model, files), strict=True):
        models[model.meta.get("names", {}).get(path.stem, path.stem)] = model
    if any(params.keys() - method_named(model.method).path_parameters for model in models.values()):
        raise UsageError("here --param only says where deep's weights have moved to, as weights=DIR")
    return {name: with_paths(model, params) for name, model in models.items()}


def _for_frames(
    job: Job, question: Question, models: Mapping[str, Model], phrases: Mapping[str, str], feedback: Feedback
) -> dict[str, Any]:
    if not (models or phrases):
        raise UsageError("say which categories there are, with --names fox,badger or with -m MODELS")
    if question.table is None:
        raise UsageError("these are frames and not a result folder, so name the table to write with -o")
    for model in list(models.values())[:1]:
        job = replace(job, reading=job.reading.for_model(model.meta))
    categoriser = Categoriser(models, question.plain, question.max_uncertainty, phrases)
    frames, counts = job.open_frames(categoriser.matcher.shape, feedback), Counter[str]()
    frames = frames if categoriser.matcher.shape else with_any_aspect(frames, job.reading)
    require_output_file(question.table, job.originals(frames))

    def rows(answers: Iterable[tuple[str, Match | None, str]]) -> Iterator[dict[str, Any]]:
        for done, (frame, match, fault) in enumerate(answers, 1):
            if match:
                counts[match.category] += 1
            else:
                feedback.warn(f"{frame}: {fault}")
            feedback.progress("categorising", done, len(frames))
            yield {"frame": frame, **({**match.cells(), "guess": match.category} if match else {})}

    work, chunks = partial(_frame_answers, categoriser, frames.reader), chunks_of(frames.refs, frames.shape)
    with open_executor(job.jobs) as executor, executor.map(work, chunks) as answers:
        _write(question.table, COLUMNS, rows(chain.from_iterable(answers)))
    return {
        "frames": len(frames),
        "counts": dict(counts.most_common()),
        "skipped": len(frames) - counts.total(),
    }


def _frame_answers(
    categoriser: Categoriser, reader: Reader, refs: Sequence[FrameRef]
) -> list[tuple[str, Match | None, str]]:
    answers = []
    for ref in refs:
        check_cancelled()
        frame = reader.read(ref, categoriser.matcher.decode_size)
        usable = [frame.observation] if frame.observation and not frame.verdict else []
        answers.append((ref.frame, categoriser.match(usable), frame.reason))
    return answers


def _for_events(
    job: Job,
    folder: Path,
    question: Question,
    models: Mapping[str, Model],
    phrases: Mapping[str, str] | None,
    feedback: Feedback,
) -> dict[str, Any]:
    if job.reading.map_paths or job.reading.every > 1 or job.reading.channel:
        raise UsageError(
            f"{folder} is a result folder, whose masks say where to look; "
            "leave out --roi, --ignore, --missing, --pixel-weights, --channel and --every"
        )
    with labelling.opened(folder, feedback.warn) as (top, cameras):
        counts, matches = [camera.catalogue.counts() for camera in cameras.values()], events.Matches()
        total = sum(one.events for one in counts)
        if models and not deep_categories(models):
            categoriser = Categoriser(models, question.plain, question.max_uncertainty)
            unseen = total - len(matches := events.guess_by_pixels(cameras, categoriser, feedback))
        else:
            budget, categories = (
                Budget(jobs=job.jobs, progress=feedback.progress),
                deep_categories(models) or None,
            )
            top.catalogue.notes.max_uncertainty = question.max_uncertainty
            unseen = events.guess_by_features(top, cameras, categories, phrases, budget, feedback)
        labelling.publish_opened(top, cameras, feedback.warn)
        if unseen and unseen == total:
            raise InputError(f"no event of {folder} could be seen again; put its frames back")
        if unseen:
            feedback.warn(
                f"the frames of {unseen} of the events are gone or have changed since they were judged"
            )
        if question.table:
            _set_aside_if_edited(question.table, folder, feedback)
            _write(question.table, EVENT_COLUMNS, events.answers(cameras, matches))
        found = {"counts": dict(events.tally(cameras).most_common()), "skipped": unseen}
        return {"frames": sum(one.with_objects for one in counts), "events": total, **found}


def _write(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with disk.replacing(path) as temporary, TableWriter(temporary, columns) as table:
        for row in rows:
            table.add([[row.get(column) for column in columns]])


def _require_replaceable(path: Path, results: Path | None) -> None:
    """Only a table of `categorise` may be replaced. An edited one of events is set aside first."""
    if not (path.is_file() and path.stat().st_size):
        return
    if not has_columns(path, "frame", "category", "uncertainty"):
        fault = "is not a table of categories, and would be overwritten"
    elif results is None and has_columns(path, "event"):
        fault = "holds the kinds of events, which would be lost"
    elif results is None and (line := _edited_line(path)):
        fault = f"has been edited, as on line {line}"
    else:
        return
    raise UsageError(f"{path} {fault}; choose another output")


def _set_aside_if_edited(path: Path, results: Path, feedback: Feedback) -> None:
    if path.is_file() and path.stat().st_size and _edited_line(path):
        aside = set_aside(path)
        feedback.warn(
            f"{path} was edited, and is now {aside.name}; store it with `rpca label {results} {aside}`"
        )


def _edited_line(path: Path) -> int | None:
    table = read_kinds(path)
    edited = (row for row in table.rows if is_corrected(table, row) or any(row[one] for one in table.others))
    return next((row.line for row in edited), None)
