"""`label`: read every table before anything is stored, then store, teach and publish."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rpca_cli.results.catalogue import Label, Results
from rpca_cli.results.labels.tables import read_labels
from rpca_cli.results.sync import labelling
from rpca_cli.workflows.feedback import Feedback


def label(folder: Path, tables: Sequence[Path], feedback: Feedback) -> dict[str, Any]:
    with Results.open(folder, warn=feedback.warn) as results:
        cameras = read_labels(results, tables, feedback.warn, to_store=True)
    given = {camera.prefix: camera.by_key for camera in cameras if camera.labels}
    source = ", ".join(path.name for path in tables)
    summary = labelling.label(folder, given, source, feedback.warn, progress=feedback.progress)
    counts = Counter(_counted_as(label) for labels in given.values() for label in labels.values())
    return {"output": folder, **summary, "counts": dict(counts)}


def _counted_as(label: Label) -> str:
    return label.label or ("notes only" if label.columns or label.nobody else "unlabelled")
