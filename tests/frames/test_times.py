"""Times that only a camera's files together show, and those that the user has to give."""

import os
import re
import shutil
import subprocess
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from PIL import Image

from rpca_cli.frames import InputOptions, open_frames
from rpca_cli.frames.name_times import time_in_name
from tests.running import QUICK, refusal, rows, rpca

START = datetime(2025, 6, 9, 8, 0, 5)
TIMES = [START + timedelta(hours=9 * step, seconds=step) for step in range(16)]


def read_names(folder, names):
    """The time in each name, once all the files are there. They were last changed hours apart."""
    for place, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
        os.utime(folder / name, (START.timestamp() + 7200 * place,) * 2)
    return [time_in_name(str(folder / name)) for name in names]


@pytest.mark.parametrize(
    "pattern",
    [
        "990000000000123-{n}-4-{t:%m%d%Y%H%M%S}-PIC{n:05}.jpg",
        "{t:%d%m%Y_%H%M%S}.jpg",
        "cam {t:%d.%m.%Y %H.%M.%S}.jpg",
        "{t:%m-%d-%Y %I-%M-%S %p}.jpg",
        "{t.month}-{t.day}-{t:%Y_%H-%M-%S}.jpg",
        "{t:%d%b%Y_%H%M%S}.jpg",
        "{t:%B %d, %Y %H.%M.%S}.jpg",
        "{t:%Y-%b-%d_%H%M%S}.jpg",
        "{n:x}ab{n}c_{t:%m%d%Y_%H%M%S}.jpg",
        "{t:%d-%m-%Y}/{t:%H%M%S}.jpg",
        "day{t.day}/{t:%m%d%Y_%H%M%S}.jpg",
        "1712345678_{t:%Y%m%d_%H%M%S}.jpg",
    ],
)
def test_a_date_is_read_in_the_one_order_that_suits_all_names(tmp_path, pattern):
    assert read_names(tmp_path, [pattern.format(t=t, n=n) for n, t in enumerate(TIMES)]) == TIMES


@pytest.mark.parametrize(
    "names",
    [
        [f"IMG_20250601_{n:04}.jpg" for n in range(45, 75)],
        [f"IMG_20250601_{n:04}.jpg" for n in range(1, 20)],
        [f"IMG_20120601_{n:06}.jpg" for n in range(45, 75)],
        [f"2025-06-01_{n:03}.jpg" for n in range(20)],
        [f"IMG_202506{1 + n // 110:02}_{n:04}.jpg" for n in range(100, 130)],
        [f"day{n // 20}/IMG_202506{n // 20:02}_{n:04}.jpg" for n in range(120, 170)],
        [f"2025/{n:06}.jpg" for n in range(20)],
        [f"{n * 100_000_000 + 1_000_000_007}.jpg" for n in range(20)],
        [f"1712345678_{n}.jpg" for n in range(20)],
        [f"120612_101112_{n}.jpg" for n in range(20)],
    ],
)
def test_counters_and_serial_numbers_are_no_times(tmp_path, names):
    assert not any(read_names(tmp_path, names))


def test_clocks_that_resemble_counters_are_read_beside_one(tmp_path):
    minutes = [datetime(2025, 6, 1, 0, 50) + timedelta(minutes=step) for step in range(20)]
    midnights = [datetime(2025, 6, 1, 0, 0, second) for second in range(9)]
    days = [datetime(2025, 6, day) for day in range(1, 9)]
    names = [f"web_{t:%Y%m%d_%H%M}.jpg" for t in minutes] + [f"cron_{t:%Y%m%d_%H%M%S}.jpg" for t in midnights]
    names += [f"{t:%Y-%m-%d}.jpg" for t in days]
    assert read_names(tmp_path, [*names, "IMG_20250601_0075.jpg"]) == [*minutes, *midnights, *days, None]


@pytest.mark.parametrize("form, dates", [("%d-%m-%Y", "day-first"), ("%y%m%d", "year-first")])
def test_an_ambiguous_date_is_named_and_can_be_settled(tmp_path, put, form, dates):
    put(*(f"{time:{form}_%H%M%S}.jpg" for time in TIMES[:5]))
    frames = open_frames([tmp_path])
    assert "--dates" in frames.notices[0] and len(frames.notices) == 1
    assert {frames.reader.read(ref).time_source for ref in frames.refs} == {"modified"}
    frames = open_frames([tmp_path], InputOptions(dates=dates))
    assert [frames.reader.read(ref).time for ref in frames.refs] == TIMES[:5] and not frames.notices


@pytest.mark.parametrize("suffix", ["tlv", "TLS", "mlt"])
def test_a_time_lapse_file_is_untimed_unless_its_interval_is_given(tmp_path, film, suffix):
    clip = film(tmp_path / "a.avi", 4, "mjpeg").rename(tmp_path / f"day.{suffix}")
    os.utime(clip, (START.timestamp(),) * 2)
    rpca("detect-outliers", clip, *QUICK, "-o", tmp_path / "a")
    assert {row["time_source"] for row in rows(tmp_path / "a/frames.csv")} == {"order"}
    rpca("detect-outliers", clip, *QUICK, "--interval", "5m", "-o", tmp_path / "b")
    times = [datetime.fromisoformat(row["time"]) for row in rows(tmp_path / "b/frames.csv")]
    assert times == [START - timedelta(minutes=before) for before in (15, 10, 5, 0)]


@pytest.mark.parametrize(
    "start, place, encoding", [(b"RECONYXMF\0", 0x8C, "utf-16-le"), (b"RECONYXHF4K\0", 0x84, "ascii")]
)
def test_serials_in_newer_reconyx_notes(put, start, place, encoding):
    exif = Image.Exif()
    exif[0x010F] = "RECONYX"
    exif[0x8769] = {0x927C: start.ljust(place, b"\0") + "HLPXGG012345678rest".encode(encoding)}
    assert open_frames([put("a.jpg", exif=exif)]).refs[0].origin.camera == "RECONYX HLPXGG012345678"


@pytest.mark.parametrize("command", [["detect-outliers"], ["update", "-m", "m.npz"]])
def test_an_address_gets_a_recipe_without_its_password(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    said = refusal(*command, "rtsp://me:secret@camera.invalid/live?channel=1", "-o", "out", code=3)
    assert "ffmpeg" in said and "rpca update" in said and "secret" not in said


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_the_manuals_recipe_for_a_network_camera(tmp_path, film, monkeypatch):
    """A file stands in for the camera."""
    page = (Path(__file__).parents[2] / "docs/input.md").read_text("utf-8")
    record, update, snapshot = re.findall(r"```shell\n(.*?)```", page, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAMERA", str(film(tmp_path / "camera.mp4", 30)))
    subprocess.run(["sh", "-ec", record + snapshot], check=True)
    rpca(*update.split()[1:])
    found = rows(tmp_path / "results/frames.csv")
    assert sum(".ts#" in row["frame"] for row in found) == 30
    assert {row["time_source"] for row in found} == {"name"} and len(found) == 31
