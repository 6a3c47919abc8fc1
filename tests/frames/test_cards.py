"""Cards as cameras leave them: clips among stills, several cameras, and files that are cut off."""

import os
from datetime import datetime, timedelta

import numpy as np
import pytest
from PIL import Image

from rpca_cli.frames import InputOptions, frame_set, open_frames, split_by_camera
from rpca_cli.frames.stated_times import avi_time

MORNING = datetime(2025, 6, 1, 8)


@pytest.fixture(autouse=True)
def new_york(monkeypatch):
    monkeypatch.setenv("TZ", "America/New_York")


@pytest.fixture
def shoot(put):
    def save(name, taken=MORNING, make="", note=None):
        exif = Image.Exif()
        exif[0x8769] = {36867: f"{taken:%Y:%m:%d %H:%M:%S}", **({37500: note} if note else {})}
        exif[271] = make
        return put(name, exif=exif.tobytes())

    return save


def starts(folder):
    frames = open_frames([folder])
    firsts = (frames.reader.read(ref) for ref in frames.refs if ref.index == 0)
    return [(frame.time, frame.time_source) for frame in firsts]


def modified_at(path, wall_clock, hours_behind_utc=4):
    seconds = datetime.fromisoformat(f"{wall_clock}Z").timestamp() + 3600 * hours_behind_utc
    os.utime(path, (seconds, seconds))


@pytest.mark.parametrize("ahead", [0, 4, -5.5], ids=["wall clock", "UTC", "UTC in another zone"])
@pytest.mark.parametrize("prefix", ["IMG_", "MVI_"])
def test_clips_keep_the_time_of_their_stills(tmp_path, shoot, film, ahead, prefix):
    triggers = [MORNING + timedelta(hours=7 * n, minutes=n, seconds=2) for n in range(3)]
    for n, time in enumerate(triggers):
        shoot(f"IMG_{2 * n:04}.JPG", time - timedelta(seconds=2))
        stamp = f"{time + timedelta(hours=ahead):%Y-%m-%dT%H:%M:%S}Z"
        film(tmp_path / f"{prefix}{2 * n + 1:04}.MP4", 3, creation_time=stamp)
    assert starts(tmp_path) == [(time, "metadata") for time in triggers]


@pytest.mark.parametrize("name, hour", [("DSCF0026.MP4", 8), ("holiday.mp4", 4)])
def test_without_stills_only_a_cards_clip_has_the_wall_clock(tmp_path, film, name, hour):
    film(tmp_path / name, 3, creation_time="2025-06-01T08:00:00Z")
    assert starts(tmp_path) == [(MORNING.replace(hour=hour), "metadata")]


def test_an_undated_clip_is_dated_by_its_neighbours_or_else_ends_when_it_was_saved(tmp_path, shoot, film):
    clips = [film(tmp_path / f"0601000{n}.AVI", 50, "mjpeg") for n in (2, 3)]
    modified_at(clips[0], "2025-06-01T08:00:08", 0)
    modified_at(clips[1], "2025-06-01T15:00:05", 0)
    assert starts(tmp_path)[1] == (MORNING.replace(hour=11), "modified")
    still = shoot("06010001.JPG", make="BUSHNELL")
    assert starts(tmp_path)[0] == (MORNING.replace(second=1), "neighbours")
    # The card's own modification times, mounted in the wrong zone.
    modified_at(still, "2025-06-01T08:00:00", 0)
    assert starts(tmp_path) == [
        (MORNING.replace(second=3), "neighbours"),
        (MORNING.replace(hour=15), "neighbours"),
    ]
    assert {ref.origin.camera for ref in open_frames([tmp_path / "*.AVI"]).refs} == {"BUSHNELL"}


