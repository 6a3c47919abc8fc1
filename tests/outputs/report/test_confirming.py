"""Giving events their kinds and counts, in a browser against the real server."""

import re
import threading
from urllib.parse import urlsplit

import numpy as np
import pytest

from benchmarks.review_keys import User, wrong_events
from benchmarks.review_speed import made_up_places
from rpca_cli.core.records import Blob
from rpca_cli.results.catalogue import Label, Results, labels
from rpca_cli.results.catalogue.label_rows import Kind
from rpca_cli.workflows.review import reviewing
from tests.judged import change_rows, frames_of, survey_folder
from tests.outputs.report.browsing import (
    close_viewer,
    expect,
    given,
    go,
    kinds,
    named,
    names,
    press,
    saved,
    store,
    texts,
    type_kind,
)

SIGHTINGS = [row for row in range(84) if row % 3 < 2]


def classed(object_class, x=2, y=2, side=8):
    return {"blobs": (Blob(x, y, side, side, side * side, 0.9, object_class),)}


def open_first_event(open_review, card):
    page = open_review(card, "events")
    page.select_option("#order", "time")
    page.click("#events .tile")
    press(page, "Shift")
    return page


def test_wrong_crops_are_marked_and_one_key_confirms_the_rest(card, open_review):
    store(card, {}, {row: ("fox", 0.9 - row / 1000) for row in SIGHTINGS[:10]})
    page = open_review(card, "kinds")
    assert texts(page, ".groups button") == ["fox? 5", "No guess 23"]
    page.click("#kinds .picture >> nth=0")
    press(page, "p")
    page.click("#kinds .picture >> nth=2")
    page.click("#kinds .picture >> nth=3", modifiers=["Shift"])
    page.click("#kinds .more >> nth=4")
    expect(page.locator("#kinds .accept")).to_contain_text("Confirm 2 as fox")
    press(page, "a")
    expect(page.locator(".groups button")).to_have_text(["No guess 25"])
    assert named(card) == {0: {"": 1}, 3: {"fox": 1}, 4: {"fox": None}, 12: {"fox": 2}, 13: {"fox": None}}
    assert frames_of(card)[1].object_class == "person"
    expect(page.locator(".said:visible")).to_have_text("2 events: fox × 3 in all")
    expect(page.locator("#kinds .progress")).to_have_text("25 events still lack a confirmed kind.")


def test_shift_and_a_click_marks_every_crop_in_between(card, open_review):
    page = open_review(card, "kinds")
    page.click("#kinds .picture >> nth=1")
    page.click("#kinds .picture >> nth=4", modifiers=["Shift"])
    expect(page.locator("#kinds .picture[aria-pressed=true]")).to_have_count(4)


