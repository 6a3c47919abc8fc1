"""A table of the user's labels, as a report or `export` saves it, or as a person types it."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rpca_cli.core.errors import InputError
from rpca_cli.core.records import FrameResult, ObjectClass, Verdict
from rpca_cli.results.catalogue import Label, Results, StoredFrame
from rpca_cli.results.catalogue.rows import UNKNOWN
from rpca_cli.tables.kinds import KindSpellings
from rpca_cli.tables.numbers import read_numbers
from rpca_cli.tables.reading import Row, Table, has_columns, read_frame_table

_WORDS = {
    **dict.fromkeys(("occupied", "objects", "object"), Label("occupied")),
    **{name: Label("occupied", name) for name in map(str, ObjectClass)},
    **dict.fromkeys(("empty", "blank"), Label("empty")),
    **dict.fromkeys(("unsure", "unknown"), Label("unsure")),
    "unlabelled": Label(""),
}
_OPTIONAL = ("label", "kind", "count", "content", "name", "verdict", "guess", "kind_source")
_NO_KINDS = ("empty", "blank", "none", "nothing")
_ALIASES = {"species": "kind", "category": "kind"}
_MOST_COUNTED = 10**6

_Target = tuple[int, int]
"""A camera's number, and a frame's place among its rows."""


class LabelledCamera(NamedTuple):
    """`prefix` is `camera/` in a survey, and otherwise empty. `labels` are by place in `rows`."""

    prefix: str
    run: Mapping[str, Any]
    rows: list[StoredFrame]
    labels: dict[int, Label]

    @property
    def by_key(self) -> dict[str, Label]:
        return {self.rows[place].key: label for place, label in self.labels.items()}


def read_labels(
    results: Results, paths: Sequence[Path], warn: Callable[[str], None], to_store: bool = False
) -> list[LabelledCamera]:
    """Each camera with the labels of these tables, of which a later one prevails.

    A row that names no frame is left out with a warning, or refused if the labels are `to_store`.
    """
    cameras = [
        LabelledCamera(prefix, one.run, list(one.frames()), {}) for prefix, one in results.each_camera()
    ]
    finder = _Finder(cameras, results.folder.resolve().name)
    for path in paths:
        for (camera, place), label in _read(path, finder, warn, to_store).items():
            earlier = cameras[camera].labels.get(place, label)
            parts = (old if new is None else new for old, new in zip(earlier, label, strict=True))
            cameras[camera].labels[place] = Label._make(parts) if label.label == "occupied" else label
    return cameras


def _shared_frames(rows: Iterable[FrameResult]) -> set[str]:
    """The values of `frame` that several pictures have had. A label knows each of those by its `NAME`."""
    uses = Counter(row.frame for row in rows if row.verdict != Verdict.UNREADABLE)
    return {frame for frame, count in uses.items() if count > 1}


class _Finder:
    """Finds the frame that a row means, by its `frame`, its `name` and its `content`."""

    def __init__(self, cameras: Sequence[LabelledCamera], folder: str) -> None:
        self.cameras, self.folder = cameras, folder
        cells, bare, names, self._by_key = (defaultdict[str, list[_Target]](list) for _ in range(4))
        for number, camera in enumerate(cameras):
            shared = _shared_frames(camera.rows)
            for place, row in enumerate(camera.rows):
                self._by_key[row.key].append((number, place))
                # People leave out DCIM/100MEDIA/, and a survey's labels also serve for one camera's folder.
                bare[row.frame.rpartition("/")[2]].append((number, place))
                for prefix in [camera.prefix] if camera.prefix else [f"{folder}/", ""]:
                    cells[prefix + row.frame].append((number, place))
                    if row.frame in shared:
                        names[prefix + row.name].append((number, place))
        known = bare | names | cells
        self.spellings, self._targets = list(known), list(known.values())

    def row(self, target: _Target) -> StoredFrame:
        return self.cameras[target[0]].rows[target[1]]

    def find(self, table: Table, row: Row) -> _Target | None:
        named = [] if row.place is None else self._targets[row.place]
        named = [one for one in named if self.row(one).verdict != Verdict.UNREADABLE] or named
        if (content := row.value("content").lower()) and not content.startswith(UNKNOWN):
            same = [one for one in named if content in (self.row(one).key, self.row(one).content)]
            # A file may have moved since, and results of format 1 have no contents to compare.
            same = (
                same
                or self._by_key.get(content, [])[:1]
                or [one for one in named if not self.row(one).content]
            )
            if named and not same:
                fault = f"{row['frame']!r} is another picture here; give the results of the table's card"
                raise table.error(row.line, fault)
            return same[0] if same else None
        if len(named := [one for one in named if self.row(one).name == row["name"]] or named) > 1:
            remedy = "give the one that you mean by its folders too, or by its `name` in frames.csv"
            raise table.error(row.line, f"several pictures have been called {row['frame']!r}; {remedy}")
        return named[0] if named else None


def _read(path: Path, finder: _Finder, warn: Callable[[str], None], to_store: bool) -> dict[_Target, Label]:
    has_only_kinds = not has_columns(path, "frame", "label") and any(
        has_columns(path, "frame", kind) for kind in ("kind", *_ALIASES)
    )
    aliases = _ALIASES if has_only_kinds else {"species": "kind"}
    table = read_frame_table(
        path, "kind" if has_only_kinds else "label", finder.spellings, _OPTIONAL, aliases
    )
    targets = [finder.find(table, row) for row in table.rows]
    labels: dict[_Target, Label] = {}
    firsts: dict[object, tuple[Label, int]] = {}
    for row, target, label in _labels(table, targets, finder, warn, to_store):
        # Stored labels are by content, so copies of one picture must agree.
        first, line = firsts.setdefault(
            (target[0], finder.row(target).key) if to_store else target, (label, row.line)
        )
        if first != label:
            fault = f"the picture {row['frame']!r} has another label on line {line}; keep one of them"
            raise table.error(row.line, fault)
        labels[target] = label
    unknown = [row for row, target in zip(table.rows, targets, strict=True) if target is None]
    faulty = [row for row in unknown if row.value("label") or row.value("kind")] if to_store else []
    if not finder.cameras[0].prefix and any(
        row["frame"].startswith(f"{finder.folder}/") for row in table.rows
    ):
        faulty = [row for row in faulty if row["frame"].startswith(f"{finder.folder}/")]
    if faulty or (unknown and not labels):
        row, remedy = (faulty or unknown)[0], "use the names in the `frame` column of frames.csv"
        raise table.error(row.line, f"no frame is called {row['frame']!r}; {remedy}")
    if not labels:
        raise InputError(f"{path} has no labels; give rows such as 'IMG_0001.JPG,occupied'")
    if unknown:
        example = f"{unknown[0]['frame']!r} on line {unknown[0].line}"
        warn(f"{path}: rows that name no frame of these results are left out: {len(unknown)}, from {example}")
    return labels


def _labels(
    table: Table,
    targets: Sequence[_Target | None],
    finder: _Finder,
    warn: Callable[[str], None],
    to_store: bool,
) -> Iterator[tuple[Row, _Target, Label]]:
    """The rows that say something. Counts are read only if they are to be stored."""
    known = dict.fromkeys(row.kind for camera in finder.cameras for row in camera.rows)
    kinds = KindSpellings(table, known)
    counts = read_numbers(table, "count") if to_store else [None] * len(targets)
    for row, target, count in zip(table.rows, targets, counts, strict=True):
        if target is None:
            continue
        word = unicodedata.normalize("NFKC", row.value("label")).casefold().removesuffix(".")
        if word and word not in _WORDS:
            remedy = "write occupied, empty, unsure, animal, person or vehicle, and put names under `kind`"
            raise table.error(row.line, f"{row['label']!r} is not a label; {remedy}")
        if count is not None and not (0 <= count <= _MOST_COUNTED and count == int(count)):
            raise table.error(
                row.line, f"the count {row['count']!r} is not a whole number from 0 to a million"
            )
        kind, label, frame = kinds.of(row, "kind"), _WORDS.get(word, Label("occupied")), finder.row(target)
        # In an edited frames.csv or kinds.csv, a guess that was left as it was is still a guess.
        is_guess = row["verdict"] and kind == frame.kind and frame.kind_source != "label"
        if is_guess or kind == kinds.of(row, "guess") or kind.casefold() in _NO_KINDS:
            kind = ""
        # The kind that a frame had is often left standing when its label is changed.
        is_new = to_store and kind not in ("", frame.kind) and not row["kind_source"]
        # A kind beside `empty` may name the false alarm, unless visitors have it or we wrote that `empty`.
        is_visitor = is_new and (kind in known or (row["verdict"] and frame.label == "empty"))
        if label.label == "empty" and (count or is_visitor):
            part = f"count {row['count']}" if count else f"kind {kind!r}"
            raise table.error(row.line, f"an empty frame cannot have the {part}; change one of them")
        if (label.label == "unsure" and (kind or count) and to_store) or (label.label == "empty" and is_new):
            warn(f"{table.path}, line {row.line}: an {label.label} frame keeps no kind or count")
        if label.label == "occupied":
            label = label._replace(kind=kind or None, count=None if count is None else int(count))
        if word or ((kind or count) and (to_store or "label" not in table.columns)):
            yield row, target, label
