"""What the user has typed into a result folder's tables, and `label` has not stored yet."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import Verdict
from rpca_cli.results.catalogue import Results, StoredFrame, labels
from rpca_cli.results.labels.finding import FrameFinder
from rpca_cli.results.labels.tables import NoLabelsError, read_labels
from rpca_cli.results.store.documents import survey_above
from rpca_cli.results.store.table_files import Publication, TableVersion, label_command
from rpca_cli.tables.reading import has_columns, read_frame_table
from rpca_cli.tables.results import COLUMNS, EVENTS, FRAMES

_SET_ASIDE = re.compile(r"(frames|events|kinds)\.edited(-\d+)?\.csv")
_WORKBOOK = re.compile(r"frames.*\.(xls[xmb]?|ods|numbers)", re.IGNORECASE)


class Edits:
    """Reasons to doubt that files are empty. `cameras` has the cameras of `results`, by their prefix."""

    def __init__(self, results: Results, cameras: Mapping[str, Results]) -> None:
        self._by_content: dict[str, str] = {}
        self._by_folder: dict[Path, str] = {}
        for one in dict.fromkeys([results, *cameras.values()]):
            self._read(one, cameras if one is results else {"": one})
        if survey := survey_above(results.folder):
            with suppress(InputError), Results.open(survey) as top:
                self._read(top, {f"{results.folder.resolve().name}/": results})

    def doubt(self, camera: Results, content: str) -> str:
        """The reason not to trust that this camera's file is empty, or nothing."""
        return self._by_content.get(content) or self._by_folder.get(camera.folder, "")

    def _read(self, results: Results, cameras: Mapping[str, Results]) -> None:
        for table in _edited_tables(results.folder):
            command = f"`{label_command(table)}`"
            try:
                doubted = [
                    *(
                        (*one, f"{table} says that it is not empty, but that is not stored; run {command}")
                        for one in _labelled(results, table)
                    ),
                    *(
                        (*one, f"its verdict was changed in {table}; type under `label`, and run {command}")
                        for one in _overtyped(results, table)
                    ),
                ]
                for prefix, row, reason in doubted:
                    if prefix in cameras and not _is_settled(cameras[prefix], row, table.stat().st_mtime):
                        self._by_content[row.content] = reason
            except (InputError, OSError) as error:
                reason = f"an edited table cannot be read ({error}); mend it and run {command}, or remove it"
                self._by_folder |= {camera.folder: reason for camera in cameras.values()}


def _edited_tables(folder: Path) -> list[Path]:
    """The tables that the user has changed, whether they were saved in place or under another name."""
    record = Publication.read(folder).tables

    def is_edited(path: Path) -> bool:
        if path.name not in (FRAMES, EVENTS):
            return _is_saved_version(path)
        if not (ours := record.get(path.name)):
            # Older formats have no record of their tables, and the oldest have no column for a label.
            return has_columns(path, "label") or has_columns(path, "kind")
        with suppress(OSError):
            return bool((present := TableVersion.of(path, ours)) and not present.is_among(ours))
        return True

    return sorted(filter(is_edited, folder.glob("*.*")))


def _is_saved_version(path: Path) -> bool:
    """Whether it is one of our tables under another name. A workbook is known only by its name."""
    if _SET_ASIDE.fullmatch(path.name) or _WORKBOOK.fullmatch(path.name):
        return True
    is_table = path.suffix.lower() in (".csv", ".tsv", ".txt") and path.name not in COLUMNS
    return is_table and (has_columns(path, "frame", "verdict") or has_columns(path, "event", "best_frame"))


def _labelled(results: Results, table: Path) -> Iterator[tuple[str, StoredFrame]]:
    """The frames, each with its camera's prefix, that `label` would call something other than empty."""
    with suppress(NoLabelsError):
        for camera in read_labels(results, [table], lambda warning: None, to_store=True):
            for place, label in camera.labels.items():
                if label.label not in ("", "empty"):
                    yield camera.prefix, camera.rows[place]


def _overtyped(results: Results, table: Path) -> Iterator[tuple[str, StoredFrame]]:
    """The frames without a label whose `verdict` is not ours. `label` does not read that column."""
    if not has_columns(table, "frame", "verdict"):
        return
    cameras = {prefix: list(camera.frames()) for prefix, camera in results.each_camera()}
    finder = FrameFinder(cameras, results.folder.resolve().name)
    read = read_frame_table(table, "verdict", finder.spellings, ("label", "name", "objects", "score"))
    for row in read.rows:
        word = row.value("verdict").casefold()
        if word not in ("", "blank", Verdict.EMPTY) and not row["label"] and (at := finder.find(read, row)):
            frame = finder.row(at)
            # A verdict that a lesson or a later run has changed comes with other figures.
            is_as_judged = row["objects"] == "0" and row["score"].replace(",", ".") in {
                f"{frame.score:.4f}",
                f"{round(frame.score, 4):g}",
            }
            if word not in set(Verdict) or (is_as_judged and word in (Verdict.OBJECTS, Verdict.UNSURE)):
                yield list(cameras)[at[0]], frame


def _is_settled(camera: Results, row: StoredFrame, saved: float) -> bool:
    """Whether the frame has been labelled since the table was `saved`.

    Changes are dated in whole seconds. One to `empty` in that very second may have come first.
    """
    return any(
        datetime.fromisoformat(change["at"]).timestamp() + (change["label"] not in ("", "empty")) > saved
        for change in labels.history(camera.catalogue, row.key)
    )
