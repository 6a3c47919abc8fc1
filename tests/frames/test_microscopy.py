from contextlib import suppress
from datetime import datetime

import numpy as np
import pytest
import tifffile
from PIL import Image

from rpca_cli.core.errors import InputError, UsageError
from rpca_cli.frames import InputOptions, calibration_of, open_frames, stack_notices

DATA = np.random.default_rng(0).integers(0, 4096, (10, 5, 2, 6, 8), np.uint16)
"""Times, depths, channels, rows and columns."""

SIZES = 'SizeX="8" SizeY="6" SizeT="10"'
WRITERS = {"imagej": {"imagej": True}, "ome": {"ome": True}, "tifffile": {}}


@pytest.fixture
def write(tmp_path):
    def save(data, axes, name="a.tif", stated=(), **options):
        metadata = {"axes": axes, **dict(stated)} if axes else {}
        tifffile.imwrite(tmp_path / name, data, photometric="minisblack", metadata=metadata, **options)
        return tmp_path / name

    return save


def read(path, channel=None):
    """The frames, their pixels, and what the user is told."""
    found = open_frames([path], InputOptions(channel=channel))
    frames = [found.reader.read(ref) for ref in found.refs]
    pixels = np.stack([frame.observation.pixels for frame in frames if not frame.verdict])
    assert found.shape == pixels.shape[1:]
    return frames, pixels, " ".join(stack_notices(found.refs))


@pytest.mark.parametrize("writer", WRITERS)
def test_channels_are_not_times(write, writer):
    path = write(DATA[:, 0], "TCYX", **WRITERS[writer])
    _, first, notice = read(path)
    assert np.array_equal(first, DATA[:, 0, 0])
    assert notice.endswith("a.tif holds 10 times × 2 channels: channel 1 is read; choose with --channel")
    _, second, notice = read(path, 2)
    assert np.array_equal(second, DATA[:, 0, 1]) and not notice
    with pytest.raises(UsageError, match=r"no channel 3.*a\.tif has channels 1 to 2"):
        read(path, 3)


@pytest.mark.parametrize(
    "writer, axes", [("imagej", "TZC"), ("ome", "TZC"), ("ome", "CZT"), ("ome", "ZTC"), ("tifffile", "CTZ")]
)
def test_depths_are_merged_in_any_stored_order(write, writer, axes):
    stored = DATA.transpose(*map("TZC".index, axes), 3, 4)
    _, pixels, notice = read(write(stored, f"{axes}YX", **WRITERS[writer]), 2)
    assert np.array_equal(pixels, DATA[:, :, 1].max(axis=1))
    assert "10 times × 5 depths × 2 channels: the depths are merged" in notice


@pytest.mark.parametrize("writer", WRITERS)
def test_a_file_for_each_time_point(tmp_path, write, writer):
    for time, volume in enumerate(DATA[:3]):
        path = write(volume, "ZCYX", f"t{time}.tif", **WRITERS[writer])
    frames, pixels, notice = read(tmp_path, 2)
    assert [frame.ref.frame for frame in frames] == ["t0.tif", "t1.tif", "t2.tif"]
    assert np.array_equal(pixels, DATA[:3, :, 1].max(axis=1))
    assert notice.count("holds 5 depths × 2 channels") == 1
    _, pixels, notice = read(path, 2)
    assert np.array_equal(pixels, DATA[2, :, 1]) and "its depths are the frames" in notice


def test_a_film_whose_planes_are_called_slices_or_channels(tmp_path, write):
    film = DATA[:, 0, 0]
    first, *rest = map(Image.fromarray, film)
    plain = "ImageJ=1.54\nimages=10\nslices=10\n"
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, description=plain)
    _, pixels, notice = read(tmp_path)
    assert np.array_equal(pixels, film) and not notice
    _, pixels, notice = read(write(film, None, imagej=True))
    assert np.array_equal(pixels, film) and "its channels are the frames" in notice
    first.save(tmp_path / "a.tif", description=plain)
    assert [frame.ref.frame for frame in read(tmp_path)[0]] == ["a.tif"]


@pytest.mark.parametrize(
    "axes, options",
    [
        ("TYX", {"imagej": True, "truncate": True, "byteorder": ">"}),
        (None, {"truncate": True}),
        (None, {"volumetric": True}),
        (None, {"volumetric": True, "compression": "zlib", "tile": (4, 16, 16)}),
    ],
)
def test_stacks_behind_one_page_are_read_whole(tmp_path, write, axes, options):
    write(DATA[:, 0, 0], axes, **options)
    assert np.array_equal(read(tmp_path)[1], DATA[:, 0, 0])


def test_unnamed_and_appended_axes(tmp_path, write):
    assert np.array_equal(read(write(DATA[:, 0], None), 2)[1], DATA[:, 0, 1])
    for channels in DATA[:, 0]:
        path = write(channels, "CYX", "appended.tif", append=True)
    assert np.array_equal(read(path, 2)[1], DATA[:, 0, 1])


