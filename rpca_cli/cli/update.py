from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options.detecting import Detecting
from rpca_cli.cli.options.durations import parse_duration, parse_half_life
from rpca_cli.cli.options.job import make_job
from rpca_cli.cli.options.learning import LearningOptions
from rpca_cli.cli.options.reading import Reading
from rpca_cli.cli.options.shared import Frames, Jobs, ResultFolder, option

_WHY_NOT = "no file or copy is left, or the model does not know the view"


def update(
    frames: Frames,
    model: Annotated[
        Path, option(None, "MODEL", "The model to keep. Made if it is absent.", "-m", "--model")
    ],
    output: ResultFolder,
    detecting: Detecting,
    reading: Reading,
    learning: LearningOptions,
    console: Console,
    half_life: Annotated[
        str | None,
        option(None, "D", "The age at which a frame weighs half: a count of frames, or a time such as 7d."),
    ] = None,
    stale_after: Annotated[
        str | None, option(None, "D", "Warn once when frames stop or freeze for this long, such as 2h.")
    ] = None,
    alert_on: Annotated[
        Literal["frame", "event"],
        option(
            None, None, "What --exit-code answers to: any new frame with objects, or the start of an event."
        ),
    ] = "frame",
    reprocess: Annotated[
        bool,
        option(
            None,
            None,
            "Judge again the frames that other settings or an earlier detector judged.",
            "--reprocess",
        ),
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Handle the frames that are new, and keep the model learning. For cron.

    \b
    Examples:
      rpca update /srv/cam -m cam.npz -o results/ -q
      rpca update /srv/cam -m cam.npz -o results/ --half-life 7d --stale-after 2h
      rpca update /srv/cam -m cam.npz -o results/ --sensitivity 0.7 --reprocess
      rpca update /srv/cam -m cam.npz -o results/ --json --exit-code --alert-on event
    """
    forgetting = None if half_life is None else parse_half_life(half_life)
    patience = None if stale_after is None else parse_duration(stale_after, "--stale-after")

    from rpca_cli.results.sync.dispatch import FRAMES_NEEDED
    from rpca_cli.results.sync.orders import Upkeep
    from rpca_cli.workflows import update as workflow

    job = make_job(
        frames, output, reading, learning, is_learnt=model.exists(), collect=detecting.collect, jobs=jobs
    )
    options, upkeep = detecting.options(console.as_json), Upkeep(model, forgetting, patience, reprocess)
    with ExitStack() as bars:

        def tell(summary: dict[str, Any]) -> None:
            bars.close()
            console.summarise(summary, _told(summary, output, FRAMES_NEEDED))

        new = workflow.update(job, options, upkeep, bars.enter_context(console.feedback()), tell)["new"]
    detecting.exit_if_found(len(new["alerts"]) if alert_on == "event" else new["alerting_frames"])


def _told(summary: dict[str, Any], output: Path, needed: int) -> str:
    new = summary["new"]
    if summary["waiting"] is not None:
        return f"Waiting for {needed} frames to learn from; {summary['waiting']} so far"
    whole = f"{output / 'frames.csv'} has {counted(summary['frames'], 'frame')}"
    if (again := summary["reprocessed"]) and again["frames"]:
        missing = f", and {again['missing']} not judged again ({_WHY_NOT})" if again["missing"] else ""
        changed = counted(again["changed"], "verdict")
        whole = f"{counted(again['frames'], 'frame')} judged again, {changed} changed{missing}; {whole}"
    if not new["frames"]:
        return f"Nothing new; {whole}"
    handled = f"{counted(new['frames'], 'new frame')} in {summary['seconds']:.1f} s"
    began = f"; {counted(len(new['began']), 'event')} began" if new["began"] else ""
    return f"{handled}: {tally(new['counts'])}{began}; {whole}"
