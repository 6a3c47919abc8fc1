import json

import av
import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from sample_data.generate import save_image
from sample_data.microscope import record, write_stack
from tests.running import QUICK, copy_frames, failing_write, picture, refusal, results, rows, rpca


def plane(shape, top, dtype):
    """Six frames that a model of rank 2 holds exactly."""
    rng = np.random.default_rng(0)
    return (np.tensordot(rng.random((6, 2)), rng.random((2, *shape)), 1) * top / 2).astype(dtype)


@pytest.mark.parametrize("shape", [(9, 12), (9, 12, 3)])
@pytest.mark.parametrize(
    ("dtype", "top", "suffix"), [(np.uint8, 255, "png"), (np.uint16, 4095, "png"), (np.float32, 300, "tif")]
)
def test_a_reconstruction_has_its_frames_size_depth_and_levels(tmp_path, shape, dtype, top, suffix):
    frames = plane(shape, top, dtype)
    np.save(tmp_path / "stack.npy", frames)
    rpca("reconstruct", tmp_path / "stack.npy", *QUICK, "-o", tmp_path)
    path = tmp_path / f"reconstructions/000004.{suffix}"
    rebuilt = tifffile.imread(path) if suffix == "tif" else cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if suffix == "png" and len(shape) == 3:
        rebuilt = rebuilt[..., ::-1]
    assert (rebuilt.dtype, rebuilt.shape) == (dtype, shape)
    np.testing.assert_allclose(rebuilt.astype(float), frames[4], atol=2)


def test_vectors_go_to_arrays_that_add_up_with_ppcas_posterior(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(9, 7))
    np.save(tmp_path / "x.npy", vectors)
    rpca("reconstruct", tmp_path / "x.npy", "--method", "ppca", "--rank", 2, "-o", tmp_path)
    with np.load(tmp_path / "model.npz") as model, np.load(tmp_path / "reconstructions/000003.npz") as one:
        built = model["mean"] + one["coefficients"] @ model["components"]
        np.testing.assert_allclose(one["reconstruction"], built, atol=1e-5)
        np.testing.assert_allclose(one["reconstruction"] + one["residual"], vectors[3], atol=1e-5)
        assert one["posterior_covariance"].shape == (2, 2)
        assert one["log_likelihood"] < 0


def test_filling_gaps_keeps_every_other_pixel(captures, tmp_path):
    frames = copy_frames(captures, tmp_path / "in")
    rpca("learn", frames, *QUICK, "-o", tmp_path / "model.npz")
    gap = np.zeros((60, 80), bool)
    gap[10:20, 10:30] = True
    save_image(tmp_path / "gap.png", gap)
    whole = picture(min(frames.iterdir()))
    save_image(tmp_path / "torn/a.png", whole * ~gap[..., None])
    options = "--missing", tmp_path / "gap.png", "--fill", "missing", "-m", tmp_path / "model.npz"
    rpca("reconstruct", tmp_path / "torn", *options, "-o", tmp_path)
    filled = picture(tmp_path / "reconstructions/a.png")
    assert (filled[~gap] == whole[~gap]).all()
    assert filled[gap].mean() == pytest.approx(whole[gap].mean(), rel=0.2)


def test_skipped_frames_are_named_and_recorded(captures, tmp_path):
    (copy_frames(captures, tmp_path / "in") / "broken.jpg").touch()
    assert "broken.jpg" in rpca("reconstruct", tmp_path / "in", "-o", tmp_path / "out").err
    record = json.loads((tmp_path / "out/reconstructions.json").read_text())
    assert record["counts"] == {"reconstructed": 8, "skipped": 1}
    assert record["skipped"][0]["frame"] == "broken.jpg"
    assert not (tmp_path / "out/run.json").exists()


