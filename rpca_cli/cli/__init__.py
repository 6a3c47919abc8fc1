"""The `rpca` command. A file per command parses, calls a workflow and prints.

Workflows are imported inside the commands, so that help and completion load no numerical library.
"""

from rpca_cli.cli.app import main, run

__all__ = ["main", "run"]
