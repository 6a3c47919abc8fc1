"""The tables of a result folder and their columns. A new column goes last."""

from rpca_cli.core.records import Verdict

FRAMES = "frames.csv"
OBJECTS = "objects.csv"
EVENTS = "events.csv"
TRACKS = "tracks.csv"
CAMERAS = "cameras.csv"
NEAR_MISSES = "near_misses.csv"
CONTENTS = ".rpca/contents.csv"
"""What else it takes to make a lost catalogue again from the tables."""

_FRAME = ("frame", "time", "verdict", "outlier_fraction", "objects", "score", "name", "reason")
_BOX = ("frame", "x", "y", "width", "height", "area", "score")
_EVENT = ("event", "start", "end", "frames", "best_frame", "score")
_TRACK = ("track", "event", "class", "kind", "start", "end", "frames", "first_frame", "last_frame")
_VERDICTS = tuple(str(verdict) for verdict in Verdict if verdict != Verdict.UNSURE)
FIRST_COLUMNS = {FRAMES: _FRAME, OBJECTS: _BOX, NEAR_MISSES: _BOX, EVENTS: _EVENT}
"""Those that a table has had in every format. In a survey's tables, `camera` follows them."""
_ADDED: dict[int, dict[str, tuple[str, ...]]] = {
    1: {**FIRST_COLUMNS, CAMERAS: ("camera", "frames", *_VERDICTS, "error")},
    2: {
        FRAMES: ("event", "width", "height", "time_source"),
        NEAR_MISSES: ("name",),
        CONTENTS: ("name", "content"),
    },
    3: {
        FRAMES: ("class", "label", "kind", "kind_source", "count"),
        OBJECTS: ("class",),
        EVENTS: ("class", "kind", "file", "start_offset", "end_offset", "kind_source", "count"),
        CAMERAS: ("unsure",),
        CONTENTS: ("root", "verdict"),
    },
    4: {
        FRAMES: ("judged_by",),
        OBJECTS: ("track", "kind"),
        EVENTS: ("individuals",),
        TRACKS: (*_TRACK, "start_x", "start_y", "end_x", "end_y"),
    },
}


def columns_in(version: int) -> dict[str, tuple[str, ...]]:
    """Each table's columns in a format."""
    columns: dict[str, tuple[str, ...]] = {}
    for added in (added for since, added in _ADDED.items() if since <= version):
        columns |= {name: columns.get(name, ()) + more for name, more in added.items()}
    return columns


COLUMNS = columns_in(max(_ADDED))
