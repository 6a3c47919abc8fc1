"""`report --people`, and a site that is brought up to date."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rpca_cli.core.records import Blob
from rpca_cli.outputs.people import people_in
from rpca_cli.outputs.report.frame_images import FrameImages
from rpca_cli.results.catalogue import Label, Results, labels
from tests.judged import change_rows, frames_of
from tests.outputs.report.test_page import pixels, rows_by_id, unpacked
from tests.running import copy_frames, refusal, rpca, snapshot, summary

WALKER = np.s_[20:40, 20:40]


@pytest.fixture
def walked(folder):
    """Row 4 shows a person, and the other objects are animals."""
    classes = {1: "animal", 2: "animal", 4: "person", 7: "animal"}
    change_rows(
        folder, {row: {"blobs": (Blob(5 * row, 20, 20, 20, 400, 0.9, classes[row]),)} for row in classes}
    )
    return folder


def script(page, id):
    return re.search(f'id="{id}">(.*?)</script>', page.read_text("utf-8"))[1]


def site_picture(folder, site, row):
    pictures = unpacked(script(site / "index.html", "pictures"))
    return np.asarray(Image.open(site / pictures[str(frames_of(folder)[row].id)]["frame"]))


@pytest.mark.parametrize("people", ["show", "hide", "omit"])
def test_no_picture_of_a_mailed_report_lets_a_person_through(walked, tmp_path, people):
    page, rows = tmp_path / "r.html", rows_by_id(walked)
    assert summary("report", walked, "-o", page, "--people", people)["people"] == 1
    pictures = {rows[int(id)]: one for id, one in json.loads(script(page, "pictures")).items()}
    assert re.search(r'id="people">\s*1 picture', page.read_text("utf-8"))
    assert {"frame", "outline"} < pictures[7].keys()
    assert any("background" in one for one in pictures.values()) == (people == "show")
    assert ("data:image" in script(page, "about-page")) == (people == "show")
    if people == "omit":
        assert 4 not in pictures
    else:
        assert (pixels(pictures[4]["frame"])[WALKER].std() < 4) == (people == "hide")
        assert ("outline" in pictures[4]) == (people == "show")


@pytest.mark.parametrize("output", ["r.html", "site/"])
@pytest.mark.parametrize("walkers", [[4], [2, 4], list(range(10))])
def test_omit_leaves_out_the_names_times_and_boxes_of_the_frames_with_people(
    walked, tmp_path, output, walkers
):
    change_rows(walked, {row: {"blobs": (Blob(9, 20, 20, 20, 400, 0.9, "person"),)} for row in walkers})
    frames = frames_of(walked)
    with Results.open(walked) as results:
        others = [frame.frame for frame in frames if frame.id not in people_in(results)]
    said = summary("report", walked, "-o", f"{tmp_path}/{output}", "--people", "omit")
    page = Path(said["report"])
    assert unpacked(script(page, "table"))["columns"]["frame"] == others
    assert said["people"] == said["pictures"]["omitted"] == 10 - len(others) >= len(walkers)
    assert not any(frames[row].frame in page.read_text("utf-8") for row in walkers)
    counts = json.loads(script(page, "about-page"))["counts"]
    assert "person" not in [one["objectClass"] for one in (*counts["totals"], *counts["tracks"])]
    assert frames_of(walked) == frames


@pytest.mark.parametrize(("people", "output"), [("hide", "r.html"), ("omit", "site/"), ("show", "r.html")])
def test_a_persons_name_is_withheld_with_their_picture(walked, tmp_path, people, output):
    given = {
        4: Label("occupied", "person", (("Jean Dupont", 1),), columns={"notes": "my neighbour"}),
        7: Label("occupied", "person", (("Ann Other", 1), ("fox", 1))),
        1: Label(kinds=(("fox", 1),)),
    }
    with Results.open(walked, live=True) as results:
        labels.store(results.catalogue, {frames_of(walked)[row].key: given[row] for row in given}, "test")
    page = Path(summary("report", walked, "-o", f"{tmp_path}/{output}", "--people", people)["report"])
    text = page.read_text("utf-8") + str(unpacked(script(page, "table")))
    assert "fox" in script(page, "about-page") and "my neighbour" not in text
    assert ("Dupont" in text, "Ann Other" in text) == (people == "show",) * 2
    assert frames_of(walked)[4].kind == "Jean Dupont"


def test_a_site_hides_a_person_who_is_found_later_even_after_the_card_is_wiped(walked, tmp_path):
    rpca("report", walked, "-o", f"{tmp_path}/open/")
    assert "new folder" in refusal("report", walked, "-o", tmp_path / "open", "--people", "hide", code=2)
    rpca("report", walked, "-o", f"{(site := tmp_path / 'site')}/", "--people", "hide")
    assert site_picture(walked, site, 4)[WALKER].std() < 4 < site_picture(walked, site, 9).std()
    for path in (tmp_path / "cam").iterdir():
        path.unlink()
    with Results.open(walked, live=True) as results:
        labels.store(results.catalogue, {frames_of(walked)[9].key: Label(object_class="person")}, "test")
    assert summary("report", walked, "-o", site, "--people", "hide")["pictures"]["found"] == 10
    assert site_picture(walked, site, 9).std() < 4 and len(list(site.rglob("*.jpg"))) == 10
    rpca("report", walked, "-o", site, "--people", "omit")
    assert len(list(site.rglob("*.jpg"))) == 8


def test_a_site_draws_and_writes_only_the_new_frames(captures, tmp_path, monkeypatch):
    cam, out, site = copy_frames(captures, tmp_path / "cam", 20), tmp_path / "out", tmp_path / "site"
    rpca("update", cam, "-m", tmp_path / "m.npz", "-o", out, "--method", "oja", "--rank", 2)
    rpca("report", out, "-o", f"{site}/")
    before, drawn, layers = snapshot(site / "thumbnails"), [], FrameImages.layers
    rpca("update", copy_frames(captures, cam, 2, start=20), "-m", tmp_path / "m.npz", "-o", out)
    monkeypatch.setattr(
        FrameImages, "layers", lambda own, id, sides: drawn.append(id) or layers(own, id, sides)
    )
    assert summary("report", out, "-o", site)["pictures"]["found"] == 22
    assert drawn == [frame.id for frame in frames_of(out)[20:]]
    assert snapshot(site / "thumbnails").items() > before.items()


def test_a_report_from_which_every_frame_is_omitted_opens_and_says_so(walked, tmp_path, visit):
    change_rows(walked, {row: {"blobs": (Blob(9, 20, 20, 20, 400, 0.9, "person"),)} for row in range(10)})
    rpca("report", walked, "-o", tmp_path / "r.html", "--people", "omit")
    for view in "events", "frames", "activity", "trust":
        page = visit((tmp_path / "r.html").as_uri(), view)
        assert page.inner_text("#people").startswith("10 pictures may have shown people")
