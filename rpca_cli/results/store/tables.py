"""Moved to `rpca_cli.tables`."""

from rpca_cli.tables.results import *  # noqa: F403
from rpca_cli.tables.writing import Cell, Row, TableWriter, encode_rows  # noqa: F401


def read_table(path, columns):  # type: ignore[no-untyped-def]
    from rpca_cli.tables.reading import read_written

    return read_written(path, columns).rows
