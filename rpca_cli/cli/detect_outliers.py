from typing import Annotated, Any

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options.detecting import Detecting
from rpca_cli.cli.options.job import make_job
from rpca_cli.cli.options.learning import LearningOptions
from rpca_cli.cli.options.reading import Reading
from rpca_cli.cli.options.shared import Frames, Jobs, ResultFolder, SavedModel, Scheduler, option


def detect_outliers(
    frames: Frames,
    output: ResultFolder,
    detecting: Detecting,
    reading: Reading,
    learning: LearningOptions,
    console: Console,
    model: SavedModel = None,
    per_camera: Annotated[
        bool, option(None, None, "Treat each first-level folder as a camera of its own.", "--per-camera")
    ] = False,
    replace: Annotated[
        bool, option(None, None, "Drop all earlier rows, also those that cannot be made again.", "--replace")
    ] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Find objects in a scene: masks, verdicts and boxes.

    \b
    Examples:
      rpca detect-outliers captures/ -o results/
      rpca detect-outliers card/ -r -o results/ --collect animals/
      rpca detect-outliers survey/ --per-camera -o results/
    """
    from rpca_cli.workflows import detect

    job = make_job(
        frames,
        output,
        reading,
        learning,
        model=model,
        collect=detecting.collect,
        jobs=jobs,
        scheduler=scheduler,
    )
    options = detecting.options(pictures=console.as_json, replaces=replace)
    with console.feedback() as feedback:
        if per_camera:
            from rpca_cli.workflows.cameras import detect_per_camera

            summary = detect_per_camera(job, options, feedback)
        else:
            summary = detect.detect_outliers(job, options, feedback)
    console.summarise(
        summary,
        *([_cameras(summary)] if per_camera else []),
        _frames(summary),
        *(
            [f"{counted(summary['events'], 'event')}, listed in {output / 'events.csv'}"]
            if summary["events"]
            else []
        ),
        f"Results are in {output}; start with {output / 'frames.csv'}",
        *([f"The files that are not empty are copied to {detecting.collect}"] if detecting.collect else []),
    )
    detecting.exit_if_found(summary["alerting_frames"])


def _frames(summary: dict[str, Any]) -> str:
    judged = summary.get("judged", summary["frames"])
    earlier = f"; with the earlier ones, {summary['frames']}" if judged != summary["frames"] else ""
    return f"{counted(judged, 'frame')} in {summary['seconds']:.1f} s{earlier}: {tally(summary['counts'])}"


def _cameras(summary: dict[str, Any]) -> str:
    finished, unchanged, failed = (len(summary[key]) for key in ("cameras", "unchanged", "failed"))
    states = {"done": finished - unchanged, "unchanged": unchanged, "failed": failed}
    return f"{counted(finished + failed, 'camera')}: {tally(states)}"
