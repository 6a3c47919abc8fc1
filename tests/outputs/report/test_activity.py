"""Rates, totals, tracks, pauses and marks, in a browser against the real server."""

import csv
import re
import shlex
from datetime import timedelta

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.results.catalogue import Results, clicks
from sample_data.generate import START
from tests.judged import change_rows, frames_of, survey_folder
from tests.outputs.report.browsing import expect, go, kinds, press, store, texts
from tests.running import rows, rpca

PLACING = "shape => { const { a, e, f } = shape.getScreenCTM(); return [a, e, f]; }"


def exported_rate(folder, tables, *options):
    rpca("export", folder, "--to", "camtrapr", "-o", tables, *options)
    return rows(tables / "summary.csv")[0]


def test_a_cameras_activity_has_the_exports_rate_and_one_plot_of_hours(captures, open_review, tmp_path):
    folder = survey_folder(
        captures, tmp_path, {"left": (0.9, 0, 0, 0.8, 0, 0, 0), "right": (0,) * 6 + (0.7,)}
    )
    store(folder / "left", {0: kinds("fox"), 3: kinds("fox")})
    store(folder / "right", {6: kinds("fox")})
    table, days = tmp_path / "set.csv", "2025-06-10,2025-06-20"
    table.write_text(f"camera,station,start,end\nleft,ford,{days}\nright,ford,{days}\n")
    rate = exported_rate(folder, tmp_path / "tables", "--deployments", table, "--independence", "45m")
    assert (rate["records"], float(rate["per_100_nights"])) == ("2", 20)
    page = open_review(folder)
    page.click("a.card:has-text('left')")
    go(page, "activity")
    assert texts(page, ".rates li > :last-child") == ["20 (2 records)"]
    assert page.inner_text(".independence") == "45 minutes" and page.locator("ol.hours").count() == 1


def test_a_line_drawn_over_the_tracks_is_counted_and_gives_its_command(card, open_review):
    def step(row):
        time, box = START + timedelta(seconds=row / 5), Blob(6 * row + 4, 20, 14, 14, 196, 0.9, "animal")
        return {"time": time.isoformat(), "verdict": Verdict.OBJECTS, "blobs": (box,)}

    change_rows(card, {row: step(row) for row in range(10)})
    page = open_review(card, "activity")
    expect(page.locator("#where polyline").first).to_be_attached()
    scene = page.locator("#where svg").bounding_box()
    page.mouse.move(middle := scene["x"] + scene["width"] / 2, scene["y"] + 5)
    page.mouse.down()
    page.mouse.move(middle, scene["y"] + scene["height"] - 5)
    page.mouse.up()
    expect(page.locator("#crossings li")).to_have_text(["1 animal · right"])
    command = shlex.split(page.inner_text("#line-command"))
    assert command[:4] == ["rpca", "count", str(card), "--line"] and re.fullmatch(r"40,\d,40,5\d", command[4])
    counted = csv.DictReader(rpca(*command[1:]).out.splitlines())
    assert [(row["direction"], row["count"]) for row in counted if row["count"] != "0"] == [("right", "1")]
    totals = csv.DictReader(rpca("count", card).out.splitlines())
    assert sum(map(int, texts(page, "#totals .legend b"))) == sum(int(row["count"]) for row in totals)


def test_a_pause_is_shown_and_can_be_overruled(card, open_review, tmp_path):
    change_rows(card, {row: {"verdict": Verdict.OBSTRUCTED, "blobs": ()} for row in range(15, 51)})
    page = open_review(card, "activity")
    expect(page.locator(".pauses li")).to_contain_text(re.compile("14 Jun 2025, 11:30.* not count as effort"))
    paused = float(exported_rate(card, tmp_path / "tables")["nights"])
    page.click(".pauses button")
    expect(page.locator(".pauses li")).to_contain_text("Counts as effort")
    assert 0.48 < float(exported_rate(card, tmp_path / "tables")["nights"]) - paused < 0.52


def test_clicks_on_missed_and_false_objects_are_stored_and_can_be_taken_back(card, open_review):
    def click(x, y):
        scale, left, top = page.locator("#viewer-picture .boxes").evaluate(PLACING)
        with page.expect_response(lambda one: one.request.method == "POST" and one.url.endswith("marks")):
            page.mouse.click(left + scale * x, top + scale * y)
        return [tuple(one) for one in clicks.clicks_of(Results.open(card).catalogue, frames_of(card)[0].key)]

    page = open_review(card, "frames")
    page.click("#frames .tile")
    press(page, "m")
    page.wait_for_selector("#viewer-picture .marks.known", state="attached")
    click(5, 5)
    assert click(50, 30) == [(5, 5, False), (50, 30, True)]
    assert click(5, 5) == [(50, 30, True)] and page.locator("#viewer-picture .marks .missed").count() == 1
