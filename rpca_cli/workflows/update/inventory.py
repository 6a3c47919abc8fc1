"""What lies in the input when a run begins."""

from dataclasses import dataclass
from pathlib import Path

from rpca_cli.errors import UsageError
from rpca_cli.frames import list_files
from rpca_cli.frames.listing import absolute
from rpca_cli.frames.source import is_one_file
from rpca_cli.workflows.job import Job
from rpca_cli.workflows.update.arrivals import Stamped, stamped


@dataclass(frozen=True)
class Inventory:
    """`alone` says that the input is one file. `roots` lead from a row of `frames.csv` to its frame."""

    files: list[Stamped]
    roots: list[str]
    alone: bool

    @classmethod
    def of(cls, job: Job) -> "Inventory":
        files = [found for found in map(stamped, list_files(job.inputs, job.reading, job.written)) if found]
        alone = is_one_file(job.inputs)
        named = [str(absolute(given)) for given in job.inputs if alone or Path(given).is_dir()]
        roots = list(dict.fromkeys([*named, *(found.file.root for found in files)]))
        for ours in (job.output / "masks", job.output / "overlays"):
            if any(Path(root).resolve().is_relative_to(ours.resolve()) for root in roots):
                raise UsageError(f"{ours} is an input and would be overwritten; choose another output")
        return cls(files, roots, alone)
