from dataclasses import replace

import pytest

from rpca_cli.core.records import Verdict
from tests.judged import change_rows, change_run, frames_of, judged_folder, rewrite_tables, write_labels
from tests.running import QUICK, copy_frames, refusal, rows, rpca, summary

# The scores are 0.1, 0.6, 0.7, 0.2, 0.9, 0, 0.05, 0.8, 0.3 and 0.
LABELS = (
    "empty",
    "empty",
    "occupied",
    "empty",
    "Occupied",
    "unsure",
    "blank.",
    "ａｎｉｍａｌ",
    "objects",
    "",
)


@pytest.fixture
def folder(captures, tmp_path):
    return judged_folder(captures, tmp_path)


@pytest.fixture
def table(folder, tmp_path):
    labels = {frame.frame: label for frame, label in zip(frames_of(folder), LABELS, strict=True)}
    return write_labels(tmp_path / "labels.csv", labels)


def test_only_an_empty_verdict_drops_a_frame(folder, table):
    scores = summary("evaluate", folder, table)
    assert [scores[key] for key in ("kept", "dropped", "occupied", "empty", "unlabelled")] == [
        0.75,
        0.75,
        4,
        4,
        1,
    ]
    assert scores["missed"] == [frames_of(folder)[8].frame]
    change_rows(folder, {row: {"verdict": Verdict.OBSTRUCTED} for row in (0, 8)})
    printed = rpca("evaluate", folder / "frames.csv", table, "-q").out
    assert "kept     1.000" in printed and "0.50  1.000    0.500  this run" in printed


def test_the_scene_methods_scores_give_the_verdicts_at_other_sensitivities(folder, table):
    change_run(folder, method="auto", settings={"sensitivity": 0.45})
    trade = {
        row["sensitivity"]: (row["kept"], row["dropped"])
        for row in summary("evaluate", folder, table)["trade_off"]
    }
    # A score of 0.3 turns at 0.45 + 0.21, one of 0.6 at 0.45 − 0.10, and one of 0.7 at 0.45 − 0.21.
    expected = {
        0.2: (0.5, 1),
        0.3: (0.75, 1),
        0.45: (0.75, 0.75),
        0.6: (0.75, 0.75),
        0.7: (1, 0.75),
        0.8: (1, 0.5),
    }
    assert expected.items() <= trade.items()
    change_rows(folder, {row: {"content": ""} for row in range(10)})
    assert {"score": 0.3, "kept": 1, "dropped": 0.75} in summary("evaluate", folder, table)["trade_off"]


def test_a_published_methods_trade_off_is_near_what_a_rerun_gives(captures, shots, tmp_path):
    def run(sensitivity):
        rpca(
            "detect-outliers",
            captures / "frames",
            *QUICK,
            "--sensitivity",
            sensitivity,
            "-o",
            tmp_path / "out",
        )
        return tmp_path / "out"

    names = [row["frame"] for row in rows(run(0.2) / "frames.csv")]
    table = write_labels(tmp_path / "labels.csv", dict.fromkeys(names, "occupied"))
    trade = {
        row["sensitivity"]: row["kept"] for row in summary("evaluate", tmp_path / "out", table)["trade_off"]
    }
    real = [summary("evaluate", run(sensitivity), table)["kept"] for sensitivity in (0.0, 0.6)]
    assert real == pytest.approx([trade[0.0], trade[0.6]], abs=0.15)
    assert real[0] < trade[0.2] < real[1]


def test_a_spreadsheets_table_gives_the_same_shares(folder, table, tmp_path):
    lines = ["Card 7", "Kind;Label;Frame"] + [
        f"deer;{row['label']} ;{row['frame'][:-4]}" for row in rows(table)
    ]
    (tmp_path / "saved.txt").write_bytes("\r\n".join([*lines, ";;", "fox;empty;other.jpg"]).encode("utf-16"))
    done = rpca("evaluate", folder, tmp_path / "saved.txt")
    assert done.out == rpca("evaluate", folder, table).out
    assert "1, from 'other.jpg' on line 14" in done.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frame,label\n{0},emtpy", "line 2: 'emtpy' is not a label"),
        ("frame,label\n{0},empty\n{0},occupied", "another label on line 2"),
        ("frame,label\nother.jpg,empty", "no frame is called 'other.jpg'"),
        ("frame,label\n{0},unsure", "is unsure"),
        ("frame,label\n", "has no labels"),
        ("file,score,time\n", "columns frame and label"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(folder, tmp_path, text, cause):
    (tmp_path / "labels.csv").write_text(text.format(frames_of(folder)[0].frame))
    assert cause in refusal("evaluate", folder, tmp_path / "labels.csv", code=3)


def test_pictures_that_shared_a_file_are_labelled_by_their_names(folder, tmp_path):
    frames, path = frames_of(folder), tmp_path / "labels.csv"
    rewrite_tables(folder, [replace(frame, frame="latest.jpg") for frame in frames])
    assert "`name`" in refusal("evaluate", folder, write_labels(path, {"latest.jpg": "empty"}), code=3)
    done = rpca("evaluate", folder, write_labels(path, {frames[4].name: "empty"}))
    assert "dropped  0.000" in done.out and "only corrections" in done.err


def test_the_default_methods_trade_off_is_what_a_rerun_gives(captures, tmp_path):
    def run(sensitivity, *model):
        folder = tmp_path / str(sensitivity)
        rpca("detect-outliers", captures / "frames", *model, "--sensitivity", sensitivity, "-o", folder)
        return folder

    first = run(0.5)
    names = [row["frame"] for row in rows(first / "frames.csv")]
    table = write_labels(tmp_path / "labels.csv", dict.fromkeys(names, "occupied"))
    trade = {row["sensitivity"]: row["kept"] for row in summary("evaluate", first, table)["trade_off"]}
    real = summary("evaluate", run(1.0, "-m", first / "model.npz"), table)["kept"]
    assert trade[0.5] < real == pytest.approx(trade[1.0], abs=0.04)


def test_a_files_name_alone_will_do_if_no_other_has_it(captures, tmp_path):
    first, second, third, *_ = sorted(
        path.name for path in copy_frames(captures, tmp_path / "in/DCIM/1").iterdir()
    )
    copy_frames(captures, tmp_path / "in/DCIM/2", 1, start=2)
    rpca("detect-outliers", tmp_path / "in", "-r", *QUICK, "-o", tmp_path / "out")

    def scores(*frames):
        return summary(
            "evaluate", tmp_path / "out", write_labels(tmp_path / "l.csv", dict.fromkeys(frames, "empty"))
        )

    assert scores(first, second) == scores(f"DCIM/1/{first}", f"DCIM/1/{second}")
    table = write_labels(tmp_path / "l.csv", {third: "empty"})
    assert "by its folders too" in refusal("evaluate", tmp_path / "out", table, code=3)
