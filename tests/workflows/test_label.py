"""`label`, on ten frames of which rows 1, 2, 4 and 7 have objects."""

import pytest

from rpca_cli.core.records import Verdict
from rpca_cli.results.catalogue import Results, labels
from tests.judged import change_rows, frames_of, judged_folder, survey_folder
from tests.running import QUICK, copy_frames, refusal, rows, rpca, snapshot, summary


@pytest.fixture
def folder(captures, tmp_path):
    return judged_folder(captures, tmp_path)


def table(folder, text, encoding="utf-8"):
    """{3} stands for the frame of row 3."""
    path = folder.parent / "labels.csv"
    path.write_bytes(text.format(*(row.frame for row in frames_of(folder))).encode(encoding))
    return path


def said(folder):
    with Results.open(folder) as results:
        labelled = [(at, row) for at, row in enumerate(results.frames()) if row.label]
    return {
        at: (row.label, row.object_class, row.kind * (row.kind_source == "label"), row.count)
        for at, row in labelled
    }


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "frame,label,kind,count\n{0},person,NA,2\n{4},empty,,NA\n{7},occupied,écureuil,\n{8},,=x,\n",
            "utf-8",
        ),
        (
            "Card 7\r\n\r\nCount;Species;Label;Frame\r\n2,0;;Person;{0}\r\n0;;blank;{4}\r\n"
            ";écureuil ;;{7}\r\n;'=x;;{8}",
            "cp1252",
        ),
        (
            "frame\tlabel\tkind\tcount\n{0}\tperson\tunknown\t2\n{4}\tempty\tgrass\n"
            "{7}\t\técureuil\n{8}\t\t./=x\n{9}\n",
            "utf-16",
        ),
    ],
)
def test_a_table_is_stored_however_it_was_saved(folder, text, encoding):
    assert summary("label", folder, table(folder, text, encoding))["counts"] == {"occupied": 3, "empty": 1}
    assert said(folder) == {
        0: ("occupied", "person", "", 2),
        4: ("empty", "", "", None),
        7: ("occupied", "", "écureuil", None),
        8: ("occupied", "", "=x", None),
    }
    assert [at for at, row in enumerate(rows(folder / "frames.csv")) if row["verdict"] == "objects"] == [
        0,
        1,
        2,
        7,
        8,
    ]


def test_a_bad_row_is_named_and_changes_nothing(folder):
    good = table(folder, "frame,label\n{1},empty\n").rename(folder.parent / "good.csv")
    before = snapshot(folder)
    for row, cause in {
        "{2},fox": "'fox' is not a label",
        "{2},occupied,,1.5": "not a whole number",
        "{2},occupied,,many": "not a number",
        "{2},empty,,3": "cannot have the count",
        "{0},empty": "another label on line 2",
        "other.jpg,empty": "no frame is called",
        "{2},,лиса": "CSV UTF-8",
        "{2},," + "x" * 101: "no name for a kind",
    }.items():
        path = table(folder, f"frame,label,kind,count\n{{0}},occupied\n{row}\n", "cp1251")
        message = refusal("label", folder, good, path, code=3)
        assert "labels.csv, line 3" in message and cause in message
    assert snapshot(folder) == before


def test_a_kind_beside_empty_is_never_dropped_in_silence(folder):
    done = rpca("label", folder, table(folder, "frame,label,kind\n{1},,fox\n{4},empty,grass\n"))
    assert "line 3: an empty frame keeps no kind" in done.err
    for text in "frame,label,kind\n{7},empty,Fox\n", "frame,verdict,label,kind\n{4},empty,empty,hare\n":
        assert "cannot have the kind" in refusal("label", folder, table(folder, text), code=3)
    assert not rpca("label", folder, table(folder, "frame,label,kind\n{1},empty,fox\n")).err


def test_content_finds_a_renamed_frame_and_refuses_another_card(folder, captures, tmp_path):
    rpca("label", folder, table(folder, "frame,label,kind\n{4},animal,fox\n"))
    rpca("export", folder, "--to", "labels", "-o", tmp_path / "saved.csv")
    name = frames_of(folder)[4].frame
    card = copy_frames(captures, tmp_path / "two", 10)
    original = (card / name).rename(tmp_path / f"a{name}")
    min(copy_frames(captures, tmp_path / "later", 1, start=20).iterdir()).rename(card / name)
    rpca("detect-outliers", card, *QUICK, "-o", tmp_path / "out")
    for command in "label", "evaluate":
        assert "another picture" in refusal(command, tmp_path / "out", tmp_path / "saved.csv", code=3)
    original.rename(card / original.name)
    rpca("detect-outliers", card, *QUICK, "-o", tmp_path / "out")
    rpca("label", tmp_path / "out", tmp_path / "saved.csv")
    assert [row["frame"] for row in rows(tmp_path / "out/frames.csv") if row["label"]] == [original.name]


