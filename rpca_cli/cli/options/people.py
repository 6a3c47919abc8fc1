"""The option of every command whose pictures may be passed on."""

from typing import Annotated, Literal

import typer

People = Annotated[
    Literal["show", "hide", "omit"],
    typer.Option(
        case_sensitive=False,
        help="Paint over whatever may be a person or hold one (hide), or leave those frames out (omit).",
    ),
]
