import csv
import io
from pathlib import Path
from typing import Annotated

from rpca_cli.cli.console import Console, counted
from rpca_cli.cli.options.durations import parse_duration
from rpca_cli.cli.options.shared import StoredResults, option
from rpca_cli.core.sequence.crossings import CountingLine


def count(
    folder: StoredResults,
    console: Console,
    line: Annotated[
        list[str] | None,
        option(None, "X1,Y1,X2,Y2", "Count the tracks that cross this line, in pixels. Can be repeated."),
    ] = None,
    per: Annotated[str | None, option(None, "D", "Split the totals into periods, such as 1h or 1d.")] = None,
    output: Annotated[
        Path | None, option(None, "CSV", "Write the table here, instead of printing it.", "-o", "--output")
    ] = None,
) -> None:
    """Count what passed, by time, class, kind and direction.

    \b
    Examples:
      rpca count results/ --per 1d
      rpca count results/ --line 40,150,270,150 --per 1h -o traffic.csv

    Without --line, it adds up the events' individuals, and takes your own counts where you gave any. It needs
    only the results, so the pictures or the video may be gone.
    """
    lines = [CountingLine.parse(text) for text in line or ()]
    period = None if per is None else parse_duration(per, "--per")
    from rpca_cli.workflows import count as workflow

    with console.feedback() as feedback:
        table = workflow.count(folder, lines, period, output, feedback)
    rows = [row | {"count": int(row["count"])} for row in csv.DictReader(io.StringIO(table.decode()))]
    total = sum(int(row["count"]) for row in rows)
    summary = {"total": total, "rows": rows}
    if output:
        console.summarise(
            summary, f"{counted(total, 'crossing' if lines else 'individual')}; the table is {output}"
        )
    else:
        console.answer(summary, *table.decode().split("\n")[:-1])