def test_an_edited_frames_table_makes_no_guess_a_label_and_a_label_can_be_taken_back(folder):
    rpca("label", folder, table(folder, "frame,kind\n{1},fox\n{4},Fox\n"))
    assert frames_of(folder)[2].kind == "fox"
    rpca("label", folder, folder / "frames.csv")
    assert said(folder) == dict.fromkeys((1, 4), ("occupied", "", "fox", None))
    rpca("label", folder, table(folder, "frame,label\n{4},unlabelled\n"))
    assert list(said(folder)) == [1]


def test_evaluate_scores_the_verdict_before_the_label_and_keeps_the_unsure(folder):
    change_rows(folder, {3: {"verdict": Verdict.UNSURE}})
    path = table(folder, "frame,label\n{0},occupied\n{3},occupied\n{4},empty\n{5},empty\n")
    before = summary("evaluate", folder, path)
    rpca("label", folder, path)
    assert summary("evaluate", folder, path) == before
    assert (before["kept"], before["dropped"], before["trade_off"][0]["kept"]) == (0.5, 0.5, 0.5)


def test_a_surveys_table_serves_the_survey_and_each_camera(captures, tmp_path):
    top = survey_folder(captures, tmp_path, {"north": (0.1, 0.9, 0.1, 0.1), "south": (0.1, 0.1, 0.9, 0.1)})
    path = table(top / "north", "frame,label\nnorth/{1},empty\nsouth/{1},vehicle\n")
    rpca("label", top / "north", path)
    assert (list(said(top / "north")), said(top / "south")) == ([1], {})
    rpca("label", top, path)
    assert said(top / "south") == {1: ("occupied", "vehicle", "", None)}


@pytest.mark.parametrize(
    "text",
    [
        "frame,label,kind,count,sex,notes\n{1},animal,badger,1,m,wet\n{1},animal,Fox,2,f,wet\n{2},,fox,3\n",
        "frame,kind,count,sex,notes\n{1},badger;Fox,1; 2,m; f,wet\n{2},fox,3,,\n",
    ],
)
def test_a_frame_and_its_event_have_several_kinds_each_with_its_count(folder, text):
    rpca("label", folder, table(folder, text))
    rpca("label", folder, folder / "frames.csv")
    row = rows(folder / "frames.csv")[1]
    assert [row[column] for column in ("kind", "count", "sex", "notes")] == [
        "badger; Fox",
        "1; 2",
        "m; f",
        "wet",
    ]
    assert [rows(folder / "events.csv")[0][column] for column in ("kind", "count")] == ["badger; Fox", "1; 3"]
    for row, cause in {"{1},,4": "how many of each", "{4},fox,1\n{4},fox,2": "another label"}.items():
        assert cause in refusal("label", folder, table(folder, f"frame,kind,count\n{row}\n"), code=3)


def test_only_the_column_nobody_says_that_no_person_is_there(folder):
    rpca(
        "label",
        folder,
        table(folder, "frame,label,kind,nobody\n{1},animal,dog\n{4},animal,deer,yes\n{7},person,,yes"),
    )
    assert [frames_of(folder)[at].given.nobody for at in (1, 4, 7)] == [False, True, False]


def test_a_note_alone_is_no_label(folder):
    rpca("label", folder, table(folder, "frame,label,notes\n{0},,new battery\n"))
    rpca("label", folder, table(folder, "frame,label,Notes\n{3},,fog\n"))
    notes = [row["notes"] for row in rows(folder / "frames.csv")[:4]]
    assert not said(folder) and notes == ["new battery", "", "", "fog"]


def test_a_renamed_kind_merges_and_is_undone_in_a_later_session(folder):
    rpca("label", folder, table(folder, "frame,kind,count\n{1},fxo,1\n{1},fox,2\n{4},fxo,\n{7},hare,\n"))
    before = said(folder)
    with Results.open(folder, live=True) as results:
        change = labels.rename(results.catalogue, "fxo", "fox")
        assert labels.known_kinds(results.catalogue) == ["fox", "hare"]
    assert [one[2:] for one in said(folder).values()] == [("fox", 3), ("fox", None), ("hare", None)]
    with Results.open(folder, live=True) as results:
        labels.undo(results.catalogue, change)
        assert labels.known_kinds(results.catalogue) == ["fxo", "fox", "hare"]
    assert said(folder) == before


def test_a_row_with_only_a_note_is_not_called_unlabelled(folder):
    done = rpca("label", folder, table(folder, "frame,label,notes\n{3},,fog\n{4},unlabelled,\n"))
    assert "1 notes only, 1 unlabelled" in done.out
