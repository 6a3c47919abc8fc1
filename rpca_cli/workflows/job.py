"""What the commands that read frames have in common: their input, their model and their workers."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.execution import usable_cores
from rpca_cli.frames import FrameSet, InputOptions, open_frames
from rpca_cli.models import LearnSettings
from rpca_cli.results.store.documents import MODEL
from rpca_cli.results.store.locks import holding_folder, holding_model
from rpca_cli.results.store.originals import Originals
from rpca_cli.workflows.feedback import Feedback


@dataclass(frozen=True)
class Job:
    """`model` is a saved model to apply. Without one, a model is learnt with `learning`."""

    inputs: Sequence[str | Path]
    output: Path
    reading: InputOptions = field(default_factory=InputOptions)
    model: Path | None = None
    learning: LearnSettings = field(default_factory=LearnSettings)
    frame_weights: Path | None = None
    eigenimages: Path | None = None
    collect: Path | None = None
    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        # It is recorded in run.json, which is read from any working folder.
        object.__setattr__(self, "collect", self.collect and self.collect.absolute())

    @property
    def written(self) -> list[Path]:
        return [path for path in (self.output, self.eigenimages, self.collect) if path]

    @contextmanager
    def holding_output(self) -> Iterator[None]:
        """Keep other runs away from the result folder, and from the model that is to be saved there."""
        for folder in self.written:
            disk.require_writable(folder)
        with holding_folder(self.output), nullcontext() if self.model else holding_model(self.output / MODEL):
            yield

    def open_frames(self, shape: tuple[int, ...] | None = None, feedback: Feedback | None = None) -> FrameSet:
        """`feedback` is told of whatever the input holds that is left out or merged."""
        jobs = self.jobs or usable_cores()
        frames = open_frames(self.inputs, self.reading, outputs=self.written, shape=shape, jobs=jobs)
        if feedback:
            for notice in frames.notices:
                feedback.warn(notice)
        return frames

    def within(self, folder: Path) -> "Job":
        """The part of this job that concerns one camera's or category's folder."""

        def below(path: Path | None) -> Path | None:
            return path and path.absolute() / folder.name

        def maps(path: Path | None) -> Path | None:
            if path and path.is_dir():
                return below(path) if (path / folder.name).is_dir() else None
            return path and path.absolute()

        reading = replace(
            self.reading,
            recursive=True,
            pixel_weights=maps(self.reading.pixel_weights),
            missing=maps(self.reading.missing),
            roi=self.reading.roi and _absolute_region(self.reading.roi),
            ignore=tuple(map(_absolute_region, self.reading.ignore)),
        )
        return replace(
            self,
            inputs=[folder.absolute()],
            output=self.output.absolute() / folder.name,
            reading=reading,
            eigenimages=below(self.eigenimages),
            collect=below(self.collect),
        )

    def map_paths(self) -> list[Path]:
        """The files and folders of weights, gaps and regions."""
        return [Path(path).absolute() for path in self.reading.map_paths if os.path.lexists(path)]

    def side_files(self) -> Iterator[Path]:
        """Every file that is read, other than the frames."""
        yield from (path for path in (self.model, self.frame_weights) if path)
        for path in self.map_paths():
            yield from path.rglob("*") if path.is_dir() else [path]

    def originals(self, *frame_sets: FrameSet) -> Originals:
        return Originals(chain(self.side_files(), (ref.path for frames in frame_sets for ref in frames.refs)))

    def settings(self) -> dict[str, Any]:
        """What shapes the results, for the record."""
        learning = {} if self.model else {**vars(self.learning), "frame_weights": self.frame_weights}
        min_size = self.learning.min_size
        return {**asdict(self.reading), **learning, "min_size": min_size and str(min_size)}


def _absolute_region(text: str) -> str:
    """Workers have a working folder of their own."""
    return str(Path(text).absolute()) if os.path.lexists(text) else text
