"""What an export was asked for, and the cameras as it is to see them."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import Progress
from rpca_cli.outputs.export.datapackage import Project
from rpca_cli.outputs.export.taxa import read_taxa
from rpca_cli.outputs.people import PeopleMode
from rpca_cli.outputs.survey.cameras import keep_deployments
from rpca_cli.outputs.survey.deployments_table import read_deployments
from rpca_cli.outputs.survey.rates import Rules
from rpca_cli.results.catalogue import Results, labels, survey_queries
from rpca_cli.results.catalogue.derive import renumber
from rpca_cli.results.labels.tables import read_labels


@dataclass(frozen=True)
class ExportRequest:
    """`labels` count for this export alone. `deployments`, `taxa` and `project` are kept for later ones."""

    folder: Path
    to: str
    output: Path
    labels: Sequence[Path] = ()
    deployments: Path | None = None
    taxa: Path | None = None
    rules: Rules = field(default_factory=Rules)
    people: PeopleMode = "show"
    xmp: bool = False
    pad: timedelta | None = None
    project: Project = field(default_factory=Project)


class Cameras:
    """Each camera's snapshot in turn, with the labels and deployments that this export was given.

    A writer also takes from it the `request`, and tells the user through its `progress` and `warn`.
    """

    def __init__(
        self, top: Results, request: ExportRequest, progress: Progress, warn: Callable[[str], None]
    ) -> None:
        self.top, self.request, self.warn, self._progress = top, request, warn, progress
        for name in (failed := top.run.get("failed", ())):
            warn(f"the camera {name} has no results, and is left out")
        names = [*top.cameras, *failed] or None
        self.deployments = read_deployments(request.deployments, names) if request.deployments else []
        self.taxa = read_taxa(request.taxa) if request.taxa else top.catalogue.notes.taxa
        labelled = read_labels(top, request.labels, warn) if request.labels else []
        self._labels = {camera.prefix: camera.by_key for camera in labelled}
        self._before = self._frames = 0
        # The pages count records as the last export did, so a change of the interval is stored.
        self.has_other_independence = False

    def __iter__(self) -> Iterator[tuple[str, Results]]:
        to, independence = self.request.to, self.request.rules.independence
        for prefix, camera in self.top.each_camera():
            if len(camera.run.get("shape") or ()) == 1 and to in ("megadetector", "coco", "clips"):
                raise UsageError(
                    f"{camera.folder} is of feature vectors, and this export is of images; use frames.csv"
                )
            if given := self._labels.get(prefix):
                labels.store(camera.catalogue, given, "export")
                renumber(camera.catalogue)
            if self.deployments:
                keep_deployments(prefix, camera, self.deployments)
            if to in ("camtrapr", "camtrap-dp"):
                self.has_other_independence |= survey_queries.independence(camera.catalogue) != independence
            self._before, self._frames = self._before + self._frames, camera.catalogue.counts().frames
            if prefix:
                # Workers may still read its masks after the next camera has begun.
                weakref.finalize(camera, camera.catalogue.close)
            yield prefix, camera

    def progress(self, stage: str, done: int, total: int) -> None:
        """Shows the progress within a camera as that through the survey's frames."""
        in_all = max(self.top.run.get("frames", 0), self._before + self._frames)
        self._progress(stage, self._before + self._frames * done // max(total, 1), in_all)
