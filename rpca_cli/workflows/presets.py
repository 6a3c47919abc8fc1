"""What `detect-outliers`, `--per-camera` and `update` ask of the sync alike, and what run.json says of it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rpca_cli.core.records import DEFAULT_SENSITIVITY
from rpca_cli.frames import FrameRef
from rpca_cli.models import Model
from rpca_cli.results.catalogue.notes import Collecting
from rpca_cli.results.store.documents import describe_run
from rpca_cli.results.store.frame_files import MaskOutput
from rpca_cli.results.sync.judge import Judge
from rpca_cli.results.sync.orders import Learnt, Orders, Upkeep
from rpca_cli.results.sync.session import Sync
from rpca_cli.workflows.feedback import Feedback
from rpca_cli.workflows.job import Job


@dataclass(frozen=True)
class DetectOptions:
    """`event_gap` is in seconds; without it, it follows from the frames' times.

    `alert_for` holds the classes and kinds that alert. With `pictures`, the summary's events each have one.
    """

    sensitivity: float = DEFAULT_SENSITIVITY
    output: MaskOutput = field(default_factory=MaskOutput)
    event_gap: float | None = None
    collect_events: bool = False
    alert_for: Sequence[str] = ()
    pictures: bool = False
    replaces: bool = False

    def orders(
        self,
        job: Job,
        name: str,
        feedback: Feedback,
        learn: Callable[[Sequence[FrameRef], Model | None], Learnt],
        upkeep: Upkeep | None = None,
    ) -> Orders:
        """`name` is that of the folder in which the run's files are staged."""
        staged, learning = Sync.staged_at(job.output, name), job.learning
        judge = Judge(staged, self.output, self.sensitivity, learning.min_size, takes_samples=bool(upkeep))
        collect = None
        if job.collect:
            collect = Collecting(
                folder=str(job.collect),
                events=self.collect_events,
                channel=job.reading.channel,
                holds=bool(upkeep and self.collect_events),
            )
        return Orders(
            job.reading,
            judge,
            learning.rank,
            self.event_gap,
            collect,
            feedback.progress,
            learn,
            upkeep=upkeep,
        )

    def settings(self, job: Job) -> dict[str, Any]:
        return {
            **job.settings(),
            "sensitivity": self.sensitivity,
            **asdict(self.output),
            "event_gap": self.event_gap and f"{self.event_gap:.15g}s",
            "collect_events": self.collect_events,
            "collect": job.collect,
        }

    def describe(
        self,
        job: Job,
        command: str,
        roots: Sequence[str],
        started: float,
        kept_at: Path | None = None,
        model: Model | None = None,
        sync: Sync | None = None,
    ) -> dict[str, Any]:
        """The keys of run.json but for the totals. The run `started` at that `perf_counter`."""
        collected = {*(sync.results.folders_of_copies() if sync else ()), *filter(None, [job.collect])}
        return {
            **describe_run(command, job.output, roots, kept_at),
            **({"collected": sorted(map(str, collected))} if sync else {}),
            **({"method": model.method, "rank": model.rank, "shape": list(model.shape)} if model else {}),
            "settings": self.settings(job),
            "seconds": round(time.perf_counter() - started, 3),
        }
