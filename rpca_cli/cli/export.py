from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options.durations import parse_duration
from rpca_cli.core.errors import UsageError

_SURVEYS, _PROJECT = "Surveys and clips", "Camtrap DP (remembered)"


class _CaptureMethod(StrEnum):
    TRIGGERED = "activityDetection"
    TIMED = "timeLapse"


def export(
    results: Annotated[
        Path, typer.Argument(metavar="DIR", help="What detect-outliers or update wrote.", readable=False)
    ],
    to: Annotated[
        Literal["megadetector", "coco", "labels", "camtrapr", "camtrap-dp", "clips", "folders"],
        typer.Option(
            case_sensitive=False,
            metavar="FORMAT",
            help="A file: megadetector (for Timelapse), coco or labels. "
            "A folder: camtrapr (records and rates), camtrap-dp, clips, or folders (copies by kind).",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="PATH", help="The file or folder to write.", readable=False),
    ],
    console: Console,
    labels: Annotated[
        list[Path] | None,
        typer.Option(metavar="CSV", help="Labels for this export alone. May be repeated.", readable=False),
    ] = None,
    deployments: Annotated[
        Path | None,
        typer.Option(
            metavar="CSV",
            help="Where and when each camera stood: camera, start, end, latitude, longitude, timezone, "
            "clock_offset. It is remembered.",
            readable=False,
            rich_help_panel=_SURVEYS,
        ),
    ] = None,
    independence: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="The least time between two records of a kind at a station.",
            show_default="30m",
            rich_help_panel=_SURVEYS,
        ),
    ] = None,
    pad: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="How much a clip shows before and after its event.",
            show_default="2s",
            rich_help_panel=_SURVEYS,
        ),
    ] = None,
    title: Annotated[str, typer.Option(help="The project's title.", rich_help_panel=_PROJECT)] = "",
    contributor: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="A person or organisation. May be repeated.", rich_help_panel=_PROJECT
        ),
    ] = None,
    sampling_design: Annotated[
        Literal[
            "simpleRandom", "systematicRandom", "clusteredRandom", "experimental", "targeted", "opportunistic"
        ]
        | None,
        typer.Option(case_sensitive=False, help="How the stations were chosen.", rich_help_panel=_PROJECT),
    ] = None,
    capture_method: Annotated[
        list[_CaptureMethod] | None,
        typer.Option(
            case_sensitive=False, help="What sets off the cameras. May be repeated.", rich_help_panel=_PROJECT
        ),
    ] = None,
    labelled_by: Annotated[
        str, typer.Option(metavar="NAME", help="Who gave the labels.", rich_help_panel=_PROJECT)
    ] = "",
) -> None:
    """Write the results for other tools, or as clips or sorted copies.

    \b
    Examples:
      rpca export results/ --to camtrapr --deployments deployments.csv -o tables/
      rpca export results/ --to clips --pad 5s -o clips/
      rpca export results/ --to megadetector -o recognitions.json
    """
    from rpca_cli.outputs.export.datapackage import Project
    from rpca_cli.outputs.export.request import ExportRequest
    from rpca_cli.workflows import export as workflow

    project = Project(title, contributor or (), sampling_design or "", capture_method or (), labelled_by)
    for given, options, formats in (
        (independence, "--independence", ("camtrapr", "camtrap-dp")),
        (pad, "--pad", ("clips",)),
        (any(project), "the description of a project", ("camtrap-dp",)),
    ):
        if given and to not in formats:
            raise UsageError(f"{options} is for --to {formats[0]}; leave it out")
    request = ExportRequest(
        *(results, to, output, labels or (), deployments),
        independence=None
        if independence is None
        else parse_duration(independence, "--independence", may_be_zero=True),
        pad=None if pad is None else parse_duration(pad, "--pad", may_be_zero=True),
        project=project,
    )
    with console.feedback() as feedback:
        summary = workflow.export(request, feedback)
    console.summarise(summary, _in_words(summary), f"Wrote {output}")


def _in_words(summary: Mapping[str, Any]) -> str:
    def some(key: str, plural: str = "") -> str:
        return counted(summary[plural or f"{key}s"], key, plural)

    doubts = tally(
        {key.replace("_", " "): summary.get(key, 0) for key in ("unsure", "obstructed", "left_out")}
    )
    doubts = f"; frames: {doubts}" if doubts else ""
    match summary["to"]:
        case "labels":
            return some("label")
        case "clips":
            return some("clip")
        case "folders":
            return ": ".join(filter(None, [some("file"), tally(summary["folders"])]))
        case "camtrapr":
            effort = "" if summary["effort_from"] == "deployments" else " from first frame to last"
            records = f"{some('record')} ({summary['labelled']} labelled)"
            return f"{records} at {some('station')} in {summary['nights']:g} nights{effort}{doubts}"
        case "camtrap-dp":
            return f"{some('observation')} of {some('medium', 'media')} in {some('deployment')}{doubts}"
    parts = [f"{some('object')} in {some('frame')}"]
    parts += [f"{summary['unjudged']} not judged"] if summary["unjudged"] else []
    parts += [f"{some('label')} applied"] if summary["labels"] else []
    return ", ".join(parts)
