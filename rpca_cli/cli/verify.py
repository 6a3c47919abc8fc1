from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from rpca_cli.cli.console import Console, counted
from rpca_cli.cli.options.shared import StoredResults

_AT_RISK, _MOST_NAMED = 5, 10


def verify(
    results: StoredResults,
    card: Annotated[
        Path, typer.Argument(metavar="CARD", help="The card, or any folder in its DCIM.", readable=False)
    ],
    console: Console,
) -> None:
    """Find out whether a card can be wiped.

    Each file on the card must be empty, or have a copy elsewhere with the same bytes. If one is at risk, the
    exit code is 5. Nothing is changed.

    \b
    Examples:
      rpca verify results/ /media/card
      rpca verify results/ /media/card --json
    """
    from rpca_cli.workflows import verify as workflow

    with console.feedback() as feedback:
        found = workflow.verify(results, card, feedback)
    (console.answer if found["at_risk"] else console.summarise)(found, *_lines(found))
    if found["at_risk"]:
        raise typer.Exit(_AT_RISK)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    by_reason, risks = defaultdict(list), len(found["at_risk"])
    for one in found["at_risk"]:
        by_reason[one["reason"]].append(one["path"])
    for reason, paths in by_reason.items():
        yield from (f"{path}: {reason}" for path in paths[:_MOST_NAMED])
        if len(paths) > _MOST_NAMED:
            yield f"... and {len(paths) - _MOST_NAMED} more like these, which --json lists"
    safe = (f"{found[key]} {key.replace('_', ' ')}" for key in ("copied", "empty", "passed_over"))
    yield f"{', '.join(safe)}, {risks} at risk"
    for one in found["samples"]:
        frames = counted(one["unreviewed"], "empty frame") + (one["camera"] and f" of {one['camera']}")
        if one["bound"] is None:
            yield f"Nobody has looked at {frames}; a sample in `rpca review` can bound the missed animals"
        else:
            most = f"at most {one['bound']} of them hold something, at 95% confidence"
            yield f"Nobody has looked at {frames}; {most}"
    yield f"Do not wipe {found['card']}" if risks else f"{found['card']} can be wiped"
