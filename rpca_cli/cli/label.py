from pathlib import Path
from typing import Annotated

import typer

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options.shared import StoredResults


def label(
    folder: StoredResults,
    tables: Annotated[
        list[Path],
        typer.Argument(
            metavar="TABLE...", help="Tables of frame,label, and maybe kind and count.", readable=False
        ),
    ],
    console: Console,
) -> None:
    """Store your labels, learn from them, and update the results.

    \b
    Examples:
      rpca label results/ labels.csv
      rpca label results/ results/frames.edited.csv

    A label is occupied, empty or unsure. animal, person and vehicle mean occupied and set the class, and
    unlabelled takes a label back. A frame may have a row for each kind, and other columns are kept too.
    Verdicts, events, guessed kinds and collected copies follow. A table with a bad row changes nothing.
    """
    from rpca_cli.workflows import label as workflow

    with console.feedback() as feedback:
        done = workflow.label(folder, tables, feedback)
    copies = tally({"copied": done["copied"], "withdrawn": done["withdrawn"]})
    lines = [
        f"Stored {counted(done['labels'], 'label')}: {tally(done['counts'])}" if done["labels"] else "",
        done["account"][:1].upper() + done["account"][1:],
        done["said"],
        f"{folder} has {counted(done['events'], 'event')}"
        + (f"; collected files: {copies}" if copies else ""),
    ]
    console.summarise(done, *filter(None, lines))
