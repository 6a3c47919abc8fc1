"""`export`: a result folder or a survey in another tool's format, or as clips or sorted copies."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rpca_cli.catalogue import Results, labels
from rpca_cli.catalogue.derive import renumber
from rpca_cli.errors import InputError, RpcaError, UsageError
from rpca_cli.execution import open_executor
from rpca_cli.export import camtrap_dp, camtrapr
from rpca_cli.export.coco import coco_members
from rpca_cli.export.datapackage import Project
from rpca_cli.export.findings import found_files
from rpca_cli.export.folders import sort_copies
from rpca_cli.export.json_stream import write_json
from rpca_cli.export.labels import COLUMNS, write_labels
from rpca_cli.export.megadetector import megadetector_members
from rpca_cli.export.shelf import Shelf, shelf
from rpca_cli.store import disk, tables
from rpca_cli.store.documents import PRIVATE_FOLDER, RECONSTRUCTIONS, RUN
from rpca_cli.store.originals import Originals
from rpca_cli.store.staging import replacing_outputs
from rpca_cli.survey import DEFAULT_INDEPENDENCE, Deployment
from rpca_cli.survey.cameras import keep_deployments
from rpca_cli.survey.deployments_table import read_deployments
from rpca_cli.sync.label_tables import read_labels
from rpca_cli.workflows.feedback import Feedback

_DEFAULT_PAD = timedelta(seconds=2)
_Summary = dict[str, Any]


@dataclass(frozen=True)
class Request:
    """`labels` count for this export alone. `deployments` and `project` are kept for later ones."""

    folder: Path
    to: str
    output: Path
    labels: Sequence[Path] = ()
    deployments: Path | None = None
    independence: timedelta | None = None
    pad: timedelta | None = None
    project: Project = field(default_factory=Project)

    @property
    def interval(self) -> timedelta:
        return DEFAULT_INDEPENDENCE if self.independence is None else self.independence


def export(request: Request, feedback: Feedback) -> _Summary:
    with Results.open(request.folder, warn=feedback.warn) as results:
        for name in results.run.get("failed", ()):
            feedback.warn(f"the camera {name} has no results, and is left out")
        names = [*results.cameras, *results.run.get("failed", ())]
        deployments = read_deployments(request.deployments, names or None) if request.deployments else None
        cameras = _Cameras(results, request, deployments, feedback)
        summary = _WRITERS[request.to](
            request, results, cameras, replace(feedback, progress=cameras.progress)
        )
    if deployments or any(request.project):
        _remember(request, deployments, feedback)
    return {"export": request.output, "to": request.to, **summary}


class _Cameras:
    """Each camera's snapshot in turn, with the labels and deployments that this export was given."""

    def __init__(
        self, results: Results, request: Request, deployments: list[Deployment] | None, feedback: Feedback
    ) -> None:
        self._results, self._to, self._deployments, self._feedback = (
            results,
            request.to,
            deployments,
            feedback,
        )
        labelled = read_labels(results, request.labels, feedback.warn) if request.labels else []
        self._labels = {camera.prefix: camera.by_key for camera in labelled}
        self._before = self._frames = 0

    def __iter__(self) -> Iterator[tuple[str, Results]]:
        for prefix, camera in self._results.each_camera():
            if len(camera.run.get("shape") or ()) == 1 and self._to in ("megadetector", "coco", "clips"):
                raise UsageError(
                    f"{camera.folder} is of feature vectors, and this export is of images; use frames.csv"
                )
            if given := self._labels.get(prefix):
                labels.store(camera.catalogue, given, "export")
                renumber(camera.catalogue)
            if self._deployments:
                keep_deployments(prefix, camera, self._deployments)
            self._before, self._frames = self._before + self._frames, camera.catalogue.counts().frames
            yield prefix, camera
            if prefix:
                camera.close()

    def progress(self, stage: str, done: int, total: int) -> None:
        """Shows the progress within a camera as that through the survey's frames."""
        in_all = max(self._results.run.get("frames", 0), self._before + self._frames)
        self._feedback.progress(stage, self._before + self._frames * done // max(total, 1), in_all)


def _remember(request: Request, deployments: list[Deployment] | None, feedback: Feedback) -> None:
    try:
        with Results.open(request.folder, live=True) as results:
            if any(request.project):
                project = request.project.over(results.catalogue.note("project", {}))
                results.catalogue.set_note("project", project._asdict())
            for prefix, camera in results.each_camera() if deployments else ():
                with camera:
                    keep_deployments(prefix, camera, deployments or ())
    except RpcaError as error:
        feedback.warn(f"the export is whole, but its options must be given again next time: {error}")


def _json(request: Request, results: Results, cameras: _Cameras, feedback: Feedback) -> _Summary:
    tally = Counter(frames=0, objects=0, unjudged=0, labels=0)
    files, detector = (
        found_files(cameras, tally, feedback.progress, feedback.warn),
        f"rpca {version('rpca-cli')}",
    )
    with _replacing_file(request.output, ".json") as temporary:
        if request.to == "coco":
            with open_executor() as executor:
                write_json(temporary, coco_members(files, detector, executor, feedback.warn))
        else:
            write_json(temporary, megadetector_members(files, detector))
    return dict(tally)


def _labels(request: Request, results: Results, cameras: _Cameras, feedback: Feedback) -> _Summary:
    with _replacing_file(request.output, ".csv", COLUMNS) as temporary:
        return write_labels(cameras, temporary)


def _camtrapr(request: Request, results: Results, cameras: _Cameras, feedback: Feedback) -> _Summary:
    with _replacing_package(request, camtrapr.SUMMARY) as staged:
        return camtrapr.write_camtrapr(cameras, staged, request.interval, feedback.progress, feedback.warn)


def _camtrap_dp(request: Request, results: Results, cameras: _Cameras, feedback: Feedback) -> _Summary:
    project = request.project.over(results.catalogue.note("project", {}))
    with _replacing_package(request, camtrap_dp.DESCRIPTOR) as staged:
        return camtrap_dp.write_camtrap_dp(
            cameras, staged, project, request.interval, feedback.progress, feedback.warn
        )


def _clips(request: Request, results: Results, cameras: _Cameras, feedback: Feedback) -> _Summary:
    if find_spec("av") is None:
        raise UsageError("--to clips needs an extra: pip install 'rpca-cli[video]'")
    from rpca_cli.export.clips import cut_clips

    pad = _DEFAULT_PAD if request.pad is None else request.pad
    with _shelf(request, results) as clips:
        summary = cut_clips(cameras, clips, pad, feedback.progress, feedback.warn)
        _require_any(summary["clips"], summary["gone"], request)
    return summary


def _folders(request: Request, results: Results, cameras: _Cameras, feedback: Feedback) -> _Summary:
    with _shelf(request, results) as folders:
        summary = sort_copies(cameras, folders, feedback.progress, feedback.warn)
        _require_any(summary["files"], summary["gone"], request)
    return summary


_WRITERS: dict[str, Callable[[Request, Results, _Cameras, Feedback], _Summary]] = {
    "megadetector": _json,
    "coco": _json,
    "labels": _labels,
    "camtrapr": _camtrapr,
    "camtrap-dp": _camtrap_dp,
    "clips": _clips,
    "folders": _folders,
}


def _shelf(request: Request, results: Results) -> AbstractContextManager[Shelf]:
    if request.output.resolve() in [Path(root).resolve() for root in results.inputs]:
        raise UsageError(f"{request.output} holds the frames themselves; choose another folder")
    return shelf(request.output, request.folder, request.to)


def _require_any(written: int, gone: int, request: Request) -> None:
    if gone and not written:
        raise InputError(
            f"the frames of {request.folder} are gone or changed; put them back where they were read"
        )


def _replacing_package(request: Request, marker: str) -> AbstractContextManager[Path]:
    given = Originals([*request.labels, *filter(None, [request.deployments])])
    return replacing_outputs(request.output, request.to, given, marker=marker)


@contextmanager
def _replacing_file(output: Path, suffix: str, header: Sequence[str] = ()) -> Iterator[Path]:
    """Only a file like an export is ever replaced, so a slip cannot cost a frame, a table or the results."""
    if output.is_dir():
        raise UsageError(
            f"{output} is a folder; name the file to write, such as {output / f'export{suffix}'}"
        )
    if output.name.lower() in (RUN, RECONSTRUCTIONS) or PRIVATE_FOLDER in output.parts:
        raise UsageError(f"{output} is a name that rpca keeps for a result folder's own file; choose another")
    if output.exists() and (
        output.suffix.lower() != suffix or (header and tables.header_of(output) != list(header))
    ):
        raise UsageError(f"{output} exists and is not an export; choose a new name that ends in {suffix}")
    disk.require_writable(output.parent)
    with disk.replacing(output) as temporary:
        yield temporary
    disk.sync_folder(output.parent)
