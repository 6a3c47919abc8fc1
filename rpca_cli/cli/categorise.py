from pathlib import Path
from typing import Annotated

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options.learning import LearningOptions
from rpca_cli.cli.options.reading import Reading
from rpca_cli.cli.options.shared import Frames, Jobs, fraction, option

_CATEGORIES_SHOWN = 8


def categorise(
    frames: Frames,
    reading: Reading,
    console: Console,
    names: Annotated[
        str | None,
        option(None, "A,B,...|FILE", "The kinds, in English or as NAME=ENGLISH. It fetches 815 MB, once."),
    ] = None,
    models: Annotated[
        Path | None, option(None, "DIR", "The folder that `learn --per-category` wrote.", "-m", "--model")
    ] = None,
    output: Annotated[
        Path | None, option(None, "CSV", "The table to write. A result folder needs none.", "-o", "--output")
    ] = None,
    rank: Annotated[
        int | None, option(None, "K", "Use only the first K axes of each category.", min=1)
    ] = None,
    plain: Annotated[
        bool,
        option(None, None, "For pixels, use the paper's plain distance, which covers mislead.", "--plain"),
    ] = False,
    max_uncertainty: Annotated[
        float | None, option(None, "U", "Answer `unknown` above this, from 0 to 1.", callback=fraction)
    ] = None,
    param: Annotated[
        list[str] | None, option(None, "weights=DIR", "Where deep's weights are, if they have moved.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Name what each frame or event shows, by words or by examples.

    Given a result folder, it stores a guessed kind for each event. The folder remembers the names and
    models for later frames, and your labels refine them.

    \b
    Examples:
      rpca categorise results/ --names "red fox,badger,chevreuil=roe deer"
      rpca learn last-year/ --per-category -o kinds/
      rpca categorise results/ -m kinds/
      rpca categorise new/ -m faces/ -o answers.csv --max-uncertainty 0.9
    """
    from rpca_cli.workflows import categorise as workflow
    from rpca_cli.workflows.job import Job

    job = Job(
        frames,
        output or Path(frames[0]),
        reading.options(),
        learning=LearningOptions(param=param, rank=rank).settings("auto"),
        jobs=jobs,
    )
    with console.feedback() as feedback:
        summary = workflow.categorise(
            job, workflow.Question(models, names, output, plain, max_uncertainty), feedback
        )
    counts = list(summary["counts"].items())
    rest = sum(count for _, count in counts[_CATEGORIES_SHOWN:])
    shown = dict(counts[:_CATEGORIES_SHOWN]) | {"in other categories": rest}
    shown |= {} if "events" in summary else {"skipped": summary["skipped"]}
    answered = (
        counted(summary["events"], "event") if "events" in summary else counted(summary["frames"], "frame")
    )
    lines = [
        f"{answered} in {summary['seconds']:.1f} s: {tally(shown) or 'nothing to sort'}",
        *([f"The table is {summary['output']}"] if output else []),
    ]
    if "events" in summary:
        lines.append(f"These kinds are guesses until you confirm them, with `rpca review {frames[0]}`")
    console.summarise(summary, *lines)
