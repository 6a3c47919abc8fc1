"""`count`: totals of a result folder's individuals, or of the tracks that cross lines."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from rpca_cli.core import disk
from rpca_cli.core.errors import UsageError
from rpca_cli.core.sequence.crossings import CountingLine
from rpca_cli.outputs.counting import COLUMNS, totals
from rpca_cli.results.catalogue import Results
from rpca_cli.results.store.originals import Originals, require_output_file
from rpca_cli.tables.writing import encode_rows
from rpca_cli.workflows.feedback import Feedback


def count(
    folder: Path,
    lines: Sequence[CountingLine],
    per: timedelta | None,
    output: Path | None,
    feedback: Feedback,
) -> bytes:
    """Returns the table as CSV, and also writes it to any `output`."""
    if output:
        require_output_file(output, Originals())
        if output.is_file() and output.resolve().is_relative_to(folder.resolve()):
            with output.open("rb") as file:
                if file.readline(100) != encode_rows([COLUMNS]):
                    raise UsageError(f"-o {output} would replace one of the results; choose another name")
    with Results.open(folder, warn=feedback.warn) as results:
        table = encode_rows([COLUMNS, *totals(results, lines, per, feedback.warn)])
    if output:
        disk.write_atomically(output, table)
    return table
