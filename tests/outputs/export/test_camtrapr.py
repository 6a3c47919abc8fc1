from datetime import datetime
from pathlib import Path

import pytest

from rpca_cli.outputs.export.request import ExportRequest
from rpca_cli.outputs.report.glance import glance_of
from rpca_cli.outputs.survey.cameras import Camera
from rpca_cli.outputs.survey.rates import census
from rpca_cli.results.catalogue import Results
from rpca_cli.workflows import export as workflow
from rpca_cli.workflows.feedback import Feedback
from tests.outputs.export.surveys import NORTH, SOUTH, deployments
from tests.running import QUICK, copy_frames, rows, rpca

pytestmark = pytest.mark.usefixtures("survey")


def fox_hours(results):
    """As the page plots them."""
    kinds = glance_of(census(results.each_camera()), str)["kinds"]
    return next(one["byHour"] for one in kinds if one["kind"] == "fox")


def export(*options):
    return rpca("export", "out", "--to", "camtrapr", "-o", "tables", *options)


def cells(table, *columns, **only):
    found = (row for row in rows(Path("tables", table)) if only.items() <= row.items())
    return [tuple(row[column] for column in columns) for row in found]


def test_records_have_true_times_and_rates_the_deployments_nights():
    done = export(*deployments())
    columns = "Species", "DateTimeOriginal", "delta.time.mins", "n_images", "source"
    assert cells("recordTable.csv", *columns, Station="north") == [
        ("fox", "2025-06-01 09:00:00", "0", "3", "label"),
        ("badger", "2025-06-01 09:12:00", "0", "1", "label"),
        ("fox", "2025-06-01 09:45:00", "45", "1", "label"),
        ("person", "2025-06-01 19:00:00", "0", "1", "label"),
        ("fox", "2025-06-03 11:00:00", "2955", "1", "label"),
    ]
    assert cells("recordTable.csv", "source", Species="unidentified") == [("class",)]
    assert cells("CTtable.csv", "Station", "Setup_date", "Retrieval_date") == [
        ("north", "2025-05-31 12:00:00", "2025-06-30 12:00:00"),
        ("south", "2025-05-31 12:00:00", "2025-06-10 12:00:00"),
    ]
    columns = "records", "nights", "per_100_nights", "unsure_frames"
    assert cells("summary.csv", *columns, Species="fox") == [("3", "30", "10", "1"), ("1", "10", "10", "0")]
    assert cells("summary.csv", "records", Species="badger") == [("1",), ("0",)]
    assert "still unsure may hide records: 1 (north 1)" in done.err

    export("--independence", "10m")
    assert cells("summary.csv", "records", "nights", Station="north", Species="fox") == [("4", "30")]
    with Results.open(Path("out")) as results:
        hours = fox_hours(results)
        assert {hour: count for hour, count in enumerate(hours) if count} == {8: 1, 9: 3, 11: 1}
        clock = Camera("north/", results.camera("north")).clock
        assert clock.true_time("2025-06-01T08:00:00") == datetime(2025, 6, 1, 9)


def test_without_deployments_effort_is_from_first_frame_to_last_and_says_so():
    done = export()
    assert "from the first frame to the last" in done.err
    assert cells("CTtable.csv", "nights", "effort_source")[0] == ("3.125", "first frame to last")


def test_a_pause_is_no_effort_and_its_frames_are_counted():
    halves = NORTH.replace("06-30 12:00", "06-01 12:00"), NORTH.replace("05-31", "06-03")
    done = export(*deployments(*halves))
    assert "outside every deployment are left out: 13 (south 8, north 5)" in done.err
    assert cells("CTtable.csv", "Problem1_from", "Problem1_to", "nights") == [
        ("2025-06-01 12:00:00", "2025-06-03 12:00:00", "28")
    ]


def test_cameras_at_one_station_share_its_records_and_nights():
    export(*deployments(NORTH.replace("+1h", ",ford"), f"{SOUTH},ford", more=",station"))
    assert cells("summary.csv", "Station", "records", "nights", Species="fox") == [("ford", "3", "30")]


def test_a_station_whose_frames_all_lie_outside_has_no_rate_of_zero():
    export(*deployments(NORTH, f"{SOUTH}-365d"))
    assert cells("summary.csv", "per_100_nights", Species="fox") == [("10",), ("",)]


def test_the_pages_count_records_as_the_last_export_did():
    def foxes():
        with Results.open(Path("out")) as results:
            return sum(fox_hours(results))

    export("--independence", "10m")
    assert foxes() == 5
    export()
    assert foxes() == 4


def test_all_pauses_are_written():
    rows = [f"north,2025-{month:02}-01,2025-{month:02}-16,,,," for month in range(1, 13)]
    export(*deployments(rows[5]))
    assert "Problem" not in Path("tables/CTtable.csv").read_text(), "the manual's R lines go by these columns"
    export(*deployments(*rows))
    assert cells("CTtable.csv", "nights", "Problem11_from", "Problem11_to") == [
        ("180", "2025-11-16 12:00:00", "2025-12-01 12:00:00")
    ]


def test_the_dates_of_copying_make_no_records(captures):
    for number, path in enumerate(sorted(copy_frames(captures, Path("copied")).iterdir())):
        path.rename(f"copied/{number}.png").touch()
    rpca("detect-outliers", "copied", "-o", "one", *QUICK)
    done = rpca("export", "one", "--to", "camtrapr", "-o", "tables")
    assert "without a capture time are left out: 8" in done.err and not cells("recordTable.csv")


def test_progress_runs_through_the_whole_survey():
    steps = []
    request = ExportRequest(Path("out"), "camtrapr", Path("tables"))
    workflow.export(request, Feedback(lambda stage, done, total: steps.append((done, total))))
    assert steps == [(done, 20) for done in range(1, 21)]
