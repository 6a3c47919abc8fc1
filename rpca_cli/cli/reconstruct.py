from typing import Annotated, Literal

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options import (
    Format,
    Frames,
    Jobs,
    Learning,
    Reading,
    ResultFolder,
    SavedModel,
    Scheduler,
    make_job,
    option,
)


def reconstruct(
    frames: Frames,
    output: ResultFolder,
    reading: Reading,
    learning: Learning,
    console: Console,
    model: SavedModel = None,
    fill: Annotated[
        Literal["all", "outliers", "missing"], option(None, None, "Which pixels come from the model.")
    ] = "all",
    format: Format = "png",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rebuild frames without their objects or gaps.

    \b
    Examples:
      rpca reconstruct photos/ --fill outliers -o clean/
      rpca reconstruct scans/ --missing holes/ --fill missing -o filled/
    """
    from rpca_cli.workflows import reconstruct as workflow

    job = make_job(frames, output, reading, learning, model=model, jobs=jobs, scheduler=scheduler)
    with console.feedback() as feedback:
        summary = workflow.reconstruct(job, fill, format, feedback)
    console.summarise(
        summary,
        f"{counted(summary['frames'], 'frame')} in {summary['seconds']:.1f} s: {tally(summary['counts'])}",
        f"Reconstructions are in {output / 'reconstructions'}",
    )
