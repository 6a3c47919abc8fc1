"""`label`: read every table before anything is stored, then store, teach and publish."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rpca_cli.results.catalogue import Results
from rpca_cli.results.catalogue.kinds import refuse
from rpca_cli.results.labels.tables import read_labels
from rpca_cli.results.sync import labelling
from rpca_cli.tables.kinds import KINDS
from rpca_cli.workflows.feedback import Feedback


def label(folder: Path, tables: Sequence[Path], feedback: Feedback) -> dict[str, Any]:
    with Results.open(folder, warn=refuse) as results:
        # Opening a folder takes over its kinds.csv.
        taken = {(folder / camera / KINDS).resolve() for camera in ("", *results.cameras)}
        tables = [path for path in tables if path.resolve() not in taken or not path.is_file()]
        cameras = read_labels(results, tables, feedback.warn, to_store=True)
    given = {camera.prefix: camera.by_key for camera in cameras if camera.labels}
    summary = labelling.label(folder, given, ", ".join(path.name for path in tables), feedback.warn)
    counts = Counter(label.label or "unlabelled" for labels in given.values() for label in labels.values())
    return {"output": folder, **summary, "counts": dict(counts)}
