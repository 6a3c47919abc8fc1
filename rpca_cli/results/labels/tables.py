"""A table of the user's labels, as a report or `export` saves it, or as a person types it."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import ObjectClass
from rpca_cli.results.catalogue import Label, Results, StoredEvent, StoredFrame
from rpca_cli.results.catalogue.label_rows import NO_LABEL, SEPARATOR, Counted, count_cell
from rpca_cli.results.catalogue.labels import known_kinds, merged, past_guesses
from rpca_cli.results.labels.finding import FrameFinder, Target
from rpca_cli.tables import results as tables
from rpca_cli.tables.kinds import EVENT_COLUMNS, KindSpellings, unguarded
from rpca_cli.tables.numbers import read_numbers
from rpca_cli.tables.reading import Names, Row, Table, has_columns, read_frame_table, read_table

_WORDS = {
    **dict.fromkeys(("occupied", "objects", "object"), Label("occupied")),
    **{name: Label("occupied", name) for name in map(str, ObjectClass)},
    **dict.fromkeys(("empty", "blank"), Label("empty")),
    **dict.fromkeys(("unsure", "unknown"), Label("unsure")),
    "unlabelled": NO_LABEL,
}
_YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "x", "1"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
    "": None,
}
_OPTIONAL = ("label", "kind", "count", "nobody", "content", "name", "verdict", "guess", "kind_source")
_NO_KINDS = ("empty", "blank", "none", "nothing")
_ALIASES = {"species": "kind", "category": "kind"}
_MOST_COUNTED = 10**6

Warn = Callable[[str], None]


class NoLabelsError(InputError):
    """The table can be read, but says nothing of any frame."""


class LabelledCamera(NamedTuple):
    """`prefix` is `camera/` in a survey, and otherwise empty. `labels` are by place in `rows`."""

    prefix: str
    run: Mapping[str, Any]
    rows: list[StoredFrame]
    labels: dict[int, Label]

    @property
    def by_key(self) -> dict[str, Label]:
        return {self.rows[place].key: label for place, label in self.labels.items()}


class _Written(NamedTuple):
    """What a camera's own tables may hold besides its frames: its events by id, and its `past_guesses`."""

    events: Mapping[int, StoredEvent]
    past_guesses: set[tuple[int, str]]


def read_labels(
    results: Results, paths: Sequence[Path], warn: Warn, to_store: bool = False
) -> list[LabelledCamera]:
    """Each camera with the labels of these tables, of which a later one prevails.

    A row that names no frame is left out with a warning, or refused if the labels are `to_store`.
    """
    cameras, known, written = [], [], []
    for prefix, one in results.each_camera():
        cameras.append(LabelledCamera(prefix, one.run, list(one.frames()), {}))
        written.append(_Written({event.id: event for event in one.events()}, past_guesses(one.catalogue)))
        known += known_kinds(one.catalogue) + [kind.name for row in cameras[-1].rows for kind in row.kinds]
    finder = FrameFinder({one.prefix: one.rows for one in cameras}, results.folder.resolve().name)
    for path in paths:
        reader = _TableReader(_read_table(path, finder), finder, known, written, warn, to_store)
        for (number, place), label in reader.labels().items():
            camera = cameras[number]
            earlier = camera.labels.get(place, camera.rows[place].given)
            camera.labels[place] = merged(earlier, _with_blanks_kept(earlier, label))
    return cameras


def _with_blanks_kept(earlier: Label, label: Label) -> Label:
    """A blank count or kind stays as it was, and a count of 0 is removed."""
    if not (label.kinds and earlier.kinds):
        return label
    counts = dict(earlier.kinds)
    if len(label.kinds) == len(counts) == 1:
        (name, count), (old_name, old_count) = label.kinds[0], earlier.kinds[0]
        return label._replace(kinds=((name or old_name, old_count if count is None else count),))
    return label._replace(
        kinds=tuple((name, counts.get(name) if n is None else n) for name, n in label.kinds)
    )


def _read_table(path: Path, finder: FrameFinder) -> Table:
    """A row of events.csv stands for its best frame."""
    if has_columns(path, "event", "best_frame", "kind"):
        table = read_table(path, ("best_frame", "kind"), _OPTIONAL)
        names = Names(finder.spellings, table)
        cells = [{**row.cells, "frame": row["best_frame"]} for row in table.rows]
        rows = [
            Row(row.line, one, names.place(one["frame"])) for row, one in zip(table.rows, cells, strict=True)
        ]
        return replace(table, rows=rows)
    if not has_columns(path, "frame", "label") and any(
        has_columns(path, "frame", one) for one in ("kind", *_ALIASES)
    ):
        return read_frame_table(path, "kind", finder.spellings, _OPTIONAL, _ALIASES)
    return read_frame_table(path, "label", finder.spellings, _OPTIONAL, {"species": "kind"})