@pytest.mark.parametrize(
    "text, expected",
    [
        ("Mon Mar 10 15:04:43 2003\n", "2003-03-10 15:04:43"),
        ("THU FEB  3 11:03:15 2011", "2011-02-03 11:03:15"),
        ("2001/ 1/27  1:42PM", "2001-01-27 13:42:00"),
        ("2001/ 1/27 12:42AM", "2001-01-27 00:42:00"),
        ("2005/11/28/ 09:19", "2005-11-28 09:19:00"),
        ("2002-12-16  15:35:01\0\0", "2002-12-16 15:35:01"),
        ("0000:00:00 00:00:00", "None"),
    ],
)
def test_the_dates_of_avis(text, expected):
    assert (
        str(avi_time(b"RIFF....IDIT" + len(text).to_bytes(4, "little") + text.encode() + b"LIST")) == expected
    )


def test_a_name_in_the_repeated_hour_is_from_the_pass_in_which_it_was_saved(tmp_path, put):
    for clock, behind in [("01:50", 4), ("01:10", 5)]:
        modified_at(put(f"2025-11-02_{clock.replace(':', '')}00.png"), f"2025-11-02T{clock}:02", behind)
    frames = open_frames([tmp_path])
    first, second = (frames.reader.read(ref).timestamp for ref in frames.refs)
    assert second - first == 20 * 60


def test_frames_are_split_by_camera_and_shape_and_broken_files_are_set_aside(tmp_path, shoot, put, film):
    for n in range(12):
        note = b"\x01\xf1".ljust(42, b"\0") + f"H50{n % 2}".encode("utf-16-le").ljust(30, b"\0")
        last = shoot(f"IMG_{2 * n:04}.JPG", MORNING + timedelta(minutes=n), "RECONYX", note)
    film(tmp_path / "IMG_0003.MP4", 2)
    put("IMG_0005.JPG")
    (tmp_path / "IMG_0007.JPG").write_bytes(last.read_bytes()[:-40])
    (tmp_path / "IMG_0009.png").write_bytes(put("IMG_0009.png").read_bytes()[:-40])
    (tmp_path / "IMG_0022.JPG").write_bytes(last.read_bytes() + bytes(50_000))
    groups = split_by_camera(open_frames([tmp_path]).refs)
    assert [(one.camera, one.layout and one.layout.shape, len(one.refs)) for one in groups] == [
        ("RECONYX H500", (24, 32, 3), 7),
        ("RECONYX H501", (24, 32, 3), 6),
        ("RECONYX H501", (32, 48, 3), 2),
        ("", None, 2),
    ]
    options = InputOptions(ignore=("0,12,16,12",))
    (clip,) = frame_set(groups[2].refs, options, usual=(24, 32, 3)).read([0])
    assert clip.region.shape == (21, 32) and np.argwhere(~clip.region).min(0).tolist() == [11, 0]


def test_one_animation_among_many_stills_gives_all_its_frames(tmp_path, put, colours):
    put(*(f"{n:03}.png" for n in range(140)))
    put("071.png", save_all=True, append_images=[Image.fromarray(colours[::-1])])
    assert [ref.frame for ref in open_frames([tmp_path]).refs[70:74]] == [
        "070.png",
        "071.png#0",
        "071.png#1",
        "072.png",
    ]


def test_a_cards_folders_are_read_and_whatever_else_holds_frames_is_named(tmp_path, put):
    put("a.jpg", "DCIM/101MEDIA/b.jpg", "20250614/deeper/c.jpg", "thumbs/d.jpg", "out/e.png")
    put("snapshot.cgi", "a.THM", format="JPEG")
    (tmp_path / "notes").mkdir()
    frames = open_frames([tmp_path], outputs=[tmp_path / "out"])
    assert [ref.frame for ref in frames.refs] == ["a.jpg", "DCIM/101MEDIA/b.jpg"]
    assert [notice.replace(f"{tmp_path}{os.sep}", "")[:35] for notice in frames.notices] == [
        "snapshot.cgi seems to be a picture ",
        "the frames in 20250614 are not read",
    ]
