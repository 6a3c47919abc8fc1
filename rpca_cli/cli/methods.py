from collections.abc import Iterator
from typing import Annotated, Any

import typer

from rpca_cli.cli.console import Console
from rpca_cli.cli.options.learning import method_names


def methods(
    console: Console,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Show only this one.", autocompletion=method_names)
    ] = None,
) -> None:
    """List the methods, what each suits, and their parameters.

    \b
    Examples:
      rpca methods
      rpca methods irls
    """
    from rpca_cli.workflows.describe import describe_methods

    described = describe_methods(name)
    lines = [line for method in described for line in (*_lines(method), "")]
    console.answer(described, *lines, "Choose with --method NAME, and set parameters with --param KEY=VALUE.")


def _lines(method: dict[str, Any]) -> Iterator[str]:
    yield f"{method['name']:16}{method['summary']}"
    facts = {
        "source": method["source"],
        "takes": ", ".join(method["takes"]),
        "robust to": " and ".join(f"outlying {kind}" for kind in method["robust_to"]),
        "update": "works with `rpca update`" if method["updatable"] else "",
    }
    yield from (f"  {label:14}{fact}" for label, fact in facts.items() if fact)
    for parameter in method["parameters"]:
        default = "" if parameter["default"] is None else f"={parameter['default']}"
        yield f"  {'--param':14}{parameter['name']}{default}: {parameter['meaning']} ({parameter['accepts']})"
