"""`detect-outliers` for one camera."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rpca_cli.errors import InputError, UsageError
from rpca_cli.execution import open_executor
from rpca_cli.frames import FrameSet
from rpca_cli.records import Verdict
from rpca_cli.store import disk, tables
from rpca_cli.store.collection import Collection
from rpca_cli.store.documents import RUN
from rpca_cli.store.frame_files import MaskOutput
from rpca_cli.store.results import Results
from rpca_cli.store.staging import PRIVATE_FOLDER, encode_listing, read_listing
from rpca_cli.store.tables import FrameResult, TableWriter
from rpca_cli.workflows.applying import Application
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.judging import Judge
from rpca_cli.workflows.learn import frames_and_model
from rpca_cli.workflows.moves import marking_moves

COMMAND = "detect-outliers"
_COLLECTED = f"{PRIVATE_FOLDER}/collected.json"
_BYTES_PER_PIXEL = 10
_MOVED = "the camera moved; each view is judged by a background of its own"


@dataclass(frozen=True)
class Detection:
    sensitivity: float = 0.5
    output: MaskOutput = field(default_factory=MaskOutput)

    def settings(self) -> dict[str, Any]:
        return {"sensitivity": self.sensitivity, **asdict(self.output)}


def detect_outliers(job: Job, detection: Detection, feedback: Feedback) -> dict[str, Any]:
    started = time.perf_counter()
    with open_executor(job.jobs, job.scheduler) as executor:
        frames, model = frames_and_model(job, feedback)
        application = Application(job, frames, model, executor, feedback, started)
        return write_detections(application, detection)


def write_detections(application: Application, detection: Detection, **notes: str) -> dict[str, Any]:
    """Judge every frame and replace the folder's results. Returns what `run.json` says, with `notes`."""
    job, frames = application.job, application.frames
    _require_no_lost_history(job.output, frames)
    earlier = read_listing(job.output / _COLLECTED)
    collection = Collection(job.collect, frames.roots, earlier) if job.collect else None
    with application.staging(COMMAND, RUN, ["masks", "overlays"]) as staged:
        work = Judge(application.model, frames.reader, detection.sensitivity, detection.output, staged)
        with application.each_frame("finding outliers", work, _BYTES_PER_PIXEL) as results:
            results = marking_moves(
                results, lambda first: application.feedback.warn(f"{first.frame}: {_MOVED}")
            )
            counts = _tabulate(_collecting(results, frames, collection) if collection else results, staged)
        application.warn_if_other_scene(counts[Verdict.CAMERA_MOVED])
        if collection:
            disk.write(staged / _COLLECTED, encode_listing(collection.names))
        settings = {**detection.settings(), "collect": job.collect and job.collect.absolute()}
        summary = application.finish(staged, COMMAND, RUN, settings, {"counts": counts, **notes})
    if collection:
        collection.remove_withdrawn()
    return summary


def _require_no_lost_history(folder: Path, frames: FrameSet) -> None:
    """The rows that `update` keeps for frames deleted since cannot be made again."""
    with suppress(InputError):
        earlier = Results.open(folder)
        if earlier.run.get("command") == "update":
            names = {ref.name for ref in frames.refs}
            if lost := next((row.frame for row in earlier.frames() if row.name not in names), None):
                raise UsageError(
                    f"{folder} holds `rpca update`'s results for frames that this run lacks, such as {lost}; "
                    "choose another output"
                )


def _collecting(
    results: Iterable[FrameResult], frames: FrameSet, collection: Collection
) -> Iterator[FrameResult]:
    for ref, result in zip(frames.refs, results, strict=True):
        if result.verdict == Verdict.OBJECTS:
            collection.add(ref)
        else:
            collection.withdraw(ref)
        yield result


def _tabulate(results: Iterable[FrameResult], folder: Path) -> dict[str, int]:
    counts = dict.fromkeys(map(str, Verdict), 0)
    with (
        TableWriter(folder / tables.FRAMES, tables.FRAME_COLUMNS) as frame_table,
        TableWriter(folder / tables.OBJECTS, tables.OBJECT_COLUMNS) as object_table,
    ):
        for result in results:
            counts[result.verdict] += 1
            frame_table.add([result.frame_row()])
            object_table.add(result.object_rows())
    return counts
