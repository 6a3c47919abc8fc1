"""What a command prints: results on stdout, messages on stderr, progress bars only on a terminal."""

import json
import math
import re
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from rpca_cli.core.records import silent
from rpca_cli.workflows.feedback import Feedback

RUNNING_PANEL = "Running"
_LINE_SECONDS = 60
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """One line in which a file name cannot move the cursor or change colours."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def print_error(message: str) -> None:
    print(f"rpca: error: {printable(message)}", file=sys.stderr)


def print_warning(message: str) -> None:
    print(f"rpca: warning: {printable(message)}", file=sys.stderr)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count)


class _ProgressLines:
    """For a log file: how far a long stage is and how long is left, once a minute."""

    def __init__(self) -> None:
        self._stage, self._began, self._first, self._shown = "", 0.0, 0, 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage or done < self._first:
            self._stage, self._began, self._first, self._shown = stage, now, done, now
        elif now - self._shown >= _LINE_SECONDS and self._first < done < total:
            self._shown, left = now, (now - self._began) * (total - done) / (done - self._first)
            about = counted(math.ceil(left / 60), "minute")
            print(f"rpca: {printable(stage)}: {done} of {total}, about {about} left", file=sys.stderr)


@dataclass(frozen=True)
class Console:
    quiet: Annotated[
        bool,
        typer.Option(
            "-q",
            "--quiet",
            help="No progress or summary. Warnings and errors still print.",
            rich_help_panel=RUNNING_PANEL,
        ),
    ] = False
    as_json: Annotated[
        bool,
        typer.Option("--json", help="Print the summary as JSON on stdout.", rich_help_panel=RUNNING_PANEL),
    ] = False

    @contextmanager
    def feedback(self) -> Iterator[Feedback]:
        if self.quiet or not sys.stderr.isatty():
            yield Feedback(silent if self.quiet else _ProgressLines(), print_warning)
            return
        from rich import console, progress

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
        )
        stderr = console.Console(stderr=True)
        # Frames come back a chunk at a time, so the speed is taken over many minutes.
        with progress.Progress(*columns, console=stderr, transient=True, speed_estimate_period=900) as bars:
            stages = {"": bars.add_task("starting", total=None)}

            def show(stage: str, done: int, total: int) -> None:
                if stage not in stages:
                    bars.remove_task(stages.popitem()[1])
                    stages[stage] = bars.add_task(printable(stage), completed=done, total=total)
                bars.update(stages[stage], completed=done, total=total)

            yield Feedback(show, print_warning)

    def summarise(self, summary: Mapping[str, Any], *lines: str) -> None:
        """Say what a command did, unless asked not to."""
        if self.as_json or not self.quiet:
            self.answer(summary, *lines)

    def answer(self, result: object, *lines: str) -> None:
        """Print what a command was run to find out, which `-q` does not hide."""
        if self.as_json:
            typer.echo(json.dumps(result, indent=2, default=str))
        else:
            typer.echo("\n".join(map(printable, lines)))
