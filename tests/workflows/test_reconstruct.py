import json

import cv2
import numpy as np
import pytest
import tifffile

from sample_data.generate import save_image
from tests.running import QUICK, copy_frames, picture, rpca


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
