from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rpca_cli.core.records import Blob, FrameResult, Verdict
from rpca_cli.core.sequence import cadence
from rpca_cli.core.sequence.cadence import default_gap
from rpca_cli.core.sequence.thumbnails import thumbnail_of
from rpca_cli.results.catalogue import Catalogue, Label, labels
from rpca_cli.results.catalogue.derive import derive, renumber
from tests.judged import enter

PARKED = Blob(0, 500, 40, 30, 1200, 0.9)


def table(marks, seconds, source="name", frame="f{}.jpg"):
    """A row for each mark: . is empty, x obstructed, # a moving thing, P a parked one, and B both."""
    rows = []
    for number, (mark, second) in enumerate(zip(marks, seconds, strict=False)):
        moving = Blob(20 * number, 0, 10, 10, 100, 0.9)
        blobs = {"#": (moving,), "P": (PARKED,), "B": (PARKED, moving)}.get(mark, ())
        verdict = {".": Verdict.EMPTY, "x": Verdict.OBSTRUCTED}.get(mark, Verdict.OBJECTS)
        time = (datetime(2025, 6, 1) + timedelta(seconds=second)).isoformat()
        rows.append(
            FrameResult(frame.format(number), str(number), time, verdict, 0, 0.9, blobs, time_source=source)
        )
    return rows


def find_events(rows, gap=None, groups=None):
    """The rows with their events, and the events. `groups` has the rows that arrive together, by index."""
    catalogue = Catalogue.empty(Path())
    catalogue.notes.event_gap = gap
    for group in groups or [range(len(rows))]:
        with catalogue.writing():
            for index in group:
                enter(catalogue, replace(rows[index], width=800, height=600))
            derive(catalogue)
    renumber(catalogue)
    return sorted(catalogue.frames(), key=lambda row: int(row.name)), list(catalogue.events())


def numbers(rows, gap=None):
    return "".join(str(row.event or ".") for row in find_events(rows, gap)[0])


def every(seconds):
    return [seconds * number for number in range(40)]


@pytest.mark.parametrize(
    "intervals, gap",
    [
        ([0.04] * 50, 2),
        ([0, 0, 0, 1] * 9, 2),
        ([600, 601, 599, 1200, 600], 900),
        (([60] * 480 + [57600]) * 3, 90),
        (([1] * 9 + [4000]) * 5, 120),
        ([70, 4000, 200, 900, 15000, 330], 120),
        ([600, 1500, 700, 900, 1300] * 4, 1500),
        ([600], 120),
        ([172_800] * 3, 120),
    ],
    ids=[
        "video",
        "whole seconds",
        "timed",
        "timed by day",
        "bursts",
        "single shots",
        "uneven",
        "two frames",
        "a week",
    ],
)
def test_the_default_gap(intervals, gap):
    assert default_gap(intervals) == gap


def test_visits_between_a_daily_control_frame_are_events_of_their_own():
    visits = [20 * 86_400 + 3600 * hour + second for hour in (1, 4, 23) for second in range(2)]
    seconds = sorted([*every(86_400), *visits])
    rows = table(["#" if second in visits else "." for second in seconds], seconds)
    assert numbers(rows).strip(".") == "112233"


def test_a_camera_that_changes_from_triggers_to_a_steady_rate_gets_that_rates_gap():
    bursts = [5000 * burst + second for burst in range(10) for second in range(3)]
    rows = table("." * 44 + "###", [*bursts, *(60_000 + second for second in every(600))])
    assert numbers(rows).strip(".") == "111"


def test_untimed_frames_of_daily_files_are_parted_by_empty_ones():
    days = [table("#.#", [86_400 * day] * 3, "order", f"{day}.tlv#{{}}") for day in range(5)]
    rows = [replace(row, name=str(at)) for at, row in enumerate(row for day in days for row in day)]
    assert numbers(rows[:12]) == "1.23.45.67.8"


def test_empty_and_obstructed_frames_within_an_event_belong_to_it():
    rows = table(".#.x#.#", [0, 1, 2, 3, 60, 61, 5000])
    assert numbers(rows) == ".1111.2"
    assert numbers(rows, gap=10) == ".1..2.3"
    first, _ = find_events(rows)[1]
    assert (first.start, first.end, first.frames) == (rows[1].time, rows[4].time, 2)


def test_events_follow_time_and_not_the_order_of_names():
    assert numbers(table("####", [9000, 0, 9001, 1])) == "2121"