@pytest.mark.parametrize("show, expected", [("difference", np.subtract), ("ratio", np.divide)])
def test_correction_is_the_frame_less_or_over_its_background(tmp_path, show, expected):
    frames = record(8, (12, 16), 1).frames.astype(np.float32)
    frames[3, 0, 0] = np.nan
    np.save(tmp_path / "x.npy", frames)
    rpca("reconstruct", tmp_path / "x.npy", "--method", "em", "--rank", 1, "--format", "npz", "-o", tmp_path)
    with np.load(tmp_path / "reconstructions/000003.npz") as one:
        wanted = np.nan_to_num(expected(frames[3], one["reconstruction"]), nan=show == "ratio")
    for format in ("png", "tiff"):
        options = "-m", tmp_path / "model.npz", "--show", show, "--format", format
        rpca("reconstruct", tmp_path / "x.npy", *options, "-o", tmp_path / format)
    stack = tifffile.imread(tmp_path / "tiff/reconstructions.tif")
    assert (stack.shape, stack.dtype) == (frames.shape, np.float32)
    assert np.array_equal(stack[3], wanted)
    assert np.array_equal(tifffile.imread(tmp_path / "png/reconstructions/000003.tif"), wanted)
    assert set(results(tmp_path / "tiff")) == {"reconstructions.tif"}


def test_a_stack_keeps_its_channel_and_calibration(tmp_path):
    write_stack(tmp_path / "a.tif")
    options = *QUICK, "--fill", "missing", "--format", "tiff", "--every", 3, "-o", tmp_path
    assert "--channel" in rpca("reconstruct", tmp_path, *options).err
    # The second run must not take the first's stack for input.
    assert "--channel" not in rpca("reconstruct", tmp_path, *options, "--channel", 2).err
    with tifffile.TiffFile(tmp_path / "reconstructions.tif") as file:
        assert np.array_equal(file.asarray(), tifffile.imread(tmp_path / "a.tif")[::3, 1])
        stated = file.imagej_metadata
        assert (stated["frames"], stated["finterval"], stated["unit"]) == (8, 1.5, "um")
        assert file.pages[0].resolution == (5, 5)


@pytest.mark.parametrize("command", ["detect-outliers", "update"])
def test_the_chosen_channel_is_judged_and_collected(tmp_path, command):
    stack = np.random.default_rng(0).normal(100, 2, (24, 2, 24, 32)).astype(np.uint8)
    stack[20, 1, 4:14, 4:14] = 250
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    tifffile.imwrite(tmp_path / "empty.tif", stack[:20, 1])
    rpca("learn", tmp_path / "empty.tif", "-o", tmp_path / "m.npz")
    options = (
        tmp_path / "a.tif",
        "-m",
        tmp_path / "m.npz",
        "-o",
        tmp_path / "out",
        "--collect",
        tmp_path / "kept",
    )
    assert "no channel 3" in refusal(command, *options, "--channel", 3, code=2)
    rpca(command, *options, "--channel", 2)
    assert len(rows(tmp_path / "out/frames.csv")) == 24
    assert np.array_equal(picture(tmp_path / "kept/000020.png"), stack[20, 1])


@pytest.mark.parametrize("dtype, axes", [(np.uint8, "TYXS"), (np.uint16, "TCYX")])
def test_colour_goes_into_a_stack_as_imagej_holds_it(tmp_path, dtype, axes):
    frames = plane((9, 12, 3), 255, dtype)
    np.save(tmp_path / "x.npy", frames)
    rpca("reconstruct", tmp_path / "x.npy", *QUICK, "--fill", "missing", "--format", "tiff", "-o", tmp_path)
    with tifffile.TiffFile(tmp_path / "reconstructions.tif") as file:
        assert file.series[0].axes == axes
        assert np.array_equal(file.asarray(), frames if dtype == np.uint8 else np.moveaxis(frames, 3, 1))


