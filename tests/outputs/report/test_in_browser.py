"""The pages as a user works them: against the real server, and then as a mailed file and a site."""

import re
import shutil
import subprocess
import sys
from fractions import Fraction

import pytest

from rpca_cli.core.records import Verdict
from rpca_cli.results.catalogue import Label
from sample_data.generate import save_image
from tests.judged import change_rows, frames_of, set_scores, survey_folder
from tests.outputs.report.browsing import (
    choose_kind,
    close_viewer,
    downloaded,
    expect,
    given,
    go,
    named,
    names,
    press,
    saved,
    store,
    texts,
    type_kind,
)
from tests.running import QUICK, copy_frames, rpca

MARKUP = "<img src=x onerror=alert(1)>{{7}}&amp"
NEXT_EVENT_TEXT = """async (seen) => {
    const line = document.querySelector("#viewer-event");
    while (seen.includes(line.textContent)) await new Promise((wake) => setTimeout(wake));
    return line.textContent;
}"""


def test_the_queue_labels_whole_events_with_their_kind_and_count(card, open_review):
    change_rows(card, {row: {"score": 0.51 + row / 10000} for row in (30, 31, 60, 61, 75, 76)})
    page = open_review(card)
    assert texts(page, "#queue .why")[:3] == ["May be a false alarm"] * 3
    page.click("#start")
    press(page, "+", "+")
    type_kind(page, "Red deer")
    press(page, "Enter", "k")
    saved(page)
    page.keyboard.type("de")
    press(page, "Tab", "Enter", "Enter", "1")
    saved(page)
    assert named(card) == {row: {"Red deer": 3 if row == 31 else None} for row in (30, 31, 60, 61, 75, 76)}
    expect(page.locator("#viewer .learnt")).to_contain_text("label")


def test_a_double_click_or_a_held_key_labels_one_frame_and_can_be_undone(card, open_review):
    page = open_review(card, "frames")
    page.click("#frames .tile")
    press(page, "Shift")
    page.dblclick("#label-buttons [value=empty]", delay=40)
    for _ in range(4):
        press(page, "Shift")
        page.keyboard.down("u")
    page.keyboard.up("u")
    saved(page)
    assert given(card) == {0: "empty", 1: "unsure"}
    page.click("#viewer .undo")
    press(page, "Control+z")
    expect(page.locator("#viewer .said")).to_have_text(f"Undone: {names(card)[0]}: empty")
    saved(page)
    assert given(card) == {}
    expect(page.locator("#viewer-name")).to_have_text(names(card)[0])


@pytest.mark.parametrize("view", ["events", "frames"])
def test_page_down_shows_each_of_28_events_once_with_its_number_and_ends(card, open_review, view):
    page, seen = open_review(card, view), []
    page.click(f"#{view} .tile")
    for _ in range(28):
        seen.append(page.evaluate(NEXT_EVENT_TEXT, seen[-1:]))
        page.keyboard.press("PageDown")
    assert sorted(seen) == sorted(f"Event {number} · frame 1 of 2, its first" for number in range(1, 29))
    assert page.inner_text("#viewer-event") == seen[-1]
    assert re.fullmatch("28 of 28 .* the last", page.inner_text("#viewer-place"))
    expect(page.locator("#neighbours .end")).to_have_text(["first", "last"])


def test_can_i_trust_it_has_the_runs_warning(captures, open_review, tmp_path):
    cam = copy_frames(captures, tmp_path / "cam")
    (cam / "cut.png").write_bytes(next(cam.iterdir()).read_bytes()[:200])
    warning = rpca("detect-outliers", cam, "-o", tmp_path / "results", *QUICK).err.splitlines()[0]
    page = open_review(tmp_path / "results", "trust")
    assert warning.removeprefix("rpca: warning: ") in page.inner_text("#findings")
    assert texts(page, "#troubled .link") == ["cut.png"]


def test_accepting_a_page_takes_obstructed_frames_too_and_a_filter_shows_what_is_left(card, open_review):
    change_rows(card, {2: {"verdict": Verdict.OBSTRUCTED}, 5: {"verdict": Verdict.UNSURE}})
    page = open_review(card, "frames")
    press(page, "Shift")
    page.dblclick("#frames .accept", delay=40)
    saved(page)
    expected = {row: "empty" if row % 3 == 2 else "occupied" for row in range(30)}
    assert given(card) == expected | {2: "unsure", 5: "unsure"}
    page.click("#filters [value=unlabelled]")
    assert page.inner_text("#filters [aria-pressed=true]") == "54 unlabelled"
    assert texts(page, "#frames .name") == names(card)[30:60]