def test_a_pixels_samples_are_channels_too(put, colours, write):
    assert np.array_equal(read(put("rgb.tif"), 2)[1][0], colours[..., 1])
    path = write(DATA[:, 0], None, planarconfig="separate")
    assert "--channel" in read(path)[2]
    assert np.array_equal(read(path, 2)[1], DATA[:, 0, 1])
    with pytest.raises(UsageError, match="--channel is for TIFF"):
        read(put("a.jpg"), 1)


def test_a_cut_off_stack_gives_its_whole_times_and_names_the_loss(write):
    path = write(DATA[:, 0], "TCYX", imagej=True, truncate=True)
    path.write_bytes(path.read_bytes()[: -5 * DATA[0, 0, 0].nbytes])
    frames, pixels, _ = read(path)
    assert np.array_equal(pixels, DATA[:7, 0, 0])
    assert len(frames) == 8 and "'a.tif' is cut off" in frames[-1].reason


@pytest.mark.parametrize(
    "stated, options",
    [
        ({"finterval": 1.5, "tunit": "min", "unit": "um"}, {"imagej": True, "resolution": (4, 2)}),
        (
            {"TimeIncrement": 90000, "TimeIncrementUnit": "ms", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5},
            {"ome": True},
        ),
    ],
)
def test_interval_and_pixel_size(write, stated, options):
    frames, _, _ = read(write(DATA[:, 0], "TCYX", stated=stated, **options))
    assert [(frame.time - frames[0].time).total_seconds() for frame in frames] == [*range(0, 900, 90)]
    size, unit, interval = calibration_of([frames[0].ref], None)
    assert (size, interval) == ((0.25, 0.5), 90) and unit in ("um", "µm")


def test_omes_own_time_for_each_plane(write):
    stated = {"AcquisitionDate": "2025-06-14T07:00:00", "Plane": {"DeltaT": [0, 0.5, 7.25]}}
    last = read(write(DATA[:3, 0, 0], "TYX", stated=stated, ome=True))[0][-1]
    assert (last.time, last.time_source) == (datetime(2025, 6, 14, 7, 0, 7, 250_000), "metadata")


def test_each_stage_position_is_read_as_a_camera(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for position in (0, 1):
            file.write(DATA[:, position, 0], metadata={"axes": "TYX"})
    _, pixels, notice = read(tmp_path / "a.ome.tif")
    assert np.array_equal(pixels, np.concatenate([DATA[:, 0, 0], DATA[:, 1, 0]])) and not notice
    cameras = [ref.origin.camera for ref in open_frames([tmp_path / "a.ome.tif"]).refs]
    assert cameras == ["position 1"] * 10 + ["position 2"] * 10


def test_an_ome_data_set_with_a_file_for_each_channel(tmp_path):
    blocks = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="10"><UUID FileName="c{c}.tif">id{c}</UUID></TiffData>'
        for c in (0, 1)
    )
    pixels = f'<Pixels DimensionOrder="XYZTC" {SIZES} SizeZ="1" SizeC="2">{blocks}</Pixels>'
    for c in (0, 1):
        xml = f'<OME UUID="id{c}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(tmp_path / f"c{c}.tif", DATA[:, 0, c], description=xml, metadata=None)
    assert np.array_equal(read(tmp_path, 2)[1], DATA[:, 0, 1])


def test_depths_that_each_have_a_file_are_not_taken_for_one_sequence(tmp_path):
    blocks = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="10"><UUID FileName="z{z}.tif">id{z}</UUID></TiffData>'
        for z in (0, 1)
    )
    pixels = f'<Pixels DimensionOrder="XYTZC" {SIZES} SizeZ="2" SizeC="1">{blocks}</Pixels>'
    for z in (0, 1):
        xml = f'<OME UUID="id{z}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(tmp_path / f"z{z}.tif", DATA[:, z, 0], description=xml, metadata=None)
    assert [ref.origin.camera for ref in open_frames([tmp_path]).refs] == ["depth 1"] * 10 + ["depth 2"] * 10


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_stack_that_is_cut_anywhere_is_never_misread(write, writer, compression):
    path = write(DATA[:, 0], "TCYX", compression=compression, **WRITERS[writer])
    whole = path.read_bytes()
    # OME's description comes last, so a cut leaves a plain stack of all planes.
    expected = DATA[:, 0].reshape(-1, 6, 8) if writer == "ome" else DATA[:, 0, 0]
    for share in (0.3, 0.6, 0.9):
        path.write_bytes(whole[: int(share * len(whole))])
        with suppress(InputError):
            frames, pixels, _ = read(path)
            assert np.array_equal(pixels, expected[: len(pixels)])
            assert writer == "ome" or len(pixels) == 10 or frames[-1].verdict == "unreadable"
