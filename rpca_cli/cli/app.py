"""The list of commands, and turning whatever happens into an exit code."""

import atexit
import functools
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, NoReturn

import typer

from rpca_cli.cli.commands import add_command
from rpca_cli.cli.console import print_error
from rpca_cli.core.errors import RpcaError, UsageError
from rpca_cli.core.memory import keep_freed_memory

_EXIT_CODES = """\b
Exit codes:
  0    done, even if some frames were skipped with a warning
  1    failed while running, such as a full disk
  2    wrong usage
  3    the input or model is unusable
  4    objects were found, only with --exit-code
  5    files on the card are at risk, only from verify
  75   another run holds the model or the results
  130  stopped by Ctrl-C"""

_COMMANDS = (
    "detect-outliers",
    "learn",
    "reconstruct",
    "update",
    "categorise",
    "label",
    "count",
    "evaluate",
    "review",
    "verify",
    "report",
    "export",
    "info",
    "methods",
)
"""In the order of the help. Each is the function of that name in the module of that name."""
_ALIASES = {"categorise": "categorize"}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"rpca {version('rpca-cli')}")
        raise typer.Exit


def _rpca(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Learn a fixed camera's scene under changing light, and find what does not belong in it.

    \b
    Examples:
      rpca detect-outliers captures/ -o results/
      rpca report results/ -o report.html
      rpca COMMAND --help
    """


@functools.cache
def parser(first_word: str = "") -> Any:
    """For the command of that name alone, if there is one, since building them all slows a short run."""
    app = typer.Typer(
        callback=_rpca,
        rich_markup_mode=None,
        epilog=_EXIT_CODES,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [first_word] if first_word in _COMMANDS else _COMMANDS:
        word = name.replace("-", "_")
        add_command(app, getattr(importlib.import_module(f"rpca_cli.cli.{word}"), word), _ALIASES.get(name))
    return typer.main.get_command(app)


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    command = parser(arguments[0] if arguments else "")
    try:
        code = command.main(list(arguments) or ["--help"], prog_name="rpca", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        hint = f" See `{context.command_path} --help`." if context else ""
        message = error.format_message()
        stop = "" if message.endswith((".", "?")) else "."
        return _fail(message + stop + hint, UsageError.exit_code)
    except RpcaError as error:
        return _fail(str(error), error.exit_code)
    except MemoryError:
        return _fail("out of memory; try fewer --jobs, or --scale", RpcaError.exit_code)
    except OSError as error:
        return _fail(str(error), RpcaError.exit_code)
    return (code or 0) if arguments else UsageError.exit_code


def _fail(message: str, code: int) -> int:
    print_error(message)
    return code


def main() -> NoReturn:
    keep_freed_memory()
    debugging = bool(os.environ.get("RPCA_DEBUG"))
    if not debugging:
        warnings.simplefilter("ignore")  # Under cron, a library's warning would be mailed every time.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Unwinding, unlike dying on the spot, removes half-written outputs.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        code = run(sys.argv[1:])
    except KeyboardInterrupt:
        code = 128 + signal.SIGINT
    except Exception as error:
        if debugging:
            raise
        code = _fail(f"unexpected {error!r}; please report it, with the output of RPCA_DEBUG=1", 1)
    # Taking the libraries apart is a twentieth of a short run.
    if not debugging:
        atexit._run_exitfuncs()
        with suppress(OSError, ValueError):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(code)
    sys.exit(code)
