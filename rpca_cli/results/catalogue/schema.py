"""The catalogue's tables. A later format adds its statements to `MIGRATIONS`, and changes none here."""

from rpca_cli.core.records import Verdict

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

_SYNC_4 = """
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
_GIVEN_4 = """
UPDATE {0} SET kind = CASE WHEN kind != '' OR count THEN json_array(json_array(kind, count)) ELSE '[]' END,
    count = 0;
ALTER TABLE {0} RENAME COLUMN kind TO kinds;
ALTER TABLE {0} RENAME COLUMN count TO nobody;
ALTER TABLE {0} ADD COLUMN columns TEXT DEFAULT '{{}}';
"""
_DERIVED_4 = """
ALTER TABLE {0} ADD COLUMN kinds TEXT DEFAULT '';
UPDATE {0} SET kinds = json_array(json_array(kind, count, kind_source, kind_confidence,
    json(CASE WHEN kind_source = 'label' OR {1} THEN 'true' ELSE 'false' END), json_array()))
    WHERE kind != '';
"""
_IN_NAMED_EVENT = """(SELECT by_clock FROM files WHERE id = frames.file)
    AND (SELECT kind = frames.kind AND kind_source = 'label' FROM events WHERE id = frames.event)"""
_LABELS_4 = f"""
-- Every kind in the order of its first use, and every heading of the user's columns.
CREATE TABLE kinds (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
INSERT INTO kinds (name) SELECT kind FROM history JOIN labels USING (content, position, kind)
    WHERE kind != '' GROUP BY kind ORDER BY min(history.change), kind;
CREATE TABLE headings (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
ALTER TABLE changes ADD COLUMN renamed TEXT;
{_GIVEN_4.format("labels")} {_GIVEN_4.format("history")}
{_DERIVED_4.format("frames", _IN_NAMED_EVENT)} {_DERIVED_4.format("events", "0")}

-- `kinds` has the guesses that are sure enough to show, and `kind` the likeliest, however unsure.
-- One `is_revisable` if the classifier made it, and can make it again.
ALTER TABLE guesses ADD COLUMN source TEXT DEFAULT 'categorise';
ALTER TABLE guesses ADD COLUMN kinds TEXT;
ALTER TABLE guesses ADD COLUMN is_revisable INTEGER DEFAULT 0;
REPLACE INTO guesses SELECT content, position, taught_kind, taught_confidence, 'learnt', '', 1
    FROM frames JOIN files ON files.id = frames.file WHERE taught_kind != '';
UPDATE guesses
    SET kinds = json_array(json_array(kind, NULL, source, confidence, json('false'), json_array()));

-- What `categorise` was told a kind looks like, by a phrase or by another survey's examples.
CREATE TABLE remembered (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, phrase TEXT, features BLOB, width INTEGER, network TEXT,
    classes TEXT);
-- The classifier as it was last learnt. The events of the frames up to the id `seen` have its guesses.
CREATE TABLE guesser (classifier BLOB, about TEXT, seen INTEGER);
INSERT INTO guesser VALUES (x'', '', 0);
CREATE TRIGGER boxes_changed AFTER UPDATE OF boxes ON frames WHEN new.boxes IS NOT old.boxes
    BEGIN UPDATE guesser SET seen = old.id - 1 WHERE seen >= old.id; END;
-- A table that was saved earlier may hold these, and `label` must not take them for the user's word.
CREATE TABLE past_guesses (
    frame INTEGER REFERENCES frames ON DELETE CASCADE, kind TEXT, PRIMARY KEY (frame, kind)) WITHOUT ROWID;
CREATE TRIGGER guess_changed AFTER UPDATE OF kind ON frames
    WHEN old.kind_source NOT IN ('', 'label') AND new.kind IS NOT old.kind
    BEGIN INSERT OR IGNORE INTO past_guesses VALUES (old.id, old.kind); END;
-- What a network saw in a frame's objects. It holds while the frame has those `boxes`.
CREATE TABLE crops (
    content TEXT, position INTEGER, network TEXT, boxes TEXT, features BLOB,
    PRIMARY KEY (content, position, network));
"""
_TRACKS_4 = """
-- `objects` has each box's track within the event, class and kind. A track's number is its event's
-- `tracks_before` plus its `ordinal`. An event has no `individuals` until its frames are tracked.
ALTER TABLE frames ADD COLUMN objects TEXT DEFAULT '';
ALTER TABLE events ADD COLUMN individuals INTEGER;
ALTER TABLE events ADD COLUMN tracks INTEGER DEFAULT 0;
ALTER TABLE events ADD COLUMN tracks_before INTEGER DEFAULT 0;
CREATE TABLE tracks (
    event INTEGER REFERENCES events ON DELETE CASCADE, ordinal INTEGER, object_class TEXT, kind TEXT,
    start TEXT, "end" TEXT, frames INTEGER, first_frame TEXT, last_frame TEXT, points BLOB,
    PRIMARY KEY (event, ordinal));
-- An event's individuals by class and kind, or the user's counts. `frame` is the first that shows them.
CREATE TABLE tallies (
    event INTEGER REFERENCES events ON DELETE CASCADE, frame TEXT, time TEXT, object_class TEXT, kind TEXT,
    count INTEGER);
CREATE INDEX tallies_by_event ON tallies (event);
-- A frame's objects are the detector's `boxes`, unless a lesson has `taught_boxes` or the user has clicked.
-- Then `shown_boxes` has them. `offered` are those that the frame had before its first click.
ALTER TABLE frames ADD COLUMN taught_boxes TEXT;
ALTER TABLE frames ADD COLUMN shown_boxes TEXT;
CREATE TABLE clicks (
    content TEXT, position INTEGER, clicks TEXT, offered TEXT, boxes TEXT, PRIMARY KEY (content, position));
"""
_SURVEY_4 = """
ALTER TABLE deployments ADD COLUMN summer_time INTEGER DEFAULT 0;
-- The key of one frame from each pause that the user counts as effort after all.
CREATE TABLE overruled_pauses (key TEXT PRIMARY KEY) WITHOUT ROWID;
"""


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
    4: _SYNC_4 + _LABELS_4 + _TRACKS_4 + _SURVEY_4,
}
"""By the format that each leads to. Formats 1 and 2 had no catalogue, and are read by `migration`."""
