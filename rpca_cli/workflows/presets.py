"""What `detect-outliers`, `--per-camera` and `update` ask of the sync alike, and what run.json says of it."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from rpca_cli.core.records import DEFAULT_SENSITIVITY
from rpca_cli.models import Model
from rpca_cli.results.store.frame_files import MaskOutput
from rpca_cli.results.store.results import describe_run
from rpca_cli.results.sync.judge import Judge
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

    def judge(self, job: Job, staged: Path, takes_samples: bool = False) -> Judge:
        return Judge(staged, self.output, self.sensitivity, job.learning.min_size, takes_samples)

    def settings(self, job: Job) -> dict[str, Any]:
        return {
            **job.settings(),
            "sensitivity": self.sensitivity,
            **asdict(self.output),
            "event_gap": self.event_gap and f"{self.event_gap:.15g}s",
            "collect_events": self.collect_events,
            "collect": job.collect,
        }

    def notes(self, job: Job, holds: bool = False) -> dict[str, Any]:
        """What the catalogue keeps of these, so that a later label is followed in the same way."""
        collect = {"folder": job.collect, "events": self.collect_events, "channel": job.reading.channel}
        return {
            "event_gap": self.event_gap,
            "collect": job.collect and collect | {"holds": holds and self.collect_events},
        }

    def describe(
        self,
        job: Job,
        command: str,
        roots: Sequence[str],
        started: float,
        kept_at: Path | None = None,
        model: Model | None = None,
    ) -> dict[str, Any]:
        """The keys of run.json but for the totals. The run `started` at that `perf_counter`."""
        return {
            **describe_run(command, job.output, roots, kept_at),
            **({"method": model.method, "rank": model.rank, "shape": list(model.shape)} if model else {}),
            "settings": self.settings(job),
            "seconds": round(time.perf_counter() - started, 3),
        }
