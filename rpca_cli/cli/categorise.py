from pathlib import Path
from typing import Annotated

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options import Frames, Jobs, LearningOptions, Reading, fraction, option

_CATEGORIES_SHOWN = 8


def categorise(
    frames: Frames,
    models: Annotated[
        Path, option(None, "DIR", "The folder that `learn --per-category` wrote.", "-m", "--model")
    ],
    output: Annotated[Path, option(None, "CSV", "The table to write.", "-o", "--output")],
    reading: Reading,
    console: Console,
    rank: Annotated[
        int | None, option(None, "K", "Use only the first K axes of each category.", min=1)
    ] = None,
    plain: Annotated[
        bool, option(None, None, "Use the paper's plain distance, which covered parts mislead.", "--plain")
    ] = False,
    max_uncertainty: Annotated[
        float | None, option(None, "U", "Answer `unknown` above this, from 0 to 1.", callback=fraction)
    ] = None,
    param: Annotated[
        list[str] | None, option(None, "weights=DIR", "Where deep's weights are, if they have moved.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Give each frame the category whose subspace is nearest.

    Given a result folder, answer for each event by its masks. As kinds.csv there, the answers become
    the events' kinds, and what you type over them becomes a label.

    \b
    Examples:
      rpca learn faces/ --per-category -o models/
      rpca categorise new/ -m models/ -o result.csv --max-uncertainty 0.9
      rpca learn sorted/ --per-category --method deep -o kinds/
      rpca categorise results/ -m kinds/ -o results/kinds.csv
    """
    from rpca_cli.workflows import categorise as workflow
    from rpca_cli.workflows.job import Job

    job = Job(
        frames,
        output,
        reading.options(),
        learning=LearningOptions(param=param, rank=rank).settings("auto"),
        jobs=jobs,
    )
    with console.feedback() as feedback:
        summary = workflow.categorise(job, models, plain, max_uncertainty, feedback)
    counts = list(summary["counts"].items())
    rest = sum(count for _, count in counts[_CATEGORIES_SHOWN:])
    shown = dict(counts[:_CATEGORIES_SHOWN]) | {"in other categories": rest, "skipped": summary["skipped"]}
    answered = (
        counted(summary["events"], "event") if "events" in summary else counted(summary["frames"], "frame")
    )
    lines = [
        f"{answered} in {summary['seconds']:.1f} s: {tally(shown) or 'nothing to sort'}",
        f"The table is {summary['output']}",
    ]
    if (kinds := summary.get("kinds_file")) and kinds.resolve() != summary["output"].resolve():
        lines.append(f"To have the kinds in the report and the exports, copy it to {kinds}")
    console.summarise(summary, *lines)
