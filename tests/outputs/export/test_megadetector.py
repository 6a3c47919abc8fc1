import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.results.catalogue import Results, labels
from rpca_cli.results.catalogue.label_rows import Kind
from sample_data.generate import save_image
from tests.judged import (
    change_rows,
    frames_of,
    rewrite_tables,
    set_scores,
    survey_folder,
    write_labels,
    write_video,
)
from tests.outputs.export.surveys import relabel
from tests.running import QUICK, picture, refusal, rows, rpca


def confidences(document):
    """For each file; None for a failure."""
    assert all(("detections" in image) != ("failure" in image) for image in document["images"])
    return [
        None if "failure" in image else [one["conf"] for one in image["detections"]]
        for image in document["images"]
    ]


def categories(document, row):
    return [
        document["detection_categories"][one["category"]] for one in document["images"][row]["detections"]
    ]


def test_objects_pass_the_typical_threshold_and_near_misses_a_lower_one(folder, export):
    faint, miss = Blob(0, 0, 8, 6, 48, 0.11), Blob(40, 30, 20, 15, 300, 0.3)
    change_rows(
        folder, {1: {"blobs": (faint,), "frame": "=é#1.png"}, 2: {"blobs": ()}, 8: {"near_misses": (miss,)}}
    )
    document, warnings = export(folder, "megadetector")
    assert document["info"]["format_version"] == "1.6" and not warnings
    assert document["info"]["detector_metadata"]["typical_detection_threshold"] == 0.5
    assert confidences(document) == [[0.1], [0.5], [0.7], [0.2], [0.9], [], [], [0.8], [0.3], []]
    images = document["images"]
    assert images[1] == {
        "file": "=é#1.png",
        "detections": [{"category": "1", "conf": 0.5, "bbox": [0, 0, 0.1, 0.1]}],
    }
    boxes = [images[row]["detections"][0]["bbox"] for row in (2, 3, 8)]
    assert boxes == [[0, 0, 1, 1], [0, 0, 1, 1], [0.5, 0.5, 0.25, 0.25]]


def test_a_frame_that_was_not_judged_never_looks_empty(folder, export):
    verdicts = {
        0: "unsure",
        3: "camera-moved",
        4: "obstructed",
        5: "obstructed",
        8: "unreadable",
        9: "skipped",
    }
    change_rows(folder, {row: {"verdict": Verdict(one), "reason": "fog"} for row, one in verdicts.items()})
    document, _ = export(folder, "megadetector")
    assert [confidences(document)[row] for row in verdicts] == [[0.5], [0.5], [0.9], [0.5], None, None]
    assert [categories(document, row) for row in (0, 3, 5)] == [["unsure"]] * 3
    assert document["images"][8]["failure"] == "unreadable: fog"
    assert len(export(folder, "coco")[0]["images"]) == 5


def test_labels_prevail_over_verdicts_and_later_tables_over_earlier(folder, export, tmp_path):
    change_rows(folder, {9: {"verdict": Verdict.OBSTRUCTED}})
    names = [frame.frame for frame in frames_of(folder)]
    labels = {0: "empty", 1: "occupied", 2: "unsure", 4: "occupied", 5: "occupied", 6: "unsure", 9: "empty"}
    first = write_labels(tmp_path / "a.csv", {names[row]: label for row, label in labels.items()})
    second = write_labels(tmp_path / "b.csv", {names[4]: "empty"})
    document, _ = export(folder, "megadetector", "--labels", first, "--labels", second)
    assert confidences(document) == [[], [1], [0.7], [0.2], [], [1], [0.5], [0.8], [0.3], []]


@pytest.mark.parametrize("given", ["cam/clip.mkv", "cam"])
def test_a_video_is_one_entry_with_frame_numbers(shots, export, tmp_path, given):
    pytest.importorskip("av")
    write_video(tmp_path / "cam/clip.mkv", [shot.frame for shot in shots[:8]], rate=25)
    (tmp_path / "cam/torn.mp4").write_bytes(b"\0" * 50)
    folder = tmp_path / "results"
    rpca("detect-outliers", tmp_path / given, "-o", folder, "--every", 2, *QUICK)
    torn = [frame for frame in frames_of(folder) if frame.fault]
    rewrite_tables(folder, frames_of(folder)[:4])
    set_scores(folder, (0, 0.8, 0, 0))
    rewrite_tables(folder, frames_of(folder) + torn)
    shutil.rmtree(tmp_path / "cam")
    clip, *others = export(folder, "megadetector")[0]["images"]
    assert (clip["file"], clip["frame_rate"], clip["frames_processed"]) == ("clip.mkv", 25, [0, 2, 4, 6])
    assert [(one["frame_number"], one["conf"]) for one in clip["detections"]] == [(2, 0.8)]
    assert [(one["frames_processed"], "detections" in one) for one in others] == [([], False)] * (
        given == "cam"
    )

    coco, _ = export(folder, "coco")
    assert coco["videos"] == [{"id": 1, "file_name": "clip.mkv"}]
    assert coco["images"][1]["file_name"] == ("clip/000002.png" if given == "cam" else "000002.png")
    assert [image["frame_id"] for image in coco["images"]] == [0, 2, 4, 6]

    change_rows(folder, {1: {"verdict": Verdict.UNREADABLE, "reason": "torn", "blobs": ()}})
    clip = export(folder, "megadetector")[0]["images"][0]
    assert (clip["frames_processed"], clip["failure"]) == (
        [0, 4, 6],
        "1 of 4 frames, the first unreadable: torn",
    )


