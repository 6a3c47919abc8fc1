from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from rpca_cli.cli.console import Console, counted
from rpca_cli.cli.options.shared import option

_MOST_NAMED = 5
_WIDEST_MATRIX = 40


def evaluate(
    found: Annotated[
        Path,
        typer.Argument(
            metavar="FOUND", help="Results, masks, reconstructions, or a table of categories.", readable=False
        ),
    ],
    truth: Annotated[
        Path,
        typer.Argument(
            metavar="TRUTH", help="Labels, true boxes, masks or categories, or clean images.", readable=False
        ),
    ],
    console: Console,
    masks: Annotated[
        Path | None, option(None, "DIR", "Also give the error of reconstructions inside and outside these.")
    ] = None,
) -> None:
    """Score verdicts, boxes, masks, reconstructions or categories against the truth.

    \b
    Examples:
      rpca evaluate results/ labels.csv
      rpca evaluate results/masks groundtruth/
      rpca evaluate rebuilt/ clean/ --masks covers/
      rpca evaluate categories.csv true.csv

    A table of frame,label gives the shares of occupied frames kept and of empty ones dropped, before they
    were labelled, and how --sensitivity would trade them.

    A table of frame,x,y,width,height scores the objects and their counts in the frames that it names.

    Pictures pair by name, else by their trailing number. Masks follow CDnet: 255 is an object, 0 and 50 are
    background, and 85 and 170 are not scored.

    True categories are a table of frame,category, or a folder with a subfolder for each.
    """
    from rpca_cli.outputs.evaluation import choosing

    with console.feedback() as feedback:
        scores = choosing.evaluate(found, truth, masks, feedback.warn, feedback.progress)
    forms = {
        "kept": _label_lines,
        "right_counts": _box_lines,
        "f_measure": _mask_lines,
        "rms_error": _error_lines,
        "accuracy": _category_lines,
    }
    console.answer(scores, *next(lines(scores) for key, lines in forms.items() if key in scores))


def _error_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    yield f"frames   {scores['frames']}"
    yield f"{'error':8}{'RMS':>10}{'absolute':>10}{'squared':>10}"
    for name, part in {
        "overall": scores,
        "inside": scores.get("inside"),
        "outside": scores.get("outside"),
    }.items():
        if part:
            errors = (part[key] for key in ("rms_error", "mean_absolute_error", "mean_squared_error"))
            yield f"{name:8}" + "".join(
                f"{'-':>10}" if error is None else f"{error:10.4g}" for error in errors
            )


def _category_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    yield f"accuracy  {scores['accuracy']:.4f}  ({scores['correct']} of {counted(scores['frames'], 'frame')})"
    if scores["unlabelled"]:
        yield f"Not counted: {counted(scores['unlabelled'], 'frame')} without a true category"
    yield ""
    confusion = scores["confusion"]
    answers, side = list(next(iter(confusion.values()))), max(map(len, ["true", *confusion]))
    if len(answers) > _WIDEST_MATRIX:
        for true, row in confusion.items():
            yield f"{true:{side}}  " + ", ".join(f"{count} {said}" for said, count in row.items() if count)
        return
    digits = len(str(max(max(row.values()) for row in confusion.values())))
    widths = [max(len(answer), digits) + 2 for answer in answers]
    for name, cells in [("true", answers), *((true, row.values()) for true, row in confusion.items())]:
        yield f"{name:{side}}" + "".join(
            f"{cell:>{width}}" for cell, width in zip(cells, widths, strict=True)
        )


def _mask_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    yield f"frames     {scores['frames']}"
    yield f"precision  {scores['precision']:.4f}"
    yield f"recall     {scores['recall']:.4f}"
    yield f"F-measure  {scores['f_measure']:.4f}"


def _box_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    yield from _mask_lines(scores)
    yield f"counts     {scores['right_counts']:.4f}  of the frames have the right number of objects"
    if scores["unlabelled"]:
        yield f"Not counted: {counted(scores['unlabelled'], 'frame')} that the table does not name"


def _label_lines(scores: Mapping[str, Any]) -> Iterator[str]:
    def share(value: float | None) -> str:
        return "    -" if value is None else f"{value:.3f}"

    yield f"kept     {share(scores['kept'])}  of {counted(scores['occupied'], 'occupied frame')}"
    yield f"dropped  {share(scores['dropped'])}  of {counted(scores['empty'], 'empty frame')}"
    if missed := scores["missed"]:
        more = f" and {len(missed) - _MOST_NAMED} more" if len(missed) > _MOST_NAMED else ""
        yield f"missed   {', '.join(missed[:_MOST_NAMED])}{more}"
    if scores["unlabelled"]:
        yield f"Not counted: {counted(scores['unlabelled'], 'frame')} without a label"
    by_score = "score" in scores["trade_off"][0]
    yield ""
    yield f"{'least score' if by_score else 'sensitivity'}   kept  dropped"
    for row in scores["trade_off"]:
        value, used = (row["score"], 0.5) if by_score else (row["sensitivity"], scores["sensitivity"])
        mark = "  this run" if value == used else ""
        yield f"{value:11.2f}  {share(row['kept'])}    {share(row['dropped'])}{mark}"
    if by_score:
        yield "An earlier detector gave these scores. For a table by sensitivity, run detect-outliers again."
    else:
        yield "The other rows are estimated from the scores."
