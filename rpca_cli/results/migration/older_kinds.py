"""The kinds.csv of formats 1 to 3, which held `categorise`'s guesses and what people typed over them."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from rpca_cli.core.errors import InputError
from rpca_cli.results.catalogue import labels
from rpca_cli.results.catalogue.database import Catalogue
from rpca_cli.results.catalogue.label_rows import Kind, Label
from rpca_cli.results.catalogue.rows import StoredFrame
from rpca_cli.results.store.documents import RUN
from rpca_cli.tables.kinds import KINDS, KindSpellings, is_corrected, read_kinds
from rpca_cli.tables.numbers import read_numbers
from rpca_cli.tables.reading import Names, Row, Table, has_columns

_KEY = re.compile(r"\d+-[0-9a-f]+(#\d+)?")
_NOTHING = ("empty", "blank", "nothing")
_Guess = list[Kind]


def take_kinds(catalogue: Catalogue, folder: Path, warn: Callable[[str], None]) -> None:
    """Read kinds.csv in a camera's folder and in its survey's, the first time that the folder is opened.

    A table with a fault changes nothing, and is tried again next time.
    """
    folder = folder.resolve()
    prefixes = {folder / KINDS: ""}
    if (folder.parent / RUN).exists():
        prefixes[folder.parent / KINDS] = f"{folder.name}/"
    found = sorted(
        (path.stat().st_mtime_ns, path.stat().st_size, path) for path in prefixes if path.is_file()
    )
    stamps = [[modified, size] for modified, size, _ in found]
    if stamps == catalogue.notes.kinds_taken or not catalogue.counts().frames:
        catalogue.notes.has_older_kinds = False
        return
    seen, guesses, corrections = catalogue.notes.kinds_seen, dict[str, _Guess](), dict[str, Label]()
    for *_, path in found:
        try:
            if _is_of_events(path, was_taken=bool(seen.get(prefixes[path]))):
                guessed, corrected = _read(
                    catalogue, path, prefixes[path], seen.setdefault(prefixes[path], {})
                )
                guesses, corrections = guesses | guessed, corrections | corrected
        except InputError as fault:
            warn(f"{fault}. Until then, its kinds are not taken over")
            return
    with catalogue.writing():
        labels.store_guesses(catalogue, guesses)
        if corrections:
            labels.store(catalogue, corrections, KINDS)
        catalogue.notes.has_older_kinds = False


def _read(
    catalogue: Catalogue, path: Path, prefix: str, seen: dict[str, tuple[str, bool]]
) -> tuple[dict[str, _Guess], dict[str, Label]]:
    """Guesses and corrections by `key`. It updates `seen`, each row's last kind and whether it was typed.

    A category counts as the user's word once, when it changes, so a later label is not undone by it.
    """
    table, guesses, corrections = read_kinds(path), {}, dict[str, Label]()
    known = [row[0] for row in catalogue.select("SELECT name FROM kinds UNION SELECT kind FROM guesses")]
    spellings = KindSpellings(table, [*known, *(kind for kind, _ in seen.values())])
    for row, frame, uncertainty in _frames_of_rows(catalogue, table, prefix):
        kind, is_typed = spellings.of(row, "category"), is_corrected(table, row)
        old_kind, was_typed = seen.get(frame.key, (kind, False))
        has_changed = kind != old_kind
        # Without `guess`, any change is typed. With it, so is one back to the guess from the user's kind.
        is_typed |= has_changed and ("guess" not in table.columns or bool(_named(catalogue, frame)))
        if kind and is_typed and (has_changed or not was_typed):
            corrections |= _corrected(catalogue, frame, kind)
        elif kind and not is_typed:
            guesses[frame.key] = [Kind(kind, None, "categorise", 1 / (1 + uncertainty))]
        seen[frame.key] = kind, is_typed
    return guesses, corrections


def _frames_of_rows(catalogue: Catalogue, table: Table, prefix: str) -> list[tuple[Row, StoredFrame, float]]:
    """The rows that name a frame of this camera, with their uncertainty.

    One without `content` counts only while an event has that best frame and start.
    """
    events, rows, frames = list(catalogue.events()), [], []
    names = Names([prefix + event.best_frame for event in events], table)
    for row in table.rows:
        frame = None
        if not row["frame"].replace("\\", "/").removeprefix("./").casefold().startswith(prefix.casefold()):
            continue
        if _KEY.fullmatch(key := row["content"].lower()):
            frame = next(catalogue.frames(key=key), None)
        elif (place := names.place(row["frame"])) is not None and _may_be(row["start"], events[place].start):
            frame = catalogue.frame(events[place].best)
        elif row["category"] and "guess" in table.columns and not (row["guess"] or row["content"]):
            fault = f"no event has the best frame {row['frame']!r}; give other frames' kinds to `rpca label`"
            raise table.error(row.line, fault)
        if frame:
            rows.append(row)
            frames.append(frame)
    numbers = read_numbers(replace(table, rows=rows), "uncertainty", under_a_thousand=True)
    for row, number in zip(rows, numbers, strict=True):
        if not 0 <= (number or 0) <= 1:
            raise table.error(
                row.line, f"the uncertainty {row['uncertainty']!r} is not from 0 to 1; clear it"
            )
    return list(zip(rows, frames, (1.0 if number is None else number for number in numbers), strict=True))


def _is_of_events(path: Path, was_taken: bool) -> bool:
    """Another file of that name is none of ours, unless it has replaced one that was."""
    if has_columns(path, "frame", "category"):
        return not {"event", "start", "content"}.isdisjoint(read_kinds(path).columns)
    return was_taken


def _may_be(cell: str, start: str) -> bool:
    """Spreadsheets spell a time in their own way, but keep its minutes."""
    given, wanted = (re.search(r"(\d+):(\d\d)", text) for text in (cell, start))
    return not (given and wanted) or (int(given[1]) % 12, given[2]) == (int(wanted[1]) % 12, wanted[2])


def _members(catalogue: Catalogue, frame: StoredFrame) -> list[StoredFrame]:
    return list(catalogue.frames(event=frame.event_id)) if frame.event_id else [frame]


def _named(catalogue: Catalogue, frame: StoredFrame) -> list[StoredFrame]:
    """The frames of its event that the user has given a kind."""
    return [member for member in _members(catalogue, frame) if member.kind_source == "label"]


def _corrected(catalogue: Catalogue, best: StoredFrame, kind: str) -> dict[str, Label]:
    """The labels that give an event this kind, or that say that it is none."""
    named = _named(catalogue, best)
    if kind.casefold() in _NOTHING:
        unlabelled = (
            member for member in _members(catalogue, best) if member.has_objects and not member.label
        )
        return dict.fromkeys((frame.key for frame in (best, *named, *unlabelled)), Label("empty"))
    event = catalogue.event(best.event_id) if best.event_id else None
    if event and (event.kind, event.kind_source) == (kind, "label"):
        return {}
    outvoted = (frame for frame in named if event and frame.kind == event.kind)
    return dict.fromkeys((frame.key for frame in (best, *outvoted)), Label(kinds=((kind, None),)))