def test_a_key_acts_in_the_grid_at_once_and_a_reload_keeps_the_place(card, open_review):
    page = open_review(card, "frames")
    press(page, "u")
    page.click("#filters [value=objects]")
    press(page, "PageDown", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown")
    saved(page)
    name = page.inner_text("#frames .cursor .name")
    page.reload()
    expect(page.locator("#frames .cursor .name")).to_have_text(name)
    expect(page.locator("#frames .cursor")).to_be_in_viewport()
    page.wait_for_selector("html.ready")
    press(page, "e", "Enter")
    saved(page)
    assert given(card) == {0: "unsure", names(card).index(name): "empty"}
    name = page.inner_text("#viewer-name")
    page.reload()
    expect(page.locator("#viewer[open] #viewer-name")).to_have_text(name)


def test_zoom_goes_to_the_animal_and_stays_with_the_original_at_hand(card, judged_card, open_review):
    page = open_review(card, "frames")
    page.click("#frames .tile")
    press(page, "z")
    box = page.locator("#viewer-picture .boxes")
    expect(box).to_be_in_viewport(ratio=1)
    zoomed = box.bounding_box()
    press(page, "ArrowDown")
    expect(box).to_be_in_viewport(ratio=1)
    assert box.bounding_box() == zoomed and zoomed["width"] > 200
    expect(page.locator("#viewer-name")).to_have_text(names(card)[1])
    original = page.request.get(page.locator("#original").evaluate("link => link.href"))
    assert original.body() == (judged_card / "cam" / names(card)[1]).read_bytes()


def test_the_legend_adds_up_to_the_frames(card, open_review):
    troubles = {0: Verdict.CAMERA_MOVED, 3: Verdict.OBSTRUCTED, 5: Verdict.UNSURE}
    change_rows(card, {row: {"verdict": verdict} for row, verdict in troubles.items()})
    page = open_review(card, "events")
    assert page.inner_text("h1").endswith("in 84 frames")
    assert texts(page, ".legend li") == [
        "54 with objects",
        "27 empty",
        "1 unsure",
        "1 camera moved",
        "1 obstructed",
    ]


def test_events_frames_and_activity_follow_the_kind_and_a_guess_shows_its_own_confidence(card, open_review):
    store(
        card,
        {
            0: Label(kinds=((MARKUP, None),)),
            1: Label(kinds=((MARKUP, None),)),
            9: Label(object_class="person"),
        },
        {3: (MARKUP, 0.42)},
    )
    page = open_review(card, "events")
    choose_kind(page, f"kind:{MARKUP}")
    expect(page.locator("#events .tile")).to_have_count(2)
    expect(page.locator("#events .kind.given")).to_have_text([MARKUP])
    expect(page.locator("#events .kind.guess")).to_have_text([f"{MARKUP}? 42%"])
    go(page, "frames")
    assert texts(page, "#frames .name") == [names(card)[row] for row in (0, 1, 3, 4)]
    go(page, "activity")
    assert page.inner_text("#peak") == "4 frames" and texts(page, ".rates h3") == [MARKUP]
    assert texts(page, "#totals .legend li") == [f"2 {MARKUP}"]
    choose_kind(page, "class:person")
    expect(page.locator("#peak")).to_have_text("2 frames")
    assert page.locator("img[src=x]").count() == 0


def test_a_survey_at_a_glance_has_true_times_and_says_that_an_untimed_camera_is_left_out(
    captures, open_review, tmp_path
):
    folder = survey_folder(captures, tmp_path, {"north": (0.9, 0, 0, 0, 0, 0.7), "copied": (0.9, 0, 0, 0)})
    change_rows(
        folder / "copied",
        {row: {"time_source": "modified", "time": "2026-01-01T12:00:00"} for row in range(4)},
    )
    store(folder / "north", {0: Label(kinds=(("fox", None),))}, {5: ("fox", 0.6)})
    (tmp_path / "set.csv").write_text(
        "camera,start,end,clock_offset\nnorth,2025-06-10 12:00,2025-06-20 12:00,+2h\n"
    )
    rpca(
        "export",
        folder,
        "--to",
        "camtrapr",
        "--deployments",
        tmp_path / "set.csv",
        "-o",
        tmp_path / "records",
    )
    page = open_review(folder)
    assert "fox 1" in page.inner_text(".glance .notes")
    assert re.search("left out.*copied", page.inner_text(".glance .notes"))
    assert "10 (1 record)" in page.inner_text(".rates")
    assert page.locator(".by-hour [title='09:00 to 09:59: 1 record']").count() == 2
    assert (
        page.get_attribute(".running .track i", "title") == "10 Jun 2025, 12:00:00 to 20 Jun 2025, 12:00:00"
    )
    page.click("a.card:has-text('north')")
    expect(page.locator("header .lead")).to_contain_text("14 Jun 2025, 09:00 to 09:50")


def test_on_a_phone_the_back_link_and_the_slider_can_be_tapped(card, judged_card, open_review, tmp_path):
    shutil.copytree(judged_card / "cam", tmp_path / "survey" / ("long" * 20))
    rpca("detect-outliers", tmp_path / "survey", "--per-camera", "-o", tmp_path / "all", *QUICK)
    page = open_review(tmp_path / "all", device="phone")
    page.tap("a.card")
    page.wait_for_selector("html.ready #queue")
    go(page, "events")
    page.tap("#zoom-in")
    for control in page.locator(".source a, #pan, nav a, #zoom-in").all():
        assert min(control.bounding_box()[side] for side in ("width", "height")) >= 44
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.tap("#plot > div >> nth=5")
    for size in ({"width": 750, "height": 340}, {"width": 390, "height": 700}):
        page.set_viewport_size(size)
        for button in page.locator("#label-buttons button, #steps button, #close").all():
            expect(button).to_be_in_viewport(ratio=1)
        assert page.locator("#viewer-picture").bounding_box()["height"] >= 200
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    page.tap("text=All cameras")
    page.wait_for_selector("a.card")


def test_two_tabs_do_not_undo_each_other(card, serve, visit):
    address = serve(card)
    first, second = visit(address, "frames"), visit(address, "frames", device="second")
    second.route("**/state?*", lambda route: route.abort())  # So that it stays out of date.
    press(first, "e")
    saved(first)
    press(second, "a")
    expect(second.locator(".said:visible")).to_contain_text("changed elsewhere")
    assert given(card)[0] == "empty" and len(given(card)) == 30
    expect(first.locator("#frames .badge").nth(1)).to_have_text("✓ occupied")
    press(first, "u")
    saved(first)
    press(second, "Control+z")
    expect(second.locator(".said:visible")).to_contain_text("changed elsewhere")
    second.unroute_all()
    assert given(card) == {0: "empty", 1: "unsure"}


def test_a_killed_server_has_every_label_that_was_shown_as_saved(card, visit, tmp_path):
    command = [sys.executable, "-m", "rpca_cli", "review", card, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = visit(server.stdout.readline().strip(), "frames")
            press(page, "e", "u")
            saved(page)
        finally:
            server.kill()
        assert server.stdout.read() == ""
    press(page, "o")
    expect(page.locator(".trouble:visible")).to_contain_text("1 label not saved")
    assert texts(page, "#frames .badge")[:3] == ["✎ empty", "? unsure", "… occupied"]
    assert given(card) == {0: "empty", 1: "unsure"}
    table = downloaded(page, ".download:visible", tmp_path / "rest.csv").read_text("utf-8-sig")
    assert table.splitlines()[1:] == [f"{names(card)[2]},occupied,,,,{frames_of(card)[2].key}"]


def test_can_i_wipe_the_card_samples_until_the_bound_is_good_and_reads_the_copies(
    judged_card, open_review, tmp_path
):
    cam = shutil.copytree(judged_card / "cam", tmp_path / "cam")
    rpca("detect-outliers", cam, "-o", tmp_path / "out", "--collect", tmp_path / "keep", *QUICK)
    change_rows(tmp_path / "out", {row: {"verdict": Verdict.EMPTY, "blobs": ()} for row in range(84)})
    page = open_review(tmp_path / "out", "wipe")
    expect(page.locator("#answer")).to_have_text("Not yet: look at a random sample of the empty frames.")
    page.click("#look")
    for seen, key in enumerate("eeeeeeeeeeeo", 1):
        expect(page.locator("#viewer-place")).to_contain_text(f"{seen} of")
        press(page, key)
    saved(page)
    close_viewer(page)
    expect(page.locator("#answer")).to_have_text(
        re.compile(r"Yes, if you can accept losing up to \d+ occupied")
    )
    expect(page.locator("#safe")).to_contain_text("With a verified copy elsewhere: 1. Judged empty: 83.")
    expect(page.locator("#bound")).to_contain_text("of the 72 unreviewed empty frames")
    assert sorted(given(tmp_path / "out")) != list(range(12))
    assert "It was last read on" in page.inner_text("#card")

    (kept,) = (tmp_path / "keep").glob("*.png")
    kept.write_bytes(kept.read_bytes()[::-1])
    go(page, "model")
    go(page, "wipe")
    expect(page.locator("#risks b")).to_have_text([kept.name])
    shutil.rmtree(cam)
    expect(page.locator("#answer")).to_have_text(re.compile("No: .* put the card in"))


@pytest.mark.parametrize("codec", ["libvpx", "ffv1"])
def test_video_plays_the_event_from_its_start_or_else_steps_through_its_frames(
    shots, open_review, tmp_path, codec
):
    av = pytest.importorskip("av")
    with av.open(tmp_path / "clip.mkv", "w") as container:
        stream = container.add_stream(codec, rate=Fraction(1, 10), width=80, height=60, pix_fmt="yuv420p")
        for frame in [*(av.VideoFrame.from_ndarray(shot.frame, "rgb24") for shot in shots[:10]), None]:
            container.mux(stream.encode(frame))
    rpca("detect-outliers", tmp_path / "clip.mkv", "-o", tmp_path / "out", *QUICK)
    set_scores(tmp_path / "out", [0] * 6 + [0.7, 0.9, 0.8, 0])
    page = open_review(tmp_path / "out", "events")
    assert texts(page, "#events .name") == ["clip.mkv at 1:00"]
    press(page, "Enter", " ")
    if codec == "libvpx":
        page.wait_for_function(
            "() => { const video = document.querySelector('video'); return video?.currentTime > 59; }"
        )
        assert page.locator("video").evaluate("video => video.videoWidth") == 80
        assert page.locator("video").get_attribute("src").endswith("#t=59,81")
    else:
        expect(page.locator("#player-note")).to_contain_text("cannot play")
        expect(page.locator("#viewer-name")).to_have_text("clip.mkv at 1:20")


def test_a_mailed_report_keeps_labels_in_the_browser_for_rpca_label(folder, open_report, tmp_path):
    page = open_report(folder)
    assert texts(page, "#events .score") == ["score 0.90", "score 0.80", "score 0.70"]
    press(page, "End", "k")
    page.keyboard.type('=a,"b" é')
    press(page, "Enter", "ArrowLeft")
    assert (
        page.locator("#viewer-picture .background").evaluate(
            "image => image.decode().then(() => image.naturalWidth)"
        )
        == 80
    )
    close_viewer(page)
    go(page, "frames")
    press(page, "p")
    page.reload()
    expect(page.locator("#frames .badge").first).to_have_text("✎ person")
    rpca("label", folder, downloaded(page, ".download:visible", tmp_path / "labels.csv"))
    stored = [(frame.object_class, frame.kind) for frame in frames_of(folder) if frame.label]
    assert stored[0][0] == "person" and [kind for _, kind in stored[1:]] == ['=a,"b" é'] * 2
    assert not open_report(folder).is_visible(".download")


def test_frames_that_are_gone_or_replaced_get_a_note_and_are_not_accepted(
    folder, open_report, tmp_path, shots
):
    (tmp_path / "cam" / names(folder)[4]).unlink()
    save_image(tmp_path / "cam" / names(folder)[7], shots[20].frame)
    page = open_report(folder, "frames")
    notes = texts(page, "#frames .missing .caption")
    assert notes == ["This frame is no longer on disk", "This frame's file now holds another picture"]
    press(page, "a")
    expect(page.locator(".download:visible")).to_have_text("Download 8 labels")


@pytest.mark.parametrize("output", ["report.html", "site/"])
def test_a_camera_in_a_survey_leads_to_its_events(captures, open_report, tmp_path, output):
    busy = "<b>sou#th é%41"
    folder = survey_folder(captures, tmp_path, {"north": (0.9, 0, 0, 0.7, 0), busy: (0.6, 0.6, 0.8, 0.6, 0)})
    shutil.rmtree(tmp_path / "survey/north")
    page = open_report(folder, output=output)
    assert texts(page, ".card h3 bdi") == [busy, "north"]
    assert texts(page, ".card .caption") == ["", "This frame is no longer on disk"]
    assert page.inner_text(".rows bdi") == "broken"
    page.click("a.card")
    page.wait_for_selector("html.ready #events .tile")
    press(page, "e")
    page.click("text=All cameras")
    page.wait_for_selector("html.ready a.card")
    table = downloaded(page, "#download-all", tmp_path / "labels.csv").read_text("utf-8-sig")
    assert table.splitlines()[1:] == [
        f"{busy}/{row.frame},empty,,,,{row.key}" for row in frames_of(folder / busy)[:4]
    ]