class _TableReader:
    """Counts and the user's own columns are read only if they are `to_store`."""

    def __init__(
        self,
        table: Table,
        finder: FrameFinder,
        known: Sequence[str],
        written: Sequence[_Written],
        warn: Warn,
        to_store: bool,
    ) -> None:
        self.table, self._finder, self._written, self._warn, self._to_store = (
            table,
            finder,
            written,
            warn,
            to_store,
        )
        self._kinds, self._outdated = KindSpellings(table, known), list[Row]()
        # As events.csv, and the kinds.csv of `categorise`.
        self._is_of_events = {"event", "start"} <= set(table.others)
        ours = {"camera", *EVENT_COLUMNS, *(name for names in tables.COLUMNS.values() for name in names)}
        is_ours = self._is_of_events or not {"verdict", "guess"}.isdisjoint(self.table.columns)
        self._headings = [
            name for name in self.table.others if name and name.casefold() not in ours and to_store
        ]
        if clashing := [
            name for name in self.table.others if name.casefold() in ours and to_store and not is_ours
        ]:
            warn(f"{table.path}: the results have their own {', '.join(clashing)}, so yours are not stored")

    def labels(self) -> dict[Target, Label]:
        targets = [self._finder.find(self.table, row) for row in self.table.rows]
        said: dict[object, list[tuple[Row, Target, Label]]] = {}
        for row, target, counts in zip(self.table.rows, targets, self._counts(), strict=True):
            if target and (label := self._label(row, target, counts)):
                # Stored labels are by content, so copies of one picture must agree.
                picture = (target[0], self._finder.row(target).key) if self._to_store else target
                said.setdefault(picture, []).append((row, target, label))
        labels: dict[Target, Label] = {}
        for rows in said.values():
            label = self._joined([(row, label) for row, _, label in rows])
            for _, target, _ in rows:
                labels |= dict.fromkeys(self._others_of_event(target, label), label._replace(columns=None))
                labels[target] = label
        unknown = [row for row, target in zip(self.table.rows, targets, strict=True) if target is None]
        self._check_found(unknown, bool(labels))
        if self._outdated:
            self._warn(
                f"{self.table.path}: kinds that were once guessed for their frames are left out: "
                f"{len(self._outdated)}, from line {self._outdated[0].line}; "
                "if one is your own, clear its kind_source"
            )
        return labels

    def _counts(self) -> Iterator[list[int | None]]:
        """Each row's counts, one for each of its kinds."""
        cells = [row["count"].split(";") if self._to_store else [] for row in self.table.rows]
        rows = [
            Row(row.line, {"count": part.strip()})
            for row, parts in zip(self.table.rows, cells, strict=True)
            for part in parts
        ]
        numbers = read_numbers(replace(self.table, rows=rows), "count")
        for row, n in zip(rows, numbers, strict=True):
            if n is not None and not (0 <= n <= _MOST_COUNTED and n == int(n)):
                fault = f"the count {row['count']!r} is not a whole number from 0 to a million"
                raise self.table.error(row.line, fault)
        counts = (None if number is None else int(number) for number in numbers)
        return ([next(counts) for _ in parts] for parts in cells)

    def _label(self, row: Row, target: Target, counts: list[int | None]) -> Label | None:
        """What one row says, if anything."""
        word = unicodedata.normalize("NFKC", row.value("label")).casefold().removesuffix(".")
        if word and word not in _WORDS:
            remedy = "write occupied, empty, unsure, animal, person or vehicle, and put names under `kind`"
            raise self.table.error(row.line, f"{row['label']!r} is not a label; {remedy}")
        if (nobody := row.value("nobody").casefold()) not in _YES_OR_NO:
            raise self.table.error(row.line, f"write yes or no under `nobody`, not {row['nobody']!r}")
        if word == "unlabelled":
            return NO_LABEL
        frame, (names, counts) = self._finder.row(target), self._typed(row, target, counts)
        if self._is_of_events and names and names[0].casefold() in _NO_KINDS:
            word = "empty"
        kinds = self._counted(row, frame, names, counts)
        label = _WORDS.get(word, Label())._replace(nobody=_YES_OR_NO[nobody])
        if label.label in ("empty", "unsure"):
            self._check_without_kinds(row, frame, label, kinds)
        elif kinds and (word or self._to_store or "label" not in self.table.columns):
            label = label._replace(label="occupied" if any(map(any, kinds)) else label.label, kinds=kinds)
        columns = {name: unguarded(row[name]) for name in self._headings if row.value(name)}
        label = label._replace(columns=columns or None)
        return label if label.label or (self._to_store and label != Label()) else None

    def _typed(
        self, row: Row, target: Target, counts: list[int | None]
    ) -> tuple[list[str], list[int | None]]:
        """The row's kinds and counts, less what we wrote there. A guess that was left alone is no label."""
        frame, (events, past) = self._finder.row(target), self._written[target[0]]
        shown = (self._is_of_events and events.get(frame.event_id or 0)) or frame
        kind = SEPARATOR.join(names := self._kinds.several(row, "kind"))
        written = shown.kind, shown.kind_source, str(count_cell(shown.kinds, shown.count) or "")
        if "best_frame" in self.table.columns and (kind, row["kind_source"], row["count"]) == written:
            return [], []
        is_guess = names == self._kinds.several(row, "guess")
        if row["kind_source"] in ("learnt", "categorise") and len(counts) < 2:
            is_guess = kind == shown.kind and shown.kind_source != "label"
            if kind != shown.kind and (frame.id, kind) in past:
                self._outdated.append(row)
                is_guess = True
        return [] if is_guess else names, counts

    def _counted(
        self, row: Row, frame: StoredFrame, names: list[str], counts: list[int | None]
    ) -> tuple[Counted, ...]:
        has_counts = any(count is not None for count in counts)
        names = [name for name in names if name.casefold() not in _NO_KINDS]
        if not has_counts:
            return tuple((name, None) for name in names)
        if len(counts) != max(len(names or frame.given.kinds or ()), 1) or (not names and len(counts) > 1):
            remedy = "give each kind a row of its own, or write them as `fox; badger` and `2; 1`"
            raise self.table.error(
                row.line, f"the count {row['count']!r} does not say how many of each; {remedy}"
            )
        return tuple(zip(names or [""], counts, strict=True))

    def _check_without_kinds(
        self, row: Row, frame: StoredFrame, label: Label, kinds: Sequence[Counted]
    ) -> None:
        names, is_counted = [name for name, _ in kinds if name], any(count for _, count in kinds)
        # The kind that a frame had is often left standing when its label is changed.
        is_new = self._to_store and names not in ([], _names(frame)) and not row["kind_source"]
        # A kind beside `empty` may name the false alarm, unless visitors have it or we wrote that `empty`.
        is_visitor = is_new and (names[0] in self._kinds.known or (row["verdict"] and frame.label == "empty"))
        if label.label == "empty" and (is_counted or is_visitor):
            part = f"count {row['count']}" if is_counted else f"kind {names[0]!r}"
            raise self.table.error(row.line, f"an empty frame cannot have the {part}; change one of them")
        if is_new or (label.label == "unsure" and (names or is_counted) and self._to_store):
            self._warn(f"{self.table.path}, line {row.line}: an {label.label} frame keeps no kind or count")

    def _joined(self, rows: Sequence[tuple[Row, Label]]) -> Label:
        """One label from the rows of one picture, which may each name a kind."""
        (first_row, first), counts = rows[0], dict[str, int | None]()
        if len(rows) == 1:
            return first
        cells: dict[str, dict[str, str]] = {}
        for row, label in rows:
            agrees = label.label == first.label and (
                label[:4] == first[:4] or bool(label.kinds or first.kinds)
            )
            agrees &= all(counts.setdefault(name, count) == count for name, count in label.kinds or ())
            for heading, text in label.cells().items():
                for name in dict(label.kinds or [("", None)]):
                    agrees &= cells.setdefault(heading, {}).setdefault(name, text) == text
            if not agrees:
                fault = f"the picture {row['frame']!r} has another label on line {first_row.line}"
                raise self.table.error(row.line, f"{fault}; keep one of them")
        classes = [label.object_class for _, label in rows if label.object_class]
        nobody = [label.nobody for _, label in rows if label.nobody is not None]
        columns = {
            heading: texts
            if len(counts) > 1 and len(set(map(texts.get, counts))) > 1
            else min(texts.values())
            for heading, texts in cells.items()
        }
        return Label(
            first.label,
            ObjectClass.PERSON.value if ObjectClass.PERSON in classes else next(iter(classes), None),
            tuple(counts.items()) or None,
            all(nobody) if nobody else None,
            columns or None,
        )

    def _others_of_event(self, target: Target, label: Label) -> list[Target]:
        """The frames that a row for a whole event also changes: those that would contradict it."""
        event = self._finder.row(target).event_id
        if not (self._is_of_events and event and label.label):
            return []
        return [
            (target[0], place)
            for place, row in enumerate(self._finder.cameras[target[0]])
            if row.event_id == event and row.has_objects and (label.label == "empty" or row.given.kinds)
        ]

    def _check_found(self, unknown: Sequence[Row], has_labels: bool) -> None:
        """`unknown` are the rows that name no frame."""
        table, own = self.table, f"{self._finder.folder}/"
        faulty = [row for row in unknown if row.value("label") or row.value("kind")] if self._to_store else []
        if not self._finder.is_survey and any(row["frame"].startswith(own) for row in table.rows):
            faulty = [row for row in faulty if row["frame"].startswith(own)]
        if faulty or (unknown and not has_labels):
            row, remedy = (faulty or unknown)[0], "use the names in the `frame` column of frames.csv"
            raise table.error(row.line, f"no frame is called {row['frame']!r}; {remedy}")
        if not (has_labels or self._is_of_events):
            raise NoLabelsError(f"{table.path} has no labels; give rows such as 'IMG_0001.JPG,occupied'")
        if unknown:
            example = f"{len(unknown)}, from {unknown[0]['frame']!r} on line {unknown[0].line}"
            self._warn(f"{table.path}: rows that name no frame of these results are left out: {example}")


def _names(frame: StoredFrame) -> list[str]:
    return [kind.name for kind in frame.kinds]
