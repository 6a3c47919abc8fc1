from pathlib import Path
from typing import Annotated

import typer

from rpca_cli.cli.console import Console, counted


def report(
    results: Annotated[
        Path, typer.Argument(metavar="DIR", help="What detect-outliers or update wrote.", readable=False)
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="REPORT.html", help="The page to write.", readable=False)
    ],
    console: Console,
) -> None:
    """Show what happened, on one page that works offline and can be mailed.

    \b
    Example:
      rpca report results/ -o report.html
    """
    from rpca_cli.workflows.report import write_report

    with console.feedback() as feedback:
        summary = write_report(results, output, feedback)
    console.summarise(
        summary,
        f"{counted(summary['events'], 'event')} in {counted(summary['frames'], 'frame')}",
        f"Open {output} in a browser ({summary['bytes'] / 1e6:.1f} MB)",
    )