def test_a_verdict_hides_no_object():
    rows = table("..", [0, 1])
    rows[1] = FrameResult("f", "1", rows[1].time, Verdict.CAMERA_MOVED, blobs=(PARKED,), time_source="name")
    assert numbers(rows) == ".1"


@pytest.mark.parametrize("seconds", [[0] * 7, [0, 0, 1, 1, 2, 2, 3], [9, 3, 4, 2, 7, 1, 3]])
def test_times_of_copying_give_way_to_the_order(seconds):
    assert numbers(table("##.#x#.", seconds, "modified")) == "11.222."


def test_modification_times_count_where_they_cannot_be_those_of_copying():
    assert numbers(table("#.#..#", every(60), "modified"), gap=150) == "111..2"
    assert numbers(table("######", [0, 0, 1, 9000, 9000, 9001], "modified")) == "111222"


def test_a_clip_is_timed_within_itself_and_a_plain_stack_is_not():
    rows = table("#.#.....#", every(0.5), "modified", "a.mp4#{}")
    assert numbers([replace(row, offset=at / 2) for at, row in enumerate(rows)]) == "111.....2"
    assert numbers(table("#.##", [0] * 4, "order", "{}")) == "1.22"


def test_a_parked_thing_starts_no_event_after_a_night_or_a_miss():
    assert numbers(table("#PPPPP", [0, 40, 120, 40000, 40010, 90000])) == "111111"
    assert numbers(table("PPPP..PP", every(600))) == "1111..11"


def test_a_visitor_beside_a_parked_thing_starts_an_event():
    assert numbers(table("PPPPBBP", every(600))) == "1111222"


def test_a_visitor_who_rests_and_moves_on_is_one_event():
    assert numbers(table("#PPPPPP##", every(600))) == "111111111"


def test_a_second_visit_to_the_same_spot_is_a_second_event():
    assert numbers(table("PP.PP", [0, 1, 2, 9000, 9001])) == "11.22"
    assert numbers(table("PPPPPP", [0, 1, 2, 86400, 86401, 86402])) == "111222"


def test_walkers_who_are_caught_at_one_spot_are_not_a_thing_that_stands_there():
    rows = zip(table("PPP", [0, 360, 6000]), (0, 4, 2), strict=True)
    assert numbers([replace(row, blobs=(replace(PARKED, x=x),)) for row, x in rows]) == "123"


def test_an_animals_kind_does_not_pass_to_a_vehicle_in_its_event():
    catalogue, classes = Catalogue.empty(Path()), ("animal", "animal", "other", "vehicle")
    with catalogue.writing():
        for row, found in zip(table("####", every(10)), classes, strict=True):
            enter(catalogue, replace(row, blobs=(replace(row.blobs[0], object_class=found),)))
        derive(catalogue)
    labels.store(catalogue, {next(catalogue.frames()).key: Label("occupied", kinds=(("fox", None),))}, "test")
    assert [row.kind for row in catalogue.frames()] == ["fox", "fox", "fox", ""]


def test_a_visitor_in_front_of_a_parked_thing_starts_an_event_and_a_change_of_light_does_not():
    van = np.full((600, 800), 100, np.uint8)
    van[500:530, :40] = 240
    visitor = van.copy()
    visitor[500:530, :25] = 20
    rows = zip(table("PPPPPP", every(600)), [van, van, van, van // 2, van, visitor], strict=True)
    assert numbers([replace(row, thumbnail=thumbnail_of(pixels)) for row, pixels in rows]) == "111112"


STEPS = st.tuples(st.sampled_from(".x#PB"), st.sampled_from([0, 1, 50, 700, 90000]), st.integers(0, 5))


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(STEPS, max_size=30), st.sampled_from([None, 100]), st.sampled_from(["name", "modified"]))
def test_any_order_and_grouping_of_arrivals_gives_the_same_events(steps, gap, source):
    seconds = [sum(step[1] for step in steps[: count + 1]) for count in range(len(steps))]
    rows = table([step[0] for step in steps], seconds, source)
    groups = [[at for at, step in enumerate(steps) if step[2] == run] for run in range(6)]

    def outcome(*arrivals):
        frames, events = find_events(rows, gap, *arrivals)
        described = [
            (event.number, event.start, event.end, event.frames, event.best_frame) for event in events
        ]
        return [(row.event, row.wanted) for row in frames], described

    # A short window, so that these few frames are more than it holds.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cadence, "WINDOW", 4)
        patch.setattr("rpca_cli.results.catalogue.derive.WINDOW", 4)
        assert outcome(groups) == outcome()