def test_a_film_takes_mixed_frames_in_order_and_suits_browsers(tmp_path):
    colours = [(200, 60, 30), (30, 160, 60), (40, 60, 220), (90, 90, 90), (220, 200, 40)]
    for number, colour in enumerate(colours):
        pixels = np.full((66, 94, 3) if number == 2 else (33, 47, 3), colour, np.uint8)
        save_image(tmp_path / f"in/{number}.png", pixels[..., 0] if number == 3 else pixels)
    (tmp_path / "in/2b.png").touch()
    rpca("reconstruct", tmp_path / "in", *QUICK, "--fill", "missing", "--format", "mp4", "-o", tmp_path)
    with av.open(str(tmp_path / "reconstructions.mp4")) as film:
        codec = film.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 48, 34)
        assert film.streams.video[0].average_rate == 25
        shown = [frame.to_ndarray(format="rgb24").mean(axis=(0, 1)) for frame in film.decode()]
    np.testing.assert_allclose(shown, colours, atol=5)
    content = (tmp_path / "reconstructions.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


@pytest.mark.parametrize("quality", [50, 95])
def test_jpegs_are_about_as_large_as_the_input_and_keep_its_time(shots, tmp_path, quality):
    (tmp_path / "in").mkdir()
    for shot in shots[:5]:
        Image.fromarray(shot.frame).save(tmp_path / f"in/{shot.name}.jpg", quality=quality)
    rpca("reconstruct", tmp_path / "in", *QUICK, "--fill", "outliers", "--format", "jpg", "-o", tmp_path)
    before, after = (tmp_path / f"{folder}/{shots[2].name}.jpg" for folder in ("in", "reconstructions"))
    assert after.stat().st_size == pytest.approx(before.stat().st_size, rel=0.15)
    with Image.open(after) as image:
        assert image.getexif().get_ifd(0x8769)[36867] == f"{shots[2].when:%Y:%m:%d %H:%M:%S}"


def test_deep_frames_share_one_stretch_in_eight_bits(tmp_path):
    np.save(tmp_path / "x.npy", record(6, (24, 32), 0, bleaching=0.5).frames)
    rpca("reconstruct", tmp_path / "x.npy", *QUICK, "--format", "jpg", "-o", tmp_path)
    first, last = (picture(tmp_path / f"reconstructions/00000{index}.jpg") for index in (0, 5))
    assert first.max() > 240 and last.max() < 140


@pytest.mark.parametrize("grey", [False, True])
def test_deflicker_evens_out_the_light_and_keeps_dusk_and_night(shots, tmp_path, grey):
    rng = np.random.default_rng(0)
    slow = np.r_[np.linspace(0.9, 0.6, 40), [0.1] * 10].reshape(-1, 1, 1, 1) * shots[10].clean[::3, ::3]
    frames = (slow * rng.uniform(0.8, 1.2, (50, 1, 1, 1)) * rng.uniform(0.95, 1.05, (50, 1, 1, 3))).clip(
        0, 255
    )
    frames, slow = (np.rint(stack[..., 1] if grey else stack).astype(np.uint8) for stack in (frames, slow))
    np.save(tmp_path / "x.npy", frames)
    options = "--fill", "missing", "--deflicker", "--format", "tiff"
    rpca("reconstruct", tmp_path / "x.npy", *QUICK, *options, "-o", tmp_path)
    steady = tifffile.imread(tmp_path / "reconstructions.tif")
    before, after = (np.log(stack.mean(axis=(1, 2)) / slow.mean(axis=(1, 2))) for stack in (frames, steady))
    assert np.abs(np.diff(after, axis=0)).mean() < 0.15 * np.abs(np.diff(before, axis=0)).mean()
    assert np.abs(after).max() < 0.15


@pytest.mark.parametrize(
    "shape, options, message",
    [
        ((7,), "--format mp4", "feature vectors"),
        ((7,), "--format tiff", "feature vectors"),
        ((7,), "--deflicker", "feature vectors"),
        ((6, 8), "--show ratio --format mp4", "--format tiff"),
        ((6, 8), "--show difference --deflicker", "leave out --deflicker"),
        ((6, 8), "--format npz --deflicker", "not --format npz"),
        ((6, 8), "--channel 2", "is for TIFF"),
    ],
)
def test_an_option_that_does_not_fit_is_refused_before_any_work(tmp_path, shape, options, message):
    # One frame is too few to learn from, so any work would end in another error.
    np.save(tmp_path / "x.npy", np.ones((1, *shape)))
    assert message in refusal(
        "reconstruct", tmp_path / "x.npy", *options.split(), "-o", tmp_path / "out", code=2
    )
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("format", ["tiff", "mp4"])
def test_a_full_disk_at_any_write_leaves_the_earlier_file(tmp_path, monkeypatch, format):
    np.save(tmp_path / "x.npy", plane((16, 16), 255, np.uint8)[:3])
    command = "reconstruct", tmp_path / "x.npy", *QUICK, "--format", format, "-j", 1, "-o", tmp_path / "out"
    rpca(*command)
    earlier = results(tmp_path / "out")
    with failing_write(monkeypatch, 0) as tried:
        rpca(*command)
    own = [number for number, path in enumerate(tried, 1) if path.stem == "reconstructions"]
    for number in own[:5]:
        with failing_write(monkeypatch, number):
            assert "No space left" in refusal(*command, code=1)
        assert results(tmp_path / "out").keys() == earlier.keys()


def test_each_stage_position_has_its_model_and_a_model_keeps_its_channel(tmp_path):
    glows = np.random.default_rng(0).integers(500, 1500, (2, 2, 2, 9, 12))
    stacks = np.einsum("tk,pckyx->ptcyx", np.random.default_rng(1).random((6, 2)), glows).astype(np.uint16)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for stack in stacks:
            file.write(stack, metadata={"axes": "TCYX"})
    tifffile.imwrite(tmp_path / "first.tif", stacks[0], imagej=True, metadata={"axes": "TCYX"})
    rpca(
        "reconstruct",
        tmp_path / "a.ome.tif",
        *QUICK,
        "--channel",
        2,
        "--format",
        "tiff",
        "-o",
        tmp_path / "a",
    )
    rebuilt = tifffile.imread(tmp_path / "a/reconstructions.tif").astype(float)
    np.testing.assert_allclose(rebuilt, np.concatenate(stacks[:, :, 1]), atol=2)
    rpca(
        "reconstruct",
        tmp_path / "first.tif",
        "-m",
        tmp_path / "a/model.npz",
        "--format",
        "tiff",
        "-o",
        tmp_path / "b",
    )
    assert np.array_equal(tifffile.imread(tmp_path / "b/reconstructions.tif"), rebuilt[:6])
    tifffile.imwrite(tmp_path / "split.tif", stacks[0, :, 1], metadata={"axes": "TYX"})
    rpca(
        "reconstruct",
        tmp_path / "split.tif",
        "-m",
        tmp_path / "a/model.npz",
        "--format",
        "tiff",
        "-o",
        tmp_path / "c",
    )
    assert np.array_equal(tifffile.imread(tmp_path / "c/reconstructions.tif"), rebuilt[:6])


@pytest.mark.parametrize("format, rebuilt", [("png", 12), ("tiff", 6)])
def test_frames_of_another_aspect_are_rebuilt_unless_all_go_into_one_file(tmp_path, format, rebuilt):
    for shape in (9, 12), (9, 16):
        for at, frame in enumerate(plane(shape, 255, np.uint8)):
            save_image(tmp_path / f"in/{at}-{shape[1]}.png", frame)
    rpca("reconstruct", tmp_path / "in", *QUICK, "--format", format, "-o", tmp_path / "out")
    record = json.loads((tmp_path / "out/reconstructions.json").read_text())
    assert record["counts"] == {"reconstructed": rebuilt, "skipped": 12 - rebuilt}
    assert all("unlike the usual" in one["reason"] for one in record["skipped"])


def test_a_result_folders_masks_say_what_to_fill(captures, tmp_path):
    first, *_ = sorted(copy_frames(captures, tmp_path / "in").iterdir())
    rpca("detect-outliers", first.parent, "--method", "pixels", "-o", tmp_path / "found")
    name = next(row["frame"] for row in rows(tmp_path / "found/frames.csv") if row["verdict"] == "objects")

    def changed():
        model = tmp_path / "found/model.npz"
        rpca("reconstruct", first.parent, "-m", model, "--fill", "outliers", "-o", tmp_path / "out")
        return (picture(tmp_path / "out/reconstructions" / name) != picture(first.parent / name)).any()

    assert changed()
    Image.fromarray(np.zeros((60, 80), np.uint8)).save(tmp_path / "found/masks" / name)
    assert not changed()
    # Another picture under the same name is looked at afresh.
    Image.fromarray(picture(first.parent / name) ^ 1).save(first.parent / name)
    assert changed()
