"""What follows from the frames, the lesson and the labels: verdicts, then events, tracks and kinds.

All of it depends on those rows alone. Whoever changes a row marks its frame `stale`, and calls `derive` in
the same transaction. A timeline falls into stretches that no event crosses, and `derive` works out only the
stretches that hold a stale frame.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rpca_cli.core.records import Blob, Verdict, class_of
from rpca_cli.core.sequence.cadence import WINDOW, Pace, Span, paces
from rpca_cli.core.sequence.events import Mark, Stretch, follow, stretches
from rpca_cli.core.sequence.tracking import Followed
from rpca_cli.results.catalogue import event_kinds, tracks
from rpca_cli.results.catalogue.database import IN_TIME, Catalogue
from rpca_cli.results.catalogue.label_rows import LABEL_COLUMNS, decode_kinds, given_label
from rpca_cli.results.catalogue.rows import KEPT, KEPT_WITH_EVENTS, decode_blobs, decode_path, file_name
from rpca_cli.results.catalogue.subjects import Facts, Subjects

LABELLED = {"occupied": Verdict.OBJECTS, "empty": Verdict.EMPTY, "unsure": Verdict.UNSURE}
_TEACHABLE = (Verdict.EMPTY, Verdict.OBJECTS, Verdict.UNSURE)
_FACTS = f"""SELECT frames.*, files.root, files.path, files.gap, files.by_clock, files.anchor,
    files.ended - files.length + coalesce(frames.offset, 0) AS seconds,
    {LABEL_COLUMNS}, guesses.kinds AS guesses, coalesce(clicks.boxes, taught_boxes) AS corrected
    FROM frames JOIN files ON files.id = frames.file
    LEFT JOIN labels ON labels.content = files.content AND labels.position = frames.position
    LEFT JOIN clicks ON clicks.content = files.content AND clicks.position = frames.position
    LEFT JOIN guesses ON guesses.content = files.content AND guesses.position = frames.position"""
_ORDER = ", ".join(IN_TIME)
_BACKWARDS = " DESC, ".join(IN_TIME) + " DESC"
# All of an event's rows stay in memory until it ends, which can take hours of video. So these cells, which
# are not needed again, are dropped from them.
_SPENT = {
    *("boxes", "near_misses", "taught_boxes", "corrected", "taught", "taught_score", "model_verdict"),
    *("model_score", "is_blank", "is_news", "name", "folded_name", "reason", "judged_by", "time_source"),
    *("timestamp", "place", "line", "given_label", "given_kinds", "given_columns"),
    *("taught_kind", "taught_confidence"),
}
_AT_ONCE = 500
_AS_SURE = 0.05


def derive(catalogue: Catalogue) -> None:
    _pace_stale_files(catalogue)
    gap, collects = catalogue.notes.event_gap, bool(catalogue.notes.collect)
    before, after = set[int](), set[int]()
    first_stale = f"SELECT line, {_ORDER} FROM frames WHERE stale ORDER BY line, {_ORDER} LIMIT 1"
    has_changed = False
    while stale := catalogue.select(first_stale):
        has_changed, unsaved = True, list[tuple[Facts, int, bool]]()
        for stretch, facts in _stretches_around(catalogue, stale[0], gap):
            before.update(one.row["event"] for one in facts.values())
            for group in stretch.events:
                members = [facts[id] for id in group.members]
                after.add(_save_event(catalogue, members, stretch.followed, group.is_open, after))
            unsaved += _with_bursts(stretch, facts)
            if len(unsaved) >= _AT_ONCE:
                _save_frames(catalogue, unsaved, collects)
                unsaved = []
        _save_frames(catalogue, unsaved, collects)
    catalogue.execute_many("DELETE FROM events WHERE id = ?", zip(before - after))
    if has_changed:
        catalogue.notes.revision += 1


def derive_as_numbered(catalogue: Catalogue, numbers: Mapping[int, int | None]) -> None:
    """Derive rows that were read from tables, keeping their events. `numbers` has each frame's, by id."""
    _pace_stale_files(catalogue)
    facts = list(map(_facts, catalogue.paged(_FACTS, "frames", IN_TIME)))
    events = defaultdict(list)
    for one in facts:
        events[numbers[one.row["id"]]].append(one)
    last, starts = max(filter(None, events), default=0), set()
    for number, members in events.items():
        if number and any(one.cells["has_objects"] for one in members):
            catalogue.insert("events", {"id": number, "number": number, "told": 0, "has_alerted": 0})
            _save_as_grouped(catalogue, number, members, number == last)
            starts.add(members[0].row["id"])
    _save_frames(catalogue, [(one, one.row["id"], one.row["id"] in starts) for one in facts], False)


