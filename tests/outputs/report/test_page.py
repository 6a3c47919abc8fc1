import base64
import gzip
import io
import json
import os
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.outputs.report import single_file
from rpca_cli.outputs.report.camera import CameraReport
from rpca_cli.outputs.report.frame_images import Sides
from rpca_cli.outputs.report.priority import by_priority
from rpca_cli.outputs.report.privacy import PathHider
from rpca_cli.outputs.report.table import packed_table, table_of
from rpca_cli.results.catalogue import Results
from rpca_cli.results.catalogue.review_queries import every_frame
from sample_data.generate import START, save_image
from tests.judged import change_rows, frames_of, survey_folder, write_video
from tests.running import QUICK, copy_frames, refusal, rpca, snapshot, summary


def camera_in(folder):
    return CameraReport(Results.open(folder))


def rows_by_id(folder):
    return {frame.id: row for row, frame in enumerate(frames_of(folder))}


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


def statuses(folder, output):
    counts = summary("report", folder, "-o", output)["pictures"]
    return {status: count for status, count in counts.items() if count}


def pictures_in(folder):
    path = folder.with_name("report.html")
    rpca("report", folder, "-o", path)
    found = json.loads(re.search(r'id="pictures">(.*?)</script>', path.read_text("utf-8"))[1])
    rows = rows_by_id(folder)
    return {rows[int(id)]: picture for id, picture in found.items()}


def pixels(uri):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))), float)


def distance(uri, truth):
    return np.abs(pixels(uri) - truth).mean()


def test_frames_get_pictures_in_the_order_that_readers_look_for_them(folder):
    priority, rows = by_priority(list(every_frame(camera_in(folder).catalogue))), rows_by_id(folder)
    assert [[rows[id] for id in tier] for tier in priority] == [[4, 7, 2], [8, 3, 0, 6, 5, 9, 1], []]


@pytest.mark.parametrize(("seconds", "are_shown"), [(600, True), (1, False)])
def test_files_dates_are_shown_as_times_only_where_they_tell_of_the_capture(folder, seconds, are_shown):
    times = [(START + timedelta(seconds=seconds * row)).isoformat() for row in range(10)]
    change_rows(folder, {row: {"time": time, "time_source": "modified"} for row, time in enumerate(times)})
    camera = camera_in(folder)
    shown = table_of(camera, list(every_frame(camera.catalogue)))["columns"]["time"]
    assert shown == (times if are_shown else [""] * 10)


def test_the_default_methods_background_is_the_scene_without_its_objects(captures, shots, tmp_path):
    rpca("detect-outliers", captures / "frames", "-o", tmp_path / "results")
    row = int(np.argmax([shot.mask.sum() for shot in shots]))
    picture, shot = pictures_in(tmp_path / "results")[row], shots[row]
    behind = pixels(picture["background"])[shot.mask]
    assert np.abs(behind - shot.clean[shot.mask]).mean() < np.abs(behind - shot.frame[shot.mask]).mean() / 2


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
@pytest.mark.parametrize(
    ("options", "outlined"), [((), True), (("--format", "npz", "--grey"), True), (("--masks", "none"), False)]
)
def test_each_frame_is_found_again(captures, shots, tmp_path, command, options, outlined):
    model = ("-m", tmp_path / "m.npz", "--method", "oja", "--rank", 2) if command == "update" else QUICK
    rpca(command, copy_frames(captures, tmp_path / "cam", 20), "-o", tmp_path / "results", *model, *options)
    pictures = pictures_in(tmp_path / "results")
    assert len(pictures) == 20
    frames = frames_of(tmp_path / "results")
    for row, picture in pictures.items():
        assert distance(picture["frame"], shots[row].frame) < 8
        assert "background" in picture or not frames[row].has_objects
        assert ("outline" in picture) == (outlined and frames[row].has_objects)


