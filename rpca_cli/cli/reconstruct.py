from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from rpca_cli.cli.console import Console, counted, print_warning, tally
from rpca_cli.cli.options.job import make_job
from rpca_cli.cli.options.learning import LearningOptions
from rpca_cli.cli.options.reading import Reading
from rpca_cli.cli.options.shared import Frames, Jobs, SavedModel, Scheduler, option
from rpca_cli.core.errors import UsageError

if TYPE_CHECKING:
    from rpca_cli.workflows.job import Job


def reconstruct(
    frames: Frames,
    output: Annotated[
        Path,
        option(None, "DIR", "The folder for the results, or with --plate the picture.", "-o", "--output"),
    ],
    reading: Reading,
    learning: LearningOptions,
    console: Console,
    model: SavedModel = None,
    plate: Annotated[
        bool, option(None, None, "Write one sharp picture of the scene without its passers-by.", "--plate")
    ] = False,
    fill: Annotated[
        Literal["all", "outliers", "missing"], option(None, None, "Which pixels come from the model.")
    ] = "all",
    show: Annotated[
        Literal["background", "difference", "ratio"],
        option(None, None, "Write the reconstruction, the frame less it, or the frame over it."),
    ] = "background",
    deflicker: Annotated[
        bool, option(None, None, "Even out exposure and colour from frame to frame.", "--deflicker")
    ] = False,
    format: Annotated[
        Literal["png", "jpg", "npz", "tiff", "mp4"],
        option(
            None, None, "A picture or NumPy arrays for each frame, or one stack or film of all.", "--format"
        ),
    ] = "png",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Rebuild frames without their objects or gaps.

    \b
    Examples:
      rpca reconstruct photos/ --plate -o empty-square.png
      rpca reconstruct photos/ --fill outliers -o clean/
      rpca reconstruct scans/ --missing holes/ --fill missing -o filled/
      rpca reconstruct site/ --fill outliers --deflicker --format mp4 -o film/
      rpca reconstruct cells.tif --min-size 3 --show ratio --format tiff -o flat/
    """
    from rpca_cli.workflows import reconstruct as workflow
    from rpca_cli.workflows.rendering import ReconstructOptions

    options = ReconstructOptions(fill, format, show, deflicker)
    job = make_job(frames, output, reading, learning, model=model, jobs=jobs, scheduler=scheduler)
    if plate:
        if options != ReconstructOptions():
            raise UsageError(
                "--plate writes the one picture that -o names; "
                "leave out --fill, --show, --deflicker and --format"
            )
        if model or learning != LearningOptions():
            print_warning("--plate needs no model, so -m and the options for learning change nothing")
        return _plate(job, console)
    with console.feedback() as feedback:
        summary = workflow.reconstruct(job, options, feedback)
    console.summarise(
        summary,
        f"{counted(summary['frames'], 'frame')} in {summary['seconds']:.1f} s: {tally(summary['counts'])}",
        f"Reconstructions are in {output / (options.single_file or 'reconstructions')}",
    )
    return None


def _plate(job: "Job", console: Console) -> None:
    from rpca_cli.workflows.plate import write_plate

    with console.feedback() as feedback:
        summary = write_plate(job, feedback)
    console.summarise(
        summary,
        f"{counted(summary['frames'], 'frame')} in {summary['seconds']:.1f} s: "
        f"{summary['never_seen']:.1%} of the scene was never seen clear",
        f"The plate is {job.output}",
    )