def test_rare_kinds_share_a_page_with_a_row_each_and_keep_their_own_names(card, open_review):
    guessed = ["fox"] * 15 + ["hare"] * 3 + ["lynx"] * 2
    store(card, {}, {row: (guessed[row // 3], 0.9 - row / 1000) for row in SIGHTINGS[:40]})
    page = open_review(card, "kinds")
    page.set_viewport_size({"width": 1400, "height": 900})
    expect(page.locator("#kinds .accept")).to_contain_text("Confirm 15 as fox")
    press(page, "a")
    expect(page.locator("#kinds .counter bdi")).to_have_text(guessed[15:])
    assert texts(page, ".groups [aria-pressed=true]") == ["hare? 3", "lynx? 2"]
    hare, lynx = (page.locator("#kinds .crop").nth(at).bounding_box() for at in (0, 3))
    assert lynx["x"] == hare["x"] and lynx["y"] > hare["y"]
    page.click("#kinds .picture >> nth=4")
    expect(page.locator("#kinds .accept")).to_contain_text("Confirm 4 as shown")
    press(page, "a")
    expect(page.locator(".groups button")).to_have_text(["No guess 9"])
    confirmed = {row // 3: given for row, given in named(card).items() if row % 3 == 0}
    assert confirmed == {event: {kind: 1} for event, kind in enumerate(guessed[:-1])}


@pytest.mark.parametrize("objects", [(), (1,), (0, 1)])
def test_a_walker_and_a_dog_are_confirmed_as_one_of_each(card, open_review, objects):
    both = Blob(2, 2, 20, 40, 800, 0.9, "person", 1.0), Blob(40, 30, 20, 20, 400, 0.9, "animal")
    change_rows(card, {row: {"blobs": both} for row in (0, 1)})
    with Results.open(card, live=True) as results:
        guess = [Kind("dog", None, "categorise", 0.9, False, objects)]
        labels.store_guesses(results.catalogue, {frame.key: guess for frame in frames_of(card)[:2]})
    page = open_review(card, "kinds")
    expect(page.locator("#kinds .accept")).to_contain_text("Confirm 1 as dog and person")
    press(page, "a")
    saved(page)
    assert named(card)[0] == {"dog": 1, "person": 1}


def test_one_click_adds_a_person_to_the_crop_under_the_pointer(card, open_review):
    store(card, {}, dict.fromkeys(SIGHTINGS[:4], ("dog", 0.9)))
    page = open_review(card, "kinds")
    press(page, "Shift")
    page.click("#kinds .picture >> nth=0")
    page.hover("#kinds .crop >> nth=1")
    page.click("#kinds .add [value=person]:visible")
    expect(page.locator("#kinds .add button:visible")).to_have_text(["+V"])
    saved(page)
    assert named(card) == {3: {"dog": 1, "person": 1}, 4: {"dog": None}}


def test_one_of_several_kinds_goes_when_it_is_counted_down_but_the_last_stays(card, open_review):
    both = Blob(2, 2, 20, 40, 800, 0.9, "person", 1.0), Blob(40, 30, 20, 20, 400, 0.9, "vehicle")
    change_rows(card, {row: {"blobs": both} for row in (0, 1)})
    page = open_review(card, "kinds")
    expect(page.locator("#kinds .counter bdi")).to_have_text(["person", "vehicle"])
    for _ in range(2):
        page.click("#kinds .fewer >> nth=0")
    press(page, "a")
    saved(page)
    assert (named(card)[0], frames_of(card)[0].given_class) == ({"": 1}, "vehicle")


def test_a_key_that_comes_before_the_crops_says_that_it_did_nothing(card, serve, visit):
    store(card, {}, {0: ("fox", 0.9)})
    page = visit(serve(card))
    page.route("**/crop.jpg*", lambda route: None)
    go(page, "kinds")
    page.keyboard.press("a")
    expect(page.locator(".said:visible")).to_contain_text("still loading")
    page.unroute_all(behavior="ignoreErrors")
    assert named(card) == {}


def test_crops_that_were_never_on_the_screen_are_not_confirmed(card, open_review):
    store(card, {}, dict.fromkeys(SIGHTINGS, ("fox", 0.9)))
    page = open_review(card, "kinds")
    expect(page.locator("#kinds .accept")).to_contain_text("See the rest")
    press(page, "a")
    expect(page.locator("#kinds .accept")).to_contain_text("Confirm 28 as fox")
    assert named(card) == {}


def test_the_benchmarks_user_finishes_with_few_keys(card, open_review):
    store(card, {}, dict.fromkeys(SIGHTINGS, ("fox", 0.9)))
    truth = {name: {"fox": 1} for name in names(card)} | {names(card)[3]: {"fox": 2, "owl": 1}}
    truth |= {names(card)[row]: {"person": 1} for row in (9, 10)}
    (user := User(open_review(card), truth)).finish()
    assert wrong_events(card, truth) == []
    assert user.acts.pop("turning pages") <= 4
    assert user.acts == {"marking": 2, "naming": 2, "typing": 5, "counting": 1}


def test_p_takes_the_place_of_a_kind_that_was_given_by_mistake(card, open_review):
    page = open_first_event(open_review, card)
    type_kind(page, "fox")
    press(page, "p")
    saved(page)
    assert {(frame.object_class, frame.kind) for frame in frames_of(card)[:2]} == {("person", "")}
    assert named(card) == {}


def test_a_kinds_key_means_the_same_on_every_camera_and_after_each_press(captures, open_review, tmp_path):
    folder = survey_folder(captures, tmp_path, dict.fromkeys(("north", "south"), (0.9, 0, 0, 0.8, 0, 0, 0.7)))
    store(folder / "north", {0: kinds("fox"), 3: kinds("hare"), 6: kinds("lynx")})
    page = open_review(folder)
    page.click("a.card:has-text('south')")
    page.click("#start")
    for _ in range(2):
        expect(page.locator("#viewer .choices button").nth(2)).to_have_text("3lynx")
        press(page, "3")
        saved(page)
        press(page, "Enter")
    assert list(named(folder / "south").values()) == [{"lynx": None}] * 2


def test_after_accepting_every_page_it_says_what_lacks_a_kind_or_a_count(captures, open_review, tmp_path):
    folder = survey_folder(captures, tmp_path, {"north": (0.9, 0, 0, 0.8, 0, 0, 0.7, 0, 0, 0.6)})
    store(folder / "north", {0: kinds("fox"), 3: Label(kinds=(("fox", 2),))}, {6: ("fox", 0.9)})
    page = open_review(folder)
    lacking = "2 events still lack a confirmed kind. 1 event still lacks a count."
    assert texts(page, ".progress") == [lacking] * 2
    page.click("a.card")
    page.wait_for_selector("html.ready #queue")
    press(page, "a")
    saved(page)
    page.reload()
    expect(page.locator("#queue .nothing")).to_be_visible()
    expect(page.locator("#queue .progress")).to_have_text(f"{lacking} Confirm them")
    go(page, "events")
    for lack, events in ("kind", ["Event 3", "Event 4"]), ("count", ["Event 1"]):
        page.select_option("#lacking", lack)
        assert sorted(texts(page, "#events .tile .tag")) == events


def test_the_like_of_a_false_alarm_leave_the_queue_and_are_no_close_calls(card, open_review):
    alarm = made_up_places(np.random.default_rng(0), 0.6).to_bytes()
    change_rows(card, {row: {"score": 0.52 - row % 3 / 100, "descriptor": alarm} for row in SIGHTINGS[:16]})
    alarms = {names(card)[row] for row in SIGHTINGS[:16]}
    page = open_review(card)
    assert set(texts(page, "#queue .name")[:8]) <= alarms
    press(page, "e", "e", "e")
    # The three that were labelled stay in sight, and so does the one at the cursor.
    expect(page.locator("#queue .why", has_text="false alarm")).to_have_count(4)
    page.reload()
    page.wait_for_selector("html.ready")
    assert not alarms & set(texts(page, "#queue .name"))
    go(page, "trust")
    assert (close_calls := texts(page, "#doubtful-empty .name")) and not alarms & set(close_calls)


def test_a_frames_second_kind_stays_when_its_event_is_counted_or_called_occupied(card, open_review):
    page = open_first_event(open_review, card)
    type_kind(page, "fox")
    press(page, ".", "w", "s")
    type_kind(page, "badger")
    press(page, "w", "+", "o")
    saved(page)
    assert named(card) == {0: {"fox": None}, 1: {"fox": None, "badger": 2}}


def test_a_frame_that_was_called_empty_stays_so_when_its_event_is_named(card, open_review):
    page = open_first_event(open_review, card)
    press(page, "w", "e", "w", "v")
    saved(page)
    assert given(card) == {0: "empty", 1: "occupied"}


def test_a_kind_is_what_was_typed_and_can_be_renamed_everywhere(captures, open_review, tmp_path):
    folder = survey_folder(captures, tmp_path, dict.fromkeys(("north", "south"), (0.9, 0, 0, 0.8)))
    for camera in "north", "south":
        store(folder / camera, {3: kinds("cattel")})
    page = open_review(folder)
    page.click("a.card:has-text('north')")
    go(page, "frames")
    type_kind(page, "cat")
    saved(page)
    close_viewer(page)
    go(page, "kinds")
    page.select_option("#renaming select", "cattel")
    page.fill("#renaming input", "cattle")
    page.keyboard.press("Enter")
    expect(page.locator("#kinds .choices bdi")).to_have_text(["cattle", "cat", "person", "vehicle"])
    assert named(folder / "north") == {0: {"cat": None}, 3: {"cattle": None}}
    assert named(folder / "south") == {3: {"cattle": None}}


def test_a_count_and_a_kind_go_to_one_event_in_either_order(card, open_review):
    store(card, {81: kinds("fox")})
    page = open_first_event(open_review, card)
    page.click("#count")
    page.keyboard.type("4")
    page.click("#viewer .choices button", delay=40)
    press(page, "Enter", "1", "+")
    saved(page)
    events = Results.open(card).events()[:3]
    assert [(event.kind, event.count) for event in events] == [("fox", 4), ("fox", 2), ("", None)]


def test_a_deer_that_was_classed_as_a_person_stays_one_until_nobody_is_there(card, open_review):
    change_rows(card, dict.fromkeys((0, 1), classed("person")))
    page = open_first_event(open_review, card)
    type_kind(page, "deer")
    saved(page)
    assert Results.open(card).events()[0].object_class == "person"
    page.click("#nobody")
    expect(page.locator("#viewer .said")).to_contain_text("deer, nobody there")
    saved(page)
    event = Results.open(card).events()[0]
    assert (event.object_class, event.kind, frames_of(card)[0].given.nobody) == ("animal", "deer", True)


@pytest.mark.parametrize(("width", "height"), [(390, 664), (360, 640)])
def test_a_small_phone_shows_every_tab_and_the_viewers_controls(card, open_review, width, height):
    page = open_review(card, device="phone")
    page.set_viewport_size({"width": width, "height": height})
    expect(page.locator("nav a[href='#wipe']")).to_be_in_viewport(ratio=1)
    page.tap("#start")
    wanted = page.locator(".layers button, #viewer-time, #scope button, #label-buttons button, #steps button")
    assert wanted.count() == 15
    for control in wanted.all():
        expect(control).to_be_in_viewport(ratio=1)
    assert re.search(r"2025, \d\d:00", page.inner_text("#viewer-time"))
    assert page.locator("#viewer-picture").bounding_box()["height"] >= 200


def test_a_label_is_undone_after_a_reload(card, open_review):
    page = open_review(card)
    press(page, "e")
    saved(page)
    assert given(card)
    page.reload()
    page.wait_for_selector("html.ready")
    press(page, "Control+z")
    expect(page.locator(".said:visible")).to_contain_text("Undone: ")
    saved(page)
    assert given(card) == {}


def test_a_label_given_while_the_server_restarts_gets_a_plain_message(card, serve, visit):
    with reviewing(card, 0, pytest.fail) as server:
        (thread := threading.Thread(target=server.run, daemon=True)).start()
        page = visit(server.address, "frames")
        press(page, "Shift")
        server.stop()
        thread.join()
    press(page, "e")
    trouble = page.locator(".trouble:visible")
    expect(trouble).to_contain_text("1 label not saved: rpca review is not answering.")
    serve(card, urlsplit(server.address).port)
    expect(trouble).to_contain_text(
        "not saved: rpca review was started again, and has printed a new address."
    )


def test_best_first_starts_with_a_whole_animal_of_a_rare_kind(captures, open_review, tmp_path):
    folder = survey_folder(captures, tmp_path, {"north": (1, 0, 0) * 4})
    tyre, whole = classed("vehicle", 0, 0, 50), classed("animal", 20, 20, 20)
    change_rows(folder / "north", {0: tyre, 3: whole, 6: whole, 9: whole})
    store(folder / "north", {3: kinds("fox"), 6: kinds("lynx"), 9: kinds("fox")})
    page = open_review(folder)
    assert f"frames/{frames_of(folder / 'north')[6].id}/" in page.get_attribute(".card img", "src")
    page.click("a.card")
    go(page, "events")
    assert texts(page, "#events .tile .tag") == ["Event 3", "Event 2", "Event 4", "Event 1"]
