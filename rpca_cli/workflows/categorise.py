"""`categorise`: a row for each frame, or for each event of a result folder."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.execution import check_cancelled, chunks_of, open_executor
from rpca_cli.core.maps import comparable, described
from rpca_cli.frames import FrameRef, Reader, natural_key
from rpca_cli.models import Model, leading_each, method_named, with_paths
from rpca_cli.models.categories.categoriser import Categoriser, Match
from rpca_cli.results.catalogue import Results
from rpca_cli.results.labels.earlier_kinds import EarlierKinds
from rpca_cli.results.store import tables
from rpca_cli.results.store.model_file import load_model
from rpca_cli.results.store.originals import Originals, require_output_file
from rpca_cli.results.sync import labelling
from rpca_cli.tables.kinds import COLUMNS, EVENT_COLUMNS, KINDS
from rpca_cli.workflows.categories import with_any_aspect
from rpca_cli.workflows.event_frames import EventFrames, frames_by_event, result_folder
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job


class _Answer(NamedTuple):
    """One row. `fault` says why there is no match, and `cells` are those that the match does not give."""

    match: Match | None
    fault: str
    cells: dict[str, tables.Cell]


@dataclass(frozen=True)
class _Plan:
    """`work` answers one of the `tasks`, in a worker. There are `count` answers in all."""

    output: Path
    columns: Sequence[str]
    work: Callable[[Any], list[_Answer]]
    tasks: Iterable[Any]
    count: int
    summary: dict[str, Any]


def categorise(
    job: Job, folder: Path, plain: bool, max_uncertainty: float | None, feedback: Feedback
) -> dict[str, Any]:
    started = time.perf_counter()
    files = _model_files(folder)
    models = leading_each(_loaded(files, job.learning.params), job.learning.rank)
    categoriser, results = Categoriser(models, plain, max_uncertainty), result_folder(job.inputs)
    if results:
        plan = _for_events(job, results, categoriser)
    else:
        plan = _for_frames(
            replace(job, reading=job.reading.for_model(models[files[0].stem].meta)), categoriser, feedback
        )
    require_output_file(plan.output, Originals(files))
    earlier, counts = EarlierKinds(plan.output, plan.columns, list(models), results), Counter[str]()
    if earlier.is_in_results and plan.output.exists():
        # Its corrections go into the catalogue before it is written again.
        labelling.teach_and_publish(plan.output.parent, feedback.warn)
    with (
        open_executor(job.jobs) as executor,
        executor.map(plan.work, plan.tasks) as answers,
        disk.replacing(plan.output) as temporary,
        tables.TableWriter(temporary, earlier.columns) as table,
    ):
        for done, answer in enumerate(chain.from_iterable(answers), 1):
            table.add([earlier.row(answer.match, answer.cells)])
            if answer.match:
                counts[answer.match.category] += 1
            else:
                feedback.warn(f"{answer.cells['frame']}: {answer.fault}")
            feedback.progress("categorising", done, plan.count)
        if results and plan.count and not counts:
            raise InputError(f"no event of {results.folder} could be seen again; put its frames back")
        table.add(earlier.left_over())
    if earlier.is_in_results:
        labelling.publish(plan.output.parent, feedback.warn)
    return {
        "output": plan.output,
        **plan.summary,
        "counts": dict(counts.most_common()),
        "skipped": plan.count - counts.total(),
        "seconds": round(time.perf_counter() - started, 3),
    }


def _model_files(folder: Path) -> list[Path]:
    files = [path for path in folder.glob("*.npz") if not path.name.startswith(".")]
    if not files:
        raise InputError(
            f"{folder} is not a folder of models; make one with `rpca learn ROOT --per-category`"
        )
    return sorted(files, key=lambda path: natural_key(path.stem))


def _loaded(files: Sequence[Path], params: Mapping[str, Any]) -> dict[str, Model]:
    models = {path.stem: load_model(path) for path in files}
    if any(params.keys() - method_named(model.method).path_parameters for model in models.values()):
        raise UsageError("here --param only says where deep's weights have moved to, as weights=DIR")
    return {name: with_paths(model, params) for name, model in models.items()}


def _for_frames(job: Job, categoriser: Categoriser, feedback: Feedback) -> _Plan:
    frames = job.open_frames(categoriser.matcher.shape, feedback)
    frames = frames if categoriser.matcher.shape else with_any_aspect(frames, job.reading)
    require_output_file(job.output, job.originals(frames))
    work, chunks = partial(_frame_answers, categoriser, frames.reader), chunks_of(frames.refs, frames.shape)
    return _Plan(job.output, COLUMNS, work, chunks, len(frames), {"frames": len(frames)})


def _frame_answers(categoriser: Categoriser, reader: Reader, refs: Sequence[FrameRef]) -> list[_Answer]:
    answers = []
    for ref in refs:
        check_cancelled()
        frame = reader.read(ref, categoriser.matcher.decode_size)
        usable = [frame.observation] if frame.observation and not frame.verdict else []
        answers.append(_Answer(categoriser.match(usable), frame.reason, {"frame": ref.frame}))
    return answers


def _for_events(job: Job, results: Results, categoriser: Categoriser) -> _Plan:
    if job.reading.map_paths or job.reading.every > 1 or job.reading.channel:
        raise UsageError(
            f"{results.folder} is a result folder, whose masks say where to look; "
            "leave out --roi, --ignore, --missing, --pixel-weights, --channel and --every"
        )
    kinds, events, shape = results.folder / KINDS, frames_by_event(results), categoriser.matcher.shape
    sizes = {(row.height or 0, row.width or 0) for one in events for row in one.rows} - {(0, 0)}
    if shape and len(shape) > 1 and sizes and not any(comparable(shape, size) for size in sizes):
        raise InputError(
            f"the categories are of {described(shape)} and {results.folder} has {described(min(sizes))}; "
            "learn them with --method deep, which takes any frames"
        )
    output = kinds if job.output.resolve() == results.folder.resolve() else job.output
    summary = {"frames": sum(len(one.rows) for one in events), "events": len(events), "kinds_file": kinds}
    return _Plan(output, EVENT_COLUMNS, partial(_event_answer, categoriser), events, len(events), summary)


def _event_answer(categoriser: Categoriser, one: EventFrames) -> list[_Answer]:
    check_cancelled()
    event, matcher = one.event, categoriser.matcher
    frames = one.masked_frames(matcher.decode_size)
    match = categoriser.match(
        frame for frame in frames if comparable(matcher.shape or frame.shape, frame.shape)
    )
    cells: dict[str, tables.Cell] = {
        "frame": one.prefix + event.best_frame,
        "event": f"{one.prefix}{event.number}",
        "start": event.start,
        "content": one.rows[0].key,
        **({"category": event.kind} if event.kind_source == "label" else {}),
    }
    return [_Answer(match, "the frames of this event are gone or have changed since they were judged", cells)]
