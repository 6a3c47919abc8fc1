"""What an export was asked for, and the cameras as it is to see them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from rpca_cli.core.errors import UsageError
from rpca_cli.core.records import Progress
from rpca_cli.outputs.export.datapackage import Project
from rpca_cli.outputs.survey.cameras import keep_deployments
from rpca_cli.outputs.survey.deployments_table import read_deployments
from rpca_cli.results.catalogue import Results, labels
from rpca_cli.results.catalogue.derive import renumber
from rpca_cli.results.labels.tables import read_labels


@dataclass(frozen=True)
class ExportRequest:
    """`labels` count for this export alone. `deployments` and `project` are kept for later ones."""

    folder: Path
    to: str
    output: Path
    labels: Sequence[Path] = ()
    deployments: Path | None = None
    independence: timedelta | None = None
    pad: timedelta | None = None
    project: Project = field(default_factory=Project)


class Cameras:
    """Each camera's snapshot in turn, with the labels and deployments that this export was given."""

    def __init__(
        self, top: Results, request: ExportRequest, progress: Progress, warn: Callable[[str], None]
    ) -> None:
        self.top, self.warn, self._to, self._progress = top, warn, request.to, progress
        for name in (failed := top.run.get("failed", ())):
            warn(f"the camera {name} has no results, and is left out")
        names = [*top.cameras, *failed] or None
        self.deployments = read_deployments(request.deployments, names) if request.deployments else []
        labelled = read_labels(top, request.labels, warn) if request.labels else []
        self._labels = {camera.prefix: camera.by_key for camera in labelled}
        self._before = self._frames = 0

    def __iter__(self) -> Iterator[tuple[str, Results]]:
        for prefix, camera in self.top.each_camera():
            if len(camera.run.get("shape") or ()) == 1 and self._to in ("megadetector", "coco", "clips"):
                raise UsageError(
                    f"{camera.folder} is of feature vectors, and this export is of images; use frames.csv"
                )
            if given := self._labels.get(prefix):
                labels.store(camera.catalogue, given, "export")
                renumber(camera.catalogue)
            if self.deployments:
                keep_deployments(prefix, camera, self.deployments)
            self._before, self._frames = self._before + self._frames, camera.catalogue.counts().frames
            yield prefix, camera
            if prefix:
                camera.close()

    def progress(self, stage: str, done: int, total: int) -> None:
        """Shows the progress within a camera as that through the survey's frames."""
        in_all = max(self.top.run.get("frames", 0), self._before + self._frames)
        self._progress(stage, self._before + self._frames * done // max(total, 1), in_all)
