import csv

import pytest

from rpca_cli.outputs.evaluation.boxes import matches
from tests.running import QUICK, refusal, rpca, summary


@pytest.fixture(scope="module")
def results(captures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("boxes") / "out"
    rpca("detect-outliers", captures / "frames", *QUICK, "-o", folder)
    return folder


def test_boxes_match_one_to_one_from_an_overlap_of_a_half():
    assert matches([(0, 0, 10, 10)], [(0, 0, 10, 10), (1, 0, 10, 10)]) == 1
    assert matches([(0, 0, 10, 10), (30, 0, 10, 10)], [(3, 0, 10, 10), (34, 0, 10, 10)]) == 1


def test_the_named_frames_are_scored_for_boxes_and_counts(results, tmp_path):
    with (results / "objects.csv").open(encoding="utf-8-sig") as file:
        rows = [[row[key] for key in ("frame", "x", "y", "width", "height")] for row in csv.DictReader(file)]
    first, second, third = [row for row in rows if [one[0] for one in rows].count(row[0]) == 1][:3]
    table = [first, second, [second[0], "500", "500", "5", "5"], [third[0], "", "", "", ""]]
    (tmp_path / "true.csv").write_text("\n".join(["frame;x;y;width;height", *map(";".join, table)]))
    scores = summary("evaluate", results, tmp_path / "true.csv")
    figures = [scores[key] for key in ("precision", "recall", "right_counts", "frames", "unlabelled")]
    assert figures == pytest.approx([2 / 3, 2 / 3, 1 / 3, 3, 27])
    assert "counts     0.3333" in rpca("evaluate", results, tmp_path / "true.csv").out


def test_half_a_box_is_refused_with_its_line(results, tmp_path):
    (tmp_path / "true.csv").write_text("frame,x,y,width,height\na.png,1,2,,\n")
    assert "line 2" in refusal("evaluate", results, tmp_path / "true.csv", code=3)


def test_corners_are_refused_with_the_columns_to_give(results, tmp_path):
    (tmp_path / "true.csv").write_text("frame,xmin,ymin,xmax,ymax\na.png,1,2,3,4\n")
    assert "frame,x,y,width,height" in refusal("evaluate", results, tmp_path / "true.csv", code=3)
