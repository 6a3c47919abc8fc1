"""`report`: a result folder as one HTML page."""

from pathlib import Path
from typing import Any

from rpca_cli.errors import InputError, UsageError
from rpca_cli.execution import open_executor
from rpca_cli.model import Model
from rpca_cli.report import SIZE_LIMIT, camera_page, survey_page
from rpca_cli.store import disk
from rpca_cli.store.model_file import load_model
from rpca_cli.store.results import Results
from rpca_cli.workflows.feedback import Feedback


def write_report(folder: Path, output: Path, feedback: Feedback) -> dict[str, Any]:
    _require_page_name(output)
    results = Results.open(folder)
    if results.cameras:
        page = survey_page(results, feedback.progress)
    else:
        with open_executor() as executor:
            page = camera_page(results, _model_if_any(results, feedback), executor, feedback.progress)
    disk.write_atomically(output, page.content)
    if len(page.content) > SIZE_LIMIT:
        feedback.warn(f"{output} lists {page.frames} frames, and may be too large to mail")
    return {"report": output, "frames": page.frames, "events": page.events, "bytes": len(page.content)}


def _require_page_name(output: Path) -> None:
    """Only a page is ever replaced, so a slip cannot cost a frame, a table or the model."""
    if output.is_dir():
        raise UsageError(f"{output} is a folder; name the page to write, such as {output / 'report.html'}")
    if output.exists() and output.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output} exists and is not a page; choose a name that ends in .html")


def _model_if_any(results: Results, feedback: Feedback) -> Model | None:
    try:
        return load_model(results.model) if results.model else None
    except InputError as error:
        feedback.warn(f"the report goes without the model: {error}")
        return None