def test_an_events_kind_reaches_both_formats(folder, export):
    with Results.open(folder, live=True) as results:
        guessed = zip(results.events()[:2], (("fox", 0.8), ("deer", 2 / 3)), strict=True)
        guesses = {
            results.catalogue.frame(event.best).key: [Kind(name, None, "categorise", confidence)]
            for event, (name, confidence) in guessed
        }
        labels.store_guesses(results.catalogue, guesses)
    document, _ = export(folder, "megadetector")
    assert document["classification_categories"] == {"1": "fox", "2": "deer"}
    found = [document["images"][row]["detections"][0].get("classifications") for row in (1, 2, 3, 4, 7)]
    assert found == [[["1", 0.8]], [["1", 0.8]], None, [["2", 0.6667]], None]
    coco, _ = export(folder, "coco")
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert [names[one["category_id"]] for one in coco["annotations"]] == ["fox", "fox", "deer", "object"]


def test_a_surveys_files_are_below_its_root(captures, export, tmp_path):
    folder = survey_folder(captures, tmp_path, {"north": (0.9, 0, 0, 0), "south": (0, 0, 0.6, 0)})
    document, warnings = export(folder, "megadetector")
    assert confidences(document) == [[0.9], [], [], [], [], [], [0.6], []]
    assert "broken" in warnings
    files = [image["file"] for image in document["images"]]
    assert all((tmp_path / "survey" / file).is_file() for file in files)
    assert [image["file_name"] for image in export(folder, "coco")[0]["images"]] == files


def test_only_the_last_picture_of_an_overwritten_file_is_given_its_name(folder, export):
    rewrite_tables(folder, [replace(frame, frame="latest.jpg") for frame in frames_of(folder)[:5]])
    document, warnings = export(folder, "megadetector")
    assert confidences(document) == [[0.9]] and warnings.endswith("left out: 4\n")


def test_results_of_format_1_give_the_boxes_of_their_table(export, tmp_path):
    zipfile.ZipFile(Path(__file__).parents[2] / "formats/1.zip").extractall(tmp_path)
    for folder in (tmp_path / "detected", tmp_path / "updated"):
        table = rows(folder / "objects.csv")
        boxes = sorted(
            (row["frame"], *(int(row[key]) for key in ("x", "y", "width", "height"))) for row in table
        )
        found = [
            (image["file"], one)
            for image in export(folder, "megadetector")[0]["images"]
            for one in image["detections"]
        ]
        sure = [
            (file, *np.rint(np.multiply(one["bbox"], (48, 36) * 2)))
            for file, one in found
            if one["conf"] >= 0.5
        ]
        assert sorted(sure) == boxes != []
        coco, _ = export(folder, "coco")
        files = {image["id"]: image["file_name"] for image in coco["images"]}
        assert sorted((files[one["image_id"]], *one["bbox"]) for one in coco["annotations"]) == boxes


def test_what_cannot_be_exported_or_must_not_be_replaced_is_refused(folder, tmp_path):
    command = "export", folder, "--to", "coco", "-o"
    assert "is a folder" in refusal(*command, tmp_path, code=2)
    assert "own file" in refusal(*command, folder / "run.json", code=2)
    assert "not an export" in refusal(*command, folder / "frames.csv", code=2)
    assert "megadetector" in refusal("export", folder, "--to", "yolo", "-o", tmp_path / "x.json", code=2)
    np.save(tmp_path / "features.npy", np.random.default_rng(0).normal(size=(9, 5)))
    rpca("detect-outliers", tmp_path / "features.npy", "-o", tmp_path / "vectors", *QUICK)
    assert "feature vectors" in refusal(
        "export", tmp_path / "vectors", *command[2:], tmp_path / "x.json", code=2
    )
    assert not (tmp_path / "x.json").exists()


def test_each_object_has_its_class_and_a_label_sets_it(folder, export):
    pair = Blob(0, 0, 8, 6, 48, 0.9, "person"), Blob(40, 30, 8, 6, 48, 0.8, "animal")
    change_rows(folder, {1: {"blobs": pair}, 4: {"blobs": (replace(pair[0], object_class="other"),)}})
    names = [frame.frame for frame in frames_of(folder)]
    relabel(folder, {names[1]: "dog", names[7]: "person", names[9]: "Vehicle"})
    document, _ = export(folder, "megadetector")
    found = [categories(document, row) for row in (1, 4, 7, 9)]
    assert found == [["person", "animal"], ["other"], ["person"], ["vehicle"]]
    assert [one.get("classifications") for one in document["images"][1]["detections"]] == [None, [["1", 1]]]
    assert (
        document["classification_categories"] == {"1": "dog"} and document["images"][1]["label"] == "occupied"
    )
    said = [one["attributes"] for one in export(folder, "coco")[0]["annotations"][:2]]
    assert [tuple(one.values()) for one in said] == [("person", "", ""), ("animal", "dog", "label")]


def test_a_picture_whose_name_was_taken_goes_by_its_copy(shots, export, tmp_path):
    command = (
        "detect-outliers",
        tmp_path / "cam",
        "-o",
        tmp_path / "out",
        "--collect",
        tmp_path / "keep",
        *QUICK,
    )
    for card in (shots[:8], shots[8:16]):
        for number, shot in enumerate(card):
            save_image(tmp_path / f"cam/{number}.png", shot.frame)
        rpca(*command)
    files = [image["file"] for image in export(tmp_path / "out", "megadetector")[0]["images"]]
    earlier = [
        shot.frame for shot, row in zip(shots[:8], frames_of(tmp_path / "out"), strict=False) if row.is_kept
    ]
    assert earlier and files[len(earlier) :] == [f"{number}.png" for number in range(8)]
    np.testing.assert_array_equal([picture(file) for file in files[: len(earlier)]], earlier)