def track_stored_events(catalogue: Catalogue) -> None:
    """Work out the tracks of the events that have none yet, without changing which frames they have."""
    for id, is_open in catalogue.select("SELECT id, is_open FROM events WHERE individuals IS NULL"):
        members = list(map(_facts, catalogue.paged(_FACTS, "frames", IN_TIME, "frames.event = ?", id)))
        if any(one.cells["has_objects"] for one in members):
            _save_as_grouped(catalogue, id, members, is_open)
            _save_frames(
                catalogue, [(one, one.row["burst"], one.row["starts_stretch"]) for one in members], False
            )


def _save_as_grouped(catalogue: Catalogue, id: int, members: Sequence[Facts], is_open: bool) -> None:
    for one in members:
        one.row["event"] = one.row["event"] or id
    _save_event(catalogue, members, follow(_mark(*one) for one in members), is_open, set())


def _pace_stale_files(catalogue: Catalogue) -> None:
    while file := catalogue.select("SELECT * FROM files WHERE stale ORDER BY line, ended, sort, id LIMIT 1"):
        _pace(catalogue, file[0])


def _pace(catalogue: Catalogue, first: sqlite3.Row) -> None:
    """Work out the camera's pace at this file and at the later ones that it affects.

    Their frames then get their moments on the timeline, and become stale.
    """
    line, near = first["line"], "SELECT * FROM files WHERE line = ? AND (ended, sort, id)"
    key = line, first["ended"], first["sort"], first["id"]
    backwards = f"{near} < (?, ?, ?) ORDER BY ended DESC, sort DESC, id DESC LIMIT {WINDOW + 1}"
    before = catalogue.select(backwards, *key)
    later = catalogue.select(f"{near} >= (?, ?, ?) ORDER BY ended, sort, id LIMIT {4 * WINDOW}", *key)
    known = _pace_of(before[0]) if len(before) > WINDOW else None
    files = [*reversed(before[:WINDOW]), *later]
    spans = [Span(file["ended"], file["length"], file["frames"]) for file in files]
    is_unsettled, paced = False, {}
    for file, pace in zip(
        files[WINDOW if known else 0 :], paces(spans, first["is_timed"], known), strict=True
    ):
        is_unsettled = pace != _pace_of(file)
        if is_unsettled or file["stale"]:
            paced[file["id"]] = {**pace._asdict(), "stale": 0}
    catalogue.update_many("files", paced)
    catalogue.execute_many(
        """UPDATE frames SET stale = 1, (line, sort, moment) = (SELECT line, sort,
            CASE WHEN is_timed THEN ended - length + coalesce(frames.offset, 0) ELSE anchor END
            FROM files WHERE id = ?1) WHERE file = ?1""",
        zip(paced),
    )
    if len(later) == 4 * WINDOW and (is_unsettled or any(file["stale"] for file in later[-WINDOW:])):
        beyond = f"SELECT id FROM ({near} > (?, ?, ?) ORDER BY ended, sort, id LIMIT 1)"
        last = (later[-1][column] for column in ("ended", "sort", "id"))
        catalogue.execute(f"UPDATE files SET stale = 1 WHERE id IN ({beyond})", line, *last)


def _pace_of(row: sqlite3.Row | Mapping[str, Any]) -> Pace:
    return Pace(row["gap"], bool(row["by_clock"]), row["anchor"])


def _stretches_around(
    catalogue: Catalogue, stale: sqlite3.Row, gap: float | None
) -> Iterator[tuple[Stretch, dict[int, Facts]]]:
    """Group the timeline anew around a stale frame, and stop at the first stretch that is unaffected."""
    earlier = f"SELECT {_ORDER} FROM frames WHERE line = ? AND ({_ORDER}) < (?, ?, ?, ?) AND starts_stretch"
    start = next(map(tuple, catalogue.select(f"{earlier} ORDER BY {_BACKWARDS} LIMIT 1", *stale)), ())
    facts: dict[int, Facts] = {}

    def marks() -> Iterator[Mark]:
        for row in catalogue.paged(_FACTS, "frames", IN_TIME, "frames.line = ?", stale["line"], start=start):
            facts[row["id"]] = one = _facts(row)
            yield _mark(*one)

    for stretch in stretches(marks(), gap):
        yield stretch, {id: facts.pop(id) for burst in stretch.bursts for id in burst}
        following = stretch.following and facts[stretch.following.id].row
        if following and following["starts_stretch"] and not following["stale"]:
            return


