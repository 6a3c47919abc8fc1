"""A damaged file gives a frame or a reason: no other exception, no hang and no noise from a library."""

import errno
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from rpca_cli.core.errors import InputError, RpcaError
from rpca_cli.frames import FrameRef, InputOptions, Reader, open_frames
from rpca_cli.tables.weights import read_frame_weights

seeded = settings(
    max_examples=25, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
places = st.one_of(st.integers(0, 200), st.integers(0, 10**6))
edits = st.lists(
    st.tuples(places, st.sampled_from([0, 1, 4, 10**6]), st.binary(max_size=4)), min_size=1, max_size=3
)


def damaged(data, edits):
    for place, length, replacement in edits:
        start = place % (len(data) + 1)
        data = data[:start] + replacement + data[start + (length or len(replacement)) :]
    return data


def write_sample(path, colours, film):
    kind, suffix = path.name.split(".")
    if kind == "clip":
        film(path, length=8, codec="mjpeg" if suffix == "avi" else "libx264")
    elif kind == "deep":
        cv2.imwrite(str(path), colours * np.uint16(257))
    elif kind == "array":
        (np.save if suffix == "npy" else np.savez_compressed)(path, np.stack([colours] * 3))
    else:
        exif = Image.Exif()
        exif[0x0112], exif[0x0132] = 6, "2020:01:02 03:04:05"
        more = (
            {"save_all": True, "append_images": [Image.fromarray(255 - colours)]} if kind == "pages" else {}
        )
        Image.fromarray(colours).save(path, exif=exif, compression="tiff_lzw", **more)


@pytest.mark.parametrize(
    "name",
    "still.jpg still.png still.bmp still.ppm still.webp deep.png deep.tif deep.ppm pages.tif pages.gif "  # noqa: SIM905
    "pages.png pages.webp array.npy array.npz clip.mp4 clip.avi clip.mkv".split(),
)
def test_damaged_frames(tmp_path, colours, film, capfd, name):
    path = tmp_path / name
    write_sample(path, colours, film)
    whole = path.read_bytes()

    @seeded
    @given(edits)
    def check(edits):
        path.unlink()
        path.write_bytes(damaged(whole, edits))
        try:
            frames = open_frames([path])
        except InputError as error:
            assert name in str(error) and "\n" not in str(error)
        else:
            for frame in map(frames.reader.read, frames.refs[:10]):
                assert not frame.may_be_sound, frame.reason
                assert frame.reason if frame.verdict else np.isfinite(frame.observation.pixels).all()
        assert capfd.readouterr().err == ""

    check()


def broken(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    "name, target, replacement",
    [
        ("pages.tif", "tifffile.TiffFile", broken(ImportError("no codec"))),
        ("still.png", "PIL.Image.open", broken(OSError(errno.EIO, "Input/output error"))),
    ],
)
def test_the_file_is_not_blamed_for_other_failures(
    tmp_path, colours, film, monkeypatch, name, target, replacement
):
    write_sample(tmp_path / name, colours, film)
    monkeypatch.setattr(target, replacement)
    frame = Reader().read(FrameRef(str(tmp_path), name))
    assert frame.may_be_sound and "damaged" not in frame.reason
    with pytest.raises(RpcaError, match=name) as raised:
        open_frames([tmp_path / name])
    assert raised.value.exit_code == 1


@settings(seeded, max_examples=60)
@given(edits)
def test_damaged_frame_weights(tmp_path, edits):
    table = b'frame;weight\r\na.png;0,5\r\n"b.png";1.250,5\r\n'
    (tmp_path / "w.csv").write_bytes(damaged(table, edits))
    try:
        weights = read_frame_weights(tmp_path / "w.csv", ["a.png", "b.png"])
    except InputError as error:
        assert "w.csv" in str(error) and str(error).isprintable()
    else:
        assert weights.shape == (2,) and np.isfinite(weights).all() and weights.min() >= 0


@seeded
@given(edits)
def test_damaged_pixel_weights(tmp_path, put, edits):
    path = tmp_path / "w.npy"
    np.save(path, np.ones((24, 32)))
    path.write_bytes(damaged(path.read_bytes(), edits))
    with suppress(InputError):
        (frame,) = open_frames([put("a.png")], InputOptions(pixel_weights=path)).read([0])
        assert np.isfinite(frame.weights).all() and frame.weights.min() >= 0
