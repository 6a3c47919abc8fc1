"""The catalogue's tables. A later format adds its statements to `MIGRATIONS`, and changes none here."""

from rpca_cli.core.records import Verdict
from rpca_cli.results.catalogue import labels, review_queries, survey_queries, tracks

_FORMAT_3 = """
CREATE TABLE notes (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

-- `stamp` is a hash of path, size and date. A `content` that starts with ? stands for an unknown one.
-- Of a stack, the first `handled` frames are known, and `digest` is of the first and last one's pixels.
-- A `line` holds the files whose times can be compared; from `ended` on, see sequence/cadence.py.
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, root BLOB, path BLOB, content TEXT, stamp INTEGER,
    handled INTEGER DEFAULT 1, digest TEXT, modified REAL, taken REAL, camera TEXT DEFAULT '', sort BLOB,
    line TEXT, is_timed INTEGER, ended REAL,
    length REAL DEFAULT 0, frames INTEGER DEFAULT 1, gap REAL, by_clock INTEGER, anchor REAL,
    stale INTEGER DEFAULT 0);
CREATE INDEX files_by_stamp ON files (stamp);
CREATE INDEX files_by_content ON files (content);
CREATE INDEX files_by_path ON files (path);
CREATE INDEX files_by_time ON files (line, ended, sort);
CREATE INDEX stale_files ON files (line, ended, sort) WHERE stale;

-- `position` is the index in a stack, or -1, and `place` the order in frames.csv. The columns from `verdict`
-- on are derived, and out of date while `stale`. `wanted` is 2 if --collect takes the frame, and 1 if
-- --collect-events does. `is_news` until the user has been told, and `uncopied` until the copies follow.
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file INTEGER REFERENCES files, position INTEGER, place INTEGER,
    frame TEXT, name TEXT, folded_name TEXT, time TEXT, time_source TEXT, timestamp REAL, offset REAL,
    width INTEGER, height INTEGER, outlier_fraction REAL, reason TEXT, boxes TEXT, near_misses TEXT,
    is_blank INTEGER, model_verdict TEXT, model_score REAL, is_news INTEGER DEFAULT 0, uncopied INTEGER,
    taught INTEGER, taught_score REAL, taught_kind TEXT DEFAULT '', taught_confidence REAL DEFAULT 0,
    line TEXT, moment REAL, sort BLOB, stale INTEGER,
    verdict TEXT, unlabelled_verdict TEXT, score REAL, has_objects INTEGER, wanted INTEGER, event INTEGER,
    burst INTEGER, starts_stretch INTEGER, object_class TEXT DEFAULT '', label TEXT DEFAULT '', count INTEGER,
    kind TEXT DEFAULT '', kind_source TEXT DEFAULT '', kind_confidence REAL DEFAULT 0, thumbnail BLOB);
CREATE UNIQUE INDEX frames_by_file ON frames (file, position);
CREATE INDEX frames_by_place ON frames (place);
CREATE INDEX frames_by_name ON frames (folded_name);
CREATE INDEX frames_by_time ON frames (moment, sort, position);
CREATE INDEX frames_by_line ON frames (line, moment, sort, position);
CREATE INDEX frames_by_verdict ON frames (verdict, score);
CREATE INDEX frames_by_event ON frames (event, moment, sort, position) WHERE event IS NOT NULL;
CREATE INDEX stale_frames ON frames (line, moment, sort, position) WHERE stale;
CREATE INDEX new_frames ON frames (place) WHERE is_news;
CREATE INDEX uncopied_frames ON frames (place) WHERE uncopied;
CREATE INDEX unsettled_frames ON frames (model_verdict, width, height)
    WHERE model_verdict IN ('unsure', 'skipped');

CREATE TABLE descriptors (frame INTEGER PRIMARY KEY REFERENCES frames ON DELETE CASCADE, descriptor BLOB);

-- `told` is 1 once the user has heard that it began, and 2 once they have heard that it ended.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT, number INTEGER, moment REAL, sort BLOB, position INTEGER,
    start TEXT, "end" TEXT, frames INTEGER, best INTEGER, best_frame TEXT, score REAL, object_class TEXT,
    kind TEXT, kind_source TEXT, kind_confidence REAL, count INTEGER, file TEXT, start_offset REAL,
    end_offset REAL, gap REAL, is_open INTEGER, told INTEGER, has_alerted INTEGER);
CREATE INDEX events_by_time ON events (moment, sort, position);
CREATE INDEX events_by_score ON events (score);
CREATE INDEX unfinished_events ON events (moment) WHERE told = 1;

-- Labels and guesses are of contents, so they outlast the rows of their frames.
CREATE TABLE labels (
    content TEXT, position INTEGER, label TEXT, object_class TEXT, kind TEXT, count INTEGER, change INTEGER,
    PRIMARY KEY (content, position)) WITHOUT ROWID;
CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT, source TEXT);
CREATE TABLE history (
    content TEXT, position INTEGER, label TEXT, object_class TEXT, kind TEXT, count INTEGER, change INTEGER,
    earlier INTEGER, PRIMARY KEY (content, position, change)) WITHOUT ROWID;
CREATE INDEX history_by_change ON history (change);
CREATE TABLE guesses (
    content TEXT, position INTEGER, kind TEXT, confidence REAL,
    PRIMARY KEY (content, position)) WITHOUT ROWID;

-- A copy of a whole file has the position -1. One that was there already is not `ours` to remove.
CREATE TABLE copies (
    file INTEGER REFERENCES files ON DELETE CASCADE, position INTEGER, folder BLOB, path BLOB, content TEXT,
    is_ours INTEGER, PRIMARY KEY (file, position, folder)) WITHOUT ROWID;
-- Masks and overlays. `due` is 'place' for one that is still staged, and 'remove' for one that is stale.
CREATE TABLE outputs (path TEXT PRIMARY KEY, frame INTEGER, due TEXT) WITHOUT ROWID;
CREATE INDEX outputs_by_frame ON outputs (frame);
CREATE INDEX due_outputs ON outputs (due) WHERE due IS NOT NULL;
-- Where in the tables' files the rows from `since` on begin, so that the rows before need not be worked out.
CREATE TABLE bookmarks (name TEXT, since REAL, offsets TEXT, PRIMARY KEY (name, since)) WITHOUT ROWID;
-- Hashes of what `update` had handled in formats 1 and 2.
CREATE TABLE ledger (key INTEGER PRIMARY KEY);

CREATE TABLE deployments (
    camera TEXT, start TEXT, "end" TEXT, latitude REAL, longitude REAL, timezone TEXT, clock_offset REAL,
    station TEXT, folder TEXT);
CREATE TABLE sample (camera TEXT, position INTEGER, frame INTEGER, PRIMARY KEY (camera, position));

-- Triggers keep the counts, and the first `place` of frames and `moment` of events that the tables lack.
CREATE TABLE counts (name TEXT PRIMARY KEY, count INTEGER) WITHOUT ROWID;
CREATE TABLE unpublished (name TEXT PRIMARY KEY, since REAL, writing REAL) WITHOUT ROWID;
INSERT INTO unpublished VALUES ('frames', -9e999, 9e999), ('events', -9e999, 9e999);
CREATE TRIGGER frame_added AFTER INSERT ON frames BEGIN {add_frame} END;
CREATE TRIGGER frame_dropped AFTER DELETE ON frames BEGIN
    {drop_frame} UPDATE outputs SET due = 'remove' WHERE frame = old.id; END;
CREATE TRIGGER frame_changed AFTER UPDATE OF place, frame, verdict ON frames
    BEGIN {drop_frame} {add_frame} END;
CREATE TRIGGER event_added AFTER INSERT ON events BEGIN {add_event} END;
CREATE TRIGGER event_dropped AFTER DELETE ON events BEGIN {drop_event} END;
CREATE TRIGGER event_changed AFTER UPDATE OF moment ON events BEGIN {drop_event} {add_event} END;
"""

