"""`report`: a result folder as one HTML file, or as a site."""

import os
from pathlib import Path
from typing import Any

from rpca_cli.core import disk
from rpca_cli.core.errors import UsageError
from rpca_cli.core.execution import open_executor
from rpca_cli.outputs.people import PeopleMode
from rpca_cli.outputs.report.frame_images import Status
from rpca_cli.outputs.report.single_file import SIZE_LIMIT, render_single_file
from rpca_cli.outputs.report.site import INDEX, Site
from rpca_cli.outputs.report.writing import Report, Workers
from rpca_cli.results.catalogue import Results
from rpca_cli.results.store.originals import Originals
from rpca_cli.results.store.ownership import Ownership
from rpca_cli.results.store.staging import replacing_outputs
from rpca_cli.workflows.feedback import Feedback

_KIND = "report"


def write_report(
    folder: Path, output: str, feedback: Feedback, people: PeopleMode = "show"
) -> dict[str, Any]:
    """`output` is as typed: it names a folder if it ends in a slash, or if there is one of that name."""
    path = Path(output)
    is_site = output.endswith(("/", os.sep)) or path.is_dir()
    if is_site:
        Ownership(path, _KIND).require_free([INDEX])
    else:
        _require_page_name(path)
    with Results.open(folder, warn=feedback.warn) as results, open_executor() as executor:
        report = Report(results, Workers(executor, feedback.progress, feedback.warn), people)
        if is_site:
            site = Site(report, path, Ownership(path, _KIND).recorded)
            with replacing_outputs(path, _KIND, Originals(), marker=INDEX, lasting=site.lasting) as staged:
                site.write(staged)
        else:
            disk.write_atomically(path, render_single_file(report))
    contents = report.contents
    if not is_site and contents.size > SIZE_LIMIT:
        feedback.warn(f"{path} lists {contents.frames} frames, and may be too large to mail")
    return {
        "report": path / INDEX if is_site else path,
        "frames": contents.frames,
        "events": contents.events,
        "bytes": contents.size,
        "other_pictures": contents.others,
        "people": contents.people,
        "pictures": {status: contents.pictures[status] for status in Status},
    }


def _require_page_name(output: Path) -> None:
    """Only a page is ever replaced, so a slip cannot cost a frame, a table or the model."""
    if output.exists() and output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(
            f"{output} exists and is not a page; choose a name that ends in .html, or a new folder's in /"
        )
    disk.require_writable(output.parent)
