"""ExifTool writes the keywords that we read, and reads those that we write."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from rpca_cli.outputs.export.keywords import label_of
from rpca_cli.results.catalogue import Label
from tests.outputs.export.surveys import box, card, deployments, files_in, say
from tests.running import QUICK, rows, rpca, snapshot

pytestmark = pytest.mark.usefixtures("here")
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="ExifTool is not installed")
FOX, SORT = [box("animal")], ("export", "out", "--to", "folders", "--xmp", "-o", "sorted")


def exiftool(*arguments):
    return subprocess.run(["exiftool", "-q", *arguments], capture_output=True, check=True).stdout


def tags(results):
    rpca("export", results, "--to", "tags", "-o", "tags.csv")
    return [[cell for column, cell in row.items() if column != "content"] for row in rows(Path("tags.csv"))]


@pytest.mark.parametrize(
    ("keywords", "label"),
    [
        ("fox,Fox,badger", Label("occupied", None, (("fox", None), ("badger", None)))),
        ("Animals,Animals|Canids,Animals|Canids|fox,fox,Count|2,2", Label("occupied", None, (("fox", 2),))),
        (
            "Species|fox,Site|ford,nice",
            Label("occupied", None, (("fox", None),), None, {"Site": "ford", "keywords": "nice"}),
        ),
        ("Species|Blank", Label("empty")),
        ("person,dog", Label("occupied", "person", (("dog", None),))),
        ("Guess|wildcat,wildcat,Detected|Count|2", Label()),
    ],
)
def test_keywords_become_a_label(keywords, label):
    assert label_of([tuple(keyword.split("|")) for keyword in keywords.split(",")]) == label


@needs_exiftool
def test_keywords_are_read_from_xmp_iptc_and_sidecars():
    card(dict.fromkeys(range(5)))
    written = (
        ("-XMP-dc:Subject=chat forestier", "card/0.jpg"),
        ("-IPTC:Keywords=lièvre", "card/1.jpg"),
        ("-HierarchicalSubject=Species|boar", "-HierarchicalSubject=Sex|male", "card/2.jpg"),
        ("-XMP-digiKam:TagsList=Species/lynx", "-XMP-digiKam:TagsList=Count/3", "card/3.jpg.xmp"),
    )
    exiftool(*(word for one in written for word in (*one, "-execute")), "-common_args", "-overwrite_original")
    before = snapshot(Path("card"))
    assert tags("out") == [
        ["0.jpg", "occupied", "chat forestier", "", ""],
        ["1.jpg", "occupied", "lièvre", "", ""],
        ["2.jpg", "occupied", "boar", "", "male"],
        ["3.jpg", "occupied", "lynx", "3", ""],
    ]
    rpca("label", "out", "tags.csv")
    rpca("export", "out", "--to", "labels", "-o", "labels.csv")
    assert rows(Path("labels.csv")) == rows(Path("tags.csv")) and snapshot(Path("card")) == before


@needs_exiftool
def test_exiftool_reads_our_sidecars_and_so_do_we():
    card({0: FOX, 1: FOX, 2: FOX, 3: []})
    say(
        "0.jpg,animal,hare & <é>,2",
        "1.jpg,animal,fox,2",
        "1.jpg,animal,owl,1",
        header="frame,label,kind,count",
    )
    rpca(*SORT)
    read = json.loads(
        exiftool("-j", "-struct", "-r", "-ext", "xmp", "-Subject", "-HierarchicalSubject", "sorted")
    )
    assert {one["SourceFile"][-9:-8]: (one.get("Subject"), one["HierarchicalSubject"]) for one in read} == {
        "0": (["hare & <é>"], ["Species|hare & <é>", "Count|2"]),
        "1": (["fox", "owl"], ["Species|fox", "Count|fox|2", "Species|owl", "Count|owl|1"]),
        "2": (None, ["Detected|animal", "Detected|Count|1"]),
    }
    rpca(
        "detect-outliers", "sorted/fox", "sorted/animal", *Path("sorted").glob("hare*"), "-o", "again", *QUICK
    )
    assert sorted(row[2:] for row in tags("again")) == [["fox", "2"], ["hare & <é>", "2"], ["owl", "1"]]


def test_a_sidecar_follows_its_copy_and_the_users_edits_stay():
    card({0: FOX, 1: [], 2: [], 3: []})
    Path("sorted/fox").mkdir(parents=True)
    Path("sorted/fox/0.jpg").write_text("mine")
    rpca(*SORT)
    say("0.jpg,animal,fox")
    rpca(*SORT)
    assert files_in("sorted") == ["fox/0-2.jpg", "fox/0-2.jpg.xmp", "fox/0.jpg"]
    Path("sorted/fox/0-2.jpg.xmp").write_text("edited")
    rpca(*SORT)
    assert Path("sorted/fox/0-2.jpg.xmp").read_text() == "edited" and len(files_in("sorted")) == 3


@needs_exiftool
def test_a_published_identifier_outlasts_a_new_keyword():
    def identifiers():
        rpca("export", "out", "--to", "camtrap-dp", "-o", "dp", *deployments("card,2025-06-01,,51,4,UTC,"))
        return [row["mediaID"] for row in rows(Path("dp/media.csv"))]

    card(dict.fromkeys(range(4)))
    before = identifiers()
    exiftool("-overwrite_original", "-XMP-dc:Subject=fox", "card/0.jpg")
    rpca("detect-outliers", "card", "-o", "out", *QUICK)
    assert identifiers() == before


def test_columns_stay_with_their_kinds():
    card({0: FOX, 1: [], 2: [], 3: []})
    said = "0.jpg,occupied,chevreuil,female,", "0.jpg,occupied,renard,male,limps"
    say(*said, header="frame,label,kind,sex,notes")
    rpca(*SORT)
    shutil.copy("sorted/renard/0.jpg.xmp", "card")
    tags("out")
    assert [(row["kind"], row["sex"], row["notes"]) for row in rows(Path("tags.csv"))] == [
        ("chevreuil", "female", ""),
        ("renard", "male", "limps"),
    ]
