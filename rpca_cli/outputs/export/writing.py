"""Each format's writer, and the kind of output that it may replace: a file, a package or a shelf."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.core.execution import open_executor
from rpca_cli.outputs.export.camtrap_dp import write_camtrap_dp
from rpca_cli.outputs.export.camtrapr import SUMMARY, write_camtrapr
from rpca_cli.outputs.export.coco import coco_members
from rpca_cli.outputs.export.datapackage import DESCRIPTOR
from rpca_cli.outputs.export.findings import found_files
from rpca_cli.outputs.export.folders import sort_copies
from rpca_cli.outputs.export.json_stream import write_json
from rpca_cli.outputs.export.keywords import tagged_frames
from rpca_cli.outputs.export.labels import COLUMNS, stored_labels, write_labels
from rpca_cli.outputs.export.megadetector import megadetector_members
from rpca_cli.outputs.export.request import Cameras, ExportRequest
from rpca_cli.outputs.export.shelf import shelf
from rpca_cli.outputs.export.taxa import Taxa
from rpca_cli.outputs.survey.records import DEFAULT_INDEPENDENCE
from rpca_cli.results.store.documents import PRIVATE_FOLDER, RECONSTRUCTIONS, RUN
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.staging import replacing_outputs
from rpca_cli.tables.reading import has_columns, read_table


def _json(request: ExportRequest, cameras: Cameras) -> dict[str, Any]:
    counts, detector = Counter(frames=0, objects=0, unjudged=0, labels=0), f"rpca {version('rpca-cli')}"
    files = found_files(cameras, counts)
    with _replacing_file(request.output, ".json") as temporary:
        if request.to == "coco":
            with open_executor() as executor:
                write_json(temporary, coco_members(files, detector, executor, cameras.warn))
        else:
            write_json(temporary, megadetector_members(files, detector))
    return dict(counts)


def _labels(request: ExportRequest, cameras: Cameras) -> dict[str, Any]:
    is_tags, output = request.to == "tags", request.output
    labelled = tagged_frames(cameras) if is_tags else stored_labels(cameras)
    with _replacing_file(output, ".csv") as temporary:
        summary = write_labels(labelled, temporary)
        if output.exists() and not (
            has_columns(output, *COLUMNS) and has_columns(temporary, *read_table(output, COLUMNS).others)
        ):
            raise UsageError(f"{output} exists and is not an export of these columns; choose a new name")
    return summary


def _package(request: ExportRequest, cameras: Cameras) -> dict[str, Any]:
    rules, taxa = request.rules, Taxa(cameras.taxa)
    if rules.independence is None:
        rules = replace(rules, independence=DEFAULT_INDEPENDENCE)
    given = Originals([*request.labels, *filter(None, [request.deployments, request.taxa])])
    marker = SUMMARY if request.to == "camtrapr" else DESCRIPTOR
    with replacing_outputs(request.output, request.to, given, marker=marker) as staged:
        if request.to == "camtrapr":
            return write_camtrapr(cameras, staged, rules, taxa)
        project = request.project.over(cameras.top.catalogue.notes.project)
        return write_camtrap_dp(cameras, staged, project, rules, taxa)


def _shelved(request: ExportRequest, cameras: Cameras) -> dict[str, Any]:
    if request.to == "clips" and find_spec("av") is None:
        raise UsageError("--to clips needs an extra: pip install 'rpca-cli[video]'")
    if request.output.resolve() in [Path(root).resolve() for root in cameras.top.inputs]:
        raise UsageError(f"{request.output} holds the frames themselves; choose another folder")
    with shelf(request.output, cameras.top, request.to, request.people != "show") as opened:
        if request.to == "clips":
            from rpca_cli.outputs.export.clips import cut_clips

            summary = cut_clips(cameras, opened)
        else:
            summary = sort_copies(cameras, opened)
        if summary["gone"] and not (summary.get("clips") or summary.get("files")):
            raise InputError(
                f"the frames of {request.folder} are gone or changed; put them back where they were read"
            )
    return summary


WRITERS: dict[str, Callable[[ExportRequest, Cameras], dict[str, Any]]] = {
    "megadetector": _json,
    "coco": _json,
    "labels": _labels,
    "tags": _labels,
    "camtrapr": _package,
    "camtrap-dp": _package,
    "clips": _shelved,
    "folders": _shelved,
}
"""By the name that `--to` gives. Each returns its summary."""


@contextmanager
def _replacing_file(output: Path, suffix: str) -> Iterator[Path]:
    """It replaces only a file with this suffix, so a mistyped name cannot cost a frame or the results."""
    if output.is_dir():
        raise UsageError(
            f"{output} is a folder; name the file to write, such as {output / f'export{suffix}'}"
        )
    if output.name.lower() in (RUN, RECONSTRUCTIONS) or PRIVATE_FOLDER in output.parts:
        raise UsageError(f"{output} is a name that rpca keeps for a result folder's own file; choose another")
    if output.exists() and output.suffix.lower() != suffix:
        raise UsageError(f"{output} exists and is not an export; choose a new name that ends in {suffix}")
    disk.require_writable(output.parent)
    with disk.replacing(output) as temporary:
        yield temporary
    disk.sync_folder(output.parent)