@pytest.mark.parametrize("kind", ["npy", "16-bit", "video"])
def test_frames_of_stacks_are_found_again(shots, tmp_path, kind):
    stack = np.array([shot.frame for shot in shots[:8]])
    path = tmp_path / ("clip.mkv" if kind == "video" else "stack.npy")
    if kind == "video":
        pytest.importorskip("av")
        write_video(path, stack)
    else:
        np.save(path, stack.astype(np.uint16) * 16 if kind == "16-bit" else stack)
    rpca("detect-outliers", path, "-o", tmp_path / "results", *QUICK)
    pictures = pictures_in(tmp_path / "results")
    for row in range(len(stack)):
        likeness = np.corrcoef(pixels(pictures[row]["frame"]).ravel(), stack.reshape(len(stack), -1))[0, 1:]
        assert likeness.argmax() == row


def test_a_stack_is_shown_in_the_channel_that_was_judged(shots, tmp_path):
    greys = np.array([shot.frame[..., 1] for shot in shots[:6]])
    stack = np.stack([255 - greys, greys], axis=1)
    tifffile.imwrite(tmp_path / "cells.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    rpca("detect-outliers", tmp_path / "cells.tif", "--channel", 2, "-o", tmp_path / "results", *QUICK)
    assert distance(pictures_in(tmp_path / "results")[3]["frame"], greys[3]) < 8


def test_feature_vectors_are_drawn_as_strips(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(30, 1)) * np.arange(12) + np.eye(30, 12, -4)[:, :1] * 50
    np.save(tmp_path / "features.npy", vectors)
    rpca(
        "detect-outliers",
        tmp_path / "features.npy",
        "-o",
        tmp_path / "results",
        "--method",
        "pca",
        "--rank",
        1,
    )
    assert pixels(pictures_in(tmp_path / "results")[4]["background"]).shape == (128, 512)


def test_results_may_be_moved_with_their_frames_or_with_their_copies(folder, tmp_path):
    before = pictures_in(folder)
    rpca("detect-outliers", tmp_path / "cam", "-o", tmp_path / "out", "--collect", tmp_path / "keep", *QUICK)
    (moved := tmp_path / "elsewhere").mkdir()
    for name in ("cam", "results", "out", "keep"):
        shutil.move(tmp_path / name, moved)
    assert pictures_in(moved / "results") == before
    shutil.rmtree(moved / "cam")
    kept = [row for row, frame in enumerate(frames_of(moved / "out")) if frame.verdict != Verdict.EMPTY]
    assert kept and kept == sorted(row for row, one in pictures_in(moved / "out").items() if "frame" in one)


def test_without_the_model_the_frames_stand_in_for_it(folder, shots, tmp_path):
    (folder / "model.npz").unlink()
    assert "without the model" in rpca("report", folder, "-o", tmp_path / "r.html").err
    assert np.abs(camera_in(folder).images.backdrop() - shots[0].clean.astype(int)).mean() < 25
    shutil.rmtree(tmp_path / "cam")
    shutil.rmtree(folder / "masks")
    assert summary("report", folder, "-o", tmp_path / "r.html")["events"] == 3


def test_without_a_record_of_content_an_overwritten_file_is_told_by_its_time(folder, tmp_path):
    frames = frames_of(folder)
    latest = (tmp_path / "cam" / frames[-1].frame).rename(tmp_path / "cam/latest.png")
    os.utime(latest, (1.7e9, 1.7e9))
    times = [datetime.fromtimestamp(1.7e9 + 60 * row).isoformat() for row in range(-9, 1)]
    change_rows(
        folder, {row: {"frame": latest.name, "time": time, "content": ""} for row, time in enumerate(times)}
    )
    assert [row for row, picture in pictures_in(folder).items() if "frame" in picture] == [9]
    os.utime(latest)
    assert statuses(folder, tmp_path / "r.html") == {"replaced": 9, "unverified": 1}


@pytest.mark.parametrize("output", ["r.html", "site/"])
@pytest.mark.parametrize(("is_recorded", "status"), [(True, "replaced"), (False, "unverified")])
def test_a_reused_cards_new_pictures_never_pass_without_a_word(
    folder, shots, tmp_path, output, is_recorded, status
):
    if not is_recorded:
        change_rows(folder, {row: {"content": ""} for row in range(10)})
    path = save_image(tmp_path / "cam" / frames_of(folder)[4].frame, shots[20].frame)
    os.utime(path, (path.stat().st_mtime + 60,) * 2)
    for _ in range(2):
        done = rpca("report", folder, "-o", f"{tmp_path}/{output}", "--json")
        told = json.loads(done.out)
        assert (told["pictures"]["found"], told["pictures"][status]) == (9, 1)
        assert "other pictures" in done.err and "other pictures" in Path(told["report"]).read_text("utf-8")


def test_a_site_keeps_a_wiped_cards_pictures_also_when_another_folder_is_reported_into_it(
    folder, captures, tmp_path
):
    def drawn():
        return {name: content for name, (content, _) in snapshot(site / "thumbnails").items()}

    site = tmp_path / "cam/site"
    assert statuses(folder, f"{site}/") == {"found": 10}
    (site / "notes.txt").write_text("mine")
    assert (
        summary("detect-outliers", tmp_path / "cam", "-r", "-o", tmp_path / "again", *QUICK)["frames"] == 10
    )
    assert len(before := drawn()) == 10 + 10 + 4
    for path in (tmp_path / "cam").glob("*.png"):
        path.unlink()
    assert statuses(folder, site) == {"found": 10} and drawn() == before

    rpca(
        "detect-outliers",
        copy_frames(captures, tmp_path / "next", start=12),
        "-o",
        tmp_path / "other",
        *QUICK,
    )
    assert "pictures of 10 frames" in rpca("report", tmp_path / "other", "-o", site).err
    assert drawn().items() > {(name, one) for name, one in before.items() if str(name).endswith(".jpg")}
    change_rows(folder, {4: {"score": 0.55}})
    assert statuses(folder, site) == {"found": 10}
    assert (site / "notes.txt").read_text() == "mine"


def test_a_site_may_share_the_result_folder(folder, tmp_path):
    rpca("report", folder, "-o", folder)
    rpca("detect-outliers", tmp_path / "cam", "-o", folder, *QUICK)
    assert (folder / "index.html").is_file() and statuses(folder, folder) == {"found": 10}


def test_a_name_without_a_suffix_is_still_one_file(folder, tmp_path):
    assert "end the name with a slash" in rpca("report", folder, "-o", tmp_path / "page").out
    assert (tmp_path / "page").read_text("utf-8").startswith("<!doctype html>")


def test_pictures_stop_at_the_size_aimed_for_with_the_events_first(folder, monkeypatch):
    everything = pictures_in(folder)
    aim = folder.with_name("report.html").stat().st_size - 3 * len(everything[0]["frame"])
    monkeypatch.setattr(single_file, "_SIZE_AIM", aim)
    assert {4, 7, 2} < set(pictures_in(folder)) < set(everything)
    assert folder.with_name("report.html").stat().st_size <= aim


@pytest.mark.parametrize(
    ("wanted", "others", "sides"),
    [(5, 5, (900, 900)), (20, 10, (600, 600)), (5, 70, (900, 300)), (200, 0, (300, 300))],
)
def test_pictures_shrink_until_all_fit_and_the_wanted_ones_shrink_last(wanted, others, sides):
    costs = {Sides(side, side): side**2 / 90_000 for side in (900, 600, 300)}
    assert tuple(own.frame for own in single_file.choose_sides(costs, wanted, others, room=120)) == sides


def test_a_mailed_survey_has_every_events_best_picture_while_there_is_room(captures, tmp_path, monkeypatch):
    scores = {"busy": (0.9, 0, 0) * 4, **dict.fromkeys(("quiet", "still", "vacant"), (0,) * 6)}
    folder, page = survey_folder(captures, tmp_path, scores), tmp_path / "r.html"

    def pictures():
        found = re.findall(r'id="pictures">(.*?)</script>', page.read_text("utf-8"))
        return [json.loads(text) for text in found], sum(map(len, found))

    monkeypatch.setattr(single_file, "_ROOM_FOR_FIGURES", 10**9)
    whole = summary("report", folder, "-o", page)["bytes"]
    # Room for a sixth of the pictures, of which an equal share would hold one of the busy camera's four.
    monkeypatch.setattr(single_file, "_SIZE_AIM", aim := whole - 5 * pictures()[1] // 6 + 4000)
    told = summary("report", folder, "-o", page)
    assert told["bytes"] <= aim and told["pictures"]["left-out"] > 20
    bests = {str(event.best) for event in Results.open(folder / "busy").events()}
    assert len(bests) == 4 and bests <= pictures()[0][0].keys()


@pytest.mark.parametrize("output", ["r.html", "site/"])
def test_no_page_that_is_passed_on_holds_a_path(captures, shots, tmp_path, output):
    home = tmp_path / "jane doe/secret, nest"
    cam = copy_frames(captures, home / "survey/north")
    (cam / "cut.png").write_bytes(b"")
    copy_frames(captures, cam / "passed over", 1)  # Its warning names it.
    (home / "survey/south").mkdir()
    roi = save_image(tmp_path / "jane doe/maps of mine/roi.png", np.ones(shots[0].mask.shape, bool))
    options = "--per-camera", "--roi", roi, "--ignore", "1,1,5,5", "--collect", home / "keep", *QUICK
    rpca("detect-outliers", home / "survey", "-o", home / "out", *options, code=None)
    rpca("report", home / "out", "-o", f"{tmp_path}/shared/{output}")
    text = "".join(path.read_text("utf-8") for path in (tmp_path / "shared").rglob("*.html"))
    text += str([unpacked(table) for table in re.findall(r'id="table">(.*?)</script>', text)])
    assert "roi.png" in text and "…/survey/south" in text and "cut.png" in text
    assert not re.search(f"jane|secret|of mine|{tmp_path.name}", text)


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("cannot list /home/jane/a site/cam: denied", "cannot list …/cam: denied"),
        (r"no C:\Users\Jane Doe\w.npz, or '~/x/y'", "no …/w.npz, or '…/y'"),
        (r"\\nas\jane\cam and ../jane/cam", "…/cam and …/cam"),
        ("no frames in secret site/cam", "no frames in …/cam"),
        ("DCIM/100/a.jpg: 3/4 of it, and/or 1 m/s", "DCIM/100/a.jpg: 3/4 of it, and/or 1 m/s"),
    ],
)
def test_paths_are_hidden_however_they_are_written(text, hidden):
    assert PathHider({"inputs": ["/media/secret site/cam"]}, Path("/results"))(text) == hidden


