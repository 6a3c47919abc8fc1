"""`reconstruct`: every frame rebuilt by the model."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rpca_cli.execution import check_cancelled, open_executor
from rpca_cli.frames import FrameRef, Reader
from rpca_cli.model import Model, posterior, restore
from rpca_cli.records import Fill, Verdict
from rpca_cli.store.documents import RECONSTRUCTIONS
from rpca_cli.store.frame_files import Format, reconstruction_arrays, reconstruction_picture
from rpca_cli.store.staging import write_staged
from rpca_cli.store.tables import FrameResult
from rpca_cli.workflows.applying import Application
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.learn import frames_and_model

_COMMAND = "reconstruct"
_BYTES_PER_PIXEL = 30


def reconstruct(job: Job, fill: Fill, format: Format, feedback: Feedback) -> dict[str, Any]:
    started = time.perf_counter()
    with open_executor(job.jobs, job.scheduler) as executor:
        frames, model = frames_and_model(job, feedback)
        application = Application(job, frames, model, executor, feedback, started)
        with application.staging(_COMMAND, RECONSTRUCTIONS, ["reconstructions"]) as staged:
            work = _Restorer(model, frames.reader, fill, format, staged)
            skipped, strange, any_gaps = [], 0, False
            with application.each_frame("reconstructing", work, _BYTES_PER_PIXEL) as results:
                for result in results:
                    if result.reason:
                        skipped.append({"frame": result.frame, "reason": result.reason})
                    strange += result.verdict == Verdict.CAMERA_MOVED
                    any_gaps |= bool(result.outlier_fraction)
            application.warn_if_other_scene(strange)
            if fill == "missing" and not any_gaps:
                feedback.warn("no pixel is missing, so nothing was filled; mark the gaps with --missing")
            counts = {"reconstructed": len(frames) - len(skipped), "skipped": len(skipped)}
            settings, details = {"fill": fill, "format": format}, {"counts": counts, "skipped": skipped}
            return application.finish(staged, _COMMAND, RECONSTRUCTIONS, settings, details)


@dataclass(frozen=True)
class _Restorer:
    """Of a frame's result, `outlier_fraction` is the share that is missing."""

    model: Model
    reader: Reader
    fill: Fill
    format: Format
    staged: Path

    def __call__(self, refs: Sequence[FrameRef]) -> list[FrameResult]:
        return [self._restore(ref) for ref in refs]

    def _restore(self, ref: FrameRef) -> FrameResult:
        check_cancelled()
        frame = self.reader.read(ref)
        if frame.verdict or not frame.observation:
            return FrameResult.of(frame, None)
        restoration = restore(self.model, frame.observation, self.fill)
        if self.format == "npz" or restoration.pixels.ndim == 1:
            file = reconstruction_arrays(frame, restoration, posterior(self.model, frame.observation))
        else:
            file = reconstruction_picture(frame, restoration)
        write_staged(self.staged, *file)
        verdict = Verdict.CAMERA_MOVED if restoration.is_other_scene else Verdict.EMPTY
        gaps = 0.0 if frame.observation.missing is None else float(frame.observation.missing.mean())
        return FrameResult(ref.frame, ref.name, frame.iso_time, verdict, gaps)
