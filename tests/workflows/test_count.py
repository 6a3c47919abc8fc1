"""`count`, and counts that teach."""

import csv
import io
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

from benchmarks import crowds
from rpca_cli.core.records import Blob, FrameResult, Verdict
from rpca_cli.models.scene.features.descriptor import Places
from rpca_cli.results.catalogue import Results, clicks
from rpca_cli.results.labels.lessons import learn_lesson
from rpca_cli.results.sync.session import syncing
from sample_data.generate import save_image
from tests.judged import enter
from tests.running import refusal, rows, rpca, summary
from tests.workflows.traps import Trap, stem

DAY = 86_400


def counted(folder, *options, columns=("start", "count")):
    table = csv.DictReader(io.StringIO(rpca("count", folder, *options).out))
    return [tuple(row[column] for column in columns) for row in table]


@pytest.fixture
def trap(tmp_path):
    """Two visits on the first day, none on the second, and one on the third."""
    trap = Trap(tmp_path)
    for second in (3600, 9000, 2 * DAY + 60):
        trap.burst(second, "##.")
    rpca(*trap.line("detect-outliers"))
    return trap


def test_totals_by_day_have_zeros_and_take_the_users_counts(trap, tmp_path):
    days = [f"2025-06-0{day}T00:00:00" for day in (1, 2, 3)]
    assert counted(trap.out, "--per", "1d") == list(zip(days, "201", strict=True))
    (tmp_path / "seen.csv").write_text(f"frame,kind,count\n{stem(3600)},fox,3\n{stem(3600)},badger,\n")
    rpca("label", trap.out, tmp_path / "seen.csv")
    assert counted(trap.out, columns=("kind", "count")) == [("", "2"), ("badger", "1"), ("fox", "3")]
    assert summary("count", trap.out, "--per", "7h", "-o", tmp_path / "totals.csv")["total"] == 6
    assert {row["start"][11:13] for row in rows(tmp_path / "totals.csv")} == {"00", "07", "14", "21"}


def test_what_cannot_be_counted_is_said(trap):
    assert "no tracks" in rpca("count", trap.out, "--line", "9,0,9,24").err
    assert "outside the frames" in rpca("count", trap.out, "--line", "900,0,900,24").err
    for line in ("1,2,3", "1,1,1,1", "a,b,c,d", "nan,0,1,1"):
        assert "--line takes" in refusal("count", trap.out, "--line", line, code=2)
    assert "longer --per" in refusal("count", trap.out, "--per", "0.1s", code=2)
    assert "one of the results" in refusal("count", trap.out, "-o", trap.out / "frames.csv", code=2)


def test_a_crossing_counts_in_the_period_in_which_it_happens(tmp_path):
    frames = [[Blob(20 + 2 * at, 100, 30, 60, 900, 0.9, "vehicle")] for at in range(280)]
    crowds.results_of(tmp_path, frames, 2).catalogue.store()
    found = counted(
        tmp_path, "--line", "320,0,320,360", "--per", "1m", columns=("direction", "class", "count")
    )
    assert found == [row for count in "010" for row in (("left", "", "0"), ("right", "vehicle", count))]


class Colony:
    """Frames with small white birds, all of which the detector has missed."""

    def __init__(self, folder):
        self.folder, self.out, self.birds, self.rng = folder, folder / "out", [], np.random.default_rng(0)
        self.scene = np.kron(self.rng.integers(60, 120, (12, 16, 3)), np.ones((6, 6, 1), int))

    def arrive(self, counts):
        with syncing(self.out, print) as sync, sync.commit(None):
            sync.catalogue.notes.run = {"inputs": [], "model": None, "output": str(self.out)}
            for count in counts:
                name, pixels = str(len(self.birds)), self.scene + self.rng.integers(0, 5, self.scene.shape)
                self.birds.append(
                    [(6 + at % 5 * 18, 6 + at // 5 * 18) for at in self.rng.permutation(20)[:count]]
                )
                for x, y in self.birds[-1]:
                    pixels[y : y + 6, x : x + 6] = 255, 255, 180
                save_image(self.folder / f"cam/f{name}.png", pixels.astype(np.uint8))
                time = (datetime(2025, 6, 1) + timedelta(hours=len(self.birds))).isoformat()
                place = Places(np.ones((1, 384)), np.ones((1, 4)), *np.full((2, 1), -4), np.zeros(1, bool))
                row = FrameResult(f"f{name}.png", f"f{name}", time, Verdict.EMPTY, width=96, height=72)
                enter(sync.catalogue, replace(row, descriptor=place.to_bytes()), str(self.folder / "cam"))

    def label(self, counts):
        lines = [f"f{at}.png,occupied,{n}\n" if n else f"f{at}.png,empty,\n" for at, n in enumerate(counts)]
        (self.folder / "seen.csv").write_text("frame,label,count\n" + "".join(lines))
        return summary("label", self.out, self.folder / "seen.csv")["account"]

    def objects(self):
        return [len(frame.blobs) for frame in Results.open(self.out).frames()]


@pytest.fixture
def colony(tmp_path, random_weights, monkeypatch):
    monkeypatch.setenv("RPCA_WEIGHTS", str(random_weights))
    return Colony(tmp_path)


COUNTS = [0, 3, 5, 0, 1, 8, 2, 0, 4, 6, 7, 0, 2]


def test_counts_teach_the_other_frames_and_later_ones_until_they_are_taken_back(colony):
    colony.arrive(COUNTS)
    assert "held out, which average 2.9, it is off by 0.0 a frame, and the detector by 2.9" in colony.label(
        COUNTS[:10]
    )
    colony.arrive([5, 0])
    assert colony.objects() == [*COUNTS, 5, 0]
    (colony.folder / "back.csv").write_text(
        "frame,label\n" + "".join(f"f{at}.png,unlabelled\n" for at in range(10))
    )
    rpca("label", colony.out, colony.folder / "back.csv")
    assert {(row["objects"], row["verdict"]) for row in rows(colony.out / "frames.csv")} == {("0", "empty")}


def test_counts_that_follow_nothing_visible_change_nothing(colony):
    colony.arrive([0] * 13)
    assert "counts small objects" not in colony.label(COUNTS[:10])
    assert not any(colony.objects())


def test_clicks_correct_their_frame_at_once_and_teach_the_rest(colony):
    colony.arrive(counts := [5, 8, 4, 6, 0, 3, 7])
    with Results.open(colony.out, live=True) as results:
        for frame, birds in zip(list(results.frames())[:4], colony.birds, strict=False):
            clicks.store_clicks(results.catalogue, frame.key, [(x + 3, y + 3, True) for x, y in birds])
        assert colony.objects() == [*counts[:4], 0, 0, 0]
        learn_lesson([results.catalogue])
        assert colony.objects() == counts
        last, (x, y) = list(results.frames())[-1], colony.birds[-1][0]
        clicks.store_clicks(results.catalogue, last.key, [(x + 3, y + 3, False)])
        assert colony.objects()[-1] == 6
        clicks.store_clicks(results.catalogue, last.key, [])
        assert colony.objects()[-1] == 7