def test_a_table_without_room_keeps_the_largest_boxes(folder):
    boxes = np.random.default_rng(0).integers(0, 4000, (10, 40, 5)).tolist()
    blobs = [[Blob(*box, 1) for box in row] for row in boxes]
    change_rows(folder, {row: {"verdict": Verdict.OBJECTS, "blobs": one} for row, one in enumerate(blobs)})
    camera = camera_in(folder)
    frames = list(every_frame(camera.catalogue))
    packed = packed_table(camera, frames, room=len(packed_table(camera, frames, room=10**9)) - 1)
    kept = unpacked(packed)["columns"]["boxes"][0]
    assert kept == [box[:4] for box in sorted(boxes[0], key=lambda box: -box[4])[:3]]


def test_bad_folders_and_outputs_are_refused(folder, tmp_path):
    assert "run.json" in refusal("report", tmp_path / "cam", "-o", tmp_path / "r.html", code=3)
    assert "is a file" in refusal("report", folder, "-o", f"{folder}/frames.csv/", code=2)
    (tmp_path / "cam/index.html").write_text("mine")
    assert "index.html" in refusal("report", folder, "-o", tmp_path / "cam", code=2)
    assert (tmp_path / "cam/index.html").read_text() == "mine"
    assert "not a page" in refusal("report", folder, "-o", folder / "frames.csv", code=2)
    (folder / "catalogue.sqlite").write_text("frame\nx\n" * 100)
    assert "catalogue.sqlite" in refusal("report", folder, "-o", tmp_path / "r.html", code=3)
    assert not (tmp_path / "r.html").exists()
