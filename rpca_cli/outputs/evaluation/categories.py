"""A table from `categorise` scored against the true categories."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rpca_cli.core.errors import InputError
from rpca_cli.frames import InputOptions, list_files, natural_key
from rpca_cli.models.categories.categoriser import UNKNOWN
from rpca_cli.tables.kinds import unguarded
from rpca_cli.tables.reading import Names, Table, has_columns, read_frame_table, read_table

_OTHER_HEADINGS = ("kind", "species", "class", "label")


def score_categories(found: Path, truth: Path, warn: Callable[[str], None]) -> dict[str, Any]:
    """`truth` is a table, or a folder with a subfolder for each category. No answer counts as `unknown`."""
    table = read_table(found, ("frame", "category"), ("guess", "runner_up"))
    # A correction that was typed over an answer is not the model's.
    column = "guess" if "guess" in table.columns else "category"
    frames = [row["frame"].removeprefix("./") for row in table.rows]
    answers = [unguarded(row[column]) or UNKNOWN for row in table.rows]
    names = sorted({*answers, *(unguarded(row["runner_up"]) for row in table.rows)} - {""})
    right, unanswered = (
        _from_folders(truth, table, frames) if truth.is_dir() else _from_table(truth, frames, names)
    )
    if not right:
        raise InputError(
            f"{truth} gives a category to no frame of {found}; use the names in its `frame` column"
        )
    if unanswered:
        warn(f"{len(unanswered)} frames of {truth} are not in {found}, such as {unanswered[0]!r}")
    counts = Counter((category, answers[place]) for place, category in right.items())
    rows = sorted(set(right.values()), key=natural_key)
    columns = rows + sorted({answer for _, answer in counts} - set(rows), key=natural_key)
    correct = sum(counts[category, category] for category in rows)
    return {
        "accuracy": correct / len(right),
        "frames": len(right),
        "correct": correct,
        "unlabelled": len(frames) - len(right),
        "confusion": {true: {said: counts[true, said] for said in columns} for true in rows},
    }


def _from_table(path: Path, frames: Sequence[str], names: Sequence[str]) -> tuple[dict[int, str], list[str]]:
    """The true category by each frame's place, spelt as in `names`, and the frames that have no answer."""
    aliases = next(
        (
            {other: "category"}
            for other in ("category", *_OTHER_HEADINGS)
            if has_columns(path, "frame", other)
        ),
        {},
    )
    # People leave out the folders, which is no loss while one file has the name.
    uses = Counter(frame.rpartition("/")[2] for frame in frames)
    bare = [name if uses[name := frame.rpartition("/")[2]] == 1 else frame for frame in frames]
    table = read_frame_table(path, "category", [*frames, *bare], aliases=aliases)
    spellings, right = Names(names, table), dict[int, str]()
    for row in table.rows:
        if row.place is not None and (category := unguarded(row["category"])):
            category = category if (at := spellings.place(category)) is None else names[at]
            if right.setdefault(row.place % len(frames), category) != category:
                raise table.error(row.line, f"{row['frame']!r} has another category above; keep one of them")
    return right, [row["frame"] for row in table.rows if row.place is None]


def _from_folders(root: Path, table: Table, frames: Sequence[str]) -> tuple[dict[int, str], list[str]]:
    paths = [
        Path(os.path.relpath(file.path, root))
        for file in list_files([root], InputOptions(recursive=True), ())
    ]
    paths = [path for path in paths if len(path.parts) > 1]
    uses, places = Counter(path.name for path in paths), Names(frames, table)
    right, unanswered = {}, []
    for path in paths:
        place = places.place(path.as_posix())
        place = places.place(path.name) if place is None and uses[path.name] == 1 else place
        if place is None:
            unanswered.append(path.as_posix())
        else:
            right[place] = path.parts[0]
    return right, unanswered
