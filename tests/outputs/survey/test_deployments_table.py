from datetime import date, datetime, timedelta

import pytest

from rpca_cli.core.errors import InputError
from rpca_cli.outputs.survey.deployments import Clock, Deployment
from rpca_cli.outputs.survey.deployments_table import read_deployments

CELLS = {
    "camera": "north",
    "start": "2025-05-31 14:30",
    "end": "2026-01-01",
    "latitude": "51.5",
    "longitude": "-4.25",
    "timezone": "Europe/London",
    "clock_offset": "-90m",
}
NORTH = Deployment(
    *("north", "north", datetime(2025, 5, 31, 14, 30), date(2026, 1, 1)),
    *(51.5, -4.25, "Europe/London", timedelta(minutes=-90)),
)
SPELLINGS = {
    "camera": ["North "],
    "start": [
        *("2025-05-31T14:30:00", "2025/5/31 14.30", "2025:05:31 14:30:00", "20250531 1430", "45808,6041667"),
        *("31/05/2025 14h30", "5/31/25 2:30 PM", "31.05.2025, 14:30", "31-May-25 14:30", "2025-05-31T13:30Z"),
        *("Saturday, May 31st, 2025 at 2:30\u202fp.m.", "2025-05-31 15:30:00+02:00"),
    ],
    "end": ["01/01/2026", "1 Jan 2026", "20260101", "46023"],
    "latitude": ["51,500", "51.5 N", "51°30'N", "N 51° 30′ 00″", "+51.5°", "5.15E+01"],
    "longitude": ["−4,25", "4.25W", "'-4.25"],
    "timezone": ["europe/london"],
    "clock_offset": ["-1h 30min", "−1,5 hours", "-01:30", "- 1:30:00", "'-5400s"],
}


@pytest.fixture
def read(tmp_path):
    def from_rows(*changes, cameras=("north", "south")):
        rows = [CELLS | change for change in changes]
        lines = ["June survey", "", ";".join(rows[0]), *(";".join(row.values()) for row in rows)]
        (tmp_path / "d.csv").write_text("\n".join(lines), "utf-8")
        return read_deployments(tmp_path / "d.csv", cameras)

    return from_rows


def test_the_usual_spellings_mean_the_same(read):
    for column, spellings in SPELLINGS.items():
        for spelling in spellings:
            assert read({column: spelling}) == [NORTH], spelling


def test_other_headings_and_a_time_in_a_column_of_its_own(tmp_path):
    table = "Camera ID,Setup date,Setup time,End date,Lat,Long,Time zone,Offset\n"
    (tmp_path / "d.csv").write_text(f"{table}north,2025-05-31,14:30,2026-01-01,51.5,-4.25,Europe/London,-90m")
    assert read_deployments(tmp_path / "d.csv", None) == [NORTH]


@pytest.mark.parametrize(
    ("start", "end", "month"),
    [("06/07/2025", "31/12/2025", 7), ("06/07/2025", "12/31/2025", 6), ("06.07.2025", "", 7)],
)
def test_other_dates_settle_the_order_of_day_and_month(read, start, end, month):
    assert read({"start": start, "end": end})[0].start.month == month


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"start": "06/07/2025 14:30"}, "could be 7 June 2025 or 6 July 2025"),
        ({"start": "25-05-31"}, "could be"),
        ({"start": "2025-02-30"}, "is not a date"),
        ({"start": "2025-05-31 25:00"}, "time of day"),
        ({"start": ""}, "no start"),
        ({"end": "2025-05-30"}, "not after its start"),
        ({"camera": "east"}, "no camera is called 'east'"),
        ({"timezone": "Europe/Londres"}, "is not a time zone"),
        ({"latitude": "151.5"}, "from -90 to 90"),
        ({"latitude": "51.5 E"}, "from -90 to 90"),
        ({"longitude": ""}, "only one of"),
        ({"clock_offset": "1"}, "with its unit"),
    ],
)
def test_a_bad_cell_is_refused_with_its_line(read, change, said):
    with pytest.raises(InputError, match=f"d.csv, line 5: .*{said}"):
        read({"camera": "south"}, change)


def test_deployments_may_touch_but_not_overlap(read):
    later = {"start": "2026-01-01 09:00", "end": ""}
    assert len(read({}, later)) == len(read({"end": "2026-01-01 09:00"}, later)) == 2
    for end in ("2026-01-01 09:01", "2026-01-02", ""):
        with pytest.raises(InputError, match=r"line 4: .* overlaps its deployment on line 5"):
            read(later, {"end": end})


def test_a_camera_that_was_moved_is_at_another_station(read):
    places = {2023: "51.5", 2024: "51.6", 2025: "51.5002"}
    rows = [{"start": f"{year}-01-01", "end": f"{year}-02-01", "latitude": at} for year, at in places.items()]
    assert [one.station for one in read(*rows)] == ["north", "north-2", "north"]


def test_each_card_has_its_own_clock():
    def card(folder, month, days):
        start, end = date(2025, month, 1), date(2025, month + 1, 1)
        return Deployment("a", "a", start, end, clock_offset=timedelta(days), folder=folder)

    shown = "2025-01-01T08:00:00"
    clock = Clock([card("one", 1, 0), card("two", 2, 31)])
    assert clock.true_time(shown, "one/1.jpg") == datetime(2025, 1, 1, 8)
    assert clock.true_time(shown, "two/1.jpg") == datetime(2025, 2, 1, 8)
    assert clock.true_time("2025-06-01T08:00:00", "two/1.jpg") == datetime(2025, 7, 2, 8)
    assert len(Clock([card("", 1, 0), card("", 2, 31)]).fitting(datetime(2025, 1, 9), "1.jpg")) == 2