def _facts(stored: sqlite3.Row) -> Facts:
    """Decode a frame's row, and work out the cells that depend on no other frame."""
    row = dict(zip(stored.keys(), stored, strict=True))
    row["given"] = given = given_label(row)
    boxes = row["boxes"] if row["corrected"] is None else row["corrected"]
    blobs, unlabelled = given.classed(decode_blobs(boxes)), row["model_verdict"]
    if row["taught"] is not None and unlabelled in _TEACHABLE:
        unlabelled = Verdict.OBJECTS if row["taught"] else Verdict.EMPTY
    is_corrected = row["corrected"] is not None and unlabelled in _TEACHABLE
    verdict = (Verdict.OBJECTS if boxes else Verdict.EMPTY) if is_corrected else unlabelled
    verdict = LABELLED.get(row["given_label"], verdict)
    has_objects = verdict == Verdict.OBJECTS or bool(boxes and verdict not in _TEACHABLE)
    is_kept = verdict != Verdict.EMPTY and (verdict in _TEACHABLE or not row["is_blank"])
    found = class_of(blobs) if verdict != Verdict.EMPTY else ""
    cells = {
        "verdict": verdict,
        "unlabelled_verdict": unlabelled,
        "score": row["model_score"] if row["taught_score"] is None else row["taught_score"],
        "has_objects": has_objects,
        "wanted": KEPT if is_kept else 0,
        "event": None,
        "objects": "",
        "shown_boxes": row["corrected"],
        "object_class": row["given_class"] or found,
        "label": given.label,
        **event_kinds.own_cells(given),
    }
    return Facts({column: value for column, value in row.items() if column not in _SPENT}, blobs, cells)


def _mark(row: dict[str, Any], blobs: Sequence[Blob], cells: dict[str, Any]) -> Mark:
    """What grouping into events needs to know of a frame. The thumbnail is moved out of the row."""
    width, height = row["width"] or 1, row["height"] or 1
    boxes = [
        (blob.x / width, blob.y / height, (blob.width or 1) / width, (blob.height or 1) / height)
        for blob in (blobs if cells["has_objects"] else ())
    ]
    seen = cells["has_objects"], cells["verdict"] == Verdict.EMPTY, boxes, row.pop("thumbnail")
    return Mark(row["id"], row["seconds"], _pace_of(row), *seen, row["file"], row["offset"] is not None)


def _best_of(sightings: Sequence[Facts]) -> Facts:
    """An event's best frame. Of the surest ones, it prefers a whole object, and then the largest mask."""
    least = max(one.cells["score"] for one in sightings) - _AS_SURE

    def merit(frame: Facts) -> tuple[bool, float, float]:
        row, box = frame.row, max(frame.blobs, key=lambda blob: blob.area, default=None)
        right, bottom = (row["width"] or 0) - 2, (row["height"] or 0) - 2
        is_whole = (
            box and min(box.x - 2, box.y - 2, right - box.x - box.width, bottom - box.y - box.height) > 0
        )
        return bool(is_whole), round(row["outlier_fraction"], 6), round(frame.cells["score"], 4)

    return max((one for one in sightings if one.cells["score"] >= least), key=merit)


def _event_cells(sightings: Sequence[Facts], subjects: Subjects) -> dict[str, Any]:
    """The row of an event, from its frames with objects. Those that have no kind are given the event's."""
    first, last = sightings[0].row, sightings[-1].row
    best = _best_of(sightings)
    evidence = [
        event_kinds.KindClues(
            row["given"],
            None if row["guesses"] is None else decode_kinds(row["guesses"]),
            cells["object_class"],
        )
        for row, _, cells in sightings
    ]
    kinds, kinds_of_each = event_kinds.event_cells(evidence, bool(first["by_clock"]))
    for one, cells in zip(sightings, kinds_of_each, strict=True):
        one.cells.update(cells)
    subjects.give_kinds()
    is_in_video = first["offset"] is not None
    return {
        **{column: first[column] for column in ("moment", "sort", "position", "gap")},
        "start": first["time"],
        "end": last["time"],
        "frames": len(sightings),
        "best": best.row["id"],
        "best_frame": best.row["frame"],
        "score": max(one.cells["score"] for one in sightings),
        "object_class": subjects.object_class,
        **kinds,
        "individuals": len(subjects.individuals) or 1,
        "tracks": len(subjects.tracks),
        "file": file_name(decode_path(first["root"]), decode_path(first["path"])) if is_in_video else "",
        "start_offset": first["offset"],
        "end_offset": first["offset"] + max(last["seconds"] - first["seconds"], 0) if is_in_video else None,
    }