_FORMAT_4 = """
-- `judged_by` stands for the detector and the settings. `tried_by` is that of a later attempt that failed.
ALTER TABLE frames ADD COLUMN judged_by TEXT DEFAULT '';
ALTER TABLE frames ADD COLUMN tried_by TEXT DEFAULT '';
CREATE INDEX frames_by_settings ON frames (judged_by) WHERE model_verdict != 'unreadable';
-- A copy's `stamp` is from when it was last found to be sound. A file's now covers more than size and date.
ALTER TABLE copies ADD COLUMN stamp INTEGER;
-- What `content` was before the file was first retagged or grew. Exports' ids are made of it.
ALTER TABLE files ADD COLUMN first_content TEXT;
CREATE INDEX files_by_first_content ON files (first_content) WHERE first_content IS NOT NULL;
CREATE INDEX files_by_digest ON files (digest);
INSERT INTO notes SELECT 'has_older_files', 'true' FROM files LIMIT 1;
-- `offsets` now holds each table's size and checksum at that row.
DELETE FROM bookmarks;
"""
_AREAS = (labels, tracks, survey_queries, review_queries)


def _counted(table: str, row: str, sign: str) -> str:
    names = (
        f"{row}.verdict, CASE WHEN {row}.has_objects THEN 'with_objects' END"
        if table == "frames"
        else "'events'"
    )
    order = f"{row}.{'place' if table == 'frames' else 'moment'}"
    return f"""UPDATE counts SET count = count {sign} 1 WHERE name IN ({names});
        UPDATE unpublished SET since = {order} WHERE name = '{table}' AND since > {order};"""


MIGRATIONS = {
    3: _FORMAT_3.format(
        add_frame=_counted("frames", "new", "+"),
        drop_frame=_counted("frames", "old", "-"),
        add_event=_counted("events", "new", "+"),
        drop_event=_counted("events", "old", "-"),
    )
    + "".join(f"INSERT INTO counts VALUES ('{name}', 0);" for name in (*Verdict, "with_objects", "events")),
    4: _FORMAT_4 + "".join(getattr(area, "FORMAT_4", "") for area in _AREAS),
}
"""By the format that each leads to. Formats 1 and 2 had no catalogue, and are read by `from_tables`."""
