import sys
import threading
import webbrowser
from typing import Annotated

import typer

from rpca_cli.cli.console import print_warning
from rpca_cli.cli.options.shared import StoredResults


def review(
    results: StoredResults,
    port: Annotated[
        int,
        typer.Option(
            "--port", metavar="N", min=0, max=65535, show_default=False, help="By default a free one."
        ),
    ] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Label the results in a browser, and find out whether the card can be wiped.

    It listens on 127.0.0.1 until Ctrl-C. Each label is saved at once, and teaches.

    \b
    Examples:
      rpca review results/
      rpca review results/ --port 8000 --no-browser
    """
    from rpca_cli.workflows.review import reviewing

    with reviewing(results, port, print_warning) as server:
        print(server.address, flush=True)
        if sys.stderr.isatty():
            print("Labels are saved as you go. Stop with Ctrl-C.", file=sys.stderr)
        if not no_browser:
            # Opening some browsers does not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.run()