def _save_event(
    catalogue: Catalogue,
    members: Sequence[Facts],
    followed: Mapping[int, Followed],
    is_open: bool,
    taken: set[int],
) -> int:
    """Store an event with its tracks, and return its id.

    It keeps the id of an event that its frames were in before, unless that is `taken`. If the user was told
    of any of those events, they are not told again.
    """
    subjects = Subjects(members, followed)
    sightings = [one for one in members if one.cells["has_objects"]]
    ids = dict.fromkeys(one.row["event"] for one in sightings if one.row["event"])
    earlier = [row for id in ids for row in catalogue.select("SELECT * FROM events WHERE id = ?", id)]
    cells = _event_cells(sightings, subjects) | {"is_open": is_open}
    cells |= {flag: max((row[flag] for row in earlier), default=0) for flag in ("told", "has_alerted")}
    if stored := next((row for row in earlier if row["id"] not in taken), None):
        id = stored["id"]
        if any(stored[column] != value for column, value in cells.items()):
            catalogue.update_many("events", {id: cells})
    else:
        # Until `renumber`, a number that no other event has.
        id = catalogue.insert("events", cells)
        catalogue.update_many("events", {id: {"number": id}})
    tracks.replace_rows(catalogue, "tracks", id, list(subjects.track_rows()))
    tracks.replace_rows(catalogue, "tallies", id, subjects.tallies(cells))
    _join(members, id)
    return id


def _join(members: Sequence[Facts], event: int) -> None:
    for *_, cells in members:
        if cells["verdict"] not in (Verdict.SKIPPED, Verdict.UNREADABLE):
            cells.update(event=event, wanted=max(cells["wanted"], KEPT_WITH_EVENTS))


def _with_bursts(stretch: Stretch, facts: Mapping[int, Facts]) -> Iterator[tuple[Facts, int, bool]]:
    """Each frame, the first of its burst, and whether it starts the stretch. A burst is wanted as a whole."""
    for burst in stretch.bursts:
        is_kept = any(facts[id].cells["wanted"] == KEPT for id in burst)
        for id in burst:
            facts[id].cells["wanted"] = max(facts[id].cells["wanted"], KEPT_WITH_EVENTS * is_kept)
            yield facts[id], burst[0], id == stretch.bursts[0][0]


def _save_frames(catalogue: Catalogue, frames: Sequence[tuple[Facts, int, bool]], collects: bool) -> None:
    """Store what `_with_bursts` gives. Unchanged rows are not written, as that would outdate the tables."""
    changed, regrouped = {}, {}
    for (row, _, cells), burst, starts in frames:
        grouping = {"stale": 0, "burst": burst, "starts_stretch": int(starts)}
        if not cells.items() <= row.items():
            uncopied = row["uncopied"] or (collects and row["wanted"] != cells["wanted"])
            changed[row["id"]] = cells | grouping | {"uncopied": int(uncopied)}
        elif not grouping.items() <= row.items():
            regrouped[row["id"]] = grouping
    catalogue.update_many("frames", changed)
    catalogue.update_many("frames", regrouped)


def renumber(catalogue: Catalogue) -> None:
    """Number the events and tracks in order of time. `derive` does not, as one label may shift them all."""
    since = catalogue.value("SELECT since FROM unpublished WHERE name = 'events'")
    last = f"SELECT number, tracks_before + tracks FROM events WHERE moment < ? ORDER BY {_BACKWARDS} LIMIT 1"
    number, before = next(map(tuple, catalogue.select(last, since)), (0, 0))
    for event in catalogue.paged("SELECT * FROM events", "events", IN_TIME, start=(since, b"", -1, 0)):
        number += 1
        if (number, before) != (event["number"], event["tracks_before"]):
            catalogue.update_many("events", {event["id"]: {"number": number, "tracks_before": before}})
            catalogue.execute(
                "UPDATE unpublished SET since = min(since, (SELECT min(place) FROM frames WHERE event = ?)) "
                "WHERE name = 'frames'",
                event["id"],
            )
        before += event["tracks"]
