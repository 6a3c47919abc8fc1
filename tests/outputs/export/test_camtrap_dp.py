import json
import re
from pathlib import Path

import pytest

from tests.outputs.export.surveys import NORTH, SOUTH, deployments, files_in
from tests.running import failing_write, refusal, rows, rpca, snapshot

pytestmark = pytest.mark.usefixtures("survey")
COMMAND = "export", "out", "--to", "camtrap-dp", "-o", "package"


def test_the_tables_agree_with_each_other_and_say_who_classified_what():
    rpca(*COMMAND, *deployments(), "--labelled-by", "Field station")
    placed, media, seen = (
        rows(Path(f"package/{name}.csv")) for name in ("deployments", "media", "observations")
    )
    assert [(one["deploymentID"], one["deploymentStart"]) for one in placed] == [
        ("north-20250531T120000", "2025-05-31T12:00:00+02:00"),
        ("south-20250531T120000", "2025-05-31T12:00:00+02:00"),
    ]
    assert (len(media), media[0]["timestamp"]) == (20, "2025-06-01T09:00:00+02:00")
    assert all(Path("cards", one["filePath"]).is_file() for one in media)
    assert {one["mediaID"] for one in seen} == {"", *(one["mediaID"] for one in media)}
    assert len({one["observationID"] for one in seen}) == len(seen)
    events = [one for one in seen if one["observationLevel"] == "event" and "north" in one["deploymentID"]]
    assert [(one["observationType"], one["scientificName"], one["count"]) for one in events] == [
        ("animal", "fox", "2"),
        ("animal", "badger", "2"),
        ("human", "", ""),
        ("animal", "fox", "2"),
    ]
    assert {(one["classificationMethod"], one["classifiedBy"]) for one in events} == {
        ("human", "Field station")
    }
    assert all(
        re.fullmatch(r"[-\d]{10}T[:\d]{8}[-+]\d\d:\d\d", one["classificationTimestamp"]) for one in events
    )


def test_an_event_says_whether_it_holds_an_independent_record():
    rpca(*COMMAND, *deployments(NORTH), "--independence", "3d")
    tags = [one["observationTags"] for one in rows(Path("package/observations.csv")) if not one["mediaID"]]
    assert [re.search(r"independent:(\w+)", one)[1] for one in tags] == ["true", "true", "true", "false"]


def test_what_only_the_user_knows_is_asked_for_and_remembered():
    assert "give --deployments" in refusal(*COMMAND, code=3)
    assert "fill in the timezone of 'south'" in refusal(*COMMAND, *deployments(NORTH, SOUTH[:-16]), code=3)
    assert not Path("package").exists()

    def described():
        return json.loads(Path("package/datapackage.json").read_text())

    done = rpca(*COMMAND, *deployments(), "--title", "June", "--capture-method", "timelapse")
    assert "again with --contributor, --sampling-design," in done.err
    assert "samplingDesign" not in described()["project"] and not described()["contributors"]
    assert "not valid" not in rpca(*COMMAND, "--contributor", "Us", "--sampling-design", "targeted").err
    project = described()["project"]
    assert (project["title"], project["samplingDesign"], project["captureMethod"]) == (
        "June",
        "targeted",
        ["timeLapse"],
    )
    assert described()["title"] == "June" and {"description", "licenses"}.isdisjoint(described())
    done = rpca(*COMMAND, "--description", "Two cameras.", "--data-license", "cc by 4.0")
    assert "again with --media-license," in done.err and "licenses" not in described()
    assert "again with" not in rpca(*COMMAND, "--media-license", "CC0-1.0").err
    assert (described()["description"], described()["licenses"]) == (
        "Two cameras.",
        [{"name": "CC-BY-4.0", "scope": "data"}, {"name": "CC0-1.0", "scope": "media"}],
    )
    assert described()["temporal"] == {"start": "2025-05-31", "end": "2025-06-30"}
    assert described()["spatial"]["bbox"] == [4.25, 51.5, 4.3, 51.6]


def test_a_failure_leaves_the_earlier_package_whole(monkeypatch):
    rpca(*COMMAND, *deployments(NORTH))
    before = snapshot(Path("package"))
    for number in range(1, 99, 4):
        with failing_write(monkeypatch, number):
            if not rpca(*COMMAND, *deployments(), code=None).code:
                break
        assert snapshot(Path("package")) == before
    assert number > 5 and len(rows(Path("package/deployments.csv"))) == 2


def test_the_users_own_table_is_not_replaced():
    assert "deployments.csv would be replaced" in rpca(*COMMAND[:-1], ".", *deployments(), code=2).err
    assert not [name for name in files_in(".") if name.startswith(("media", "datapackage"))]
