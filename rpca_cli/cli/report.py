from typing import Annotated

import typer

from rpca_cli.cli.console import Console, counted, print_warning
from rpca_cli.cli.options.shared import People, StoredResults

_PICTURE_NOTES = {
    "left-out": "pictures left out to keep the file small: {}; for all, name a folder, as in -o review/",
    "gone": "frames that are no longer on disk: {}",
    "replaced": "frames whose files now hold other pictures, which are not shown: {}",
    "unverified": "frames whose files have changed or been copied since, and may hold other pictures: {}",
}
_PEOPLE_NOTES = {
    "show": "may show people; to pass the report on without them, add --people hide",
    "hide": "may have shown people, who are hidden",
    "omit": "may have shown people, and went unshown",
}


def report(
    results: StoredResults,
    output: Annotated[
        str,
        typer.Option(
            "-o",
            "--output",
            metavar="REPORT.html|FOLDER/",
            help="One file to mail, or a folder, ending in /, for a site with every frame.",
        ),
    ],
    console: Console,
    people: People = "show",
) -> None:
    """Write the results as one page to mail, or as a site. Both work offline.

    \b
    Examples:
      rpca report results/ -o review/
      rpca report results/ -o report.html --people hide
    """
    from rpca_cli.workflows.report import write_report

    with console.feedback() as feedback:
        summary = write_report(results, output, feedback, people)
    # The page says all this too. Under cron, where old frames are deleted, it would be mailed every day.
    if not console.quiet:
        for status, note in _PICTURE_NOTES.items():
            if count := summary["pictures"][status]:
                print_warning(note.format(count))
        if count := summary["other_pictures"]:
            print_warning(f"{output} also keeps the pictures of {count} frames from other results, unshown")
    lines = [
        f"{counted(summary['events'], 'event')} in {counted(summary['frames'], 'frame')}",
        f"Open {summary['report']} in a browser ({summary['bytes'] / 1e6:.1f} MB)",
    ]
    if count := summary["people"]:
        lines.append(f"{counted(count, 'picture')} {_PEOPLE_NOTES[people]}")
    if not summary["report"].suffix:
        lines.append(
            f"That is one file. For a folder with every frame, end the name with a slash: {output}-site/"
        )
    console.summarise(summary, *lines)
