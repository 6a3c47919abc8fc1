"""Events and alerts, from the commands."""

import os
import shutil
import time
from dataclasses import replace

import pytest

from rpca_cli.core.records import Blob, Verdict
from rpca_cli.models.eigenspace import backend
from rpca_cli.results.catalogue import Results
from tests.running import picture, refusal, rows, rpca, snapshot, summary
from tests.workflows.traps import Trap, pixels, stem


@pytest.fixture
def trap(tmp_path):
    return Trap(tmp_path)


def test_collecting_whole_events(trap):
    trap.burst(0, ".#.#.")
    trap.burst(9000, "#")
    assert summary(*trap.line("detect-outliers", "--collect", trap.keep, "--collect-events"))["events"] == 2
    assert trap.numbers() == ".111.2"
    assert snapshot(trap.keep).keys() == {f"{stem(second)}.png" for second in (7, 14, 21, 9000)}
    rpca(*trap.line("detect-outliers", "--collect", trap.keep, "--event-gap", "10s"))
    assert trap.numbers() == ".1.2.3"
    assert f"{stem(14)}.png" not in snapshot(trap.keep)
    assert "--collect DIR" in refusal(*trap.line("detect-outliers", "--collect-events"), code=2)


def test_a_visit_over_several_runs_is_one_alert_and_takes_in_the_frames_between(trap):
    line = trap.line("update", "--event-gap", "1m", "--collect", trap.keep, "--collect-events")
    codes = []
    for second, mark in (0, "."), (10, "#"), (20, "."), (30, "."), (40, "#"), (50, "."), (9020, "#"):
        shutil.rmtree(trap.cam, ignore_errors=True)
        trap.burst(second, mark)
        codes.append(rpca(*line, "--exit-code", "--alert-on", "event", code=None).code)
    assert codes == [0, 4, 0, 0, 0, 0, 4]
    assert trap.numbers() == ".1111.2"
    assert [(row["frames"], row["end"][-2:]) for row in rows(trap.out / "events.csv")] == [
        ("2", "40"),
        ("1", "20"),
    ]
    assert snapshot(trap.keep).keys() == {f"{stem(second)}.png" for second in (10, 20, 30, 40, 9020)}
    assert (picture(trap.keep / f"{stem(20)}.png") == pixels(20, ".")).all()
    assert not list((trap.out / ".rpca/update/held").iterdir())


def test_an_event_is_told_once_when_it_begins_and_once_when_the_camera_falls_silent(trap, monkeypatch):
    def news():
        new = summary(*trap.line("update"))["new"]
        return [[(event["event"], event["frames"]) for event in new[key]] for key in ("began", "ended")]

    trap.burst(0, "##")
    assert news() == [[(1, 2)], []]
    assert news() == [[], []]
    later = time.time() + 200
    monkeypatch.setattr(time, "time", lambda: later)
    assert news() == [[], [(1, 2)]]
    assert news() == [[], []]


@pytest.mark.parametrize("lost", [None, ".rpca", "events.csv"])
def test_update_goes_on_with_the_event_that_a_batch_left_open(trap, lost):
    trap.burst(0, "#")
    trap.burst(9010, "#.")
    rpca(*trap.line("detect-outliers"))
    if lost:
        shutil.rmtree(trap.out / lost) if lost == ".rpca" else (trap.out / lost).unlink()
    trap.burst(9041, "#")
    os.utime(trap.cam / f"{stem(9041)}.png", (time.time() + 1,) * 2)
    assert summary(*trap.line("update"))["new"]["began"] == []
    assert trap.numbers() == "1222"
    assert [row["frames"] for row in rows(trap.out / "events.csv")] == ["1", "2"]


def test_a_survey_has_events_for_each_camera_and_over_all(trap):
    trap.burst(9000, ".......#", "north")
    trap.burst(0, ".......#", "south")
    assert (
        summary("detect-outliers", trap.cam, "--per-camera", "--method", "rpca", "--rank", 1, "-o", trap.out)[
            "events"
        ]
        == 2
    )
    events, frames = rows(trap.out / "events.csv"), rows(trap.out / "frames.csv")
    assert [(row["event"], row["camera"]) for row in events] == [("south/1", "south"), ("north/1", "north")]
    assert {(row["event"], row["frame"]) for row in frames if row["event"]} == {
        (row["event"], row["best_frame"]) for row in events
    }
    assert list(frames[0]).index("camera") == 8
    assert [row["event"] for row in rows(trap.out / "north/events.csv")] == ["1"]


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
def test_a_verdict_hides_no_object_and_near_misses_are_kept_apart(trap, monkeypatch, command):
    plain, near = backend.judge_frame, (Blob(1, 2, 3, 4, 5, 0.25),)
    monkeypatch.setattr(
        backend,
        "judge_frame",
        lambda *given: replace(plain(*given), verdict=Verdict.OBSTRUCTED, near_misses=near),
    )
    trap.burst(0, ".#")
    rpca(*trap.line(command, "--exit-code", "--collect", trap.keep, "--masks", "objects"), code=4)
    assert snapshot(trap.keep).keys() == snapshot(trap.out / "masks").keys() == {f"{stem(7)}.png"}
    assert trap.numbers() == ".1"
    assert [(len(row.blobs), row.near_misses) for row in Results.open(trap.out).frames()] == [
        (0, near),
        (1, near),
    ]
