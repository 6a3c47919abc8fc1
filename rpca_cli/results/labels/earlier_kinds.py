"""What `categorise` must not lose of the file that its `-o` names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rpca_cli.core.errors import UsageError
from rpca_cli.models.categories.categoriser import UNKNOWN, Match
from rpca_cli.results.catalogue import Results
from rpca_cli.results.catalogue.kinds import frames_of_rows
from rpca_cli.results.store import tables
from rpca_cli.tables.kinds import KINDS, is_corrected, read_kinds, unguarded
from rpca_cli.tables.numbers import read_numbers
from rpca_cli.tables.reading import Table, has_columns

Cells = Mapping[str, tables.Cell]
_ANSWER = ("uncertainty", "distance", "runner_up", "guess")


class EarlierKinds:
    """Only a table of `categorise` may be replaced, and an edited one only as the kinds.csv of `results`.

    There the user's columns, and the answers for events whose frames are gone, are carried over.
    """

    def __init__(
        self, path: Path, columns: Sequence[str], categories: Sequence[str], results: Results | None
    ) -> None:
        self.columns, self._categories = list(columns), categories
        self._table, self._rows = Table(path, ",", True), dict[object, dict[str, tables.Cell]]()
        self.is_in_results = bool(results and path.resolve() == (results.folder / KINDS).resolve())
        if not (path.is_file() and path.stat().st_size):
            return
        if not has_columns(path, "frame", "category", "uncertainty"):
            raise UsageError(
                f"{path} is not a table of categories, and would be overwritten; choose another output"
            )
        self._table = table = read_kinds(path)
        if "event" in table.columns and "event" not in columns:
            raise UsageError(f"{path} holds the kinds of events, which would be lost; choose another output")
        typed = {row.line for row in table.rows if is_corrected(table, row)}
        lines: dict[object, int] = {}
        for prefix, camera in results.each_camera() if results else ():
            for row, frame, _ in frames_of_rows(camera.catalogue, table, prefix):
                if event := frame.event_id and camera.catalogue.event(frame.event_id):
                    lines.setdefault(f"{prefix}{event.number}", row.line)
                    if event.kind_source == "label" and event.kind == unguarded(row["category"]):
                        typed.discard(row.line)
        edited = typed | {row.line for row in table.rows if any(row[other] for other in table.others)}
        if self.is_in_results:
            self.columns += table.others
            self._take(
                table, {line: line for line in edited} | {line: event for event, line in lines.items()}
            )
        elif edited:
            raise UsageError(f"{path} has been edited, as on line {min(edited)}; choose another output")

    def _take(self, table: Table, places: Mapping[int, object]) -> None:
        """`places` has each line's event, or the line itself if it was edited and has none."""
        table = replace(table, rows=[row for row in table.rows if row.line in places])
        numbers = (read_numbers(table, column, under_a_thousand=True) for column in _ANSWER[:2])
        for row, *values in zip(table.rows, *numbers, strict=True):
            cells: dict[str, tables.Cell] = {column: unguarded(cell) for column, cell in row.cells.items()}
            cells |= zip(_ANSWER, values, strict=False)
            self._rows[places[row.line]] = {"guess": cells.get("category"), **cells}

    def row(self, match: Match | None, given: Cells) -> tables.Row:
        """The new row. `given` are the cells that are not the model's, such as the user's kind."""
        answer: Cells = {}
        if match:
            cells = f"{match.uncertainty:.4f}", f"{match.distance:.6g}", match.runner_up, match.category
            answer = dict(zip(_ANSWER, cells, strict=True), category=match.category)
        earlier = self._rows.pop(given.get("event"), {})
        kept = {column: earlier.get(column) for column in (*self._table.others, *_ANSWER)}
        row = {**kept, "category": kept["guess"], **answer}
        if earlier and self._is_cleared_or_typed(earlier, answer):
            row["category"] = earlier.get("category")
        return [{**row, **given}.get(column) for column in self.columns]

    def left_over(self) -> list[tables.Row]:
        """The edited rows whose events are no more."""
        edited = (cells for place, cells in self._rows.items() if isinstance(place, int))
        return [[{**cells, "event": None}.get(column) for column in self.columns] for cells in edited]

    def _is_cleared_or_typed(self, earlier: Cells, answer: Cells) -> bool:
        """Corrections that the catalogue cannot have: to no kind, or in a table from before `guess`.

        There, one shows by a name that no category has, or by another category at the same distance.
        """
        category = earlier.get("category") or UNKNOWN
        if "guess" in self._table.columns:
            return category == UNKNOWN and earlier["guess"] not in ("", UNKNOWN)
        if not answer or UNKNOWN in (category, answer["category"]):
            return False
        change = abs(float(earlier["distance"] or 0) - float(answer["distance"] or 0))
        is_new_name = category not in self._categories and earlier.get("runner_up") in self._categories
        return is_new_name or change <= 0.005 * float(answer["distance"] or 0)
