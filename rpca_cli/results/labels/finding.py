"""Finding the frame that a row of the user's table means."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from rpca_cli.core.records import FrameResult, Verdict
from rpca_cli.results.catalogue import StoredFrame
from rpca_cli.results.catalogue.rows import UNKNOWN
from rpca_cli.tables.reading import Row, Table

Target = tuple[int, int]
"""A camera's number, and a frame's place among its rows."""


def _shared_frames(rows: Iterable[FrameResult]) -> set[str]:
    """The values of `frame` that several pictures have had. A label knows each of those by its `NAME`."""
    uses = Counter(row.frame for row in rows if row.verdict != Verdict.UNREADABLE)
    return {frame for frame, count in uses.items() if count > 1}


class FrameFinder:
    """Finds the frame that a row means, by its `frame`, its `name` and its `content`.

    `cameras` has the frames under `camera/`, or under "" outside a survey. `folder` is the results' name.
    """

    def __init__(self, cameras: Mapping[str, Sequence[StoredFrame]], folder: str) -> None:
        self.cameras, self.folder, self.is_survey = list(cameras.values()), folder, "" not in cameras
        cells, bare, names, self._by_key = (defaultdict[str, list[Target]](list) for _ in range(4))
        for number, (camera, rows) in enumerate(cameras.items()):
            shared = _shared_frames(rows)
            for place, row in enumerate(rows):
                for key in dict.fromkeys((row.key, row.first_key)):
                    self._by_key[key].append((number, place))
                # People leave out DCIM/100MEDIA/, and a survey's labels also serve for one camera's folder.
                bare[row.frame.rpartition("/")[2]].append((number, place))
                for prefix in [camera] if camera else [f"{folder}/", ""]:
                    cells[prefix + row.frame].append((number, place))
                    if row.frame in shared:
                        names[prefix + row.name].append((number, place))
        known = bare | names | cells
        self.spellings, self._targets = list(known), list(known.values())

    def row(self, target: Target) -> StoredFrame:
        return self.cameras[target[0]][target[1]]

    def find(self, table: Table, row: Row) -> Target | None:
        named = [] if row.place is None else self._targets[row.place]
        named = [one for one in named if self.row(one).verdict != Verdict.UNREADABLE] or named
        if (content := row.value("content").lower()) and not content.startswith(UNKNOWN):
            same = [
                one
                for one in named
                if one in self._by_key.get(content, []) or content == self.row(one).content
            ]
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
