import os
import struct
from datetime import UTC, datetime

import numpy as np
import pytest
from PIL import Image

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.frames import InputOptions, open_frames
from rpca_cli.frames.name_times import time_in_name


def read_all(given, shape=None, **options):
    frames = open_frames([given], InputOptions(**options), shape=shape)
    return {ref.frame: frames.reader.read(ref) for ref in frames.refs}


def test_the_majority_sets_the_shape_and_other_aspects_are_skipped(tmp_path, put, colours):
    put("a-logo.png", pixels=colours[:8])
    put("b.png", "c.png")
    put("large.png", pixels=colours.repeat(2, 0).repeat(2, 1))
    put("night.png", pixels=colours[..., 0])
    frames = open_frames([tmp_path], jobs=2)
    assert frames.shape == (24, 32, 3)
    shapes = [observation and observation.shape for observation in frames.read(range(5))]
    assert shapes == [None, (24, 32, 3), (24, 32, 3), (48, 64, 3), (24, 32)]
    logo = frames.reader.read(frames.refs[0])
    assert (logo.verdict, logo.reason) == ("skipped", "it is 32×8, unlike the usual 32×24, so it is skipped")


def test_a_model_for_another_shape_is_refused(tmp_path, put):
    put("a.png")
    assert open_frames([tmp_path], shape=(12, 16)).shape == (12, 16)
    with pytest.raises(InputError, match=r"32×24.*model.*20×20"):
        open_frames([tmp_path], shape=(20, 20, 3))


def test_mixed_depths_share_one_scale_and_return_to_their_own(tmp_path, put, colours):
    grey = colours[..., 0]
    put("a.png", "b.png", pixels=grey)
    put("deep.png", pixels=grey * np.uint16(257))
    deep = read_all(tmp_path)["deep.png"]
    assert np.array_equal(deep.observation.pixels, grey)
    back = deep.to_file_depth(np.array([-3, 100, 300], np.float32))
    assert (back.dtype, back.tolist()) == (np.uint16, [0, 25700, 65535])


def test_time_comes_from_exif_then_the_name_then_the_file(tmp_path, put):
    stated, reconyx, unset = Image.Exif(), Image.Exif(), Image.Exif()
    stated[0x0132] = "2030:01:01 00:00:00"
    stated.get_ifd(0x8769)[36867] = "2021:03:04 05:06:07"
    reconyx.get_ifd(0x8769)[37500] = b"\x01\xf1" + bytes(20) + struct.pack("<6H", 31, 8, 9, 5, 7, 2015)
    unset.get_ifd(0x8769)[36867] = "0000:00:00 00:00:00"
    put("a_20200101_000000.jpg", exif=stated)
    put("b.jpg", exif=reconyx)
    put("c_20200102_030405.jpg", exif=unset)
    os.utime(put("d.jpg"), (datetime(2019, 8, 7, 6, 5, 4).timestamp(),) * 2)
    frames = [frame for _, frame in sorted(read_all(tmp_path).items())]
    assert [frame.time_source for frame in frames] == ["metadata", "metadata", "name", "modified"]
    assert [frame.iso_time for frame in frames] == [
        "2021-03-04T05:06:07",
        "2015-05-07T09:08:31",
        "2020-01-02T03:04:05",
        "2019-08-07T06:05:04",
    ]


def test_a_clips_frames_count_on_from_its_start(tmp_path, film):
    film(tmp_path / "a.mp4", length=4, creation_time="2022-05-06T07:08:09Z")
    expected = datetime(2022, 5, 6, 7, 8, 9, 300_000, UTC).astimezone().replace(tzinfo=None)
    assert read_all(tmp_path)["a.mp4#3"].time == expected


