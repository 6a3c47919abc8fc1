from pathlib import Path
from typing import Annotated

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options import Frames, Jobs, Reading, fraction, option

_CATEGORIES_SHOWN = 8


def categorise(
    frames: Frames,
    models: Annotated[
        Path, option(None, "DIR", "The folder that `learn --per-category` wrote.", "-m", "--model")
    ],
    output: Annotated[Path, option(None, "CSV", "The table to write.", "-o", "--output")],
    reading: Reading,
    console: Console,
    plain: Annotated[
        bool, option(None, None, "Use the paper's plain distance, which covered parts mislead.", "--plain")
    ] = False,
    max_uncertainty: Annotated[
        float | None, option(None, "U", "Answer `unknown` above this, from 0 to 1.", callback=fraction)
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Give each frame the category whose subspace is nearest.

    \b
    Example:
      rpca learn faces/ --per-category -o models/
      rpca categorise new/ -m models/ -o result.csv --max-uncertainty 0.9
    """
    from rpca_cli.workflows import categories
    from rpca_cli.workflows.job import Job

    job = Job(frames, output, reading.options(), jobs=jobs)
    with console.feedback() as feedback:
        summary = categories.categorise(job, models, plain, max_uncertainty, feedback)
    counts = list(summary["counts"].items())
    rest = sum(count for _, count in counts[_CATEGORIES_SHOWN:])
    shown = dict(counts[:_CATEGORIES_SHOWN]) | {"in other categories": rest, "skipped": summary["skipped"]}
    console.summarise(
        summary,
        f"{counted(summary['frames'], 'frame')} in {summary['seconds']:.1f} s: {tally(shown)}",
        f"The table is {output}",
    )
