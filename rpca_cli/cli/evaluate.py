from pathlib import Path
from typing import Annotated

import typer

from rpca_cli.cli.console import Console


def evaluate(
    masks: Annotated[
        Path, typer.Argument(metavar="MASKS", help="A folder of masks, or of results.", readable=False)
    ],
    truth: Annotated[Path, typer.Argument(metavar="TRUTH", help="A folder of true masks.", readable=False)],
    console: Console,
) -> None:
    """Score masks against true ones, by F-measure.

    \b
    Example:
      rpca evaluate results/masks groundtruth/

    Files pair by name, else by their trailing number. Labels follow CDnet: 255 is an object, 0 and 50 are
    background, and 85 and 170 are not scored.
    """
    from rpca_cli.workflows import evaluate as workflow

    with console.feedback() as feedback:
        scores = workflow.evaluate(masks, truth, feedback)
    console.answer(
        scores,
        f"frames     {scores['frames']}",
        f"precision  {scores['precision']:.4f}",
        f"recall     {scores['recall']:.4f}",
        f"F-measure  {scores['f_measure']:.4f}",
    )
