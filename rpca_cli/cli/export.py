import re
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rpca_cli.cli.console import Console, counted, tally
from rpca_cli.cli.options.durations import parse_duration
from rpca_cli.cli.options.shared import People, StoredResults, option
from rpca_cli.core.errors import UsageError

_SURVEYS, _PICTURES, _PROJECT = "Surveys", "Clips and folders", "Camtrap DP (remembered)"
_OF_RECORDS = ("camtrapr", "camtrap-dp")


class _CaptureMethod(StrEnum):
    TRIGGERED = "activityDetection"
    TIMED = "timeLapse"


def _licence(name: str) -> str:
    name = "-".join(name.split())
    if not re.fullmatch(r"[-a-zA-Z0-9._]*", name):
        raise typer.BadParameter("give the licence's short name, such as CC-BY-4.0.")
    return name.upper() if name.lower().startswith("cc") else name


def export(
    results: StoredResults,
    to: Annotated[
        Literal["megadetector", "coco", "labels", "tags", "camtrapr", "camtrap-dp", "clips", "folders"],
        typer.Option(
            case_sensitive=False,
            metavar="FORMAT",
            help="A file: megadetector (for Timelapse), coco, labels, or tags (the files' keywords). "
            "A folder: camtrapr (records and rates), camtrap-dp, clips, or folders (copies by kind).",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="PATH", help="The file or folder to write.", readable=False),
    ],
    console: Console,
    labels: Annotated[
        list[Path] | None, option(None, "CSV", "Labels for this export alone. May be repeated.")
    ] = None,
    people: People = "show",
    deployments: Annotated[
        Path | None,
        option(
            _SURVEYS,
            "CSV",
            "Where and when each camera stood: camera, start, end, latitude, longitude, timezone, "
            "clock_offset, summer_time. It is remembered.",
        ),
    ] = None,
    taxa: Annotated[
        Path | None, option(_SURVEYS, "CSV", "A table of kind and scientificName. It is remembered.")
    ] = None,
    independence: Annotated[
        str | None,
        option(
            _SURVEYS, "TIME", "The least time between two records of a kind at a station.", show_default="30m"
        ),
    ] = None,
    guesses: Annotated[
        bool, option(_SURVEYS, None, "Take guessed kinds as species, like those that you gave.", "--guesses")
    ] = False,
    no_pauses: Annotated[
        bool, option(_SURVEYS, None, "Count as effort the times when a camera could not see.", "--no-pauses")
    ] = False,
    pad: Annotated[
        str | None,
        option(_PICTURES, "TIME", "How much a clip shows before and after its event.", show_default="2s"),
    ] = None,
    xmp: Annotated[
        bool, option(_PICTURES, None, "Put a sidecar with kinds and counts beside each copy.", "--xmp")
    ] = False,
    title: Annotated[str, option(_PROJECT, None, "The project's title.")] = "",
    description: Annotated[str, option(_PROJECT, None, "A paragraph on what the data are.")] = "",
    contributor: Annotated[
        list[str] | None, option(_PROJECT, "NAME", "A person or organisation. May be repeated.")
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
    labelled_by: Annotated[str, option(_PROJECT, "NAME", "Who gave the labels.")] = "",
    data_license: Annotated[
        str,
        option(
            _PROJECT,
            "ID",
            "The tables' licence. GBIF takes CC0-1.0, CC-BY-4.0 or CC-BY-NC-4.0.",
            callback=_licence,
        ),
    ] = "",
    media_license: Annotated[str, option(_PROJECT, "ID", "The pictures' licence.", callback=_licence)] = "",
) -> None:
    """Write the results for other tools, or as clips or sorted copies.

    \b
    Examples:
      rpca export results/ --to camtrapr --deployments deployments.csv -o tables/
      rpca export results/ --to folders --people hide --xmp -o shared/
      rpca export results/ --to megadetector -o recognitions.json
    """
    from rpca_cli.outputs.export.datapackage import Project
    from rpca_cli.outputs.export.request import ExportRequest
    from rpca_cli.outputs.survey.rates import Rules
    from rpca_cli.workflows import export as workflow

    about = labelled_by, description, data_license, media_license
    project = Project(title, contributor or (), sampling_design or "", capture_method or (), *about)
    for given, name, formats in (
        (independence, "--independence", _OF_RECORDS),
        (taxa, "--taxa", _OF_RECORDS),
        (guesses, "--guesses", _OF_RECORDS),
        (no_pauses, "--no-pauses", _OF_RECORDS),
        (people != "show", "--people", ("folders", "clips")),
        (pad, "--pad", ("clips",)),
        (xmp, "--xmp", ("folders",)),
        (any(project), "the description of a project", ("camtrap-dp",)),
    ):
        if given and to not in formats:
            raise UsageError(f"{name} is for --to {' or '.join(formats)}; leave it out")
    interval, padding = (
        None if text is None else parse_duration(text, name, may_be_zero=True)
        for text, name in ((independence, "--independence"), (pad, "--pad"))
    )
    rules = Rules(interval, guesses, not no_pauses)
    request = ExportRequest(
        results, to, output, labels or (), deployments, taxa, rules, people, xmp, padding, project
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
    people = tally({key: summary.get(key, 0) for key in ("hidden", "omitted")})
    people = f"; may show people: {people}" if people else ""
    match summary["to"]:
        case "labels":
            return some("label")
        case "tags":
            return f"{some('label')} from keywords; check them, then pass them to `rpca label`"
        case "clips":
            return some("clip") + people
        case "folders":
            return ": ".join(filter(None, [some("file"), tally(summary["folders"])])) + people
        case "camtrapr":
            effort = "" if summary["effort_from"] == "deployments" else " from first frame to last"
            records = f"{some('record')} ({summary['labelled']} labelled)"
            return f"{records} at {some('station')} in {summary['nights']:g} nights{effort}{doubts}"
        case "camtrap-dp":
            media = f"{some('medium', 'media')} ({summary['public']} public)"
            return f"{some('observation')} of {media} in {some('deployment')}{doubts}"
    parts = [f"{some('object')} in {some('frame')}"]
    parts += [f"{summary['unjudged']} not judged"] if summary["unjudged"] else []
    parts += [f"{some('label')} applied"] if summary["labels"] else []
    return ", ".join(parts)