@pytest.mark.parametrize(
    "path, expected",
    [
        ("/c/IMG_20240501_123005.jpg", datetime(2024, 5, 1, 12, 30, 5)),
        ("/c/2024-05-01T12:30:05.jpg", datetime(2024, 5, 1, 12, 30, 5)),
        ("/c/cam1-20240501123005-01.jpg", datetime(2024, 5, 1, 12, 30, 5)),
        ("/c/PXL_20240501_123005250.jpg", datetime(2024, 5, 1, 12, 30, 5, 250_000)),
        ("/c/2024_05_01_1230.jpg", datetime(2024, 5, 1, 12, 30)),
        ("/c/Shot 2024-05-01 at 1.30.05 PM.png", datetime(2024, 5, 1, 13, 30, 5)),
        ("/c/2024/05/01/12-30-05.jpg", datetime(2024, 5, 1, 12, 30, 5)),
        ("/c/2024-05-01.jpg", datetime(2024, 5, 1)),
        ("/c/2024-05-01_0075.jpg", None),
        ("/c/snap-1714566605.jpg", datetime.fromtimestamp(1714566605, UTC)),
        ("/c/2024-05-01/0012.jpg", None),
        ("/c/in000123.jpg", None),
        ("/c/20241301_000000.jpg", None),
        ("/c/01-02-2024.jpg", None),
    ],
)
def test_times_in_names(path, expected):
    assert time_in_name(path) == expected


def test_maps_for_all_frames_and_for_each(tmp_path, put, colours):
    put("in/a.jpg", "in/day/b.jpg")
    gap = colours[..., 0] > 100
    put("gaps/day/b.png", pixels=gap.astype(np.uint8))
    weights = put("weights.png", pixels=colours[..., 1] * np.uint16(257))
    frames = read_all(tmp_path / "in", recursive=True, missing=tmp_path / "gaps", pixel_weights=weights)
    assert frames["a.jpg"].observation.missing is None
    assert np.array_equal(frames["day/b.jpg"].observation.missing, gap)
    assert np.allclose(frames["a.jpg"].observation.weights, colours[..., 1] / 255)


def test_npy_holds_the_weights_themselves_and_gaps_add_up(tmp_path):
    vectors, weights = np.ones((3, 4)), np.arange(12).reshape(3, 4)
    vectors[2, 0] = np.nan
    for name, array in {"x": vectors, "w": weights, "m": np.arange(4) == 3}.items():
        np.save(tmp_path / name, array)
    last = read_all(tmp_path / "x.npy", pixel_weights=tmp_path / "w.npy", missing=tmp_path / "m.npy")["2"]
    assert last.observation.weights.tolist() == [8, 9, 10, 11]
    assert last.observation.missing.tolist() == [True, False, False, True]


def test_the_region_is_the_roi_less_what_is_ignored(tmp_path, put):
    painted = np.zeros((12, 16, 4), np.uint8)
    painted[..., :3] = 255
    painted[:2, :, 3] = 255
    ignore = (str(put("strip.png", pixels=painted)), "10,10,2,2")
    region = read_all(put("a.png"), roi="8, 0, 100, 20", ignore=ignore)["a.png"].observation.region
    expected = np.zeros((24, 32), bool)
    expected[4:20, 8:] = True
    expected[10:12, 10:12] = False
    assert np.array_equal(region, expected)


def test_bad_maps_are_refused_before_any_work(tmp_path, put, colours):
    frame, narrow = put("in/a.png"), put("maps/narrow.png", pixels=colours[:8])
    np.save(tmp_path / "w.npy", -np.ones((24, 32)))
    for error, message, options in [
        (UsageError, "X,Y,W,H", {"roi": "1,2,3"}),
        (UsageError, "X,Y,W,H", {"ignore": ("1,2,0,4",)}),
        (InputError, "outside", {"roi": "40,0,5,5"}),
        (InputError, "nothing to look at", {"ignore": ("0,0,32,24",)}),
        (InputError, "absent.png", {"roi": str(tmp_path / "absent.png")}),
        (InputError, "narrow.png is 32×8", {"missing": narrow}),
        (InputError, "like a.png", {"missing": narrow.parent}),
        (InputError, "negative", {"pixel_weights": tmp_path / "w.npy"}),
    ]:
        with pytest.raises(error, match=message):
            open_frames([frame], InputOptions(**options))
